"""A tile's values, multiplied in registers: a band of a few rows against a panel of `LANES` points at a time."""

from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined
from fdiv._runtime.lanes import LANES, filled, load, reinterpreted, store
from fdiv._runtime.products import dot_products
from fdiv.neighbors.tiles.cloud import SPAN

# With six rows, the sums fill twelve of AVX2's sixteen registers.
BAND = 6
# A tile's panels take up at most so many bytes, which stay in the L2 cache, and a band of its values stays in L1.
TILE_BYTES = 2**17
# With 64, all the rows of a band would share the cache's sets.
_MOST_PANELS = 63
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
    """Zeros of 32 bits that start on a cache line, so that no vector straddles two."""
    space: np.ndarray = np.zeros(size + 16, dtype)
    return space[-space.ctypes.data // 4 % 16 :][:size]


@inlined
def band_at(codes: Integers, top: int, bottom: int) -> tuple[Any, Any]:
    """Where the rows from `top` on start, and their terms. Those from `bottom` on are infinitely far from any point."""
    a, b, c = row_at(codes, top, bottom), row_at(codes, top + 1, bottom), row_at(codes, top + 2, bottom)
    d, e, f = row_at(codes, top + 3, bottom), row_at(codes, top + 4, bottom), row_at(codes, top + 5, bottom)
    return (a[0], b[0], c[0], d[0], e[0], f[0]), (a[1], b[1], c[1], d[1], e[1], f[1])


@inlined
def row_at(codes: Integers, row: int, bottom: int) -> tuple[int, Any]:
    """Its terms are −2 times its step, and its norm."""
    at = min(row, bottom - 1)
    step = codes[np.uint64(at), -2]
    norm = codes[np.uint64(at), -1] if row < bottom else INFINITY_BITS
    return at * codes.shape[1], (reinterpreted(filled(step)) * -2, reinterpreted(filled(norm)))


@inlined
def products_with(codes: Integers, starts: Any, panels: Integers, panel: int) -> tuple[Any, Any]:
    """For each row that starts there, a vector of products of integers; and the panel's steps and norms."""
    pairs = panels.shape[1] - 2
    first = panel * (pairs + 2) * LANES
    products = dot_products(codes, starts, panels, first, pairs, SPAN)
    steps, norms = load(panels, first + pairs * LANES), load(panels, first + (pairs + 1) * LANES)
    return products, (reinterpreted(steps), reinterpreted(norms))


@inlined
def values_of(products: Any, row_terms: Any, panel_terms: Any) -> Any:
    return products * panel_terms[0] * row_terms[0] + (panel_terms[1] + row_terms[1])


@inlined
def fill_band(codes: Integers, top: int, panels: Integers, start: int, stop: int, buffer: Floats) -> None:
    """The values of the rows from `top` against points `start` to `stop`. A panel begins at `start`."""
    starts, terms = band_at(codes, top, len(codes))
    for column in range(start, stop, LANES):
        products, panel_terms = products_with(codes, starts, panels, column // LANES)
        for row in range(BAND):
            store(buffer, row * buffer.shape[1] + column - start, values_of(products[row], terms[row], panel_terms))
