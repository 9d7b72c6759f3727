"""Counts a k-d tree's rows within a radius of each query, a packet at a time.

Long runs cut hundreds of nodes, so the walk is in float32, with the packet's first query as the origin. With u = 2⁻²⁴
and d columns, that moves a distance r from a query q by less than 3u‖q‖ + (d + 8)u·r. `leaves` has their own margin,
and a row inside it is measured in float64.
"""

import math
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import (
    LANES,
    any_of,
    as_float32,
    bits_of,
    count_of,
    filled,
    first_of,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    total,
    where,
)
from fdiv.neighbors.tiles.cloud import TIE, squared_distance
from fdiv.neighbors.trees.leaves import MARGIN_FLOOR, ROUNDING, from_lane, move_to_leaf
from fdiv.neighbors.trees.tree import CHILD, START, STOP, Tree
from fdiv.neighbors.trees.tree_search import gather

# Up to so many queries go through a leaf one at a time.
_FEW = 6
_ZERO = np.float32(0)
_NO_ROWS = np.uint32(0)
_NO_REACH = np.float32(-1)
# Unsigned, since numba checks a signed index for being negative.
_1, _2, _3 = np.arange(1, 4, dtype=np.uint64)


@kernel
def count_within(queries: Floats, radii: Floats, tree: Tree, cap: int, counts: Integers) -> None:
    """Count the rows nearer than each squared radius, and those tied with it. A count may stop at `cap`."""
    points, rows_before, nodes, boxes, _, (panels, first_panel, copies, slack, relative) = tree
    width = queries.shape[1]
    exact = np.empty((width, LANES))
    exact_radii = np.empty(LANES)
    sure = np.empty(LANES, np.uint32)
    packet = np.empty((width, LANES), np.float32)
    moved = np.empty((width, LANES), np.float32)
    bounds = np.empty((2, LANES), np.float32)
    queue = np.empty(len(nodes) + 2, np.uint32)
    leaves = np.empty(len(nodes), np.uint32)
    for first in range(0, len(queries), LANES):
        count = gather(queries, first, exact)
        origin = queries[first]
        for lane in range(LANES):
            norm = 0.0
            at = first + min(lane, count - 1)
            for column in range(width):
                packet[column, lane] = offset = exact[column, lane] - origin[column]
                norm += offset * offset
            exact_radii[lane] = radii[at]
            radius = math.sqrt(radii[at])
            counts[at, 1] = 0
            margin = ROUNDING * (3 * math.sqrt(norm) + (width + 8) * radius) + MARGIN_FLOOR
            bounds[0, lane] = max(radius - margin, 0.0) ** 2
            bounds[1, lane] = (radius + margin) ** 2
        low = load(bounds, 0)
        nearer = filled(_NO_ROWS)
        high = where(lane_numbers() < count, load(bounds, LANES), _NO_REACH)

        # Large nodes come first, so most queries that reach the cap drop out before any point is measured.
        queue[0] = 0
        done = 0
        queued = 1
        cut_leaves = 0
        while done < queued:
            node = queue[done]
            done += 1
            gap, span = _gap_and_span(packet, origin, boxes, node)
            child = nodes[node, CHILD]
            is_cut = any_of((gap <= high) & (span >= low))
            # These are always written, and kept by advancing a count, which spares an unpredictable branch.
            queue[queued] = child
            queue[queued + 1] = child + 1
            leaves[cut_leaves] = node
            queued = queued + 2 * (is_cut & (child > 0))
            cut_leaves = cut_leaves + (is_cut & (child == 0))
            held = np.uint32((rows_before[nodes[node, STOP]] - rows_before[nodes[node, START]]) * (1 - is_cut))
            nearer = nearer + where(gap <= high, filled(held), _NO_ROWS)
            high = where(nearer < cap, high, _NO_REACH)

        for node in leaves[:cut_leaves]:
            high = where(nearer < cap, high, _NO_REACH)
            gap, span = _gap_and_span(packet, origin, boxes, node)
            start = int(np.int64(nodes[node, START]))
            stop = int(np.int64(nodes[node, STOP]))
            unsure = bits_of((gap <= high) & (span >= low))
            begin = first_panel[node]
            move_to_leaf(exact, boxes, node, moved)
            under = as_float32(load(exact_radii, 0) * (1 - relative) - slack[node])
            over = as_float32(load(exact_radii, 0) * (1 + relative) + slack[node])
            if count_of(unsure) > _FEW:
                surely, maybe = _rough_counts(moved, panels, begin, copies[start:], stop - start, under, over)
                unsure = bits_of((surely < maybe) & (gap <= high))
                nearer = nearer + where(surely >= maybe, surely, _NO_ROWS)
            else:
                held = np.uint32(rows_before[stop] - rows_before[start])
                nearer = nearer + where((gap <= high) & (span < low), filled(held), _NO_ROWS)
            store(bounds, 0, under)
            store(bounds, LANES, over)
            while unsure:
                lane = first_of(unsure)
                surely = filled(_NO_ROWS)
                settled = 0
                unsure &= unsure - 1
                for top in range(start, stop, LANES):
                    rough = from_lane(moved, lane, panels, begin + (top - start) // LANES)
                    surely = where(rough < bounds[0, np.uint64(lane)], surely + load(copies, top), surely)
                    close = bits_of((rough >= bounds[0, np.uint64(lane)]) & (rough <= bounds[1, np.uint64(lane)]))
                    while close:
                        row = top + first_of(close)
                        close &= close - 1
                        distance = squared_distance(queries, first + lane, points, row)
                        if distance < exact_radii[lane] * (1 - TIE):
                            settled += copies[row]
                        elif distance <= exact_radii[lane] * (1 + TIE):
                            counts[first + lane, 1] += copies[row]
                nearer = where(lane_numbers() != lane, nearer, nearer + (total(surely) + settled))

        store(sure, 0, nearer)
        for lane in range(count):
            counts[first + lane, 0] = sure[lane]


@inlined
def _rough_counts(
    moved: Floats, panels: Floats, begin: int, copies: Integers, size: int, under: Any, over: Any
) -> tuple[Any, Any]:
    """Each query's rows that are surely nearer, and those that may be. Four at a time keep the processor busy."""
    surely = maybe = filled(_NO_ROWS)
    for row in range(0, size, 4):
        a = b = c = d = filled(_ZERO)
        panel = np.uint64(begin) + np.uint64(row) // np.uint64(LANES)
        at = np.uint64(row) % np.uint64(LANES)
        for column in range(len(moved)):
            values = load(moved, column * LANES)
            others = panels[panel, column]
            to_a, to_b, to_c, to_d = (
                values - others[at],
                values - others[at + _1],
                values - others[at + _2],
                values - others[at + _3],
            )
            a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
        surely, maybe = _counted(a, copies[np.uint64(row)], under, over, surely, maybe)
        surely, maybe = _counted(b, copies[np.uint64(row + 1)], under, over, surely, maybe)
        surely, maybe = _counted(c, copies[np.uint64(row + 2)], under, over, surely, maybe)
        surely, maybe = _counted(d, copies[np.uint64(row + 3)], under, over, surely, maybe)
    return surely, maybe


@inlined
def _counted(distances: Any, copies: int, under: Any, over: Any, surely: Any, maybe: Any) -> tuple[Any, Any]:
    return where(distances < under, surely + copies, surely), where(distances <= over, maybe + copies, maybe)


@inlined
def _gap_and_span(packet: Floats, origin: Floats, boxes: Floats, node: Any) -> tuple[Any, Any]:
    """The squared distances to the nearest and the farthest point of a node's box."""
    gap = span = filled(_ZERO)
    for column in range(len(packet)):
        values = load(packet, column * LANES)
        above = values - (boxes[node, 0, column] - origin[column])
        below = filled(np.float32(boxes[node, 1, column] - origin[column])) - values
        near = minimum(minimum(above, below), _ZERO)
        far = maximum(above, below)
        gap = gap + near * near
        span = span + far * far
    return gap, span
