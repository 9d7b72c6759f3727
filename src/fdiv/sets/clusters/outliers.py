"""Finds the odd sets, which are far from even their nearest (Angiulli and Pizzuti, 2002)."""

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.sets.spectral.centring import mean_knn_distance

# With three neighbours, a pair of odd sets cannot vouch for each other, and a cluster of four is not odd.
_NEIGHBOURS = 3
# An odd set's neighbours are farther than the median set's by this many median absolute deviations, and farther than
# this many times the median distance within clusters. Lower limits would flag more sets, ordinary ones among them.
_DEVIATIONS = 8
_WITHIN_CLUSTERS = 1.5
# A cluster may be loose, as long as its median distance within is under this share of that to the other sets.
# Its members' limit is then at least that distance over the same share.
_COHESION = 0.8


def are_odd(distances: Floats, limits: Floats, among_themselves: bool) -> Booleans:
    """Whether each row's set is farther from its nearest few than its limit."""
    return mean_knn_distance(distances, _NEIGHBOURS, among_themselves) > limits


def cluster_limits(distances: Floats, labels: Integers) -> Floats:
    """For each cluster, the mean distance to its nearest few beyond which a member is odd."""
    n_clusters = labels.max() + 1
    same_cluster = (labels[:, None] == labels) & ~np.eye(len(labels), dtype=bool)
    if len(labels) < 2 * _NEIGHBOURS or not same_cluster.any():
        return np.full(n_clusters, np.inf)

    to_nearest = mean_knn_distance(distances, _NEIGHBOURS, among_themselves=True)
    usual = np.median(to_nearest)
    far_above_usual = usual + _DEVIATIONS * np.median(np.abs(to_nearest - usual))
    wider_than_clusters = _WITHIN_CLUSTERS * max(np.median(distances[same_cluster]), usual)
    half_the_extent = np.quantile(distances, 0.9) / 2
    limits = np.full(n_clusters, max(far_above_usual, wider_than_clusters, half_the_extent))

    for cluster in np.flatnonzero(np.bincount(labels) > _NEIGHBOURS):
        inside = labels == cluster
        rows = distances[inside]
        within = np.median(rows[same_cluster[inside]])
        if not inside.all() and within < _COHESION * np.median(rows[:, ~inside]):
            limits[cluster] = max(limits[cluster], within / _COHESION)
    return limits
