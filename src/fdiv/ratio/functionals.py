"""From held-out log ratios to a divergence and its standard error."""

import math
from collections.abc import Callable

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.ratio.logistic import with_intercept
from fdiv.ratio.stack import Scores
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import integral_of
from fdiv.theory.weights import log_prior, prior_of

_STEP = 1e-4
# The step by which scores are spread out, to see how the value depends on their variance.
_SPREAD = 0.3
# The share of the learners' noise that is added back. Stacking and calibration already make up for the rest.
_ADDED_BACK = 0.6
# Choosing among learners acts like a few more parameters, each of which adds a χ² even when P = Q.
_CHOICES = 3.0


def detection_limit(divergence: Divergence, n: int, m: int, width: int) -> float:
    """About the largest difference that the learners can miss: that of a shift which is just lost in noise."""
    shift = math.sqrt((10 + 4 * math.sqrt(width)) * (1 / n + 1 / m))
    z = np.linspace(-8, 8 + shift, 400)
    terms = integral_of(divergence).integrand(-(z**2) / 2, -((z - shift) ** 2) / 2)
    return float(np.trapezoid(terms, z)) / math.sqrt(2 * math.pi)


def value_and_error(scores: Scores, divergence: Divergence) -> tuple[float, float]:
    plain, s, is_x = integral_of(divergence), scores.log_ratio, scores.targets == 1
    n, m = int(is_x.sum()), int((~is_x).sum())
    offset = math.log(n / m)

    def pooled(s: Floats) -> Floats:
        """Each row's part of the integral, as a draw from the pooled distribution."""
        return plain.integrand(log_prior(s + offset) - math.log(n), log_prior(-s - offset) - math.log(m))

    chances = prior_of(s + offset)
    variances, residuals = chances * (1 - chances), scores.targets - chances
    if _has_linear_slopes(plain):
        # The held-out risk under the divergence's own loss, which errors in the scores can only lower.
        in_p, in_q = _slopes(plain, s)
        influence = np.where(is_x, in_p / n, in_q / m)
        value = influence.sum()
    else:
        # That risk has terms like eˢ, which one row can swamp. Calibrated scores can be plugged in instead.
        terms, line = pooled(s), with_intercept(s)
        gradient = line.T @ (pooled(s + _STEP) - pooled(s - _STEP)) / (2 * _STEP)
        pull = np.linalg.lstsq((line.T * variances) @ line, gradient)[0]
        value, influence = terms.sum(), terms + line @ pull * residuals

    if not s.any():
        # Rounding aside, scores of 0 say that P = Q.
        value = 0.0
    influence -= np.where(is_x, influence[is_x].mean(), influence[~is_x].mean())
    noise = math.sqrt((np.bincount(scores.groups, influence) ** 2).sum())

    # Noise in the learners hides part of the true log ratio. Its variance shows in how much better they fit rows
    # that they have seen, and the divergence's sensitivity to it in how the value grows as the scores spread.
    hidden = max(0.0, float(residuals @ scores.optimism / variances.sum()))
    sensitivity = float((_spread_out(pooled, s, offset) - pooled(s)).sum()) / _SPREAD**2
    correction = min(_ADDED_BACK * min(hidden, 1.0) * sensitivity, max(value, 0.0) / 2)
    choice = _CHOICES * sensitivity / max(variances.sum(), 1.0)
    return float(value + correction), math.hypot(noise, correction, choice)


def _spread_out(terms: Callable[[Floats], Floats], s: Floats, offset: float) -> Floats:
    """The terms if each score were really a step higher or lower, with the chances that keep it calibrated."""
    up, down = np.expm1(_SPREAD), -np.expm1(-_SPREAD)
    share = down * (1 + up * prior_of(s + offset)) / (up + down)
    return share * terms(s + _SPREAD) + (1 - share) * terms(s - _SPREAD)


def _slopes(divergence: Divergence, s: Floats) -> tuple[Floats, Floats]:
    """The integrand's derivatives in p and in q, where log p/q = s."""
    zero = np.zeros_like(s)
    in_p = divergence.integrand(zero + _STEP, -s) - divergence.integrand(zero - _STEP, -s)
    in_q = divergence.integrand(s, zero + _STEP) - divergence.integrand(s, zero - _STEP)
    return in_p / (2 * math.sinh(_STEP)), in_q / (2 * math.sinh(_STEP))


def _has_linear_slopes(divergence: Divergence) -> bool:
    """Whether they grow no faster than s, as for js and tv."""
    near, far = np.abs(_slopes(divergence, np.array([[-8.0, 8.0], [-16.0, 16.0]]))).max(axis=(0, 2))
    return math.isfinite(divergence.maximum) and bool(far <= 3 * near)
