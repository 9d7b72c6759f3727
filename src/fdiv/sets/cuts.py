"""Normalised cuts of a distance matrix, with the width and the number of clusters chosen without labels."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import run
from fdiv.sets.spectrum import Spectrum, candidate_widths, neighbour_spectrum, spectrum

MOST_CHOSEN_CLUSTERS = 50
# Cuts into this many more clusters than asked for are tried, then merged back.
_EXTRA_CLUSTERS = (0, 1, 2, 4)
# Silhouettes within this share of each other are a tie. The plain cut wins one, but yields it to a cut by rank.
_MARGIN = 0.03
_CLEAR_SILHOUETTE = 0.7
# A relative eigengap above this settles the number of clusters.
DECISIVE_GAP = 0.5
_SHORTLIST = 6


class Cut(NamedTuple):
    labels: Integers
    spectrum: Spectrum  # of the Gaussian affinity
    source: Spectrum  # the one whose vectors gave the labels


def normalised_cut(distances: Floats, k: int | None, width: float | None, seed: int, threads: int) -> Cut:
    most = k or max(2, min(len(distances) // 2, MOST_CHOSEN_CLUSTERS))
    widths = [width] if width else candidate_widths(distances).tolist()
    count = most + max(_EXTRA_CLUSTERS) + 1
    spectra = run(lambda each: spectrum(distances, each, count), widths, threads, "Choosing the width")
    centred = _without_set_effects(distances)
    k = k or _choose_count(distances, centred, spectra, most, seed)
    best = max(spectra, key=lambda each: each.gap(k))
    narrow = next(each for each in spectra if each.gap(k) >= best.gap(k) / 2)
    plain = Cut(_k_means(best, k, seed, starts=10), best, best)

    if not 1 < k <= len(distances) // 2:
        return plain

    def finer(of: Spectrum) -> list[Cut]:
        """k-means splits a large cluster and swallows a small one. Cutting finer, then merging, finds the small one."""
        counts = [k + extra for extra in _EXTRA_CLUSTERS if k + extra <= len(distances) // 2]
        cuts = [_merged(centred, _k_means(of, each, seed, starts=3), k) for each in counts]
        return [Cut(labels, best, of) for labels in cuts if labels.max() == k - 1]

    def best_of(holder: Cut, rivals: list[Cut], margin: float, leeway: float) -> Cut:
        least, to_beat = silhouette(distances, holder.labels) - leeway, silhouette(centred, holder.labels)
        rivals = [cut for cut in rivals if silhouette(distances, cut.labels) >= least]
        winner = max(rivals, key=lambda cut: silhouette(centred, cut.labels), default=holder)
        return winner if silhouette(centred, winner.labels) > to_beat + margin * abs(to_beat) else holder

    cut = best_of(plain, finer(best) + ([] if narrow is best else finer(narrow)), _MARGIN, leeway=0.0)
    if silhouette(distances, cut.labels) < _CLEAR_SILHOUETTE:
        # Where clusters overlap, the Gaussian affinity lets a large one's inner structure outrank a small cluster.
        cut = best_of(cut, finer(neighbour_spectrum(centred, count)), -_MARGIN, leeway=0.02)
    return cut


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


def _choose_count(distances: Floats, centred: Floats, spectra: list[Spectrum], most: int, seed: int) -> int:
    widest_gap = {k: max(spectra, key=lambda each: each.gap(k, True)) for k in range(2, most + 1)}
    gaps = {k: each.gap(k, True) for k, each in widest_gap.items()}
    # Eigenvalues of noise also fall off fastest at the start, so a late gap counts for more than an early one.
    shortlist = sorted(gaps, key=lambda k: -gaps[k] * k**0.25)[:_SHORTLIST]
    labels = {k: _k_means(widest_gap[k], k, seed, starts=3) for k in shortlist}
    favourite = max(shortlist, key=lambda k: gaps[k] * k**0.5 * silhouette(distances, labels[k]))
    if gaps[favourite] > DECISIVE_GAP:
        return favourite
    return max(shortlist, key=lambda k: silhouette(centred, labels[k]))


def _without_set_effects(distances: Floats) -> Floats:
    """Small sets look near to everything, since their divergences saturate sooner. This takes that out."""
    means = distances.mean(axis=1)
    centred = distances - means - means[:, None]
    np.fill_diagonal(centred, np.inf)
    centred -= centred.min()
    np.fill_diagonal(centred, 0.0)
    return centred


def _k_means(of: Spectrum, k: int, seed: int, starts: int) -> Integers:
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
