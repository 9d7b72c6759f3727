"""Turns what the tiles leave into run lengths, and adds up their scores."""

from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined, kernel, subroutine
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
    reinterpreted,
    store,
    where,
)
from fdiv._runtime.threads import checkpoint
from fdiv.neighbors.blocks.close_calls import Calls, count_tied, measure_calls
from fdiv.neighbors.blocks.set_blocks import Block, own_distances
from fdiv.neighbors.blocks.set_tiles import Tally
from fdiv.neighbors.ties import spread_run
from fdiv.neighbors.tiles.bands import INFINITY_BITS
from fdiv.neighbors.tiles.cloud import UNDERFLOW, bounds_of

# This share covers rounding two distances to float32, and the tolerance for ties.
_ROUNDING = 2.0**-22
# At worst every call is close, and costs a pass over a set. So many numbers in one step keep Ctrl-C prompt even then.
_STEP_CELLS = 2**31
# Points times other sets in hand at one time, which stay in cache.
_STRIP_CELLS = 2**15
# No cell of the table, which marks a close call.
_CLOSE = np.uint32(2**32 - 1)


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

    kinds: Integers  # for each size, its position in `Scores.sizes`
    starts: Integers
    values: Floats
    row_length: int
    outside_start: int

    @classmethod
    def of(cls, scores: Scores) -> "Table":
        values = np.stack([scores.inside, scores.outside[::-1]], axis=1).reshape(len(scores.inside), -1)
        kinds = scores.sizes.searchsorted(np.arange(scores.sizes[-1] + 1))
        return cls(kinds, scores.starts, values, scores.inside.shape[2], scores.inside[0].size)


class Places(NamedTuple):
    """Where the scores of a pair of sets begin in a table's values: the sum of an entry for each set.

    The first row is for own runs, and the second for other runs.
    """

    own: Integers
    other: Integers  # as uint32, padded for vectors


