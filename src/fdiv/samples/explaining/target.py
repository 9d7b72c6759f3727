"""Whether a target depends on the inputs in the same way in both samples.

What the inputs leave unexplained of the target is then unrelated to what they leave unexplained of a row's sample.
An error in either model alone does not bias that covariance (Shah and Peters, 2020), however far the inputs shift.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from fdiv._core.arrays import Floats, affordable_rows, standardised
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import TargetShift
from fdiv.inference.cross_fitting import Labels, Learner, cross_fit, splits_of
from fdiv.inference.resampling import Statistic, resampling_test, sign_flips
from fdiv.methods.base import PairMethod
from fdiv.methods.classifier import ClassifierFit
from fdiv.ratio.features.maps import linear_splines, with_intercept
from fdiv.ratio.features.space import FeatureSpace
from fdiv.ratio.logistic import log_odds
from fdiv.samples.explaining.regression import OverOffset, RidgesAndTrees, Trees
from fdiv.samples.fits import Fits
from fdiv.samples.testing.mean_differences import as_normal
from fdiv.tables.pair import Pair
from fdiv.tables.rows import Rows, as_typed
from fdiv.theory import catalogue
from fdiv.theory.reporting import estimate_of

# These bound the time: rows and cells a side, the rows that are used in any case, features, and a text's indicators.
_MOST_ROWS, _MOST_CELLS, _ENOUGH_ROWS, _MOST_FEATURES, _INDICATORS = 50_000, 2_000_000, 2000, 60, 30
# A target of text, or of no more values than the first, is tested in so many of its commonest classes.
_FEW_VALUES, _MOST_CLASSES = 3, 8
_KNOTS = 5
# More units are merged, which leaves their signs' sum as normal as it was.
_MOST_UNITS = 2000
# A function that was learnt from the other folds can double the variance of its covariance.
_LEARNT_VARIANCE = 2.0
# A family of no more functions than this is likely to matter, and gets the first ridge. The others try each of the
# rest.
_FEW_FUNCTIONS, _LIGHT_RIDGE, _RIDGES = 2, 20.0, (30.0, 300.0, 1e5)
# Past this share of the largest js, few rows of either sample lie where the other has any.
_LITTLE_OVERLAP = 0.75
_HIDDEN = Notice(
    "little-overlap",
    "The inputs barely overlap, and the relation can be compared only where they do, so a change may hide.",
)


class _Family(NamedTuple):
    """A residual of the target, times some functions of the inputs."""

    products: Floats
    variance: float = 1.0  # of its observed covariances, over what flipping signs gives


def target_shift(fits: Fits, target: str | int, classifier: PairMethod) -> TargetShift:
    pair = fits.pair
    names = [field.name for field in pair.fields]
    if target not in names or len(names) < 2:
        raise InputError(f"The target {target!r} needs values that repeat, and other columns beside it.")
    place = names.index(target)
    js = catalogue.get("js")
    inputs = fits.of_pair(pair.without(place)).of(classifier)
    of_inputs = inputs.estimate(js)

    rng = fits.rng()
    relation = _Relation(pair, place, inputs, rng)
    notices = [*pair.notices, _HIDDEN] if of_inputs.value > _LITTLE_OVERLAP * js.maximum else pair.notices
    details = {"rows": relation.sizes, "interval_covers": of_inputs.details["interval_covers"]}
    freedom = max(1.0, pair.design.effective_units.min() - 1)
    added = estimate_of(js, *relation.value_and_error(), freedom, of_inputs.method, notices, details)
    return TargetShift(of_inputs, added, relation.pvalue(rng))


class _Relation:
    def __init__(self, pair: Pair, place: int, inputs: ClassifierFit, rng: np.random.Generator) -> None:
        """`inputs` is the model of log p/q without the target, which is the column at `place`."""
        most_rows = affordable_rows(len(pair.fields), most=_MOST_ROWS, cells=_MOST_CELLS, fewest=_ENOUGH_ROWS)
        numbers = rng.permutation(pair.typed.sample(most_rows, rng))
        self._splits = splits_of(inputs.ratio.folds[numbers])
        self._units = pair.design.units_of(numbers)
        self._design_effect = pair.design.design_effect
        self._threads = inputs.threads

        is_x = pair.targets(numbers)
        self.sizes = [int(is_x.sum()), int((1 - is_x).sum())]
        self._log_ratio = inputs.held_out[numbers]
        offsets = self._log_ratio + log_odds(Labels.of(is_x))
        self._samples = Labels(is_x, pair.design.weights(numbers), offsets)
        self._sample_residuals = self._samples.weights * (is_x - expit(offsets))

        space = FeatureSpace(inputs.pair.fields, inputs.pair.typed.take(numbers), _INDICATORS)
        narrow = space.at_most(space.normal, _MOST_FEATURES)
        self._points = np.column_stack([space[narrow], offsets])
        splines = linear_splines(space[space.ranked(narrow)], _KNOTS).reshape(len(numbers), -1)
        self._basis = with_intercept(np.column_stack([self._points, splines]))
        residuals = self._target_residuals(pair.typed.column(place)[numbers], pair.fields[place].kind == "text")
        self._families = [family for each in residuals for family in self._families_of(*each)]

    def pvalue(self, rng: np.random.Generator) -> float:
        """From flipping the signs of independent units' terms."""
        units = self._units % _MOST_UNITS
        count = units.max() + 1

        def statistic_of(family: _Family) -> Statistic:
            terms = np.column_stack([np.bincount(units, self._sample_residuals * each) for each in family.products.T])
            terms = terms / (np.linalg.norm(terms, axis=0) + 1e-12)

            def statistic(signs: Floats) -> list[Floats]:
                is_observed = (signs == 1).all(axis=1, keepdims=True)
                squares = (signs @ terms) ** 2 / np.where(is_observed, family.variance, 1.0)
                in_all = as_normal(squares.sum(axis=1))
                return [in_all, as_normal(squares.max(axis=1))] if terms.shape[1] > _FEW_FUNCTIONS else [in_all]

            return Statistic(statistic)

        return resampling_test(np.ones(count), sign_flips(count), list(map(statistic_of, self._families)), rng).pvalue

    def value_and_error(self) -> tuple[float, float]:
        """The js that the target adds: by how much it lowers the held-out loss of telling the samples apart."""
        few = [each.products for each in self._families if each.products.shape[1] <= _FEW_FUNCTIONS]
        many = [each.products for each in self._families if each.products.shape[1] > _FEW_FUNCTIONS]
        design = with_intercept(standardised(np.hstack([*few, *many])))
        is_few = np.arange(design.shape[1] - 1) < sum(each.shape[1] for each in few)
        is_x, weights, offsets = self._samples
        labels = Labels(is_x, weights / self._design_effect, offsets)
        learners = [OverOffset(lambda _: design, np.where(is_few, _LIGHT_RIDGE, ridge)) for ridge in _RIDGES]
        added = self._held_out(learners, labels)

        against = (1 - 2 * is_x)[:, None]
        before = self._log_ratio[:, None]
        gains = np.logaddexp(0, against * before) - np.logaddexp(0, against * (before + added))
        # Each sample counts for a half.
        shares = weights * np.where(is_x == 1, 0.5 / (weights @ is_x), 0.5 / (weights @ (1 - is_x)))
        best = gains[:, np.argmax(shares @ gains)]
        sides = is_x.astype(int)
        means = 2 * np.bincount(sides, best * shares)
        of_units = np.bincount(self._units, (best - means[sides]) * shares)
        # One parameter that is fitted to noise adds this much, however alike the samples are.
        of_fitting = 1 / max(labels.weights @ (expit(offsets) * expit(-offsets)), 1) / 4
        return float(means.mean()), float(np.hypot(np.linalg.norm(of_units), of_fitting))

    def _target_residuals(self, values: Floats, is_text: bool) -> Iterator[tuple[Floats, Floats]]:
        """Of each common class; or of a number's normal score, and then of the size of that residual."""
        from scipy.stats import rankdata

        levels, counts = np.unique(values, return_counts=True)
        if is_text or len(levels) <= _FEW_VALUES:
            # Of two classes, one says all.
            classes = 1 if len(levels) == 2 else _MOST_CLASSES
            for level in levels[np.argsort(-counts, kind="stable")[:classes]]:
                yield self._explained(np.isnan(values) if np.isnan(level) else values == level)
            return
        fitted, residuals = self._explained(ndtri((rankdata(np.nan_to_num(values, nan=-np.inf)) - 0.5) / len(values)))
        yield fitted, residuals
        yield self._explained(rankdata(np.abs(residuals)) / len(values))

    def _explained(self, values: np.ndarray) -> tuple[Floats, Floats]:
        """The held-out prediction from the pooled rows' inputs, and what is left."""
        values = values.astype(float)
        learner = RidgesAndTrees(lambda _: self._basis, as_typed)
        predictions = self._held_out([learner], Labels.of(values, self._samples.weights))
        # This last step leaves nothing that goes with the chance of x, which is where a bias would come from.
        design = np.column_stack([predictions, linear_splines(expit(self._samples.offsets), _KNOTS)])
        root = np.sqrt(self._samples.weights)
        fitted = design @ np.linalg.lstsq(design * root[:, None], values * root, 1e-8)[0]
        return fitted, values - fitted

    def _families_of(self, fitted: Floats, residuals: Floats) -> list[_Family]:
        learnt = self._held_out([Trees(lambda rows: rows[as_typed])], Labels.of(self._sample_residuals * residuals))
        of_prediction = with_intercept(standardised(fitted))
        of_inputs = standardised(np.hstack([self._points, np.abs(self._points[:, :-1])]))
        column = residuals[:, None]
        return [
            _Family(column * of_prediction),
            _Family(column * of_inputs),
            _Family(column * learnt, _LEARNT_VARIANCE),
        ]

    def _held_out(self, learners: Sequence[Learner], labels: Labels) -> Floats:
        rows = Rows(self._points)
        results = cross_fit(learners, rows, labels, self._splits, threads=self._threads, stage="Fitting the target")
        return np.hstack([each.scores for each in results])
