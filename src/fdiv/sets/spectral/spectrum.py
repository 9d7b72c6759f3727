"""Affinities made from a distance matrix, and their leading eigenvectors (Ng, Jordan and Weiss, 2001)."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, softmax
from sklearn.utils.extmath import randomized_range_finder

from fdiv._core.arrays import Floats
from fdiv.sets.spectral.centring import double_centred

# Up to this many sets every eigenvalue is computed; beyond, only a subspace that holds the leading ones.
_DENSE = 800
# Eigenvalues under this are rounding noise.
_ZERO = 1e-9
# Each candidate width costs one decomposition.
_MOST_WIDTHS = 16
# Affinities stop falling at this many widths, clear of subnormal numbers, which are slow.
_FARTHEST_WIDTHS = 25.0
# Each set's effective number of neighbours in the graph. More break fewer clusters up, and hide smaller ones.
_PERPLEXITY = 8
# Its weights are taken on this many times as many nearest sets, beyond which they are negligible.
_CANDIDATES_PER_NEIGHBOUR = 8
# Links are mostly mutual, so that a set on the edge of a cluster does not tie it to the next. These small weights of
# one-sided links, and of every pair, keep the graph connected.
_ONE_SIDED = 0.15
_EVERY_PAIR = 1e-4
# The steps of a diffusion map (Coifman and Lafon, 2006). More would damp the later eigenvectors more.
_DIFFUSION_STEPS = 4


class Spectrum(NamedTuple):
    width: float
    values: Floats  # decreasing
    vectors: Floats
    noise: float  # the size of the most negative eigenvalue, which only noise in the distances can produce
    diffuses: bool = False  # whether the embedding is a diffusion map

    def gap(self, k: int, above_noise: bool = False) -> float:
        """The relative eigengap. The absolute one favours widths so narrow that the graph falls apart."""
        following = self.values[k] if k < len(self.values) else 0.0
        floor = self.noise if above_noise else _ZERO
        return max(0.0, 1 - max(following, floor) / max(self.values[k - 1], _ZERO))

    def embedding(self, k: int) -> Floats:
        """The rows of the first k eigenvectors, at unit length."""
        if self.diffuses:
            # Without a gap at k, the next vectors tell almost as much.
            vectors = (self.vectors * self.values.clip(min=0) ** _DIFFUSION_STEPS)[:, : k + k // 2]
        else:
            # Eigenvectors of the null space are arbitrary, and would part identical sets.
            vectors = np.where(np.abs(self.values[:k]) > _ZERO, self.vectors[:, :k], 0.0)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(float).tiny)


def affinity(distances: Floats, width: float) -> Floats:
    return np.exp(-0.5 * np.minimum(distances / width, _FARTHEST_WIDTHS) ** 2)


def candidate_widths(distances: Floats) -> Floats:
    """From among the nearest pairs to past the typical one, in steps of about √2."""
    positive = distances[distances > 0]
    if positive.size == 0:
        return np.ones(1)
    near, median, far = np.quantile(positive, [0.1, 0.5, 0.99])
    low = min(near, median / 10)
    high = max(1.6 * median, far / 4)
    return np.geomspace(low, high, min(_MOST_WIDTHS, round(2 * np.log2(high / low)) + 1))


def spectrum(distances: Floats, width: float, count: int) -> Spectrum:
    return _decomposed(affinity(distances, width), width, count)


def perplexity_graph(distances: Floats, perplexity: float) -> Floats:
    """An affinity in which each set has a width of its own, which gives it that many neighbours in effect.

    The perplexity is the exponential of the entropy of a set's weights (Hinton and Roweis, 2002).
    """
    to_others = distances + np.diag(np.full(len(distances), np.inf))
    candidates = min(len(distances) - 1, round(_CANDIDATES_PER_NEIGHBOUR * perplexity))
    nearest = np.argsort(to_others, axis=1, kind="stable")[:, :candidates]
    directed = np.zeros(distances.shape)
    weights = _weights_of_perplexity(np.take_along_axis(to_others, nearest, axis=1), perplexity)
    np.put_along_axis(directed, nearest, weights, axis=1)
    one_sided = _ONE_SIDED * (directed + directed.T)
    mutual = (1 - 2 * _ONE_SIDED) * np.sqrt(directed * directed.T)
    return one_sided + mutual + _EVERY_PAIR / len(distances)


def _weights_of_perplexity(sorted_distances: Floats, perplexity: float) -> Floats:
    """A softmax of each row, whose rate is found by bisection between e⁻¹⁶ and e¹⁶."""
    excess = (sorted_distances - sorted_distances[:, :1]) / (np.ptp(sorted_distances) or 1.0)
    log_rate = np.zeros((len(excess), 1))
    for step in 8 / 2 ** np.arange(14):
        # The cap keeps products of two weights clear of subnormal numbers.
        weights = softmax(-np.minimum(np.exp(log_rate) * excess, 200), axis=1)
        too_wide = entr(weights).sum(axis=1, keepdims=True) > np.log(perplexity)
        log_rate += np.where(too_wide, step, -step)
    return weights


def neighbour_graph(distances: Floats, centres: bool = False) -> Floats:
    """`centres` adds the links that each set would have if none were near to, or far from, all the others."""
    perplexity = perplexity_for(len(distances))
    graph = perplexity_graph(distances, perplexity)
    return graph + perplexity_graph(double_centred(distances), perplexity) if centres else graph


def neighbour_spectrum(distances: Floats, count: int, centres: bool = False) -> Spectrum:
    # A sparse graph's leading eigenvalues lie close together, so they take many steps to part.
    found = _decomposed(neighbour_graph(distances, centres), perplexity_for(len(distances)), count, power_steps=30)
    return found._replace(diffuses=True)


def perplexity_for(sets: int, most: int = _PERPLEXITY) -> float:
    """No more than a quarter of the sets are neighbours, or the graph could show no clusters; and more than one."""
    return max(1.5, min(most, sets / 4))


def classical_scaling(squared: Floats, count: int) -> tuple[Floats, float]:
    """Points with these squared distances, as nearly as `count` columns allow (Torgerson, 1952).

    The number is the share of the whole variation that no points could have, since the distances are not Euclidean.
    """
    means = squared.mean(axis=0)
    gram = (means + means[:, None] - means.mean() - squared) / 2
    values, vectors = _eigenpairs(gram, count, power_steps=7)
    axes = vectors[:, ::-1][:, :count]
    # An eigenvector's sign is arbitrary, so its largest entry is made positive.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    points = axes * np.sqrt(values[::-1][:count].clip(min=0))
    non_euclidean = -values.clip(max=0).sum() / (np.abs(values).sum() or 1.0)
    return np.pad(points, [(0, 0), (0, count - points.shape[1])]), float(non_euclidean)


def _eigenpairs(matrix: Floats, count: int, power_steps: int) -> tuple[Floats, Floats]:
    """Increasing, and with at least the `count` leading ones."""
    if len(matrix) <= max(_DENSE, 4 * count):
        return np.linalg.eigh(matrix)
    # Unlike Lanczos, a block method finds every copy of the repeated eigenvalue of separate groups.
    basis = randomized_range_finder(matrix, size=count + 20, n_iter=power_steps, random_state=0)
    values, rotation = np.linalg.eigh(basis.T @ matrix @ basis)
    return values, basis @ rotation


def _decomposed(matrix: Floats, width: float, count: int, power_steps: int = 4) -> Spectrum:
    """The `count` leading eigenpairs of D^(−½) A D^(−½). Overwrites the affinity A."""
    scale = matrix.sum(axis=1) ** -0.5
    matrix *= scale
    matrix *= scale[:, None]
    values, vectors = _eigenpairs(matrix, count, power_steps)
    return Spectrum(float(width), values[::-1][:count], vectors[:, ::-1][:, :count].copy(), max(-values[0], _ZERO))
