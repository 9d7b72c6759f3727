"""Puts further sets into the clusters of those that were clustered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.sets.spectral.quality import silhouette_widths

# A cluster is as far as the mean of this many of its nearest members. Few follow a chain, and many average out noise.
_EVERY_MEMBER = 1_000_000
_NEIGHBOUR_COUNTS = (_EVERY_MEMBER, 100, 30, 10, 3, 1)


class Assignment(NamedTuple):
    """A nearest-neighbour rule."""

    labels: Integers
    offsets: Floats  # how far each clustered set is from all the others, which says nothing of its cluster
    neighbours: int

    @classmethod
    def of(cls, distances: Floats, labels: Integers) -> "Assignment":
        """The rule that best restores each clustered set's own label from the other sets'."""
        to_others = distances.copy()
        np.fill_diagonal(to_others, np.nan)
        candidate_offsets = (np.zeros(len(labels)), np.nanmean(to_others, axis=0))
        correct = np.empty((len(_NEIGHBOUR_COUNTS), len(candidate_offsets)))
        for column, offsets in enumerate(candidate_offsets):
            predicted = _to_clusters(to_others - offsets, labels, _NEIGHBOUR_COUNTS).argmin(axis=2)
            correct[:, column] = (predicted == labels).sum(axis=1)
        best_count, best_offsets = np.unravel_index(correct.argmax(), correct.shape)
        return cls(labels, candidate_offsets[best_offsets], _NEIGHBOUR_COUNTS[best_count])

    def assign(self, distances: Floats) -> Integers:
        """From new sets by clustered sets. NaN marks a set's distance to itself."""
        return _to_clusters(distances - self.offsets, self.labels, [self.neighbours])[0].argmin(axis=1)

    def silhouette(self, distances: Floats) -> float:
        if self.labels.max() == 0:
            return 0.0
        means = _to_clusters(distances, self.labels, [_EVERY_MEMBER])[0]
        return float(silhouette_widths(means, self.assign(distances)).mean())


def _to_clusters(distances: Floats, labels: Integers, neighbour_counts: Sequence[int]) -> Floats:
    """The mean distance to so many nearest members: neighbour counts by sets by clusters."""
    means = np.full((len(neighbour_counts), len(distances), labels.max() + 1), np.inf)
    for cluster in np.unique(labels):
        nearest = np.sort(distances.compress(labels == cluster, axis=1))  # NaN goes last
        counts = np.minimum(np.array(neighbour_counts)[:, None], np.count_nonzero(~np.isnan(nearest), axis=1))
        sums = nearest.cumsum(axis=1)[np.arange(len(nearest)), counts - 1]
        np.divide(sums, counts, out=means[..., cluster], where=counts > 0)
    return means
