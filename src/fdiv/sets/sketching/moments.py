"""Each set's mean and covariance, as vectors in which ordinary variation between sets is about normal."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fdiv._core.arrays import Floats, Integers

# Covariances are taken along so many principal directions, and drawn towards the pooled one as if by so many rows.
_DIRECTIONS, PRIOR_ROWS = 16, 5


def principal_directions(pool: Floats) -> Floats:
    if pool.shape[1] <= _DIRECTIONS:
        return np.eye(pool.shape[1], dtype=pool.dtype)
    return randomized_svd(pool - pool.mean(axis=0), _DIRECTIONS, random_state=0)[2].T


def sums(points: Floats, directions: Floats) -> Floats:
    """All that the moments need of some rows. Those of a set's parts add up."""
    points = points.astype(float)
    along = points @ directions
    return np.concatenate(
        [np.ones(len(points)) @ points, np.einsum("ij,ij->j", points, points), (along.T @ along).ravel()]
    )


class Moments(NamedTuple):
    sizes: Integers
    means: Floats
    spreads: Floats
    places: Floats  # the means along the principal directions, in units of the spread within sets
    shapes: Floats  # the logarithm of each covariance, relative to the pooled one
    pooled: Floats

    @classmethod
    def of(cls, totals: Floats, sizes: Integers, directions: Floats, pooled: Floats | None = None) -> "Moments":
        """From each set's `sums`. New sets take the fitted ones' pooled covariance."""
        (width, count), rows = directions.shape, sizes[:, None, None]
        means, squares, products = np.split(totals / sizes[:, None], [width, 2 * width], axis=1)
        along = means @ directions
        scatters = rows * (products.reshape(-1, count, count) - along[:, :, None] * along[:, None])
        if pooled is None:
            within = (scatters / (rows - 1)).mean(axis=0)
            floor = max(1e-3 * within.diagonal().mean(), 1e-6 * along.var(axis=0).mean(), 1e-30)
            pooled = within + floor * np.eye(count)
        whitening = np.linalg.cholesky(np.linalg.inv(pooled))
        relative = (whitening.T @ scatters @ whitening + PRIOR_ROWS * np.eye(count)) / (rows - 1 + PRIOR_ROWS)
        values, vectors = np.linalg.eigh(relative)
        logs = vectors * np.log(values.clip(min=0) + 0.01)[:, None] @ vectors.transpose(0, 2, 1)
        first, second = np.triu_indices(count)
        shapes = logs[:, first, second] * np.where(first == second, 1, 2**0.5)
        return cls(sizes, means, np.sqrt((squares - means**2).clip(min=0)), along @ whitening, shapes, pooled)
