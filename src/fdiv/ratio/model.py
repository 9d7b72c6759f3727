"""Cross-fits the learners to two samples, and scores every row with models that never saw it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import run
from fdiv.ratio.features import Chosen, Features
from fdiv.ratio.learners import FLEXIBLE, Learner, Model, default_learners, users_learner
from fdiv.ratio.stack import CHANCE_GAIN, fit_stack, plain_weights
from fdiv.ratio.terms import fit_terms
from fdiv.ratio.views import Rows, Views

# The learners other than the terms are fitted to at most so many cells a side.
_DENSE_CELLS = 5_000_000
# From so many rows, one fold is enough to tell which learners help. They are tried on at most so many.
_TRIAL_FROM, _TRIAL_ROWS = 2500, 3000


class Scores(NamedTuple):
    """For each row that the estimate rests on."""

    is_x: Any
    log_ratio: Floats
    units: Integers | None  # rows that are not independent share a number
    hidden_variance: float  # of the part of the true log ratio that noise in the learners hides
    weights: Floats | None = None
    design_effect: float = 1.0  # so many rows tell as much as one independent row would


class Ratio:
    """A model of log p/q."""

    def __init__(
        self, features: Features, estimator: Any, dense_rows: int, capped: bool, rng: np.random.Generator
    ) -> None:
        """Learners other than the terms see at most `dense_rows` of each sample. If `capped`, so do the terms."""
        self.features, self.capped, pair = features, capped, features.pair
        self.folds = pair.design.folds(rng)
        self._every_fold = range(int(self.folds.max()) + 1)
        affordable = max(2000, _DENSE_CELLS // len(pair.fields)) * max(1, dense_rows / 20_000)
        dense_rows = int(max(20, min(dense_rows, affordable)))
        chosen = Chosen.plainly(pair, dense_rows, rng) if capped else features.chosen
        is_x = chosen.rows[: chosen.plain] < pair.sizes[0]
        shared = np.flatnonzero(np.where(is_x, np.cumsum(is_x), np.cumsum(~is_x)) <= dense_rows)
        parts = (chosen.rows[shared], np.delete(chosen.rows, shared))
        self.fitted, self.dense = np.concatenate([rng.permutation(part) for part in parts]), len(shared)
        self.limit, self._targets = 2 * np.log(sum(pair.sizes)), pair.targets(self.fitted)
        self._counts = pair.design.weights(self.fitted) / pair.design.design_effect
        self._folds = self.folds[self.fitted]
        self._usable = pair.design.is_inner(self.fitted)
        self._training = [np.flatnonzero(((self._folds != f) & self._usable)[: self.dense]) for f in self._every_fold]
        self._training = [rows[pair.design.resampled(self.fitted[rows], rng)] for rows in self._training]
        rows = Rows(pair.matrix(self.fitted))
        self.views = Views(pair.fields, rows.typed[: self.dense], indicators=8 if estimator is None else 60)
        fits = self._own_fits(rows) if estimator is None else self._cross_fit([users_learner(estimator, self.views)])
        self._stack(fits, self._held_out_scores(fits, rows), chosen.odds)

    def _own_fits(self, rows: Rows) -> list["_Fit"]:
        features, shared = self.features, slice(self.dense)

        def fit(fold: int) -> tuple[Model, Floats]:
            train = np.flatnonzero((self._folds != fold) & self._usable)
            codes = features.codes(rows.part(train))
            model = fit_terms(features.binned, codes, self._targets[train], self._counts[train])
            return model, self._scored(model, rows.part(shared))

        found = run(fit, self._every_fold, features.threads, "Fitting terms")
        terms, others = _Fit.of(None, found, self._folds[shared]), default_learners(self.views)
        fits = self._cross_fit(self._tried(others, terms.held_out) if self.dense >= _TRIAL_FROM else others)
        if self.dense < len(rows):
            scores = [each.held_out for each in fits]
            fits = [fits[i] for i in _helpful(terms.held_out, scores, self._targets[shared], self._counts[shared])]
        return [terms, *fits]

    def _cross_fit(self, learners: Sequence[Learner]) -> list["_Fit"]:
        rows, folds, count = self.views.rows, self._folds[: self.dense], len(self._every_fold)

        def fit(job: tuple[Learner, int]) -> tuple[Model, Floats]:
            learner, train = job[0], self._training[job[1]]
            model = learner.fit(rows.part(train), self._targets[train])
            return model, self._scored(model, rows if learner.smooth else rows.part(np.flatnonzero(folds == job[1])))

        found = run(fit, list(product(learners, self._every_fold)), self.features.threads, "Fitting classifiers")
        return [_Fit.of(each, found[count * i : count * (i + 1)], folds) for i, each in enumerate(learners)]

    def _held_out_scores(self, fits: list["_Fit"], rows: Rows) -> Floats:
        def score(chunk: Integers) -> Floats:
            # The terms' codes are known for all these rows. Other views are too large to keep.
            known, new, fold = rows.part(chunk), Rows(rows.typed[chunk]), self._folds[chunk[0]]
            return np.hstack([self._scored(each.models[fold], known if each.name == "terms" else new) for each in fits])

        scores = np.empty((len(rows), sum(each.held_out.shape[1] for each in fits)))
        scores[: self.dense] = np.hstack([each.held_out for each in fits])
        beyond = (self.dense + np.flatnonzero(self._folds[self.dense :] == fold) for fold in self._every_fold)
        chunks = [each[top : top + 2**14] for each in beyond for top in range(0, len(each), 2**14)]
        for chunk, found in zip(chunks, run(score, chunks, self.features.threads, "Scoring rows"), strict=True):
            scores[chunk] = found
        return scores

    def __call__(self, rows: Rows, folds: Sequence[int] = ()) -> Floats:
        """The mean over these folds' models, or over all."""
        total, folds = np.zeros(len(rows)), folds or self._every_fold
        for fit, weights in self._parts:
            total += sum(self._scored(fit.models[fold], rows) @ weights for fold in folds)
        return np.clip(self._intercept + total / len(folds), -self.limit, self.limit)

    @cached_property
    def held_out(self) -> Floats:
        """The score of every row of x, then of y."""
        scores = np.full(len(self.folds), np.nan if self._parts else 0.0)
        scores[self.fitted] = self._of_fitted

        def score(rows: Rows, numbers: Integers) -> Floats:
            return self(rows, self.folds[numbers[:1]].tolist())

        for fold in self._every_fold:
            rest = np.flatnonzero(np.isnan(scores) & (self.folds == fold))
            scores[rest] = np.concatenate([[], *self.features.over(rest, score, "Scoring rows")])
        return scores

    @cached_property
    def scores(self) -> Scores:
        pair = self.features.pair
        rows, scores = (self.fitted, self._of_fitted) if self.capped else (np.arange(len(self.folds)), self.held_out)
        design = pair.design
        units = None if design.is_plain and design.copies is None else design.units_of(rows)
        weights = None if design.is_plain else design.weights(rows)
        return Scores(rows < pair.sizes[0], scores, units, self._hidden_variance, weights, design.design_effect)

    @cached_property
    def learning_curve(self) -> list[Scores]:
        """Some rows' scores from the learners in use, fitted to a quarter of their rows, and then to all."""
        fits = [fit for fit, _ in self._parts]
        if not (learners := [fit.learner for fit in fits if fit.learner]):
            return []
        folds, rows = self._every_fold[: 2 if self.dense >= _TRIAL_FROM else None], self.views.rows
        helds = [np.flatnonzero(self._folds[: self.dense] == fold) for fold in folds]
        design = self.features.pair.design
        is_kept = (np.arange(self.dense) if design.is_plain else design.units_of(self.fitted[: self.dense])) % 4 == 0
        quarters = [self._training[fold][is_kept[self._training[fold]]] for fold in folds]
        held = np.concatenate(helds)
        if any(np.bincount(self._targets[each].astype(int), minlength=2).min() < 5 for each in (*quarters, held)):
            return []

        def scores(job: tuple[Learner, int]) -> Floats:
            learner, train = job[0], quarters[job[1]]
            return self._scored(learner.fit(rows.part(train), self._targets[train]), rows.part(helds[job[1]]))

        found = iter(run(scores, list(product(learners, folds)), self.features.threads, "Fitting to fewer rows"))
        whole = [fit.held_out[held] for fit in fits]
        less = [np.vstack([next(found) for _ in folds]) if f.learner else w for f, w in zip(fits, whole, strict=True)]
        targets, counts, curve = self._targets[held], self._counts[held], []
        for parts in map(np.hstack, (less, whole)):
            weights = plain_weights(parts, targets, counts)[0]
            logits = weights[0] + parts @ weights[1:] - np.log(counts @ targets / (counts @ (1 - targets)))
            curve.append(Scores(targets == 1, logits.clip(-self.limit, self.limit), None, 0.0, counts))
        return curve

    def _scored(self, model: Model, rows: Rows) -> Floats:
        return np.nan_to_num(np.column_stack(model(rows))).clip(-2 * self.limit, 2 * self.limit)

    def _tried(self, learners: list[Learner], of_terms: Floats) -> list[Learner]:
        """Those that add to the terms on the first fold, after a fit to a part of the others."""
        train, targets = self._training[0][:_TRIAL_ROWS], self._targets
        held = np.flatnonzero(self._folds[: self.dense] == 0)[:_TRIAL_ROWS]
        if np.ptp(targets[held]) == 0 or min(targets[train].sum(), (1 - targets[train]).sum()) < 100:
            return learners
        known, unseen = (Rows(self.views.rows.typed[each]) for each in (train, held))

        def scores(learner: Learner) -> Floats:
            return self._scored(learner.fit(known, targets[train]), unseen)

        found = run(scores, learners[::-1], self.features.threads, "Trying classifiers")[::-1]
        helpful = _helpful(of_terms[held], found, targets[held], self._counts[held])
        # A change that is spread over many columns may show only in more rows, and these are quick to fit.
        quick = ("linear", "quadratic on ranks") if self.views.width <= 32 else ("linear",)
        return [each for i, each in enumerate(learners) if i in helpful or each.name in quick]

    def _stack(self, fits: list["_Fit"], scores: Floats, odds: float) -> None:
        targets, counts = self._targets, self._counts
        self._parts: list[tuple[_Fit, Floats]] = []
        self.shares: dict[str, float] = {}
        self.flexible_share = 0.0  # of the js, that only the flexible learners find
        self._intercept, self._of_fitted, self._hidden_variance = 0.0, np.zeros(len(targets)), 0.0
        if (stack := fit_stack(scores, targets, self._folds, counts)) is None:
            return
        self._intercept, self._of_fitted = stack.intercept - odds, np.clip(stack.logits - odds, -self.limit, self.limit)
        simple = np.hstack([each.held_out for each in fits if each.name not in FLEXIBLE] or [scores[: self.dense]])
        choices = (0 * simple[:, :1], simple, scores[: self.dense])
        none, some, least = (plain_weights(each, targets[: self.dense], counts[: self.dense])[1] for each in choices)
        self.flexible_share = max(0.0, some - least - CHANCE_GAIN) / max(none - least, 1e-9)
        sizes, left = stack.weights * scores.std(axis=0), 0
        for each in fits:
            own = slice(left, left := left + each.held_out.shape[1])
            if stack.weights[own].any():
                self._parts.append((each, stack.weights[own]))
                self.shares[each.name] = self.shares.get(each.name, 0.0) + float(sizes[own].sum() / (sizes.sum() or 1))
        self.shares = {
            n: round(share, 3) for n, share in sorted(self.shares.items(), key=lambda i: -i[1]) if share > 0.01
        }
        labels, optimism = targets[: self.dense], np.hstack([each.optimism for each in fits]) @ stack.weights
        chances = expit(self._of_fitted[: self.dense] + np.log(labels.sum() / (1 - labels).sum()))
        residuals, variances = counts[: self.dense] * [labels - chances, chances * (1 - chances)]
        self._hidden_variance = max(0.0, float(residuals @ optimism / variances.sum()))


