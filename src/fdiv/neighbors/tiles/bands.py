"""A tile's values, multiplied in registers: a band of a few rows against a panel of `LANES` points at a time."""

from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined
from fdiv._runtime.lanes import LANES, filled, load, minimum, reinterpreted, store
from fdiv._runtime.products import dot_products
from fdiv.neighbors.tiles.cloud import SPAN

# With six rows, the sums fill twelve of AVX2's sixteen registers.
BAND = 6
# A tile's panels take up at most so many bytes, which stay in the L2 cache. In few columns they stay in L1,
# beside a band of values.
TILE_BYTES = 2**17
_MOST_PANELS = 23
INFINITY_BITS = np.uint32(0x7F800000)


def pack_panels(codes: Integers) -> Integers:
    """Panels by words by `LANES` points. The last is padded with points that are infinitely far from any."""
    count, width = codes.shape
    whole, rest = divmod(count, LANES)
    panels = aligned((whole + 1) * width * LANES, np.uint32).reshape(-1, width, LANES)
    panels[:whole] = codes[: count - rest].reshape(whole, LANES, width).mT
    panels[whole, :, :rest] = codes[count - rest :].T
    panels[whole, -1, rest:] = INFINITY_BITS
    return panels


def band_buffer(panels: Integers) -> Floats:
    """Room for a band of one tile. The length of its rows is the tile's side."""
    side = LANES * min(_MOST_PANELS, max(1, TILE_BYTES // panels[0].nbytes))
    return aligned(BAND * side + LANES, np.float32)[: BAND * side].reshape(BAND, side)


def aligned(size: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    space: np.ndarray = np.zeros(size + 16, dtype)
    return space[-space.ctypes.data % 64 // space.itemsize :][:size]


@inlined
def band_at(top: int, bottom: int) -> tuple[int, ...]:
    """The rows from `top` on. The last before `bottom` stands for any later ones."""
    last = bottom - 1
    return top, min(top + 1, last), min(top + 2, last), min(top + 3, last), min(top + 4, last), min(top + 5, last)


@inlined
def store_values(codes: Integers, band: Any, panels: Integers, panel: int, buffer: Floats, column: int) -> Any:
    """Write a band's values against one panel, from a column of the buffer on. Return the bits of the least."""
    pairs = panels.shape[1] - 2
    first = panel * (pairs + 2) * LANES
    products = dot_products(codes, band, panels, first, pairs, SPAN)
    steps = reinterpreted(load(panels, first + pairs * LANES)) * -2
    norms = reinterpreted(load(panels, first + (pairs + 1) * LANES))
    lowest = filled(INFINITY_BITS)
    for place in range(BAND):
        row = np.uint64(band[place])
        step = reinterpreted(filled(codes[row, np.uint64(pairs)]))
        norm = reinterpreted(filled(codes[row, np.uint64(pairs + 1)]))
        values = products[place] * steps * step + (norms + norm)
        store(buffer, place * buffer.shape[1] + column, values)
        lowest = minimum(lowest, reinterpreted(values))
    return lowest


@inlined
def fill_band(codes: Integers, top: int, panels: Integers, start: int, stop: int, buffer: Floats) -> None:
    """The values of the rows from `top` against points `start` to `stop`. A panel begins at `start`."""
    band = band_at(top, len(codes))
    for column in range(start, stop, LANES):
        store_values(codes, band, panels, column // LANES, buffer, column - start)
