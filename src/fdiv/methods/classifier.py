"""Divergences from a classifier's held-out scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import check_count, salted
from fdiv._core.notices import InputError, Notice, emit
from fdiv._core.results import Estimate
from fdiv._core.text import percent
from fdiv.methods.base import PairMethod, Setting
from fdiv.methods.normal_model import normal_value
from fdiv.ratio.fitting import DENSE_ROWS, fit_ratio
from fdiv.ratio.functionals import Histogram, detection_limit, value_and_error
from fdiv.ratio.model import Ratio, Scores
from fdiv.ratio.reach import beyond_reach, cut_off, far_out
from fdiv.ratio.training import TrainingRows
from fdiv.tables.design.design import FOLDS
from fdiv.tables.pair import Pair
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss
from fdiv.theory.reporting import estimate_of, reported, unbounded_sides
from fdiv.theory.risk_curve import RiskCurve
from fdiv.theory.weights import log_odds, prior_of

# Past this share of a sample's rows beyond the other's reach, an unbounded divergence is only a lower bound. Past the
# second in both, the samples are said not to overlap.
_OUT_OF_REACH, _APART = 0.25, 0.9
# Where the learners' model holds, a quarter of 1,000 rows loses under this share of the js, and the flexible learners
# add next to nothing. Past these, on the tasks of `benchmarks/published.py`, about half of the truth is found.
_RISING, _PARTLY, _MOSTLY = 0.15, 0.11, 0.5
# Those signs count only if the loss is so many standard errors, or the value itself so many.
_CLEAR_LOSS, _CLEAR_VALUE = 1.5, 3.0
COVERS = "the noise of both samples and of fitting, but no difference that the classifiers cannot learn"


@dataclass(frozen=True)
class Classifier(PairMethod):
    """Estimate any divergence from cross-fitted scores for log p/q.

    Args:
        estimator: A scikit-learn classifier, which gets the standardised columns. None stacks fdiv's own learners.
        max_rows: The costly learners are fitted to at most this many rows a side, and every row still counts. Below
            20,000 it asks for speed, so larger samples are cut to this many rows at random, with a warning.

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
    max_rows: int = DENSE_ROWS
    name = "classifier"
    _takes_design = True

    def __post_init__(self) -> None:
        check_count("max_rows", self.max_rows, least=20)
        scorers = ("predict_proba", "decision_function")
        if self.estimator is not None and not any(hasattr(self.estimator, each) for each in scorers):
            raise InputError(f"estimator must be a classifier with {' or '.join(scorers)}; got {self.estimator!r}.")

    @property
    def _fewest_rows(self) -> int:
        return FOLDS

    def _fit(self, pair: Pair, setting: Setting) -> "ClassifierFit":
        rng = salted(setting.rng)
        threads = setting.hardware.threads
        is_cut = self.max_rows < min(DENSE_ROWS, max(pair.sizes))
        training = TrainingRows.at_random(pair, self.max_rows, rng) if is_cut else setting.binned.training
        ratio = fit_ratio(setting.binned, training, rng, classifier=self.estimator, most_dense=self.max_rows)
        return ClassifierFit(pair, ratio, is_cut, threads)


