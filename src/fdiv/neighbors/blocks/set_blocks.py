"""Several sets packed together, with each point's nearest own distances worked out once."""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.compiler import kernel, subroutine
from fdiv._runtime.lanes import (
    LANES,
    as_float32,
    filled,
    least,
    load,
    maximum,
    minimum,
    store,
    where,
)
from fdiv._runtime.threads import checkpoint
from fdiv.neighbors.tiles.bands import aligned, pack_panels
from fdiv.neighbors.tiles.cloud import Cloud, Errors, below

# Own distances kept for each point: a power of two in this range, the largest that keeps them all in so many numbers.
KEPT = (64, 256)
_KEPT_CELLS = 2**26
# Own distances in hand at one time while the nearest are picked out.
_CHUNK = 2**16


class Block(NamedTuple):
    cloud: Cloud
    panels: Integers  # of `cloud.codes`
    starts: Integers  # where each set begins, and where the last ends
    transposed: Floats  # flat; each set as columns by points, so that exact distances vectorise
    own: Floats  # each point's nearest squared distances in its set, as float32, increasing, padded with infinity
    nearest: Floats  # the first of them in float64
    farthest: Floats  # the largest in its set, as float32
    thresholds: Integers  # bits of the tile value that is surely nearer than the nearest, padded for vectors
    shifts: Floats  # the largest in each set, as float32, padded for vectors


def lay_out(cloud: Cloud, sizes: Integers, kept: int = 0) -> Block:
    """A block of the consecutive sets in `cloud`, with room for `kept` own distances a point."""
    starts = offsets(sizes)
    count = len(cloud.exact)
    transposed = aligned(cloud.exact.size + LANES, np.float64)
    _transpose(cloud.exact, starts, transposed)
    shifts = np.zeros(len(sizes) + LANES, np.float32)
    shifts[: len(sizes)] = np.maximum.reduceat(cloud.shifts, starts[:-1])
    return Block(
        cloud,
        pack_panels(cloud.codes),
        starts,
        transposed,
        np.empty((count, kept), np.float32),
        np.empty(count),
        np.empty(count, np.float32),
        aligned(count + LANES, np.uint32),
        shifts,
    )


def pack(cloud: Cloud, sizes: Integers, all_points: int) -> Block:
    """Such a block with its own distances filled in. `all_points` counts those of every block."""
    longest = int(sizes.max())
    affordable = 1 << (_KEPT_CELLS // all_points // 2).bit_length()
    kept = min(max(KEPT[0], affordable), KEPT[1], 1 << (longest - 1).bit_length())
    block = lay_out(cloud, sizes, kept)
    width = max(longest, kept)
    scratch = np.empty((max(1, _CHUNK // width), width), np.float32)
    for top in range(0, len(block.own), len(scratch)):
        checkpoint()
        distances = scratch[: len(block.own) - top]
        _own_distances(block, top, distances)
        bits = distances.view(np.uint32)  # in the same order, and quicker to sort
        if width > 2 * kept:
            bits.partition(kept - 1)
            bits = bits[:, :kept]
        bits.sort()
        block.own[top : top + len(distances)] = distances[:, :kept]
    return block


def with_errors(block: Block, errors: Errors) -> Block:
    """Ready to meet any block whose errors are at most these."""
    limits = below(block.nearest, block.cloud.lengths, errors)
    block.thresholds.view(np.float32)[: len(limits)] = limits.clip(min=0)
    return block._replace(cloud=block.cloud._replace(errors=errors))


@subroutine
def distances_to_set(points: Floats, point: int, block: Block, member: int, out: Floats) -> int:
    """Write float64 squared distances from a point to each point of one set, and return how many.

    It writes whole vectors, so `out` needs `LANES` spare places.
    """
    width = points.shape[1]
    values = block.transposed
    size = block.starts[member + 1] - block.starts[member]
    start = block.starts[member] * width
    for first in range(0, size, LANES):
        sums = filled(0.0)
        for column in range(width):
            difference = load(values, start + column * size + first) - points[np.uint64(point), column]
            sums = sums + difference * difference
        store(out, first, sums)
    return size


@subroutine
def own_distances(block: Block, member: int, point: int, out: Floats) -> int:
    """As `distances_to_set` for a point of that set, which is infinitely far from itself."""
    size = distances_to_set(block.cloud.exact, point, block, member, out)
    out[point - block.starts[member]] = np.inf
    return size


@kernel
def _transpose(points: Floats, starts: Integers, out: Floats) -> None:
    width = points.shape[1]
    for member in range(len(starts) - 1):
        start = starts[member]
        size = starts[member + 1] - starts[member]
        for row in range(size):
            for column in range(width):
                out[np.uint64(start * width + column * size + row)] = points[np.uint64(start + row), column]


@kernel
def _own_distances(block: Block, top: int, out: Floats) -> None:
    points = block.cloud.exact
    values = block.transposed
    member = 0
    row = 0
    width = points.shape[1]
    stride = out.shape[1] + LANES
    distances = np.empty(2 * stride)
    rounded = np.empty(stride, np.float32)
    while row < len(out):
        while block.starts[member + 1] <= top + row:
            member += 1
        start = block.starts[member]
        size = block.starts[member + 1] - block.starts[member]
        # Two points share each load of the set. More would not fit in AVX2's registers.
        count = min(2, len(out) - row, start + size - top - row)
        a, b = np.uint64(top + row), np.uint64(top + row + count - 1)
        for first in range(0, size, LANES):
            of_a = of_b = filled(0.0)
            for column in range(width):
                others = load(values, start * width + column * size + first)
                to_a, to_b = others - points[a, column], others - points[b, column]
                of_a, of_b = of_a + to_a * to_a, of_b + to_b * to_b
            store(distances, first, of_a)
            store(distances, stride + first, of_b)

        for at in range(0, count * stride, stride):
            distances[at + top + row - start] = np.inf
            store(distances, at + size, np.inf)
            nearest = filled(np.inf)
            farthest = filled(0.0)
            for first in range(0, size, LANES):
                found = load(distances, at + first)
                nearest = minimum(nearest, found)
                farthest = maximum(farthest, where(found < np.inf, found, 0.0))
                store(rounded, first, as_float32(found))
            block.nearest[top + row] = least(nearest)
            block.farthest[top + row] = -least(filled(0.0) - farthest)
            for j in range(np.uint64(out.shape[1])):
                out[row, j] = rounded[j] if j < np.uint64(size) else np.float32(np.inf)
            row += 1
