"""The codebook, and what is asked of sets once they are measured."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import roc_auc_score

import fdiv

GRID = np.stack(np.meshgrid(np.arange(20.0), np.arange(20.0)), axis=-1).reshape(-1, 2)


def varying(r, means, sizes=80, spread=0.3):
    sizes = np.broadcast_to(sizes, len(means))
    return [r.normal(r.normal(mean, spread, 3), 1, (size, 3)) for mean, size in zip(means, sizes, strict=True)]


def test_a_moved_grid_is_not_at_zero():
    sets = [GRID, GRID + np.array([8, 0])]
    assert fdiv.pairwise(sets, divergence="js", method="codebook")[0, 1] == pytest.approx(0.4 * np.log(2), abs=0.06)
    with pytest.warns(fdiv.FdivWarning, match="codebook"):
        fdiv.pairwise(sets, divergence="js")


def test_the_codebook_on_categories_is_the_divergence_of_their_shares():
    p, q = np.array([500, 300, 200]), np.array([100, 300, 600])
    sets = [np.repeat([0.0, 1, 2], counts) for counts in (p, q)]
    for name in ("kl", "js", "tv"):
        found = fdiv.pairwise(sets, divergence=name, method="codebook")[0, 1]
        assert found == pytest.approx(fdiv.exact(p / 1000, q / 1000, name), rel=0.05)


@settings(max_examples=5)
@given(st.integers(0, 1000), st.sampled_from([1e-6, 1e6]))
def test_the_codebook_ignores_units(seed, unit):
    sets = varying(np.random.default_rng(seed), [0, 0, 1, 2])
    matrix = fdiv.pairwise(sets, method="codebook")
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_allclose(fdiv.pairwise([s * [unit, 1, 1] for s in sets], method="codebook"), matrix, rtol=0.05)


def test_a_close_large_set_is_nearer_than_a_far_small_one(r):
    own, far, close = r.normal(size=(500, 30)), r.normal(3, 1, (10, 30)), r.normal(0.5, 1, (500, 30))
    assert fdiv.nearest_sets([own], [far, close]).indices.tolist() == [[1, 0]]


def test_size_that_decides_the_matrix_is_named(r):
    sets = [r.normal(r.normal(0, 3, 40), 1, (size, 40)) for size in r.integers(4, 60, 30)]
    with pytest.warns(fdiv.FdivWarning) as caught:
        fdiv.pairwise(sets)
    assert "size-decides" in {each.message.code for each in caught}


def test_nearest_sets_and_outliers_on_the_vowels():
    sets, speakers = fdiv.datasets.load_japanese_vowels()
    nearest = fdiv.nearest_sets(sets, k=3)
    assert (nearest.indices != np.arange(270)[:, None]).all()
    assert (np.diff(nearest.distances) >= 0).all()
    assert np.mean(speakers[nearest.indices[:, 0]] == speakers) >= 0.95
    fitted = (speakers != 1) & (np.arange(270) % 3 > 0)
    new, known = ([sets[i] for i in np.flatnonzero(each)] for each in (~fitted, fitted))
    assert roc_auc_score(speakers[~fitted] == 1, fdiv.outlier_scores(new, known)) >= 0.9


def test_embed_keeps_the_distances(r):
    sets = varying(r, [0, 0, 1, 1, 2, 5])
    nearest = fdiv.nearest_sets(sets)
    embedded = squareform(pdist(fdiv.embed(sets, 5)))
    np.testing.assert_allclose(np.take_along_axis(embedded, nearest.indices, 1), nearest.distances, atol=0.02)


@pytest.mark.parametrize("sizes", [80, np.arange(15, 255, 4)], ids=["equal", "unequal"])
def test_one_varying_population_is_one_cluster(sizes, r):
    with pytest.warns(fdiv.FdivWarning, match="one population"):
        assert fdiv.SetClustering().fit(varying(r, [0] * 60, sizes)).n_clusters_ == 1


def test_clusters_are_described_and_odd_sets_flagged(r):
    sets = varying(r, [[0, 0, 0]] * 12 + [[0, 4, 0]] * 12)
    model = fdiv.SetClustering().fit(sets)
    assert model.labels_.tolist() == [0] * 12 + [1] * 12
    assert (model.marks_[0][1], model.marks_[1][1]) == ("low", "high")
    assert (model.stability_ > 0.95).all()
    assert 2 not in model.runners_up_

    restored = pickle.loads(pickle.dumps(model))
    assert restored.predict(varying(r, [[0, 4, 0], [0, 0, 0]])).tolist() == [1, 0]
    with pytest.warns(fdiv.FdivWarning, match="resembles no others"):
        restored.predict([sets[0] + 100])
    with pytest.warns(fdiv.FdivWarning, match="resembles no others"):
        assert fdiv.SetClustering(2).fit([*sets, sets[0] + 100]).odd_sets_.tolist() == [24]


@pytest.mark.parametrize("option", [{"divergence": "js"}, {"width": 1.0}, {"method": "nn-risk"}])
def test_an_option_of_nn_risk_selects_it_alone(option, r):
    model = fdiv.SetClustering(2, **option).fit(varying(r, [0] * 5 + [1.5] * 5, spread=0.1))
    assert (model.method_, model.views_) == ("nn-risk", ())


def test_the_codebook_with_landmarks(r):
    truth = np.arange(90) % 3
    model = fdiv.SetClustering(3, method="codebook", n_landmarks=30).fit(varying(r, 2 * truth, spread=0.1))
    assert model.distances_.shape == (30, 30)
    np.testing.assert_array_equal(model.labels_, truth)


def test_a_precomputed_kernel(r):
    sets = varying(r, [0, 0, 0, 1, 1, 1])
    matrix = fdiv.pairwise(sets, method="knn")
    kernel = fdiv.DivergenceKernel(divergence="precomputed")
    np.testing.assert_allclose(kernel.fit_transform(matrix), fdiv.DivergenceKernel().fit_transform(sets), atol=1e-9)
    np.testing.assert_allclose(kernel.transform(matrix[:2]), kernel.fit_transform(matrix)[:2], atol=1e-6)


def test_clusters_and_nearest_sets_share_one_distance(r):
    sets = varying(r, [0] * 5 + [2] * 5, r.integers(20, 90, 10))
    nearest = fdiv.nearest_sets(sets, k=9)
    squared = np.take_along_axis(fdiv.SetClustering(2).fit(sets).distances_, nearest.indices, axis=1)
    np.testing.assert_allclose(nearest.distances**2, squared, rtol=1e-6)


def test_a_copy_is_at_zero_whatever_its_size(r):
    sets = varying(r, [0] * 9, np.arange(10, 100, 10))
    nearest = fdiv.nearest_sets([sets[0], sets[-1]], sets, k=1)
    assert nearest.indices.tolist() == [[0], [8]]
    np.testing.assert_allclose(nearest.distances, 0, atol=1e-3)


def test_a_small_set_of_the_same_law_is_nearer_than_a_large_one_of_another(r):
    others = [r.normal(size=(20, 3)) for _ in range(8)] + [r.normal(0.45, 1, (200, 3)) for _ in range(8)]
    assert fdiv.nearest_sets([r.normal(size=(200, 3))], others, k=1).indices[0, 0] < 8
