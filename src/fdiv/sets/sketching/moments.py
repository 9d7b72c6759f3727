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
# A change of scale in every column counts this many times more, beside its part in the matrix logarithm.
_SCALE_WEIGHT = 2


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


class Pooled(NamedTuple):
    """Within the fitted sets."""

    covariance: Floats  # along the principal directions
    variances: Floats  # of every column


class Moments(NamedTuple):
    """One row for each set. Covariances are compared in the log-Euclidean metric (Arsigny et al., 2007)."""

    sizes: Integers
    means: Floats
    spreads: Floats
    whitened_means: Floats  # along the principal directions, in units of the spread within sets
    covariances: Floats  # along them and in those units too, as vectors
    log_covariances: Floats  # their matrix logarithms, and the mean log variance of all the columns
    pooled: Pooled

    @classmethod
    def of(cls, totals: Floats, sizes: Integers, directions: Floats, pooled: Pooled | None = None) -> "Moments":
        """From each set's `sufficient_statistics`. New sets take the fitted ones' pooled covariance."""
        width, rank = directions.shape
        means, squares, products = np.split(totals / sizes[:, None], [width, 2 * width], axis=1)
        spreads = np.sqrt((squares - means**2).clip(min=0))

        rows = sizes[:, None, None]
        projected = means @ directions
        scatters = rows * (products.reshape(-1, rank, rank) - projected[:, :, None] * projected[:, None])
        if pooled is None:
            variances = np.mean(spreads**2 * (sizes / (sizes - 1))[:, None], axis=0)
            covariance = _pooled_covariance(scatters / (rows - 1), projected)
            pooled = Pooled(covariance, variances + _FLOOR_WITHIN * covariance.diagonal().mean())
        whitening = np.linalg.cholesky(np.linalg.inv(pooled.covariance))
        relative = whitening.T @ scatters @ whitening
        shrunk = (relative + PRIOR_ROWS * np.eye(rank)) / (rows - 1 + PRIOR_ROWS)
        logs = np.column_stack([_as_vectors(_logarithms(shrunk)), _log_scales(spreads, sizes, pooled.variances)])
        return cls(
            sizes, means, spreads, projected @ whitening, _as_vectors(relative / (rows - 1).clip(min=1)), logs, pooled
        )

    def at(self, sets: Integers | slice) -> "Moments":
        *by_set, pooled = self
        return Moments._make([*(np.asarray(each)[sets] for each in by_set), pooled])


def _pooled_covariance(covariances: Floats, means: Floats) -> Floats:
    within = covariances.mean(axis=0)
    floor = max(_FLOOR_WITHIN * within.diagonal().mean(), _FLOOR_BETWEEN * means.var(axis=0).mean(), 1e-30)
    return within + floor * np.eye(len(within))


def _log_scales(spreads: Floats, sizes: Integers, pooled: Floats) -> Floats:
    """Among many columns, a little more spread in each is lost in the noise of their pairs, unless it counts apart."""
    rows = sizes[:, None]
    relative = (rows * spreads**2 / pooled + PRIOR_ROWS) / (rows - 1 + PRIOR_ROWS)
    return np.sqrt(_SCALE_WEIGHT * len(pooled)) * np.log(relative + _LOG_OFFSET).mean(axis=1)


def _logarithms(covariances: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariances)
    return vectors * np.log(values.clip(min=0) + _LOG_OFFSET)[:, None] @ vectors.mT


def _as_vectors(matrices: Floats) -> Floats:
    """Each symmetric matrix as a vector whose length is its Frobenius norm."""
    rows, columns = np.triu_indices(matrices.shape[1])
    return matrices[:, rows, columns] * np.where(rows == columns, 1, 2**0.5)
