"""Numbers for each row whose means move when the distribution does. They are fitted blind to the order of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Booleans, Floats, Integers, mid_ranks, offsets
from fdiv.streams.change_points.coding import Coded

FAMILIES = ("levels", "spreads", "sphered", "residuals", "pairs", "shapes", "values")
# So many categories have an indicator each, and the rarer ones share so many more.
_COMMON, _SHARED = 24, 8
# So many products are kept: those of every pair of 10 columns, or else the most dependent.
_PAIRS = 48
# The spread is watched along so many of the widest principal axes, and as many of the narrowest.
_AXES = 2
# Columns are related to one another if there are at most so many levels, since that takes cubic time.
_MOST_RELATED = 400
# Added to the eigenvalues of the correlations, as are the levels per row. It is about the variance lost in bins.
_RIDGE = 1e-3
# Correlations are taken from so many rows, which leaves them within 0.02.
_FITTED_ROWS = 4000
# A value with this share of the rows, and so many times its neighbours', has an indicator, as a default of 0 should.
_SPIKE_SHARE, _SPIKE_FACTOR = 0.02, 3
# Values are drawn in to the width of the bulk, which leaves out this share at each end.
_TAIL = 0.05
# A level is paired with a magnitude if their correlation is so many standard errors.
_CLEARLY = 4


class _Lookups(NamedTuple):
    """One column's features, by its bins."""

    codes: Integers  # of all the rows
    is_graded: bool  # its first level is a rank among three or more values
    levels: Floats
    shapes: Floats
    values: Floats  # which show a gap that ranks close


class _Looked(NamedTuple):
    """Features by rows."""

    levels: Floats
    surprises: Floats  # the same, but that those of a column that persists are of what was not foretold
    shapes: Floats

    @classmethod
    def up(cls, own: Sequence[_Lookups], fresh: Sequence[_Lookups], rows: Integers | slice) -> "_Looked":
        levels = [each.levels.take(each.codes[rows], axis=1) for each in own]
        surprises = [
            level if new is old else np.vstack([new.levels[0].take(new.codes[rows]), level[1:]])
            for old, new, level in zip(own, fresh, levels, strict=True)
        ]
        shapes = [each.shapes.take(each.codes[rows], axis=1) for each in fresh]
        return cls(np.vstack(levels), np.vstack(surprises), np.vstack(shapes))


