"""A tree's leaves as small float32 tiles, which rule rows out before they are measured in float64.

A leaf's points, and the queries that visit it, are taken from its box's lowest corner. With u = 2⁻²⁴, d columns and
a box of diagonal s, rounding then moves a distance r by less than m + (d + 8)u·r, where m = 2u·s. As 2rm ≤ εr² + m²/ε,
with ε = 2⁻¹⁸ its square moves by less than `relative`·r² + 2¹⁹m².
"""

from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, as_float32, filled, load, store
from fdiv.neighbors.tiles.bands import aligned

ROUNDING = 2.0**-24
# Added to a margin, to cover squares that underflow.
MARGIN_FLOOR = 2.0**-55


class Leaves(NamedTuple):
    panels: Floats  # panels by columns by `LANES` points; a leaf's last is padded with infinity
    first_panel: Integers  # of each node, and of the end
    copies: Integers  # of each point, as uint32, padded for vectors
    slack: Floats  # each node's 2¹⁹m²
    relative: float


def pack_leaves(points: Floats, copies: Integers, starts: Integers, sizes: Integers, boxes: Floats) -> Leaves:
    """`sizes` is 0 for the nodes that are no leaves."""
    width = points.shape[1]
    first_panel = offsets(-(-sizes // LANES))
    panels = aligned(int(first_panel[-1]) * width * LANES, np.float32).reshape(-1, width, LANES)
    _fill(points, starts.copy(), sizes, boxes, first_panel, panels)
    slack = 2.0**19 * (2 * ROUNDING * np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1) + MARGIN_FLOOR) ** 2
    padded = np.pad(copies.astype(np.uint32), (0, LANES))
    return Leaves(panels, first_panel, padded, slack, 2.0**-17 + (2 * width + 20) * ROUNDING)


@kernel
def _fill(points: Floats, starts: Integers, sizes: Integers, boxes: Floats, first_panel: Integers, out: Floats) -> None:
    for node in range(len(sizes)):
        for row in range((first_panel[node + 1] - first_panel[node]) * LANES):
            for column in range(points.shape[1]):
                value = points[starts[node] + row, column] - boxes[node, 0, column] if row < sizes[node] else np.inf
                out[first_panel[node] + row // LANES, column, row % LANES] = value


@inlined
def move_to_leaf(packet: Floats, boxes: Floats, node: Any, moved: Floats) -> None:
    for column in range(len(packet)):
        store(moved, column * LANES, as_float32(load(packet, column * LANES) - boxes[np.uint64(node), 0, column]))


@inlined
def from_lane(moved: Floats, lane: int, panels: Floats, panel: int) -> Any:
    """The rough squared distances from one moved query to a panel's points."""
    result = filled(np.float32(0))
    for column in range(len(moved)):
        difference = load(panels, (panel * len(moved) + column) * LANES) - moved[column, np.uint64(lane)]
        result = result + difference * difference
    return result
