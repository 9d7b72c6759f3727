"""Measures in float64 what the tiles left too close to call.

The tiles keep no positions. So the points that have a close call with one set are multiplied with it again, a band at a
time, which leaves each only a few of its points to measure.
"""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined, subroutine
from fdiv._runtime.lanes import LANES, bits_of, filled, first_of, least, load, minimum, prefetch, store
from fdiv.neighbors.blocks.set_blocks import Block, distances_to_set
from fdiv.neighbors.tiles.bands import BAND, fill_band
from fdiv.neighbors.tiles.cloud import TIE, squared_distance, surely_above

# So many points of a set, and one in so many, are quicker measured alone than with all the rest.
_FEW = 8
_LINE = 8  # float64 values in a line of the cache


class Calls(NamedTuple):
    """Each array has a row for each other set, whose calls are in the order of their points."""

    counts: Integers  # just one number a set
    points: Integers
    radii: Floats  # the farther of the point's own nearest and the set's; until it is measured, a bound over that
    before: Integers  # the set's points that are nearer than the radius
    tied: Integers


@subroutine
def measure_calls(block: Block, others: Block, longest: int, calls: Calls) -> None:
    """No other set has more points than the `longest`."""
    exact, codes, lengths, _, errors = block.cloud
    other_exact = others.cloud.exact
    width = exact.shape[1]
    band = np.zeros((BAND, codes.shape[1]), np.uint32)
    values = np.empty((BAND, (longest // LANES + 2) * LANES), np.float32)
    candidates = np.empty((BAND, longest + 1), np.int64)
    counts = np.empty(BAND, np.int64)
    distances = np.empty(longest + LANES)
    for member in range(len(calls.counts)):
        start = others.starts[member]
        stop = others.starts[member + 1]
        left = start // LANES * LANES
        few = _FEW + (stop - start) // _FEW
        for first in range(0, calls.counts[member], BAND):
            rows = min(BAND, calls.counts[member] - first)
            for row in range(rows):
                point = calls.points[member, first + row]
                for word in range(codes.shape[1]):
                    band[row, word] = codes[np.uint64(point), word]
            fill_band(band, int(np.int64(0)), others.panels, left, stop, values)

            for row in range(rows):
                point = calls.points[member, first + row]
                limit = surely_above(calls.radii[member, first + row], lengths[point], errors)
                count = 0
                for column in range(left, stop, LANES):
                    near = bits_of(load(values, row * values.shape[1] + column - left) <= limit)
                    while near and count <= few:
                        candidates[row, count] = candidate = column + first_of(near)
                        count += (start <= candidate) & (candidate < stop)
                        near &= near - 1
                counts[row] = count
                for column in range(0, width, _LINE):
                    prefetch(exact, point * width + column)
                    prefetch(other_exact, candidates[row, 0] * width + column)

            for row in range(rows):
                call = member, first + row
                point = calls.points[call]
                count = counts[row]
                if count > few:
                    count = distances_to_set(exact, point, others, member, distances)
                else:
                    for each in range(count):
                        distances[each] = squared_distance(exact, point, other_exact, candidates[row, each])
                calls.radii[call] = radius = max(block.nearest[point], _smallest(distances, count))
                calls.before[call], calls.tied[call] = count_tied(distances, count, radius)


@inlined
def count_tied(distances: Floats, size: int, radius: float) -> tuple[int, int]:
    """How many are nearer than a squared radius, and how many are tied with it."""
    before = 0
    within = 0
    for j in range(size):
        before += distances[j] < radius * (1 - TIE)
        within += distances[j] <= radius * (1 + TIE)
    return before, within - before


@inlined
def _smallest(distances: Floats, size: int) -> float:
    store(distances, size, np.inf)
    smallest = filled(np.inf)
    for first in range(0, size, LANES):
        smallest = minimum(smallest, load(distances, first))
    return least(smallest)
