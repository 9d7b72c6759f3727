"""Affinities made from a distance matrix, and their leading eigenvectors."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, softmax
from sklearn.utils.extmath import randomized_range_finder

from fdiv._core.arrays import Floats

# Up to this many sets every eigenvalue is computed; beyond, only a subspace that holds the leading ones.
_DENSE = 800
# Eigenvalues under this are rounding noise.
_ZERO = 1e-9
_MOST_WIDTHS = 16
# The width of the affinity by rank.
_NEIGHBOURS = 4.2


class Spectrum(NamedTuple):
    width: float
    values: Floats  # decreasing
    vectors: Floats
    noise: float  # the size of the most negative eigenvalue, which only noise in the distances can produce
    diffuses: bool = False

    def gap(self, k: int, above_noise: bool = False) -> float:
        """The relative eigengap. The absolute one favours widths so narrow that the graph falls apart."""
        following = self.values[k] if k < len(self.values) else 0.0
        floor = self.noise if above_noise else _ZERO
        return max(0.0, 1 - max(following, floor) / max(self.values[k - 1], _ZERO))

    def embedding(self, k: int) -> Floats:
        """The rows of the first k eigenvectors, at unit length."""
        # Eigenvectors of the null space are arbitrary, and would part identical sets.
        vectors = self.vectors[:, :k] * (np.abs(self.values[:k]) > _ZERO)
        if self.diffuses:
            # Where a random walk is after four steps. Without a gap at k, the next vectors tell almost as much.
            vectors = (self.vectors * self.values.clip(min=0) ** 4)[:, : k + k // 2]
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(float).tiny)


def affinity(distances: Floats, width: float) -> Floats:
    # The cut at 25 widths keeps clear of subnormal numbers, which are slow.
    return np.exp(-0.5 * np.minimum(distances / width, 25.0) ** 2)


def candidate_widths(distances: Floats) -> Floats:
    """From among the nearest pairs to past the typical one, in steps of about √2."""
    positive = distances[distances > 0]
    if positive.size == 0:
        return np.ones(1)
    near, median, far = np.quantile(positive, [0.1, 0.5, 0.99])
    low, high = min(near, median / 10), max(1.6 * median, far / 4)
    return np.geomspace(low, high, min(_MOST_WIDTHS, round(2 * np.log2(high / low)) + 1))


def spectrum(distances: Floats, width: float, count: int) -> Spectrum:
    return _decomposed(affinity(distances, width), width, count)


def neighbour_spectrum(distances: Floats, count: int) -> Spectrum:
    """For an affinity by rank, in which every set has as many neighbours, whatever the size of its cluster."""
    from scipy.stats import rankdata

    near = affinity(rankdata(distances, axis=1) - 1, _NEIGHBOURS)
    matrix = np.sqrt(near * near.T) + (near + near.T) / 20
    np.fill_diagonal(matrix, 1.0)
    return _decomposed(matrix, _NEIGHBOURS, count)


def graph(distances: Floats, neighbours: float) -> Floats:
    """An affinity in which each set has a width of its own, which gives it that many neighbours in effect.

    The effective number is the exponential of the entropy of its weights (Hinton and Roweis, 2002).
    """
    excess = distances + np.diag(np.full(len(distances), np.inf))
    nearest = np.argsort(excess, axis=1, kind="stable")[:, : min(len(excess) - 1, round(8 * neighbours))]
    excess = np.take_along_axis(excess, nearest, axis=1)
    excess = (excess - excess[:, :1]) / (np.ptp(excess) or 1.0)
    log_rate = np.zeros((len(excess), 1))
    for step in 8 / 2 ** np.arange(14):
        exponents = np.minimum(np.exp(log_rate) * excess, 200)
        weights = softmax(-exponents, axis=1)
        log_rate += np.where(entr(weights).sum(axis=1, keepdims=True) > np.log(neighbours), step, -step)
    chances = np.zeros(distances.shape)
    np.put_along_axis(chances, nearest, weights, axis=1)
    # Mostly mutual links, so that a set on the edge of a cluster does not tie it to the next.
    return 0.15 * (chances + chances.T) + 0.7 * np.sqrt(chances * chances.T) + 1e-4 / len(chances)


def graph_spectrum(distances: Floats, count: int) -> Spectrum:
    neighbours = graph_neighbours(len(distances))
    return _decomposed(graph(distances, neighbours), neighbours, count, steps=30)._replace(diffuses=True)


def graph_neighbours(sets: int, most: int = 8) -> float:
    return max(1.5, min(most, sets / 4))


def coordinates(squared: Floats, count: int) -> tuple[Floats, float]:
    """Points with these squared distances, as nearly as `count` columns allow (classical scaling).

    The number is the share of the whole variation that no points could have, since the distances are not Euclidean.
    """
    means = squared.mean(axis=0)
    values, vectors = _eigenpairs((means + means[:, None] - means.mean() - squared) / 2, count, steps=7)
    leading = vectors[:, ::-1][:, :count]
    leading = leading * np.sign(leading[np.abs(leading).argmax(axis=0), np.arange(leading.shape[1])])
    points = np.pad(leading * np.sqrt(values[::-1][:count].clip(min=0)), [(0, 0), (0, count - leading.shape[1])])
    return points, float(-values.clip(max=0).sum() / (np.abs(values).sum() or 1.0))


def _eigenpairs(matrix: Floats, count: int, steps: int) -> tuple[Floats, Floats]:
    """Increasing, and with at least the `count` leading ones."""
    if len(matrix) <= max(_DENSE, 4 * count):
        return np.linalg.eigh(matrix)
    # Unlike Lanczos, a block method finds every copy of the repeated eigenvalue of separate groups.
    basis = randomized_range_finder(matrix, size=count + 20, n_iter=steps, random_state=0)
    values, rotation = np.linalg.eigh(basis.T @ matrix @ basis)
    return values, basis @ rotation


def _decomposed(matrix: Floats, width: float, count: int, steps: int = 4) -> Spectrum:
    """The `count` leading eigenpairs of D^(−½) A D^(−½). Overwrites the affinity A."""
    scale = matrix.sum(axis=1) ** -0.5
    matrix *= scale
    matrix *= scale[:, None]
    values, vectors = _eigenpairs(matrix, count, steps)
    return Spectrum(float(width), values[::-1][:count], vectors[:, ::-1][:, :count].copy(), max(-values[0], _ZERO))
