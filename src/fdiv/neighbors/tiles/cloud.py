"""Points rounded to 16-bit integers, and what the tiles made from them prove of the true distances.

Each centred point a becomes â, a vector of integers times a step of its own. Products of the integers are exact, and
twice as quick as those of float32. Call ℓ = ‖â‖ + 2⁻⁴⁵ the point's *length*. Its *shift* e = ‖a − â‖ is measured,
and the *slack* ε is the largest e/ℓ. By the triangle inequality, the true distance r and the rounded points' r̂ satisfy

    |r − r̂| ≤ ea + eb ≤ ε·(ℓa + ℓb).

A tile's value v is ‖â‖² + ‖b̂‖² − 2â·b̂. The product is summed in int32 over each of k spans of columns, and the rest
is in float32. With u = 2⁻²⁴, that errs by less than c·(ℓa² + ℓb²), where the *inflation* c is (k + 7)u. Of that, the
product takes k + 2, the norms 2 and the last sum 2. The norms are inflated by as much, so

    r̂² ≤ v ≤ r̂² + 2c·(ℓa² + ℓb²).

Where ℓb is not known, ℓb ≤ ℓa + r̂ stands for it, so one far outlier loosens no other point's bounds.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, column_ranges
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import maximum, minimum, square_root

# Distances within a relative 1e-12 are tied, so their squares within twice that.
TIE = 2e-12
# Points are scaled to about 2⁴⁰, as far from float32's overflow as its squares allow.
_MAGNITUDE = 40
# The pairs of columns whose products share an int32. Longer spans would need coarser steps, and shorter ones more sums.
SPAN = 80
# No integer is larger than the first, and no span of them longer than the second, so their products fit.
_LARGEST, _LONGEST = 2**15 - 1, math.isqrt(2**31 - 1)
# No step is finer, so no product of two underflows. The floor of the lengths keeps the slack small for such points.
_FINEST_STEP, _LENGTH_FLOOR = 2.0**-60, 2.0**-45
# This share covers the tolerance for ties, and the rounding in working out a bound.
_GUARD = 2.0**-21
# Rounding to float32 moves a value that underflows by less than this.
UNDERFLOW = 2.0**-125


class Errors(NamedTuple):
    slack: float
    inflation: float


class Cloud(NamedTuple):
    """Points ready for tiles. Distances are the originals' times a power of two."""

    exact: Floats  # float64, not centred: differences of the stored values decide close calls
    codes: Integers  # uint32 rows: the integers in pairs, then the bits of the step and the inflated ‖â‖², in float32
    lengths: Floats
    shifts: Floats
    errors: Errors

    def take(self, rows: slice | np.ndarray) -> "Cloud":
        return Cloud(self.exact[rows], self.codes[rows], self.lengths[rows], self.shifts[rows], self.errors)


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
    """Takes over `points`, a contiguous float64 array. Clouds meet in a tile only if they share a frame and errors."""
    count, width = points.shape
    centre, unit = frame or Frame.of(points)
    points *= unit
    codes = np.zeros((count, (width + 1) // 2 + 2), np.uint32)
    lengths, shifts = np.empty((2, count))
    inflation = (math.ceil(width / (2 * SPAN)) + 7) * 2.0**-24
    _round(points, centre * unit, inflation, codes.view(np.int16), codes.view(np.float32), lengths, shifts)
    return Cloud(points, codes, lengths, shifts, Errors(float((shifts / lengths).max()), inflation))


@kernel
def _round(
    points: Floats,
    centre: Floats,
    inflation: float,
    integers: Integers,
    floats: Floats,
    lengths: Floats,
    shifts: Floats,
) -> None:
    """The codes are filled in through two views of them."""
    count, width = points.shape
    # Rounding lengthens a span by at most half a step in each column.
    longest = _LONGEST - 1 - math.sqrt(2 * SPAN) / 2
    for row in range(count):
        step = _FINEST_STEP
        for start in range(0, width, 2 * SPAN):
            norm = 0.0
            largest = 0.0
            for column in range(np.uint64(start), np.uint64(min(start + 2 * SPAN, width))):
                centred = points[row, column] - centre[column]
                norm += centred * centred
                largest = max(largest, abs(centred))
            step = max(step, math.sqrt(norm) / longest, largest / _LARGEST)
        step = np.float64(np.float32(step))
        rounded_norm = 0.0
        moved = 0.0
        for column in range(width):
            steps = (points[row, column] - centre[column]) / step
            whole = np.rint(steps)
            integers[row, column] = np.int32(whole)
            rounded_norm += whole * whole
            moved += (steps - whole) * (steps - whole)
        lengths[row] = step * math.sqrt(rounded_norm) + _LENGTH_FLOOR
        floats[row, -2] = step
        floats[row, -1] = step * step * rounded_norm + inflation * lengths[row] * lengths[row]
        # Centring and measuring in float64 err by far less than is added.
        shifts[row] = step * math.sqrt(moved) + 2.0**-30 * lengths[row]


def below(distances: Any, lengths: Any, errors: Errors) -> Any:
    """From points of these lengths, a tile's value under this is nearer than the squared distance, and not tied."""
    reach = (distances**0.5 * (1 - _GUARD) - 2 * errors.slack * lengths) / (1 + errors.slack)
    # No value is negative, so a negative reach lets none through.
    return reach * abs(reach)


def above(distances: Any, lengths: Any, errors: Errors) -> Any:
    """A value over this is farther, and not tied."""
    slack, inflation = errors
    reach = (distances**0.5 * (1 + _GUARD) + 2 * slack * lengths) / (1 - slack)
    return reach * reach + 2 * inflation * (lengths * lengths + (lengths + reach) * (lengths + reach))


def behind(values: Any, lengths: Any, errors: Errors) -> Any:
    """The squared distance behind a value is at most this."""
    return (values**0.5 * (1 + errors.slack) + 2 * errors.slack * lengths) ** 2


# For kernels.
surely_below = inlined(below)
surely_above = inlined(above)


@inlined
def bounds_of(values: Any, cloud: Cloud, point: int, other_shifts: Any) -> tuple[Any, Any]:
    """Squared distances under and over those behind a vector of a point's values, and not tied with them.

    The other points' shifts are known to be at most these.
    """
    slack, inflation = cloud.errors
    length = cloud.lengths[point]
    root = square_root(values)
    moved = (minimum((root + length) * slack, other_shifts) + cloud.shifts[point]) * (1 + _GUARD)
    # As ℓb² ≤ 2ℓa² + 2v.
    deflated = maximum(values * (1 - 4 * inflation) - 6 * inflation * length * length, 0)
    low = maximum(square_root(deflated) * (1 - _GUARD) - moved, 0)
    high = root * (1 + _GUARD) + moved
    return low * low - UNDERFLOW, high * high


@inlined
def squared_distance(first: Floats, i: int, second: Floats, j: int) -> float:
    total = 0.0
    for column in range(first.shape[1]):
        difference = first[i, column] - second[j, column]
        total += difference * difference
    return total
