"""Puts further sets into the clusters of those that were clustered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers

# A cluster is as far as the mean of this many of its nearest members. Few follow a chain, and many average out noise.
_DEPTHS = (1_000_000, 100, 30, 10, 3, 1)


class Assignment(NamedTuple):
    labels: Integers
    offsets: Floats  # how far each clustered set is from all the others, which says nothing of its cluster
    depth: int

    @classmethod
    def of(cls, distances: Floats, labels: Integers) -> "Assignment":
        """The rule that best restores each clustered set's own label from the other sets'."""
        others = distances.copy()
        np.fill_diagonal(others, np.nan)
        offsets = np.zeros(len(labels)), np.nanmean(others, axis=0)
        right = [
            (_to_clusters(others - each, labels, _DEPTHS).argmin(axis=2) == labels).sum(axis=1) for each in offsets
        ]
        depth, offset = divmod(int(np.transpose(right).argmax()), 2)
        return cls(labels, offsets[offset], _DEPTHS[depth])

    def assign(self, distances: Floats) -> Integers:
        """From new sets by clustered sets. NaN marks a set's distance to itself."""
        return _to_clusters(distances - self.offsets, self.labels, [self.depth])[0].argmin(axis=1)

    def silhouette(self, distances: Floats) -> float:
        means, rows = _to_clusters(distances, self.labels, [len(self.labels)])[0], np.arange(len(distances))
        if means.shape[1] == 1:
            return 0.0
        assigned = self.assign(distances)
        own, means[rows, assigned] = means[rows, assigned], np.inf
        other = means.min(axis=1)
        return float(np.mean((other - own) / np.maximum(np.maximum(own, other), np.finfo(float).tiny)))


def _to_clusters(distances: Floats, labels: Integers, depths: Sequence[int]) -> Floats:
    """Depths by sets by clusters."""
    means = np.full((len(depths), len(distances), labels.max() + 1), np.inf)
    for cluster in np.unique(labels):
        nearest = np.sort(distances.compress(labels == cluster, axis=1))  # NaN goes last
        counts = np.minimum(np.array(depths)[:, None], np.count_nonzero(~np.isnan(nearest), axis=1))
        sums = nearest.cumsum(axis=1)[np.arange(len(nearest)), counts - 1]
        np.divide(sums, counts, out=means[..., cluster], where=counts > 0)
    return means
