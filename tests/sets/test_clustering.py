import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import silhouette_score

import fdiv
from fdiv.sets.scoring import clustering_error
from fdiv.sets.spectral import quality, spectrum


def groups(counts, draw):
    truth = np.repeat(range(len(counts)), counts)
    return [draw(group) for group in truth], truth


@pytest.mark.parametrize("n_clusters", [9, None])
def test_japanese_vowels(n_clusters):
    sets, speakers = fdiv.datasets.load_japanese_vowels()
    assert (len(sets), sum(map(len, sets))) == (270, 4274)
    assert clustering_error(speakers, fdiv.SetClustering(n_clusters).fit_predict(sets)) <= 0.045


def test_japanese_vowels_in_clusters_of_unequal_sizes(r):
    sets, speakers = fdiv.datasets.load_japanese_vowels()
    errors = []
    for _ in range(6):
        counts = r.permutation([30, 30, 20, 20, 15, 15, 10, 10, 8])
        kept = np.concatenate([r.permutation(np.flatnonzero(speakers == i + 1))[:n] for i, n in enumerate(counts)])
        errors.append(clustering_error(speakers[kept], fdiv.SetClustering(9).fit_predict([sets[i] for i in kept])))
    assert np.median(errors) <= 0.0741


@pytest.mark.parametrize("counts", [(15, 15, 15), (60, 12, 4)])
@pytest.mark.parametrize("difference", ["shift", "spread", "correlation"])
def test_finds_groups_of_any_size_and_their_number(counts, difference, r):
    def draw(group):
        a, b = r.normal(size=(2, r.integers(100, 200)))
        rho = 0.9 * (group - 1)
        options = {
            "shift": (a + 1.5 * group, b),
            "spread": (a * 2.2**group, b * 2.2**group),
            "correlation": (a, rho * a + np.sqrt(1 - rho**2) * b),
        }
        return np.column_stack(options[difference])

    sets, truth = groups(counts, draw)
    np.testing.assert_array_equal(fdiv.SetClustering(3).fit_predict(sets), truth)
    np.testing.assert_array_equal(fdiv.SetClustering().fit_predict(sets), truth)


@pytest.mark.parametrize("n_clusters", [3, None])
@pytest.mark.parametrize("method", ["nn-risk", "nn-bound", "knn"])
def test_disconnected(n_clusters, method, r):
    sets, truth = groups((8, 5, 12), lambda group: r.normal(100 * np.eye(3)[group], size=(r.integers(20, 90), 3)))
    np.testing.assert_array_equal(fdiv.SetClustering(n_clusters, method=method).fit_predict(sets), truth)


@pytest.mark.parametrize("n_clusters", [2, None])
def test_zero_distances(n_clusters, r):
    originals = [r.normal(size=(30, 2)), r.normal(3, size=(30, 2))]
    sets, truth = groups((16, 3), lambda group: originals[group])
    model = fdiv.SetClustering(n_clusters).fit(sets)
    assert np.median(model.distances_) == 0
    assert np.isfinite(model.embedding_).all()
    np.testing.assert_array_equal(model.labels_, truth)


def test_copies_stay_together_when_too_many_clusters_are_asked_for(r):
    originals = [r.normal(size=(30, 2)), r.normal(3, size=(30, 2))]
    sets, truth = groups((6, 6), lambda group: originals[group])
    with pytest.warns(fdiv.FdivWarning, match="Only 2 of the 4"):
        np.testing.assert_array_equal(fdiv.SetClustering(4).fit_predict(sets), truth)


@pytest.mark.parametrize("distance", [0.0, 2.5])
@pytest.mark.parametrize("n_clusters", [3, None])
def test_no_structure(distance, n_clusters):
    with pytest.warns(fdiv.FdivWarning, match="all the distances are equal"):
        model = fdiv.SetClustering(n_clusters, divergence="precomputed").fit(distance * (1 - np.eye(12)))
    assert model.warnings_
    assert n_clusters or model.n_clusters_ == 1


def test_many_sets_show_clusters_that_no_one_pair_does(r):
    truth = np.arange(200) % 4
    model = fdiv.SetClustering().fit(r.normal(size=(200, 30, 12)) + 0.75 * np.eye(12)[truth, None])
    assert clustering_error(truth, model.labels_) < 0.1


def test_a_chosen_number_near_that_of_the_sets_is_doubted(r):
    points = np.repeat(r.normal(size=(12, 40)), 2, axis=0) + 0.8 * r.normal(size=(24, 40))
    matrix = np.linalg.norm(points[:, None] - points, axis=2)
    with pytest.warns(fdiv.FdivWarning, match="clusters were chosen for only 24 sets"):
        fdiv.SetClustering(divergence="precomputed").fit(matrix)


def test_sets_of_one_law_make_one_cluster(r):
    with pytest.warns(fdiv.FdivWarning, match="one population"):
        assert fdiv.SetClustering().fit(r.normal(size=(40, 150, 3))).n_clusters_ == 1


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.exp(-(1 - np.eye(4))), "diagonal is not 0"),
        (np.ones((3, 4)), "square"),
        (np.eye(4) - 1, "negative"),
        (np.where(np.eye(4), 0, np.nan), "NaN"),
        (np.zeros((1, 1)), "at least 2 sets"),
        (1 - np.eye(2), "only 2 sets"),
    ],
)
def test_wrong_matrix(matrix, message):
    with pytest.raises(ValueError, match=message):
        fdiv.SetClustering(3, divergence="precomputed").fit(matrix)


def test_infinite_distances_part_groups(r):
    truth = np.repeat([0, 1, 2], 5)
    matrix = np.where(truth[:, None] == truth, r.random((15, 15)) * (1 - np.eye(15)), np.inf)
    np.testing.assert_array_equal(fdiv.SetClustering(divergence="precomputed").fit_predict(matrix), truth)


def test_a_precomputed_matrix_a_clone_and_a_pickle_agree(r):
    sets, _ = groups((6, 9), lambda group: r.normal(2 * group, size=(30, 2)))
    options = {"divergence": fdiv.divergences.alpha(0.3), "method": fdiv.NNRisk((0.01, 0.99))}
    model = fdiv.SetClustering(2, **options).fit(sets)
    precomputed = fdiv.SetClustering(2, divergence="precomputed").fit(fdiv.pairwise(sets, **options))
    for other in (precomputed, clone(model).fit(sets), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.affinity_matrix_, model.affinity_matrix_)
        np.testing.assert_array_equal(other.labels_, model.labels_)


def test_the_subspace_solver_agrees_with_the_dense_one(monkeypatch, r):
    points = r.normal(size=(300, 2)) + 30 * r.integers(0, 4, (300, 1))
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    dense = spectrum.spectrum(distances, 2.0, 8)
    monkeypatch.setattr(spectrum, "_DENSE", 0)
    np.testing.assert_allclose(spectrum.spectrum(distances, 2.0, 8).values, dense.values, atol=1e-8)


def test_silhouette_is_scikit_learns(r):
    distances, labels = np.abs(np.subtract.outer(*[r.normal(size=20)] * 2)), np.r_[3, r.integers(0, 3, 19)]
    assert quality.silhouette(distances, labels) == pytest.approx(
        silhouette_score(distances, labels, metric="precomputed")
    )


def test_error_uses_the_best_one_to_one_match():
    assert clustering_error(list("aaabbb"), [1, 1, 0, 0, 0, 2]) == pytest.approx(2 / 6)
