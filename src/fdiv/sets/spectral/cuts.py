"""Normalised cuts of a distance matrix, with the width chosen without labels."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fdiv._core.arrays import Floats, Integers, renumbered
from fdiv._runtime.threads import run
from fdiv.sets.spectral.quality import modularity, silhouette, weakest_silhouette
from fdiv.sets.spectral.spectrum import (
    Spectrum,
    candidate_widths,
    neighbour_graph,
    neighbour_spectrum,
    perplexity_for,
    spectrum,
)

# Starts of k-means: scikit-learn's classic number for a main cut, and fewer for the many that are only tried.
_STARTS = 10
_TRIAL_STARTS = 3
# So many eigenvalues beyond the last cluster's show the gap after it.
_FURTHER_EIGENVALUES = 5
# From this silhouette on, a cut is clear. Kaufman and Rousseeuw (1990) call it a strong structure.
_CLEAR_SILHOUETTE = 0.7
# A lower one will do if some cluster is too small for a graph of neighbours to show.
_FAIR_SILHOUETTE = 0.4
# The graph's own cut is apt to score better on it, so it must gain this much modularity.
_MODULARITY_MARGIN = 0.01
# Stability is a mean over so many subsamples of this share of the sets. Each costs a cut, so their size is capped.
_SUBSAMPLES = 20
_SUBSAMPLED_SHARE = 0.8
_MOST_SUBSAMPLED = 400


class Cut(NamedTuple):
    labels: Integers
    spectrum: Spectrum  # the one whose vectors gave the labels
    distances: Floats  # what that was made from,
    decompose: Callable[..., Spectrum]  # and how

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def stability(self, seed: int) -> Floats:
        """Each cluster's mean Jaccard index with its best match when most sets are cut again (Hennig, 2007)."""
        size = min(_MOST_SUBSAMPLED, round(_SUBSAMPLED_SHARE * len(self.labels)))
        if self.n_clusters == 1 or size <= 1:
            return np.ones(self.n_clusters)
        rng = np.random.default_rng(seed)
        subsamples = [rng.choice(len(self.labels), size, replace=False) for _ in range(_SUBSAMPLES)]
        return np.nanmean([self._best_jaccard(kept, seed) for kept in subsamples], axis=0)

    def _best_jaccard(self, kept: Integers, seed: int) -> Floats:
        """NaN for a cluster that has none of the kept sets."""
        distances = self.distances[kept][:, kept]
        before = np.eye(self.n_clusters)[self.labels[kept]]
        is_present = before.any(axis=0)
        k = int(np.count_nonzero(is_present))
        after = np.eye(k)[k_means(self.decompose(distances, count=2 * k), k, seed)]
        intersections = before.T @ after
        unions = before.sum(axis=0)[:, None] + after.sum(axis=0) - intersections
        return np.where(is_present, (intersections / np.maximum(unions, 1)).max(axis=1), np.nan)


def gaussian_spectra(distances: Floats, most: int, width: float | None, threads: int) -> list[Spectrum]:
    widths = [width] if width else candidate_widths(distances).tolist()
    return run(
        lambda each: spectrum(distances, each, most + _FURTHER_EIGENVALUES), widths, threads, "Choosing the width"
    )


def widest_gap(spectra: list[Spectrum], k: int) -> Spectrum:
    return max(spectra, key=lambda each: each.gap(k))


def normalised_cut(distances: Floats, spectra: list[Spectrum], k: int, seed: int) -> Cut:
    """The paper's spectral clustering, at the width with the widest eigengap."""
    best = widest_gap(spectra, k)
    return Cut(k_means(best, k, seed, _STARTS), best, distances, partial(spectrum, width=best.width))


def or_cut_of_neighbours(gaussian: Cut, seed: int, centres: bool) -> Cut:
    """A graph of neighbours follows the shapes of unclear clusters, and spends none on an odd set.

    Its cut must gain modularity. Where the Gaussian cut is clear, each of its own clusters must be fair too.
    `centres` is for distances that have not allowed for the sets' sizes, which make some near to all the others.
    """
    distances = gaussian.distances
    k = gaussian.n_clusters
    if not 1 < k <= len(distances) // 4:
        return gaussian
    decompose = partial(neighbour_spectrum, centres=centres)
    of_graph = decompose(distances, 2 * k)
    cut = Cut(k_means(of_graph, k, seed, _STARTS), of_graph, distances, decompose)

    has_small_cluster = np.bincount(gaussian.labels).min() <= perplexity_for(len(distances))
    clear = _FAIR_SILHOUETTE if has_small_cluster else _CLEAR_SILHOUETTE
    if silhouette(distances, gaussian.labels) >= clear and weakest_silhouette(distances, cut.labels) < _FAIR_SILHOUETTE:
        return gaussian
    graph = neighbour_graph(distances, centres)
    gain = modularity(graph, cut.labels) - modularity(graph, gaussian.labels)
    return cut if cut.n_clusters == k and gain > _MODULARITY_MARGIN else gaussian


def k_means(of: Spectrum, k: int, seed: int, starts: int = _TRIAL_STARTS) -> Integers:
    # Rounding keeps identical sets together.
    points = of.embedding(k).round(9)
    with warnings.catch_warnings():
        # Fewer distinct sets than clusters: the caller counts the clusters and says so.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return renumbered(KMeans(k, n_init=starts, random_state=seed).fit_predict(points))
