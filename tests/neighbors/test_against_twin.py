"""The compiled paths give float64 brute force's runs, whatever the tile size and thread count."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

import fdiv
from fdiv.neighbors import many_sets, searches
from fdiv.neighbors.blocks import set_blocks, set_tiles
from fdiv.neighbors.blocks.set_scores import Scores
from fdiv.neighbors.hardware import Hardware
from fdiv.neighbors.tiles import bands, search
from fdiv.neighbors.trees import tree
from fdiv.neighbors.two_samples import kth_neighbors, run_lengths
from tests import twin

# These strain the rounding to integers.
MAKERS = {
    "ties within a step": lambda rng, n: rng.integers(0, 3, size=(n, 6)) + 2e-5 * rng.normal(size=(n, 6)),
    "unlike columns": lambda rng, n: rng.normal(size=(n, 5)) * 10.0 ** np.arange(-12, 13, 6),
    "unlike rows": lambda rng, n: rng.normal(size=(n, 3)) * 10.0 ** rng.integers(-25, 25, size=(n, 1)),
    "spikes": lambda rng, n: np.eye(9)[rng.integers(9, size=n)] * 1e4 + rng.normal(size=(n, 9)),
    "wide corners": lambda rng, n: rng.choice([-1.0, 1.0], size=(n, 331)),
}
KINDS = [*twin.AWKWARD_KINDS, *MAKERS]
SET_SIZES = (40, 2, 150, 17, 3, 65, 66, 17)


@cache
def awkward(kind, sizes):
    if kind not in MAKERS:
        return twin.awkward_sets(kind, sizes)
    rng = np.random.default_rng(0)
    return [MAKERS[kind](rng, n) for n in sizes]


@pytest.fixture(params=["tiles", "trees", "cpu", "cuda"])
def hardware(request, monkeypatch):
    """Forces one way of searching. The last two are PyTorch's, at the sloppiest precision that it offers."""
    monkeypatch.setattr(searches, "TREE_PAIRS", 0 if request.param == "trees" else np.inf)
    monkeypatch.setattr(searches.Trees, "beat_tiles", lambda *_: True)
    if request.param in ("tiles", "trees"):
        yield Hardware(2)
        return
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    found = Hardware.of(2, request.param)
    monkeypatch.setattr(found.engine, "TILE_CELLS", dict.fromkeys((True, False), 5000))
    torch.set_float32_matmul_precision("medium")
    yield found
    torch.set_float32_matmul_precision("highest")


def true_runs(x, y):
    return (*twin.run_histograms(x, y), *twin.run_histograms(y, x))


@cache
def awkward_runs(kind, sizes, i=0, j=1):
    return true_runs(awkward(kind, sizes)[i], awkward(kind, sizes)[j])


def assert_runs_match(x, y, expected, hardware, caps=None):
    of_x, of_y = run_lengths(x, y, caps or (len(x), len(y)), hardware)
    found = (of_x.inside, of_y.outside, of_y.inside, of_x.outside)
    for histogram, truth, cap in zip(found, expected, np.array(caps or (len(x), len(y)))[[0, 1, 1, 0]], strict=True):
        np.testing.assert_allclose(histogram[:cap], truth[:cap], atol=1e-10)
        assert histogram[cap:].sum() == pytest.approx(truth[cap:].sum())


def worth(run, kind, channel, own_size, other_size):
    """Arbitrary, but different for every argument, so that any miscount shows."""
    return np.sqrt(run * (1 + kind + 2 * channel) * (own_size + np.pi * other_size))


def arbitrary_scores(sizes):
    runs = np.concatenate([np.arange(n + 1) for n in sizes])
    own_sizes = np.repeat(sizes, sizes + 1)
    tables = [[worth(runs, kind, channel, own_sizes, sizes[:, None]) for channel in (0, 1)] for kind in (0, 1)]
    return Scores(sizes, np.r_[0, np.cumsum(sizes + 1)], *np.array(tables))


