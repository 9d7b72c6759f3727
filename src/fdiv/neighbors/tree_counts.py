"""Counts a k-d tree's rows within a radius of each query, a packet at a time.

Long runs cut hundreds of leaves, so the walk is in float32, with the packet's first query as the origin. With u = 2⁻²⁴
and d columns, that moves a distance r from a query q by less than 3u‖q‖ + (d + 8)u·r. A leaf with a row inside
that margin is done again in float64.
"""

import math
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, any_of, filled, load, maximum, minimum, store, where
from fdiv.neighbors.tiles import TIE
from fdiv.neighbors.tree import CHILD, START, STOP, Tree
from fdiv.neighbors.tree_search import distance_to_row, gather

_ROUNDING = 2.0**-24
# Added to the margin, to cover squares that underflow.
_MARGIN_FLOOR = 2.0**-55
_ZERO, _NO_ROWS, _NO_REACH = np.float32(0), np.uint32(0), np.float32(-1)


@kernel
def count_within(queries: Floats, radii: Floats, tree: Tree, cap: int, counts: Integers) -> None:
    """Count the rows nearer than each squared radius, and those tied with it. A count may stop at `cap`."""
    points, rows_before, nodes, boxes, _ = tree
    width = queries.shape[1]
    exact, packet = np.empty((width, LANES)), np.empty((width, LANES), np.float32)
    exact_radii, bounds = np.empty(LANES), np.empty((2, LANES), np.float32)
    sure, settled = np.empty(LANES, np.uint32), np.empty((2, LANES))
    queue, leaves = np.empty(len(nodes) + 2, np.uint32), np.empty(len(nodes), np.uint32)
    for first in range(0, len(queries), LANES):
        count, origin = gather(queries, first, exact), queries[first]
        for lane in range(LANES):
            norm, exact_radii[lane] = 0.0, radii[first + min(lane, count - 1)]
            for column in range(width):
                packet[column, lane] = offset = exact[column, lane] - origin[column]
                norm += offset * offset
            radius = math.sqrt(exact_radii[lane])
            margin = _ROUNDING * (3 * math.sqrt(norm) + (width + 8) * radius) + _MARGIN_FLOOR
            bounds[0, lane], bounds[1, lane] = max(radius - margin, 0.0) ** 2, (radius + margin) ** 2
            settled[0, lane] = settled[1, lane] = 0.0
        low, high, nearer = load(bounds, 0), load(bounds, LANES), filled(_NO_ROWS)

        # Large nodes come first, so most queries that reach the cap drop out before any point is measured.
        queue[0], done, queued, cut_leaves = 0, 0, 1, 0
        while done < queued:
            node = queue[done]
            done += 1
            gap, span = _gap_and_span(packet, origin, boxes, node)
            child, is_cut = nodes[node, CHILD], any_of((gap <= high) & (span >= low))
            queue[queued], queue[queued + 1], leaves[cut_leaves] = child, child + 1, node
            queued, cut_leaves = queued + 2 * (is_cut & (child > 0)), cut_leaves + (is_cut & (child == 0))
            rows = np.uint32((rows_before[nodes[node, STOP]] - rows_before[nodes[node, START]]) * (1 - is_cut))
            nearer = nearer + where(gap <= high, filled(rows), _NO_ROWS)
            high = where(nearer < cap, high, _NO_REACH)

        for node in leaves[:cut_leaves]:
            high = where(nearer < cap, high, _NO_REACH)
            if not any_of(_gap_and_span(packet, origin, boxes, node)[0] <= high):
                continue
            start, stop = np.uint64(nodes[node, START]), np.uint64(nodes[node, STOP])
            surely = maybe = filled(_NO_ROWS)
            for row in range(start, stop):
                distance = _rough_distance(packet, origin, points, row)
                copies = filled(np.uint32(rows_before[row + np.uint64(1)] - rows_before[row]))
                surely = surely + where(distance < low, copies, _NO_ROWS)
                maybe = maybe + where(distance <= high, copies, _NO_ROWS)
            if any_of(surely < maybe):
                _settle(exact, exact_radii, points, rows_before, start, stop, settled)
            else:
                nearer = nearer + surely

        store(sure, 0, nearer)
        for lane in range(count):
            counts[first + lane, 0] = sure[lane] + settled[0, lane]
            counts[first + lane, 1] = settled[1, lane] - settled[0, lane]


@inlined
def _settle(
    packet: Floats, radii: Floats, points: Floats, rows_before: Integers, start: Any, stop: Any, settled: Floats
) -> None:
    """Add the rows that are nearer than the radii, and those that are no farther."""
    for row in range(start, stop):
        distance = distance_to_row(packet, points, row)
        copies = filled(float(rows_before[row + np.uint64(1)] - rows_before[row]))
        store(settled, 0, load(settled, 0) + where(distance < load(radii, 0) * (1 - TIE), copies, 0.0))
        store(settled, LANES, load(settled, LANES) + where(distance <= load(radii, 0) * (1 + TIE), copies, 0.0))


@inlined
def _rough_distance(packet: Floats, origin: Floats, points: Floats, row: Any) -> Any:
    result = filled(_ZERO)
    for column in range(len(packet)):
        difference = load(packet, column * LANES) - (points[row, column] - origin[column])
        result = result + difference * difference
    return result


@inlined
def _gap_and_span(packet: Floats, origin: Floats, boxes: Floats, node: Any) -> tuple[Any, Any]:
    """The squared distances to the nearest and the farthest point of a node's box."""
    gap = span = filled(_ZERO)
    for column in range(len(packet)):
        values = load(packet, column * LANES)
        above = values - (boxes[node, 0, column] - origin[column])
        below = filled(np.float32(boxes[node, 1, column] - origin[column])) - values
        near, far = minimum(minimum(above, below), _ZERO), maximum(above, below)
        gap, span = gap + near * near, span + far * far
    return gap, span
