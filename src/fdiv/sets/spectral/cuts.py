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
from fdiv.sets.spectral.centring import double_centred, locally_centred
from fdiv.sets.spectral.quality import membership, modularity, silhouette
from fdiv.sets.spectral.spectrum import (
    Spectrum,
    candidate_widths,
    perplexity_for,
    perplexity_graph,
    perplexity_spectrum,
    rank_spectrum,
    spectrum,
)

# Starts of k-means: scikit-learn's classic number for a main cut, and fewer for the many that are only tried.
_STARTS = 10
_TRIAL_STARTS = 3
# Cuts into this many more clusters than asked for are tried, then merged back.
_EXTRA_CLUSTERS = (0, 1, 2, 4)
# Silhouettes within this share of each other are a tie. The plain cut wins one, but yields it to a cut by rank.
_MARGIN = 0.03
# A cut by rank may also lose this much silhouette in the distances as they are.
_RANK_LEEWAY = 0.02
# From this silhouette on, no graph of neighbours is tried. Kaufman and Rousseeuw (1990) call it a strong structure.
_CLEAR_SILHOUETTE = 0.7
# A lower one will do if some cluster is too small for a graph of neighbours to show.
_CLEAR_WITH_SMALL_CLUSTER = 0.4
# A cut of a blend without the covariances must gain this much modularity, summed over both graphs.
_MODULARITY_MARGIN = 0.02
# Stability is a mean over so many subsamples of this share of the sets. Each costs a cut, so their size is capped.
_SUBSAMPLES = 20
_SUBSAMPLED_SHARE = 0.8
_MOST_SUBSAMPLED = 400


class Cut(NamedTuple):
    labels: Integers
    spectrum: Spectrum  # the one whose vectors gave the labels
    distances: Floats  # what that was made from,
    decompose: Callable[..., Spectrum]  # and how
    pieces: int  # how many clusters k-means made, before any were merged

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
        pieces = min(len(kept), k + self.pieces - self.n_clusters)
        labels = k_means(self.decompose(distances, count=2 * pieces), pieces, seed)
        after = np.eye(k)[_merged(distances, labels, k)]
        intersections = before.T @ after
        unions = before.sum(axis=0)[:, None] + after.sum(axis=0) - intersections
        return np.where(is_present, (intersections / np.maximum(unions, 1)).max(axis=1), np.nan)


def gaussian_spectra(distances: Floats, most: int, width: float | None, threads: int) -> list[Spectrum]:
    widths = [width] if width else candidate_widths(distances).tolist()
    count = most + max(_EXTRA_CLUSTERS) + 1
    return run(lambda each: spectrum(distances, each, count), widths, threads, "Choosing the width")


def widest_gap(spectra: list[Spectrum], k: int) -> Spectrum:
    return max(spectra, key=lambda each: each.gap(k))


def normalised_cut(distances: Floats, spectra: list[Spectrum], k: int, seed: int) -> Cut:
    """The plain spectral clustering, unless a finer cut, merged back to k clusters, has the better silhouette."""
    best = widest_gap(spectra, k)
    plain = Cut(k_means(best, k, seed, _STARTS), best, distances, partial(spectrum, width=best.width), k)
    if not 1 < k <= len(distances) // 2:
        return plain
    centred = double_centred(distances)

    def finer_cuts(of: Spectrum, source: Floats, decompose: Callable[..., Spectrum]) -> list[Cut]:
        """k-means splits a large cluster and swallows a small one. Cutting finer, then merging, finds the small one."""
        counts = [k + extra for extra in _EXTRA_CLUSTERS if k + extra <= len(distances) // 2]
        cuts = [Cut(_merged(centred, k_means(of, pieces, seed), k), of, source, decompose, pieces) for pieces in counts]
        return [cut for cut in cuts if cut.n_clusters == k]

    def best_of(incumbent: Cut, candidates: list[Cut], margin: float, leeway: float) -> Cut:
        """A candidate must hold its own in the distances as they are, and win by the margin in the centred ones."""
        least = silhouette(distances, incumbent.labels) - leeway
        candidates = [cut for cut in candidates if silhouette(distances, cut.labels) >= least]
        winner = max(candidates, key=lambda cut: silhouette(centred, cut.labels), default=incumbent)
        to_beat = silhouette(centred, incumbent.labels)
        return winner if silhouette(centred, winner.labels) > to_beat + margin * abs(to_beat) else incumbent

    candidates = finer_cuts(best, distances, plain.decompose)
    narrowest = next(each for each in spectra if each.gap(k) >= best.gap(k) / 2)
    if narrowest is not best:
        candidates += finer_cuts(narrowest, distances, partial(spectrum, width=narrowest.width))
    cut = best_of(plain, candidates, _MARGIN, leeway=0.0)
    if silhouette(distances, cut.labels) >= _CLEAR_SILHOUETTE:
        return cut
    # Where clusters overlap, the Gaussian affinity lets a large one's inner structure outrank a small cluster.
    by_rank = finer_cuts(rank_spectrum(centred, len(best.values)), centred, rank_spectrum)
    return best_of(cut, by_rank, -_MARGIN, _RANK_LEEWAY)


def cut_of_blend(gaussian: Cut, distances: Floats, with_covariances: Floats, seed: int) -> Cut:
    """Where clusters are unclear, graphs of neighbours follow their shapes. Modularity says whether that helped."""
    k = gaussian.n_clusters
    perplexity = perplexity_for(len(distances))
    has_small_cluster = np.bincount(gaussian.labels).min() <= perplexity
    clear = _CLEAR_WITH_SMALL_CLUSTER if has_small_cluster else _CLEAR_SILHOUETTE
    if not 1 < k <= len(distances) // 4 or silhouette(distances, gaussian.labels) >= clear:
        return gaussian

    graph_cuts = []
    for source in (with_covariances, locally_centred(distances)):
        of = perplexity_spectrum(source, 2 * k)
        graph_cuts.append(Cut(k_means(of, k, seed, _STARTS), of, source, perplexity_spectrum, k))
    graphs = [perplexity_graph(cut.distances, perplexity) for cut in graph_cuts]
    candidates = [cut for cut in (*graph_cuts, gaussian) if cut.n_clusters == k]
    scores = np.array([sum(modularity(graph, cut.labels) for graph in graphs) for cut in candidates])
    scores[0] += _MODULARITY_MARGIN
    return candidates[scores.argmax()]


def k_means(of: Spectrum, k: int, seed: int, starts: int = _TRIAL_STARTS) -> Integers:
    # Rounding keeps identical sets together.
    points = of.embedding(k).round(9)
    with warnings.catch_warnings():
        # Fewer distinct sets than clusters: the caller counts the clusters and says so.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return renumbered(KMeans(k, n_init=starts, random_state=seed).fit_predict(points))


def _merged(distances: Floats, labels: Integers, k: int) -> Integers:
    """Join the two clusters that are nearest on average, until k are left (average linkage)."""
    while labels.max() >= k:
        members = membership(labels)
        sizes = np.bincount(labels)
        means = members @ (members @ distances).T / np.outer(sizes, sizes)
        np.fill_diagonal(means, np.inf)
        first, second = np.unravel_index(means.argmin(), means.shape)
        labels = renumbered(np.where(labels == first, second, labels))
    return labels
