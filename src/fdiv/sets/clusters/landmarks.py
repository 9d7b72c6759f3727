"""For more sets than a square matrix allows: a random few are clustered, and the rest join the nearest cluster."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fdiv._core.arrays import Booleans, Integers
from fdiv._core.checks import check_count
from fdiv._core.notices import Notice, one_of_each_kind
from fdiv.tables.values.table import Table

# "auto" takes this many landmarks, or so many a cluster if that is more, once the sets are so many times as many.
_USUAL, _PER_CLUSTER, _WORTHWHILE = 1000, 20, 4
# Entries of the sets by landmarks matrix that are in hand at one time.
_BATCH_CELLS = 5_000_000

# Each set's cluster, whether it is odd, and any doubts.
Assigned = tuple[Integers, Booleans, list[Notice]]


def choose(count: int, wanted: Any, n_clusters: int | None, rng: np.random.Generator) -> Integers:
    """The positions of the sets to cluster, which may be all of them."""
    if isinstance(wanted, str) and wanted == "auto":
        wanted = max(_USUAL, _PER_CLUSTER * (n_clusters or 0))
        wanted = wanted if count > _WORTHWHILE * wanted else None
    elif wanted is not None:
        check_count("n_landmarks", wanted, least=min(count, 2 * (n_clusters or 1)))
    return np.arange(count) if wanted is None or wanted >= count else np.sort(rng.choice(count, wanted, replace=False))


def extend(
    of_landmarks: Assigned, landmarks: Integers, samples: Sequence[Table], assign: Callable[[Sequence[Table]], Assigned]
) -> Assigned:
    """For every set, from the landmarks'. The warnings come back with any new kinds added."""
    labels, is_odd = np.empty(len(samples), int), np.empty(len(samples), bool)
    labels[landmarks], is_odd[landmarks], warnings = of_landmarks
    rest, step = np.setdiff1d(np.arange(len(samples)), landmarks), max(1, _BATCH_CELLS // len(landmarks))
    for top in range(0, len(rest), step):
        batch = rest[top : top + step]
        labels[batch], is_odd[batch], doubts = assign([samples[i] for i in batch.tolist()])
        warnings = one_of_each_kind([*warnings, *doubts])
    return labels, is_odd, warnings
