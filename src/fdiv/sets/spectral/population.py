"""Tells clusters from one population of sets that vary.

The sets are taken as points, and Ward's clusters of them are set against those of normal points with the same
covariance: the gap statistic (Tibshirani, Walther and Hastie, 2001) under the null of SigClust (Liu et al., 2008).
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.sets.size_effect import covariances_without_size_bias, variances_by_size, without_size_bias
from fdiv.sets.sketching.sketches import Sketches
from fdiv.sets.spectral.centring import mean_knn_distance
from fdiv.sets.spectral.quality import silhouette
from fdiv.sets.spectral.spectrum import classical_scaling

# These bound the time: null samples, the sets in each, their dimensions, and the numbers of clusters that are tried.
_NULL_DRAWS = 30
_MOST_SETS = 300
_MOST_DIMENSIONS = 24
_MOST_CLUSTERS = 25
# Two clusters take two pairs.
_FEWEST_SETS = 4
# Among fewer sets for each cluster, chance makes tight pairs, and a gap is far from normal.
_SETS_A_CLUSTER = 3
# Populations are seldom quite normal. On the benchmark's uniform and skewed ones the gap stays under so many standard
# deviations of the null's, or under so much; the second for a bare matrix, whose noise dilutes any gap.
_DEVIATIONS = 4.0
_LEAST_GAP = 0.3
_LEAST_GAP_IN_MATRIX = 0.1
# A number of clusters is a candidate if its gap is this share of the largest.
_NEAR_THE_LARGEST = 0.7
# A direction stands out if its spread is this share of the largest, or this many times the median.
_OF_THE_LARGEST, _OF_THE_MEDIAN = 0.58, 3.0
# Once sets vary by this many of their own variances, divergences level off, and bend one population into a horseshoe.
_HORSESHOE_VARIANCE = 0.5
# The distances follow some moments if their rank correlation is above this.
_LEAST_CORRELATION = 0.3
# Sets have a like memory if their correlation times are within this factor.
_LIKE_MEMORY = 3
# A matrix holds plain distances if under this share of their squares' variation is not Euclidean.
_NON_EUCLIDEAN = 0.01
# A set is a stray if its nearest is this many times as far as nine in ten sets' are, and beyond the median distance.
_STRAY_FACTOR = 6
# Directions with under this share of the largest spread hold only rounding.
_ROUNDING = 1e-6


class Gap(NamedTuple):
    """Evidence of clusters."""

    clusters: int
    silhouette: float


class Population(NamedTuple):
    distances: Floats
    sketches: Sketches | None

    def gap(self, seed: int, among: Integers | None = None) -> Gap | None:
        """Evidence of clusters among these sets, if there is any."""
        rng = np.random.default_rng(seed)
        kept = np.arange(len(self.distances)) if among is None else among
        if len(kept) < _FEWEST_SETS:
            return None
        if len(kept) > _MOST_SETS:
            kept = rng.choice(kept, _MOST_SETS, replace=False)
        least_gap = _LEAST_GAP if self.sketches else _LEAST_GAP_IN_MATRIX
        for points, sizes in self._as_points(kept):
            if gap := _gap_statistic(points, sizes, least_gap, rng):
                return gap
        return None

    def _as_points(self, kept: Integers) -> Iterator[tuple[Floats, Floats]]:
        """The ways to take these sets as points, each with the sets' effective sizes."""
        distances = self.distances[kept][:, kept]
        if self.sketches is None:
            yield _embedded(distances), np.ones(len(kept))
            return
        moments = self.sketches.moments.at(kept)
        sizes = self.sketches.effective_rows[kept]
        yield moments.whitened_means, sizes
        if (leading := _leading_part(moments.whitened_means, sizes)).shape != moments.whitened_means.shape:
            yield leading, sizes
        # Over √2, a log variance carries as much Fisher information as a whitened mean.
        covariances = covariances_without_size_bias(moments.log_covariances, sizes) / 2**0.5
        yield _leading_part(covariances, sizes), sizes

        if not (_makes_horseshoe(moments.whitened_means, distances) or _makes_horseshoe(covariances, distances)):
            yield _by_distances(distances, sizes, moments.sizes / sizes)


def _by_distances(distances: Floats, sizes: Floats, correlation_times: Floats) -> tuple[Floats, Floats]:
    """Only the sets with the usual memory, since that changes the shape of the counts' noise as well as its size."""
    usual = np.quantile(correlation_times, 0.5, method="lower")
    is_usual = (usual / _LIKE_MEMORY < correlation_times) & (correlation_times < usual * _LIKE_MEMORY)
    distances = distances[is_usual][:, is_usual]
    sizes = sizes[is_usual]
    # A set is at least its own noise away from its nearest.
    largest_noise = np.sqrt(mean_knn_distance(distances, 1, among_themselves=True).max())
    points = without_size_bias(classical_scaling(distances, _MOST_DIMENSIONS)[0], sizes, largest_noise)
    return _leading_part(points, sizes), sizes


