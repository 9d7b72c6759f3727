"""The compiled paths give float64 brute force's runs, whatever the tile size and thread count."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fdiv.neighbors import many_sets, set_blocks, tiles
from fdiv.neighbors.set_kernels import Scores
from fdiv.neighbors.two_samples import run_lengths
from tests import twin


def assert_runs_match(x, y, threads=1):
    of_x, of_y = run_lengths(x, y, threads)
    found = (of_x.inside, of_y.outside, of_y.inside, of_x.outside)
    for histogram, expected in zip(found, (*twin.run_histograms(x, y), *twin.run_histograms(y, x)), strict=True):
        np.testing.assert_allclose(histogram, expected, atol=1e-10)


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
@pytest.mark.parametrize(("tile", "threads"), [(1, 1), (7, 3), (256, 2)])
def test_two_samples(kind, tile, threads, monkeypatch):
    monkeypatch.setattr(tiles, "TILE", tile)
    assert_runs_match(*twin.awkward_sets(kind, (130, 75)), threads)


@pytest.mark.parametrize("kind", ["normal", "rounded", "apart"])
def test_two_samples_of_many_tiles(kind):
    assert_runs_match(*twin.awkward_sets(kind, (1300, 1100)), threads=2)


@pytest.mark.parametrize("kind", twin.AWKWARD_KINDS)
def test_many_sets(kind, monkeypatch):
    sets = twin.awkward_sets(kind, (40, 2, 150, 17, 3, 65, 66, 17))
    expected = np.array([[expected_sum(x, y) * (x is not y) for y in sets] for x in sets])
    for tile, threads, kept in [(1, 1, 1), (7, 3, 5), (32, 2, 64), (256, 1, 64)]:
        monkeypatch.setattr(tiles, "TILE", tile)
        monkeypatch.setattr(set_blocks, "KEPT", kept)
        np.testing.assert_allclose(many_sets.pair_sums(sets, None, arbitrary_scores, threads), expected, 1e-12)
        rectangle = many_sets.pair_sums(sets[:3], sets[3:], arbitrary_scores, threads)
        np.testing.assert_allclose(rectangle, expected[:3, 3:], 1e-12)


def test_scores_built_job_by_job_give_the_same_sums(monkeypatch):
    sets = twin.awkward_sets("normal", range(2, 30))
    shared = many_sets.pair_sums(sets, None, arbitrary_scores, 2)
    monkeypatch.setattr(many_sets, "_SHARED_SCORE_CELLS", 0)
    monkeypatch.setattr(many_sets, "_TALLY_CELLS", 200)
    np.testing.assert_array_equal(many_sets.pair_sums(sets, None, arbitrary_scores, 2), shared)


values = st.one_of(st.integers(-2, 2).map(float), st.floats(-1e6, 1e6, width=32))
small_sets = arrays(float, st.tuples(st.integers(2, 14), st.just(2)), elements=values)


@given(small_sets, small_sets)
def test_any_small_input(x, y):
    assert_runs_match(x, y)
    assert many_sets.pair_sums([x, y], None, arbitrary_scores, 1)[0, 1] == pytest.approx(expected_sum(x, y), 1e-12)


@pytest.mark.parametrize("width", [1, 20, 700])
def test_tile_values_keep_their_stated_bounds(width):
    rng = np.random.default_rng(0)
    cloud = tiles.prepare(rng.normal(size=(60, width)) * 10.0 ** rng.integers(-6, 6, size=(60, 1)))
    tile = tiles.multiply(tiles.left_factor(cloud.right), cloud.right, np.empty(3600, np.float32))
    exact = ((cloud.exact[:, None] - cloud.exact) ** 2).sum(axis=-1)
    assert (tile >= exact).all()
    assert (tile <= exact + 2 * cloud.slack * np.add.outer(cloud.norms, cloud.norms)).all()
