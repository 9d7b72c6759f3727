"""Finds nearest rows in k-d trees, in float64, with one walk for each packet of queries.

Queries come in their own tree's order, so a packet's are close together and need nearly the same nodes.
"""

from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, any_of, filled, load, maximum, minimum, store, total, where
from fdiv.neighbors.tiles import TIE
from fdiv.neighbors.tree import CHILD, START, STOP, Tree


@kernel
def nearest(queries: Floats, own_start: int, tree: Tree, rank: int, distances: Floats) -> int:
    """Fill each query's list with squared distances to the nearest rows, and return how many points were measured.

    Queries that are the tree's own points from `own_start` on leave themselves out; for others it is negative.
    After the first `rank` places, a list is exact only as far as it is tied with the last of those.
    """
    points, rows_before, nodes, boxes, depth = tree
    length, measured = distances.shape[1], 0
    packet, lists = np.empty((queries.shape[1], LANES)), np.empty((length, LANES))
    stack, gaps = np.empty(depth + 1, np.int32), np.empty((depth + 1, LANES))
    for lane in range(LANES):
        gaps[0, lane] = lane
    numbers = load(gaps, 0)
    for first in range(0, len(queries), LANES):
        count = gather(queries, first, packet)
        for place in range(length):
            store(lists, place * LANES, np.inf)
        # Spare lanes reach nothing.
        for lane in range(count, LANES):
            lists[rank - 1, lane] = -1.0
        reach = load(lists, (rank - 1) * LANES)

        stack[0], waiting = 0, 1
        store(gaps, 0, 0.0)
        while waiting:
            waiting -= 1
            if not any_of(load(gaps, waiting * LANES) <= reach):
                continue
            node = stack[waiting]
            child = nodes[node, CHILD]
            if child:
                one, other = _gap(packet, boxes, child), _gap(packet, boxes, child + 1)
                # The nearer child goes on top.
                swap = np.int64(total(one - other) < 0)
                stack[waiting + swap], stack[waiting + 1 - swap] = child, child + 1
                store(gaps, (waiting + swap) * LANES, one)
                store(gaps, (waiting + 1 - swap) * LANES, other)
                waiting += 2
                continue

            start, stop = nodes[node, START], nodes[node, STOP]
            measured += stop - start
            holds_a_query = own_start >= 0 and start < own_start + first + count and own_start + first < stop
            if length == 2 and not holds_a_query and rows_before[stop] - rows_before[start] == stop - start:
                # The usual case keeps its lists in registers.
                best, second = load(lists, 0), load(lists, LANES)
                for row in range(start, stop):
                    distance = distance_to_row(packet, points, row)
                    best, second = minimum(best, distance), minimum(second, maximum(best, distance))
                store(lists, 0, best)
                store(lists, LANES, second)
            else:
                for row in range(start, stop):
                    distance = entering = distance_to_row(packet, points, row)
                    if holds_a_query:
                        entering = where(numbers != row - own_start - first, distance, np.inf)
                    for _ in range(min(rows_before[row + 1] - rows_before[row], length + 1)):
                        if length <= 2 or any_of(entering <= reach):
                            _insert(lists, entering)
                        entering = distance
            reach = minimum(reach, load(lists, (rank - 1) * LANES) * (1 + 2 * TIE))

        for lane in range(count):
            for place in range(length):
                distances[first + lane, place] = lists[place, lane]
    return measured


@inlined
def gather(queries: Floats, first: int, packet: Floats) -> int:
    count = min(LANES, len(queries) - first)
    for lane in range(LANES):
        for column in range(len(packet)):
            packet[column, lane] = queries[first + min(lane, count - 1), column]
    return count


@inlined
def _insert(lists: Floats, entering: Any) -> None:
    for place in range(len(lists)):
        listed = load(lists, place * LANES)
        store(lists, place * LANES, minimum(listed, entering))
        entering = maximum(listed, entering)


@inlined
def distance_to_row(packet: Floats, points: Floats, row: int) -> Any:
    result = filled(0.0)
    for column in range(len(packet)):
        difference = load(packet, column * LANES) - points[np.uint64(row), column]
        result = result + difference * difference
    return result


@inlined
def _gap(packet: Floats, boxes: Floats, node: int) -> Any:
    """The squared distance to the nearest point of a node's box."""
    result = filled(0.0)
    for column in range(len(packet)):
        values = load(packet, column * LANES)
        difference = values - minimum(
            maximum(values, boxes[np.uint64(node), 0, column]), boxes[np.uint64(node), 1, column]
        )
        result = result + difference * difference
    return result
