"""Each point's k-th neighbour in each of many sets."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from fdiv._core.arrays import Floats, Integers, distinct_rows, offsets
from fdiv._runtime.threads import run
from fdiv.neighbors.hardware import Hardware
from fdiv.neighbors.tiles.cloud import prepare
from fdiv.neighbors.two_samples import KthNeighbors


def sum_over_kth_neighbors(
    sets: Sequence[Floats],
    others: Sequence[Floats],
    k: int,
    term: Callable[[KthNeighbors, Integers, int], Floats],
    hardware: Hardware,
) -> Floats:
    """Entry [i, j] is the sum over set i's points of `term(neighbours, size of i, size of j)`."""
    sizes = np.array([len(points) for points in sets])
    stacked = np.concatenate(sets if others is sets else [*sets, *others])
    _, identity = distinct_rows(stacked)
    cloud = hardware.place(prepare(stacked))
    count = int(sizes.sum())
    starts = offsets(sizes)
    other_starts = starts if others is sets else count + offsets(np.array([len(points) for points in others]))

    def against(queries: slice, ends: tuple[int, int], rank: int) -> tuple[Floats, Integers]:
        """Each query's squared distance to its neighbour of this rank in one set, and its copies there."""
        references = np.random.default_rng(0).permutation(np.arange(*ends))
        distances = hardware.engine.nearest(cloud.take(queries), cloud.take(references), rank).distances[:, -1]
        rows, copies = np.unique(identity[references], return_counts=True)
        place = np.searchsorted(rows, identity[queries]).clip(max=len(rows) - 1)
        return distances, np.where(rows[place] == identity[queries], copies[place], 0)

    own = run(
        lambda ends: against(slice(*ends), ends, k + 1), list(pairwise(starts)), hardware.threads, "Measuring each set"
    )
    own_distance, own_copies = (np.concatenate(column) for column in zip(*own, strict=True))
    own_copies -= 1
    size_of_point = np.repeat(sizes, sizes)

    def column(ends: tuple[int, int]) -> Floats:
        distance, copies = against(slice(count), ends, k)
        terms = term(KthNeighbors(own_distance, distance, own_copies, copies), size_of_point, ends[1] - ends[0])
        return np.add.reduceat(terms, starts[:-1])

    return np.column_stack(list(hardware.spread(column, list(pairwise(other_starts)), "Comparing sets")))
