"""A fitted model of log p/q, and the held-out scores that estimates rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.notices import Notice
from fdiv.inference.cross_fitting import Model
from fdiv.tables.rows import Rows
from fdiv.tables.typed import TypedRows


class Scores(NamedTuple):
    """For each row that an estimate rests on."""

    is_x: Booleans
    log_ratio: Floats
    units: Integers | None = None  # rows that are not independent share a number
    weights: Floats | None = None
    hidden_variance: float = 0.0  # of the part of the true log ratio that noise in the learners hides
    design_effect: float = 1.0  # so many rows tell as much as one independent row would


class Member(NamedTuple):
    """A learner that the stack uses."""

    models: Sequence[Model]  # one for each fold
    weights: Floats  # one for each of their scores


@dataclass(frozen=True, eq=False)
class Ratio:
    members: Sequence[Member]  # none if nothing tells the samples apart
    intercept: float
    limit: float  # no score is further from 0, since so few rows cannot show it
    folds: Integers  # of every row of the pair
    fitted: Integers  # the numbers of the rows that it learnt from
    fitted_scores: Floats  # theirs, held out
    dense_sizes: Sequence[int]  # how many rows of x and of y all the learners saw
    hidden_variance: float
    shares: Mapping[str, float]  # each learner's part in the scores
    flexible_share: float  # of the js, that only the flexible learners find
    learning_curve: Sequence[Scores]  # of some rows, after fits to a quarter of the others and to all; or none
    notices: Sequence[Notice]

    def __call__(self, rows: Rows, folds: Sequence[int] | None = None) -> Floats:
        """The mean over these folds' models, or over all."""
        total = np.zeros(len(rows))
        for models, weights in self.members:
            used = models if folds is None else [models[fold] for fold in folds]
            total += sum(model(rows) @ weights for model in used) / len(used)
        return np.clip(self.intercept + total, -self.limit, self.limit)

    def of_new_rows(self, typed: TypedRows, threads: int) -> Floats:
        return np.concatenate(
            list(typed.over_batches(lambda rows, _: self(rows), threads=threads, stage="Scoring rows"))
        )

    def held_out(self, typed: TypedRows, threads: int) -> Floats:
        """For every row of its own pair, from the models that never saw it."""
        scores = np.full(len(typed), np.nan if self.members else 0.0)
        scores[self.fitted] = self.fitted_scores
        rest = np.flatnonzero(np.isnan(scores))
        scores[rest] = self.by_folds(typed, rest, self.folds[rest], threads)
        return scores

    def by_folds(self, typed: TypedRows, numbers: Integers, folds: Integers, threads: int) -> Floats:
        """Each of these rows by the models of its own fold."""
        scores = np.zeros(len(numbers))
        for fold in np.unique(folds).tolist() if self.members else []:
            score = partial(_by_fold, self, fold)
            batches = typed.over_batches(score, numbers[folds == fold], threads=threads, stage="Scoring rows")
            scores[folds == fold] = np.concatenate(list(batches))
        return scores


def _by_fold(ratio: Ratio, fold: int, rows: Rows, _numbers: Integers) -> Floats:
    return ratio(rows, [fold])
