"""Takes out of a distance matrix what makes a set near to, or far from, all the others."""

import numpy as np

from fdiv._core.arrays import Floats

# A set's neighbourhood is this many nearest sets, or a third of all. More are steadier, and less local.
_NEIGHBOURS = 20


def double_centred(distances: Floats) -> Floats:
    """Small sets look near to everything, since their divergences saturate sooner. This takes that out."""
    return _without_effects(distances, distances.mean(axis=1))


def locally_centred(distances: Floats) -> Floats:
    """Noise makes a set far from everything, its neighbours included. This takes that out, which reduces hubness."""
    k = min(_NEIGHBOURS, len(distances) // 3)
    return _without_effects(distances, mean_knn_distance(distances, k, among_themselves=True))


def mean_knn_distance(distances: Floats, k: int, among_themselves: bool) -> Floats:
    """From each row's set to its k nearest, or to all if there are fewer. It is not its own neighbour."""
    columns = distances.shape[1]
    own_zeros = 1 if among_themselves else 0
    k = max(1, min(k, columns - own_zeros))
    nearest = np.partition(distances, min(k, columns - 1), axis=1)[:, : k + own_zeros]
    return nearest.sum(axis=1) / k


def _without_effects(distances: Floats, effects: Floats) -> Floats:
    """Less each row's and each column's effect, and shifted so that the nearest pair is at 0."""
    centred = distances - effects - effects[:, None]
    np.fill_diagonal(centred, np.inf)
    centred -= centred.min()
    np.fill_diagonal(centred, 0.0)
    return centred
