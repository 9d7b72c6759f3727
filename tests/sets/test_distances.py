"""The paper's rival distances against enumeration and plain formulas."""

import sys
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist, pdist
from scipy.stats import hypergeom, norm

import fdiv
from fdiv import distances
from fdiv.methods.for_sets import state_space
from fdiv.neighbors.set_splits import mean_split_errors
from fdiv.sets.scoring import clustering_error
from tests import twin


def enumerated_error(x, y, stratified):
    points, is_x = np.vstack([x, y]), np.arange(len(x) + len(y)) < len(x)
    if stratified:
        halves = (combinations(np.flatnonzero(side), side.sum() // 2) for side in (is_x, ~is_x))
        splits = [[*first, *second] for first, second in product(*halves)]
    else:
        splits = map(list, combinations(range(len(points)), len(points) // 2))
    errors = []
    for train in splits:
        test = np.setdiff1d(range(len(points)), train)
        d = cdist(points[test], points[train])
        nearest = d <= d.min(axis=1, keepdims=True) * (1 + twin.TIE)
        errors.append(np.mean((nearest & (is_x[test, None] != is_x[train])).sum(axis=1) / nearest.sum(axis=1)))
    return np.mean(errors)


class TestSeparation:
    @pytest.mark.parametrize("stratified", [False, True])
    @pytest.mark.parametrize("kind", ["normal", "lattice", "two values", "apart", "offset64", "outliers"])
    def test_against_enumeration(self, kind, stratified):
        sets = twin.awkward_sets(kind, (5, 2, 6, 3))
        expected = np.zeros((4, 4))
        for i, j in combinations(range(4), 2):
            expected[i, j] = expected[j, i] = max(0, 1 - 2 * enumerated_error(sets[i], sets[j], stratified))
        np.testing.assert_allclose(distances.nn_separation(sets, stratified=stratified), expected, atol=1e-12)
        rectangle = distances.nn_separation(sets[:1], sets[1:], stratified=stratified)
        np.testing.assert_allclose(rectangle, expected[:1, 1:], atol=1e-12)

    small = arrays(float, st.tuples(st.integers(2, 5), st.just(2)), elements=st.integers(-1, 1).map(float))

    @given(small, small)
    def test_any_ties_before_clipping(self, x, y):
        of_x, of_y = mean_split_errors([x], [y], False, 1), mean_split_errors([y], [x], False, 1)
        error = (len(x) * of_x + len(y) * of_y).item() / (len(x) + len(y))
        assert error == pytest.approx(enumerated_error(x, y, stratified=False))

    @pytest.mark.parametrize("kind", ["normal", "two values", "rounded"])
    def test_sets_longer_than_the_walk(self, kind):
        x, y = twin.awkward_sets(kind, (150, 201))
        points, is_x, errors = np.vstack([x, y]), np.arange(351) < 150, []
        for i, d in enumerate(cdist(points, points)):
            d, wrong = np.delete(d, i).round(10), np.delete(is_x, i) != is_x[i]
            _, group, tied = np.unique(d, return_inverse=True, return_counts=True)
            none_trains = hypergeom.pmf(0, 350, 175, np.r_[0, tied.cumsum()])
            errors.append(-np.diff(none_trains) @ (np.bincount(group, wrong) / tied))
        assert distances.nn_separation([x, y])[0, 1] == pytest.approx(1 - 2 * np.mean(errors), abs=1e-10)


class TestMMD:
    @staticmethod
    def plain(x, y, width):
        xx, yy, xy = (np.exp(-cdist(a, b, "sqeuclidean") / (2 * width**2)).mean() for a, b in ((x, x), (y, y), (x, y)))
        return np.sqrt(max(xx + yy - 2 * xy, 0))

    @pytest.mark.parametrize("kind", ["normal", "lattice", "offset64", "outliers", "tiny"])
    def test_against_the_formula(self, kind):
        sets = twin.awkward_sets(kind, (600, 2, 500, 40))
        for others in (None, sets[2:]):
            between = pdist(np.vstack(others or sets))
            width = np.median(between[between > 0])
            expected = [[self.plain(x, y, width) for y in others or sets] for x in sets]
            np.testing.assert_allclose(distances.mmd(sets, others), expected, atol=1e-7)

    def test_against_two_gaussians(self, r):
        found = distances.mmd([r.normal(size=3000), r.normal(2, size=3000)], width=1.5)[0, 1]
        variance = 1.5**2 + 2
        assert found == pytest.approx(np.sqrt(2 * 1.5 / variance**0.5 * (1 - np.exp(-2 / variance))), rel=0.03)


class TestStateSpace:
    @pytest.fixture(autouse=True)
    def _needs_hmmlearn(self):
        pytest.importorskip("hmmlearn")

    def test_transitions_against_every_path(self, r):
        chain = state_space._Chain(
            r.dirichlet([1] * 3), r.dirichlet([1] * 3, 3), r.normal(size=(3, 2)), r.random(3) + 1
        )
        points, expected = r.normal(size=(5, 2)), np.zeros((3, 3))
        for path in map(np.array, product(range(3), repeat=5)):
            emitted = norm.pdf(points, chain.means[path], chain.variances[path, None] ** 0.5).prod()
            chance = chain.start[path[0]] * chain.transitions[path[:-1], path[1:]].prod() * emitted
            np.add.at(expected, (path[:-1], path[1:]), chance)
        np.testing.assert_allclose(state_space._transitions(chain, points), expected / expected.sum(1, keepdims=True))

    def test_tells_dynamics_apart_where_the_rows_are_alike(self, r):
        switches = r.random((12, 150)) < np.repeat([0.1, 0.9], 6)[:, None]
        sets = list(switches.cumsum(axis=1) % 2 + 0.1 * r.normal(size=(12, 150)))
        matrix = distances.state_space(sets, 0, n_states=2, n_models=2)
        assert max(matrix[:6, :6].max(), matrix[6:, 6:].max()) < 0.02 < 0.3 < matrix[:6, 6:].min()
        np.testing.assert_allclose(distances.state_space(sets[:2], 0, others=sets, n_states=2, n_models=2), matrix[:2])

    @pytest.mark.parametrize("kind", ["two values", "outliers", "nested", "tiny"])
    def test_is_a_distance_matrix_on_awkward_data(self, kind):
        matrix = distances.state_space(twin.awkward_sets(kind, (60, 2, 40)), n_models=1)
        assert np.isfinite(matrix).all()
        assert matrix.min() == 0
        np.testing.assert_array_equal(matrix, matrix.T)


@pytest.mark.parametrize(
    ("method", "allowed"),
    [
        ("state-space", 12.07 + 3),
        ("nn-separation", 8.15 + 2),
        ("nn-risk", 10.00 + 2),
        ("knn", 16.30 + 2),
        ("nn-bound", 7.41 + 2),
        ("mmd", 20.37 + 2),
    ],
)
def test_japanese_vowels_against_the_paper(method, allowed):
    if method == "state-space":
        pytest.importorskip("hmmlearn")
    sets, speakers = fdiv.datasets.load_japanese_vowels()
    labels = fdiv.SetClustering(9, method=method, scale=None).fit_predict(sets)
    assert 100 * clustering_error(speakers, labels) <= allowed


@pytest.mark.parametrize("method", ["mmd", "nn-separation", "nn-separation-stratified"])
def test_as_methods_they_ignore_units_and_refuse_a_divergence(method, r):
    sets = r.normal(size=(4, 20, 3)) + r.normal(size=(4, 1, 3))
    np.testing.assert_allclose(fdiv.pairwise(sets * [1, 1e6, 1], method=method), fdiv.pairwise(sets, method=method))
    with pytest.raises(ValueError, match="a distance of its own"):
        fdiv.pairwise(sets, method=method, divergence="kl")


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "hmmlearn", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[hmm\]"'):
        distances.state_space([[0, 1], [1, 2]])


def test_state_space_on_sequences_that_never_move():
    pytest.importorskip("hmmlearn")
    sets = [np.full((30, 2), level) for level in (0.0, 1.0, 0.0)]
    matrix = fdiv.distances.state_space(sets, n_models=1)
    assert matrix[0, 2] == 0 < matrix[0, 1] < np.inf
    with pytest.raises(ValueError, match="others="):
        fdiv.distances.state_space(sets, sets)
