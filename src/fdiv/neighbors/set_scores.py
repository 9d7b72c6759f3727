"""Turns what the tiles leave into run lengths, and adds up their scores."""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime import lanes
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, filled, load, minimum, prefetch, store
from fdiv.neighbors.set_blocks import Block, distances_to_set, own_distances
from fdiv.neighbors.ties import spread_run
from fdiv.neighbors.tiles import TIE

# Rounding to float32 moves a value by less than this share of it, plus the second, where it underflows.
_ROUNDING, _UNDERFLOW = 2.0**-23, 2.0**-125


class Scores(NamedTuple):
    """The score of a run of each length. A run of length 0 scores nothing.

    For a run of r points of a set whose size is `sizes[i]`, against a set whose size is `sizes[j]`, the score
    is at [channel, j, starts[i] + r] of `inside` for an own run, and of `outside` for an other run.
    """

    sizes: Integers
    starts: Integers
    inside: Floats
    outside: Floats


@kernel
def score_runs(
    block: Block,
    classes: Integers,
    others: Block,
    other_classes: Integers,
    nearer: Integers,
    least: Floats,
    spans: Integers,
    first: int,
    scores: Scores,
    totals: Floats,
) -> None:
    """Add the score of each point's runs to totals[own run or other run, channel, its set, other set].

    `nearer` and `least` are points, from `first` on, by other sets. A set meets the other sets in its row of `spans`.
    Points are added in order, so that the sums do not depend on which calls were close.
    """
    lists, norms, slack, widest = block.own, block.cloud.norms, block.cloud.slack, others.widest
    _, score_starts, inside, outside = scores
    kept, longest, channels = lists.shape[1], scores.sizes[-1], len(inside)
    own, other, histogram = np.empty(longest + LANES), np.empty(longest + LANES), np.zeros(longest + 1)
    runs, lows, highs = np.empty(len(widest), np.int64), np.empty(len(widest)), np.empty(len(widest))

    member = int(np.int64(0))  # not a literal, which would compile the callees a second time
    for point in range(first, first + len(nearer)):
        while block.starts[member + 1] <= point:
            member += 1
        size, own_class = block.starts[member + 1] - block.starts[member], classes[member]
        row, begin, end = np.uint64(point - first), np.uint64(spans[member, 0]), np.uint64(spans[member, 1])
        norm, mine, own_nearest, own_start = norms[point], lists[point], block.nearest[point], score_starts[own_class]
        # Set once `own` holds every own distance, which only a run that outgrows the kept list needs.
        measured = False
        for place in range(0, kept, 16):
            prefetch(lists, (point + 2) * kept + place)

        for rival in range(begin, end):
            value = least[row, rival] * 1.0  # to float64
            low = max(value - 2 * slack * (norm + widest[rival]), (value - 6 * slack * norm) * (1 - 4 * slack))
            lows[rival], highs[rival], runs[rival] = _under(low), _over(value), 0
        # A binary search of the kept list, for all rivals in step, so that none waits for another's load.
        step = np.uint64(kept // 2)
        while step:
            for rival in range(begin, end):
                runs[rival] += np.int64(step) * (mine[np.uint64(runs[rival]) + step - np.uint64(1)] < lows[rival])
            step >>= np.uint64(1)

        for rival in range(begin, end):
            rival_class, low, high, passed = other_classes[rival], lows[rival], highs[rival], nearer[row, rival]
            run = runs[rival]
            decided = (low > own_nearest) & ((passed > 0) | (mine[np.uint64(run)] > high))
            if not decided and passed == 0 and low > mine[-1]:
                if low > block.farthest[point]:
                    run, decided = size - 1, True
                else:
                    if not measured:
                        measured = own_distances(block, member, point, own) > 0
                    run, undecided = _count_between(own, size, low, high)
                    decided = undecided == 0
            if decided:
                own_run, other_run = (
                    np.uint64(own_start + run * (passed == 0)),
                    np.uint64(score_starts[rival_class] + passed),
                )
                for channel in range(np.uint64(channels)):
                    totals[0, channel, np.uint64(member), rival] += inside[channel, np.uint64(rival_class), own_run]
                    totals[1, channel, np.uint64(member), rival] += outside[channel, np.uint64(own_class), other_run]
                continue

            other_size = distances_to_set(block.cloud.exact, point, others, int(np.int64(rival)), other)
            radius = max(own_nearest, _smallest(other, other_size))
            low, high = radius * (1 - TIE), radius * (1 + TIE)
            own_before, own_tied = _count_between(mine, kept, _under(radius), _over(radius))
            if own_tied > (radius == own_nearest) or _over(radius) >= mine[-1]:
                if not measured:
                    measured = own_distances(block, member, point, own) > 0
                own_before, own_tied = _count_between(own, size, low, high)
            other_before, other_tied = _count_between(other, other_size, low, high)

            last = spread_run(histogram, 1.0, own_before, own_tied, other_tied, other_before)
            _drain(histogram, own_before, last, inside, rival_class, own_start, totals[0], member, int(np.int64(rival)))
            last = spread_run(histogram, 1.0, other_before, other_tied, own_tied, own_before)
            _drain(
                histogram,
                other_before,
                last,
                outside,
                own_class,
                score_starts[rival_class],
                totals[1],
                member,
                int(np.int64(rival)),
            )


@inlined
def _under(distance: float) -> float:
    """A kept distance under this is nearer than `distance`, and not tied with it."""
    return distance * (1 - _ROUNDING) - _UNDERFLOW


@inlined
def _over(distance: float) -> float:
    return distance * (1 + _ROUNDING) + _UNDERFLOW


@inlined
def _drain(
    histogram: Floats,
    first: int,
    last: int,
    score: Floats,
    row: int,
    start: int,
    totals: Floats,
    member: int,
    rival: int,
) -> None:
    """Add the score of part of a histogram to each channel's total, and empty that part."""
    for run in range(first, last + 1):
        for channel in range(len(score)):
            totals[channel, member, rival] += histogram[run] * score[channel, row, start + run]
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
