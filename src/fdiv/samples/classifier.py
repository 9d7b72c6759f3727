"""Divergences from a classifier's held-out scores."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fdiv._inputs import check_count
from fdiv._results import Estimate, RiskCurve
from fdiv._warnings import emit
from fdiv.samples.learning.functionals import detection_limit, value_and_error
from fdiv.samples.learning.learners import default_learners, users_learner
from fdiv.samples.learning.stack import FOLDS, Scores, stacked_scores
from fdiv.samples.learning.views import Views
from fdiv.samples.pair import Pair, Pooled
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss
from fdiv.theory.parts import limits
from fdiv.theory.weights import log_odds, prior_of

# Wide tables are fitted on fewer rows: at most this many numbers from each sample.
_MOST_CELLS = 5_000_000
# Past this share of a sample's rows beyond the other's reach, an unbounded divergence is only a lower bound.
_OUT_OF_REACH = 0.25
_COVERS = "the noise of both samples and of fitting, but no difference that the classifiers cannot learn"


@dataclass(frozen=True)
class Classifier:
    """Estimate any divergence from cross-fitted scores for log p/q.

    Args:
        estimator: A scikit-learn classifier, which gets the standardised columns. None stacks fdiv's own learners.
        max_rows: Larger samples are cut to this many rows at random, with a warning.
    """

    estimator: Any = None
    max_rows: int = 20_000
    name = "classifier"
    _fewest_rows = FOLDS

    def __post_init__(self) -> None:
        check_count("max_rows", self.max_rows, least=20)
        scorers = ("predict_proba", "decision_function")
        if self.estimator is not None and not any(hasattr(self.estimator, each) for each in scorers):
            raise ValueError(f"estimator must be a classifier with {' or '.join(scorers)}; got {self.estimator!r}.")

    def _fit(self, pair: Pair, rng: np.random.Generator, threads: int) -> "Fit":
        wide_limit = max(2000, _MOST_CELLS // len(pair.encoded.owners)) * self.max_rows // Classifier.max_rows
        pooled = pair.pooled(max(20, min(self.max_rows, wide_limit)), rng)
        if self.estimator is None:
            learners = default_learners(Views(pooled.points, rng), pooled.targets)
        else:
            learners = [users_learner(self.estimator, pooled.points, pooled.targets)]
        return Fit(pair, pooled, stacked_scores(learners, pooled.targets, pooled.groups, rng, threads))


@dataclass(frozen=True)
class Fit:
    pair: Pair
    pooled: Pooled
    scores: Scores

    def estimate(self, divergence: Divergence) -> Estimate:
        raw, error = value_and_error(self.scores, divergence)
        sizes = [len(rows) for rows in self.pooled.rows]
        warnings = self.warnings + self._overlap_warnings(divergence)
        unseen = detection_limit(divergence, sizes[0], sizes[1], self.pooled.points.shape[1])
        result = divergence._estimate(raw, error, min(sizes) - 1, Classifier.name, warnings, unseen)
        return replace(result, details={"rows": sizes, "learners": self.scores.shares, "interval_covers": _COVERS})

    @property
    def warnings(self) -> list[str]:
        subsample = (
            f"Fitted on a random subsample, {self.pooled.subsample}; the interval allows for that. "
            "Classifier's max_rows sets how many."
        )
        return [*self.pair.warnings, *([subsample] if self.pooled.subsample else [])]

    def curve(self, loss: Loss, priors: tuple[float, float]) -> "ClassifierCurve":
        ends = log_odds(np.clip(priors, 1e-6, 1 - 1e-6))
        odds, s, is_x = np.linspace(ends[0], ends[1], 201), self.scores.log_ratio, self.scores.targets == 1
        grid = prior_of(odds)
        risk = [
            prior * loss(1, prior_of(s[is_x] + x)).mean() + (1 - prior) * loss(0, prior_of(s[~is_x] + x)).mean()
            for prior, x in zip(grid, odds, strict=True)
        ]
        return ClassifierCurve(grid, np.array(risk), loss.bayes_risk(grid), self)

    def _overlap_warnings(self, divergence: Divergence) -> list[str]:
        """A sample of m rows cannot show a ratio much above m: the other would not have a row there."""
        s, is_x = self.scores.log_ratio, self.scores.targets == 1
        beyond = [
            np.mean(sign * s[own] > max(2.5, math.log((~own).sum()) - 2.5)) for sign, own in ((-1, ~is_x), (1, is_x))
        ]
        unbounded = [math.isinf(limit) for limit in limits(divergence._parts)]
        remedy = f" The value of {divergence.name} is only a lower bound. Use js, which is bounded." * any(unbounded)
        if min(beyond) > 0.9:
            return [f"The samples do not overlap, or barely.{remedy}"]
        share = max(each * matters for each, matters in zip(beyond, unbounded, strict=True))
        if share > _OUT_OF_REACH:
            return [f"The samples barely overlap: {share:.0%} of one lies where the other has almost no rows.{remedy}"]
        return []


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierCurve(RiskCurve):
    """The held-out risk of the classifier, with its odds moved to each prior."""

    _fit: Fit

    def divergence(self, divergence: str | Divergence = "kl") -> float:
        """The value that `estimate` gives with this method, without fitting again."""
        divergence = catalogue.get(divergence)
        emit(self._fit._overlap_warnings(divergence))
        return self._fit.estimate(divergence).value