@dataclass(frozen=True, eq=False)
class ClassifierFit:
    pair: Pair
    ratio: Ratio
    is_cut: bool  # only the rows that it learnt from count
    threads: int

    @property
    def notices(self) -> list[Notice]:
        notices = [*self.pair.notices, *self.ratio.notices]
        return [*notices, _subsample_notice(self.pair, self.ratio.fitted)] if self.is_cut else notices

    @cached_property
    def held_out(self) -> Floats:
        """The score of every row of x, then of y, from models that never saw it."""
        return self.ratio.held_out(self.pair.typed, self.threads)

    @cached_property
    def scores(self) -> Scores:
        design = self.pair.design
        rows = self.ratio.fitted if self.is_cut else np.arange(sum(design.sizes))
        return Scores(
            is_x=design.is_x[rows],
            log_ratio=self.ratio.fitted_scores if self.is_cut else self.held_out,
            units=None if design.is_plain and design.copies is None else design.units_of(rows),
            weights=None if design.is_plain else design.weights(rows),
            hidden_variance=self.ratio.hidden_variance,
            design_effect=design.design_effect,
        )

    def estimate(self, divergence: Divergence) -> Estimate:
        scores, design = self.scores, self.pair.design
        sizes = [int(np.count_nonzero(scores.is_x)), int(np.count_nonzero(~scores.is_x))]
        details: dict[str, Any] = {"rows": sizes, "learners": dict(self.ratio.shares), "interval_covers": COVERS}
        if not design.is_plain:
            details["effective_units"] = design.effective_units.round(1).tolist()
        freedom = max(1.0, min(*sizes, *design.effective_units) - 1)
        n, m = np.minimum(self.ratio.dense_sizes, np.divide(sizes, design.design_effect))
        least = detection_limit(divergence, n, m, len(self.pair.fields))
        raw, error = value_and_error(scores, divergence)

        unseen = 0.0
        doubts = overlap_notices(self.shares_apart, divergence)
        if doubts and (value := normal_value(self.pair, divergence)) is not None:
            details["model_based"] = {"model": "gaussian", "value": value}
            guess = (
                f" Both samples look Gaussian; if they are, {divergence.name} is about {value:.3g} nats (model-based)."
            )
            doubts = overlap_notices(self.shares_apart, divergence, guess)
        elif not doubts and raw > 0:
            unseen, doubts = self._shortfall(raw, error)
        notices = [*self.notices, *doubts]
        return estimate_of(divergence, raw, error, freedom, Classifier.name, notices, details, least, unseen)

    def curve(self, loss: Loss, priors: Floats) -> "ClassifierCurve":
        levels, counts, _ = Histogram.of(self.scores)

        def mean_loss(label: int, odds: float) -> float:
            is_taken = counts[label] > 0
            return float(np.average(loss(label, prior_of(levels[is_taken] + odds)), weights=counts[label][is_taken]))

        by_prior = zip(priors, log_odds(priors), strict=True)
        risk = [prior * mean_loss(1, odds) + (1 - prior) * mean_loss(0, odds) for prior, odds in by_prior]
        return ClassifierCurve(priors, np.array(risk), loss.bayes_risk(priors), self.scores, self.shares_apart)

    @cached_property
    def shares_apart(self) -> Floats:
        """Of y, then of x: the share that is plainly beyond the other's reach, or 0."""
        beyond = [share if share > _OUT_OF_REACH else 0.0 for share in beyond_reach(self.scores)]
        return np.max([beyond, cut_off(self.scores), far_out(self.pair)], axis=0)

    @cached_property
    def _lost_with_fewer_rows(self) -> float:
        """The share of the js that is lost with a quarter of the rows."""
        if not self.ratio.learning_curve:
            return 0.0
        from_fewer, from_all = (value_and_error(each, catalogue.get("js"))[0] for each in self.ratio.learning_curve)
        return float(np.clip(1 - from_fewer / max(from_all, 1e-12), 0, 1))

    @property
    def unseen_share(self) -> float:
        """Of the value, what the learners may have missed if nothing suggests more."""
        return (self._lost_with_fewer_rows + self.ratio.flexible_share) / 2

    def _shortfall(self, value: float, error: float) -> tuple[float, list[Notice]]:
        """How much the learners may have missed, and a notice if that is probably much."""
        lost = self._lost_with_fewer_rows
        flexible = self.ratio.flexible_share
        is_rising = lost > _RISING and lost * value > _CLEAR_LOSS * error
        is_detailed = flexible > _MOSTLY or (flexible > _PARTLY and lost > _RISING / 3)
        if not (is_rising or (is_detailed and value > _CLEAR_VALUE * error)):
            return value * self.unseen_share, []
        why = "is still rising with the number of rows" if is_rising else "rests on detail that is only partly learnt"
        sentence = (
            f"The estimate {why}, so it is probably too low: read it as a lower bound. The interval was widened "
            "upwards for that. More rows or fewer columns would help."
        )
        return value, [Notice("still-rising", sentence)]


def _subsample_notice(pair: Pair, rows: Integers) -> Notice:
    counts = zip(pair.samples, np.bincount(rows >= pair.sizes[0]), strict=True)
    parts = [
        f"{taken:,} of the {len(sample):,} rows of {sample.name}" for sample, taken in counts if taken < len(sample)
    ]
    sentence = (
        f"Fitted on a random subsample, {' and '.join(parts)}; the interval allows for that. Raise max_rows for more."
    )
    return Notice("subsample", sentence)


def overlap_notices(shares_apart: Floats, divergence: Divergence, model_based: str = "") -> list[Notice]:
    is_unbounded = unbounded_sides(divergence)
    remedy = ""
    if any(is_unbounded):
        remedy = (
            f" The value of {divergence.name} may be far too low: it is only a lower bound. Use js, which is bounded."
            + model_based
        )
    if shares_apart.min() > _APART:
        return [Notice("little-overlap", f"The samples do not overlap, or barely.{remedy}")]
    shares = np.where(is_unbounded, shares_apart, 0.0)
    if not shares.any():
        return []
    how = "barely overlap" if shares.max() > _OUT_OF_REACH else "overlap only in part"
    which = ("second", "first")[shares.argmax()]
    sentence = f"The samples {how}: {percent(shares.max())} of the {which} lies where the other has almost no rows."
    return [Notice("little-overlap", sentence + remedy)]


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
