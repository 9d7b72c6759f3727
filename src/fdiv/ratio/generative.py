"""Learners that fit a density to each sample: Gaussians, Student's t and mixtures."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from fdiv._core.arrays import Floats
from fdiv.ratio.logistic import Scorer, with_intercept

_FLOOR = 1e-6


def linear(points: Floats, targets: Floats) -> Scorer:
    """Gaussians with one covariance: shrunk by degrees, then diagonal with only the clear shifts kept."""
    (mean_x, x), (mean_y, y) = map(_centred, _samples(points, targets))
    residuals, shift = np.vstack([x, y]), mean_x - mean_y
    count, width = residuals.shape
    variances = (residuals**2).mean(axis=0) + _FLOOR
    gram, directions = residuals.T @ residuals if width <= count else residuals @ residuals.T, []
    for ridge in (width / count / 30, 3 * width / count):
        padded = gram + count * ridge * np.eye(len(gram))
        if width <= count:
            directions.append(np.linalg.solve(padded, count * shift))
        else:
            directions.append((shift - residuals.T @ np.linalg.solve(padded, residuals @ shift)) / ridge)
    if width > 2:
        noise = np.sqrt(variances * (1 / len(x) + 1 / len(y)))
        directions += [shift / variances, shift / variances * (np.abs(shift) > np.sqrt(2 * np.log(width)) * noise)]
    return lambda rows: list(np.array(directions) @ rows.T)


def quadratic(points: Floats, targets: Floats, shrinkages: tuple[float, ...]) -> Scorer:
    """Gaussians whose covariances are pulled towards their mean."""
    fits = [_centred(sample) for sample in _samples(points, targets)]
    covariances = [residuals.T @ residuals / len(residuals) for _, residuals in fits]
    pairs = []
    for shrinkage in shrinkages:
        pair = []
        for (mean, residuals), covariance in zip(fits, covariances, strict=True):
            share = max(shrinkage, len(mean) / (len(mean) + len(residuals)))
            pair.append(_mahalanobis(mean, (1 - share) * covariance + share * sum(covariances) / 2, share**4 / 10))
        pairs.append(pair)
    return lambda rows: [(to_y(rows) - to_x(rows)) / 2 for to_x, to_y in pairs]


def spreads(points: Floats, targets: Floats) -> Scorer:
    """Independent columns that differ in spread: each by its own factor, or all by one."""
    (mean_x, of_x), (mean_y, of_y) = ((s.mean(axis=0), s.var(axis=0) + 2 / len(s)) for s in _samples(points, targets))
    to_x, to_y = (np.array([1 / each, np.full(len(each), 1 / each.mean())]) for each in (of_x, of_y))
    return lambda rows: list((to_y - to_x) / 2 @ (rows**2).T + (to_x * mean_x - to_y * mean_y) @ rows.T)


def student(points: Floats, targets: Floats, freedom: float = 4.0) -> Scorer:
    """Heavy tails with one scatter matrix, by a few steps of EM."""
    width, samples = points.shape[1], _samples(points, targets)
    weights = [1 / (1 + (sample**2).mean(axis=1)) for sample in samples]
    for _ in range(4):
        means = [w @ sample / w.sum() for w, sample in zip(weights, samples, strict=True)]
        residuals = np.vstack([sample - mean for sample, mean in zip(samples, means, strict=True)])
        scatter = (residuals.T * np.concatenate(weights)) @ residuals / sum(w.sum() for w in weights)
        to_x, to_y = (_mahalanobis(mean, scatter, width / len(residuals) / 30) for mean in means)
        weights = [(freedom + width) / (freedom + to(rows)) for to, rows in zip((to_x, to_y), samples, strict=True)]
    return lambda rows: [(freedom + width) / 2 * (np.log1p(to_y(rows) / freedom) - np.log1p(to_x(rows) / freedom))]


def monomials(points: Floats) -> Floats:
    """Those of degree 0 to 2. In them, every step of EM for a Gaussian mixture is two matrix products."""
    padded, (first, second) = with_intercept(points), np.triu_indices(points.shape[1] + 1)
    return padded[:, first] * padded[:, second]


class Mixture:
    """A Gaussian mixture of the pooled rows, in random order. Each sample only reweights and moves its components."""

    def __init__(self, points: Floats, count: int) -> None:
        self.upper = np.triu_indices(points.shape[1] + 1)
        shares, rows = _seeded_shares(points[:4000], count), monomials(points[:4000])
        for _ in range(25):
            self.moments = shares @ rows
            shares = _normalised(self._coefficients(self.moments) @ rows.T)[0]

    def shares(self, points: Floats) -> Floats:
        """Components by rows."""
        return _normalised(self._coefficients(self.moments) @ monomials(points).T)[0]

    def fit(self, features: Floats, targets: Floats) -> Scorer:
        """To `monomials`."""

        def adapted(rows: Floats, own_shapes: bool) -> Floats:
            coefficients = self._coefficients(self.moments)
            # A few rows' worth of the pooled fit keeps a component that one sample lacks well defined.
            prior = self.moments / (self.moments[:, :1] + 1e-9) * (3 if own_shapes else 0.5)
            for _ in range(6):
                moments = _normalised(coefficients @ rows.T)[0] @ rows + prior
                coefficients = self._coefficients(moments, None if own_shapes else self.moments)
            return coefficients

        pairs = [[adapted(rows, own_shapes) for rows in _samples(features, targets)] for own_shapes in (False, True)]
        return lambda rows: [_normalised(p @ rows.T)[1] - _normalised(q @ rows.T)[1] for p, q in pairs]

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


def _samples(points: Floats, targets: Floats) -> list[Floats]:
    return [points[targets == 1], points[targets == 0]]


def _mahalanobis(mean: Floats, covariance: Floats, ridge: float) -> Callable[[Floats], Floats]:
    """Squared distances from the mean."""
    factor = np.linalg.cholesky(covariance + (ridge + _FLOOR) * np.eye(len(mean)))
    whitener = solve_triangular(factor, np.eye(len(mean)), lower=True, check_finite=False).T
    return lambda rows: np.einsum("ij,ij->i", *[(rows - mean) @ whitener] * 2)
