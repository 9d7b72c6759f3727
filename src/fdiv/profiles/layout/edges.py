"""Where numbers are cut, if the bins must also hold rows that were not seen, and give no row's value away.

Edges are round numbers. Past the outermost rows come ever wider bins, so a wild value lands in an empty one.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.text import duration_unit
from fdiv.tables.meaning.column.precision import FINITE, SINGLE

# No edge is placed by fewer rows than this, so none tells where one row lies. Statistical offices use 3 to 10.
FEWEST_ROWS = 5
# The spread is taken between these ranks, which a few wild rows do not move.
_OUTER_RANK = 0.02
# How far the outer edges lie past the data, in spreads. A step of √2 still places a median that moved there to 20%.
# Those steps reach as far as a change of unit by a thousand does.
_OUTER_STEPS = np.concatenate([2 ** np.arange(-5, 13, 0.5), 10.0 ** np.arange(4, 8)])
# Rounding moves a value by at most the first share of the spread, and leaves the second of a difference that is 0.
_MOST_ROUNDING, _RESIDUE = 1e-4, 1e-12


@dataclass(frozen=True, eq=False)
class Scale:
    """A bin holds the values above one edge, up to the next."""

    edges: Floats
    spread: float

    @classmethod
    def of(cls, values: Floats, bands: int) -> "Scale":
        """About so many bins have equal shares of these values, and the tails are finer."""
        ordered = np.sort(values[np.abs(values) < FINITE])
        if len(ordered) < FEWEST_ROWS:
            return cls(_with_outer_edges(np.zeros(1), 1.0), 1.0)
        levels, counts = np.unique(ordered, return_counts=True)
        scale = cls(np.empty(0), _spread(ordered))
        first, last = _windows(counts, bands)
        lows = levels[first]
        highs = np.minimum(np.append(levels, np.inf)[last + 1], levels[last] + scale.spread)
        # A value stays on its side of an edge in either precision.
        lows = lows - scale.tolerance(lows) / 2
        highs = np.maximum(highs - 2 * scale.tolerance(highs), lows + scale.tolerance(lows))
        inner = np.unique([_roundest(*ends) for ends in zip(lows.tolist(), highs.tolist(), strict=True)])
        return cls(_with_outer_edges(inner, scale.spread), scale.spread)

    @classmethod
    def of_seconds(cls, seconds: Floats, bands: int) -> "Scale":
        """Its edges are round in days, hours or minutes, whichever suits the bins."""
        _, unit = duration_unit(cls.of(seconds, bands).spread / bands)
        scale = cls.of(seconds / unit, bands)
        return cls(scale.edges * unit, scale.spread * unit)

    @property
    def centre(self) -> float:
        return float(self.edges[len(self.edges) // 2])

    @cached_property
    def cuts(self) -> Floats:
        return self.edges + self.tolerance(self.edges)

    def tolerance(self, values: Floats) -> Floats:
        """How far rounding may have moved them, as when 0.1 is stored as float32."""
        return np.minimum(2 * SINGLE * np.abs(values), _MOST_ROUNDING * self.spread) + _RESIDUE * self.spread


def _spread(ordered: Floats) -> float:
    """To two digits."""
    outer = min(max(FEWEST_ROWS - 1, int(_OUTER_RANK * len(ordered))), len(ordered) // 2)
    inner = min(FEWEST_ROWS - 1, outer)
    widths = (ordered[-1 - outer] - ordered[outer], ordered[-1 - inner] - ordered[inner], abs(ordered[outer]))
    return _two_digits(next((float(width) for width in widths if width > 0), 1.0))


def _windows(counts: Integers, bands: int) -> tuple[Integers, Integers]:
    """For each edge, the first and the last of the distinct values that it may follow."""
    rows_up_to = np.cumsum(counts)
    total = int(rows_up_to[-1])
    step = max(FEWEST_ROWS, total / bands)
    in_tail = FEWEST_ROWS * 2.0 ** np.arange(math.log2(step / FEWEST_ROWS))
    ranks = np.concatenate([[FEWEST_ROWS], in_tail, np.arange(step, total - step / 2, step), total + 1 - in_tail])
    ranks = np.unique(np.append(ranks, total + 1 - FEWEST_ROWS).round())
    # An edge may move a quarter of the way to the next, to be rounder.
    slack = np.diff(ranks, append=ranks[-1]) // 4
    first, last = rows_up_to.searchsorted(ranks), rows_up_to.searchsorted(ranks + slack)

    # A value that would fill a bin gets one of its own, as does each of a few.
    common = np.flatnonzero(counts >= (FEWEST_ROWS if len(counts) <= bands else step))
    beside = np.union1d(common, common - 1)
    beside = beside[(beside >= 0) & (rows_up_to[beside] >= FEWEST_ROWS)]
    return np.concatenate([first, beside]), np.concatenate([last, beside])


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to short of `high`."""
    width = max(high - low, math.ulp(low), 1 / FINITE)
    power = math.floor(math.log10(width))
    coarse, fine = (round(math.ceil(low / 10.0**each) * 10.0**each, -each) for each in (power + 1, power))
    return coarse if coarse < high else fine


def _with_outer_edges(inner: Floats, spread: float) -> Floats:
    distances = (spread * _OUTER_STEPS).clip(max=FINITE).tolist()
    below = [_roundest(inner[0] - 1.1 * each, inner[0] - each) for each in distances]
    above = [_roundest(inner[-1] + each, inner[-1] + 1.1 * each) for each in distances]
    # No bin beyond the data holds both signs.
    zero = [] if inner[0] <= 0 <= inner[-1] else [0.0]
    return np.unique([*below, *inner, *above, *zero])


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
