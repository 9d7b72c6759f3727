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

from fdiv._core.arrays import Floats, Integers
from fdiv.sets.sketching.moments import PRIOR_ROWS, Moments
from fdiv.sets.spectral.cuts import silhouette
from fdiv.sets.spectral.spectrum import coordinates

_DRAWS, _MOST_SETS, _DIRECTIONS, _MOST_CLUSTERS = 30, 300, 24, 25
# Populations are seldom quite normal. On the benchmark's uniform and skewed ones the gap stays under so many standard
# deviations of the null's, or under so much: in the moments, and in distances, where noise dilutes any gap.
_DEVIATIONS, _LEAST_GAP, _LEAST_GAP_IN_DISTANCES = 4.0, 0.3, 0.1
# Once sets vary by this many of their own variances, divergences level off, and bend one population into a horseshoe.
_BENDS = 0.5


class Gap(NamedTuple):
    """Evidence of clusters."""

    clusters: int
    silhouette: float


class Population(NamedTuple):
    distances: Floats
    moments: Moments | None

    def clusters(self, seed: int, among: Integers | None = None) -> Gap | None:
        """The clearest evidence of clusters among these sets, if there is any."""
        rng = np.random.default_rng(seed)
        kept = np.arange(len(self.distances)) if among is None else among
        kept = kept if len(kept) <= _MOST_SETS else rng.choice(kept, _MOST_SETS, replace=False)
        distances = self.distances[kept][:, kept]
        sizes = self.moments.sizes[kept] if self.moments else np.ones(len(kept), int)
        tried, is_bent = [], False
        if self.moments:
            places, shapes = self.moments.places[kept], self.moments.shapes[kept] / 2**0.5
            # The logarithm of a covariance is biased by an amount that depends on the rows.
            of_size = np.column_stack([np.ones(len(kept)), 1 / (sizes + PRIOR_ROWS)])
            shapes = shapes - of_size @ np.linalg.lstsq(of_size, shapes, rcond=1e-9)[0]
            bending = [each for each in (places, shapes) if _bends(each, distances)]
            tried, is_bent = (
                [(each, _LEAST_GAP) for each in (places, shapes) if each is places or bending],
                bool(bending),
            )
        if not is_bent:
            # Divergences are like squared distances, but a user's matrix may hold plain ones.
            points, misfit = coordinates(distances**2, _DIRECTIONS)
            tried.append((points if misfit < 0.01 else coordinates(distances, _DIRECTIONS)[0], _LEAST_GAP_IN_DISTANCES))
        return next(filter(None, (_gap(points, sizes, least, rng) for points, least in tried)), None)


def _bends(points: Floats, distances: Floats) -> bool:
    """Whether the sets vary widely in these moments, and the distances follow them."""
    if np.linalg.norm(points - points.mean(axis=0), 2) ** 2 < _BENDS * len(points):
        return False
    ranks = [each.argsort().argsort() for each in (pdist(points), squareform(distances, checks=False))]
    return len(points) > 2 and bool(np.corrcoef(np.array(ranks))[0, 1] > 0.3)


def _gap(points: Floats, sizes: Integers, least: float, rng: np.random.Generator) -> Gap | None:
    # A stray set is no cluster, and would widen the null.
    apart = np.sort(squareform(pdist(points)))[:, 1]
    kept = apart <= max(6 * np.quantile(apart, 0.9, method="lower"), np.median(pdist(points)))
    points, sizes = points[kept] - points[kept].mean(axis=0), sizes[kept]
    if (most := min(len(points) // 2, _MOST_CLUSTERS)) < 2 or not points.any():
        return None
    axes, spreads, _ = np.linalg.svd(points, full_matrices=False)
    spreads = spreads[: min(_DIRECTIONS, np.count_nonzero(spreads > 1e-6 * spreads[0]))]
    points = axes[:, : len(spreads)] * spreads
    # Small sets are noisier, so they lie further out.
    of_size = np.column_stack([np.ones(len(sizes)), 1 / sizes])
    radii = np.sqrt(of_size @ nnls(of_size, (points**2).sum(axis=1))[0])[:, None]

    def log_scatters(of: Floats) -> Floats:
        within = np.cumsum(linkage(of, "ward")[:, 2] ** 2)[::-1]
        return np.log(within[1:most] / within[0] + 1e-9)

    def against(draw: Callable[..., Floats | float]) -> tuple[Floats, Floats]:
        draws = (radii * draw(size=points.shape) for _ in range(_DRAWS))
        null = np.array([log_scatters(np.linalg.qr(each - each.mean(axis=0))[0] * spreads) for each in draws])
        return null.mean(axis=0) - log_scatters(points), null.std(axis=0)

    gaps, noise = against(rng.normal)
    if not (clear := (gaps > _DEVIATIONS * noise) & (gaps > least)).any():
        return None
    # A flat population has corners, which look like clusters beside a normal one.
    flat_gaps, flat_noise = against(partial(rng.uniform, -1, 1))
    if not (clear & (flat_gaps > _DEVIATIONS / 2 * flat_noise)).any():
        return None
    count = 2 + int(np.argmax(gaps >= gaps.max() - noise[gaps.argmax()]))
    labels = fcluster(linkage(points, "ward"), count, "maxclust") - 1
    return Gap(count, silhouette(squareform(pdist(points)), labels))
