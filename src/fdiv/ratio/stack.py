"""Stacks the learners' held-out scores with non-negative weights under the log loss (Breiman, 1996).

A classifier's held-out risk is never below the Bayes risk, so the stack with the lowest held-out loss
gives the tightest estimate, and it can be found without knowing the truth.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.inference.cross_fitting import Labels, Model, cross_fit, splits_of
from fdiv.ratio import logistic
from fdiv.ratio.features.maps import with_intercept
from fdiv.tables.rows import Rows, as_typed

# Learners' scores are log ratios already, so weights near 1 are expected: this is a prior with a spread of 0.7.
_RIDGE = 2.0
# Only scores that are next to constant would be stretched further than this in calibration.
_STEEPEST = 1.5
# Where they add nothing, the best of a dozen learners gains this many nats by chance one time in ten.
CHANCE_GAIN = 3.0


class Blend(NamedTuple):
    """Weights that are fitted to some rows, and their loss on those same rows."""

    intercept: float
    weights: Floats
    loss: float

    @classmethod
    def fit(cls, scores: Floats, labels: Labels) -> "Blend":
        design = with_intercept(scores)
        smoothed = _smoothed(labels)
        coefficients = logistic.fit(design, smoothed, _RIDGE, non_negative=True)
        return cls(float(coefficients[0]), coefficients[1:], _loss(design @ coefficients, smoothed))

    def logits(self, scores: Floats) -> Floats:
        return self.intercept + scores @ self.weights


class Stack(NamedTuple):
    intercept: float
    weights: Floats
    logits: Floats  # of the rows that it was fitted to, held out as far as they can be


def fit_stack(scores: Floats, labels: Labels, folds: Integers) -> Stack | None:
    """None if on held-out rows it does no better than saying that P = Q."""
    blend = Blend.fit(scores, labels)
    smoothed = _smoothed(labels)
    in_sample = blend.logits(scores)
    learner = _Reweighting(np.r_[blend.intercept, blend.weights], logistic.log_odds(labels))
    (refitted,) = cross_fit([learner], Rows(with_intercept(scores)), smoothed, splits_of(folds), stage="Stacking")
    held_out = refitted.scores[:, 0]

    if_equal = _loss(np.full(len(scores), learner.log_odds), smoothed)
    # One unlucky fold can undo the weights' own cross-validation, though the learners are plainly right.
    if _loss(held_out, smoothed) > if_equal - 1e-3 and blend.loss > if_equal - 1.5 * CHANCE_GAIN:
        return None
    # Weights flatter the rows that chose them as much as they wrong the others, so the mean of both is fair.
    # Each weight flatters by about half a nat (Akaike, 1974). A far greater gap comes from one unlucky fold.
    gap = _loss((held_out + in_sample) / 2, smoothed) - blend.loss
    expected_gap = max(CHANCE_GAIN, (1 + np.count_nonzero(blend.weights)) / 2)
    logits = in_sample + (held_out - in_sample) / 2 / max(1.0, gap / expected_gap)

    intercept, slope = _calibration(logits, smoothed)
    return Stack(intercept + slope * blend.intercept, slope * blend.weights, intercept + slope * logits)


def blend_of_all(base: Floats, candidates: Sequence[Floats], labels: Labels) -> tuple[Blend, list[int]]:
    """Beside it come the candidates to which it gives any weight."""
    blend = Blend.fit(np.hstack([base, *candidates]), labels)
    owners = np.repeat(np.arange(len(candidates)), [each.shape[1] for each in candidates])
    return blend, np.unique(owners[blend.weights[base.shape[1] :] > 0]).tolist()


def helpful(base: Floats, candidates: Sequence[Floats], labels: Labels, least_gain: float = CHANCE_GAIN) -> list[int]:
    """Forward selection, among the candidates that a blend of them all would use, for what they add to `base`."""
    everything, remaining = blend_of_all(base, candidates, labels)
    loss = Blend.fit(base, labels).loss
    chosen = []
    while remaining and loss - everything.loss > least_gain:
        losses = [Blend.fit(np.hstack([base, candidates[each]]), labels).loss for each in remaining]
        if min(losses) > loss - least_gain:
            break
        loss = min(losses)
        chosen.append(remaining.pop(int(np.argmin(losses))))
        base = np.hstack([base, candidates[chosen[-1]]])
    return chosen


@dataclass(frozen=True, eq=False)
class _Reweighting:
    start: Floats
    log_odds: float  # of x among all the rows

    def fit(self, rows: Rows, labels: Labels) -> Model:
        coefficients = logistic.fit(rows[as_typed], labels, _RIDGE, start=self.start, non_negative=True)
        # Groups of unequal sizes give each fold its own mix of the samples, which says nothing of the others.
        shift = self.log_odds - logistic.log_odds(labels)
        return lambda held_out: held_out[as_typed] @ coefficients[:, None] + shift


def _calibration(logits: Floats, labels: Labels) -> tuple[float, float]:
    """The intercept and the slope of Platt's (1999) scaling."""
    intercept, slope = logistic.fit(with_intercept(logits), labels, 1e-3, start=np.array([0.0, 1.0]), non_negative=True)
    if slope <= _STEEPEST:
        return intercept, slope
    return intercept + (slope - _STEEPEST) * logits.mean(), _STEEPEST


def _loss(logits: Floats, labels: Labels) -> float:
    return logistic.log_loss(logits, labels.targets, labels.weights)


def _smoothed(labels: Labels) -> Labels:
    """Targets a little short of 0 and 1, which keeps the scores of separable samples near the log of their size."""
    n = labels.targets.sum()
    m = len(labels.targets) - n
    return labels._replace(targets=np.where(labels.targets == 1, 1 - 0.5 / (n + 1), 0.5 / (m + 1)))
