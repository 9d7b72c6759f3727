"""The normalised Gaussian affinity of a distance matrix, and its leading eigenvectors at each width."""

from typing import NamedTuple

import numpy as np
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

    def gap(self, k: int, above_noise: bool = False) -> float:
        """The relative eigengap. The absolute one favours widths so narrow that the graph falls apart."""
        following = self.values[k] if k < len(self.values) else 0.0
        floor = self.noise if above_noise else _ZERO
        return max(0.0, 1 - max(following, floor) / max(self.values[k - 1], _ZERO))

    def embedding(self, k: int) -> Floats:
        """The rows of the first k eigenvectors, at unit length."""
        # Eigenvectors of the null space are arbitrary, and would part identical sets.
        vectors = self.vectors[:, :k] * (np.abs(self.values[:k]) > _ZERO)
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


def _decomposed(matrix: Floats, width: float, count: int) -> Spectrum:
    """The `count` leading eigenpairs of D^(−½) A D^(−½). Overwrites the affinity A."""
    scale = matrix.sum(axis=1) ** -0.5
    matrix *= scale
    matrix *= scale[:, None]
    if len(matrix) <= max(_DENSE, 4 * count):
        values, vectors = np.linalg.eigh(matrix)
    else:
        # Unlike Lanczos, a block method finds every copy of the repeated eigenvalue of separate groups.
        basis = randomized_range_finder(matrix, size=count + 20, n_iter=4, random_state=0)
        values, rotation = np.linalg.eigh(basis.T @ matrix @ basis)
        vectors = basis @ rotation
    return Spectrum(float(width), values[::-1][:count], vectors[:, ::-1][:, :count].copy(), max(-values[0], _ZERO))