def expected_sum(x_own, x_other, y_own, y_other):
    n, m = len(x_own) - 1, len(y_own) - 1
    parts = ((x_own, 0, 0, n, m), (y_other, 1, 0, n, m), (y_own, 0, 1, m, n), (x_other, 1, 1, m, n))
    return sum(histogram @ worth(np.arange(len(histogram)), *rest) for histogram, *rest in parts)


def expected_sums(kind, sizes):
    sums = np.zeros((len(sizes), len(sizes)))
    for i, j in zip(*np.triu_indices(len(sizes), 1), strict=True):
        runs = awkward_runs(kind, sizes, i, j)
        sums[i, j], sums[j, i] = expected_sum(*runs), expected_sum(*runs[2:], *runs[:2])
    return sums


@pytest.mark.parametrize("kind", KINDS)
def test_two_samples(kind, hardware, monkeypatch):
    sizes = (130, 75)
    settings = [(1, 4, 1, 1, None), (1, 28, 5, 3, (9, 3)), (1000, 36, 16, 2, (1, 40)), (2**17, 1024, 32, 2, None)]
    for tile_bytes, block, leaf, threads, caps in settings:
        monkeypatch.setattr(bands, "TILE_BYTES", tile_bytes)
        monkeypatch.setattr(search, "BLOCKS", (block, 2048))
        monkeypatch.setattr(tree, "LEAF", leaf)
        assert_runs_match(*awkward(kind, sizes), awkward_runs(kind, sizes), hardware._replace(threads=threads), caps)


@pytest.mark.parametrize("kind", ["normal", "rounded", "apart"])
def test_two_samples_of_many_tiles(kind, hardware, monkeypatch):
    if hardware.device:
        monkeypatch.setattr(hardware.engine, "TILE_CELLS", dict.fromkeys((True, False), 50_000))
    sizes = (1300, 1100)
    assert_runs_match(*awkward(kind, sizes), awkward_runs(kind, sizes), hardware, (400, 1100))


@pytest.mark.parametrize("unit", [2.0**-1074, 2.0**-1040, 2.0**1000])
def test_denormal_and_huge_numbers_give_the_runs_of_ordinary_ones(unit, hardware):
    sizes = (130, 75)
    x, y = (points * unit for points in awkward("lattice", sizes))
    assert_runs_match(x, y, awkward_runs("lattice", sizes), hardware)
    found = many_sets.pair_sums([x, y], None, arbitrary_scores, hardware)
    np.testing.assert_allclose(found, expected_sums("lattice", sizes), 1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [1, 2, 7])
