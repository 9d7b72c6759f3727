"""Reduces the tiles between two blocks of sets.

For each point and each other set, the tiles leave two numbers: how many of the set's points are surely
nearer than the point's own nearest, and the least tile value among the rest. Tile values are never negative,
so they are compared by their bits as integers, where one subtraction yields both numbers.
"""

from typing import NamedTuple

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
from fdiv.neighbors.tiles.bands import BAND, multiply_band, side_and_buffer, start_tile
from fdiv.neighbors.tiles.cloud import left_factor

INFINITY_BITS = np.uint32(0x7F800000)
# Products in one call of the kernel, which keeps Ctrl-C prompt.
_STEP_PRODUCTS = 2**32
# Reducing a pair of points costs as much as this many more columns.
PAIR_OVERHEAD = 20
# Summing across a vector, once for each row and set, costs as much as this many products.
_ROW_PRODUCTS = 200


class Tally(NamedTuple):
    """What the tiles leave, as uint32 arrays of other sets by points. The kernel writes past the last point."""

    nearer: Integers
    gap: Integers  # bits of the least remaining value, minus those of the point's threshold


def reduce_tiles(
    rows: Block, row_thresholds: Integers, columns: Block, column_thresholds: Integers
) -> tuple[Tally, Tally]:
    """The tallies of the row points and of the column points. Within one block, a set meets at least those after it."""
    count = len(row_thresholds)
    other_count = len(column_thresholds)
    by_row = _empty(len(columns.starts) - 1, count)
    by_column = _empty(len(rows.starts) - 1, other_count)
    width = rows.cloud.right.shape[1]
    # Small sets are quicker multiplied twice, each time for the columns' sake alone.
    twice = other_count / len(by_row.gap) * (width + 3) < _ROW_PRODUCTS
    passes = [(rows, row_thresholds, by_row, columns, column_thresholds, by_column)]
    if twice and rows is columns:
        by_row = by_column
    elif twice:
        passes.append((columns, column_thresholds, by_column, rows, row_thresholds, by_row))
    side, buffer = side_and_buffer(columns.panels)
    for mine, limits, tally, theirs, their_limits, their_tally in passes:
        padded = np.concatenate([their_limits, np.zeros(LANES, np.uint32)])
        step = side * max(1, _STEP_PRODUCTS // (side * len(their_limits) * (width + PAIR_OVERHEAD)))
        for top in range(0, len(limits), step):
            checkpoint()
            bottom = min(top + step, len(limits))
            diagonal = rows is columns and not twice
            _reduce(mine, limits, tally, theirs, padded, their_tally, top, bottom, diagonal, not twice, side, buffer)
    return by_row, by_column


def _empty(sets: int, points: int) -> Tally:
    # An odd number of vectors keeps the rows from sharing the cache's sets.
    vectors = (points // LANES + 2) | 1
    shape = sets, vectors * LANES
    return Tally(np.zeros(shape, np.uint32), np.full(shape, INFINITY_BITS))


@kernel
def _reduce(
    rows: Block,
    row_thresholds: Integers,
    by_row: Tally,
    columns: Block,
    column_thresholds: Integers,
    by_column: Tally,
    first: int,
    last: int,
    diagonal: bool,
    rows_too: bool,
    side: int,
    buffer: Floats,
) -> None:
    row_starts = rows.starts
    column_starts = columns.starts
    tile = buffer.view(np.uint32)
    top_set = 0
    panels = columns.panels
    for top in range(first, last, side):
        bottom = min(top + side, last)
        left = left_factor(rows.cloud.right[top:bottom])
        while row_starts[top_set + 1] <= top:
            top_set += 1
        start_set = 0
        for start in range(row_starts[top_set + 1] if diagonal else 0, column_starts[-1], side):
            stop = min(start + side, column_starts[-1])
            shift, stride = start_tile(left, columns.cloud.right, panels, start, stop, buffer)
            while column_starts[start_set + 1] <= start:
                start_set += 1
            row_set = top_set
            point = top
            while point < bottom:
                row_set += row_starts[row_set + 1] <= point
                member = max(start_set, row_set + 1) if diagonal else start_set
                if column_starts[member] >= stop:
                    break
                band = min(BAND, min(bottom, row_starts[row_set + 1]) - point)
                if len(panels):
                    multiply_band(left, point - top, panels, start, stop, buffer, stride)
                origin = (0 if len(panels) else (point - top) * stride) - shift

                for column in range(max(column_starts[member], start), stop, LANES):
                    at = row_set * by_column.gap.shape[1] + column
                    thresholds = load(column_thresholds, column)
                    nearer = filled(np.uint32(0))
                    gap = filled(INFINITY_BITS)
                    for row in range(band):
                        difference = load(tile, origin + row * stride + column) - thresholds
                        nearer = nearer + (difference >> 31)
                        gap = minimum(gap, difference)
                    if column + LANES > stop:
                        real = lane_numbers() < stop - column
                        nearer = where(real, nearer, 0)
                        gap = where(real, gap, INFINITY_BITS)
                    store(by_column.nearer, at, load(by_column.nearer, at) + nearer)
                    store(by_column.gap, at, minimum(load(by_column.gap, at), gap))

                while rows_too and column_starts[member] < stop:
                    begin = max(column_starts[member], start)
                    end = min(column_starts[member + 1], stop)
                    for row in range(band):
                        _reduce_row(
                            tile,
                            origin + row * stride + begin,
                            end - begin,
                            row_thresholds[point + row],
                            by_row,
                            point + row,
                            member,
                        )
                    member += 1
                point += band


@inlined
def _reduce_row(tile: Integers, start: int, size: int, threshold: int, tally: Tally, point: int, member: int) -> None:
    whole = (size - 1) // LANES * LANES
    gap = where(lane_numbers() < size - whole, load(tile, start + whole) - threshold, INFINITY_BITS)
    count = count_of(bits_of(gap >= 2**31))
    if whole:
        nearer = filled(np.uint32(0))
        for column in range(start, start + whole, LANES):
            difference = load(tile, column) - threshold
            nearer = nearer + (difference >> 31)
            gap = minimum(gap, difference)
        count += total(nearer)
    at = np.uint64(member), np.uint64(point)
    tally.nearer[at] += count
    tally.gap[at] = min(tally.gap[at], least(gap))
