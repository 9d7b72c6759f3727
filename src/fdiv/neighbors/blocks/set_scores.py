"""Turns what the tiles leave into run lengths, and adds up their scores."""

from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime import lanes
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import (
    LANES,
    bits_of,
    count_of,
    filled,
    first_of,
    lane_numbers,
    load,
    minimum,
    prefetch,
    store,
    where,
)
from fdiv.neighbors.blocks.set_blocks import Block, near_in_set, own_distances
from fdiv.neighbors.blocks.set_tiles import Tally
from fdiv.neighbors.ties import spread_run
from fdiv.neighbors.tiles.bands import INFINITY_BITS
from fdiv.neighbors.tiles.cloud import TIE, UNDERFLOW, bounds_of

# Rounding to float32 moves a value by less than this share of it, unless it underflows.
_ROUNDING = 2.0**-23


class Scores(NamedTuple):
    """The score of a run of each length. A run of length 0 scores nothing.

    For a run of r points of a set whose size is `sizes[i]`, against a set whose size is `sizes[j]`, the score
    is at [channel, j, starts[i] + r] of `inside` for an own run, and of `outside` for an other run.
    """

    sizes: Integers
    starts: Integers
    inside: Floats
    outside: Floats


class Table(NamedTuple):
    """Scores for one look-up a point. A channel holds that of `inside`, and then the opposite one of `outside`."""

    sizes: Integers
    starts: Integers
    values: Floats
    row_length: int
    outside_start: int

    @classmethod
    def of(cls, scores: Scores) -> "Table":
        values = np.stack([scores.inside, scores.outside[::-1]], axis=1).reshape(len(scores.inside), -1)
        return cls(scores.sizes, scores.starts, values, scores.inside.shape[2], scores.inside[0].size)


@kernel
def score_runs(
    block: Block,
    classes: Integers,
    thresholds: Integers,
    others: Block,
    other_classes: Integers,
    tally: Tally,
    spans: Integers,
    first: int,
    last: int,
    table: Table,
    totals: Floats,
) -> None:
    """Add the score of these points' runs to totals[channel, its set, other set]. A vector holds other sets.

    A set meets the other sets in its row of `spans`. Points are added in order, so that the sums do not depend on
    which calls were close. A set's class is the position of its size in `table.sizes`.
    """
    lists = block.own
    cloud = block.cloud
    scores = table.values
    other_count = len(other_classes)
    kept = lists.shape[1]
    longest = table.sizes[-1]
    # One point's exact distances to its own set and to one other.
    own = np.empty(longest + LANES)
    other = np.empty(longest + LANES)
    found = np.empty(longest + LANES, np.int64)
    histogram = np.zeros(longest + 1)
    # Each row of these has an entry for each other set.
    words = np.zeros((5, other_count + LANES), np.uint32)
    numbers = np.zeros((2, other_count + LANES), np.float32)
    least_bits = words[0]
    least = least_bits.view(np.float32)  # the least tile value that is not surely nearer than the point's own nearest
    nearer = words[1]  # how many are surely nearer
    inside_at = words[2]  # where the scores of own runs start in the table
    outside_at = words[3]  # and those of other runs
    cells = words[4]  # where the point's score is
    lows = numbers[0]  # bounds on the true distance behind `least`
    highs = numbers[1]
    spare = np.empty(2 * LANES, np.float32)
    counts = np.empty(3 * LANES, np.uint32)
    for other_set in range(other_count):
        inside_at[other_set] = other_classes[other_set] * table.row_length
        outside_at[other_set] = table.outside_start + table.starts[other_classes[other_set]]

    member = int(np.int64(0))  # not a literal, which would compile the callees a second time
    for point in range(first, last):
        while block.starts[member + 1] <= point:
            member += 1
        size = block.starts[member + 1] - block.starts[member]
        own_class = classes[member]
        begin = spans[member, 0]
        end = spans[member, 1]
        own_list = lists[point]
        own_start = table.starts[own_class]
        own_row = own_class * table.row_length
        # Set once `own` holds every own distance, which only a run that outgrows the kept list needs.
        measured = False
        for place in range(0, kept, 16):
            prefetch(lists, (point + 2) * kept + place)
        for each in range(np.uint64(begin), np.uint64(end)):
            least_bits[each] = min(np.uint32(tally.gap[each, np.uint64(point)] + thresholds[point]), INFINITY_BITS)
            nearer[each] = tally.nearer[each, np.uint64(point)]

        for left in range(begin, end, LANES):
            # Bounds on the distance to each other set's nearest point settle most runs from the kept list.
            passed = load(nearer, left)
            real = lane_numbers() < end - left
            low, high = bounds_of(load(least, left), cloud, point, load(others.shifts, left))
            run, clear = _count_in_list(lists, point, low, high, spare, counts)
            # Where other points were passed, all that matters is that no more may be.
            decided = (filled(own_list[0]) < low) & ((passed >= 1) | (clear & (run < kept)))
            cell = where(passed < 1, load(inside_at, left) + run + own_start, load(outside_at, left) + passed + own_row)
            # The first cell is for a run of 0.
            store(cells, left, where(decided, cell, 0))
            unsure = bits_of(real) & ~bits_of(decided)
            store(lows, left, low)
            store(highs, left, high)
            while unsure:
                other_set = left + first_of(unsure)
                unsure &= unsure - 1
                # A run that outgrows the kept list is counted among all the own distances.
                if nearer[other_set] == 0 and lows[other_set] > own_list[-1]:
                    length = size - 1
                    undecided = 0
                    if lows[other_set] <= block.farthest[point]:
                        if not measured:
                            measured = own_distances(block, member, point, own) > 0
                        length, undecided = _count_between(own, size, lows[other_set] * 1.0, highs[other_set] * 1.0)
                    if undecided == 0:
                        cells[other_set] = inside_at[other_set] + own_start + length
                        continue

                # What is still too close to call is measured in float64, and averaged over any ties.
                reach = block.nearest[point] if nearer[other_set] else max(block.nearest[point], highs[other_set])
                other_size = near_in_set(cloud, point, others, other_set, reach, found, other)
                radius = max(block.nearest[point], _smallest(other, other_size))
                below = radius * (1 - TIE)
                above = radius * (1 + TIE)
                own_before, own_tied = _count_between(own_list, kept, _under(radius), _over(radius))
                if own_tied > (radius == block.nearest[point]) or _over(radius) >= own_list[-1]:
                    if not measured:
                        measured = own_distances(block, member, point, own) > 0
                    own_before, own_tied = _count_between(own, size, below, above)
                other_before, other_tied = _count_between(other, other_size, below, above)
                most = spread_run(histogram, 1.0, own_before, own_tied, other_tied, other_before)
                _drain(histogram, own_before, most, scores, inside_at[other_set] + own_start, totals, member, other_set)
                most = spread_run(histogram, 1.0, other_before, other_tied, own_tied, own_before)
                _drain(
                    histogram, other_before, most, scores, outside_at[other_set] + own_row, totals, member, other_set
                )

        for channel in range(np.uint64(len(scores))):
            for each in range(np.uint64(begin), np.uint64(end)):
                totals[channel, np.uint64(member), each] += scores[channel, cells[each]]