def test_kth_neighbours(kind, k, hardware):
    x, y = awkward(kind, (130, 75))
    found = kth_neighbors(x, y, k, hardware)[0]
    own, other = (np.sort(cdist(x, points, "sqeuclidean")) for points in (x, y))
    expected = (own[:, k], other[:, k - 1], (own == 0).sum(axis=1) - 1, (other == 0).sum(axis=1))
    # Distances come in a unit that is a power of two.
    unit = 2.0 ** np.round(np.log2(found.own_distance.max() or 1) - np.log2(expected[0].max() or 1))
    for column, truth, scale in zip(found, expected, (unit, unit, 1, 1), strict=True):
        np.testing.assert_allclose(np.sort(column), np.sort(truth) * scale, 1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("hardware", ["cpu", "cuda"], indirect=True)
def test_many_sets_on_a_device(kind, hardware):
    sets = awkward(kind, SET_SIZES)[:4]
    expected = expected_sums(kind, SET_SIZES)[:4, :4]
    np.testing.assert_allclose(many_sets.pair_sums(sets, None, arbitrary_scores, hardware), expected, 1e-12)
    np.testing.assert_allclose(
        many_sets.pair_sums(sets[:1], sets[1:], arbitrary_scores, hardware), expected[:1, 1:], 1e-12
    )


def test_a_tree_is_chosen_by_the_datas_own_dimension(r):
    def chosen(width, own_width):
        x, y = r.normal(size=(2, 12_000, own_width)) @ np.linalg.qr(r.normal(size=(width, own_width)))[0].T
        return type(searches.choose(x, y, 1, True, Hardware()))

    assert [chosen(3, 3), chosen(16, 2), chosen(16, 16)] == [searches.Trees, searches.Trees, searches.Tiles]


@pytest.mark.parametrize("kind", KINDS)
def test_many_sets(kind, monkeypatch):
    sets = awkward(kind, SET_SIZES)
    expected = expected_sums(kind, SET_SIZES)
    settings = [(1, 4, 1, 1), (1, 28, 3, 4), (1000, 36, 2, 16), (2000, 128, 2, 64), (2**17, 1024, 1, 64)]
    for tile_bytes, points, threads, kept in settings:
        monkeypatch.setattr(bands, "TILE_BYTES", tile_bytes)
        monkeypatch.setattr(many_sets, "_FEWEST_POINTS", points)
        monkeypatch.setattr(set_blocks, "KEPT", (kept, kept))
        monkeypatch.setattr(set_tiles, "_ROW_PRODUCTS", 0 if threads % 2 else 10**9)
        np.testing.assert_allclose(
            many_sets.pair_sums(sets, None, arbitrary_scores, Hardware(threads)), expected, 1e-12
        )
        rectangle = many_sets.pair_sums(sets[:3], sets[3:], arbitrary_scores, Hardware(threads))
        np.testing.assert_allclose(rectangle, expected[:3, 3:], 1e-12)


def test_scores_built_job_by_job_give_the_same_sums(monkeypatch):
    sets = twin.awkward_sets("normal", range(2, 30))
    shared = many_sets.pair_sums(sets, None, arbitrary_scores, Hardware(2))
    monkeypatch.setattr(many_sets, "_SHARED_SCORE_CELLS", 0)
    monkeypatch.setattr(many_sets, "_TALLY_CELLS", 200)
    np.testing.assert_array_equal(many_sets.pair_sums(sets, None, arbitrary_scores, Hardware(2)), shared)


values = st.one_of(st.integers(-2, 2).map(float), st.floats(-1e6, 1e6, width=32))
small_sets = arrays(float, st.tuples(st.integers(2, 14), st.just(2)), elements=values)


@given(small_sets, small_sets)
def test_any_small_input(x, y):
    # Where two distances differ by the tolerance itself, rounding decides whether they tie.
    distances = cdist(points := np.vstack([x, y]), points)
    near, far = distances[:, :, None], distances[:, None, :]
    assume(not (np.abs(far - near - twin.TIE * far) < 1e-15 * far).any())
    expected = true_runs(x, y)
    assert_runs_match(x, y, expected, Hardware())
    with (
        patch.multiple(searches, TREE_PAIRS=0),
        patch.object(tree, "LEAF", 2),
        patch.object(searches.Trees, "beat_tiles"),
    ):
        assert_runs_match(x, y, expected, Hardware())
    assert many_sets.pair_sums([x, y], None, arbitrary_scores, Hardware())[0, 1] == pytest.approx(
        expected_sum(*expected), 1e-12
    )


def test_a_device_that_runs_out_of_memory_says_what_to_do(r, monkeypatch):
    torch = pytest.importorskip("torch")

    def full(*_, **__):
        raise torch.cuda.OutOfMemoryError

    monkeypatch.setattr(torch, "cat", full)
    sets = r.normal(size=(3, 50, 2))
    with pytest.raises(fdiv.InputError, match="ran out of memory"):
        fdiv.pairwise(sets, device="cpu")
    with pytest.raises(fdiv.InputError, match="ran out of memory"):
        fdiv.estimate(*sets[:2], method="knn", device="cpu")
