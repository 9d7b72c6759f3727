"""Normalised cuts of a distance matrix, with the width chosen without labels."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import run
from fdiv.sets.spectral.spectrum import (
    Spectrum,
    candidate_widths,
    graph,
    graph_neighbours,
    graph_spectrum,
    neighbour_spectrum,
    spectrum,
)

# Cuts into this many more clusters than asked for are tried, then merged back.
_EXTRA_CLUSTERS = (0, 1, 2, 4)
# Silhouettes within this share of each other are a tie. The plain cut wins one, but yields it to a cut by rank.
_MARGIN = 0.03
_CLEAR_SILHOUETTE = 0.7
# A cut of a blend without the covariances must gain this much modularity, summed over both graphs.
_MODULARITY_MARGIN = 0.02
_RESAMPLES, _RESAMPLED_SHARE, _MOST_RESAMPLED = 20, 0.8, 400


class Cut(NamedTuple):
    labels: Integers
    source: Spectrum  # the one whose vectors gave the labels
    distances: Floats  # what that was made from,
    recipe: Callable[..., Spectrum]  # and how
    pieces: int  # how many clusters k-means made, before any were merged

    def stability(self, seed: int) -> Floats:
        """Each cluster's mean Jaccard index with its best match when most sets are cut again (Hennig, 2007)."""
        rng, k, found = np.random.default_rng(seed), self.labels.max() + 1, []
        size = min(_MOST_RESAMPLED, round(_RESAMPLED_SHARE * len(self.labels)))
        for _ in range(_RESAMPLES if k > 1 and size > 1 else 0):
            kept = rng.choice(len(self.labels), size, replace=False)
            distances, own = self.distances[kept][:, kept], np.eye(k)[self.labels[kept]]
            present = int(np.count_nonzero(own.any(axis=0)))
            pieces = min(size, present + self.pieces - k)
            labels = k_means(self.recipe(distances, count=2 * pieces), pieces, seed, starts=3)
            again = np.eye(present)[_merged(distances, labels, present)]
            both = own.T @ again
            jaccard = both / np.maximum(own.sum(axis=0)[:, None] + again.sum(axis=0) - both, 1)
            found.append(np.where(own.any(axis=0), jaccard.max(axis=1), np.nan))
        return np.nanmean(found, axis=0) if found else np.ones(k)


def gaussian_spectra(distances: Floats, most: int, width: float | None, threads: int) -> list[Spectrum]:
    widths = [width] if width else candidate_widths(distances).tolist()
    count = most + max(_EXTRA_CLUSTERS) + 1
    return run(lambda each: spectrum(distances, each, count), widths, threads, "Choosing the width")


def widest_gap(spectra: list[Spectrum], k: int) -> Spectrum:
    return max(spectra, key=lambda each: each.gap(k))


