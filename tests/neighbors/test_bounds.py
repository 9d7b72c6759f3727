"""What `tiles.cloud` proves of a tile's values holds, and is not far from what happens."""

import numba
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fdiv._runtime.lanes import LANES, filled, load, store
from fdiv.neighbors.tiles.bands import BAND, fill_band, pack_panels
from fdiv.neighbors.tiles.cloud import TIE, Frame, above, behind, below, bounds_of, prepare

COUNT = 6 * LANES


@numba.njit
def values_and_bounds(cloud, panels, shift, out):
    for top in range(0, COUNT, BAND):
        fill_band(cloud.codes, top, panels, 0, COUNT, out[0, top : top + BAND])
    for at in range(0, COUNT**2, LANES):
        low, high = bounds_of(load(out, at), cloud, at // COUNT, filled(shift))
        store(out[1], at, low)
        store(out[2], at, high)


def tile(points):
    cloud = prepare(points, Frame(np.zeros(points.shape[1]), Frame.of(points).unit))
    out = np.empty((3, COUNT, COUNT), np.float32)
    values_and_bounds(cloud, pack_panels(cloud.codes), np.float32(cloud.shifts.max()), out)
    return cloud, cdist(cloud.exact, cloud.exact, "sqeuclidean"), *out.astype(float)


def halfway(rng, width):
    """The first column makes the step 1. The rest round the wrong way, and so all in line with the differences."""
    points = rng.integers(1, 9, size=(COUNT, 1)) + rng.choice([-0.4999, 0.4999], size=(COUNT, 1)) + np.zeros(width)
    points[:, 0] = 2**15 - 1
    return points


MAKERS = {
    "normal": lambda rng, width: rng.normal(size=(COUNT, width)),
    "unlike rows": lambda rng, width: rng.normal(size=(COUNT, width)) * 10.0 ** rng.integers(-40, 1, size=(COUNT, 1)),
    "on a line": lambda rng, width: rng.normal(size=(COUNT, 1)) * np.ones(width),  # the largest products
    "clump": lambda rng, width: 1 + 1e-5 * rng.normal(size=(COUNT, width)),
    "halfway": halfway,
}


@pytest.mark.parametrize("width", [1, 2, 21, 160, 161, 700])
@pytest.mark.parametrize("kind", MAKERS)
def test_every_bound_holds(kind, width, r):
    cloud, exact, values, low, high = tile(MAKERS[kind](r, width))
    of_rows = cloud.lengths[:, None], cloud.errors
    assert (values > 0).all()
    assert (values >= np.float32(below(exact * (1 + TIE), *of_rows))).all()
    assert (values <= np.float32(above(exact * (1 - TIE), *of_rows))).all()
    assert (exact <= behind(values, *of_rows)).all()
    assert (low < np.float32(exact * (1 - TIE))).all()
    assert (high >= np.float32(exact * (1 + TIE))).all()


def test_the_worst_rounding_takes_up_the_whole_slack(r):
    points = halfway(r, 700)
    cloud = prepare(points, Frame(np.zeros(700), 1.0))
    rounded = cloud.codes.view(np.int16)[:, :700] * cloud.codes.view(np.float32)[:, -2:-1].astype(float)
    moved = np.abs(cdist(rounded, rounded) - cdist(points, points))
    assert 0.99 < (moved / (cloud.errors.slack * np.add.outer(cloud.lengths, cloud.lengths))).max() <= 1


@pytest.mark.parametrize("width", [2, 21, 700])
def test_ordinary_distances_are_known_to_a_part_in_a_thousand(width, r):
    _, exact, _, low, high = tile(r.normal(size=(COUNT, width)))
    assert np.median(high - low) < 1e-3 * np.median(exact)
