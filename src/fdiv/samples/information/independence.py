"""The test of independence: whether features of a go with features of b more than under other pairings.

With given columns the features are residuals, as in Shah and Peters's (2020) generalised covariance measure. Their
products have a bias that is only the product of the two regressions' errors.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from fdiv._core.arrays import Floats, Integers, affordable_rows, standardised
from fdiv.inference.resampling import Relabelling, Statistic, resampling_test, sign_flips
from fdiv.ratio.features.space import FeatureSpace
from fdiv.samples.information.partners import Likeness
from fdiv.samples.information.sides import Side
from fdiv.samples.information.units import Units

# The kinds of feature, from those that most often show a dependence to those that seldom do.
_LEVEL, _SPREAD, _DETAIL = range(3)
# A side has at most so many features of a kind. Beyond, they are its principal components.
_WIDEST = 32
# Cosines of the ranks, up to so many half-waves, are shared among a side's columns.
_HALF_WAVES = 8
# So many features of level are also multiplied by so many given columns, for a dependence whose sign follows those.
_WEIGHTED, _WEIGHTS = 2, 12
# A thousand pairings of at most so many rows and products take about a second. No fewer rows than the last are used.
_MOST_ROWS, _MOST_PRODUCTS, _FEWEST_ROWS = 20_000, 10_000_000, 2000
# Features are centred and permuted within cells of so many rows that are alike, at the cost of one row in each.
_CELL = 10
# Signs are flipped for at most so many sets of units.
_MOST_SIGNS = 500
# A product's own variance is mixed with this share of what independence would give, so that a rare one cannot rule.
_STEADYING = 0.1
# A series is also tested by what is new after one of so many equal stretches. Slower swings are too few to judge by:
# with them, two random walks were called dependent in 15% of runs.
_STRETCHES = 32
# Features have a spread of 1 before anything is taken off them, so one below this is rounding.
_ROUNDING = 1e-6


class Features(NamedTuple):
    values: Floats  # rows by features
    kinds: Integers

    @classmethod
    def of(cls, side: Side) -> "Features":
        space = FeatureSpace(side.fields, side.values, _WIDEST - 1)
        ranks = space[space.ranks]
        ranks = ranks[:, [len(np.unique(column)) > 2 for column in ranks.T]]
        spreads = standardised(ndtri(np.abs(2 * ranks - 1).clip(0.5 / len(ranks), None)))
        if spreads.shape[1] > 1:
            # Columns that are uncorrelated may still be large together.
            spreads = np.column_stack([spreads.mean(axis=1), spreads[:, : _WIDEST - 1]])
        half_waves = np.arange(3, 1 + _HALF_WAVES // max(1, ranks.shape[1]))
        waves = np.cos(np.pi * ranks[..., None] * half_waves).reshape(len(ranks), -1)
        by_kind = [space[space.at_most(space.normal, _WIDEST)], spreads, waves]
        return cls(standardised(np.hstack(by_kind)), np.repeat(range(3), [each.shape[1] for each in by_kind]))

    @property
    def levels(self) -> Floats:
        return self.values[:, self.kinds == _LEVEL]

    def less(self, predicted: Floats) -> "Features":
        return self._replace(values=self.values - predicted)

    def weighted(self, given: Floats) -> "Features":
        products = (self.levels[:, :_WEIGHTED, None] * given[:, None, :_WEIGHTS]).reshape(len(given), -1)
        return Features(np.hstack([self.values, products]), np.r_[self.kinds, np.full(products.shape[1], _DETAIL)])

    def rows(self, rows: Integers) -> "Features":
        return self._replace(values=self.values[rows])


def independence_pvalue(
    a: Features, b: Features, units: Units, likeness: Likeness | None, rng: np.random.Generator, threads: int
) -> float:
    """`likeness` is in the given columns, if there are any."""
    is_conditional = likeness is not None
    cells: Integers = np.zeros(len(a.values), int)
    if likeness is not None and units.design.is_plain:
        cells = likeness.cells(cells, _CELL, units.labels, rng)
    rows = _tested_rows(units, cells, len(a.kinds) * len(b.kinds), rng)
    a, b, cells, labels = a.rows(rows), b.rows(rows), cells[rows], units.labels[rows]
    a, b = _centred(a, cells), _centred(b, cells)
    views = [(a, b)]
    repairing = partial(_permutations_within, cells)
    # What is new in each row has more independent values than the rows have, and shows a dependence sooner.
    if units.is_series:
        longest = max(1, len(rows) // _STRETCHES)
        views = [(_innovations(a, lag, longest), _innovations(b, lag, longest)) for lag in (1, longest)]
        rows = rows[longest:]
        repairing = partial(_rotations, len(rows))
    elif not units.design.is_plain:
        views.append((_centred(a, labels), _centred(b, labels)))

    statistics = [Statistic(_Repaired(*view, is_conditional)) for view in views]
    pvalue = _pvalue(np.arange(len(rows)), repairing, statistics, rng, threads)
    if units.is_series or units.design.is_plain:
        return pvalue
    # Signs allow for the groups. Permutations are still the better judge of values that are too rare to meet by chance.
    sets = np.unique(labels, return_inverse=True)[1] % _MOST_SIGNS
    statistics = [Statistic(_Flipped(*view, sets)) for view in views]
    return max(pvalue, _pvalue(np.ones(sets.max() + 1), sign_flips(sets.max() + 1), statistics, rng, threads))


def _pvalue(
    observed: np.ndarray, draw: Relabelling, statistics: Sequence[Statistic], rng: np.random.Generator, threads: int
) -> float:
    return resampling_test(observed, draw, statistics, rng, threads=threads).pvalue


def _tested_rows(units: Units, cells: Integers, products: int, rng: np.random.Generator) -> Integers:
    """As many as are affordable: cell by cell, evenly spaced in time, or else at random."""
    count = len(cells)
    most = affordable_rows(products, most=_MOST_ROWS, cells=_MOST_PRODUCTS, fewest=_FEWEST_ROWS)
    if units.is_series:
        return np.arange(0, count, -(-count // most))
    return np.lexsort([rng.random(count), rng.permutation(cells.max() + 1)[cells]])[:most]


def _permutations_within(cells: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Each cell's rows must lie together."""
    runs = np.cumsum(np.r_[0, np.diff(cells) != 0])
    return np.argsort(runs + rng.random((count, len(cells))), axis=1)


