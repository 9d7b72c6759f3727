"""Chooses the number of clusters."""

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.sets.spectral.cuts import k_means, modularity, silhouette, widest_gap, without_hubs, without_set_effects
from fdiv.sets.spectral.population import Gap, Population
from fdiv.sets.spectral.spectrum import Spectrum, graph, graph_neighbours, graph_spectrum

# A relative eigengap above this settles the number of clusters, and so does a silhouette, in the sets' moments.
DECISIVE = 0.5
_SHORTLIST = 6
# The fewest sets in which clusters are looked for.
_TESTED = 8
_FAINT = 0.15


def most_clusters(sets: int) -> int:
    return max(2, min(sets // 2, 50))


def ranked_counts(
    population: Population, gap: Gap | None, spectra: list[Spectrum], is_blend: bool, seed: int
) -> list[int]:
    """The best first. A clear number wins if each of its clusters is one population."""
    distances = population.distances
    by_eigengap, is_decisive = _by_eigengap(distances, spectra, seed)
    clear = [gap.clusters] * (gap.silhouette > DECISIVE) + by_eigengap[:is_decisive] if gap else by_eigengap[:1]
    if (
        np.bincount(k_means(widest_gap(spectra, min(clear, default=2)), min(clear, default=2), seed, 3)).min()
        >= _TESTED
    ):
        # Every one of the fewer clusters can be tested, so they go first.
        clear.sort()
    for count in clear:
        labels = k_means(widest_gap(spectra, count), count, seed, starts=3)
        if not any(
            population.clusters(seed, np.flatnonzero(labels == each))
            for each in range(count)
            if (labels == each).sum() >= _TESTED
        ):
            return list(dict.fromkeys([count, *by_eigengap]))
    if not is_blend or len(distances) < 40:
        return by_eigengap
    by_modularity = _by_modularity(distances, seed)
    return list(dict.fromkeys([by_modularity[0], by_eigengap[0], *by_modularity]))


def _by_eigengap(distances: Floats, spectra: list[Spectrum], seed: int) -> tuple[list[int], bool]:
    widest = {k: max(spectra, key=lambda each: each.gap(k, True)) for k in range(2, most_clusters(len(distances)) + 1)}
    gaps = {k: each.gap(k, True) for k, each in widest.items()}
    # Eigenvalues of noise also fall off fastest at the start, so a late gap counts for more than an early one.
    shortlist = sorted(gaps, key=lambda k: -gaps[k] * k**0.25)[:_SHORTLIST]
    labels = {k: k_means(widest[k], k, seed, starts=3) for k in shortlist}
    ranked = sorted(shortlist, key=lambda k: -gaps[k] * k**0.5 * silhouette(distances, labels[k]))
    if gaps[ranked[0]] > DECISIVE:
        return ranked, True
    centred = without_set_effects(distances)
    return sorted(shortlist, key=lambda k: -silhouette(centred, labels[k])), False


def _by_modularity(distances: Floats, seed: int) -> list[int]:
    """The judge's graph is wider than the one that is cut, which keeps large clusters whole."""
    evened, most = without_hubs(distances), min(len(distances) // 4, 50)
    of, judge = (
        graph_spectrum(evened, 2 * most),
        graph(evened, graph_neighbours(len(evened), max(20, len(evened) // 15))),
    )
    scores: dict[int, float] = {}
    for count in range(2, most + 1):
        scores[count] = modularity(judge, k_means(of, count, seed, starts=3))
        if count >= max(scores, key=scores.__getitem__) + 5:
            break
    return sorted(scores, key=lambda k: -scores[k])


def why_no_clusters(population: Population, gap: Gap | None, labels: Integers, count_is_given: bool) -> str | None:
    distances = population.distances
    off_diagonal = distances[~np.eye(len(distances), dtype=bool)]
    if (len(distances) > 2 and np.ptp(off_diagonal) <= 1e-6 * off_diagonal.max()) or not off_diagonal.any():
        return "all the distances are equal"
    if gap or labels.max() == 0 or _stands_apart(distances, labels):
        return None
    if count_is_given and len(labels) < _TESTED and silhouette(distances, labels) > _FAINT:
        return None  # too few sets to tell from chance, and nothing against the user's count
    return "the sets differ no more than those of one population do"


def _stands_apart(distances: Floats, labels: Integers) -> bool:
    """Whether some cluster is far tighter than it is distant. Such a one may be too small to move the gap."""
    for cluster in np.flatnonzero(np.bincount(labels) >= 2):
        own, size = labels == cluster, np.count_nonzero(labels == cluster)
        rest = distances[~own][:, ~own] + np.diag(np.full(len(own) - size, np.inf))
        usual = np.quantile(rest.min(axis=1), 0.9, method="higher") if len(rest) > 1 else 0.0
        # Among the few sets of one population, chance makes tight pairs.
        if distances[own][:, ~own].min() > (1.5 + 8 / (size - 1) ** 2) * max(distances[own][:, own].max(), usual):
            return True
    return False
