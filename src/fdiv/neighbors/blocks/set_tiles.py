"""Reduces the tiles between two blocks of sets.

For each point and each other set, the tiles leave two numbers: how many of the set's points are surely
nearer than the point's own nearest, and the least tile value among the rest. Tile values are never negative,
so they are compared by their bits as integers, where one subtraction yields both numbers.
"""

from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import (
    LANES,
    bits_of,
    count_of,
    filled,
    lane_numbers,
    least,
    load,
    minimum,
    store,
    total,
    where,
)
from fdiv._runtime.threads import checkpoint
from fdiv.neighbors.blocks.set_blocks import Block
from fdiv.neighbors.tiles.bands import BAND, INFINITY_BITS, aligned, band_at, band_buffer, store_values

# Products in one call of the kernel, which keeps Ctrl-C prompt.
_STEP_PRODUCTS = 2**32
# Reducing a pair of points costs as much as this many more columns.
PAIR_OVERHEAD = 20
# Summing across a vector, once for each row and set, costs as much as this many products.
_ROW_PRODUCTS = 400
# With more points than this, it pays to see whether any is nearer before counting them.
_LARGE = 128


class Tally(NamedTuple):
    """What the tiles leave, as uint32 arrays of other sets by points. The kernel writes past the last point."""

    nearer: Integers
    gap: Integers  # bits of the least remaining value, minus those of the point's threshold


def reduce_tiles(rows: Block, columns: Block) -> tuple[Tally, Tally]:
    """The tallies of the row points and of the column points. Within one block, a set meets at least those after it."""
    by_row = _empty(len(columns.starts) - 1, len(rows.nearest))
    by_column = _empty(len(rows.starts) - 1, len(columns.nearest))
    cost = rows.cloud.exact.shape[1] + PAIR_OVERHEAD
    # Small sets are quicker multiplied twice, each time for the columns' sake alone.
    twice = len(columns.nearest) / len(by_row.gap) * cost < _ROW_PRODUCTS
    passes = [(rows, by_row, columns, by_column)]
    if twice and rows is columns:
        by_row = by_column
    elif twice:
        passes.append((columns, by_column, rows, by_row))
    diagonal = rows is columns and not twice
    buffer = band_buffer(columns.panels)
    for mine, tally, theirs, their_tally in passes:
        step = BAND * max(1, _STEP_PRODUCTS // (BAND * len(theirs.nearest) * cost))
        for top in range(0, len(mine.nearest), step):
            checkpoint()
            bottom = min(top + step, len(mine.nearest))
            _reduce(mine, tally, theirs, their_tally, top, bottom, diagonal, not twice, buffer)
    return by_row, by_column


def _empty(sets: int, points: int) -> Tally:
    # An odd number of vectors keeps the rows from sharing the cache's sets.
    vectors = (points // LANES + 2) | 1
    nearer, gap = aligned(2 * sets * vectors * LANES, np.uint32).reshape(2, sets, -1)
    gap[:] = INFINITY_BITS
    return Tally(nearer, gap)


@kernel
def _reduce(
    rows: Block,
    by_row: Tally,
    columns: Block,
    by_column: Tally,
    first: int,
    last: int,
    diagonal: bool,
    rows_too: bool,
    buffer: Floats,
) -> None:
    tile = buffer.view(np.uint32)
    row_starts = rows.starts
    column_starts = columns.starts
    side = buffer.shape[1]
    start_set = 0
    for start in range(0, column_starts[-1], side):
        stop = min(start + side, column_starts[-1])
        while column_starts[start_set + 1] <= start:
            start_set += 1
        row_set = 0
        point = first
        while point < last:
            while row_starts[row_set + 1] <= point:
                row_set += 1
            member = max(start_set, row_set + 1) if diagonal else start_set
            if column_starts[member] >= stop:
                break
            bottom = min(point + BAND, last, row_starts[row_set + 1])
            band = band_at(point, bottom)

            for panel in range(max(column_starts[member], start) // LANES, (stop - 1) // LANES + 1):
                column = panel * LANES
                lowest = store_values(rows.cloud.codes, band, columns.panels, panel, buffer, column - start)
                thresholds = load(columns.thresholds, column)
                at = row_set * by_column.gap.shape[1] + column
                _reduce_columns(tile, bottom - point, column - start, lowest, thresholds, by_column, at)

            while rows_too and column_starts[member] < stop:
                begin = max(column_starts[member], start)
                size = min(column_starts[member + 1], stop) - begin
                for row in range(point, bottom):
                    at = (row - point) * side + begin - start
                    _reduce_row(tile, at, size, rows.thresholds[row], by_row, row, member)
                member += 1
            point = bottom


@inlined
def _reduce_columns(tile: Integers, rows: int, start: int, lowest: Any, thresholds: Any, tally: Tally, at: int) -> None:
    gap = lowest - thresholds
    # In large sets, few bands hold a point that is nearer.
    if bits_of(gap >= 2**31):
        nearer = load(tally.nearer, at)
        for row in range(rows):
            difference = load(tile, row * tile.shape[1] + start) - thresholds
            nearer = nearer + (difference >> 31)
            gap = minimum(gap, difference)
        store(tally.nearer, at, nearer)
    store(tally.gap, at, minimum(load(tally.gap, at), gap))


@inlined
def _reduce_row(tile: Integers, start: int, size: int, threshold: int, tally: Tally, point: int, member: int) -> None:
    whole = (size - 1) // LANES * LANES
    gap = where(lane_numbers() < size - whole, load(tile, start + whole) - threshold, INFINITY_BITS)
    count = count_of(bits_of(gap >= 2**31))
    if whole:
        lowest = filled(INFINITY_BITS)
        if whole > _LARGE:
            for column in range(start, start + whole, LANES):
                lowest = minimum(lowest, load(tile, column))
        if whole > _LARGE and not bits_of(lowest < threshold):
            gap = minimum(gap, lowest - threshold)
        else:
            nearer = filled(np.uint32(0))
            for column in range(start, start + whole, LANES):
                difference = load(tile, column) - threshold
                nearer = nearer + (difference >> 31)
                gap = minimum(gap, difference)
            count += total(nearer)
    at = np.uint64(member), np.uint64(point)
    tally.nearer[at] += count
    tally.gap[at] = min(tally.gap[at], least(gap))
