"""The 1-NN error between sets, averaged over every split into a training half and a test half.

This is complete cross-validation (Mullin and Sukthankar, 2000). Walking out from a test point, each neighbour
is the first one in the training half with a known probability, and then decides the point's label.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.cluster import spread
from fdiv._runtime.compiler import kernel, subroutine
from fdiv._runtime.lanes import LANES
from fdiv.neighbors.blocks.set_blocks import Block, distances_to_set, lay_out, own_distances
from fdiv.neighbors.tiles.cloud import TIE, prepare

# Each neighbour about halves the chance that the walk goes on, so those after this many add only rounding.
_DECIDING = 64
# Numbers that one job reads, which keeps Ctrl-C prompt.
_JOB_CELLS = 2**26
# Sorting and walking cost a pair of points as much as this many more columns.
_PAIR_OVERHEAD = 50


def mean_split_errors(sets: Sequence[Floats], others: Sequence[Floats], stratified: bool, threads: int) -> Floats:
    """Entry [i, j] is the chance that a test point of set i is labelled as other set j's."""
    everything = sets if others is sets else [*sets, *others]
    sizes = np.array([len(points) for points in everything])
    block = lay_out(prepare(np.concatenate(everything)), sizes)
    other_sets = np.arange(len(everything) - len(others), len(everything))
    starts = offsets(sizes).tolist()
    step = max(1, _JOB_CELLS // (int(sizes[other_sets].sum()) * (block.cloud.exact.shape[1] + _PAIR_OVERHEAD)))
    jobs = [(i, top) for i in range(len(sets)) for top in range(starts[i], starts[i + 1], step)]

    errors = partial(_job, block, other_sets, step, stratified)
    totals = np.zeros((len(sets), len(others)))
    for (member, _), part in zip(jobs, spread(errors, jobs, threads, "Comparing sets"), strict=True):
        totals[member] += part
    return totals / sizes[: len(sets), None]


def _job(block: Block, other_sets: Integers, step: int, stratified: bool, job: tuple[int, int]) -> Floats:
    member, top = job
    bottom = min(top + step, int(block.starts[member + 1]))
    return _summed_errors(block, member, top, bottom, other_sets, int(np.diff(block.starts).max()), stratified)


@kernel
def _summed_errors(
    block: Block, member: int, top: int, bottom: int, other_sets: Integers, longest: int, stratified: bool
) -> Floats:
    own = np.empty(longest + LANES)
    other = np.empty(longest + LANES)
    paths = np.empty(_DECIDING + 2)
    totals = np.zeros(len(other_sets))
    for point in range(top, bottom):
        n = own_distances(block, member, point, own)
        own[:n].sort()
        reach = own[min(_DECIDING, n - 1)] * (1 + TIE)
        for index in range(len(other_sets)):
            m = distances_to_set(block.cloud.exact, point, block, other_sets[index], other)
            near = 0
            for j in range(m):
                other[near] = other[j]
                near += other[j] <= reach
            other[:near].sort()
            totals[index] += _error(own[: n - 1], other[:near], n, m, stratified, paths)
    return totals


@subroutine
def _error(own: Floats, other: Floats, n: int, m: int, stratified: bool, paths: Floats) -> float:
    """From a point's sorted distances to the rest of its n points and to the nearest of the other m."""
    error = 0.0
    undecided = 1.0
    i = 0
    j = 0
    while j < len(other) and i + j < _DECIDING and undecided > 0:
        radius = min(own[i] if i < len(own) else np.inf, other[j]) * (1 + TIE)
        own_tied = 0
        other_tied = 0
        while i + own_tied < len(own) and own[i + own_tied] <= radius:
            own_tied += 1
        while j + other_tied < len(other) and other[j + other_tied] <= radius:
            other_tied += 1

        # The tied points are met in every order. paths[a] is the chance of having passed a of the own ones.
        paths[0] = undecided
        steps = min(own_tied + other_tied, _DECIDING)
        for step in range(steps):
            paths[step + 1] = 0.0
            for passed in range(step, -1, -1):
                mass = paths[passed] / (own_tied + other_tied - step)
                paths[passed] = 0.0
                if mass == 0:
                    continue
                own_left = n - 1 - i - passed
                other_left = m - j - (step - passed)
                if stratified:
                    own_trains = (n // 2) / max(own_left, 1)
                    other_trains = (m // 2) / max(other_left, 1)
                else:
                    own_trains = other_trains = ((n + m) // 2) / (own_left + other_left)
                paths[passed + 1] += mass * (own_tied - passed) * (1 - own_trains)
                paths[passed] = mass * (other_tied - step + passed) * (1 - other_trains)
                error += mass * (other_tied - step + passed) * other_trains
        undecided = paths[own_tied] if steps == own_tied + other_tied else 0.0
        i, j = i + own_tied, j + other_tied
    return error