def normalised_cut(distances: Floats, spectra: list[Spectrum], k: int, seed: int) -> Cut:
    centred, best = without_set_effects(distances), widest_gap(spectra, k)
    narrow = next(each for each in spectra if each.gap(k) >= best.gap(k) / 2)
    plain = Cut(k_means(best, k, seed, starts=10), best, distances, partial(spectrum, width=best.width), k)

    if not 1 < k <= len(distances) // 2:
        return plain

    def finer(of: Spectrum, by_rank: bool = False) -> list[Cut]:
        """k-means splits a large cluster and swallows a small one. Cutting finer, then merging, finds the small one."""
        source = centred if by_rank else distances
        recipe = partial(neighbour_spectrum) if by_rank else partial(spectrum, width=of.width)
        counts = [k + extra for extra in _EXTRA_CLUSTERS if k + extra <= len(distances) // 2]
        cuts = [
            Cut(_merged(centred, k_means(of, each, seed, starts=3), k), of, source, recipe, each) for each in counts
        ]
        return [cut for cut in cuts if cut.labels.max() == k - 1]

    def best_of(holder: Cut, rivals: list[Cut], margin: float, leeway: float) -> Cut:
        least, to_beat = silhouette(distances, holder.labels) - leeway, silhouette(centred, holder.labels)
        rivals = [cut for cut in rivals if silhouette(distances, cut.labels) >= least]
        winner = max(rivals, key=lambda cut: silhouette(centred, cut.labels), default=holder)
        return winner if silhouette(centred, winner.labels) > to_beat + margin * abs(to_beat) else holder

    cut = best_of(plain, finer(best) + ([] if narrow is best else finer(narrow)), _MARGIN, leeway=0.0)
    if silhouette(distances, cut.labels) < _CLEAR_SILHOUETTE:
        # Where clusters overlap, the Gaussian affinity lets a large one's inner structure outrank a small cluster.
        cut = best_of(cut, finer(neighbour_spectrum(centred, len(best.values)), True), -_MARGIN, leeway=0.02)
    return cut


def cut_of_blend(gaussian: Cut, distances: Floats, with_covariances: Floats, seed: int) -> Cut:
    """Where clusters are unclear, graphs of neighbours follow their shapes. Modularity says whether that helped."""
    k = int(gaussian.labels.max()) + 1
    neighbours = graph_neighbours(len(distances))
    # A graph cannot show a cluster that has fewer sets than a set has neighbours.
    enough = _CLEAR_SILHOUETTE if np.bincount(gaussian.labels).min() > neighbours else 0.4
    if not 1 < k <= len(distances) // 4 or silhouette(distances, gaussian.labels) >= enough:
        return gaussian
    evened, cuts = without_hubs(distances), []
    for each in (with_covariances, evened):
        of = graph_spectrum(each, 2 * k)
        cuts.append(Cut(k_means(of, k, seed, starts=10), of, each, graph_spectrum, k))
    judges = [graph(cut.distances, neighbours) for cut in cuts]
    cuts = [cut for cut in (*cuts, gaussian) if cut.labels.max() == k - 1]
    return max(
        cuts,
        key=lambda cut: sum(modularity(each, cut.labels) for each in judges) + _MODULARITY_MARGIN * (cut is cuts[0]),
    )


def modularity(links: Floats, labels: Integers) -> float:
    """The share of the links that lie within clusters, less what chance would put there (Newman and Girvan, 2004)."""
    members = _membership(labels)
    between = members @ (members @ links).T / links.sum()
    return float(np.trace(between) - (between.sum(axis=0) ** 2).sum())


def silhouette(distances: Floats, labels: Integers) -> float:
    """As scikit-learn's, but 0 where that refuses, and without its checks of the matrix at every call."""
    sizes, rows = np.bincount(labels), np.arange(len(labels))
    if len(sizes) == 1:
        return 0.0
    sums = (_membership(labels) @ distances).T
    own = sums[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    sums[rows, labels] = np.inf
    other = (sums / sizes).min(axis=1)
    scores = (other - own) / np.maximum(np.maximum(own, other), np.finfo(float).tiny)
    return float(np.mean(scores * (sizes[labels] > 1)))


def without_set_effects(distances: Floats) -> Floats:
    """Small sets look near to everything, since their divergences saturate sooner. This takes that out."""
    return _less(distances, distances.mean(axis=1))


def without_hubs(distances: Floats) -> Floats:
    """Noise makes a set far from everything, its neighbours included. This takes that out."""
    count = max(1, min(20, len(distances) // 3))
    return _less(distances, np.partition(distances, count, axis=1)[:, : count + 1].sum(axis=1) / count)


def _less(distances: Floats, effects: Floats) -> Floats:
    centred = distances - effects - effects[:, None]
    np.fill_diagonal(centred, np.inf)
    centred -= centred.min()
    np.fill_diagonal(centred, 0.0)
    return centred


def k_means(of: Spectrum, k: int, seed: int, starts: int) -> Integers:
    with warnings.catch_warnings():
        # Fewer distinct sets than clusters: the caller counts the clusters and says so.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return renumbered(KMeans(k, n_init=starts, random_state=seed).fit_predict(of.embedding(k).round(9)))


def _merged(distances: Floats, labels: Integers, k: int) -> Integers:
    """Join the two clusters that are nearest on average, until k are left."""
    while labels.max() >= k:
        members, sizes = _membership(labels), np.bincount(labels)
        means = members @ (members @ distances).T / np.outer(sizes, sizes)
        np.fill_diagonal(means, np.inf)
        first, second = np.unravel_index(means.argmin(), means.shape)
        labels = renumbered(np.where(labels == first, second, labels))
    return labels


def _membership(labels: Integers) -> csr_array:
    return csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


def renumbered(labels: Integers) -> Integers:
    """From 0, in order of first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
