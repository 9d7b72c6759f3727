"""Fits a `Ratio`: cross-fits the learners to two samples, and stacks their held-out scores.

The terms learn from all the training rows. The other learners are costlier, and see only the first, dense, rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import both, run
from fdiv.inference.cross_fitting import CrossFit, Labels, Model, Split, cross_fit, splits_of
from fdiv.ratio import logistic
from fdiv.ratio.features.space import FeatureSpace
from fdiv.ratio.learners.base import RatioLearner
from fdiv.ratio.learners.catalogue import FLEXIBLE, default_learners, users_learner
from fdiv.ratio.model import Member, Ratio, Scores
from fdiv.ratio.stack import CHANCE_GAIN, Blend, Stack, blend_of_all, fit_stack, helpful
from fdiv.ratio.terms.search import TermLearner
from fdiv.ratio.training import BinnedPair, TrainingRows
from fdiv.tables.pair import Pair
from fdiv.tables.points.encoding import MOST_INDICATORS
from fdiv.tables.rows import Rows

# The costly learners are fitted to at most so many rows and cells a side, which takes seconds, but to no fewer rows
# than the last if there are as many.
DENSE_ROWS, _DENSE_CELLS, _ENOUGH_ROWS = 20_000, 5_000_000, 2000
# They get indicators for only so many of a text's commonest values, since the terms tell all the values apart.
_INDICATORS = 8
# From so many rows, one fold is enough to tell which learners help. They are tried on at most so many, which must hold
# so many of each sample.
_TRIAL_FROM, _TRIAL_ROWS, _FEWEST_TRIAL_ROWS = 2500, 3000, 100
# A change that is spread over many columns may show only in more rows than a trial has, so the learners that are quick
# are fitted in any case: the linear one always, and the quadratic one in at most so many columns.
_QUICK_QUADRATIC_COLUMNS = 32
# Fewer rows than a trial needs are still slow to fit if they have so many features in all, so learners that add nothing
# stop early: after the first fold if it shows a gain of so many nats, beside whose error a faint one is lost, and else
# after the second. `benchmarks/first_answer.py stopping` shows what that changes.
_SLOW_CELLS, _CLEAR_GAIN = 200_000, 25.0
# Beside such a gain, the slowest learners must add so many nats on the first fold. The others need only some weight.
_SLOWEST, _SLIGHT_GAIN = ("quadratic", "chosen columns", "neighbours"), 0.25
# The learning curve fits to one row in so many, and needs so many rows of each sample in every fit.
_THINNING, _FEWEST_CURVE_ROWS = 4, 5
# Rows that are not dense are scored so many at a time, which keeps their features in cache.
_CHUNK = 2**14
# Fits to fewer cells spend their time in Python, where threads only hinder each other.
_THREADED_CELLS = 10_000
# A smaller part in the scores is not worth listing.
_LEAST_SHARE = 0.01


class _Fit(NamedTuple):
    learner: RatioLearner
    result: CrossFit  # for the dense rows


def fit_ratio(
    binned: BinnedPair,
    training: TrainingRows,
    rng: np.random.Generator,
    *,
    classifier: Any = None,
    most_dense: int = DENSE_ROWS,
) -> Ratio:
    """`classifier` is the user's own, in place of all the learners."""
    indicators = _INDICATORS if classifier is None else MOST_INDICATORS
    is_quick = classifier is None and len(training.numbers) * len(binned.pair.fields) < _THREADED_CELLS
    threads = 1 if is_quick else binned.threads
    job = _Job(binned.pair, training, rng, most_dense, indicators, threads)
    if classifier is None:
        fits = job.default_fits(binned)
    else:
        fits = job.cross_fit([users_learner(classifier, job.space)], job.space.rows, job.dense_splits)
    scores = job.held_out_scores(fits)
    stack = fit_stack(scores, job.labels, job.folds)
    if stack is None:
        stack = Stack(training.log_odds, np.zeros(scores.shape[1]), np.full(len(scores), training.log_odds))

    ends = np.cumsum([fit.result.scores.shape[1] for fit in fits])[:-1]
    by_fit = list(zip(fits, np.split(stack.weights, ends), strict=True))
    used = [(fit, weights) for fit, weights in by_fit if weights.any()]
    fitted_scores = np.clip(stack.logits - training.log_odds, -job.limit, job.limit)
    return Ratio(
        members=[Member(fit.result.models, weights) for fit, weights in used],
        intercept=stack.intercept - training.log_odds,
        limit=job.limit,
        folds=job.every_fold,
        fitted=job.numbers,
        fitted_scores=fitted_scores,
        dense_sizes=[int(np.count_nonzero(job.dense_labels.targets == side)) for side in (1, 0)],
        hidden_variance=_hidden_variance(used, job.dense_labels, fitted_scores[: job.dense]),
        shares=_shares(fits, np.split(stack.weights * scores.std(axis=0), ends)),
        flexible_share=_flexible_share(fits, job.dense_labels) if used else 0.0,
        learning_curve=job.learning_curve([fit for fit, _ in used]),
        notices=[] if classifier is None else job.space.encoder.notices,
    )