def _rotations(rows: int, count: int, rng: np.random.Generator) -> Integers:
    """A series that is shifted round a circle keeps its memory."""
    return (np.arange(rows) + rng.integers(rows, size=(count, 1))) % rows


def _by_label(labels: Integers) -> csr_array:
    return csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


def _centred(features: Features, labels: Integers) -> Features:
    means = _by_label(labels) @ features.values / np.bincount(labels).clip(min=1)[:, None]
    return _in_unit_spread(features.less(means[labels]))


def _innovations(features: Features, lag: int, first: int) -> Features:
    """From the `first` row on, less what the row so many steps before predicts."""
    now, before = features.values[first:], features.values[first - lag : -lag]
    now, before = now - now.mean(axis=0), before - before.mean(axis=0)
    slopes = (now * before).mean(axis=0) / before.var(axis=0).clip(min=_ROUNDING)
    return _in_unit_spread(features._replace(values=now - slopes * before))


def _in_unit_spread(features: Features) -> Features:
    """What is left of a feature that was constant is rounding, and becomes 0."""
    spreads = features.values.std(axis=0)
    return features._replace(values=features.values / np.where(spreads > _ROUNDING, spreads, np.inf))


class _Repaired:
    """The statistics when b's rows are put in other orders."""

    def __init__(self, a: Features, b: Features, is_studentised: bool) -> None:
        """Residuals may be large together, which a studentised statistic allows for (DiCiccio and Romano, 2017)."""
        # Rows of the narrower side are the quicker to move.
        a, b = (a, b) if len(a.kinds) >= len(b.kinds) else (b, a)
        self._fixed, self._moved = a.values.T.astype(np.float32), b.values.astype(np.float32)
        self._kinds = np.maximum.outer(a.kinds, b.kinds).ravel()
        self._is_studentised = is_studentised

    def __call__(self, orders: Integers) -> list[Floats]:
        return list(_summaries(np.array([*self._squares(orders)], float), self._kinds))

    def _squares(self, orders: Integers) -> Iterator[Floats]:
        count = len(self._moved)
        fixed_squares = self._fixed**2
        for order in orders:
            moved = self._moved.take(order, axis=0)
            variances = fixed_squares @ moved**2 + _STEADYING * count if self._is_studentised else count
            yield ((self._fixed @ moved) ** 2 / variances).ravel()


class _Flipped:
    """The statistics when the products of some sets of rows change sign."""

    def __init__(self, a: Features, b: Features, sets: Integers) -> None:
        members = (sets == each for each in range(sets.max() + 1))
        sums = np.array([(a.values[own].T @ b.values[own]).ravel() for own in members])
        self._sums = sums / np.sqrt((sums**2).sum(axis=0) + _STEADYING * len(sets))
        self._kinds = np.maximum.outer(a.kinds, b.kinds).ravel()

    def __call__(self, signs: Floats) -> list[Floats]:
        return list(_summaries((signs @ self._sums) ** 2, self._kinds))


def _summaries(squares: Floats, kinds: Integers) -> Iterator[Floats]:
    """The sum and the largest up to each kind. A χ²'s cube root is nearly normal (Wilson and Hilferty, 1931)."""
    for kind in np.unique(kinds):
        own = squares[:, kinds <= kind]
        yield np.cbrt(own.sum(axis=1))
        yield np.cbrt(own.max(axis=1))
