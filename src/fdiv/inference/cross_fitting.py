"""The one cross-fitting loop: each row is scored by models that never saw it (Chernozhukov et al., 2018)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import run
from fdiv.tables.rows import Rows

# Gives each row one or more scores, as rows by scores.
Model = Callable[[Rows], Floats]


class Labels(NamedTuple):
    """What a learner is to predict of each row."""

    targets: Floats
    weights: Floats  # how much the row counts
    offsets: Floats  # what is already predicted, on the scale of the scores; a model adds to it

    @classmethod
    def of(cls, targets: Floats, weights: Floats | None = None, offsets: Floats | None = None) -> "Labels":
        weights = np.ones(len(targets)) if weights is None else weights
        return cls(targets, weights, np.zeros(len(targets)) if offsets is None else offsets)

    def part(self, positions: Integers | slice) -> "Labels":
        return Labels(self.targets[positions], self.weights[positions], self.offsets[positions])


class Learner(Protocol):
    def fit(self, rows: Rows, labels: Labels) -> Model: ...


class Split(NamedTuple):
    train: Integers
    held_out: Integers


@dataclass(frozen=True, eq=False)
class CrossFit:
    """One learner's results. The arrays are rows by scores, for the rows that some split holds out, in their order."""

    models: Sequence[Model]  # one for each split
    scores: Floats
    optimism: Floats  # how much higher the other models score a row, which shows their noise; 0 unless asked for


def splits_of(folds: Integers) -> list[Split]:
    """One for each fold, in order."""
    return [Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def cross_fit(
    learners: Sequence[Learner],
    rows: Rows,
    labels: Labels,
    splits: Sequence[Split],
    *,
    wants_optimism: Sequence[bool] | None = None,
    begun: Sequence[CrossFit] = (),
    threads: int = 1,
    stage: str = "Fitting",
) -> list[CrossFit]:
    """Fits each learner to each split's training rows, and scores the rows that it holds out.

    A learner that `wants_optimism` also scores the rows that the other splits hold out. `begun` has each learner's
    results for the first few splits, whose models are then not fitted again.
    """
    scores_all = wants_optimism or [False] * len(learners)
    scored = np.sort(np.concatenate([split.held_out for split in splits]))
    all_scored = rows if len(scored) == len(rows) else rows.part(scored)

    def fit(job: tuple[int, int]) -> tuple[Model, Floats]:
        place, number = job
        split = splits[number]
        if begun and number < len(begun[place].models):
            model = begun[place].models[number]
        else:
            model = learners[place].fit(rows.part(split.train), labels.part(split.train))
        return model, model(all_scored if scores_all[place] else rows.part(split.held_out))

    results = iter(run(fit, list(product(range(len(learners)), range(len(splits)))), threads, stage))
    places = [scored.searchsorted(split.held_out) for split in splits]
    return [_gathered([next(results) for _ in splits], places, has_all_rows) for has_all_rows in scores_all]


def _gathered(results: Sequence[tuple[Model, Floats]], places: Sequence[Integers], has_all_rows: bool) -> CrossFit:
    models = [model for model, _ in results]
    by_split = [scores for _, scores in results]
    held_out = np.empty((sum(map(len, places)), by_split[0].shape[1]))
    for own, scores in zip(places, by_split, strict=True):
        held_out[own] = scores[own] if has_all_rows else scores
    if not has_all_rows or len(models) == 1:
        return CrossFit(models, held_out, np.zeros_like(held_out))
    mean_of_others = (sum(by_split) - held_out) / (len(models) - 1)
    return CrossFit(models, held_out, mean_of_others - held_out)
