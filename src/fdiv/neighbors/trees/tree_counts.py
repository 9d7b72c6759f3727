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
    bits_of,
    count_of,
    filled,
    first_of,
    lane_numbers,
    load,
    maximum,
    minimum,
    reinterpreted,
    store,
    total,
    where,
)
from fdiv.neighbors.tiles.bands import INFINITY_BITS
from fdiv.neighbors.tiles.cloud import TIE, squared_distance
from fdiv.neighbors.trees.leaves import LENGTH_FLOOR, ROUNDING, excess_of_panel, move_to_leaf
from fdiv.neighbors.trees.tree import CHILD, START, STOP, Tree
from fdiv.neighbors.trees.tree_search import gather

# Up to so many queries go through a leaf one at a time.
_FEW = 2
_ZERO = np.float32(0)
_NO_ROWS = np.uint32(0)
_NO_REACH = np.float32(-1)
# Unsigned, since numba checks a signed index for being negative.
_1, _2, _3 = np.arange(1, 4, dtype=np.uint64)


@kernel
def count_within(queries: Floats, radii: Floats, tree: Tree, cap: int, counts: Integers) -> None:
    """Count the rows nearer than each squared radius, and those tied with it. A count may stop at `cap`."""
    points, nodes, boxes, held, _, leaves = tree
    panels, first_panel, copies, _, _ = leaves
    width = queries.shape[1]
    exact = np.empty((width, LANES))
    sure = np.empty(LANES, np.uint32)
    packet = np.empty((width, LANES), np.float32)
    moved = np.empty((width + 2, LANES), np.float32)
    bounds = np.empty((3, LANES), np.float32)
    queue = np.empty(len(nodes) + 2, np.uint32)
    cutting = np.empty(len(nodes), np.uint32)  # a bit for each query whose radius cuts the queued node
    cut_leaves = np.empty(len(nodes), np.uint32)  # their places in the queue
    for first in range(0, len(queries), LANES):
        count = gather(queries, first, exact)
        origin = queries[first]
        for lane in range(LANES):
            norm = 0.0
            at = first + min(lane, count - 1)
            for column in range(width):
                packet[column, lane] = offset = exact[column, lane] - origin[column]
                norm += offset * offset
            radius = math.sqrt(radii[at])
            counts[at, 1] = 0
            margin = ROUNDING * (3 * math.sqrt(norm) + (width + 8) * radius) + LENGTH_FLOOR
            bounds[0, lane] = max(radius - margin, 0.0) ** 2
            bounds[1, lane] = (radius + margin) ** 2
            bounds[2, lane] = radii[at]
        low = load(bounds, 0)
        high = where(lane_numbers() < count, load(bounds, LANES), _NO_REACH)
        nearer = filled(_NO_ROWS)

        # Large nodes come first, so most queries that reach the cap drop out before any point is measured.
        queue[0] = 0
        done = 0
        queued = 1
        found = 0
        while done < queued:
            # No node of a level waits for another's result, so the processor can work on several.
            level = range(np.uint64(done), np.uint64(queued))
            done = queued
            for place in level:
                node = queue[place]
                gap, span = _gap_and_span(packet, origin, boxes, node)
                reached = gap <= high
                cut = bits_of(reached & (span >= low))
                cutting[place] = cut
                is_whole = (cut == 0) | (nodes[node, CHILD] == 0)
                nearer = nearer + where(reached & (span < low), filled(np.uint32(held[node] * is_whole)), 0)
            high = where(nearer < cap, high, _NO_REACH)
            for place in level:
                child = nodes[queue[place], CHILD]
                # These are always written, and kept by advancing a count, which spares an unpredictable branch.
                queue[np.uint64(queued)] = child
                queue[np.uint64(queued + 1)] = child + 1
                cut_leaves[np.uint64(found)] = place
                queued = queued + 2 * ((cutting[place] > 0) & (child > 0))
                found = found + ((cutting[place] > 0) & (child == 0))

        for place in cut_leaves[:found]:
            node = queue[place]
            unsure = cutting[place] & bits_of(nearer < cap)
            if not unsure:
                continue
            start = int(np.int64(nodes[node, START]))
            stop = int(np.int64(nodes[node, STOP]))
            begin = first_panel[node]
            move_to_leaf(exact, load(bounds, 2 * LANES), leaves, node, moved)
            if count_of(unsure) > _FEW:
                surely, closest = _rough_counts(moved, panels, begin, copies[start:], stop - start)
                is_clear = load(moved, (width + 1) * LANES) < closest
                is_cut = ((filled(np.uint32(unsure)) >> lane_numbers()) & 1) != 0
                nearer = nearer + where(is_cut & is_clear, surely, 0)
                unsure &= ~bits_of(is_clear)
            while unsure:
                lane = first_of(unsure)
                unsure &= unsure - 1
                surely = filled(_NO_ROWS)
                settled = 0
                for top in range(start, stop, LANES):
                    excess = excess_of_panel(moved, lane, panels, begin + (top - start) // LANES)
                    surely = surely + where(excess < 0, load(copies, top), 0)
                    close = bits_of((excess >= 0) & (excess <= moved[-1, np.uint64(lane)]))
                    while close:
                        row = top + first_of(close)
                        close &= close - 1
                        distance = squared_distance(queries, first + lane, points, row)
                        if distance < radii[first + lane] * (1 - TIE):
                            settled += copies[row]
                        elif distance <= radii[first + lane] * (1 + TIE):
                            counts[first + lane, 1] += copies[row]
                nearer = where(lane_numbers() != lane, nearer, nearer + (total(surely) + settled))

        store(sure, 0, nearer)
        for lane in range(count):
            counts[first + lane, 0] = sure[lane]


@inlined
def _rough_counts(moved: Floats, panels: Floats, begin: int, copies: Integers, size: int) -> tuple[Any, Any]:
    """Each query's rows whose excess is negative, and the least of the rest. Four at a time keep the processor busy."""
    width = len(moved) - 2
    counts = filled(_NO_ROWS)
    closest = filled(INFINITY_BITS)
    for row in range(0, size, 4):
        panel = np.uint64(begin) + np.uint64(row) // np.uint64(LANES)
        at = np.uint64(row) % np.uint64(LANES)
        values = load(moved, width * LANES)
        others = panels[panel, np.uint64(width)]
        a, b, c, d = values + others[at], values + others[at + _1], values + others[at + _2], values + others[at + _3]
        for column in range(width):
            values = load(moved, column * LANES)
            others = panels[panel, column]
            a, b = a + values * others[at], b + values * others[at + _1]
            c, d = c + values * others[at + _2], d + values * others[at + _3]
        counts, closest = _counted(a, copies[np.uint64(row)], counts, closest)
        counts, closest = _counted(b, copies[np.uint64(row + 1)], counts, closest)
        counts, closest = _counted(c, copies[np.uint64(row + 2)], counts, closest)
        counts, closest = _counted(d, copies[np.uint64(row + 3)], counts, closest)
    return counts, reinterpreted(closest)


@inlined
def _counted(excess: Any, copies: int, counts: Any, closest: Any) -> tuple[Any, Any]:
    # As unsigned bits, the negative floats come after all the others.
    bits = reinterpreted(excess)
    return counts + where(bits >= 2**31, filled(copies), 0), minimum(closest, bits)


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
