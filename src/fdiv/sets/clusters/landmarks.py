"""For more sets than a square matrix allows: a random few are clustered, and the rest join the nearest cluster."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Integers
from fdiv._core.checks import check_count
from fdiv._core.notices import Notice, one_of_each_kind
from fdiv.tables.values.table import Table

# "auto" takes this many landmarks, whose cut takes seconds, or enough to show each cluster if that is more.
_USUAL = 1000
_PER_CLUSTER = 20
# It does so once the sets are this many times as many, from when landmarks save over half of the pairs.
_WORTHWHILE = 4
# Entries of the sets by landmarks matrix that are in hand at one time.
_BATCH_CELLS = 5_000_000


class Assigned(NamedTuple):
    labels: Integers
    is_odd: Booleans
    notices: list[Notice]


def choose(count: int, wanted: Any, n_clusters: int | None, rng: np.random.Generator) -> Integers:
    """The positions of the sets to cluster, which may be all of them."""
    if isinstance(wanted, str) and wanted == "auto":
        wanted = max(_USUAL, _PER_CLUSTER * (n_clusters or 0))
        if count <= _WORTHWHILE * wanted:
            wanted = None
    elif wanted is not None:
        check_count("n_landmarks", wanted, least=min(count, 2 * (n_clusters or 1)))
    if wanted is None or wanted >= count:
        return np.arange(count)
    return np.sort(rng.choice(count, wanted, replace=False))


def extend(
    of_landmarks: Assigned, landmarks: Integers, samples: Sequence[Table], assign: Callable[[Sequence[Table]], Assigned]
) -> Assigned:
    """For every set, from the landmarks'. The notices come back with any new kinds added."""
    labels = np.empty(len(samples), int)
    is_odd = np.empty(len(samples), bool)
    labels[landmarks], is_odd[landmarks], notices = of_landmarks
    rest = np.setdiff1d(np.arange(len(samples)), landmarks)
    step = max(1, _BATCH_CELLS // len(landmarks))
    for top in range(0, len(rest), step):
        batch = rest[top : top + step]
        labels[batch], is_odd[batch], of_batch = assign([samples[i] for i in batch.tolist()])
        notices = one_of_each_kind([*notices, *of_batch])
    return Assigned(labels, is_odd, notices)
