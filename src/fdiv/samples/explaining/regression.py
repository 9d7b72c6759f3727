"""Learners that predict a number, for the test of a target's relation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from fdiv._core.arrays import Floats
from fdiv.inference.cross_fitting import Labels, Model
from fdiv.ratio import logistic
from fdiv.ratio.learners.nonparametric import SMALL_TREES
from fdiv.tables.rows import FeatureMap, Rows

# A light and a heavy penalty, in rows, between which the caller's blend chooses.
_RIDGES = (10.0, 1000.0)


@dataclass(frozen=True, eq=False)
class Trees:
    points: Callable[[Rows], Floats]

    def fit(self, rows: Rows, labels: Labels) -> Model:
        from sklearn.ensemble import HistGradientBoostingRegressor

        # Few of them, since the test needs only a rough fit.
        trees = HistGradientBoostingRegressor(max_iter=40, min_samples_leaf=40, **SMALL_TREES)
        with threadpool_limits(1, "openmp"):
            trees.fit(self.points(rows), labels.targets)

        def model(new: Rows) -> Floats:
            with threadpool_limits(1, "openmp"):
                return trees.predict(self.points(new))[:, None]

        return model


@dataclass(frozen=True, eq=False)
class RidgesAndTrees:
    """Ridge regressions on a `basis` that starts with the intercept, and trees that also get the first one's fit."""

    basis: FeatureMap
    points: FeatureMap

    def fit(self, rows: Rows, labels: Labels) -> Model:
        basis = rows[self.basis]
        weighted = basis.T * labels.weights
        gram = weighted @ basis
        is_penalised = np.diag(np.arange(len(gram)) > 0)
        slopes = np.column_stack(
            [np.linalg.solve(gram + each * is_penalised, weighted @ labels.targets) for each in _RIDGES]
        )

        def with_line(some: Rows) -> Floats:
            return np.column_stack([some[self.points], some[self.basis] @ slopes[:, 0]])

        trees = Trees(with_line).fit(rows, labels)
        return lambda new: np.hstack([new[self.basis] @ slopes, trees(new)])


@dataclass(frozen=True, eq=False)
class OverOffset:
    """What a logistic regression on a `design` adds to the labels' offsets, less its intercept."""

    design: FeatureMap
    ridges: Floats

    def fit(self, rows: Rows, labels: Labels) -> Model:
        coefficients = logistic.fit(rows[self.design], labels, self.ridges)
        return lambda new: new[self.design][:, 1:] @ coefficients[1:, None]
