"""Bounds on KL between Gaussian mixtures, which has no closed form."""

import math
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv._runtime.threads import single_threaded_blas
from fdiv.densities.exact.mixture_inputs import Mixture, as_mixture
from fdiv.densities.exact.values import exact

# Jensen's inequality gives a bound for any power of a density ratio, and the best of these is taken.
_POWERS = np.array([1, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02])[:, None]
# Under this precision a Gaussian integral is taken to diverge.
_LEAST_PRECISION = 1e-6
# Every choice below gives a true bound. They trade time for tightness.
_COUPLING_STEPS = 100
_EXTREME_AXES = 3
_CUTS, _LEAST_CUTS_EACH, _CUT_DEVIATIONS = 400, 5, 4
_RIDGE = 1e-9
# A bin far narrower than a component would lose its mass in rounding.
_NARROWEST_BIN = 1e-4
# Each bound gives way by the error of what it rests on: quadrature, binned masses, or closed forms.
_QUADRATURE_ERROR, _BINNING_ERROR, _ABSOLUTE_ERROR = 1e-6, 1e-8, 1e-10
_ROUNDING = 1e-13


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
    p, q = as_mixture(p, "p"), as_mixture(q, "q")
    if p.width != q.width:
        raise InputError(f"p has {p.width} dimensions but q has {q.width}.")
    if p.factors.shape[1:] != q.factors.shape[1:]:
        p, q = p.in_one_block(), q.in_one_block()

    # KL is E log p − E log q, both under P.
    with single_threaded_blas(), np.errstate(divide="ignore", over="ignore", under="ignore"):
        own = _expected_logs(p, p)
        cross = _expected_logs(p, q)
        negative_entropies = np.diag(own.of_components)
        component_kls = np.maximum(0, negative_entropies[:, None] - cross.of_components)
        lower = max(float(p.weights @ (own.low - cross.high)), _projection_bound(p, q))
        upper = min(float(p.weights @ (own.high - cross.low)), _coupling_bound(p.weights, q.weights, component_kls))

    if p.width == 1 and upper - lower > 2 * _QUADRATURE_ERROR * upper + 10 * _ABSOLUTE_ERROR:
        value = exact(_as_scipy(p), _as_scipy(q))
        lower = max(lower, value * (1 - _QUADRATURE_ERROR) - _ABSOLUTE_ERROR)
        upper = min(upper, value * (1 + _QUADRATURE_ERROR) + _ABSOLUTE_ERROR)
    rounding = _ROUNDING * (p.width + abs(upper) + float(np.abs(negative_entropies).max()))
    return max(0.0, min(lower, upper) - rounding), max(upper, 0.0) + rounding


class _ExpectedLogs(NamedTuple):
    """Means of a mixture's log density, less a constant, with a row for each component that they are taken under."""

    of_components: Floats  # exact, with a column for each of the mixture's own
    low: Floats  # bounds, for the mixture as a whole
    high: Floats


def _expected_logs(p: Mixture, q: Mixture) -> _ExpectedLogs:
    """Of q, under the components of p."""
    from scipy.special import logsumexp

    whitening = np.linalg.inv(q.factors)
    log_weights = np.log(q.weights)
    log_volumes = np.log(np.diagonal(q.factors, axis1=2, axis2=3)).sum(axis=(1, 2))
    means, highs = [], []
    for centre, factor in zip(p.means, p.factors, strict=True):
        # Where this component is standard, each weighted log density of q's is level + slope·z − z·curvature·z/2.
        offset = whitening @ (centre - q.means)
        spread = whitening @ factor
        level = log_weights - log_volumes - (offset**2).sum(axis=(1, 2, 3)) / 2
        slope = -spread.mT @ offset
        curvature = spread.mT @ spread
        mean = level - (spread**2).sum(axis=(1, 2, 3)) / 2
        means.append(mean)

        # By Jensen's inequality on q, or on small powers of its ratio to its likeliest component.
        on_q = logsumexp(_log_moments(level, slope, curvature)[0])
        best = int(mean.argmax())
        moments = _log_moments(level - level[best], slope - slope[best], curvature - curvature[best])
        jointly = (logsumexp(moments, axis=1, keepdims=True) / _POWERS).min()
        singly = np.delete(np.logaddexp(0, moments) / _POWERS, best, axis=1).min(axis=0).sum()
        highs.append(min(mean[best] + min(jointly, singly), on_q))
    return _ExpectedLogs(np.array(means) - log_weights, logsumexp(means, axis=1), np.array(highs))


