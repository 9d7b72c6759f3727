"""Divergences from a classifier's held-out scores."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import check_count, salted
from fdiv._core.notices import InputError, Notice, emit
from fdiv._core.results import Estimate
from fdiv._core.text import percent
from fdiv._runtime.threads import run
from fdiv.methods.base import PairMethod, Setting
from fdiv.methods.normal_model import normal_value
from fdiv.ratio.functionals import detection_limit, tabulated, value_and_error
from fdiv.ratio.model import Ratio, Scores
from fdiv.ratio.reach import beyond_reach, cut_off, far_out
from fdiv.ratio.views import Rows
from fdiv.tables.design.design import FOLDS
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.pair import Pair
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss
from fdiv.theory.reporting import estimate_of, reported, unbounded_sides
from fdiv.theory.risk_curve import RiskCurve
from fdiv.theory.weights import log_odds, prior_of

_CHUNK = 8192
# Past this share of a sample's rows beyond the other's reach, an unbounded divergence is only a lower bound.
_OUT_OF_REACH = 0.25
# Where the learners' model holds, a quarter of 1,000 rows loses under this share of the js, and the flexible learners
# add next to nothing. Past these, on the tasks of `benchmarks/published.py`, about half of the truth is found.
_RISING, _PARTLY, _MOSTLY = 0.15, 0.11, 0.5
_COVERS = "the noise of both samples and of fitting, but no difference that the classifiers cannot learn"


class _Default(int):
    """Tells the default from the same number when it is given."""


@dataclass(frozen=True)
class Classifier(PairMethod):
    """Estimate any divergence from cross-fitted scores for log p/q.

    Args:
        estimator: A scikit-learn classifier, which gets the standardised columns. None stacks fdiv's own learners.
        max_rows: If it is given, larger samples are cut to this many rows at random, with a warning. If it is not,
            every row counts, and only the costly learners are fitted to this many.

    Examples:
        >>> from sklearn.linear_model import LogisticRegression
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> x, y = rng.normal(0, 1, 1000), rng.normal(1, 1, 1000)
        >>> round(fdiv.estimate(x, y, "js", method=fdiv.Classifier(LogisticRegression())).value, 1)
        0.1

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), Eq. 2. Breiman (1996), Stacked regressions.
    """

    estimator: Any = None
    max_rows: int = _Default(20_000)
    _capped: bool = field(init=False, repr=False)
    name = "classifier"
    _takes_design = True

    def __post_init__(self) -> None:
        check_count("max_rows", self.max_rows, least=20)
        object.__setattr__(self, "_capped", not isinstance(self.max_rows, _Default))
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
        self.pair, self.notices = pair, list(pair.notices)
        self.ratio = Ratio(setting.features(), method.estimator, method.max_rows, method._capped, salted(setting.rng))
        if method.estimator is not None:
            self.notices += self.ratio.views.encoder.notices
        if method._capped and (subsample := pair.in_words(self.ratio.fitted)):
            sentence = (
                f"Fitted on a random subsample, {subsample}; the interval allows for that. Raise max_rows for more."
            )
            self.notices.append(Notice("subsample", sentence))

    def estimate(self, divergence: Divergence) -> Estimate:
        scores, fitted = self.ratio.scores, self.ratio.fitted
        sizes = [n := int(np.count_nonzero(scores.is_x)), len(scores.is_x) - n]
        learnt = np.bincount(fitted[: self.ratio.dense] >= self.pair.sizes[0])
        learnt = np.minimum(learnt, np.divide(sizes, scores.design_effect))
        least = detection_limit(divergence, learnt[0], learnt[1], len(self.pair.fields))
        details: dict[str, Any] = {"rows": sizes, "learners": self.ratio.shares, "interval_covers": _COVERS}
        freedom = min(sizes) - 1.0
        if not (design := self.pair.design).is_plain:
            details["effective_units"] = design.effective_units.round(1).tolist()
            freedom = max(1.0, design.effective_units.min() - 1)
        raw, error = value_and_error(scores, divergence)
        apart, unseen = overlap_notices(self.shares_apart, divergence), 0.0
        if apart and (value := normal_value(self.pair, divergence)) is not None:
            details["model_based"] = {"model": "gaussian", "value": value}
            said = (
                f" Both samples look Gaussian; if they are, {divergence.name} is about {value:.3g} nats (model-based)."
            )
            apart = overlap_notices(self.shares_apart, divergence, said)
        if not apart and raw > 0:
            unseen, apart = self._shortfall(raw, error)
        notices = self.notices + apart
        return estimate_of(divergence, raw, error, freedom, Classifier.name, notices, details, least, unseen)

    def _shortfall(self, value: float, error: float) -> tuple[float, list[Notice]]:
        """How much the learners may have missed, and a notice if that is probably much."""
        gain, flexible = self._gain, self.ratio.flexible_share
        is_rising = gain > _RISING and gain * value > 1.5 * error
        is_intricate = value > 3 * error and (flexible > _MOSTLY or (flexible > _PARTLY and gain > _RISING / 3))
        if not (is_rising or is_intricate):
            return value * (gain + flexible) / 2, []
        why = "is still rising with the number of rows" if is_rising else "rests on detail that is only partly learnt"
        sentence = (
            f"The estimate {why}, so it is probably too low: read it as a lower bound. The interval was widened "
            "upwards for that. More rows or fewer columns would help."
        )
        return value, [Notice("still-rising", sentence)]

    @cached_property
    def shares_apart(self) -> Floats:
        """Of y, then of x: the share that is plainly beyond the other's reach, or 0."""
        beyond = np.array(beyond_reach(self.ratio.scores))
        return np.max([beyond * (beyond > _OUT_OF_REACH), cut_off(self.ratio.scores), far_out(self.pair)], axis=0)

    @cached_property
    def _gain(self) -> float:
        """The share of the js that is lost with a quarter of the rows."""
        found = [value_and_error(each, catalogue.get("js"))[0] for each in self.ratio.learning_curve]
        return float(np.clip(1 - found[0] / max(found[1], 1e-12), 0, 1)) if found else 0.0

    def curve(self, loss: Loss, priors: Floats) -> "ClassifierCurve":
        s, _, counts = tabulated(self.ratio.scores)

        def mean_loss(label: int, odds: float) -> float:
            held = counts[label] > 0
            return float(np.average(loss(label, prior_of(s[held] + odds)), weights=counts[label][held]))

        risk = [
            p * mean_loss(1, odds) + (1 - p) * mean_loss(0, odds)
            for p, odds in zip(priors, log_odds(priors), strict=True)
        ]
        return ClassifierCurve(priors, np.array(risk), loss.bayes_risk(priors), self.ratio.scores, self.shares_apart)

    def log_ratio(self, sample: Sample) -> Floats:
        """For new rows."""

        def score(top: int) -> Floats:
            return self.ratio(Rows(sample.matrix(slice(top, top + _CHUNK), self.pair.schema.used)))

        return np.concatenate(run(score, range(0, len(sample), _CHUNK), self.ratio.features.threads, "Scoring rows"))

    @property
    def own_log_ratios(self) -> list[Floats]:
        """For the rows of x and of y, each from models that never saw it."""
        return np.split(self.ratio.held_out, self.pair.sizes[:1])