@dataclass(frozen=True, eq=False)
class _Bounded:
    """A learner or a model whose scores are finite, and at most so far from 0."""

    inner: Any
    bound: float

    def fit(self, rows: Rows, labels: Labels) -> Model:
        return _Bounded(self.inner.fit(rows, labels), self.bound)

    def __call__(self, rows: Rows) -> Floats:
        return np.nan_to_num(self.inner(rows)).clip(-self.bound, self.bound)


class _Job:
    """The training rows, in folds. Positions count among those rows, with the dense ones first."""

    def __init__(
        self,
        pair: Pair,
        training: TrainingRows,
        rng: np.random.Generator,
        most_dense: int,
        indicators: int,
        threads: int,
    ) -> None:
        design = pair.design
        self._design = design
        self._threads = threads
        self.every_fold = design.folds(rng)
        # A ratio of the number of rows squared is far beyond what they can show.
        self.limit = 2 * float(np.log(sum(pair.sizes)))

        dense = _dense_positions(pair, training, most_dense)
        parts = (training.numbers[dense], np.delete(training.numbers, dense))
        self.numbers = np.concatenate([rng.permutation(part) for part in parts])
        self.dense = len(dense)
        self.folds = self.every_fold[self.numbers]
        self.labels = Labels.of(pair.targets(self.numbers), design.weights(self.numbers) / design.design_effect)
        self.dense_labels = self.labels.part(slice(self.dense))
        self.rows = Rows(pair.typed.take(self.numbers))
        self.space = FeatureSpace(pair.fields, self.rows.typed[: self.dense], indicators)

        may_train = design.is_inner(self.numbers)
        every = [
            Split(np.flatnonzero((self.folds != fold) & may_train), np.flatnonzero(self.folds == fold))
            for fold in range(int(self.every_fold.max()) + 1)
        ]
        self._splits = [Split(train, held_out[held_out < self.dense]) for train, held_out in every]
        # The costly learners take no weights, so their rows are drawn by weight instead.
        self.dense_splits = []
        for train, held_out in self._splits:
            own = train[train < self.dense]
            self.dense_splits.append(Split(own[design.resampled(self.numbers[own], rng)], held_out))

    def default_fits(self, binned: BinnedPair) -> list[_Fit]:
        # Binning is mostly Python, and the learners mostly linear algebra, so they share two cores well.
        binning, started = both(lambda: binned.binning, self._started_learners, self._threads)
        learners, begun = started
        (terms,) = self.cross_fit([TermLearner(binning.features)], self.rows, self._splits, stage="Fitting terms")
        if begun:
            begun = self._worth_finishing(begun, terms.result.scores)
            learners = [fit.learner for fit in begun]
        elif self.dense >= _TRIAL_FROM:
            learners = self._worth_fitting(learners, terms.result.scores)
        others = self.cross_fit(learners, self.space.rows, self.dense_splits, begun=begun)
        if self.dense < len(self.rows):
            # Each that stays has to score many more rows.
            kept = helpful(terms.result.scores, [fit.result.scores for fit in others], self.dense_labels)
            others = [others[place] for place in kept]
        return [terms, *others]

    def cross_fit(
        self,
        learners: Sequence[RatioLearner],
        rows: Rows,
        splits: Sequence[Split],
        labels: Labels | None = None,
        *,
        wants_optimism: bool = True,
        begun: Sequence[_Fit] = (),
        busy_threads: int = 0,
        stage: str = "Fitting classifiers",
    ) -> list[_Fit]:
        results = cross_fit(
            [_Bounded(each, 2 * self.limit) for each in learners],
            rows,
            labels or self.labels,
            splits,
            wants_optimism=[wants_optimism and each.is_smooth for each in learners],
            begun=[fit.result for fit in begun],
            threads=max(1, self._threads - busy_threads),
            stage=stage,
        )
        return [_Fit(*each) for each in zip(learners, results, strict=True)]

    def held_out_scores(self, fits: Sequence[_Fit]) -> Floats:
        """For all the training rows, by the scores of every fit."""

        def score(chunk: Integers) -> Floats:
            fold = self.folds[chunk[0]]
            # The terms' codes are known for all these rows. Other features are too large to keep.
            known = self.rows.part(chunk)
            new = Rows(self.rows.typed[chunk])
            return np.hstack([fit.result.models[fold](known if _is_terms(fit) else new) for fit in fits])

        dense = np.hstack([fit.result.scores for fit in fits])
        scores = np.empty((len(self.rows), dense.shape[1]))
        scores[: self.dense] = dense
        by_fold = [self.dense + split.held_out for split in splits_of(self.folds[self.dense :])]
        chunks = [rows[top : top + _CHUNK] for rows in by_fold for top in range(0, len(rows), _CHUNK)]
        for chunk, found in zip(chunks, run(score, chunks, self._threads, "Scoring rows"), strict=True):
            scores[chunk] = found
        return scores

    def learning_curve(self, fits: Sequence[_Fit]) -> list[Scores]:
        """The terms are not fitted again, since they add a term only when the rows can show it."""
        learners = [fit.learner for fit in fits if not _is_terms(fit)]
        units = np.arange(self.dense) if self._design.is_plain else self._design.units_of(self.numbers[: self.dense])
        full = self.dense_splits[:2] if self.dense >= _TRIAL_FROM else self.dense_splits
        splits = [Split(train[units[train] % _THINNING == 0], held_out) for train, held_out in full]
        held_out = np.sort(np.concatenate([split.held_out for split in splits]))
        fewest = min(self._fewest_of_a_sample(rows) for rows in (held_out, *(split.train for split in splits)))
        if not learners or fewest < _FEWEST_CURVE_ROWS:
            return []

        refits = self.cross_fit(learners, self.space.rows, splits, wants_optimism=False, stage="Fitting to fewer rows")
        of_terms = [fit.result.scores[held_out] for fit in fits if _is_terms(fit)]
        from_fewer = np.hstack([*of_terms, *(fit.result.scores for fit in refits)])
        from_all = np.hstack([fit.result.scores[held_out] for fit in fits])
        labels = self.labels.part(held_out)

        def stacked(scores: Floats) -> Scores:
            log_ratios = Blend.fit(scores, labels).logits(scores) - logistic.log_odds(labels)
            return Scores(labels.targets == 1, log_ratios.clip(-self.limit, self.limit), weights=labels.weights)

        return [stacked(from_fewer), stacked(from_all)]

    def _fewest_of_a_sample(self, positions: Integers) -> int:
        return int(np.bincount(self.labels.targets[positions].astype(int), minlength=2).min())

    def _can_choose_by(self, split: Split) -> bool:
        has_both = self._fewest_of_a_sample(split.held_out) > 0
        return has_both and self._fewest_of_a_sample(split.train) >= _FEWEST_TRIAL_ROWS

    def _started_learners(self) -> tuple[Sequence[RatioLearner], list[_Fit]]:
        """All of them; and their fits to the first fold, if that is to say which go on."""
        learners = default_learners(self.space)
        first = self.dense_splits[0]
        if self.dense >= _TRIAL_FROM or self.dense * self.space.width < _SLOW_CELLS or not self._can_choose_by(first):
            return learners, []
        return learners, self.cross_fit(learners, self.space.rows, [first], busy_threads=1)

    def _worth_finishing(self, begun: Sequence[_Fit], of_terms: Floats) -> list[_Fit]:
        """The linear learner, which comes first, and those that add anything to it and the terms."""

        def evidence(fits: Sequence[_Fit]) -> tuple[Floats, list[Floats], Labels]:
            held_out = np.flatnonzero(self.folds[: self.dense] < len(fits[0].result.models))
            linear, *others = (fit.result.scores for fit in fits)
            return np.hstack([of_terms[held_out], linear]), others, self.labels.part(held_out)

        base, others, labels = evidence(begun)
        if Blend.fit(np.zeros((len(base), 1)), labels).loss - Blend.fit(base, labels).loss < _CLEAR_GAIN:
            # One fold may hide a faint difference from the one learner that can show it.
            begun = self.cross_fit([fit.learner for fit in begun], self.space.rows, self.dense_splits[:2], begun=begun)
            _, kept = blend_of_all(*evidence(begun))
        else:
            _, kept = blend_of_all(base, others, labels)
            kept = [place for place in kept if begun[1 + place].learner.name not in _SLOWEST]
            base = np.hstack([base, *(others[place] for place in kept)])
            kept = sorted({*kept, *helpful(base, others, labels, _SLIGHT_GAIN)})
        return [begun[0], *(begun[1 + place] for place in kept)]

    def _worth_fitting(self, learners: Sequence[RatioLearner], of_terms: Floats) -> Sequence[RatioLearner]:
        """Those that add to the terms on the first fold, after a fit to a part of the others."""
        train, held_out = (each[:_TRIAL_ROWS] for each in self.dense_splits[0])
        if not self._can_choose_by(Split(train, held_out)):
            return learners
        # These rows get features of their own, so that those of a learner that fails are never worked out for the rest.
        both = np.concatenate([train, held_out])
        split = Split(np.arange(len(train)), np.arange(len(train), len(both)))
        # The slowest come last in the catalogue, and start first.
        trials = self.cross_fit(
            learners[::-1],
            Rows(self.rows.typed[both]),
            [split],
            self.labels.part(both),
            wants_optimism=False,
            stage="Trying classifiers",
        )[::-1]
        kept = helpful(of_terms[held_out], [trial.result.scores for trial in trials], self.labels.part(held_out))
        quick = ("linear", "quadratic") if self.space.width <= _QUICK_QUADRATIC_COLUMNS else ("linear",)
        return [each for place, each in enumerate(learners) if place in kept or each.name in quick]


