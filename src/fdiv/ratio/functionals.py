"""From held-out log ratios to a divergence and its standard error."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import chdtri, chndtrinc

from fdiv._core.arrays import Floats, Integers
from fdiv.ratio.logistic import with_intercept
from fdiv.ratio.model import Scores
from fdiv.tables.design.design import FOLDS
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import integral_of
from fdiv.theory.weights import log_prior, prior_of

_STEP = 1e-4
# The step by which scores are spread out, to see how the value depends on their variance.
_SPREAD = 0.3
# The share of the learners' noise that is added back. Stacking and calibration already make up for the rest.
# `benchmarks/learners.py` tries other shares.
_ADDED_BACK = 0.6
# Choosing among learners acts like a few more parameters, each of which adds a χ² even when P = Q.
_CHOICES = 3.0


def detection_limit(divergence: Divergence, n: float, m: float, width: int) -> float:
    """About the largest difference that the learners can miss: the shift that a 5% χ² test misses one time in 20."""
    shift = math.sqrt(chndtrinc(chdtri(width, 0.05), width, 0.05) * (1 / n + 1 / m))
    z = np.linspace(-8, 8 + shift, 400)
    terms = integral_of(divergence).integrand(-(z**2) / 2, -((z - shift) ** 2) / 2)
    return float(np.trapezoid(terms, z)) / math.sqrt(2 * math.pi)


def value_and_error(scores: Scores, divergence: Divergence) -> tuple[float, float]:
    s, cell, counts = tabulated(scores)
    plain, (m, n), rows = integral_of(divergence), counts.sum(axis=1), counts.sum(axis=0)
    offset = math.log(n / m)

    def pooled(s: Floats) -> Floats:
        """A row's part of the integral, as a draw from the pooled distribution."""
        return plain.integrand(log_prior(s + offset) - math.log(n), log_prior(-s - offset) - math.log(m))

    chances = prior_of(s + offset)
    variances = rows * chances * (1 - chances)
    if _has_linear_slopes(plain):
        # The held-out risk under the divergence's own loss, which errors in the scores can only lower.
        in_p, in_q = _slopes(plain, s)
        influence = np.array([in_q / m, in_p / n])
        value = (counts * influence).sum()
    else:
        # That risk has terms like eˢ, which one row can swamp. Calibrated scores can be plugged in instead.
        terms, line = pooled(s), with_intercept(s)
        gradient = line.T @ (rows * (pooled(s + _STEP) - pooled(s - _STEP))) / (2 * _STEP)
        pull = np.linalg.lstsq((line.T * variances) @ line, gradient)[0]
        value, influence = rows @ terms, terms + line @ pull * (np.array([[0], [1]]) - chances)

    if not s.any():
        # Rounding aside, scores of 0 say that P = Q.
        value = 0.0
    influence -= ((counts * influence).sum(axis=1) / (m, n))[:, None]
    if scores.units is None:
        squares = counts * influence**2
    else:
        squares = (
            np.bincount(scores.units, influence.ravel()[cell] * (1 if scores.weights is None else scores.weights)) ** 2
        )
        # Few units vary less about their own means than about the true ones.
        squares = squares * (1 + 2 / max(1, len(squares) - 2))

    # Noise in the learners hides part of the true log ratio. The divergence's sensitivity to that shows in how the
    # value grows as the scores spread.
    sensitivity = float(rows @ (_spread_out(pooled, s, offset) - pooled(s))) / _SPREAD**2
    correction = min(_ADDED_BACK * min(scores.hidden_variance, 1.0) * sensitivity, max(value, 0.0) / 2)
    choice = _CHOICES * sensitivity / max(variances.sum() / scores.design_effect, 1.0)
    return float(value + correction), math.hypot(math.sqrt(squares.sum()), correction, choice)


def held_out_pvalue(scores: Scores) -> float:
    """From how much better than chance the scores predict the labels.

    In each fold that likelihood ratio has a mean of at most 1 if P = Q, and so has the folds' geometric mean
    (Wasserman, Ramdas and Balakrishnan, 2020).
    """
    s, _, counts = tabulated(scores)
    offset = math.log(counts[1].sum() / counts[0].sum())
    gain = sum(
        side @ (log_prior(sign * (s + offset)) - log_prior(np.array(sign * offset)))
        for side, sign in zip(counts, (-1, 1), strict=True)
    )
    return math.exp(-max(0.0, gain / FOLDS))


def tabulated(scores: Scores) -> tuple[Floats, Integers, Integers]:
    """The distinct scores, each row's cell among them, and the cells' counts, y's above x's.

    Millions of scores are first rounded, which moves a log loss by under 1e-8.
    """
    if len(scores.log_ratio) < 50_000:
        levels, cell = np.unique(scores.log_ratio, return_inverse=True)
    else:
        steps = np.rint(scores.log_ratio * 2048).astype(np.int32)
        held = np.bincount(steps - (least := steps.min())) > 0
        levels, cell = (np.flatnonzero(held) + least) / 2048, (np.cumsum(held) - 1)[steps - least]
    cell += len(levels) * scores.is_x
    return levels, cell, np.bincount(cell, scores.weights, 2 * len(levels)).reshape(2, -1)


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