@dataclass(frozen=True, eq=False)
class Features:
    own: Sequence[_Lookups]
    fresh: Sequence[_Lookups]  # of a column's surprises if it has any, in which spreads and dependence show better
    graded: Integers  # the levels that have a spread
    related: Integers  # the levels that are related to one another, which a sticky column's are not
    sphering: Floats  # from the related levels to uncorrelated ones
    regression: Floats  # from the levels, their magnitudes and the shapes to what the other columns leave of a rank
    axes: Floats  # from the related levels to principal components
    pairs: Integers  # two rows of positions among the related levels, and then their magnitudes
    are_sticky: Booleans  # for each feature of all the families
    owners: Integers  # the column of each level

    @classmethod
    def fit(cls, columns: Sequence[Coded], start: int, end: int) -> "Features":
        own = [_lookups(each, start, end) for each in columns]
        fresh = [_fresh(column, lookups, start, end) for column, lookups in zip(columns, own, strict=True)]
        widths = np.array([len(each.levels) for each in own])
        owners = np.repeat(np.arange(len(columns)), widths)
        shape_owners = np.repeat(np.arange(len(columns)), [len(each.shapes) for each in fresh])
        graded = offsets(widths)[:-1][[each.is_graded for each in own]]
        is_sticky = np.array([each.is_sticky for each in columns])
        related = np.flatnonzero(~is_sticky[owners])
        if len(related) > _MOST_RELATED or len(np.unique(owners[related])) < 2:
            related = related[:0]

        levels, surprises, shapes = _Looked.up(own, fresh, slice(start, end, 1 + (end - start) // _FITTED_ROWS))
        sphering, axes = _rotations(levels[related])
        basis_owners = np.concatenate([owners, owners[graded], shape_owners])
        targets = np.intersect1d(graded, related)
        regression = _regression(_basis(levels, graded, shapes), basis_owners, targets, owners[related])
        pairs = _dependent_pairs(surprises[related], owners[related], np.isin(related, graded))
        are_sticky = [
            is_sticky[owners],
            is_sticky[owners[graded]],
            np.zeros(len(sphering) + len(regression) + pairs.shape[1] + len(axes), bool),
            is_sticky[shape_owners],
            is_sticky[owners[graded]],
            np.repeat(is_sticky, [len(each.values) for each in own]),
        ]
        return cls(own, fresh, graded, related, sphering, regression, axes, pairs, np.concatenate(are_sticky), owners)

    def of(self, rows: Integers) -> list[Floats]:
        """For each of the `FAMILIES`, features by rows."""
        levels, surprises, shapes = _Looked.up(self.own, self.fresh, rows)
        graded, related = surprises[self.graded], surprises[self.related]
        factors = np.vstack([related, _magnitudes(related)])
        return [
            levels,
            np.abs(graded),
            self.sphering @ levels[self.related],
            self.regression @ _basis(levels, self.graded, shapes),
            np.vstack([factors[self.pairs[0]] * factors[self.pairs[1]], np.abs(self.axes @ related)]),
            # A product with the row before shows a change in the memory itself.
            np.vstack([shapes, graded * np.roll(graded, 1, axis=1)]),
            np.vstack([each.values.take(each.codes[rows], axis=1) for each in self.own]),
        ]


def _fresh(column: Coded, own: _Lookups, start: int, end: int) -> _Lookups:
    if column.surprises is None or not own.is_graded:
        return own
    found = _lookups(column.surprises, start, end)
    return found if found.is_graded else own


def _lookups(column: Coded, start: int, end: int) -> _Lookups:
    counts = np.bincount(column.codes[start:end], minlength=column.size)
    present = counts[:-1]
    bins = np.arange(column.size)
    is_missing = bins == bins[-1]
    is_graded = column.values is not None and np.count_nonzero(present) > 2
    shapes, values = [], []
    if column.values is not None:
        ranks = np.append(mid_ranks(present), 0.5)
        levels = [np.where(counts > 0, ndtri(ranks.clip(1e-9, 1 - 1e-9)), 0), is_missing]
        if is_graded:
            values = [_winsorised(column.values, present)]
            levels[0] = values[0] if column.is_linear else levels[0]
            # The third and fourth terms of Neyman's (1937) smooth test, in cosines.
            shapes = [np.cos(3 * np.pi * ranks), np.cos(4 * np.pi * ranks)]
            if present.max() > max(_SPIKE_SHARE * present.sum(), _SPIKE_FACTOR * np.median(present[present > 0])):
                shapes.append(bins == present.argmax())
    else:
        places = np.argsort(np.argsort(-present, kind="stable"))
        places = np.append(np.where(places < _COMMON, places, _COMMON + places % _SHARED), -1)
        # Of two categories, one says all.
        first = int(np.count_nonzero(present) <= 2)
        levels = [*(places == np.arange(first, places.max() + 1)[:, None]), is_missing]
    tables = (_standardised(each, counts) for each in (levels, shapes, values))
    return _Lookups(column.codes, bool(is_graded), *tables)


def _winsorised(values: Floats, counts: Integers) -> Floats:
    """For each bin, with the mean for missing."""
    low, high = values[np.cumsum(counts).searchsorted(counts.sum() * np.array([_TAIL, 1 - _TAIL]))]
    drawn_in = ((values - low) / (high - low)).clip(-1, 2) if high > low else np.sign(values - low)
    return np.append(drawn_in, drawn_in @ counts / counts.sum())


def _standardised(tables: Sequence[np.ndarray], counts: Integers) -> Floats:
    """Over the rows that were counted. Those that do not vary are left out."""
    shares = counts / counts.sum()
    stacked = np.array(tables, float).reshape(len(tables), len(counts))
    centred = stacked - (stacked @ shares)[:, None]
    spreads = np.sqrt(centred**2 @ shares)
    varies = spreads > 1e-9
    return (centred[varies] / spreads[varies, None]).astype(np.float32)


def _magnitudes(levels: Floats) -> Floats:
    """Less the mean magnitude of a standard normal."""
    return np.abs(levels) - np.float32(np.sqrt(2 / np.pi))


def _rotations(levels: Floats) -> tuple[Floats, Floats]:
    """The sphering that stays nearest to the levels (ZCA), and the widest and narrowest principal axes."""
    count, rows = levels.shape
    variances, vectors = np.linalg.eigh((levels @ levels.T).astype(float) / rows)
    sphering = vectors / np.sqrt(variances + _ridge(count, rows)) @ vectors.T
    # The indicators of a column's categories add up to a constant.
    axes = vectors.T[variances > 1e-4]
    if len(axes) > 2 * _AXES:
        axes = np.vstack([axes[:_AXES], axes[-_AXES:]])
    return sphering.astype(np.float32), axes.astype(np.float32)


def _basis(levels: Floats, graded: Integers, shapes: Floats) -> Floats:
    return np.vstack([levels, _magnitudes(levels[graded]), shapes])


def _regression(basis: Floats, owners: Integers, targets: Integers, related: Integers) -> Floats:
    """For each target, the weights that give its residual in an additive model of the other `related` columns."""
    used = np.flatnonzero(np.isin(owners, related))
    weights = np.zeros((len(targets), len(basis)), np.float32)
    if not len(targets):
        return weights
    covariance = np.cov(basis[used], bias=True)
    precision = np.linalg.inv(covariance + _ridge(len(used), basis.shape[1]) * np.eye(len(used)))
    for row, target in enumerate(targets):
        own = np.flatnonzero(owners[used] == owners[target])
        # Its level is the first of a column's terms.
        weights[row, used] = np.linalg.solve(precision[np.ix_(own, own)], precision[own])[0]
    return weights


def _ridge(count: int, rows: int) -> float:
    return _RIDGE + _RIDGE**0.5 * count / rows


def _dependent_pairs(levels: Floats, owners: Integers, is_graded: Booleans) -> Integers:
    """Of two columns' levels, or of a level and a magnitude, which shows a bend."""
    count, rows = levels.shape
    factors = np.vstack([levels, np.abs(levels) * is_graded[:, None]])
    factors -= factors.mean(axis=1, keepdims=True)
    factors /= np.linalg.norm(factors, axis=1, keepdims=True) + 1e-9
    chi2 = rows * (factors[:count] @ factors.T) ** 2
    # A correlation that changes its sign cancels overall, but the magnitudes still go together.
    chi2[:, :count] += rows * (factors[count:] @ factors[count:].T) ** 2
    chi2[:, count:] -= _CLEARLY**2
    is_candidate = np.hstack([owners[:, None] < owners, (owners[:, None] != owners) & (chi2[:, count:] > 0)])
    pairs = np.array(np.nonzero(is_candidate))
    return pairs[:, np.argsort(-chi2[is_candidate], kind="stable")[:_PAIRS]]
