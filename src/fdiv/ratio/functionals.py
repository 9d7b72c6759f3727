"""From held-out log ratios to a divergence and its standard error."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, chndtrinc, expit, log_expit

from fdiv._core.arrays import Floats, Integers
from fdiv._core.results import LEVEL
from fdiv.inference.intervals import noise_of
from fdiv.ratio.features.maps import with_intercept
from fdiv.ratio.model import Scores
from fdiv.tables.design.design import FOLDS, Design
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi
from fdiv.theory.reporting import integral_of

# The step of a central difference, whose error is its square.
_STEP = 1e-4
# The step by which scores are spread out, to see how the value depends on their variance.
_SPREAD = 0.3
# The share of the learners' noise that is added back. Stacking and calibration already make up for the rest.
# `benchmarks/learners.py` tries other shares.
_ADDED_BACK = 0.6
# Choosing among learners acts like a few more parameters, each of which adds a χ² even when P = Q.
_CHOICES = 3.0
# From so many rows, scores are rounded to so many steps a nat, which moves a log loss by under 1e-8.
_ROUNDED_FROM, _STEPS_PER_NAT = 50_000, 2048


class Histogram(NamedTuple):
    """Of scores. Its first axis is the label, so y comes before x."""

    levels: Floats  # the distinct scores
    counts: Floats  # labels by levels
    cells: Integers  # each row's place in `counts`, flattened

    @classmethod
    def of(cls, scores: Scores) -> "Histogram":
        if len(scores.log_ratio) < _ROUNDED_FROM:
            levels, places = np.unique(scores.log_ratio, return_inverse=True)
        else:
            steps = np.rint(scores.log_ratio * _STEPS_PER_NAT).astype(np.int32)
            least = steps.min()
            is_taken = np.bincount(steps - least) > 0
            levels = (np.flatnonzero(is_taken) + least) / _STEPS_PER_NAT
            places = (np.cumsum(is_taken) - 1)[steps - least]
        cells = places + len(levels) * scores.is_x
        return cls(levels, np.bincount(cells, scores.weights, 2 * len(levels)).reshape(2, -1).astype(float), cells)

    @property
    def sizes(self) -> Floats:
        return self.counts.sum(axis=1)

    @property
    def log_odds(self) -> float:
        """Of x."""
        return math.log(self.sizes[1] / self.sizes[0])


def detection_limit(divergence: Divergence, n: float, m: float, width: int) -> float:
    """About the largest difference that the learners can miss: the shift that a 5% χ² test misses one time in 20."""
    noncentrality = chndtrinc(chdtri(width, LEVEL), width, LEVEL)
    shift = math.sqrt(noncentrality * (1 / n + 1 / m))
    z = np.linspace(-8, 8 + shift, 400)
    terms = integral_of(divergence).integrand(-(z**2) / 2, -((z - shift) ** 2) / 2)
    return float(np.trapezoid(terms, z)) / math.sqrt(2 * math.pi)


def value_and_error(scores: Scores, divergence: Divergence) -> tuple[float, float]:
    histogram = Histogram.of(scores)
    integral = integral_of(divergence)
    estimator = _held_out_risk if _has_linear_slopes(integral) else _plug_in
    value, influence = estimator(histogram, integral)
    if not histogram.levels.any():
        # Rounding aside, scores of 0 say that P = Q.
        value = 0.0

    # Noise in the learners hides part of the true log ratio, by as much as the divergence is sensitive to its variance.
    sensitivity = _sensitivity(histogram, integral)
    correction = min(_ADDED_BACK * min(scores.hidden_variance, 1.0) * sensitivity, max(value, 0.0) / 2)
    information = _label_variances(histogram).sum() / scores.design_effect
    of_choices = _CHOICES * sensitivity / max(information, 1.0)
    return float(value + correction), math.hypot(_sampling_error(scores, histogram, influence), correction, of_choices)


def added_value_and_error(
    whole: Scores, part: Scores, divergence: Divergence, parameters: int, shown: float
) -> tuple[float, float]:
    """The divergence of some columns less that of a part of them, from the same rows, whose shared noise cancels.

    So many `parameters` of the whole's scores were fitted to these very rows, which flatters it (Akaike, 1974).
    They can show only the share `shown` of what is added.
    """
    integral = integral_of(divergence)
    estimator = _held_out_risk if _has_linear_slopes(integral) else _plug_in
    of_whole, of_part = Histogram.of(whole), Histogram.of(part)
    whole_value, whole_influence = estimator(of_whole, integral)
    part_value, part_influence = estimator(of_part, integral)
    value = whole_value - part_value
    influence = _centred(of_whole, whole_influence)[of_whole.cells] - _centred(of_part, part_influence)[of_part.cells]

    sensitivity = _sensitivity(of_whole, integral)
    correction = min(_ADDED_BACK * min(whole.hidden_variance, 1.0) * sensitivity, max(value, 0.0) / 2)
    of_one_parameter = sensitivity / max(_label_variances(of_whole).sum() / whole.design_effect, 1.0)
    error = math.hypot(_error_of_rows(whole, influence), correction, _CHOICES * of_one_parameter)
    value = min((value + correction - parameters * of_one_parameter) / shown, integral.maximum - part_value)
    # Rényi's is a logarithm, so its difference comes from the ratio of what is inside.
    scale = 1 + divergence.order * (divergence.order - 1) * part_value if isinstance(divergence, Renyi) else 1.0
    return float(value) / scale, error / shown / scale


def held_out_pvalue(scores: Scores) -> float:
    """From how much better than chance the scores predict the labels.

    In each fold that likelihood ratio has a mean of at most 1 if P = Q, and so has the folds' geometric mean
    (Wasserman, Ramdas and Balakrishnan, 2020).
    """
    histogram = Histogram.of(scores)
    signs = np.array([[-1], [1]])
    gains = log_expit(signs * (histogram.levels + histogram.log_odds)) - log_expit(signs * histogram.log_odds)
    return math.exp(-max(0.0, (histogram.counts * gains).sum() / FOLDS))


def _held_out_risk(histogram: Histogram, divergence: Divergence) -> tuple[float, Floats]:
    """Under the divergence's own loss, which errors in the scores can only lower; and each cell's influence."""
    in_p, in_q = _slopes(divergence, histogram.levels)
    influence = np.array([in_q, in_p]) / histogram.sizes[:, None]
    return float((histogram.counts * influence).sum()), influence


def _plug_in(histogram: Histogram, divergence: Divergence) -> tuple[float, Floats]:
    """That risk may have terms like eˢ, which one row can swamp. Calibrated scores can be plugged in instead."""
    levels = histogram.levels
    rows = histogram.counts.sum(axis=0)
    terms = _pooled_terms(histogram, divergence, levels)
    # A row also has influence through the intercept and the slope of the calibration.
    line = with_intercept(levels)
    above, below = (_pooled_terms(histogram, divergence, levels + step) for step in (_STEP, -_STEP))
    gradient = line.T @ (rows * (above - below)) / (2 * _STEP)
    through_calibration = line @ np.linalg.lstsq((line.T * _label_variances(histogram)) @ line, gradient)[0]
    residuals = np.array([[0], [1]]) - expit(levels + histogram.log_odds)
    return float(rows @ terms), terms + through_calibration * residuals


def _pooled_terms(histogram: Histogram, divergence: Divergence, scores: Floats) -> Floats:
    """A row's part of the integral, as a draw from the pooled distribution."""
    m, n = histogram.sizes
    logits = scores + histogram.log_odds
    return divergence.integrand(log_expit(logits) - math.log(n), log_expit(-logits) - math.log(m))


