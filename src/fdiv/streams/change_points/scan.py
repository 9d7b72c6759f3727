"""Whether a stretch holds a change: every window of it against the rest, held against the same cells shuffled.

The windows are those of circular binary segmentation (Olshen et al., 2004), thinned to a few for each scale.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets, standardised
from fdiv._runtime.compiler import inlined, kernel
from fdiv.inference.resampling import Statistic, permutations_of, resampling_test
from fdiv.streams.change_points.cells import Cells
from fdiv.streams.change_points.features import FAMILIES
from fdiv.streams.change_points.memory import LONG_MEMORY, NO_MEMORY, SHORT_MEMORY, Memory, Prices, shows_memory

# A window, and the rest, has at least so many cells. One odd row is an outlier, and no change.
FEWEST_CELLS = 2
# Windows are so many strides long, and strides double. One of them then covers two thirds of any other.
_STRIDES = (3, 4)
# A window is short if it has under this share of the cells.
_SHORT = 1 / 16
# In standard deviations, to favour the commoner kinds of change: by family, and for splits, long and short windows.
_FAMILY_WEIGHTS = {
    "levels": 0.0,
    "sphered": 0.0,
    "residuals": 0.0,
    "spreads": -0.3,
    "pairs": -0.3,
    "shapes": -0.8,
    "values": -0.5,
}
_KIND_WEIGHTS = (0.0, -0.2, -0.8)
# So many shuffles show which window is the oddest. They settle a test whose score is under the first multiple of its
# critical one, or over the second.
_PILOT, _HOPELESS, _SURE = 32, 0.5, 3.0
# A long memory leaves bursts that no linear filter takes out, so the cells are then shuffled in so many blocks.
_BLOCKS = 30
# The test takes at least so many shuffles, and enough that so many would fall below its level.
FEWEST_RESAMPLES, _BELOW_LEVEL = 499, 2


@dataclass(frozen=True, eq=False)
class Finding:
    window: tuple[int, int]  # the oddest, in units
    scan: "Scan"
    rng: np.random.Generator
    resamples: int

    @cached_property
    def pvalue(self) -> float:
        """Most findings are clear without it, and are overtaken by finer ones."""
        return self.scan.pvalue(self.rng, self.resamples)


class _Windows(NamedTuple):
    """Splits into before and after come first, then the long windows, then the short."""

    starts: Integers
    ends: Integers
    variances: Floats  # of the sum over each, if the cells are exchangeable
    kinds: Integers  # where each of the three begins, and the last ends
    # The running sums at these places hold each run of windows of one length side by side.
    places: Integers
    runs: Integers  # for each: its first window, its count, its first start among `places`, and its strides


@dataclass(frozen=True, eq=False)
class Scan:
    edges: Integers
    values: Floats  # the innovations, as features by cells
    damping: Floats  # added to a window's variance, so that two rare values side by side are not taken for much
    families: Integers
    weights: Floats  # of each statistic
    block: int = 1  # so many cells stay together in a shuffle

    @classmethod
    def of(cls, cells: Cells, prices: Prices, may_curve: bool) -> "Scan":
        """`prices` says what memory the whole table shows, which a stretch of it may be too short to."""
        prices = SHORT_MEMORY if prices == NO_MEMORY and shows_memory(cells.levels) else prices
        memory = Memory.of(cells.values, cells.are_sticky, prices, may_curve, cells.jumps)
        values = standardised(memory.innovations(cells.values).T).T
        half_excess_kurtosis = ((values**2) ** 2).mean(axis=1).clip(min=3) / 2 - 1.5
        has_features = np.diff(cells.families) > 0
        by_family = np.compress(has_features, [_FAMILY_WEIGHTS[name] for name in FAMILIES])
        return cls(
            cells.edges,
            np.ascontiguousarray(values, np.float32),
            half_excess_kurtosis.astype(np.float32),
            np.unique(cells.families),
            np.repeat(np.add.outer(by_family, _KIND_WEIGHTS).ravel(), 2),
            max(2, values.shape[1] // _BLOCKS) if prices == LONG_MEMORY else 1,
        )

    def test(self, level: float, seed: Sequence[int]) -> Finding | None:
        """None if there is no change beyond chance."""
        order = np.arange(self.values.shape[1])
        if not self.values.any() or len(order) < 2 * FEWEST_CELLS:
            return None
        rng = np.random.default_rng(seed)
        pilot, oddest = self._maxima(np.vstack([order, self._shuffled(_PILOT, rng)]))
        scores = (pilot[:, 0] - pilot[:, 1:].mean(axis=1)) / (pilot[:, 1:].std(axis=1) + 1e-3) + self.weights
        # By Gumbel's law for a maximum, the largest score passes the level at about this.
        critical = -math.log(level)
        if scores.max() < _HOPELESS * critical:
            return None
        windows, best = _windows(len(order)), oddest[scores.argmax()]
        window = int(self.edges[windows.starts[best]]), int(self.edges[windows.ends[best]])
        if scores.max() > _SURE * critical:
            return Finding(window, self, rng, FEWEST_RESAMPLES)
        finding = Finding(window, self, rng, max(FEWEST_RESAMPLES, math.ceil(_BELOW_LEVEL / level)))
        return finding if finding.pvalue <= level else None

    def pvalue(self, rng: np.random.Generator, resamples: int) -> float:
        order = np.arange(self.values.shape[1])
        statistic = Statistic(lambda orders: list(self._maxima(orders)[0]), self.weights)
        return resampling_test(order, self._shuffled, [statistic], rng, n_resamples=resamples).pvalue

    def _shuffled(self, count: int, rng: np.random.Generator) -> Integers:
        cells = np.arange(self.values.shape[1])
        places = permutations_of(np.arange(-(-len(cells) // self.block)))(count, rng)
        turns = rng.integers(len(cells), size=(count, 1))
        return (np.argsort(places[:, cells // self.block], axis=1, kind="stable") + turns) % len(cells)

    def _maxima(self, orders: Integers) -> tuple[Floats, Integers]:
        """Statistics by orders; and for the first order, the window at which each is reached."""
        windows = _windows(orders.shape[1])
        maxima = np.zeros((len(self.weights), len(orders)))
        oddest = np.zeros(len(self.weights), np.int64)
        scan = partial(_scan, self.values, self.damping, self.families, orders.astype(np.uint16))
        scan(windows.variances, windows.kinds, windows.places, windows.runs, maxima, oddest)
        # As standard deviations, which are roughly normal.
        return maxima ** np.tile([1 / 2, 1 / 8], len(maxima) // 2)[:, None], oddest


@lru_cache(maxsize=8)
def _windows(count: int) -> _Windows:
    strides = 2 ** np.arange(count.bit_length())
    grids = [np.arange(0, count + 1, stride) for stride in strides]
    firsts = offsets(np.array([len(grid) for grid in grids]))
    shapes = [(0, FEWEST_CELLS), *((scale, length) for scale in range(len(strides)) for length in _STRIDES)]
    shapes = [(scale, length) for scale, length in shapes[::-1] if length * strides[scale] <= count - FEWEST_CELLS]

    ends = [np.arange(FEWEST_CELLS, count - FEWEST_CELLS + 1), *(grids[scale][length:] for scale, length in shapes)]
    starts = [np.zeros_like(ends[0]), *(grids[scale][:-length] for scale, length in shapes)]
    bounds = offsets(np.array([len(each) for each in ends]))
    runs = [(bounds[1 + i], len(ends[1 + i]), firsts[scale], length) for i, (scale, length) in enumerate(shapes)]
    long_runs = sum(length * strides[scale] >= _SHORT * count for scale, length in shapes)
    lengths = np.concatenate(ends) - np.concatenate(starts)
    return _Windows(
        np.concatenate(starts),
        np.concatenate(ends),
        (lengths * (1 - lengths / count)).astype(np.float32),
        bounds[[0, 1, 1 + long_runs, -1]],
        np.concatenate(grids).astype(np.uint16),
        np.array(runs),
    )


@kernel
def _scan(
    values: Floats,
    damping: Floats,
    families: Integers,
    orders: Integers,
    variances: Floats,
    kinds: Integers,
    places: Integers,
    runs: Integers,
    maxima: Floats,
    oddest: Integers,
) -> None:
    """For each family and kind of window, the largest sum of its features' squared z-scores, which suits a change in
    many; and of their eighth powers, which suits a change in a few."""
    count = values.shape[1]
    sums, gathered = np.zeros(count + 1, np.float32), np.empty(len(places), np.float32)
    totals = np.empty(len(variances), np.float32)
    squares, eighths = np.empty_like(totals), np.empty_like(totals)
    for row in range(len(orders)):
        order = orders[row]
        for family in range(len(families) - 1):
            squares[:] = 0
            eighths[:] = 0
            for feature in range(families[family], families[family + 1]):
                own, running = values[feature], np.float32(0)
                for cell in range(count):
                    running += own[order[cell]]
                    sums[cell + 1] = running
                for place in range(len(places)):
                    gathered[place] = sums[places[place]]
                _window_totals(sums[FEWEST_CELLS:], gathered, kinds[1], runs, totals)
                added = damping[feature]
                for window in range(len(totals)):
                    square = totals[window] * totals[window] / (variances[window] + added)
                    fourth = square * square
                    squares[window] += square
                    eighths[window] += fourth * fourth
            for kind in range(3):
                for power, scores in enumerate((squares, eighths)):
                    statistic, most = (3 * family + kind) * 2 + power, np.float32(0)
                    own = scores[kinds[kind] : kinds[kind + 1]]
                    for window in range(len(own)):
                        if own[window] > most:
                            most = own[window]
                            if row == 0:
                                oddest[statistic] = kinds[kind] + window
                    maxima[statistic, row] = most


@inlined
def _window_totals(sums: Floats, gathered: Floats, splits: int, runs: Integers, totals: Floats) -> None:
    for window in range(splits):
        totals[window] = sums[window]
    for run in range(len(runs)):
        own, starts, ends = totals[runs[run, 0] :], gathered[runs[run, 2] :], gathered[runs[run, 2] + runs[run, 3] :]
        for window in range(runs[run, 1]):
            own[window] = ends[window] - starts[window]
