"""Cross-fits the learners, and stacks them with non-negative weights under the log loss.

A classifier's held-out risk is never below the Bayes risk, so the stack with the lowest held-out loss
gives the tightest estimate, and it can be found without knowing the truth.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import run
from fdiv.ratio import logistic
from fdiv.ratio.learners import Learner
from fdiv.ratio.views import Rows

FOLDS = 5
_STACK_RIDGE = 2.0


class Scores(NamedTuple):
    """For each pooled row."""

    targets: Floats  # 1 for x, 0 for y
    log_ratio: Floats  # from learners that never saw the row, and calibrated
    optimism: Floats  # how much higher the smooth learners score it when they have seen it
    groups: Integers  # copies of one row share a group, and a fold
    shares: dict[str, float]  # of the stack, by learner


def assign_folds(targets: Floats, groups: Integers, rng: np.random.Generator) -> Integers:
    """Folds with equal parts of each sample, which never part a group."""
    _, first = np.unique(groups, return_index=True)
    order = np.lexsort([rng.permutation(len(first)), targets[first]])
    return (np.argsort(order) % FOLDS)[groups]


def fit_stack(
    learners: list[Learner], rows: Rows, targets: Floats, groups: Integers, rng: np.random.Generator, threads: int
) -> tuple[Scores, Callable[[Rows], Floats]]:
    """The held-out scores of these rows, and a model of log p/q for new ones."""
    folds, shuffled = assign_folds(targets, groups, rng), rng.permutation(len(targets))
    trains = [shuffled[folds[shuffled] != fold] for fold in range(FOLDS)]
    limit = 2 * np.log(len(targets))

    def scores_of(job: tuple[Learner, int]) -> tuple[Floats, Callable[[Rows], Floats]]:
        learner, fold = job
        model = learner.fit(trains[fold])
        scores = np.column_stack(model(rows))
        # Midway between the samples' medians is a level that means the same in every fold.
        some = trains[fold][:2000]
        sides = [scores[some[targets[some] == side]] for side in (0, 1)]
        level = np.mean([np.median(side, axis=0) for side in sides if len(side)], axis=0)

        def levelled(scores: Floats) -> Floats:
            return np.clip(np.nan_to_num(scores - level), -2 * limit, 2 * limit)

        return levelled(scores), lambda new: levelled(np.column_stack(model(new)))

    jobs = [(learner, fold) for learner in reversed(learners) for fold in range(FOLDS)]
    results = iter(run(scores_of, jobs, threads, "Fitting classifiers"))
    held_out, gains, models = [], [], []
    names: list[str] = []
    for learner in reversed(learners):
        fitted = [next(results) for _ in range(FOLDS)]
        by_fold = np.stack([scores for scores, _ in fitted])
        models += [(model, slice(len(names), len(names) + by_fold.shape[2])) for _, model in fitted]
        unseen = by_fold[folds, np.arange(len(targets))]
        held_out.append(unseen)
        gains.append(((by_fold.sum(axis=0) - unseen) / (FOLDS - 1) - unseen) * learner.smooth)
        names += [learner.name] * unseen.shape[1]
    design = logistic.with_intercept(np.hstack(held_out))

    soft = smoothed(targets)
    weights = logistic.fit(design, soft, _STACK_RIDGE, non_negative=True)
    logits = np.empty(len(targets))
    for fold, train in enumerate(trains):
        refitted = logistic.fit(design[train], soft[train], _STACK_RIDGE, weights, non_negative=True)
        logits[folds == fold] = design[folds == fold] @ refitted
    offset = np.log(targets.sum() / (1 - targets).sum())
    if logistic.log_loss(logits, soft) > logistic.log_loss(np.full(len(soft), offset), soft) - 1e-3:
        # On held-out rows the stack does no better than saying that P = Q.
        return Scores(targets, np.zeros(len(soft)), np.zeros(len(soft)), groups, {}), lambda new: np.zeros(len(new))
    # Weights flatter the rows that chose them as much as they wrong the others, so the mean of both is fair.
    logits = (logits + design @ weights) / 2
    line = logistic.with_intercept(logits)
    intercept, slope = logistic.fit(line, soft, 1e-3, non_negative=True)
    if slope > 1.5:
        # Only scores that are next to constant need stretching so far.
        slope, intercept = 1.5, intercept + (slope - 1.5) * logits.mean()
    log_ratio = np.clip(intercept + slope * logits - offset, -limit, limit)

    sizes, shares = weights[1:] * design[:, 1:].std(axis=0), dict.fromkeys(names, 0.0)
    for name, size in zip(names, sizes.tolist(), strict=True):
        shares[name] += size / (sizes.sum() or 1.0)
    ranked = {
        name: round(float(share), 3) for name, share in sorted(shares.items(), key=lambda i: -i[1]) if share > 0.01
    }
    parts = [(model, weights[1:][place] / FOLDS) for model, place in models if weights[1:][place].any()]

    def score(new: Rows) -> Floats:
        logits = sum((model(new) @ share for model, share in parts), np.full(len(new), weights[0]))
        return np.clip(intercept + slope * logits - offset, -limit, limit)

    return Scores(targets, log_ratio, slope * np.hstack(gains) @ weights[1:], groups, ranked), score


def smoothed(targets: Floats) -> Floats:
    """Labels a little short of 0 and 1, which keeps the scores of separable samples near the log of their size."""
    n, m = targets.sum(), (1 - targets).sum()
    return np.where(targets == 1, 1 - 0.5 / (n + 1), 0.5 / (m + 1))