class _Fit(NamedTuple):
    """A learner's model for each fold, and its scores for the rows that all the learners share."""

    learner: Learner | None  # None for the terms
    models: Sequence[Model]
    held_out: Floats
    optimism: Floats  # how much higher the models that have seen a row score it, which shows their noise

    @classmethod
    def of(cls, learner: Learner | None, by_fold: Sequence[tuple[Model, Floats]], folds: Integers) -> "_Fit":
        smooth = learner is None or learner.smooth
        models, scores = zip(*by_fold, strict=True)
        held_out = np.empty((len(folds), scores[0].shape[1]))
        for fold, each in enumerate(scores):
            held_out[folds == fold] = each[folds == fold] if smooth else each
        optimism = (sum(scores) - len(models) * held_out) / (len(models) - 1) if smooth else np.zeros_like(held_out)
        return cls(learner, models, held_out, optimism)

    @property
    def name(self) -> str:
        return self.learner.name if self.learner else "terms"


def _helpful(base: Floats, candidates: Sequence[Floats], targets: Floats, counts: Floats) -> list[int]:
    """Forward selection among the candidates that a stack of them all would use."""
    owners = np.repeat(np.arange(len(candidates)), [each.shape[1] for each in candidates])
    weights, least = plain_weights(np.hstack([base, *candidates]), targets, counts)
    left, chosen, loss = (
        set(owners[weights[1 + base.shape[1] :] > 0].tolist()),
        [],
        plain_weights(base, targets, counts)[1],
    )
    while left and loss - least > CHANCE_GAIN:
        losses = {i: plain_weights(np.hstack([base, candidates[i]]), targets, counts)[1] for i in sorted(left)}
        if losses[best := min(losses, key=losses.__getitem__)] > loss - CHANCE_GAIN:
            break
        base, loss, left = np.hstack([base, candidates[best]]), losses[best], left - {best}
        chosen.append(best)
    return chosen
