"""Learners that fit a Gaussian to each sample: regularised discriminant analysis (Friedman, 1989)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from fdiv._core.arrays import Floats
from fdiv.ratio.learners.base import Linear, Scorer, by_sample

# No direction varies by less than this, in units of a column's variance.
_VARIANCE_FLOOR = 1e-6
# The noise in a covariance grows with its columns over its rows. Ridges of so many times that span light to heavy.
_RIDGES = (1 / 30, 3.0)


def linear(points: Floats, targets: Floats) -> Scorer:
    """With one covariance: shrunk by degrees, then diagonal, then with only the clear shifts kept."""
    x, y = by_sample(points, targets)
    shift = x.mean(axis=0) - y.mean(axis=0)
    residuals = np.vstack([x - x.mean(axis=0), y - y.mean(axis=0)])
    rows, width = residuals.shape
    gram = residuals.T @ residuals if width <= rows else residuals @ residuals.T
    directions = []
    for ridge in np.multiply(_RIDGES, width / rows):
        padded = gram + rows * ridge * np.eye(len(gram))
        if width <= rows:
            directions.append(np.linalg.solve(padded, rows * shift))
        else:
            # Woodbury's identity, which needs a matrix of only rows by rows.
            directions.append((shift - residuals.T @ np.linalg.solve(padded, residuals @ shift)) / ridge)
    if width > 2:
        variances = (residuals**2).mean(axis=0) + _VARIANCE_FLOOR
        # The universal threshold (Donoho and Johnstone, 1994).
        threshold = np.sqrt(2 * np.log(width) * variances * (1 / len(x) + 1 / len(y)))
        directions += [shift / variances, np.where(np.abs(shift) > threshold, shift / variances, 0.0)]
    return Linear(np.column_stack(directions))


@dataclass(frozen=True, eq=False)
class _Gaussian:
    mean: Floats
    whitener: Floats

    @classmethod
    def of(cls, mean: Floats, covariance: Floats) -> "_Gaussian":
        identity = np.eye(len(mean))
        factor = np.linalg.cholesky(covariance + _VARIANCE_FLOOR * identity)
        return cls(mean, solve_triangular(factor, identity, lower=True, check_finite=False).T)

    def squared_distances(self, points: Floats) -> Floats:
        white = (points - self.mean) @ self.whitener
        return np.einsum("ij,ij->i", white, white)


@dataclass(frozen=True, eq=False)
class _Quadratic:
    pairs: Sequence[Sequence[_Gaussian]]  # one for x and one for y, for each score

    def __call__(self, points: Floats) -> Floats:
        return np.column_stack([y.squared_distances(points) - x.squared_distances(points) for x, y in self.pairs]) / 2


def quadratic(points: Floats, targets: Floats, shrinkages: Sequence[float]) -> Scorer:
    """With a covariance each, pulled towards their mean by at least these shares."""
    samples = by_sample(points, targets)
    width = points.shape[1]
    covariances = [np.atleast_2d(np.cov(each, rowvar=False, bias=True)) for each in samples]
    common = (covariances[0] + covariances[1]) / 2

    def shrunk(sample: Floats, covariance: Floats, least: float) -> _Gaussian:
        share = max(least, width / (width + len(sample)))
        # With few rows for each column even the common covariance is mostly noise, and needs a ridge.
        ridge = share**4 / 10 * np.eye(width)
        return _Gaussian.of(sample.mean(axis=0), (1 - share) * covariance + share * common + ridge)

    return _Quadratic(
        [[shrunk(*each, least) for each in zip(samples, covariances, strict=True)] for least in shrinkages]
    )


@dataclass(frozen=True, eq=False)
class _DiagonalQuadratic:
    of_squares: Floats
    of_values: Floats

    def __call__(self, points: Floats) -> Floats:
        return points**2 @ self.of_squares + points @ self.of_values


def spreads(points: Floats, targets: Floats) -> Scorer:
    """With independent columns that differ in spread: each by its own factor, or all by one."""

    def natural_parameters(sample: Floats) -> tuple[Floats, Floats]:
        # Two rows' worth of variance keeps a column that is constant in one sample finite.
        variances = sample.var(axis=0) + 2 / len(sample)
        precisions = np.column_stack([1 / variances, np.full(len(variances), 1 / variances.mean())])
        return -precisions / 2, precisions * sample.mean(axis=0)[:, None]

    of_x, of_y = map(natural_parameters, by_sample(points, targets))
    return _DiagonalQuadratic(of_x[0] - of_y[0], of_x[1] - of_y[1])
