"""Learners that fit a density to each sample: Gaussians, Student's t and mixtures.

Each takes the points and the training rows of the two samples, and scores every point.
"""

import numpy as np
from scipy.linalg import solve_triangular

from fdiv._arrays import Floats, Integers

_FLOOR = 1e-6


def linear(points: Floats, of_x: Integers, of_y: Integers) -> list[Floats]:
    """Gaussians with one covariance: shrunk by degrees, then diagonal with only the clear shifts kept."""
    (mean_x, x), (mean_y, y) = _centred(points[of_x]), _centred(points[of_y])
    residuals, shift, centred = np.vstack([x, y]), mean_x - mean_y, points - (mean_x + mean_y) / 2
    count, width = residuals.shape
    variances = (residuals**2).mean(axis=0) + _FLOOR
    directions = []
    for ridge in (width / count / 30, 3 * width / count):
        if width <= count:
            directions.append(np.linalg.solve(residuals.T @ residuals / count + ridge * np.eye(width), shift))
        else:
            gram = residuals @ residuals.T + count * ridge * np.eye(count)
            directions.append((shift - residuals.T @ np.linalg.solve(gram, residuals @ shift)) / ridge)
    if width > 2:
        noise = np.sqrt(variances * (1 / len(x) + 1 / len(y)))
        directions += [shift / variances, shift / variances * (np.abs(shift) > np.sqrt(2 * np.log(width)) * noise)]
    return [centred @ direction for direction in directions]


def quadratic(points: Floats, of_x: Integers, of_y: Integers, shrinkages: tuple[float, ...]) -> list[Floats]:
    """Gaussians whose covariances are pulled towards their mean."""
    fits = [_centred(points[rows]) for rows in (of_x, of_y)]
    covariances = [residuals.T @ residuals / len(residuals) for _, residuals in fits]
    shared = sum(covariances) / 2
    scores: list[Floats] = []
    for shrinkage in shrinkages:
        logs = []
        for (mean, residuals), covariance in zip(fits, covariances, strict=True):
            share = max(shrinkage, len(mean) / (len(mean) + len(residuals)))
            distances, log_volume = _mahalanobis(points, mean, (1 - share) * covariance + share * shared, share**4 / 10)
            logs.append(-distances / 2 - log_volume)
        scores.append(logs[0] - logs[1])
    return scores


def spreads(points: Floats, of_x: Integers, of_y: Integers) -> list[Floats]:
    """Independent columns that differ in spread: each by its own factor, or all by one."""
    squares = [(points - points[rows].mean(axis=0)) ** 2 for rows in (of_x, of_y)]
    of_p, of_q = (each[rows].mean(axis=0) + 2 / len(rows) for each, rows in zip(squares, (of_x, of_y), strict=True))
    by_column = (squares[1] @ (1 / of_q) - squares[0] @ (1 / of_p)) / 2
    return [by_column, (squares[1].sum(axis=1) / of_q.mean() - squares[0].sum(axis=1) / of_p.mean()) / 2]


def student(points: Floats, of_x: Integers, of_y: Integers, freedom: float = 4.0) -> list[Floats]:
    """Heavy tails with one scatter matrix, by a few steps of EM."""
    width, samples = points.shape[1], [points[of_x], points[of_y]]
    weights = [1 / (1 + (sample**2).mean(axis=1)) for sample in samples]
    for _ in range(4):
        means = [w @ sample / w.sum() for w, sample in zip(weights, samples, strict=True)]
        residuals = np.vstack([sample - mean for sample, mean in zip(samples, means, strict=True)])
        scatter = (residuals.T * np.concatenate(weights)) @ residuals / sum(w.sum() for w in weights)
        distances = [_mahalanobis(points, mean, scatter, width / len(residuals) / 30)[0] for mean in means]
        weights = [(freedom + width) / (freedom + d[rows]) for d, rows in zip(distances, (of_x, of_y), strict=True)]
    return [(freedom + width) / 2 * (np.log1p(distances[1] / freedom) - np.log1p(distances[0] / freedom))]


