"""Learners that fit a Gaussian to each sample: regularised discriminant analysis (Friedman, 1989)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from fdiv._core.arrays import Floats
from fdiv.ratio.learners.base import Linear, Scorer, by_sample

# No direction varies by less than this, in units of a column's variance.
_VARIANCE_FLOOR = 1e-6
# The noise in a covariance grows with its columns over its rows. Ridges of so many times that span light to heavy.
_RIDGES = (1 / 30, 3.0)
# A covariance takes half the time in float32, which counts from so many columns. With at most so many rows for each,
# the lightest ridge is far above its rounding.
_MANY_COLUMNS, _FEW_ROWS_A_COLUMN = 200, 10


def linear(points: Floats, targets: Floats) -> Scorer:
    """With one covariance: shrunk by degrees, then diagonal, then with only the clear shifts kept."""
    rows, width = points.shape
    members = np.array([targets == 0, targets == 1])
    sizes = members.sum(axis=1)
    means = members @ points / sizes[:, None]
    shift = means[1] - means[0]
    precision = np.float32 if width >= max(_MANY_COLUMNS, rows / _FEW_ROWS_A_COLUMN) else np.float64
    residuals: Floats = points.astype(precision)
    residuals -= means.astype(precision)[targets.astype(int)]
    gram = residuals.T @ residuals if width <= rows else residuals @ residuals.T
    directions = []
    for ridge in np.multiply(_RIDGES, width / rows):
        if width <= rows:
            directions.append(_solved(gram, rows * ridge, rows * shift))
        else:
            # Woodbury's identity, which needs a matrix of only rows by rows.
            directions.append((shift - _solved(gram, rows * ridge, residuals @ shift) @ residuals) / ridge)
    if width > 2:
        variances = np.einsum("ij,ij->j", residuals, residuals) / rows + _VARIANCE_FLOOR
        # The universal threshold (Donoho and Johnstone, 1994).
        threshold = np.sqrt(2 * np.log(width) * variances * (1 / sizes).sum())
        directions += [shift / variances, np.where(np.abs(shift) > threshold, shift / variances, 0.0)]
    return Linear(np.column_stack(directions))


def _solved(gram: Floats, ridge: float, values: Floats) -> Floats:
    padded = gram.copy()
    padded[np.diag_indices(len(gram))] += ridge
    factor = cho_factor(padded.T, overwrite_a=True, check_finite=False)
    return cho_solve(factor, values.astype(gram.dtype), check_finite=False)


def _inverse(covariance: Floats) -> Floats:
    """By its Cholesky factor, in a third of the time that a general matrix takes."""
    upper = np.triu(lapack.dpotri(cho_factor(covariance, check_finite=False)[0], overwrite_c=True)[0])
    return upper + np.triu(upper, 1).T


@dataclass(frozen=True, eq=False)
class _Quadratic:
    of_products: Sequence[Floats]  # a matrix for each score
    of_values: Floats  # features by scores

    def __call__(self, points: Floats) -> Floats:
        forms = [np.einsum("ij,ij->i", points @ each, points) for each in self.of_products]
        return np.column_stack(forms) + points @ self.of_values


def quadratic(points: Floats, targets: Floats, shrinkages: Sequence[float]) -> Scorer:
    """With a covariance each, pulled towards their mean by at least these shares."""
    samples = by_sample(points, targets)
    width = points.shape[1]
    covariances = [np.atleast_2d(np.cov(each, rowvar=False, bias=True)) for each in samples]
    common = (covariances[0] + covariances[1]) / 2

    def natural_parameters(sample: Floats, covariance: Floats, least: float) -> tuple[Floats, Floats]:
        share = max(least, width / (width + len(sample)))
        # With few rows for each column even the common covariance is mostly noise, and needs a ridge.
        ridge = (share**4 / 10 + _VARIANCE_FLOOR) * np.eye(width)
        precision = _inverse((1 - share) * covariance + share * common + ridge)
        return -precision / 2, precision @ sample.mean(axis=0)

    pairs = [
        [natural_parameters(*each, least) for each in zip(samples, covariances, strict=True)] for least in shrinkages
    ]
    return _Quadratic([x[0] - y[0] for x, y in pairs], np.column_stack([x[1] - y[1] for x, y in pairs]))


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
