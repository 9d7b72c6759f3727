"""Whether a target depends on the inputs in the same way in both samples.

What the inputs leave unexplained of the target is then unrelated to what they leave unexplained of a row's sample.
An error in either model alone does not bias that covariance (Shah and Peters, 2020), however far the inputs shift.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logsumexp, ndtri
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits

from fdiv._core.arrays import Floats, Integers, standardised
from fdiv._core.notices import Notice
from fdiv._core.results import Estimate, TargetShift
from fdiv._runtime.threads import run
from fdiv.ratio import logistic
from fdiv.ratio.model import Ratio
from fdiv.ratio.views import Views, bumps
from fdiv.tables.pair import Pair
from fdiv.theory import catalogue
from fdiv.theory.reporting import estimate_of

_MOST_ROWS, _MOST_CLASSES, _MOST_FEATURES = 50_000, 8, 60
_RESAMPLES, _MOST_UNITS = 999, 2000
_RIDGES = (10.0, 1000.0)


def target_shift(pair: Pair, place: int, of_inputs: Estimate, inputs: Ratio, rng: np.random.Generator) -> TargetShift:
    """`inputs` is the model of log p/q without the target, which is the column at `place`."""
    fit, js, notices = _RelationFit(pair, place, inputs, rng), catalogue.get("js"), list(pair.notices)
    if of_inputs.value > 0.75 * js.maximum:
        sentence = (
            "The inputs barely overlap, and the relation can be compared only where they do, so a change may hide."
        )
        notices.append(Notice("little-overlap", sentence))
    details = {"rows": np.bincount(fit.labels == 0).tolist(), "interval_covers": of_inputs.details["interval_covers"]}
    freedom = pair.design.effective_units.min()
    relation = estimate_of(js, *fit.value_and_error(), max(1.0, freedom - 1), of_inputs.method, notices, details)
    return TargetShift(of_inputs, relation, fit.pvalue(rng))


class _RelationFit:
    def __init__(self, pair: Pair, place: int, inputs: Ratio, rng: np.random.Generator) -> None:
        rows = rng.permutation(pair.subsample(max(2000, min(_MOST_ROWS, 2_000_000 // len(pair.fields))), rng))
        self.folds, self.units, self.threads = inputs.folds[rows], pair.design.units_of(rows), inputs.features.threads
        self.labels, self.weights, self.design_effect = (
            pair.targets(rows),
            pair.design.weights(rows),
            pair.design.design_effect,
        )
        self.offsets = inputs.held_out[rows] + np.log(self.labels.sum() / (1 - self.labels).sum())
        views = Views(inputs.features.pair.fields, inputs.features.pair.matrix(rows), indicators=30)
        narrow = views.normal if views.width <= _MOST_FEATURES else views.principal(views.normal, _MOST_FEATURES)
        self.points = np.column_stack([views[narrow], self.offsets])
        smooth = bumps(views[views.ranked(narrow)], 5).reshape(len(rows), -1)
        self.basis = logistic.with_intercept(np.column_stack([self.points, smooth]))
        self.unexplained = self.weights * (self.labels - expit(self.offsets))

        values = pair.column(place)[rows]
        levels, counts = np.unique(values, return_counts=True)
        if pair.fields[place].kind == "text" or len(levels) <= 3:
            common = levels[np.argsort(-counts, kind="stable")[: min(_MOST_CLASSES, len(levels) - (len(levels) == 2))]]
            found = [self._residuals(np.isnan(values) if np.isnan(each) else values == each) for each in common]
        else:
            found = [self._residuals(ndtri((rankdata(np.nan_to_num(values, nan=-np.inf)) - 0.5) / len(rows)))]
            found.append(self._residuals(rankdata(np.abs(found[0][1])) / len(rows)))
        # Each family is a residual of the target times some functions of the inputs.
        self.families = [family for fitted, left in found for family in self._families(fitted, left)]

    def pvalue(self, rng: np.random.Generator) -> float:
        """From flipping the signs of independent units' terms."""
        units = self.units % _MOST_UNITS
        signs = np.vstack([np.ones(units.max() + 1), rng.choice([-1.0, 1.0], (_RESAMPLES, units.max() + 1))])
        statistics = []
        for family, damping in self.families:
            terms = np.column_stack([np.bincount(units, self.unexplained * each) for each in family.T])
            squares = (signs @ (terms / (np.linalg.norm(terms, axis=0) + 1e-12))) ** 2
            squares[0] *= damping
            statistics += [np.cbrt(squares.sum(axis=1)), *[np.cbrt(squares.max(axis=1))] * (family.shape[1] > 2)]
        combined = logsumexp(2 * standardised(np.column_stack(statistics)), axis=1)
        return float(np.mean(combined >= combined[0] - 1e-9))

    def value_and_error(self) -> tuple[float, float]:
        """The js that the target adds: by how much it lowers the held-out loss of telling the samples apart."""
        counts, variances = self.weights / self.design_effect, expit(self.offsets) * expit(-self.offsets)
        few = standardised(np.hstack([family for family, _ in self.families if family.shape[1] <= 2]))
        many = standardised(np.hstack([family for family, _ in self.families if family.shape[1] > 2]))
        design = logistic.with_intercept(np.hstack([few, many]))

        def scores(ridge: float) -> Floats:
            penalty = np.r_[np.full(few.shape[1], 20.0), np.full(many.shape[1], ridge)]

            def fit(train: Integers, held: Integers) -> Floats:
                found = logistic.fit(
                    design[train], self.labels[train], penalty, None, False, counts[train], self.offsets[train]
                )
                return design[held, 1:] @ found[1:]

            return self._cross_fitted(fit)

        sides = np.where(self.labels == 1, 0.5 / (self.weights @ self.labels), 0.5 / (self.weights @ (1 - self.labels)))
        balanced, sign = self.offsets - np.log(self.labels.sum() / (1 - self.labels).sum()), 1 - 2 * self.labels
        gains = max(
            (np.logaddexp(0, sign * balanced) - np.logaddexp(0, sign * (balanced + scores(r))) for r in (30, 300, 1e5)),
            key=lambda each: each @ (sides * self.weights),
        )
        means = np.bincount(self.labels.astype(int), gains * sides * self.weights) * 2
        terms = np.bincount(self.units, (gains - means[self.labels.astype(int)]) * sides * self.weights)
        return float(means.mean()), float(np.hypot(np.linalg.norm(terms), 1 / max(counts @ variances, 1) / 4))

    def _families(self, fitted: Floats, left: Floats) -> list[tuple[Floats, float]]:
        """Each with the factor on its observed χ². A function learnt from the other folds can double the variance."""
        products = self.unexplained * left
        learnt = self._cross_fitted(lambda train, held: _trees(self.points[train], products[train], self.points[held]))
        pairs = (np.ones(len(left)), standardised(fitted))
        columns = standardised(np.hstack([self.points, np.abs(self.points[:, :-1])]))
        return [
            (left[:, None] * np.column_stack(pairs), 1.0),
            (left[:, None] * columns, 1.0),
            ((left * learnt)[:, None], 0.5),
        ]

    def _residuals(self, values: np.ndarray) -> tuple[Floats, Floats]:
        """The held-out prediction from the pooled rows' inputs, and what is left."""
        values = values.astype(float)

        def fit(train: Integers, held: Integers) -> Floats:
            weighted = self.basis[train].T * self.weights[train]
            gram, pull = weighted @ self.basis[train], weighted @ values[train]
            lines = [self.basis @ np.linalg.solve(gram + np.diag([0, *[r] * (len(gram) - 1)]), pull) for r in _RIDGES]
            points = np.column_stack([self.points, lines[0]])
            return np.column_stack(
                [*(each[held] for each in lines), _trees(points[train], values[train], points[held])]
            )

        guesses = self._cross_fitted(fit)
        # This last step leaves nothing that goes with the chance of x, which is where a bias would come from.
        design = np.column_stack([guesses, bumps(expit(self.offsets), 5)])
        root = np.sqrt(self.weights)
        fitted = design @ np.linalg.lstsq(design * root[:, None], values * root, 1e-8)[0]
        return fitted, values - fitted

    def _cross_fitted(self, fit: Callable[[Integers, Integers], Floats]) -> Floats:
        helds = [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]
        found = run(
            lambda held: fit(np.flatnonzero(self.folds != self.folds[held[0]]), held),
            helds,
            self.threads,
            "Fitting the target",
        )
        return np.concatenate(found)[np.argsort(np.concatenate(helds))]


def _trees(points: Floats, values: Floats, new: Floats) -> Floats:
    from sklearn.ensemble import HistGradientBoostingRegressor

    model = HistGradientBoostingRegressor(
        learning_rate=0.15,
        max_iter=40,
        max_leaf_nodes=12,
        min_samples_leaf=40,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    )
    with threadpool_limits(1, "openmp"):
        return model.fit(points, values).predict(new)
