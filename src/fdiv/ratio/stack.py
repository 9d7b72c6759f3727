"""Stacks the learners' held-out scores with non-negative weights under the log loss (Breiman, 1996).

A classifier's held-out risk is never below the Bayes risk, so the stack with the lowest held-out loss
gives the tightest estimate, and it can be found without knowing the truth.
"""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.ratio import logistic

# Learners' scores are log ratios already, so weights near 1 are expected: this is a prior with a spread of 0.7.
_RIDGE = 2.0
# Only scores that are next to constant would be stretched further.
_STEEPEST = 1.5
# Where they add nothing, the best of a dozen learners gains this many nats by chance one time in ten.
CHANCE_GAIN = 3.0


class Stack(NamedTuple):
    intercept: float
    weights: Floats
    logits: Floats  # of the rows that it was fitted to, held out as far as they can be


def plain_weights(scores: Floats, targets: Floats, counts: Floats) -> tuple[Floats, float]:
    """The intercept and the weights, and their loss on these same rows. `counts` is how much each row counts."""
    design, soft = logistic.with_intercept(scores), _smoothed(targets)
    weights = logistic.fit(design, soft, _RIDGE, non_negative=True, counts=counts)
    return weights, logistic.log_loss(design @ weights, soft, counts)


def fit_stack(scores: Floats, targets: Floats, folds: Integers, counts: Floats) -> Stack | None:
    """None if on held-out rows it does no better than saying that P = Q."""
    (weights, least), soft = plain_weights(scores, targets, counts), _smoothed(targets)
    design, logits = logistic.with_intercept(scores), np.empty(len(targets))
    odds = np.log(counts @ targets / (counts @ (1 - targets)))
    for fold in np.unique(folds):
        held = folds == fold
        logits[held] = design[held] @ logistic.fit(design[~held], soft[~held], _RIDGE, weights, True, counts[~held])
        # Groups of unequal sizes give each fold its own mix of the samples, which says nothing of the others.
        logits[held] += odds - np.log(counts[~held] @ soft[~held] / (counts[~held] @ (1 - soft[~held])))
    alike = logistic.log_loss(np.full(len(soft), odds), soft, counts)
    # One unlucky fold can undo the weights' own cross-validation, though the learners are plainly right.
    if logistic.log_loss(logits, soft, counts) > alike - 1e-3 and least > alike - 1.5 * CHANCE_GAIN:
        return None
    # Weights flatter the rows that chose them as much as they wrong the others, so the mean of both is fair.
    # Each weight flatters by about half a nat (Akaike, 1974). A far greater gap comes from one unlucky fold.
    gap = logistic.log_loss((logits + (plain := design @ weights)) / 2, soft, counts) - least
    logits = plain + (logits - plain) / 2 / max(1.0, gap / max(CHANCE_GAIN, np.count_nonzero(weights) / 2))
    intercept, slope = logistic.fit(logistic.with_intercept(logits), soft, 1e-3, np.array([0.0, 1.0]), True, counts)
    if slope > _STEEPEST:
        slope, intercept = _STEEPEST, intercept + (slope - _STEEPEST) * logits.mean()
    return Stack(intercept + slope * weights[0], slope * weights[1:], intercept + slope * logits)


def _smoothed(targets: Floats) -> Floats:
    """Labels a little short of 0 and 1, which keeps the scores of separable samples near the log of their size."""
    n, m = targets.sum(), (1 - targets).sum()
    return np.where(targets == 1, 1 - 0.5 / (n + 1), 0.5 / (m + 1))
