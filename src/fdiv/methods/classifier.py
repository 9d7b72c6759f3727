"""Divergences from a classifier's held-out scores."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import check_count
from fdiv._core.notices import InputError, Notice, emit
from fdiv._core.results import Estimate
from fdiv._runtime.threads import run
from fdiv.methods.base import PairMethod, Setting
from fdiv.ratio.functionals import detection_limit, value_and_error
from fdiv.ratio.learners import default_learners, users_learner
from fdiv.ratio.stack import FOLDS, Scores, fit_stack
from fdiv.ratio.views import Rows, Views
from fdiv.tables.pair import Pair
from fdiv.tables.sample import Sample
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss
from fdiv.theory.reporting import estimate_of, reported, unbounded_sides
from fdiv.theory.risk_curve import RiskCurve
from fdiv.theory.weights import log_odds, prior_of

# Rows are scored so many at a time.
_CHUNK = 8192
# Wide tables are fitted on fewer rows: at most this many numbers from each sample.
_MOST_CELLS = 5_000_000
# Past this share of a sample's rows beyond the other's reach, an unbounded divergence is only a lower bound.
_OUT_OF_REACH = 0.25
_COVERS = "the noise of both samples and of fitting, but no difference that the classifiers cannot learn"


@dataclass(frozen=True)
class Classifier(PairMethod):
    """Estimate any divergence from cross-fitted scores for log p/q.

    Args:
        estimator: A scikit-learn classifier, which gets the standardised columns. None stacks fdiv's own learners.
        max_rows: Larger samples are cut to this many rows at random, with a warning.
    """

    estimator: Any = None
    max_rows: int = 20_000
    name = "classifier"

    def __post_init__(self) -> None:
        check_count("max_rows", self.max_rows, least=20)
        scorers = ("predict_proba", "decision_function")
        if self.estimator is not None and not any(hasattr(self.estimator, each) for each in scorers):
            raise InputError(f"estimator must be a classifier with {' or '.join(scorers)}; got {self.estimator!r}.")

    @property
    def _fewest_rows(self) -> int:
        return FOLDS

    def _fit(self, pair: Pair, setting: Setting) -> "ClassifierFit":
        return ClassifierFit(self, pair, setting)


class ClassifierFit:
    def __init__(self, method: Classifier, pair: Pair, setting: Setting) -> None:
        self.pair, self.threads, rng = pair, setting.hardware.threads, setting.rng
        wide_limit = max(2000, _MOST_CELLS // len(pair.fields)) * method.max_rows // Classifier.max_rows
        self.fitted = rows = pair.subsample(max(20, min(method.max_rows, wide_limit)), rng)
        views, targets = Views(pair.fields, pair.matrix(rows), rng), pair.targets(rows)
        learners = (
            default_learners(views, targets)
            if method.estimator is None
            else [users_learner(method.estimator, views, targets)]
        )
        self.scores, self._model = fit_stack(learners, views.rows, targets, pair.groups(rows), rng, self.threads)
        self.notices = pair.notices + views.encoder.notices
        if subsample := pair.in_words(rows):
            self.notices.append(
                Notice("subsample", f"Fitted on a random subsample, {subsample}; the interval allows for that.")
            )

    def estimate(self, divergence: Divergence) -> Estimate:
        sizes = np.bincount(self.scores.targets == 0).tolist()
        notices = self.notices + overlap_notices(self.scores, divergence)
        least = detection_limit(divergence, sizes[0], sizes[1], len(self.pair.fields))
        details = {"rows": sizes, "learners": self.scores.shares, "interval_covers": _COVERS}
        raw, error = value_and_error(self.scores, divergence)
        return estimate_of(divergence, raw, error, min(sizes) - 1, Classifier.name, notices, details, least)

    def curve(self, loss: Loss, priors: Floats) -> "ClassifierCurve":
        s, is_x = self.scores.log_ratio, self.scores.targets == 1
        risk = [
            prior * loss(1, prior_of(s[is_x] + x)).mean() + (1 - prior) * loss(0, prior_of(s[~is_x] + x)).mean()
            for prior, x in zip(priors, log_odds(priors), strict=True)
        ]
        return ClassifierCurve(priors, np.array(risk), loss.bayes_risk(priors), self.scores)

    def log_ratio(self, sample: Sample) -> Floats:
        """For rows that were not fitted."""

        def score(top: int) -> Floats:
            return self._model(Rows(sample.matrix(slice(top, top + _CHUNK), self.pair.schema.used)))

        return np.concatenate([[], *run(score, range(0, len(sample), _CHUNK), self.threads, "Scoring rows")])

    @cached_property
    def own_log_ratios(self) -> list[Floats]:
        """For the rows of x and of y, each from models that never saw it."""
        scores, n = np.full(sum(self.pair.sizes), np.nan), self.pair.sizes[0]
        scores[self.fitted] = self.scores.log_ratio
        for sample, part in zip(self.pair.samples, (scores[:n], scores[n:]), strict=True):
            part[np.isnan(part)] = self.log_ratio(sample.only(np.isnan(part)))
        return [scores[:n], scores[n:]]


def beyond_reach(scores: Scores) -> list[float]:
    """The share of y's rows, and of x's, that lie where the other sample has next to none.

    A sample of m rows cannot show a ratio much above m: the other would not have a row there.
    """
    s, is_x = scores.log_ratio, scores.targets == 1
    sides = ((-1, ~is_x), (1, is_x))
    return [float(np.mean(sign * s[own] > max(2.5, math.log((~own).sum()) - 2.5))) for sign, own in sides]


def overlap_notices(scores: Scores, divergence: Divergence) -> list[Notice]:
    beyond, unbounded = beyond_reach(scores), unbounded_sides(divergence)
    remedy = f" The value of {divergence.name} is only a lower bound. Use js, which is bounded." * any(unbounded)
    if min(beyond) > 0.9:
        return [Notice("little-overlap", f"The samples do not overlap, or barely.{remedy}")]
    share = max(each * matters for each, matters in zip(beyond, unbounded, strict=True))
    sentence = f"The samples barely overlap: {share:.0%} of one lies where the other has almost no rows.{remedy}"
    return [Notice("little-overlap", sentence)] if share > _OUT_OF_REACH else []


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierCurve(RiskCurve):
    """The held-out risk of the classifier, with its odds moved to each prior."""

    _scores: Scores

    def divergence(self, divergence: str | Divergence = "kl") -> float:
        """The value that `estimate` gives with this method, without fitting again."""
        divergence = catalogue.get(divergence)
        emit(overlap_notices(self._scores, divergence))
        return float(reported(divergence, value_and_error(self._scores, divergence)[0]))
