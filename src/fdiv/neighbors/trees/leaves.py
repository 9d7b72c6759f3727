"""A tree's leaves as small float32 tiles, which rule rows in or out before any is measured in float64.

A leaf's points p, and the queries q that visit it, are taken from the middle of its box, so ‖p‖ is at most half the
diagonal, h. A point's *excess* over a squared radius R² is ‖q‖² − R² + ‖p‖² − 2q·p. With u = 2⁻²⁴ and d columns, it
errs by less than the *margin* (3d + 16)u·(‖q‖² + h² + R²). Rounding q and p takes 4 of that, the norms d, the sum
2d + 3 and the margin's own arithmetic 5. The rest covers the tolerance for ties.
"""

from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, as_float32, filled, load, store
from fdiv.neighbors.tiles.bands import aligned

ROUNDING = 2.0**-24
# Added to a length, to cover squares that underflow.
LENGTH_FLOOR = 2.0**-45


class Leaves(NamedTuple):
    panels: Floats  # panels by columns of −2p, and then ‖p‖², by `LANES` points; padding is infinitely far
    first_panel: Integers  # of each node, and of the end
    copies: Integers  # of each point, as uint32, padded for vectors
    middles: Floats  # of each node
    spreads: Floats  # each node's h², as float32


def pack_leaves(points: Floats, copies: Integers, starts: Integers, sizes: Integers, boxes: Floats) -> Leaves:
    """`sizes` is 0 for the nodes that are no leaves."""
    height = points.shape[1] + 1
    first_panel = offsets(-(-sizes // LANES))
    panels = aligned(int(first_panel[-1]) * height * LANES, np.float32).reshape(-1, height, LANES)
    panels[:, -1] = np.inf
    middles = boxes.mean(axis=1)
    _fill(points, starts.copy(), sizes, middles, first_panel, panels)
    spreads = (np.linalg.norm(np.abs(boxes - middles[:, None]).max(axis=1), axis=1) + LENGTH_FLOOR) ** 2
    padded = np.pad(copies.astype(np.uint32), (0, LANES))
    return Leaves(panels, first_panel, padded, middles, spreads.astype(np.float32))


@kernel
def _fill(
    points: Floats, starts: Integers, sizes: Integers, middles: Floats, first_panel: Integers, out: Floats
) -> None:
    for node in range(len(sizes)):
        for row in range(sizes[node]):
            panel = first_panel[node] + row // LANES
            norm = 0.0
            for column in range(points.shape[1]):
                value = np.float64(np.float32(points[starts[node] + row, column] - middles[node, column]))
                out[panel, column, row % LANES] = -2 * value
                norm += value * value
            out[panel, -1, row % LANES] = norm


@inlined
def move_to_leaf(packet: Floats, radii: Any, leaves: Leaves, node: Any, moved: Floats) -> None:
    """Write the columns of q, then ‖q‖² − R² plus the margin, and then the *window*, which is twice the margin.

    A point whose excess comes out negative is then within the radius, and one beyond the window is not. Neither ties.
    """
    width = len(packet)
    norms = filled(np.float32(0))
    for column in range(width):
        values = as_float32(load(packet, column * LANES) - leaves.middles[np.uint64(node), column])
        store(moved, column * LANES, values)
        norms = norms + values * values
    share = (3 * width + 16) * ROUNDING
    margins = (norms + leaves.spreads[np.uint64(node)]) * share
    store(moved, width * LANES, norms + margins - radii * (1 - share))
    store(moved, (width + 1) * LANES, (margins + radii * share) * 2)


@inlined
def excess_of_panel(moved: Floats, lane: int, panels: Floats, panel: int) -> Any:
    """For one moved query."""
    width = len(moved) - 2
    first = panel * (width + 1) * LANES
    result = load(panels, first + width * LANES) + moved[width, np.uint64(lane)]
    for column in range(width):
        result = result + load(panels, first + column * LANES) * moved[column, np.uint64(lane)]
    return result
