"""Bounds on KL between Gaussian mixtures, which has no closed form."""

import math
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, real_numbers, to_numpy
from fdiv._core.notices import InputError
from fdiv._runtime.threads import single_threaded_blas
from fdiv.densities.exact import gaussians
from fdiv.densities.exact.values import exact
from fdiv.densities.models import mixtures

_POWERS = np.array([1, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02])[:, None]


class _Mixture(NamedTuple):
    """Each covariance is a stack of blocks along its diagonal: one of d × d, or d of 1 × 1."""

    weights: Floats
    means: Floats  # components × blocks × size × 1
    factors: Floats  # components × blocks × size × size; Cholesky's

    def in_one_block(self) -> "_Mixture":
        count, width = len(self.weights), self.means[0].size
        if self.factors.shape[1] == 1:
            return self
        factors = self.factors.reshape(count, 1, width, 1) * np.eye(width)
        return _Mixture(self.weights, self.means.reshape(count, 1, width, 1), factors)


def mixture_bounds(p: Any, q: Any) -> tuple[float, float]:
    """A lower and an upper bound on KL(P‖Q) between two Gaussian mixtures, with no sampling.

    They meet for single Gaussians, in one dimension, and as components move apart. Where many components overlap they
    can lie far apart, and `monte_carlo` says more.

    Args:
        p, q: A fitted `GaussianMixture` or `BayesianGaussianMixture`; a Gaussian or a mixture of them from SciPy or
            PyTorch; or `(weights, means, covariances)`, with a matrix, a diagonal or one variance a component,
            or one matrix for all.

    Examples:
        >>> import fdiv
        >>> p = [0.5, 0.5], [[0, 0], [8, 0]], [1, 1]
        >>> q = [0.5, 0.5], [[0, 1], [8, 1]], [1, 1]
        >>> [round(bound, 2) for bound in fdiv.mixture_bounds(p, q)]
        [0.5, 0.5]

    References:
        Hershey and Olsen (2007), for the variational bounds; Kolchinsky and Tracey (2017), for those from overlaps.
    """
    p, q = _mixture(p, "p"), _mixture(q, "q")
    if (width := p.means[0].size) != q.means[0].size:
        raise InputError(f"p has {width} dimensions but q has {q.means[0].size}.")
    if p.factors.shape[1:] != q.factors.shape[1:]:
        p, q = p.in_one_block(), q.in_one_block()
    with single_threaded_blas(), np.errstate(divide="ignore", over="ignore", under="ignore"):
        (own, own_low, own_high), (cross, cross_low, cross_high) = _expected_logs(p, p), _expected_logs(p, q)
        lower = max(float(p.weights @ (own_low - cross_high)), _projected(p, q))
        between = np.maximum(0, np.diag(own)[:, None] - cross)
        upper = min(float(p.weights @ (own_high - cross_low)), _coupled(p.weights, q.weights, between))
    if width == 1 and upper - lower > 2e-6 * upper + 1e-9:
        value = exact(_on_the_line(p), _on_the_line(q))
        lower, upper = max(lower, value * (1 - 1e-6) - 1e-10), min(upper, value * (1 + 1e-6) + 1e-10)
    rounding = 1e-13 * (width + abs(upper) + float(np.abs(np.diag(own)).max()))
    return max(0.0, min(lower, upper) - rounding), max(upper, 0.0) + rounding


def _mixture(given: Any, name: str) -> _Mixture:
    weights, means, covariances = (
        real_numbers(name, to_numpy(each)).astype(float) for each in _parameters(given, name)
    )
    weights, count = weights.ravel(), weights.size
    if means.ndim == 2 and covariances.shape == means.shape[1:] * 2 and _is_tied(covariances, count, given, name):
        covariances = np.broadcast_to(covariances, (count, *covariances.shape))
    if not count or means.shape[:1] != (count,) or means.ndim > 2 or covariances.shape[:1] != (count,):
        raise InputError(f"{name} needs a weight, a mean and a covariance for each component.")
    if not all(np.isfinite(each).all() for each in (weights, means, covariances)):
        raise InputError(f"{name} has a parameter that is NaN or infinite.")
    if (weights < 0).any() or abs(weights.sum() - 1) > 1e-4:
        raise InputError(f"The weights of {name} must be probabilities that sum to 1.")
    width = means[0].size
    if covariances.shape[1:] not in ((), (width,), (width, width)):
        raise InputError(f"{name} has {width} dimensions, but covariances of shape {covariances.shape[1:]}.")
    if covariances.ndim == 3:
        blocks = covariances[:, None]
    else:
        blocks = np.broadcast_to(covariances.reshape(count, -1, 1, 1), (count, width, 1, 1))
    try:
        factors = np.linalg.cholesky(blocks)
    except np.linalg.LinAlgError:
        factors = None
    if factors is None or np.abs(blocks - blocks.mT).max() > 1e-5 * blocks.max():
        raise InputError(f"Each covariance of {name} must be symmetric and positive definite.")
    kept = weights > 0
    return _Mixture(weights[kept] / weights.sum(), means.reshape(*blocks.shape[:3], 1)[kept], factors[kept])