def _label_variances(histogram: Histogram) -> Floats:
    chances = expit(histogram.levels + histogram.log_odds)
    return histogram.counts.sum(axis=0) * chances * (1 - chances)


def _sampling_error(scores: Scores, histogram: Histogram, influence: Floats) -> float:
    centred = _centred(histogram, influence)
    if scores.units is None:
        return math.sqrt((histogram.counts.ravel() * centred**2).sum())
    return _error_of_rows(scores, centred[histogram.cells])


def _centred(histogram: Histogram, influence: Floats) -> Floats:
    """Within each sample, and flattened."""
    means = (histogram.counts * influence).sum(axis=1) / histogram.sizes
    return (influence - means[:, None]).ravel()


def _error_of_rows(scores: Scores, influence: Floats) -> float:
    if scores.units is None:
        return math.sqrt(influence @ influence)
    # A design lists the rows of x first.
    order = np.argsort(~scores.is_x, kind="stable")
    n = int(np.count_nonzero(scores.is_x))
    weights = np.ones(len(order)) if scores.weights is None else scores.weights[order]
    design = Design((n, len(order) - n), row_units=scores.units[order], row_weights=weights)
    of_rows = weights * influence[order]
    return math.sqrt(noise_of(of_rows, np.ones(len(order), bool), design).variance)


def _sensitivity(histogram: Histogram, divergence: Divergence) -> float:
    """How the value grows if each score were a step higher or lower, with the chances that keep it calibrated."""
    levels = histogram.levels
    up, down = np.expm1(_SPREAD), -np.expm1(-_SPREAD)
    share_up = down * (1 + up * expit(levels + histogram.log_odds)) / (up + down)
    higher, same, lower = (_pooled_terms(histogram, divergence, levels + step) for step in (_SPREAD, 0, -_SPREAD))
    growth = share_up * higher + (1 - share_up) * lower - same
    return float(histogram.counts.sum(axis=0) @ growth) / _SPREAD**2


def _slopes(divergence: Divergence, scores: Floats) -> tuple[Floats, Floats]:
    """The integrand's derivatives in p and in q, where log p/q is each score."""
    step = np.full_like(scores, _STEP)
    in_p = divergence.integrand(step, -scores) - divergence.integrand(-step, -scores)
    in_q = divergence.integrand(scores, step) - divergence.integrand(scores, -step)
    return in_p / (2 * math.sinh(_STEP)), in_q / (2 * math.sinh(_STEP))


def _has_linear_slopes(divergence: Divergence) -> bool:
    """Whether they grow no faster than the score, as for js and tv: doubling it then does not treble them."""
    near, far = np.abs(_slopes(divergence, np.array([[-8.0, 8.0], [-16.0, 16.0]]))).max(axis=(0, 2))
    return math.isfinite(divergence.maximum) and bool(far <= 3 * near)
