"""Scores of how well labels fit a matrix of distances, or a graph."""

import numpy as np
from scipy.sparse import csr_array

from fdiv._core.arrays import Floats, Integers


def silhouette(distances: Floats, labels: Integers) -> float:
    """As scikit-learn's, but 0 where that refuses, and without its checks of the matrix at every call."""
    return float(_widths(distances, labels).mean())


def weakest_silhouette(distances: Floats, labels: Integers) -> float:
    """The least mean of any cluster. A cluster that was cut in two brings it near 0."""
    return float((np.bincount(labels, _widths(distances, labels)) / np.bincount(labels)).min())


def _widths(distances: Floats, labels: Integers) -> Floats:
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return np.zeros(len(labels))
    # A set is not among its own cluster's members.
    counts = sizes - np.eye(len(sizes))[labels]
    means = (membership(labels) @ distances).T / np.maximum(counts, 1)
    return np.where(sizes[labels] > 1, silhouette_widths(means, labels), 0.0)


def silhouette_widths(mean_distances: Floats, labels: Integers) -> Floats:
    """Each set's, from its mean distance to each cluster (Rousseeuw, 1987)."""
    is_own = labels[:, None] == np.arange(mean_distances.shape[1])
    own = mean_distances[is_own]
    other = np.where(is_own, np.inf, mean_distances).min(axis=1)
    return (other - own) / np.maximum(np.maximum(own, other), np.finfo(float).tiny)


def modularity(links: Floats, labels: Integers) -> float:
    """The share of the links that lie within clusters, less what chance would put there (Newman and Girvan, 2004)."""
    members = membership(labels)
    between = members @ (members @ links).T / links.sum()
    return float(np.trace(between) - (between.sum(axis=0) ** 2).sum())


def membership(labels: Integers) -> csr_array:
    """Clusters by sets."""
    return csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