class Mixture:
    """A Gaussian mixture of the pooled rows. Each sample then only reweights and moves its components."""

    def __init__(self, points: Floats, count: int, order: Integers) -> None:
        # In the monomials of a point, every step of EM is two matrix products.
        self.upper = np.triu_indices(points.shape[1] + 1)
        padded = np.column_stack([np.ones(len(points)), points])
        self.monomials = padded[:, self.upper[0]] * padded[:, self.upper[1]]
        some = order[:4000]
        shares = _seeded_shares(points[some], count)
        rows = self.monomials[some]
        for _ in range(25):
            self.moments = shares @ rows
            shares = _normalised(self._coefficients(self.moments) @ rows.T)[0]

    def score(self, of_x: Integers, of_y: Integers) -> list[Floats]:
        scores: list[Floats] = []
        for own_shapes in (False, True):
            logs = []
            for sample in (of_x, of_y):
                rows, coefficients = self.monomials[sample], self._coefficients(self.moments)
                # A few rows' worth of the pooled fit keeps a component that one sample lacks well defined.
                prior = self.moments / (self.moments[:, :1] + 1e-9) * (3 if own_shapes else 0.5)
                for _ in range(6):
                    moments = _normalised(coefficients @ rows.T)[0] @ rows + prior
                    coefficients = self._coefficients(moments, None if own_shapes else self.moments)
                logs.append(_normalised(coefficients @ self.monomials.T)[1])
            scores.append(logs[0] - logs[1])
        return scores

    def _coefficients(self, moments: Floats, shapes_from: Floats | None = None) -> Floats:
        """Each component's log weight plus log density, as a combination of the monomials."""
        weights, means, covariances = self._unpacked(moments)
        precisions = np.linalg.inv(covariances if shapes_from is None else self._unpacked(shapes_from)[2])
        pulls = (precisions @ means[..., None])[..., 0]
        form = np.zeros((len(means), means.shape[1] + 1, means.shape[1] + 1))
        form[:, 1:, 1:] = -precisions * (1 - np.eye(means.shape[1]) / 2)
        form[:, 0, 1:] = pulls
        form[:, 0, 0] = (
            np.log(weights / weights.sum()) + (np.linalg.slogdet(precisions)[1] - (pulls * means).sum(1)) / 2
        )
        return form[:, *self.upper]

    def _unpacked(self, moments: Floats) -> tuple[Floats, Floats, Floats]:
        size = self.upper[0][-1] + 1
        weights, full = moments[:, 0] + 1e-9, np.empty((len(moments), size, size))
        full[:, *self.upper] = full[:, *self.upper[::-1]] = moments / weights[:, None]
        means = full[:, 0, 1:]
        floor = (1e-3 + 1 / (1 + weights))[:, None, None] * np.eye(size - 1)
        return weights, means, full[:, 1:, 1:] - means[:, :, None] * means[:, None] + floor


def _seeded_shares(points: Floats, count: int) -> Floats:
    from scipy.cluster.hierarchy import fcluster, ward

    # Ward's merging on a few hundred rows finds separate clumps more surely than one run of k-means.
    few = points[:300]
    clumps = fcluster(ward(few), count, "maxclust")
    centres = np.array([few[clumps == clump].mean(axis=0) for clump in np.unique(clumps)])
    return np.eye(len(centres))[:, (centres @ points.T - (centres**2).sum(axis=1)[:, None] / 2).argmax(axis=0)]


def _normalised(logs: Floats) -> tuple[Floats, Floats]:
    top = logs.max(axis=0)
    shares = np.exp(np.maximum(logs - top, -60))
    total = shares.sum(axis=0)
    return shares / total, top + np.log(total)


def _centred(points: Floats) -> tuple[Floats, Floats]:
    mean = points.mean(axis=0)
    return mean, points - mean


def _mahalanobis(points: Floats, mean: Floats, covariance: Floats, ridge: float) -> tuple[Floats, float]:
    factor = np.linalg.cholesky(covariance + (ridge + _FLOOR) * np.eye(len(mean)))
    whitened = (points - mean) @ solve_triangular(factor, np.eye(len(mean)), lower=True, check_finite=False).T
    return np.einsum("ij,ij->i", whitened, whitened), float(np.log(np.diag(factor)).sum())