def _embedded(distances: Floats) -> Floats:
    """Divergences are like squared distances, but a user's matrix may hold plain ones."""
    points, non_euclidean = classical_scaling(distances**2, _MOST_DIMENSIONS)
    return points if non_euclidean < _NON_EUCLIDEAN else classical_scaling(distances, _MOST_DIMENSIONS)[0]


def _leading_part(points: Floats, sizes: Floats) -> Floats:
    """Along the principal directions that stand out. Many directions of noise would dilute any gap."""
    weights = 1 / variances_by_size(points, sizes)
    centred = points - np.average(points, axis=0, weights=weights)
    _, spreads, directions = np.linalg.svd(centred * np.sqrt(weights)[:, None], full_matrices=False)
    stands_out = spreads >= min(_OF_THE_LARGEST * spreads[0], _OF_THE_MEDIAN * np.median(spreads))
    return points @ directions[stands_out].T


def _makes_horseshoe(points: Floats, distances: Floats) -> bool:
    """Whether the sets vary widely in these moments, and the distances follow them."""
    leading_variance = np.linalg.norm(points - points.mean(axis=0), 2) ** 2 / len(points)
    if leading_variance < _HORSESHOE_VARIANCE or len(points) <= 2:
        return False
    ranks = [each.argsort().argsort() for each in (pdist(points), squareform(distances, checks=False))]
    return bool(np.corrcoef(np.array(ranks))[0, 1] > _LEAST_CORRELATION)


def _gap_statistic(points: Floats, sizes: Floats, least_gap: float, rng: np.random.Generator) -> Gap | None:
    # A stray set is no cluster, and would widen the null.
    kept = ~_are_strays(points) if len(points) >= _FEWEST_SETS else slice(None)
    sizes = sizes[kept]
    points = points[kept] - points[kept].mean(axis=0)
    most = min(max(2, len(points) // _SETS_A_CLUSTER), len(points) // 2, _MOST_CLUSTERS)
    if most < 2 or not points.any():
        return None

    axes, spreads, _ = np.linalg.svd(points, full_matrices=False)
    rank = min(_MOST_DIMENSIONS, int(np.count_nonzero(spreads > _ROUNDING * spreads[0])))
    spreads = spreads[:rank]
    points = axes[:, :rank] * spreads
    # Small sets are noisier, so they lie further out.
    radii = np.sqrt(variances_by_size(points, sizes))[:, None]

    def gaps_against(draw: Callable[..., Floats | float]) -> tuple[Floats, Floats]:
        """The gap for each number of clusters from 2, and its standard deviation under this null."""
        null = []
        for _ in range(_NULL_DRAWS):
            drawn = radii * draw(size=points.shape)
            with_same_covariance = np.linalg.qr(drawn - drawn.mean(axis=0))[0] * spreads
            null.append(_log_dispersions(with_same_covariance, most))
        return np.mean(null, axis=0) - _log_dispersions(points, most), np.std(null, axis=0)

    gaps, noise = gaps_against(rng.normal)
    is_clear = (gaps > _DEVIATIONS * noise) & (gaps > least_gap)
    if not is_clear.any():
        return None
    # A flat population has corners, which look like clusters beside a normal one.
    uniform_gaps, uniform_noise = gaps_against(partial(rng.uniform, -1, 1))
    if not (is_clear & (uniform_gaps > _DEVIATIONS / 2 * uniform_noise)).any():
        return None
    # Gaps level off beyond the true number, and chance decides which is the largest. So the silhouette chooses.
    tree = linkage(points, "ward")
    distances = squareform(pdist(points))
    counts = (2 + np.flatnonzero(gaps >= _NEAR_THE_LARGEST * gaps.max())).tolist()
    found = [Gap(count, silhouette(distances, fcluster(tree, count, "maxclust") - 1)) for count in counts]
    return max(found, key=lambda each: each.silhouette)


def _are_strays(points: Floats) -> Booleans:
    distances = pdist(points)
    to_nearest = np.sort(squareform(distances))[:, 1]
    return to_nearest > max(_STRAY_FACTOR * np.quantile(to_nearest, 0.9, method="lower"), np.median(distances))


def _log_dispersions(points: Floats, most: int) -> Floats:
    """The log share of the sum of squares that lies within Ward's clusters, for 2 to `most` of them."""
    within = np.cumsum(linkage(points, "ward")[:, 2] ** 2)[::-1]
    return np.log(within[1:most] / within[0] + 1e-9)
