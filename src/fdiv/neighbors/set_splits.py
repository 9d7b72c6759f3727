"""The 1-NN error between sets, averaged over every split into a training half and a test half.

This is complete cross-validation (Mullin and Sukthankar, 2000). Walking out from a test point, each neighbour
is the first one in the training half with a known probability, and then decides the point's label.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.cluster import spread
from fdiv._runtime.compiler import kernel
from fdiv._runtime.lanes import LANES
from fdiv.neighbors.blocks.set_blocks import Block, distances_to_set, lay_out, own_distances
from fdiv.neighbors.tiles.cloud import TIE, prepare

# Each neighbour about halves the chance that the walk goes on, so those after this many add only rounding.
_DECIDING = 64
# Numbers that one job reads, which keeps Ctrl-C prompt.
_JOB_CELLS = 2**26


def mean_split_errors(sets: Sequence[Floats], others: Sequence[Floats], stratified: bool, threads: int) -> Floats:
    """Entry [i, j] is the chance that a test point of set i is labelled as other set j's."""
    everything = [*sets, *([] if others is sets else others)]
    sizes = np.array([len(points) for points in everything])
    block = lay_out(prepare(np.concatenate(everything)), sizes)
    rivals = np.arange(len(everything) - len(others), len(everything))
    starts = offsets(sizes).tolist()
    step = max(1, _JOB_CELLS // (int(sizes[rivals].sum()) * (block.cloud.exact.shape[1] + 50)))
    jobs = [(i, top) for i in range(len(sets)) for top in range(starts[i], starts[i + 1], step)]

    errors = partial(_job, block, rivals, step, stratified)
    totals = np.zeros((len(sets), len(others)))
    for (member, _), part in zip(jobs, spread(errors, jobs, threads, "Comparing sets"), strict=True):
        totals[member] += part
    return totals / sizes[: len(sets), None]


def _job(block: Block, rivals: Integers, step: int, stratified: bool, job: tuple[int, int]) -> Floats:
    member, top = job
    bottom = min(top + step, int(block.starts[member + 1]))
    return _summed_errors(block, member, top, bottom, rivals, int(np.diff(block.starts).max()), stratified)


@kernel
def _summed_errors(
    block: Block, member: int, top: int, bottom: int, rivals: Integers, longest: int, stratified: bool
) -> Floats:
    own, other, paths = np.empty(longest + LANES), np.empty(longest + LANES), np.empty(_DECIDING + 2)
    totals = np.zeros(len(rivals))
    for point in range(top, bottom):
        n = own_distances(block, member, point, own)
        own[:n].sort()
        reach = own[min(_DECIDING, n - 1)] * (1 + TIE)
        for index in range(len(rivals)):
            m, near = distances_to_set(block.cloud.exact, point, block, rivals[index], other), 0
            for j in range(m):
                other[near] = other[j]
                near += other[j] <= reach
            other[:near].sort()
            totals[index] += _error(own[: n - 1], other[:near], n, m, stratified, paths)
    return totals


@kernel
def _error(own: Floats, other: Floats, n: int, m: int, stratified: bool, paths: Floats) -> float:
    """From a point's sorted distances to the rest of its n points and to the nearest of the other m."""
    error, undecided, i, j = 0.0, 1.0, 0, 0
    while j < len(other) and i + j < _DECIDING and undecided > 0:
        radius = min(own[i] if i < len(own) else np.inf, other[j]) * (1 + TIE)
        s, o = 0, 0
        while i + s < len(own) and own[i + s] <= radius:
            s += 1
        while j + o < len(other) and other[j + o] <= radius:
            o += 1

        # The s + o tied points are met in every order. paths[a] is the chance of having passed a of the own ones.
        paths[0] = undecided
        steps = min(s + o, _DECIDING)
        for step in range(steps):
            paths[step + 1] = 0.0
            for a in range(step, -1, -1):
                mass, paths[a] = paths[a] / (s + o - step), 0.0
                if mass == 0:
                    continue
                own_left, other_left = n - 1 - i - a, m - j - (step - a)
                if stratified:
                    own_trains, other_trains = (n // 2) / max(own_left, 1), (m // 2) / max(other_left, 1)
                else:
                    own_trains = other_trains = ((n + m) // 2) / (own_left + other_left)
                paths[a + 1] += mass * (s - a) * (1 - own_trains)
                paths[a] = mass * (o - step + a) * (1 - other_trains)
                error += mass * (o - step + a) * other_trains
        undecided = paths[s] if steps == s + o else 0.0
        i, j = i + s, j + o
    return error
