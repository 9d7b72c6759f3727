"""The compiled paths give float64 brute force's runs, whatever the tile size and thread count."""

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
from fdiv.neighbors.tiles import bands
from fdiv.neighbors.tiles import cloud as tiles
from fdiv.neighbors.trees import tree
from fdiv.neighbors.two_samples import kth_neighbors, run_lengths
from tests import twin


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


def assert_runs_match(x, y, hardware, caps=None):
    of_x, of_y = run_lengths(x, y, caps or (len(x), len(y)), hardware)
    found = (of_x.inside, of_y.outside, of_y.inside, of_x.outside)
    expected = (*twin.run_histograms(x, y), *twin.run_histograms(y, x))
    for histogram, truth, cap in zip(found, expected, np.array(caps or (len(x), len(y)))[[0, 1, 1, 0]], strict=True):
        np.testing.assert_allclose(histogram[:cap], truth[:cap], atol=1e-10)
        assert histogram[cap:].sum() == pytest.approx(truth[cap:].sum())


def worth(run, kind, channel, own_size, other_size):
    """Arbitrary, but different for every argument, so that any miscount shows."""
    return np.sqrt(run * (1 + kind + 2 * channel) * (own_size + np.pi * other_size))


def arbitrary_scores(sizes):
    tables = [
        [[np.concatenate([worth(np.arange(n + 1), kind, c, n, m) for n in sizes]) for m in sizes] for c in (0, 1)]
        for kind in (0, 1)
    ]
    return Scores(sizes, np.r_[0, np.cumsum(sizes + 1)], *np.array(tables))


def expected_sum(x, y):
    (x_own, x_other), (y_own, y_other) = twin.run_histograms(x, y), twin.run_histograms(y, x)
    n, m = len(x), len(y)
    parts = ((x_own, 0, 0, n, m), (y_other, 1, 0, n, m), (y_own, 0, 1, m, n), (x_other, 1, 1, m, n))
    return sum(histogram @ worth(np.arange(len(histogram)), *rest) for histogram, *rest in parts)


@pytest.mark.parametrize("kind", twin.AWKWARD_KINDS)
def test_two_samples(kind, hardware, monkeypatch):
    x, y = twin.awkward_sets(kind, (130, 75))
    for tile, leaf, threads, caps in [(1, 1, 1, None), (7, 5, 3, (9, 3)), (9, 16, 2, (1, 40)), (256, 32, 2, None)]:
        monkeypatch.setattr(tiles, "TILE", tile)
        monkeypatch.setattr(bands, "MOST_COLUMNS", 0 if tile in (7, 32) else 160)
        monkeypatch.setattr(tree, "LEAF", leaf)
        assert_runs_match(x, y, hardware._replace(threads=threads), caps)


@pytest.mark.parametrize("kind", ["normal", "rounded", "apart"])
def test_two_samples_of_many_tiles(kind, hardware):
    assert_runs_match(*twin.awkward_sets(kind, (1300, 1100)), hardware, (400, 1100))


@pytest.mark.parametrize("kind", twin.AWKWARD_KINDS)
@pytest.mark.parametrize("k", [1, 2, 7])
def test_kth_neighbours(kind, k, hardware):
    x, y = twin.awkward_sets(kind, (130, 75))
    found = kth_neighbors(x, y, k, hardware)[0]
    own, other = (np.sort(cdist(x, points, "sqeuclidean")) for points in (x, y))
    expected = (own[:, k], other[:, k - 1], (own == 0).sum(axis=1) - 1, (other == 0).sum(axis=1))
    # Distances come in a unit that is a power of two.
    unit = 2.0 ** np.round(np.log2(found.own_distance.max() or 1) - np.log2(expected[0].max() or 1))
    for column, truth, scale in zip(found, expected, (unit, unit, 1, 1), strict=True):
        np.testing.assert_allclose(np.sort(column), np.sort(truth) * scale, 1e-12)


@pytest.mark.parametrize("kind", twin.AWKWARD_KINDS)
@pytest.mark.parametrize("hardware", ["cpu", "cuda"], indirect=True)
def test_many_sets_on_a_device(kind, hardware):
    sets = twin.awkward_sets(kind, (40, 2, 150, 17))
    expected = np.array([[expected_sum(x, y) * (x is not y) for y in sets] for x in sets])
    np.testing.assert_allclose(many_sets.pair_sums(sets, None, arbitrary_scores, hardware), expected, 1e-12)
    np.testing.assert_allclose(
        many_sets.pair_sums(sets[:1], sets[1:], arbitrary_scores, hardware), expected[:1, 1:], 1e-12
    )


def test_a_tree_is_chosen_by_the_datas_own_dimension(r):
    def chosen(width, own_width):
        x, y = r.normal(size=(2, 12_000, own_width)) @ np.linalg.qr(r.normal(size=(width, own_width)))[0].T
        return type(searches.choose(x, y, 1, True, Hardware()))

    assert [chosen(3, 3), chosen(16, 2), chosen(16, 16)] == [searches.Trees, searches.Trees, searches.Tiles]


@pytest.mark.parametrize("kind", twin.AWKWARD_KINDS)
def test_many_sets(kind, monkeypatch):
    sets = twin.awkward_sets(kind, (40, 2, 150, 17, 3, 65, 66, 17))
    expected = np.array([[expected_sum(x, y) * (x is not y) for y in sets] for x in sets])
    for tile, threads, kept in [(1, 1, 1), (7, 3, 4), (9, 2, 16), (32, 2, 64), (256, 1, 64)]:
        monkeypatch.setattr(tiles, "TILE", tile)
        monkeypatch.setattr(bands, "MOST_COLUMNS", 0 if tile in (7, 32) else 160)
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
    assert_runs_match(x, y, Hardware())
    with (
        patch.multiple(searches, TREE_PAIRS=0),
        patch.object(tree, "LEAF", 2),
        patch.object(searches.Trees, "beat_tiles"),
    ):
        assert_runs_match(x, y, Hardware())
    assert many_sets.pair_sums([x, y], None, arbitrary_scores, Hardware())[0, 1] == pytest.approx(
        expected_sum(x, y), 1e-12
    )


@pytest.mark.parametrize("width", [1, 20, 700])
def test_tile_values_keep_their_stated_bounds(width):
    rng = np.random.default_rng(0)
    cloud = tiles.prepare(rng.normal(size=(60, width)) * 10.0 ** rng.integers(-6, 6, size=(60, 1)))
    tile = tiles.multiply(tiles.left_factor(cloud.right), cloud.right, np.empty(3600, np.float32))
    exact = ((cloud.exact[:, None] - cloud.exact) ** 2).sum(axis=-1)
    assert (tile >= exact).all()
    assert (tile <= exact + 2 * cloud.slack * np.add.outer(cloud.norms, cloud.norms)).all()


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