def score_runs(block: Block, others: Block, tally: Tally, spans: Integers, table: Table) -> Floats:
    """The score of the runs of each set's points: channels by sets by other sets.

    A set meets the other sets in its row of `spans`.
    """
    count = len(block.nearest)
    totals = np.zeros((len(table.values), len(spans), len(tally.gap)))
    step = max(1, _STEP_CELLS // (others.transposed.size + block.transposed.size))
    for first in range(0, count, step):
        checkpoint()
        _score(block, others, tally, spans, table, first, min(first + step, count), totals)
    return totals


@kernel
def _score(
    block: Block, others: Block, tally: Tally, spans: Integers, table: Table, first: int, last: int, totals: Floats
) -> None:
    count = len(tally.gap)
    places = Places(np.empty((2, len(spans)), np.int64), np.zeros((2, count + LANES), np.uint32))
    for member in range(len(spans)):
        kind = table.kinds[block.starts[member + 1] - block.starts[member]]
        places.own[0, member] = table.starts[kind]
        places.own[1, member] = kind * table.row_length
    for member in range(count):
        kind = table.kinds[others.starts[member + 1] - others.starts[member]]
        places.other[0, member] = kind * table.row_length
        places.other[1, member] = table.outside_start + table.starts[kind]

    longest = len(table.kinds) - 1
    step = min(last - first, 1 + _STRIP_CELLS // count)
    cells = np.empty((step, count + LANES), np.uint32)
    numbers = np.empty((3, count, step), np.int64)
    radii = np.empty((count, step))
    for top in range(first, last, step):
        strip = cells[: last - top]
        calls = Calls(np.zeros(count, np.int64), numbers[0], radii, numbers[1], numbers[2])
        _look_up(block, others.shifts, tally, spans, places, top, strip, calls)
        measure_calls(block, others, longest, calls)
        _add_scores(block, spans, places, top, strip, calls, table.values, longest, totals)


@subroutine
def _look_up(
    block: Block,
    other_shifts: Floats,
    tally: Tally,
    spans: Integers,
    places: Places,
    first: int,
    cells: Integers,
    calls: Calls,
) -> None:
    """For each point from the `first` and each other set, find its score's cell in the table, or list a close call.

    Bounds on the distance to the set's nearest point settle most runs from the point's list. A vector holds other sets.
    """
    lists = block.own
    kept = lists.shape[1]
    gaps = np.zeros(cells.shape[1], np.uint32)
    nearer = np.zeros(cells.shape[1], np.uint32)
    spare = np.empty(2 * LANES, np.float32)
    counts = np.empty(3 * LANES, np.uint32)
    member = 0
    for point in range(first, first + len(cells)):
        while block.starts[member + 1] <= point:
            member += 1
        size = block.starts[member + 1] - block.starts[member]
        begin = spans[member, 0]
        end = spans[member, 1]
        for place in range(0, kept, 16):
            prefetch(lists, (point + 2) * kept + place)
        # A line of a tally serves sixteen points, and each fetches its share of the next lines.
        for ahead in range(begin + point % 16, end, 16):
            prefetch(tally.gap, ahead * tally.gap.shape[1] + point + 16)
            prefetch(tally.nearer, ahead * tally.gap.shape[1] + point + 16)
        for each in range(np.uint64(begin), np.uint64(end)):
            gaps[each] = tally.gap[each, np.uint64(point)]
            nearer[each] = tally.nearer[each, np.uint64(point)]

        for left in range(begin, end, LANES):
            least = reinterpreted(minimum(load(gaps, left) + block.thresholds[point], INFINITY_BITS))
            low, high = bounds_of(least, block.cloud, point, load(other_shifts, left))
            run, is_clear = _count_in_list(lists, point, low, high, spare, counts)
            is_apart = filled(block.farthest[point]) < low
            run = where(is_apart, filled(np.uint32(size - 1)), run)
            passed = load(nearer, left)
            # Where other points were passed, all that matters is that no more may be.
            decided = (filled(lists[point, 0]) < low) & ((passed >= 1) | is_apart | (is_clear & (run < kept)))
            inside = load(places.other[0], left) + places.own[0, member] + run
            outside = load(places.other[1], left) + places.own[1, member] + passed
            store(
                cells,
                (point - first) * cells.shape[1] + left,
                where(decided, where(passed < 1, inside, outside), _CLOSE),
            )

            close = bits_of(lane_numbers() < end - left) & ~bits_of(decided)
            store(spare, 0, where(passed < 1, high, 0))
            while close:
                other = left + first_of(close)
                close &= close - 1
                call = other, calls.counts[other]
                calls.points[call] = point
                calls.radii[call] = max(block.nearest[point], spare[other - left])
                calls.counts[other] += 1


@subroutine
def _add_scores(
    block: Block,
    spans: Integers,
    places: Places,
    first: int,
    cells: Integers,
    calls: Calls,
    scores: Floats,
    longest: int,
    totals: Floats,
) -> None:
    """Points are added in order, so that the sums do not depend on which calls were close."""
    lists = block.own
    own = np.empty(longest + LANES)
    histogram = np.zeros(longest + 1)
    done = np.zeros(len(calls.counts), np.int64)
    member = int(np.int64(0))  # not a literal, which would compile the callees a second time
    for point in range(first, first + len(cells)):
        while block.starts[member + 1] <= point:
            member += 1
        begin = spans[member, 0]
        end = spans[member, 1]
        row = np.uint64(point - first)
        # How many exact distances `own` holds. Only a tie, or a run that outgrows the point's list, needs them.
        size = 0
        for left in range(begin, end, LANES):
            close = bits_of(
                (load(cells, (point - first) * cells.shape[1] + left) >= _CLOSE) & (lane_numbers() < end - left)
            )
            while close:
                other = left + first_of(close)
                close &= close - 1
                call = other, done[other]
                done[other] += 1
                radius = calls.radii[call]
                before, tied = _count_listed(lists, point, radius)
                if tied > (radius == block.nearest[point]) or before + tied == lists.shape[1]:
                    size = size or own_distances(block, member, point, own)
                    before, tied = count_tied(own, size, radius)

                other_before = calls.before[call]
                other_tied = calls.tied[call]
                inside = places.other[0, other] + places.own[0, member]
                outside = places.other[1, other] + places.own[1, member]
                if not (tied and other_tied):
                    cells[row, other] = inside + before if before else outside + other_before
                    continue
                most = spread_run(histogram, 1.0, before, tied, other_tied, other_before)
                _drain(histogram, before, most, scores, inside, totals, member, other)
                most = spread_run(histogram, 1.0, other_before, other_tied, tied, before)
                _drain(histogram, other_before, most, scores, outside, totals, member, other)
                # The first cell is for a run of 0.
                cells[row, other] = 0

        for channel in range(np.uint64(len(scores))):
            for each in range(np.uint64(begin), np.uint64(end)):
                totals[channel, np.uint64(member), each] += scores[channel, cells[row, each]]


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
def _count_listed(lists: Floats, point: int, radius: float) -> tuple[int, int]:
    """How many in a point's list are surely nearer than a squared radius, and how many more may be within it."""
    under = np.float32(radius * (1 - _ROUNDING) - UNDERFLOW)
    over = np.float32(radius * (1 + _ROUNDING) + UNDERFLOW)
    before = within = np.int32(0)
    for place in range(lists.shape[1]):
        before = np.int32(before + (lists[np.uint64(point), place] < under))
        within = np.int32(within + (lists[np.uint64(point), place] <= over))
    return int(np.int64(before)), int(np.int64(within - before))


@inlined
def _drain(
    histogram: Floats, first: int, last: int, scores: Floats, start: int, totals: Floats, member: int, other_set: int
) -> None:
    """Add the score of part of a histogram to each channel's total, and empty that part."""
    for run in range(first, last + 1):
        for channel in range(len(scores)):
            totals[channel, member, other_set] += histogram[run] * scores[channel, start + run]
        histogram[run] = 0.0
