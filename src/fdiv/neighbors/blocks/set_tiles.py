"""Reduces the tiles between two blocks of sets.

For each point and each other set, the tiles leave two numbers: how many of the set's points are surely
nearer than the point's own nearest, and the least tile value among the rest. Tile values are never negative,
so they are compared by their bits as integers, where one subtraction yields both numbers.
"""

from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Integers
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
    reinterpreted,
    store,
    total,
    where,
)
from fdiv._runtime.threads import checkpoint
from fdiv.neighbors.blocks.set_blocks import Block
from fdiv.neighbors.tiles.bands import BAND, INFINITY_BITS, band_at, band_buffer, products_with, values_of

# Products in one call of the kernel, which keeps Ctrl-C prompt.
_STEP_PRODUCTS = 2**32
# Reducing a pair of points costs as much as this many more columns.
PAIR_OVERHEAD = 20
# Summing across a vector, once for each row and set, costs as much as this many products.
_ROW_PRODUCTS = 400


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
    width = rows.cloud.exact.shape[1]
    # Small sets are quicker multiplied twice, each time for the columns' sake alone.
    twice = other_count / len(by_row.gap) * (width + PAIR_OVERHEAD) < _ROW_PRODUCTS
    passes = [(rows, row_thresholds, by_row, columns, column_thresholds, by_column)]
    if twice and rows is columns:
        by_row = by_column
    elif twice:
        passes.append((columns, column_thresholds, by_column, rows, row_thresholds, by_row))
    diagonal = rows is columns and not twice
    buffer = band_buffer(columns.panels).view(np.uint32)
    for mine, limits, tally, theirs, their_limits, their_tally in passes:
        padded = np.concatenate([their_limits, np.zeros(LANES, np.uint32)])
        step = BAND * max(1, _STEP_PRODUCTS // (BAND * len(their_limits) * (width + PAIR_OVERHEAD)))
        for top in range(0, len(limits), step):
            checkpoint()
            bottom = min(top + step, len(limits))
            _reduce(mine, limits, tally, theirs, padded, their_tally, top, bottom, diagonal, not twice, buffer)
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
    buffer: Integers,
) -> None:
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
            starts, terms = band_at(rows.cloud.codes, point, bottom)

            for panel in range(max(column_starts[member], start) // LANES, (stop - 1) // LANES + 1):
                products, panel_terms = products_with(rows.cloud.codes, starts, columns.panels, panel)
                lowest = filled(INFINITY_BITS)
                for row in range(BAND):
                    bits = reinterpreted(values_of(products[row], terms[row], panel_terms))
                    store(buffer, row * side + panel * LANES - start, bits)
                    lowest = minimum(lowest, bits)
                at = row_set * by_column.gap.shape[1] + panel * LANES
                _reduce_columns(
                    buffer, panel * LANES - start, lowest, load(column_thresholds, panel * LANES), by_column, at
                )

            while rows_too and column_starts[member] < stop:
                begin = max(column_starts[member], start)
                size = min(column_starts[member + 1], stop) - begin
                for row in range(point, bottom):
                    at = (row - point) * side + begin - start
                    _reduce_row(buffer, at, size, row_thresholds[row], by_row, row, member)
                member += 1
            point = bottom


@inlined
def _reduce_columns(band: Integers, start: int, lowest: Any, thresholds: Any, tally: Tally, at: int) -> None:
    gap = lowest - thresholds
    # In large sets, few bands hold a point that is nearer.
    if bits_of(gap >= 2**31):
        nearer = load(tally.nearer, at)
        for row in range(BAND):
            difference = load(band, row * band.shape[1] + start) - thresholds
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
        nearer = filled(np.uint32(0))
        for column in range(start, start + whole, LANES):
            difference = load(tile, column) - threshold
            nearer = nearer + (difference >> 31)
            gap = minimum(gap, difference)
        count += total(nearer)
    at = np.uint64(member), np.uint64(point)
    tally.nearer[at] += count
    tally.gap[at] = min(tally.gap[at], least(gap))
