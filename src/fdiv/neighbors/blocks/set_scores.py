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
    maximum,
    minimum,
    prefetch,
    store,
    where,
)
from fdiv.neighbors.blocks.set_blocks import Block, distances_to_set, own_distances
from fdiv.neighbors.blocks.set_tiles import INFINITY_BITS, Tally
from fdiv.neighbors.ties import spread_run
from fdiv.neighbors.tiles.cloud import TIE

# Rounding to float32 moves a value by less than this share of it, plus the second, where it underflows.
_ROUNDING, _UNDERFLOW = 2.0**-23, 2.0**-125
# This share also covers a few steps of arithmetic in float32.
_ARITHMETIC = 2.0**-21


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
    which calls were close.
    """
    lists, slack, scores, rivals = block.own, block.cloud.slack, table.values, len(other_classes)
    kept, longest = lists.shape[1], table.sizes[-1]
    own, other, histogram = np.empty(longest + LANES), np.empty(longest + LANES), np.zeros(longest + 1)
    words, numbers = np.zeros((5, rivals + LANES), np.uint32), np.zeros((3, rivals + LANES), np.float32)
    least_bits, nearer, inside_at, outside_at, cells = words[0], words[1], words[2], words[3], words[4]
    least, looseness, lows, highs = least_bits.view(np.float32), numbers[0], numbers[1], numbers[2]
    spare, counts = np.empty(2 * LANES, np.float32), np.empty(3 * LANES, np.uint32)
    for rival in range(rivals):
        inside_at[rival] = other_classes[rival] * table.row_length
        outside_at[rival] = table.outside_start + table.starts[other_classes[rival]]
        looseness[rival] = 2 * slack * others.widest[rival] * (1 + _ARITHMETIC)
    down, up = np.float32(1 - 2 * _ARITHMETIC), np.float32(1 + 2 * _ARITHMETIC)
    shrink = np.float32((1 - 4 * slack) * (1 - 2 * _ARITHMETIC))

    member = int(np.int64(0))  # not a literal, which would compile the callees a second time
    for point in range(first, last):
        while block.starts[member + 1] <= point:
            member += 1
        size, own_class = block.starts[member + 1] - block.starts[member], classes[member]
        begin, end, mine = spans[member, 0], spans[member, 1], lists[point]
        own_start, own_row = table.starts[own_class], own_class * table.row_length
        margin = np.float32(2 * slack * block.cloud.norms[point] * (1 + _ARITHMETIC) + _UNDERFLOW)
        # Set once `own` holds every own distance, which only a run that outgrows the kept list needs.
        measured = False
        for place in range(0, kept, 16):
            prefetch(lists, (point + 2) * kept + place)
        for each in range(np.uint64(begin), np.uint64(end)):
            least_bits[each] = min(np.uint32(tally.gap[each, np.uint64(point)] + thresholds[point]), INFINITY_BITS)
            nearer[each] = tally.nearer[each, np.uint64(point)]

        for left in range(begin, end, LANES):
            value, passed, real = load(least, left), load(nearer, left), lane_numbers() < end - left
            low = maximum(value * down - (load(looseness, left) + margin), value * shrink - np.float32(3) * margin)
            high = value * up + np.float32(_UNDERFLOW)
            run, clear = _count_in_list(lists, point, low, high, spare, counts)
            # Where other points were passed, all that matters is that no more may be.
            decided = (filled(mine[0]) < low) & ((passed >= 1) | (clear & (run < kept)))
            cell = where(passed < 1, load(inside_at, left) + run + own_start, load(outside_at, left) + passed + own_row)
            # The first cell is for a run of 0.
            store(cells, left, where(decided, cell, 0))
            unsure = bits_of(real) & ~bits_of(decided)
            store(lows, left, low)
            store(highs, left, high)
            while unsure:
                rival = left + first_of(unsure)
                unsure &= unsure - 1
                if nearer[rival] == 0 and lows[rival] > mine[-1]:
                    length, undecided = size - 1, 0
                    if lows[rival] <= block.farthest[point]:
                        if not measured:
                            measured = own_distances(block, member, point, own) > 0
                        length, undecided = _count_between(own, size, lows[rival] * 1.0, highs[rival] * 1.0)
                    if undecided == 0:
                        cells[rival] = inside_at[rival] + own_start + length
                        continue

                other_size = distances_to_set(block.cloud.exact, point, others, rival, other)
                radius = max(block.nearest[point], _smallest(other, other_size))
                below, above = radius * (1 - TIE), radius * (1 + TIE)
                own_before, own_tied = _count_between(mine, kept, _under(radius), _over(radius))
                if own_tied > (radius == block.nearest[point]) or _over(radius) >= mine[-1]:
                    if not measured:
                        measured = own_distances(block, member, point, own) > 0
                    own_before, own_tied = _count_between(own, size, below, above)
                other_before, other_tied = _count_between(other, other_size, below, above)
                most = spread_run(histogram, 1.0, own_before, own_tied, other_tied, other_before)
                _drain(histogram, own_before, most, scores, inside_at[rival] + own_start, totals, member, rival)
                most = spread_run(histogram, 1.0, other_before, other_tied, own_tied, own_before)
                _drain(histogram, other_before, most, scores, outside_at[rival] + own_row, totals, member, rival)

        for channel in range(np.uint64(len(scores))):
            for each in range(np.uint64(begin), np.uint64(end)):
                totals[channel, np.uint64(member), each] += scores[channel, cells[each]]


@inlined
def _count_in_list(lists: Floats, point: int, low: Any, high: Any, spare: Floats, counts: Integers) -> tuple[Any, Any]:
    """How many of a point's sorted distances lie under each `low`, and whether none lies from there to `high`."""
    kept, under, within = lists.shape[1], filled(np.uint32(0)), filled(np.uint32(0))
    if kept <= 2 * LANES:
        for place in range(kept):
            distance = filled(lists[np.uint64(point), place])
            under, within = where(distance < low, under + 1, under), where(distance <= high, within + 1, within)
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
    return distance * (1 - _ROUNDING) - _UNDERFLOW


@inlined
def _over(distance: float) -> float:
    return distance * (1 + _ROUNDING) + _UNDERFLOW


@inlined
def _drain(
    histogram: Floats, first: int, last: int, scores: Floats, start: int, totals: Floats, member: int, rival: int
) -> None:
    """Add the score of part of a histogram to each channel's total, and empty that part."""
    for run in range(first, last + 1):
        for channel in range(len(scores)):
            totals[channel, member, rival] += histogram[run] * scores[channel, start + run]
        histogram[run] = 0.0


@inlined
def _count_between(distances: Floats, size: int, low: float, high: float) -> tuple[int, int]:
    """How many are below `low`, and how many from there to `high`."""
    before, within = 0, 0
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
