"""Cross-fits the learners to two samples, and scores every row with models that never saw it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import run
from fdiv.ratio.features import Chosen, Features
from fdiv.ratio.learners import Learner, Model, default_learners, terms_learner, users_learner
from fdiv.ratio.stack import CHANCE_GAIN, FOLDS, assign_folds, fit_stack, plain_weights
from fdiv.ratio.views import Rows, Views

# The learners other than the terms are fitted to at most so many cells a side.
_DENSE_CELLS = 5_000_000
# From so many rows, one fold is enough to tell which learners help. They are tried on at most so many.
_TRIAL_FROM, _TRIAL_ROWS = 2500, 3000


class Scores(NamedTuple):
    """For each row that the estimate rests on."""

    is_x: Any
    log_ratio: Floats
    groups: Integers | None  # copies of one row share a number
    hidden_variance: float  # of the part of the true log ratio that noise in the learners hides


class Ratio:
    """A model of log p/q."""

    def __init__(
        self, features: Features, estimator: Any, dense_rows: int, capped: bool, rng: np.random.Generator
    ) -> None:
        """Learners other than the terms see at most `dense_rows` of each sample. If `capped`, so do the terms."""
        self.features, self.capped, pair = features, capped, features.pair
        self.folds = assign_folds(pair.targets(np.arange(sum(pair.sizes))), pair.copies, rng)
        dense_rows = int(
            max(20, min(dense_rows, max(2000, _DENSE_CELLS // len(pair.fields)) * max(1, dense_rows / 20_000)))
        )
        chosen = Chosen.plainly(pair, dense_rows, rng) if capped else features.chosen
        is_x = chosen.rows[: chosen.plain] < pair.sizes[0]
        shared = np.flatnonzero(np.where(is_x, np.cumsum(is_x), np.cumsum(~is_x)) <= dense_rows)
        self.fitted = np.concatenate(
            [rng.permutation(chosen.rows[shared]), rng.permutation(np.delete(chosen.rows, shared))]
        )
        self.dense, odds = len(shared), chosen.odds
        self.limit, targets = 2 * np.log(sum(pair.sizes)), pair.targets(self.fitted)
        rows, folds = Rows(pair.matrix(self.fitted)), self.folds[self.fitted]
        self.views = Views(pair.fields, rows.typed[: self.dense], indicators=8 if estimator is None else 60)

        dense, threads = self.views.rows, features.threads

        def cross_fit(learners: Sequence[Learner], own: Rows) -> list[_Fit]:
            def fit(job: tuple[Learner, int]) -> tuple[Model, Floats]:
                (learner, fold), every = job, slice(self.dense)
                train = np.flatnonzero(folds[: len(own)] != fold)
                model = learner.fit(own.part(train), targets[train])
                return model, self._scored(
                    model, own.part(every if learner.smooth else np.flatnonzero(folds[every] == fold))
                )

            found = run(
                fit, [(each, fold) for each in learners for fold in range(FOLDS)], threads, "Fitting classifiers"
            )
            return [
                _Fit.of(each, found[FOLDS * i : FOLDS * (i + 1)], folds[: self.dense])
                for i, each in enumerate(learners)
            ]

        if estimator is not None:
            fits = cross_fit([users_learner(estimator, self.views)], dense)
        else:
            (terms,), others = cross_fit([terms_learner(features)], rows), default_learners(self.views)
            if self.dense >= _TRIAL_FROM:
                others = self._tried(others, terms.held_out, targets[: self.dense], folds[: self.dense])
            fits = [terms, *cross_fit(others, dense)]
            if self.dense < len(rows):
                helpful = _helpful(terms.held_out, [each.held_out for each in fits[1:]], targets[: self.dense])
                fits = [terms, *(fits[1 + i] for i in helpful)]

        def score(chunk: Integers) -> Floats:
            # The terms' codes are known for all these rows. Other views are too large to keep.
            new = Rows(rows.typed[chunk])
            return np.hstack(
                [
                    self._scored(each.models[folds[chunk[0]]], rows.part(chunk) if each.name == "terms" else new)
                    for each in fits
                ]
            )

        scores = np.empty((len(rows), sum(each.held_out.shape[1] for each in fits)))
        scores[: self.dense] = np.hstack([each.held_out for each in fits])
        beyond = (self.dense + np.flatnonzero(folds[self.dense :] == fold) for fold in range(FOLDS))
        chunks = [each[top : top + 2**14] for each in beyond for top in range(0, len(each), 2**14)]
        for chunk, found in zip(chunks, run(score, chunks, threads, "Scoring rows"), strict=True):
            scores[chunk] = found
        self._stack(fits, scores, targets, folds, odds)

    def __call__(self, rows: Rows, folds: Sequence[int] = range(FOLDS)) -> Floats:
        """The mean over these folds' models."""
        total = np.zeros(len(rows))
        for models, weights in self._parts:
            total += sum(self._scored(models[fold], rows) @ weights for fold in folds)
        return np.clip(self._intercept + total / len(folds), -self.limit, self.limit)

    @cached_property
    def held_out(self) -> Floats:
        """The score of every row of x, then of y."""
        scores = np.full(len(self.folds), np.nan if self._parts else 0.0)
        scores[self.fitted] = self._of_fitted

        def score(rows: Rows, numbers: Integers) -> Floats:
            return self(rows, self.folds[numbers[:1]].tolist())

        for fold in range(FOLDS):
            rest = np.flatnonzero(np.isnan(scores) & (self.folds == fold))
            scores[rest] = np.concatenate([[], *self.features.over(rest, score, "Scoring rows")])
        return scores

    @cached_property
    def scores(self) -> Scores:
        pair = self.features.pair
        if self.capped:
            groups = None if pair.copies is None else pair.copies[self.fitted]
            return Scores(self.fitted < pair.sizes[0], self._of_fitted, groups, self._hidden_variance)
        return Scores(np.repeat([True, False], pair.sizes), self.held_out, pair.copies, self._hidden_variance)

    def _scored(self, model: Model, rows: Rows) -> Floats:
        return np.nan_to_num(np.column_stack(model(rows))).clip(-2 * self.limit, 2 * self.limit)

    def _tried(self, learners: list[Learner], of_terms: Floats, targets: Floats, folds: Integers) -> list[Learner]:
        """Those that add to the terms on the first fold, after a fit to a part of the others."""
        train, held = np.flatnonzero(folds != 0)[:_TRIAL_ROWS], np.flatnonzero(folds == 0)[:_TRIAL_ROWS]
        if np.ptp(targets[held]) == 0 or min(targets[train].sum(), (1 - targets[train]).sum()) < 100:
            return learners
        known, unseen = (Rows(self.views.rows.typed[each]) for each in (train, held))

        def scores(learner: Learner) -> Floats:
            return self._scored(learner.fit(known, targets[train]), unseen)

        found = run(scores, learners[::-1], self.features.threads, "Trying classifiers")[::-1]
        helpful = _helpful(of_terms[held], found, targets[held])
        # A change that is spread over many columns may show only in more rows, and these are quick to fit.
        quick = ("linear", "quadratic on ranks") if self.views.width <= 32 else ("linear",)
        return [each for i, each in enumerate(learners) if i in helpful or each.name in quick]

    def _stack(self, fits: list["_Fit"], scores: Floats, targets: Floats, folds: Integers, odds: float) -> None:
        self._parts: list[tuple[Sequence[Model], Floats]] = []
        self.shares: dict[str, float] = {}
        self._intercept, self._of_fitted, self._hidden_variance = 0.0, np.zeros(len(targets)), 0.0
        if (stack := fit_stack(scores, targets, folds)) is None:
            return
        self._intercept, self._of_fitted = stack.intercept - odds, np.clip(stack.logits - odds, -self.limit, self.limit)
        sizes, left = stack.weights * scores.std(axis=0), 0
        for each in fits:
            own = slice(left, left := left + each.held_out.shape[1])
            if stack.weights[own].any():
                self._parts.append((each.models, stack.weights[own]))
                self.shares[each.name] = self.shares.get(each.name, 0.0) + float(sizes[own].sum() / (sizes.sum() or 1))
        self.shares = {
            n: round(share, 3) for n, share in sorted(self.shares.items(), key=lambda i: -i[1]) if share > 0.01
        }
        labels, optimism = targets[: self.dense], np.hstack([each.optimism for each in fits]) @ stack.weights
        chances = expit(self._of_fitted[: self.dense] + np.log(labels.sum() / (1 - labels).sum()))
        self._hidden_variance = max(0.0, float((labels - chances) @ optimism / (chances @ (1 - chances))))


