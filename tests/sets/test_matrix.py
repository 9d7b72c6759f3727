import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import squareform
from sklearn.metrics import silhouette_score

import fdiv
from tests import twin

METHODS = ["nn-risk", "nn-bound", "knn"]
pytestmark = pytest.mark.filterwarnings("ignore:.*exact copies:fdiv.FdivWarning")


@pytest.mark.parametrize("kind", ["normal", "lattice"])
@pytest.mark.parametrize(
    ("method", "divergence"),
    [
        *[(method, name) for method in METHODS for name in ("kl", "jeffreys")],
        *[("nn-risk", name) for name in ("js", "triangular", fdiv.divergences.alpha(0.3))],
        (fdiv.NNRisk(priors=(0.05, 0.7)), "jeffreys"),
        (fdiv.NNBound(priors=(0.05, 0.7)), "jeffreys"),
        (fdiv.KNN(k=3), "reverse-kl"),
    ],
    ids=str,
)
@pytest.mark.usefixtures("values_only")
def test_entries_equal_two_sample_estimates(kind, method, divergence):
    sets = twin.awkward_sets(kind, (30, 200, 9, 30))
    options = {"divergence": divergence, "method": method, "scale": None}
    expected = np.array([[fdiv.estimate(x, y, **options).value if x is not y else 0 for y in sets] for x in sets])
    np.testing.assert_allclose(fdiv.pairwise(sets, **options), expected, atol=1e-7)
    np.testing.assert_allclose(fdiv.pairwise(sets[:1], sets[1:], **options), expected[:1, 1:], atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_is_a_distance_matrix_whatever_the_thread_count(method):
    sets, labels = fdiv.datasets.load_japanese_vowels()
    matrix = fdiv.pairwise(sets[::2], method=method, n_jobs=1)
    assert squareform(matrix).min() >= 0
    assert silhouette_score(matrix, labels[::2], metric="precomputed") > 0
    np.testing.assert_array_equal(fdiv.pairwise(sets[::2], method=method, n_jobs=5), matrix)


@pytest.mark.parametrize("method", METHODS)
def test_units_and_constant_columns_do_not_matter(method):
    sets = twin.awkward_sets("normal", [25] * 6)
    changed = [np.hstack([points * 10.0 ** np.arange(7) + 50, np.ones((25, 2))]) for points in sets]
    np.testing.assert_allclose(fdiv.pairwise(changed, method=method), fdiv.pairwise(sets, method=method), atol=1e-8)


def test_the_scale_is_fitted_on_the_others_alone(r):
    sets, others = list(r.normal(size=(3, 30, 4)) * [1, 50, 1, 1]), list(r.normal(size=(5, 30, 4)))
    np.testing.assert_allclose(fdiv.pairwise(sets, others)[:1], fdiv.pairwise(sets[:1], others), atol=1e-12)


def test_a_column_constant_in_the_others_still_counts(r):
    others = list(r.normal(size=(4, 30, 2)) * [1, 0])
    alike, moved = fdiv.pairwise([others[0] + [0.01, 0], others[0] + [0.01, 1e-9]], others[1:], divergence="js")
    assert alike.max() < 0.2 < 0.6 < moved.min()


def test_two_sets_are_scaled_as_two_samples_are(r):
    x, y = r.normal(size=(30, 30)), r.normal(0.5, size=(30, 30))
    assert fdiv.pairwise([x, y])[0, 1] == pytest.approx(fdiv.estimate(x, y, "jeffreys", method="nn-risk").value)


@pytest.mark.parametrize("count", [3, 6])
def test_whitening_few_wide_sets_invents_no_difference(count, r):
    draws = r.normal(size=(60, count, 30, 30))
    whitened, plain = (np.mean([fdiv.pairwise(sets, scale=scale) for sets in draws]) for scale in ("auto", None))
    assert whitened < plain + 0.05


def test_takes_frames_by_name_and_mappings(r):
    sets = r.normal(size=(3, 20, 2))
    frames = {name: pd.DataFrame(points, columns=["a", "b"]) for name, points in zip("uvw", sets, strict=True)}
    frames["v"] = frames["v"][["b", "a"]]
    np.testing.assert_array_equal(fdiv.pairwise(frames), fdiv.pairwise(sets))


@pytest.mark.filterwarnings("ignore:.*do not overlap:fdiv.FdivWarning")
@pytest.mark.parametrize("method", METHODS)
def test_tiny_sets(method, r):
    sets = [r.normal(size=(n, 8)) for n in (2, 2, 3, 5)]
    assert np.isfinite(fdiv.pairwise(sets, method=method)).all()
    with pytest.raises(ValueError, match=r"sets\[4\] has only one row"):
        fdiv.pairwise([*sets, r.normal(size=(1, 8))], method=method)


def test_warns_when_every_entry_is_at_its_cap(r):
    with pytest.warns(fdiv.FdivWarning, match="do not overlap"):
        fdiv.pairwise([r.normal(100 * i, size=(20, 2)) for i in range(4)])


def test_warns_when_spread_drives_entries_below_0(r):
    with pytest.warns(fdiv.FdivWarning, match="far below 0"):
        fdiv.pairwise(r.normal(size=(4, 300, 30)) * np.array([1, 1, 1.6, 1.6])[:, None, None])


@pytest.mark.parametrize(("sets", "message"), [([], "empty"), (np.ones((5, 3)), "one table"), (7, "sequence")])
def test_refuses_what_is_not_a_sequence_of_sets(sets, message):
    with pytest.raises(ValueError, match=message):
        fdiv.pairwise(sets)
