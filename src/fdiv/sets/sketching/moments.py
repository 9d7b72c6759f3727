"""Each set's mean and covariance, as vectors in which ordinary variation between sets is about normal."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fdiv._core.arrays import Floats, Integers

# Covariances are taken along this many principal directions. Their cost and their noise grow with its square.
_DIRECTIONS = 16
# Each covariance is shrunk towards the pooled one as if by this many rows, which steadies those of tiny sets.
PRIOR_ROWS = 5
# No direction's pooled variance is under these shares of the mean variance within sets and between them, so that
# whitening does not magnify rounding.
_FLOOR_WITHIN = 1e-3
_FLOOR_BETWEEN = 1e-6
# Added to a relative variance, so that a direction in which one set is flat has a moderate logarithm.
_LOG_OFFSET = 0.01


def principal_directions(pool: Floats) -> Floats:
    if pool.shape[1] <= _DIRECTIONS:
        return np.eye(pool.shape[1], dtype=pool.dtype)
    return randomized_svd(pool - pool.mean(axis=0), _DIRECTIONS, random_state=0)[2].T


def sufficient_statistics(points: Floats, directions: Floats) -> Floats:
    """Sums, sums of squares, and products along the directions. Those of a set's parts add up."""
    points = points.astype(float)
    projected = points @ directions
    sums = np.ones(len(points)) @ points
    squares = np.einsum("ij,ij->j", points, points)
    return np.concatenate([sums, squares, (projected.T @ projected).ravel()])


class Moments(NamedTuple):
    """One row for each set. Covariances are compared in the log-Euclidean metric (Arsigny et al., 2007)."""

    sizes: Integers
    means: Floats
    spreads: Floats
    whitened_means: Floats  # along the principal directions, in units of the spread within sets
    log_covariances: Floats  # the matrix logarithm of each covariance, relative to the pooled one
    pooled: Floats  # the covariance within sets

    @classmethod
    def of(cls, totals: Floats, sizes: Integers, directions: Floats, pooled: Floats | None = None) -> "Moments":
        """From each set's `sufficient_statistics`. New sets take the fitted ones' pooled covariance."""
        width, rank = directions.shape
        means, squares, products = np.split(totals / sizes[:, None], [width, 2 * width], axis=1)
        spreads = np.sqrt((squares - means**2).clip(min=0))

        rows = sizes[:, None, None]
        projected = means @ directions
        scatters = rows * (products.reshape(-1, rank, rank) - projected[:, :, None] * projected[:, None])
        if pooled is None:
            pooled = _pooled_covariance(scatters / (rows - 1), projected)
        whitening = np.linalg.cholesky(np.linalg.inv(pooled))
        relative = (whitening.T @ scatters @ whitening + PRIOR_ROWS * np.eye(rank)) / (rows - 1 + PRIOR_ROWS)
        return cls(sizes, means, spreads, projected @ whitening, _log_vectors(relative), pooled)


def _pooled_covariance(covariances: Floats, means: Floats) -> Floats:
    within = covariances.mean(axis=0)
    floor = max(_FLOOR_WITHIN * within.diagonal().mean(), _FLOOR_BETWEEN * means.var(axis=0).mean(), 1e-30)
    return within + floor * np.eye(len(within))


def _log_vectors(covariances: Floats) -> Floats:
    """Each matrix's logarithm, as a vector whose length is its Frobenius norm."""
    values, vectors = np.linalg.eigh(covariances)
    logs = vectors * np.log(values.clip(min=0) + _LOG_OFFSET)[:, None] @ vectors.mT
    rows, columns = np.triu_indices(covariances.shape[1])
    return logs[:, rows, columns] * np.where(rows == columns, 1, 2**0.5)