def _is_terms(fit: _Fit) -> bool:
    return isinstance(fit.learner, TermLearner)


def _dense_positions(pair: Pair, training: TrainingRows, most: int) -> Integers:
    """Among the plain training rows: the first of each sample."""
    affordable = max(_ENOUGH_ROWS, _DENSE_CELLS // len(pair.fields)) * max(1, most / DENSE_ROWS)
    is_x = training.numbers[: training.plain] < pair.sizes[0]
    place_in_sample = np.where(is_x, np.cumsum(is_x), np.cumsum(~is_x))
    return np.flatnonzero(place_in_sample <= min(most, affordable))


def _hidden_variance(used: Sequence[tuple[_Fit, Floats]], labels: Labels, scores: Floats) -> float:
    """By how much the stack's optimism follows the residuals, which is Efron's (1986) covariance penalty."""
    optimism = sum((fit.result.optimism @ weights for fit, weights in used), np.zeros(len(scores)))
    chances = expit(scores + logistic.log_odds(Labels.of(labels.targets)))
    residuals = labels.weights * (labels.targets - chances)
    return max(0.0, float(residuals @ optimism / (labels.weights @ (chances * (1 - chances)))))


def _shares(fits: Sequence[_Fit], spreads: Sequence[Floats]) -> dict[str, float]:
    """`spreads` are those of each fit's weighted scores."""
    by_name: dict[str, float] = defaultdict(float)
    for fit, own in zip(fits, spreads, strict=True):
        by_name[fit.learner.name] += float(own.sum())
    total = sum(by_name.values())
    ranked = sorted(by_name, key=lambda name: -by_name[name])
    return {name: round(by_name[name] / total, 3) for name in ranked if by_name[name] > _LEAST_SHARE * total}


def _flexible_share(fits: Sequence[_Fit], labels: Labels) -> float:
    every = [fit.result.scores for fit in fits]
    rigid = [fit.result.scores for fit in fits if fit.learner.name not in FLEXIBLE]
    nothing = [np.zeros((len(labels.targets), 1))]
    with_none, with_rigid, with_all = (
        Blend.fit(np.hstack(each), labels).loss for each in (nothing, rigid or every, every)
    )
    return max(0.0, with_rigid - with_all - CHANCE_GAIN) / max(with_none - with_all, 1e-9)
