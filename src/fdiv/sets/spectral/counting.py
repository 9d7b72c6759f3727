"""Chooses the number of clusters."""

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.sets.spectral.centring import double_centred, locally_centred
from fdiv.sets.spectral.cuts import k_means, widest_gap
from fdiv.sets.spectral.population import Gap, Population
from fdiv.sets.spectral.quality import modularity, silhouette
from fdiv.sets.spectral.spectrum import Spectrum, neighbour_spectrum, perplexity_for, perplexity_graph

# A relative eigengap above this settles the number of clusters, and so does a silhouette, in the sets' moments.
DECISIVE = 0.5
# At a narrow width a loose cluster falls apart into single sets. No more than this share of clusters may be such.
_MOST_SINGLES = 1 / 3
# More clusters than this must be asked for. Each candidate costs an eigenvector at every width.
_MOST_CLUSTERS = 50
# So many of the numbers with the widest eigengaps are cut and scored.
_SHORTLIST = 6
# The fewest sets in which clusters are looked for.
_FEWEST_TESTED = 8
# Among fewer, a number of clusters that the user gave is doubted only if the silhouette is under this.
_FAINT_SILHOUETTE = 0.15
# With fewer sets than this, a graph of neighbours is too dense for its modularity to choose the number.
_FEWEST_FOR_MODULARITY = 40
# Modularity is taken on a graph with this perplexity, or one of a fifteenth of the sets if that is more. It is wider
# than the graph that is cut, which keeps large clusters whole.
_SCORING_PERPLEXITY = 20
_SETS_PER_NEIGHBOUR = 15
# The search stops when so many more clusters have not raised the modularity.
_PATIENCE = 5
# Distances that agree to this share are equal, but for float32 rounding.
_ROUNDING = 1e-6
# A cluster is isolated if it lies this many times farther from the rest than its own diameter, and than most other sets
# lie from their nearest. Chance makes tight pairs, so a cluster of s sets needs the second number over (s − 1)² more.
_ISOLATION = 1.5
_ISOLATION_OF_PAIR = 8


def most_clusters(sets: int) -> int:
    return max(2, min(sets // 2, _MOST_CLUSTERS))


def ranked_counts(population: Population, gap: Gap | None, spectra: list[Spectrum], seed: int) -> list[int]:
    """The best first. A clear number wins if each of its clusters is one population."""
    distances = population.distances
    by_eigengap, is_decisive = _by_eigengap(distances, spectra, seed)
    clear = []
    if gap and gap.silhouette > DECISIVE:
        clear.append(gap.clusters)
    if is_decisive or not gap:
        clear.append(by_eigengap[0])

    labels = {k: k_means(widest_gap(spectra, k), k, seed) for k in clear}
    if clear and np.bincount(labels[min(clear)]).min() >= _FEWEST_TESTED:
        # Every one of the fewer clusters can be tested, so they go first.
        clear.sort()
    for k in clear:
        if not _any_cluster_splits(population, labels[k], seed):
            return list(dict.fromkeys([k, *by_eigengap]))

    if len(distances) < _FEWEST_FOR_MODULARITY:
        return by_eigengap
    by_modularity = _by_modularity(distances, seed)
    return list(dict.fromkeys([by_modularity[0], by_eigengap[0], *by_modularity]))


def _any_cluster_splits(population: Population, labels: Integers, seed: int) -> bool:
    testable = np.flatnonzero(np.bincount(labels) >= _FEWEST_TESTED)
    return any(population.gap(seed, among=np.flatnonzero(labels == cluster)) for cluster in testable)


def _by_eigengap(distances: Floats, spectra: list[Spectrum], seed: int) -> tuple[list[int], bool]:
    """The best numbers, and whether the first is decisive."""
    counts = range(2, most_clusters(len(distances)) + 1)
    widest = {k: max(spectra, key=lambda each: each.gap(k, above_noise=True)) for k in counts}
    gaps = {k: widest[k].gap(k, above_noise=True) for k in counts}
    # Eigenvalues of noise also fall off fastest at the start, so a late gap counts for more than an early one.
    shortlist = sorted(counts, key=lambda k: -gaps[k] * k**0.25)[:_SHORTLIST]
    labels = {k: k_means(widest[k], k, seed) for k in shortlist}
    shortlist = [k for k in shortlist if np.mean(np.bincount(labels[k]) == 1) <= _MOST_SINGLES] or shortlist
    ranked = sorted(shortlist, key=lambda k: -gaps[k] * k**0.5 * silhouette(distances, labels[k]))
    if gaps[ranked[0]] > DECISIVE:
        return ranked, True
    centred = double_centred(distances)
    return sorted(shortlist, key=lambda k: -silhouette(centred, labels[k])), False


def _by_modularity(distances: Floats, seed: int) -> list[int]:
    sets = len(distances)
    most = min(sets // 4, _MOST_CLUSTERS)
    centred = locally_centred(distances)
    spectrum = neighbour_spectrum(centred, 2 * most)
    perplexity = perplexity_for(sets, most=max(_SCORING_PERPLEXITY, sets // _SETS_PER_NEIGHBOUR))
    graph = perplexity_graph(centred, perplexity)
    scores: dict[int, float] = {}
    for k in range(2, most + 1):
        scores[k] = modularity(graph, k_means(spectrum, k, seed))
        best = max(scores, key=lambda each: scores[each])
        if k >= best + _PATIENCE:
            break
    return sorted(scores, key=lambda k: -scores[k])


def why_no_clusters(distances: Floats, gap: Gap | None, labels: Integers, count_is_given: bool) -> str | None:
    """The reason to take these clusters as arbitrary, if there is one."""
    off_diagonal = distances[~np.eye(len(distances), dtype=bool)]
    all_equal = len(distances) > 2 and np.ptp(off_diagonal) <= _ROUNDING * off_diagonal.max()
    if all_equal or not off_diagonal.any():
        return "all the distances are equal"
    if gap or labels.max() == 0 or _has_isolated_cluster(distances, labels):
        return None
    if count_is_given and len(labels) < _FEWEST_TESTED and silhouette(distances, labels) > _FAINT_SILHOUETTE:
        return None  # too few sets to tell from chance, and nothing against the user's count
    return "the sets clump no more than those of one population do"


def _has_isolated_cluster(distances: Floats, labels: Integers) -> bool:
    """Such a one may be too small to move the gap statistic."""
    sizes = np.bincount(labels)
    for cluster in np.flatnonzero(sizes >= 2):
        inside = labels == cluster
        diameter = distances[inside][:, inside].max()
        separation = distances[inside][:, ~inside].min()
        among_rest = distances[~inside][:, ~inside]
        np.fill_diagonal(among_rest, np.inf)
        spacing = np.quantile(among_rest.min(axis=1), 0.9, method="higher") if len(among_rest) > 1 else 0.0
        if separation > (_ISOLATION + _ISOLATION_OF_PAIR / (sizes[cluster] - 1) ** 2) * max(diameter, spacing):
            return True
    return False