@inlined
def _count_in_list(lists: Floats, point: int, low: Any, high: Any, spare: Floats, counts: Integers) -> tuple[Any, Any]:
    """How many of a point's sorted distances lie under each `low`, and whether none lies from there to `high`."""
    kept = lists.shape[1]
    under = filled(np.uint32(0))
    within = filled(np.uint32(0))
    if kept <= 2 * LANES:
        for place in range(kept):
            distance = filled(lists[np.uint64(point), place])
            under = where(distance < low, under + 1, under)
            within = where(distance <= high, within + 1, within)
        return under, under >= within
    # Each lane finds its vector of the list, and counts in that alone.
    for place in range(LANES - 1, kept - LANES, LANES):
        under = where(filled(lists[np.uint64(point), np.uint64(place)]) < low, under + LANES, under)
    store(spare, 0, low)
    store(spare, LANES, high)
    store(counts, 0, under)
    for lane in range(LANES):
        values = load(lists, point * kept + counts[lane])
        counts[LANES + lane] = count_of(bits_of(values < spare[lane]))
        counts[2 * LANES + lane] = count_of(bits_of(values <= spare[LANES + lane]))
    return under + load(counts, LANES), load(counts, LANES) >= load(counts, 2 * LANES)


@inlined
def _under(distance: float) -> float:
    """A kept distance under this is nearer than `distance`, and not tied with it."""
    return distance * (1 - _ROUNDING) - UNDERFLOW


@inlined
def _over(distance: float) -> float:
    return distance * (1 + _ROUNDING) + UNDERFLOW


@inlined
def _drain(
    histogram: Floats, first: int, last: int, scores: Floats, start: int, totals: Floats, member: int, other_set: int
) -> None:
    """Add the score of part of a histogram to each channel's total, and empty that part."""
    for run in range(first, last + 1):
        for channel in range(len(scores)):
            totals[channel, member, other_set] += histogram[run] * scores[channel, start + run]
        histogram[run] = 0.0


@inlined
def _count_between(distances: Floats, size: int, low: float, high: float) -> tuple[int, int]:
    """How many are below `low`, and how many from there to `high`."""
    before = 0
    within = 0
    for j in range(size):
        before += distances[j] < low
        within += distances[j] <= high
    return before, within - before


@inlined
def _smallest(distances: Floats, size: int) -> float:
    store(distances, size, np.inf)
    smallest = filled(np.inf)
    for first in range(0, size, LANES):
        smallest = minimum(smallest, load(distances, first))
    return lanes.least(smallest)
