"""A few rows of a tile at a time, multiplied in registers.

BLAS spends up to a third of its time repacking the factors and clearing the tile. Here one factor is packed
once, and a band is reduced before it leaves the L1 cache.
"""

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, load, store
from fdiv.neighbors.tiles import cloud as tiles
from fdiv.neighbors.tiles.cloud import multiply

# With six rows, the sums fill twelve of AVX2's sixteen registers.
BAND = 6
# On more columns BLAS is as fast, and may have wider instructions.
MOST_COLUMNS = 160


def pack_panels(right: Floats) -> Floats:
    """The factor without its column of ones, as panels by columns by `LANES` points. Wide data get no panels."""
    count = right.shape[0]
    width = right.shape[1] - 1
    if width > MOST_COLUMNS + 1:
        return np.empty((0, width, LANES), np.float32)
    whole, rest = divmod(count, LANES)
    panels = aligned((whole + 1) * width * LANES).reshape(-1, width, LANES)
    panels[:whole] = right[: count - rest, :-1].reshape(whole, LANES, width).mT
    panels[whole, :, :rest] = right[count - rest :, :-1].T
    return panels


def side_and_buffer(panels: Floats) -> tuple[int, Floats]:
    """The side of a tile, whose panels stay in the L2 cache, and room for a band of it, or all of it for BLAS."""
    side = tiles.TILE * (4 if panels.shape[1] < 48 else 2)
    return side, aligned((BAND if len(panels) else side + 1) * (side + 2 * LANES) + LANES)


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    space = np.zeros(size + 16, np.float32)
    return space[-space.ctypes.data // 4 % 16 :][:size]


@kernel
def start_tile(left: Floats, right: Floats, panels: Floats, start: int, stop: int, buffer: Floats) -> tuple[int, int]:
    """The column at which the buffer's rows begin, and their stride. Without panels, BLAS fills in the tile now."""
    if len(panels):
        return start // LANES * LANES, ((stop - 1) // LANES - start // LANES + 1) * LANES
    return start, multiply(left, right[start:stop], buffer).shape[1]


@inlined
def multiply_band(left: Floats, top: int, panels: Floats, start: int, stop: int, out: Floats, stride: int) -> None:
    """Rows of `left` from `top` against points `start` to `stop`. Past its end, `left`'s last row is repeated."""
    width = panels.shape[1] - 1
    end = len(left) - 1
    a, b, c = left[top], left[min(top + 1, end)], left[min(top + 2, end)]
    d, e, f = left[min(top + 3, end)], left[min(top + 4, end)], left[min(top + 5, end)]
    for panel in range(start // LANES, (stop - 1) // LANES + 1):
        first = panel * (width + 1) * LANES
        norms = load(panels, first + width * LANES)
        of_a, of_b, of_c = norms + a[-1], norms + b[-1], norms + c[-1]
        of_d, of_e, of_f = norms + d[-1], norms + e[-1], norms + f[-1]
        for column in range(width):
            values = load(panels, first + column * LANES)
            of_a, of_b, of_c = of_a + values * a[column], of_b + values * b[column], of_c + values * c[column]
            of_d, of_e, of_f = of_d + values * d[column], of_e + values * e[column], of_f + values * f[column]
        at = (panel - start // LANES) * LANES
        store(out, at, of_a)
        store(out, at + stride, of_b)
        store(out, at + 2 * stride, of_c)
        store(out, at + 3 * stride, of_d)
        store(out, at + 4 * stride, of_e)
        store(out, at + 5 * stride, of_f)
