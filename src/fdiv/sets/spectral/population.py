"""Tells clusters from one population of sets that vary.

The sets are taken as points, and Ward's clusters of them are set against those of normal points with the same
covariance: the gap statistic (Tibshirani, Walther and Hastie, 2001) under the null of SigClust (Liu et al., 2008).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import nnls
from scipy.spatial.distance import pdist, squareform

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.sets.sketching.moments import PRIOR_ROWS, Moments
from fdiv.sets.spectral.quality import silhouette
from fdiv.sets.spectral.spectrum import classical_scaling

# These bound the time: null samples, the sets in each, their dimensions, and the numbers of clusters that are tried.
_NULL_DRAWS = 30
_MOST_SETS = 300
_MOST_DIMENSIONS = 24
_MOST_CLUSTERS = 25
# Populations are seldom quite normal. On the benchmark's uniform and skewed ones the gap stays under so many standard
# deviations of the null's, or under so much: in the moments, and in distances, where noise dilutes any gap.
_DEVIATIONS = 4.0
_LEAST_GAP_IN_MOMENTS = 0.3
_LEAST_GAP_IN_DISTANCES = 0.1
# Once sets vary by this many of their own variances, divergences level off, and bend one population into a horseshoe.
_HORSESHOE_VARIANCE = 0.5
# The distances follow some moments if their rank correlation is above this.
_LEAST_CORRELATION = 0.3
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
    moments: Moments | None

    def gap(self, seed: int, among: Integers | None = None) -> Gap | None:
        """Evidence of clusters among these sets, if there is any."""
        rng = np.random.default_rng(seed)
        kept = np.arange(len(self.distances)) if among is None else among
        if len(kept) > _MOST_SETS:
            kept = rng.choice(kept, _MOST_SETS, replace=False)
        sizes = self.moments.sizes[kept] if self.moments else np.ones(len(kept), int)
        for points, least_gap in self._as_points(kept):
            if gap := _gap_statistic(points, sizes, least_gap, rng):
                return gap
        return None

    def _as_points(self, kept: Integers) -> list[tuple[Floats, float]]:
        """The ways to take these sets as points, each with the least gap that counts there."""
        distances = self.distances[kept][:, kept]
        if self.moments is None:
            return [(_embedded(distances), _LEAST_GAP_IN_DISTANCES)]
        means = self.moments.whitened_means[kept]
        # Over √2, a log variance carries as much Fisher information as a whitened mean.
        covariances = self.moments.log_covariances[kept] / 2**0.5
        # The logarithm of a covariance is biased by an amount that depends on the rows.
        of_size = np.column_stack([np.ones(len(kept)), 1 / (self.moments.sizes[kept] + PRIOR_ROWS)])
        covariances = covariances - of_size @ np.linalg.lstsq(of_size, covariances, rcond=1e-9)[0]
        if _makes_horseshoe(means, distances) or _makes_horseshoe(covariances, distances):
            return [(means, _LEAST_GAP_IN_MOMENTS), (covariances, _LEAST_GAP_IN_MOMENTS)]
        return [(means, _LEAST_GAP_IN_MOMENTS), (_embedded(distances), _LEAST_GAP_IN_DISTANCES)]


def _embedded(distances: Floats) -> Floats:
    """Divergences are like squared distances, but a user's matrix may hold plain ones."""
    points, non_euclidean = classical_scaling(distances**2, _MOST_DIMENSIONS)
    return points if non_euclidean < _NON_EUCLIDEAN else classical_scaling(distances, _MOST_DIMENSIONS)[0]


def _makes_horseshoe(points: Floats, distances: Floats) -> bool:
    """Whether the sets vary widely in these moments, and the distances follow them."""
    leading_variance = np.linalg.norm(points - points.mean(axis=0), 2) ** 2 / len(points)
    if leading_variance < _HORSESHOE_VARIANCE or len(points) <= 2:
        return False
    ranks = [each.argsort().argsort() for each in (pdist(points), squareform(distances, checks=False))]
    return bool(np.corrcoef(np.array(ranks))[0, 1] > _LEAST_CORRELATION)


def _gap_statistic(points: Floats, sizes: Integers, least_gap: float, rng: np.random.Generator) -> Gap | None:
    # A stray set is no cluster, and would widen the null.
    kept = ~_are_strays(points)
    sizes = sizes[kept]
    points = points[kept] - points[kept].mean(axis=0)
    most = min(len(points) // 2, _MOST_CLUSTERS)
    if most < 2 or not points.any():
        return None

    axes, spreads, _ = np.linalg.svd(points, full_matrices=False)
    rank = min(_MOST_DIMENSIONS, int(np.count_nonzero(spreads > _ROUNDING * spreads[0])))
    spreads = spreads[:rank]
    points = axes[:, :rank] * spreads
    # Small sets are noisier, so they lie further out.
    of_size = np.column_stack([np.ones(len(sizes)), 1 / sizes])
    radii = np.sqrt(of_size @ nnls(of_size, (points**2).sum(axis=1))[0])[:, None]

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
    # The fewest clusters whose gap is within one standard deviation of the largest.
    count = 2 + int(np.argmax(gaps >= gaps.max() - noise[gaps.argmax()]))
    labels = fcluster(linkage(points, "ward"), count, "maxclust") - 1
    return Gap(count, silhouette(squareform(pdist(points)), labels))


def _are_strays(points: Floats) -> Booleans:
    distances = pdist(points)
    to_nearest = np.sort(squareform(distances))[:, 1]
    return to_nearest > max(_STRAY_FACTOR * np.quantile(to_nearest, 0.9, method="lower"), np.median(distances))


def _log_dispersions(points: Floats, most: int) -> Floats:
    """The log share of the sum of squares that lies within Ward's clusters, for 2 to `most` of them."""
    within = np.cumsum(linkage(points, "ward")[:, 2] ** 2)[::-1]
    return np.log(within[1:most] / within[0] + 1e-9)