class _Fit(NamedTuple):
    """A learner's model for each fold, and its scores for the rows that all the learners share."""

    name: str
    models: Sequence[Model]
    held_out: Floats
    optimism: Floats  # how much higher the models that have seen a row score it, which shows their noise

    @classmethod
    def of(cls, learner: Learner, by_fold: Sequence[tuple[Model, Floats]], folds: Integers) -> "_Fit":
        models, scores = zip(*by_fold, strict=True)
        held_out = np.empty((len(folds), scores[0].shape[1]))
        for fold, each in enumerate(scores):
            held_out[folds == fold] = each[folds == fold] if learner.smooth else each
        optimism = (sum(scores) - FOLDS * held_out) / (FOLDS - 1) if learner.smooth else np.zeros_like(held_out)
        return cls(learner.name, models, held_out, optimism)


def _helpful(base: Floats, candidates: Sequence[Floats], targets: Floats) -> list[int]:
    """Forward selection among the candidates that a stack of them all would use."""
    owners = np.repeat(np.arange(len(candidates)), [each.shape[1] for each in candidates])
    weights, least = plain_weights(np.hstack([base, *candidates]), targets)
    left, chosen, loss = set(owners[weights[1 + base.shape[1] :] > 0].tolist()), [], plain_weights(base, targets)[1]
    while left and loss - least > CHANCE_GAIN:
        losses = {i: plain_weights(np.hstack([base, candidates[i]]), targets)[1] for i in sorted(left)}
        if losses[best := min(losses, key=losses.__getitem__)] > loss - CHANCE_GAIN:
            break
        base, loss, left = np.hstack([base, candidates[best]]), losses[best], left - {best}
        chosen.append(best)
    return chosen