def _is_tied(square: Floats, count: int, given: Any, name: str) -> bool:
    """With as many components as dimensions, one shared matrix has the shape of the components' diagonals."""
    if len(square) != count or (square <= 0).any():
        return isinstance(given, tuple | list)
    if (
        isinstance(given, tuple | list)
        and count > 1
        and np.allclose(square, square.T)
        and np.linalg.eigvalsh(square)[0] > 1e-9 * square.max()
    ):
        raise InputError(
            f"The covariances of {name} may be one matrix for all, or a diagonal each. Pass a matrix each."
        )
    return False


def _parameters(given: Any, name: str) -> tuple[Any, ...]:
    if isinstance(given, tuple | list) and len(given) == 3:
        return tuple(given)
    if hasattr(given, "covariance_type"):
        if not hasattr(given, "means_"):
            raise InputError(f"{name} has not been fitted. Call its fit first.")
        fitted = mixtures.GaussianMixture.of(given)
        factors = fitted.factors
        return fitted.weights, fitted.means, factors @ factors.mT if factors.ndim == 3 else factors**2
    if type(given).__module__.startswith("torch"):
        weights = given.mixture_distribution.probs if hasattr(given, "mixture_distribution") else None
        parts = given if weights is None else given.component_distribution
        kind = type(getattr(parts, "base_dist", parts) if type(parts).__name__ == "Independent" else parts).__name__
        if kind in ("Normal", "MultivariateNormal", "LowRankMultivariateNormal") and not given.batch_shape:
            spread = to_numpy(parts.variance if kind == "Normal" else parts.covariance_matrix)
            return ([1], to_numpy(parts.mean)[None], spread[None]) if weights is None else (weights, parts.mean, spread)
    found = [gaussians.moments(each) for each in getattr(given, "components", [given])]
    if None not in found:
        return getattr(given, "weights", [1]), *zip(*filter(None, found), strict=True)
    raise InputError(
        f"{name} is a {type(given).__name__}, not one Gaussian mixture. Pass a fitted GaussianMixture, or "
        "(weights, means, covariances). For other models use fdiv.monte_carlo."
    )


def _expected_logs(p: _Mixture, q: _Mixture) -> tuple[Floats, Floats, Floats]:
    """Under each component of p: the mean log density of each of q's, and bounds on that of q as a whole."""
    from scipy.special import logsumexp

    whitening, log_weights = np.linalg.inv(q.factors), np.log(q.weights)
    log_volumes = np.log(np.diagonal(q.factors, axis1=2, axis2=3)).sum(axis=(1, 2))
    means, highs = [], []
    for centre, factor in zip(p.means, p.factors, strict=True):
        # Where this component is standard, each weighted log density of q's is level + slope·z − z·bend·z/2.
        offset, spread = whitening @ (centre - q.means), whitening @ factor
        level = log_weights - log_volumes - (offset**2).sum(axis=(1, 2, 3)) / 2
        slope, bend = -spread.mT @ offset, spread.mT @ spread
        mean = level - (spread**2).sum(axis=(1, 2, 3)) / 2
        # By Jensen's inequality on q, or on small powers of its ratio to its likeliest component.
        best = int(mean.argmax())
        moments = _log_moments(level - level[best], slope - slope[best], bend - bend[best])
        jointly = (logsumexp(moments, axis=1, keepdims=True) / _POWERS).min()
        singly = np.delete(np.logaddexp(0, moments) / _POWERS, best, axis=1).min(axis=0).sum()
        highs.append(min(mean[best] + min(jointly, singly), logsumexp(_log_moments(level, slope, bend)[0])))
        means.append(mean)
    return np.array(means) - log_weights, logsumexp(means, axis=1), np.array(highs)


