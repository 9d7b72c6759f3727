"""Float32 tiles of squared distances, with an error that is bounded for certain.

With u = 2⁻²⁴, rounding the centred points and summing d + 2 products in any order errs by at most
c·(‖a‖² + ‖b‖²), where c = (2d + 8)u. The norms are inflated by that much, so a tile's value v satisfies

    D ≤ v ≤ D + 2c·(‖a‖² + ‖b‖²) ≤ D·(1 + 4c) + 6c·‖a‖²

for the true squared distance D. The last step, from ‖b‖² ≤ 2‖a‖² + 2D, keeps one far outlier from
loosening every other point's bound.
"""

import math
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, column_ranges
from fdiv._runtime.compiler import inlined, kernel

# The side of a tile. 256 KiB of float32 stays in a core's L2 cache.
TILE = 256
# Distances within a relative 1e-12 are tied, so their squares within twice that.
TIE = 2e-12
# Points are scaled to about 2⁴⁰, as far from float32's overflow as its squares allow.
_MAGNITUDE = 40
# Added to the squared norms in the bound, to cover products that underflow.
_NORM_FLOOR = 2.0**-90


class Cloud(NamedTuple):
    """Points ready for tiles. Distances are the originals' times a power of two."""

    exact: Floats  # float64, not centred: differences of the stored values decide close calls
    right: Floats  # float32 rows [b, ‖b‖², 1]
    norms: Floats  # ‖b‖² after centring
    slack: float  # c

    def take(self, rows: slice | np.ndarray) -> "Cloud":
        return Cloud(self.exact[rows], self.right[rows], self.norms[rows], self.slack)


class Frame(NamedTuple):
    """The origin and the power of two under which some points make good tiles."""

    centre: Floats
    unit: float

    @classmethod
    def of(cls, *samples: Floats) -> "Frame":
        # The median of a few rows is centre enough, and outliers do not drag it away from the rest.
        step = max(1, sum(map(len, samples)) // 256)
        centre = np.median(np.concatenate([points[::step] for points in samples]), axis=0)
        reach = max(float(np.abs(column_ranges(points) - centre).max()) for points in samples)
        exponent = _MAGNITUDE - math.frexp(reach)[1]
        # A huge constant column must not overflow float64.
        largest_exponent = 1000 - math.frexp(np.abs(centre).max() + 1)[1]
        return cls(centre, 2.0 ** min(exponent, largest_exponent))


def prepare(points: Floats, frame: Frame | None = None) -> Cloud:
    """Takes over `points`, a contiguous float64 array. Clouds meet in a tile only if they share a frame."""
    (count, width) = points.shape
    (centre, unit) = frame or Frame.of(points)
    # The extra 1% covers the terms of second order.
    slack = 1.01 * (2 * width + 8) * 2.0**-24
    cloud = Cloud(points, np.empty((count, width + 2), np.float32), np.empty(count), slack)
    _fill(centre * unit, unit, cloud)
    return cloud


@kernel
def _fill(centre: Floats, unit: float, cloud: Cloud) -> None:
    exact, right, norms, slack = cloud
    count, width = exact.shape
    for row in range(count):
        norm = 0.0
        for column in range(width):
            exact[row, column] *= unit
        for column in range(width):
            centred = exact[row, column] - centre[column]
            right[row, column] = centred
            norm += centred * centred
        norms[row] = norm + _NORM_FLOOR
        right[row, width] = norm + slack * norms[row]
        right[row, width + 1] = 1


@kernel
def left_factor(right: Floats) -> Floats:
    """Rows [−2a, 1, ‖a‖²], whose products with `right` rows are squared distances."""
    count = right.shape[0]
    width = right.shape[1] - 2
    left = np.empty((count, width + 2), np.float32)
    for row in range(count):
        for column in range(width):
            left[row, column] = np.float32(-2) * right[row, column]
        left[row, width] = 1
        left[row, width + 1] = right[row, width]
    return left


@kernel
def multiply(left: Floats, right: Floats, buffer: Floats) -> Floats:
    """One tile, in the caller's buffer."""
    tile = buffer[: len(left) * len(right)].reshape(len(left), len(right))
    np.dot(left, right.T, tile)
    return tile


@inlined
def surely_below(distance: float) -> np.float32:
    """A tile value under this is nearer than `distance`, and not tied with it."""
    return np.float32(distance * (1 - 2.0**-22))


@inlined
def surely_above(distance: float, norm: float, slack: float) -> np.float32:
    """A tile value over this is farther than `distance`, and not tied with it."""
    return np.float32((distance * (1 + 4 * slack) + 6 * slack * norm) * (1 + 2.0**-22))


@inlined
def squared_distance(first: Floats, i: int, second: Floats, j: int) -> float:
    total = 0.0
    for column in range(first.shape[1]):
        difference = first[i, column] - second[j, column]
        total += difference * difference
    return total
