"""Finds nearest rows in k-d trees, with one walk for each packet of queries, as many as a vector has lanes.

Queries come in their own tree's order, so a packet's are close together and need nearly the same nodes. In a leaf
that many of them reach, a vector holds the queries. In one that few reach, as is usual in many columns, it holds rows.
"""

from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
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
from fdiv.neighbors.trees.leaves import excess_of_panel, move_to_leaf
from fdiv.neighbors.trees.tree import CHILD, START, STOP, Tree

# Up to so many queries go through a leaf one at a time.
_FEW = 8


@kernel
def nearest(queries: Floats, own_start: int, tree: Tree, rank: int, distances: Floats) -> int:
    """Fill each query's list with squared distances to the nearest rows, and return the work, in float32 vectors.

    Queries that are the tree's own points from `own_start` on leave themselves out; for others it is negative.
    After the first `rank` places, a list is exact only as far as it is tied with the last of those.
    """
    points, nodes, boxes, held, depth, leaves = tree
    panels, first_panel, copies, _, _ = leaves
    length = distances.shape[1]
    work = 0
    width = queries.shape[1]
    packet = np.empty((width, LANES))
    moved = np.empty((width + 2, LANES), np.float32)
    lists = np.empty((length, LANES))
    stack = np.empty(depth + 1, np.int32)
    gaps = np.empty((depth + 1, LANES))
    for first in range(0, len(queries), LANES):
        count = gather(queries, first, packet)
        for place in range(length):
            store(lists, place * LANES, np.inf)
        # Spare lanes reach nothing.
        for lane in range(count, LANES):
            lists[rank - 1, lane] = -1.0
        reach = load(lists, (rank - 1) * LANES)

        stack[0] = 0
        waiting = 1
        store(gaps, 0, 0.0)
        while waiting:
            waiting -= 1
            reaching = bits_of(load(gaps, waiting * LANES) <= reach)
            if not reaching:
                continue
            node = stack[waiting]
            child = nodes[node, CHILD]
            if child:
                one, other = _gaps(packet, boxes, child)
                # The nearer child goes on top.
                swap = np.int64(total(one - other) < 0)
                stack[waiting + swap] = child
                stack[waiting + 1 - swap] = child + 1
                store(gaps, (waiting + swap) * LANES, one)
                store(gaps, (waiting + 1 - swap) * LANES, other)
                waiting = waiting + 2
                work = work + 10
                continue

            start = int(np.int64(nodes[node, START]))
            stop = int(np.int64(nodes[node, STOP]))
            own = own_start + first
            holds_a_query = own_start >= 0 and start < own + count and own < stop
            if count_of(reaching) <= _FEW and not holds_a_query:
                move_to_leaf(packet, as_float32(reach), leaves, node, moved)
                begin = first_panel[node]
                end = first_panel[node + 1]
                work += count_of(reaching) * (end - begin + 1)
                while reaching:
                    lane = first_of(reaching)
                    reaching &= reaching - 1
                    for panel in range(begin, end):
                        near = bits_of(excess_of_panel(moved, lane, panels, panel) <= moved[-1, np.uint64(lane)])
                        while near:
                            row = start + (panel - begin) * LANES + first_of(near)
                            near &= near - 1
                            _insert_one(lists, lane, squared_distance(queries, first + lane, points, row), copies[row])
            elif length == 2 and not holds_a_query and held[node] == stop - start:
                # The usual case keeps its lists in registers.
                work += 2 * (stop - start)
                best = load(lists, 0)
                second = load(lists, LANES)
                for row in range(start, stop):
                    distance = _distance_to_row(packet, points, row)
                    best, second = minimum(best, distance), minimum(second, maximum(best, distance))
                store(lists, 0, best)
                store(lists, LANES, second)
            else:
                work += 2 * (stop - start)
                for row in range(start, stop):
                    distance = entering = _distance_to_row(packet, points, row)
                    if holds_a_query:
                        entering = where(lane_numbers() != row - own, distance, np.inf)
                    for _ in range(min(np.int64(copies[row]), length + 1)):
                        if length <= 2 or any_of(entering <= reach):
                            _insert(lists, entering)
                        entering = distance
            reach = minimum(reach, load(lists, (rank - 1) * LANES) * (1 + 2 * TIE))

        for lane in range(count):
            for place in range(length):
                distances[first + lane, place] = lists[place, lane]
    return work


@inlined
def gather(queries: Floats, first: int, packet: Floats) -> int:
    count = min(LANES, len(queries) - first)
    for lane in range(LANES):
        for column in range(len(packet)):
            packet[column, lane] = queries[first + min(lane, count - 1), column]
    return count


@inlined
def _insert_one(lists: Floats, lane: int, distance: float, copies: int) -> None:
    insertions = min(int(np.int64(copies)), len(lists)) if distance < lists[-1, lane] else 0
    for _ in range(insertions):
        entering = distance
        for place in range(len(lists)):
            listed = lists[place, np.uint64(lane)]
            lists[place, np.uint64(lane)] = min(listed, entering)
            entering = max(listed, entering)


@inlined
def _insert(lists: Floats, entering: Any) -> None:
    for place in range(len(lists)):
        listed = load(lists, place * LANES)
        store(lists, place * LANES, minimum(listed, entering))
        entering = maximum(listed, entering)


@inlined
def _distance_to_row(packet: Floats, points: Floats, row: int) -> Any:
    result = filled(0.0)
    for column in range(len(packet)):
        difference = load(packet, column * LANES) - points[np.uint64(row), column]
        result = result + difference * difference
    return result


@inlined
def _gaps(packet: Floats, boxes: Floats, child: int) -> tuple[Any, Any]:
    """The squared distances to the nearest points of the boxes of two siblings."""
    one = other = filled(0.0)
    left = np.uint64(child)
    right = np.uint64(child + 1)
    for column in range(len(packet)):
        values = load(packet, column * LANES)
        to_one = values - minimum(maximum(values, boxes[left, 0, column]), boxes[left, 1, column])
        to_other = values - minimum(maximum(values, boxes[right, 0, column]), boxes[right, 1, column])
        one = one + to_one * to_one
        other = other + to_other * to_other
    return one, other
