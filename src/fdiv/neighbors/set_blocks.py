"""Several sets packed together, with each point's nearest own distances worked out once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._arrays import Floats, Integers, offsets
from fdiv.neighbors.compiler import kernel
from fdiv.neighbors.tiles import Cloud

# Own distances kept for each point. A set of up to 65 points keeps them all.
KEPT = 64
# Own distances in hand at one time while the nearest are picked out.
_CHUNK = 2**16


class Block(NamedTuple):
    cloud: Cloud
    starts: Integers  # where each set begins, and where the last ends
    transposed: Floats  # flat; each set as columns by points, so that exact distances vectorise
    own: Floats  # each point's nearest squared distances in its set, increasing, padded with infinity
    widest: Floats  # each set's largest squared norm


def lay_out(cloud: Cloud, sizes: Integers, kept: int = 0) -> Block:
    """A block of the consecutive sets in `cloud`, with room for `kept` own distances a point."""
    starts = offsets(sizes)
    transposed = np.concatenate([points.T.ravel() for points in np.split(cloud.exact, starts[1:-1])])
    own = np.full((starts[-1], kept), np.inf)
    return Block(cloud, starts, transposed, own, np.maximum.reduceat(cloud.norms, starts[:-1]))


def pack(cloud: Cloud, sizes: Sequence[int]) -> Block:
    """Such a block with its own distances filled in."""
    # Lists are counted through in whole vectors of 16.
    longest = -(-max(sizes) // 16) * 16
    kept = min(KEPT, longest)
    block = lay_out(cloud, np.asarray(sizes), kept)
    starts, own = block.starts, block.own

    step = max(1, _CHUNK // longest)
    for top in range(0, starts[-1], step):
        distances = np.full((min(step, starts[-1] - top), longest), np.inf)
        _own_distances(block, top, distances)
        if longest > 4 * kept:
            distances.partition(kept - 1)
            distances = distances[:, :kept]
        distances.sort()
        own[top : top + step] = distances[:, :kept]
    return block


@kernel
def distances_to_set(points: Floats, point: int, block: Block, member: int, out: Floats) -> int:
    """Write float64 squared distances from a point to each point of one set, and return how many."""
    width = points.shape[1]
    size = block.starts[member + 1] - block.starts[member]
    # Unsigned positions spare the check for negative indices, which would stop the loops vectorising.
    values, n, at = block.transposed, np.uint64(size), np.uint64(block.starts[member] * width)
    for j in range(n):
        out[j] = 0.0
    for column in range(0, width - 3, 4):
        a, b = points[point, column], points[point, column + 1]
        c, d = points[point, column + 2], points[point, column + 3]
        for j in range(n):
            first = (values[at + j] - a) ** 2 + (values[at + n + j] - b) ** 2
            second = (values[at + n + n + j] - c) ** 2 + (values[at + n + n + n + j] - d) ** 2
            out[j] += first + second
        at += n + n + n + n
    for column in range(width - width % 4, width):
        a = points[point, column]
        for j in range(n):
            out[j] += (values[at + j] - a) ** 2
        at += n
    return size


@kernel
def own_distances(block: Block, member: int, point: int, out: Floats) -> int:
    """As `distances_to_set` for a point of that set, which is infinitely far from itself."""
    size = distances_to_set(block.cloud.exact, point, block, member, out)
    out[point - block.starts[member]] = np.inf
    return size


@kernel
def _own_distances(block: Block, top: int, out: Floats) -> None:
    member = int(np.int64(0))  # not a literal, which would compile the callee a second time
    for row in range(len(out)):
        while block.starts[member + 1] <= top + row:
            member += 1
        own_distances(block, member, top + row, out[row])