def _log_moments(level: Floats, slope: Floats, bend: Floats) -> Floats:
    """log E exp(power × each quadratic) under a standard Gaussian, as powers × quadratics."""
    curvatures, axes = np.linalg.eigh(bend)
    slopes = (axes.mT @ slope).reshape(len(level), -1)
    precisions = 1 + _POWERS[..., None] * curvatures.reshape(len(level), -1)
    safe = np.maximum(precisions, 1e-6)
    logs = _POWERS * level + ((_POWERS[..., None] * slopes) ** 2 / safe - np.log(safe)).sum(axis=2) / 2
    return np.where((precisions > 1e-6).all(axis=2), logs, np.inf)


def _coupled(of_p: Floats, of_q: Floats, between: Floats) -> float:
    """Convexity bounds KL for any way of sharing Q's weights among P's components. This looks for the best."""
    from scipy.special import log_softmax, logsumexp

    log_p, log_q, best = np.log(of_p)[:, None], np.log(of_q), math.inf
    for sharpness in (1.0, 1e9):
        claims = log_p - sharpness * between
        for _ in range(100):
            offers = log_q + log_softmax(claims, axis=0) - between
            totals = logsumexp(offers, axis=1, keepdims=True)
            best = min(best, float(of_p @ (log_p - totals)[:, 0]))
            claims = log_p + offers - totals
    return best


def _projected(p: _Mixture, q: _Mixture) -> float:
    """Projecting onto a line and binning can only lower KL. The bins' masses are known exactly."""
    from scipy.linalg import eigh
    from scipy.special import log_ndtr, logsumexp

    def moments(mixture: _Mixture) -> tuple[Floats, Floats]:
        means, columns = mixture.means.reshape(len(mixture.weights), -1), mixture.factors
        mean, within = mixture.weights @ means, np.tensordot(mixture.weights, columns @ columns.mT, 1)
        within = within[0] if len(within) == 1 else np.diag(within.ravel())
        return mean, within + (mixture.weights * (means - mean).T) @ (means - mean)

    def along(mixture: _Mixture, direction: Floats) -> tuple[Floats, Floats]:
        direction = direction.reshape(mixture.means.shape[1:])
        centres = (mixture.means * direction).sum(axis=(1, 2, 3))
        return centres[:, None], np.sqrt(((mixture.factors.mT @ direction) ** 2).sum(axis=(1, 2, 3)))[:, None]

    def log_masses(weights: Floats, centres: Floats, scales: Floats, edges: Floats) -> Floats:
        z = (edges - centres) / scales
        near, far = np.where(z[:, :-1] > 0, [-z[:, :-1], -z[:, 1:]], [z[:, 1:], z[:, :-1]])
        near, far = log_ndtr(near), log_ndtr(far)
        return logsumexp(np.log(weights)[:, None] + near + np.log(-np.expm1(np.minimum(far - near, -1e-300))), axis=0)

    (mean_p, of_p), (mean_q, of_q) = moments(p), moments(q)
    ridge = 1e-9 * np.diag(np.diag(of_p + of_q))
    axes = eigh(of_p, of_p + of_q + ridge)[1]
    best = 0.0
    for direction in [axes @ (axes.T @ (mean_p - mean_q)), *axes.T[:3], *axes.T[3:][-3:]]:
        if direction.any():
            lines = along(p, direction), along(q, direction)
            centres, scales = np.concatenate(lines, axis=1)
            marks = np.unique(centres + scales * np.linspace(-4, 4, max(5, 400 // len(centres))))
            # A bin far narrower than a component would lose its mass in rounding.
            edges = np.r_[-np.inf, marks[np.diff(marks, prepend=-np.inf) > 1e-4 * scales.max()], np.inf]
            log_p, log_q = (log_masses(each.weights, *line, edges) for each, line in zip((p, q), lines, strict=True))
            best = max(best, float(np.exp(log_p) @ (log_p - log_q)) * (1 - 1e-8) - 1e-10)
    return best


def _on_the_line(mixture: _Mixture) -> Any:
    from scipy import stats

    pairs = zip(mixture.means.ravel(), mixture.factors.ravel(), strict=True)
    return stats.Mixture([stats.Normal(mu=mean, sigma=scale) for mean, scale in pairs], weights=mixture.weights)