def overlap_notices(shares_apart: Floats, divergence: Divergence, model_based: str = "") -> list[Notice]:
    unbounded = unbounded_sides(divergence)
    bound = f" The value of {divergence.name} may be far too low: it is only a lower bound."
    remedy = f"{bound} Use js, which is bounded.{model_based}" * any(unbounded)
    if shares_apart.min() > 0.9:
        return [Notice("little-overlap", f"The samples do not overlap, or barely.{remedy}")]
    shares = shares_apart * unbounded
    how = "barely overlap" if shares.max() > _OUT_OF_REACH else "overlap only in part"
    lone = ("second", "first")[shares.argmax()]
    sentence = f"The samples {how}: {percent(shares.max())} of the {lone} lies where the other has almost no rows."
    return [Notice("little-overlap", sentence + remedy)] if shares.any() else []


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierCurve(RiskCurve):
    """The held-out risk of the classifier, with its odds moved to each prior."""

    _scores: Scores
    _shares_apart: Floats

    def divergence(self, divergence: str | Divergence = "kl") -> float:
        """The value that `estimate` gives with this method, without fitting again."""
        divergence = catalogue.get(divergence)
        emit(overlap_notices(self._shares_apart, divergence))
        return float(reported(divergence, value_and_error(self._scores, divergence)[0]))
