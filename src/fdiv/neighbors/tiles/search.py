"""Exact neighbour lists and counts. Tiles only rule points out; what they let through is measured in float64.

Points should come in random order: sorted ones make every candidate beat the last.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, bits_of, filled, first_of, load, maximum, total, where
from fdiv._runtime.threads import checkpoint, stream
from fdiv.neighbors.tiles.bands import BAND, band_buffer, fill_band, pack_panels
from fdiv.neighbors.tiles.cloud import TIE, Cloud, squared_distance, surely_above, surely_below

# The fewest and the most rows in a job's block: enough to outweigh the hand-over to a thread, and few
# enough that Ctrl-C is prompt.
BLOCKS = (1024, 2048)
_STAGE = "Searching neighbours"


class Lists(NamedTuple):
    """Each point's nearest neighbours, nearest first, padded with infinite distances."""

    distances: Floats  # squared
    indices: Integers

    def take(self, rows: slice) -> "Lists":
        return Lists(self.distances[rows], self.indices[rows])


class _Side(NamedTuple):
    cloud: Cloud
    lists: Lists
    offset: int  # of its first point, among those that the other side's lists index


def nearest_in_both(cloud: Cloud, split: int, length: int, threads: int) -> tuple[Lists, Lists]:
    """Each point's nearest in its own sample, itself left out, and in the other.

    The first sample is the rows before `split`. Every tile serves its rows and its columns.
    """
    count = len(cloud.exact)
    own = _empty(count, length)
    other = _empty(count, length)
    size = int(np.clip(count // (8 * threads), *BLOCKS))
    blocks = _blocks(0, split, size) + _blocks(split, count, size)

    panels = [pack_panels(cloud.codes[block]) for block in blocks]

    def scan(pair: tuple[int, int]) -> None:
        rows = blocks[pair[0]]
        columns = blocks[pair[1]]
        lists = own if (rows.start < split) == (columns.start < split) else other
        mine, theirs = (_Side(cloud.take(part), lists.take(part), part.start) for part in (rows, columns))
        _scan(mine, theirs, True, panels[pair[1]], band_buffer(panels[pair[1]]))

    # The pairs with one value of (i + j) mod n share no block, so their jobs never write to one list.
    n = len(blocks)
    rounds = [[(i, (total - i) % n) for i in range(n) if i <= (total - i) % n] for total in range(n)]
    list(stream(scan, rounds, threads, _STAGE))
    return own, other


def nearest(queries: Cloud, references: Cloud, length: int) -> Lists:
    """Each query's nearest references. A query that is also a reference finds itself."""
    lists = _empty(len(queries.exact), length)
    unused = _empty(0, length)
    for columns in _blocks(0, len(references.exact), BLOCKS[1]):
        theirs = _Side(references.take(columns), unused, columns.start)
        panels = pack_panels(theirs.cloud.codes)
        buffer = band_buffer(panels)
        for rows in _blocks(0, len(queries.exact), BLOCKS[1] ** 2 // (columns.stop - columns.start)):
            checkpoint()
            _scan(_Side(queries.take(rows), lists.take(rows), -1), theirs, False, panels, buffer)
    return lists


def count_within(queries: Cloud, radii: Floats, references: Cloud, copies: Integers, cap: int) -> Integers:
    """For each query, the references nearer than its squared radius, and those tied with it.

    Each reference counts as many times as `copies` says. A count may stop once it reaches `cap`.
    """
    counts = np.zeros((len(radii), 2), np.int64)
    rows = np.arange(len(radii))
    weights = np.pad(copies.astype(np.uint32), (0, LANES))
    for columns in _blocks(0, len(copies), max(BLOCKS[1], BLOCKS[1] ** 2 // max(1, len(rows)))):
        checkpoint()
        rows = rows[counts[rows, 0] < cap]
        part = counts[rows]
        theirs = references.take(columns)
        panels = pack_panels(theirs.codes)
        _count(queries.take(rows), radii[rows], theirs, weights[columns.start :], part, panels, band_buffer(panels))
        counts[rows] = part
    return counts


def _empty(count: int, length: int) -> Lists:
    return Lists(np.full((count, length), np.inf), np.zeros((count, length), np.int32))


def _blocks(start: int, stop: int, size: int) -> list[slice]:
    edges = np.linspace(start, stop, math.ceil((stop - start) / size) + 1).astype(int).tolist()
    return [slice(*ends) for ends in pairwise(edges)]


@inlined
def _insert(lists: Lists, row: int, distance: float, index: int) -> None:
    distances, indices = lists
    place = distances.shape[1] - 1
    while place > 0 and distances[row, place - 1] > distance:
        distances[row, place] = distances[row, place - 1]
        indices[row, place] = indices[row, place - 1]
        place -= 1
    distances[row, place] = distance
    indices[row, place] = index


@kernel
def _scan(mine: _Side, theirs: _Side, both_ways: bool, panels: Integers, buffer: Floats) -> None:
    """Offer each column to each row's list, and the reverse if `both_ways`."""
    (rows, row_lists, row_offset) = mine
    (columns, column_lists, column_offset) = theirs
    row_count = len(rows.exact)
    column_count = len(columns.exact)
    errors = rows.errors
    side = buffer.shape[1]
    last = row_lists.distances.shape[1] - 1
    diagonal = row_offset == column_offset
    limits = np.empty(column_count + LANES, np.float32)
    for j in range(len(limits)):
        listed = both_ways and j < column_count
        limits[j] = surely_above(column_lists.distances[j, last], columns.lengths[j], errors) if listed else -1

    for start in range(0, column_count, side):
        stop = min(start + side, column_count)
        for i in range(stop if diagonal else row_count):
            if i % BAND == 0:
                fill_band(rows.codes, i, panels, start, stop, buffer)
            origin = i % BAND * side - start
            limit = surely_above(row_lists.distances[i, last], rows.lengths[i], errors)
            for first in range(max(start, i // LANES * LANES) if diagonal else start, stop, LANES):
                near = bits_of(load(buffer, origin + first) <= maximum(load(limits, first), limit))
                while near:
                    j = first + first_of(near)
                    near &= near - 1
                    if j >= stop or (diagonal and j <= i):
                        continue
                    distance = squared_distance(rows.exact, i, columns.exact, j)
                    if distance < row_lists.distances[i, last]:
                        _insert(row_lists, i, distance, column_offset + j)
                        limit = surely_above(row_lists.distances[i, last], rows.lengths[i], errors)
                    if both_ways and distance < column_lists.distances[j, last]:
                        _insert(column_lists, j, distance, row_offset + i)
                        limits[j] = surely_above(column_lists.distances[j, last], columns.lengths[j], errors)


@kernel
def _count(
    queries: Cloud,
    radii: Floats,
    references: Cloud,
    copies: Integers,
    counts: Integers,
    panels: Integers,
    buffer: Floats,
) -> None:
    side = buffer.shape[1]
    for start in range(0, len(references.exact), side):
        stop = min(start + side, len(references.exact))
        for i in range(len(radii)):
            if i % BAND == 0:
                fill_band(queries.codes, i, panels, start, stop, buffer)
            low = surely_below(radii[i], queries.lengths[i], queries.errors)
            high = surely_above(radii[i], queries.lengths[i], queries.errors)
            sure = filled(np.uint32(0))
            for first in range(start, stop, LANES):
                values = load(buffer, i % BAND * side + first - start)
                sure = sure + where(values < low, load(copies, first), 0)
                close = bits_of((values >= low) & (values <= high))
                while close:
                    j = first + first_of(close)
                    close &= close - 1
                    distance = squared_distance(queries.exact, i, references.exact, j)
                    if distance < radii[i] * (1 - TIE):
                        counts[i, 0] += copies[j]
                    elif distance <= radii[i] * (1 + TIE):
                        counts[i, 1] += copies[j]
            counts[i, 0] += total(sure)
