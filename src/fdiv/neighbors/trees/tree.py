"""A k-d tree whose nodes know their bounding box, and how many rows they stand for (Bentley, 1975)."""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.compiler import kernel, subroutine
from fdiv._runtime.threads import checkpoint
from fdiv.neighbors.trees.leaves import Leaves, pack_leaves

# The most rows in a leaf. Scanning a few dozen more costs less than choosing between them.
LEAF = 128
# A node is cut at the median of this many of its rows, in the column where those spread most.
_PIVOT_SAMPLE = 15
# Numbers moved in one call of the builder, which keeps Ctrl-C prompt.
_STEP_CELLS = 2**25

# The columns of `nodes`. A node's children are next to each other, and a leaf's first child is 0.
START, STOP, CHILD = range(3)


class Tree(NamedTuple):
    points: Floats  # in tree order, so that every node is a run of them
    nodes: Integers
    boxes: Floats  # nodes by (low, high) by columns
    held: Integers  # each node's rows, copies included, as uint32
    depth: int
    leaves: Leaves


def build(points: Floats, copies: Integers) -> Tree:
    """From distinct points. Both arguments are reordered in place."""
    count, width = points.shape
    # Only the pages that the nodes reach take up memory.
    nodes = np.empty((2 * count, 3), np.int32)
    pending = np.empty(count + 1, np.int32)
    nodes[0] = (0, count, 0)
    pending[0] = 0
    used = 1
    waiting = 1
    while waiting:
        checkpoint()
        used, waiting = _grow(points, copies, nodes, pending, used, waiting, LEAF)
    boxes = np.empty((used, 2, width))
    depth = _fill_boxes(points, nodes[:used], boxes)
    nodes = nodes[:used].copy()
    sizes = np.where(nodes[:, CHILD], 0, nodes[:, STOP] - nodes[:, START])
    held = np.diff(offsets(copies)[nodes[:, [START, STOP]]]).ravel().astype(np.uint32)
    return Tree(points, nodes, boxes, held, depth, pack_leaves(points, copies, nodes[:, START], sizes, boxes))


@kernel
def _grow(
    points: Floats, copies: Integers, nodes: Integers, pending: Integers, used: int, waiting: int, leaf: int
) -> tuple[int, int]:
    sample = np.empty(_PIVOT_SAMPLE)
    cells = 0
    while waiting and cells < _STEP_CELLS:
        waiting -= 1
        node = pending[waiting]
        start = int(np.int64(nodes[node, START]))
        stop = int(np.int64(nodes[node, STOP]))
        if stop - start <= leaf:
            continue
        cells += (stop - start) * points.shape[1]
        step = max(1, (stop - start) // _PIVOT_SAMPLE)
        column, low, high = _widest(points, start, min(stop, start + step * _PIVOT_SAMPLE), step)
        if low == high:
            column, low, high = _widest(points, start, stop, min(step, 1))
            if low == high:
                continue

        seen = min(_PIVOT_SAMPLE, stop - start)
        for i in range(seen):
            value = points[start + i * step, column]
            place = i
            while place and sample[place - 1] > value:
                sample[place] = sample[place - 1]
                place -= 1
            sample[place] = value
        cut = sample[seen // 2] if sample[seen // 2] > low else high

        # `low` is under the cut and `high` is not, so neither scan can run off the end, and no child is empty.
        left = start
        right = stop - 1
        while True:
            while points[left, column] < cut:
                left += 1
            while points[right, column] >= cut:
                right -= 1
            if left > right:
                break
            for each in range(points.shape[1]):
                points[left, each], points[right, each] = points[right, each], points[left, each]
            copies[left], copies[right] = copies[right], copies[left]

        nodes[node, CHILD] = used
        for child, first, last in ((used, start, left), (used + 1, left, stop)):
            nodes[child, START], nodes[child, STOP], nodes[child, CHILD] = first, last, 0
        pending[waiting] = used + 1
        pending[waiting + 1] = used
        used = used + 2
        waiting = waiting + 2
    return used, waiting


@subroutine
def _widest(points: Floats, start: int, stop: int, step: int) -> tuple[int, float, float]:
    """The column in which these rows spread most, with its least and greatest value."""
    widest = 0
    least = 0.0
    greatest = 0.0
    for column in range(points.shape[1]):
        low = high = points[start, column]
        for row in range(start, stop, step):
            low = min(low, points[row, column])
            high = max(high, points[row, column])
        if high - low > greatest - least:
            widest = column
            least = low
            greatest = high
    return widest, least, greatest


@kernel
def _fill_boxes(points: Floats, nodes: Integers, boxes: Floats) -> int:
    """Returns the tree's depth."""
    depths = np.empty(len(nodes), np.int64)
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        depths[node] = 1 + (max(depths[child], depths[child + 1]) if child else 0)
        for column in range(points.shape[1]):
            if child:
                low = min(boxes[child, 0, column], boxes[child + 1, 0, column])
                high = max(boxes[child, 1, column], boxes[child + 1, 1, column])
            else:
                low = np.inf
                high = -np.inf
                for row in range(nodes[node, START], nodes[node, STOP]):
                    low = min(low, points[row, column])
                    high = max(high, points[row, column])
            boxes[node, 0, column] = low
            boxes[node, 1, column] = high
    return int(depths[0])