def _log_moments(level: Floats, slope: Floats, curvature: Floats) -> Floats:
    """log E exp(power × each quadratic) under a standard Gaussian, as powers × quadratics."""
    eigenvalues, axes = np.linalg.eigh(curvature)
    slopes = (axes.mT @ slope).reshape(len(level), -1)
    precisions = 1 + _POWERS[..., None] * eigenvalues.reshape(len(level), -1)
    safe = np.maximum(precisions, _LEAST_PRECISION)
    logs = _POWERS * level + ((_POWERS[..., None] * slopes) ** 2 / safe - np.log(safe)).sum(axis=2) / 2
    return np.where((precisions > _LEAST_PRECISION).all(axis=2), logs, np.inf)


def _coupling_bound(weights_p: Floats, weights_q: Floats, component_kls: Floats) -> float:
    """Hershey and Olsen's variational upper bound, by their alternating updates of φ and ψ.

    Convexity bounds KL for any way φ of splitting P's weights among Q's components, and ψ of Q's among P's.
    """
    from scipy.special import log_softmax, logsumexp

    log_p = np.log(weights_p)[:, None]
    log_q = np.log(weights_q)
    best = math.inf
    # One start is soft, and one gives each of Q's components to its nearest.
    for sharpness in (1.0, 1e9):
        log_phi = log_p - sharpness * component_kls
        for _ in range(_COUPLING_STEPS):
            log_psi = log_q + log_softmax(log_phi, axis=0)
            discounted = log_psi - component_kls
            totals = logsumexp(discounted, axis=1, keepdims=True)
            best = min(best, float(weights_p @ (log_p - totals)[:, 0]))
            log_phi = log_p + discounted - totals
    return best


def _projection_bound(p: Mixture, q: Mixture) -> float:
    """Projecting onto a line and binning can only lower KL. The bins' masses are known exactly."""
    best = 0.0
    for direction in _directions(p, q):
        line_p, line_q = p.along(direction), q.along(direction)
        centres, scales = np.concatenate([line_p, line_q], axis=1)
        deviations = np.linspace(-_CUT_DEVIATIONS, _CUT_DEVIATIONS, max(_LEAST_CUTS_EACH, _CUTS // len(centres)))
        cuts = np.unique(centres + scales * deviations)
        cuts = cuts[np.diff(cuts, prepend=-np.inf) > _NARROWEST_BIN * scales.max()]
        edges = np.r_[-np.inf, cuts, np.inf]
        log_p = _log_bin_masses(p.weights, *line_p, edges)
        log_q = _log_bin_masses(q.weights, *line_q, edges)
        binned = float(np.exp(log_p) @ (log_p - log_q))
        best = max(best, binned * (1 - _BINNING_ERROR) - _ABSOLUTE_ERROR)
    return best


def _directions(p: Mixture, q: Mixture) -> list[Floats]:
    """Fisher's discriminant, and the axes along which the variances differ most."""
    from scipy.linalg import eigh

    mean_p, cov_p = p.moments()
    mean_q, cov_q = q.moments()
    pooled = cov_p + cov_q
    _, axes = eigh(cov_p, pooled + _RIDGE * np.diag(np.diag(pooled)))
    discriminant = axes @ (axes.T @ (mean_p - mean_q))
    narrowest = axes.T[:_EXTREME_AXES]
    widest = axes.T[_EXTREME_AXES:][-_EXTREME_AXES:]
    return [direction for direction in (discriminant, *narrowest, *widest) if direction.any()]


def _log_bin_masses(weights: Floats, centres: Floats, scales: Floats, edges: Floats) -> Floats:
    from scipy.special import log_ndtr, logsumexp

    z = (edges - centres) / scales
    left, right = z[:, :-1], z[:, 1:]
    # A bin above the mean is mirrored into the lower tail, where log Φ is accurate.
    larger, smaller = log_ndtr(np.where(left > 0, [-left, -right], [right, left]))
    log_share = np.log(-np.expm1(np.minimum(smaller - larger, -1e-300)))
    return logsumexp(np.log(weights)[:, None] + larger + log_share, axis=0)


def _as_scipy(mixture: Mixture) -> Any:
    from scipy import stats

    pairs = zip(mixture.means.ravel(), mixture.factors.ravel(), strict=True)
    return stats.Mixture([stats.Normal(mu=mean, sigma=scale) for mean, scale in pairs], weights=mixture.weights)
