"""Exact neighbour lists and counts. Tiles only rule points out; what they let through is measured in float64.

Points should come in random order: sorted ones make every candidate beat the last.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, any_of, load, maximum
from fdiv._runtime.threads import checkpoint, stream
from fdiv.neighbors.tiles import cloud as tiles
from fdiv.neighbors.tiles.bands import BAND, multiply_band, pack_panels, side_and_buffer, start_tile
from fdiv.neighbors.tiles.cloud import (
    TIE,
    Cloud,
    left_factor,
    multiply,
    squared_distance,
    surely_above,
    surely_below,
)

# Rows in a job's block: enough to outweigh the hand-over to a thread, few enough that Ctrl-C is prompt.
_BLOCK = 2048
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
    size = min(_BLOCK, max(4 * tiles.TILE, count // (8 * threads)))
    blocks = _blocks(0, split, size) + _blocks(split, count, size)

    def scan(pair: tuple[int, int]) -> None:
        rows = blocks[pair[0]]
        columns = blocks[pair[1]]
        lists = own if (rows.start < split) == (columns.start < split) else other
        mine, theirs = (_Side(cloud.take(part), lists.take(part), part.start) for part in (rows, columns))
        _scan(mine, theirs, True, *_workspace(theirs.cloud))

    # The pairs with one value of (i + j) mod n share no block, so their jobs never write to one list.
    n = len(blocks)
    rounds = [[(i, (total - i) % n) for i in range(n) if i <= (total - i) % n] for total in range(n)]
    list(stream(scan, rounds, threads, _STAGE))
    return own, other


def nearest(queries: Cloud, references: Cloud, length: int) -> Lists:
    """Each query's nearest references. A query that is also a reference finds itself."""
    lists = _empty(len(queries.exact), length)
    unused = _empty(0, length)
    for columns in _blocks(0, len(references.exact), _BLOCK):
        theirs = _Side(references.take(columns), unused, columns.start)
        workspace = _workspace(theirs.cloud)
        for rows in _blocks(0, len(queries.exact), _BLOCK**2 // (columns.stop - columns.start)):
            checkpoint()
            _scan(_Side(queries.take(rows), lists.take(rows), -1), theirs, False, *workspace)
    return lists


def count_within(queries: Cloud, radii: Floats, references: Cloud, copies: Integers, cap: int) -> Integers:
    """For each query, the references nearer than its squared radius, and those tied with it.

    Each reference counts as many times as `copies` says. A count may stop once it reaches `cap`.
    """
    counts = np.zeros((len(radii), 2), np.int64)
    rows = np.arange(len(radii))
    weights = copies.astype(np.int32)
    for columns in _blocks(0, len(copies), max(_BLOCK, _BLOCK**2 // max(1, len(rows)))):
        checkpoint()
        rows = rows[counts[rows, 0] < cap]
        part = counts[rows]
        _count(queries.take(rows), radii[rows], references.take(columns), weights[columns], part, tiles.TILE)
        counts[rows] = part
    return counts


def _workspace(columns: Cloud) -> tuple[Floats, int, Floats]:
    panels = pack_panels(columns.right)
    return panels, *side_and_buffer(panels)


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
def _scan(mine: _Side, theirs: _Side, both_ways: bool, panels: Floats, side: int, buffer: Floats) -> None:
    """Offer each column to each row's list, and the reverse if `both_ways`."""
    (rows, row_lists, row_offset) = mine
    (columns, column_lists, column_offset) = theirs
    row_count = len(rows.exact)
    column_count = len(columns.exact)
    slack = rows.slack
    last = row_lists.distances.shape[1] - 1
    diagonal = row_offset == column_offset
    limits = np.empty(column_count + LANES, np.float32)
    for j in range(len(limits)):
        listed = both_ways and j < column_count
        limits[j] = surely_above(column_lists.distances[j, last], columns.norms[j], slack) if listed else -1

    for top in range(0, row_count, side):
        left = left_factor(rows.right[top : top + side])
        for start in range(top if diagonal else 0, column_count, side):
            stop = min(start + side, column_count)
            shift, stride = start_tile(left, columns.right, panels, start, stop, buffer)
            for r in range(len(left)):
                if len(panels) and r % BAND == 0:
                    multiply_band(left, r, panels, start, stop, buffer, stride)
                i = top + r
                origin = (r % BAND if len(panels) else r) * stride - shift
                limit = surely_above(row_lists.distances[i, last], rows.norms[i], slack)
                for first in range(max(start, i + 1) if diagonal else start, stop, LANES):
                    if not any_of(load(buffer, origin + first) <= maximum(load(limits, first), limit)):
                        continue
                    for j in range(np.uint64(first), np.uint64(min(first + LANES, stop))):
                        if buffer[np.uint64(origin + np.int64(j))] > max(limit, limits[j]):
                            continue
                        distance = squared_distance(rows.exact, i, columns.exact, j)
                        if distance < row_lists.distances[i, last]:
                            _insert(row_lists, i, distance, column_offset + int(np.int64(j)))
                            limit = surely_above(row_lists.distances[i, last], rows.norms[i], slack)
                        if both_ways and distance < column_lists.distances[j, last]:
                            _insert(column_lists, int(np.int64(j)), distance, row_offset + i)
                            limits[j] = surely_above(column_lists.distances[j, last], columns.norms[j], slack)


@kernel
def _count(queries: Cloud, radii: Floats, references: Cloud, copies: Integers, counts: Integers, side: int) -> None:
    buffer = np.empty(side * side, np.float32)
    for top in range(0, len(radii), side):
        left = left_factor(queries.right[top : top + side])
        for start in range(0, len(copies), side):
            tile = multiply(left, references.right[start : start + side], buffer)
            weights = copies[start : start + side]
            for r in range(tile.shape[0]):
                i = top + r
                low = surely_below(radii[i])
                high = surely_above(radii[i], queries.norms[i], queries.slack)
                sure = np.int32(0)
                possible = np.int32(0)
                # Without a branch, this loop vectorises.
                for c in range(tile.shape[1]):
                    sure = np.int32(sure + weights[c] * (tile[r, c] < low))
                    possible = np.int32(possible + weights[c] * (tile[r, c] <= high))
                counts[i, 0] += sure
                if possible == sure:
                    continue
                for c in range(tile.shape[1]):
                    if (low <= tile[r, c]) & (tile[r, c] <= high):
                        distance = squared_distance(queries.exact, i, references.exact, start + c)
                        if distance < radii[i] * (1 - TIE):
                            counts[i, 0] += weights[c]
                        elif distance <= radii[i] * (1 + TIE):
                            counts[i, 1] += weights[c]
