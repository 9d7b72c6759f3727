"""The compiled work for one pair of blocks: reduce tiles, then turn what is left into run lengths.

For each point and each other set, the tiles leave two numbers: how many of the set's points are surely
nearer than the point's own nearest, and the least tile value among the rest. Tile values are never negative,
so they are compared by their bits as integers, where one subtraction yields both numbers.
"""

from typing import NamedTuple

import numpy as np

from fdiv._arrays import Floats, Integers
from fdiv.neighbors.compiler import kernel
from fdiv.neighbors.set_blocks import Block, distances_to_set, own_distances
from fdiv.neighbors.ties import spread_run
from fdiv.neighbors.tiles import TIE, left_factor, multiply

_INFINITY_BITS = 0x7F800000


class Tally(NamedTuple):
    """What the tiles leave, as uint32 arrays of points by other sets."""

    nearer: Integers
    gap: Integers  # bits of the least remaining value, minus those of the point's threshold


class Scores(NamedTuple):
    """What a run of each length is worth. A run of length 0 is worth nothing.

    For a run of r points of a set whose size is `sizes[i]`, against a set whose size is `sizes[j]`, the worth
    is at [channel, j, starts[i] + r] of `inside` for an own run, and of `outside` for an other run.
    """

    sizes: Integers
    starts: Integers
    inside: Floats
    outside: Floats


def empty_tally(shape: tuple[int, int]) -> Tally:
    return Tally(np.zeros(shape, np.uint32), np.full(shape, _INFINITY_BITS, np.uint32))


@kernel
def reduce_tiles(
    rows: Block,
    row_thresholds: Integers,
    by_row: Tally,
    columns: Block,
    column_thresholds: Integers,
    by_column: Tally,
    diagonal: bool,
    side: int,
) -> None:
    """Fill `by_row` (row points by column sets) and `by_column` (row sets by column points).

    On the diagonal, a set meets only the sets after it.
    """
    buffer = np.empty(side * side, np.float32)
    row_starts, column_starts = rows.starts, columns.starts
    row_nearer, row_gap = by_row
    column_nearer, column_gap = by_column
    top_set = 0
    for top in range(0, row_starts[-1], side):
        left = left_factor(rows.cloud.right[top : top + side])
        while row_starts[top_set + 1] <= top:
            top_set += 1
        start_set = 0
        for start in range(row_starts[top_set + 1] if diagonal else 0, column_starts[-1], side):
            tile = multiply(left, columns.cloud.right[start : start + side], buffer).view(np.uint32)
            stop = start + tile.shape[1]
            while column_starts[start_set + 1] <= start:
                start_set += 1
            row_set = top_set
            for r in range(tile.shape[0]):
                point = top + r
                if row_starts[row_set + 1] <= point:
                    row_set += 1
                member = max(start_set, row_set + 1) if diagonal else start_set
                if column_starts[member] >= stop:
                    break

                shift = np.uint64(start)
                for c in range(np.uint64(max(column_starts[member], start) - start), np.uint64(stop - start)):
                    gap = np.uint32(tile[r, c] - column_thresholds[shift + c])
                    column_nearer[row_set, shift + c] += gap >> np.uint32(31)
                    column_gap[row_set, shift + c] = min(column_gap[row_set, shift + c], gap)

                threshold = row_thresholds[point]
                while column_starts[member] < stop:
                    nearer, least = row_nearer[point, member], row_gap[point, member]
                    first, last = max(column_starts[member], start), min(column_starts[member + 1], stop)
                    for c in range(np.uint64(first - start), np.uint64(last - start)):
                        gap = np.uint32(tile[r, c] - threshold)
                        nearer = np.uint32(nearer + (gap >> np.uint32(31)))
                        least = min(least, gap)
                    row_nearer[point, member], row_gap[point, member] = nearer, least
                    member += 1


@kernel
def score_runs(
    block: Block,
    classes: Integers,
    others: Block,
    other_classes: Integers,
    nearer: Integers,
    least: Floats,
    spans: Integers,
    scores: Scores,
    totals: Floats,
) -> None:
    """Add the worth of each point's runs to totals[own run or other run, channel, its set, other set].

    `nearer` and `least` are points by other sets. A set meets the other sets in its row of `spans`.
    Points are added in order, so that the sums do not depend on which calls were close.
    """
    lists, norms, slack, widest = block.own, block.cloud.norms, block.cloud.slack, others.widest
    _, score_starts, inside, outside = scores
    kept, longest = lists.shape[1], scores.sizes[-1]
    own, other, histogram = np.empty(max(kept, longest)), np.empty(longest), np.zeros(longest + 1)

    for member in range(len(classes)):
        size, own_class = block.starts[member + 1] - block.starts[member], classes[member]
        own_start = score_starts[own_class]
        for point in range(block.starts[member], block.starts[member + 1]):
            norm, own_nearest = norms[point], lists[point, 0]
            # `own` starts as the kept list, and becomes every own distance if a run outgrows that.
            for j in range(kept):
                own[j] = lists[point, j]
            known, known_up_to = kept, own[kept - 1] if kept < size - 1 else np.inf
            for rival in range(spans[member, 0], spans[member, 1]):
                rival_class = other_classes[rival]
                value = least[point, rival] * 1.0  # to float64
                low = max(value - 2 * slack * (norm + widest[rival]), (value - 6 * slack * norm) * (1 - 4 * slack))
                low, high = low * (1 - TIE), value * (1 + TIE)

                if nearer[point, rival] and low > own_nearest:
                    at = score_starts[rival_class] + nearer[point, rival]
                    for channel in range(len(outside)):
                        totals[1, channel, member, rival] += outside[channel, own_class, at]
                    continue
                if max(high, own_nearest) * (1 + TIE) >= known_up_to and known_up_to < np.inf:
                    known, known_up_to = own_distances(block, member, point, own), np.inf
                run, undecided = _count_between(own, known, low, high)
                if run and not undecided:
                    for channel in range(len(inside)):
                        totals[0, channel, member, rival] += inside[channel, rival_class, own_start + run]
                    continue

                other_size = distances_to_set(block.cloud.exact, point, others, rival, other)
                radius = max(own_nearest, _smallest(other, other_size))
                low, high = radius * (1 - TIE), radius * (1 + TIE)
                own_before, own_tied = _count_between(own, known, low, high)
                other_before, other_tied = _count_between(other, other_size, low, high)

                end = spread_run(histogram, 1.0, own_before, own_tied, other_tied, other_before)
                worth = inside[:, rival_class, own_start:]
                _drain(histogram, own_before, end, worth, totals[0, :, member, rival])
                end = spread_run(histogram, 1.0, other_before, other_tied, own_tied, own_before)
                worth = outside[:, own_class, score_starts[rival_class] :]
                _drain(histogram, other_before, end, worth, totals[1, :, member, rival])


@kernel
def _drain(histogram: Floats, first: int, last: int, worth: Floats, totals: Floats) -> None:
    """Add the worth of part of a histogram to each channel's total, and empty that part."""
    for run in range(first, last + 1):
        for channel in range(len(worth)):
            totals[channel] += histogram[run] * worth[channel, run]
        histogram[run] = 0.0


@kernel
def _count_between(distances: Floats, size: int, low: float, high: float) -> tuple[int, int]:
    """How many are below `low`, and how many from there to `high`."""
    before, within = 0, 0
    for j in range(size):
        before += distances[j] < low
        within += distances[j] <= high
    return before, within - before


@kernel
def _smallest(distances: Floats, size: int) -> float:
    smallest = np.inf
    for j in range(size):
        smallest = min(smallest, distances[j])
    return smallest
