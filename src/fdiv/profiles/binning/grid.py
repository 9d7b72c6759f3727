"""Sums of residuals over the bins of many features at once, and what they say of a feature or a pair.

A residual is a row's label less its predicted chance, and its variance is that of the label. Where a model is right,
a bin's residuals add up to about 0, with the sum of their variances.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.compiler import kernel
from fdiv.profiles.binning.bins import Bins

# One search for pairs looks at about so many cells, which takes about 20 ms, but at no fewer than so many rows.
_PAIR_CELLS, _PAIR_ROWS = 25_000_000, 2000
# A pair's table has so many bins of a number, or of a category.
_PAIR_BANDS, _PAIR_CATEGORIES = 3, 12
# A feature or a pair is worth trying if its χ² is so many standard deviations too large.
WORTH_TRYING = 2.0
# Added to a bin's variance, it makes a bin of a row or two count as only a part of a degree of freedom.
_THIN = 0.4
# So many features are added up in one pass, so that no sum has to wait for the one before it. It affects only speed.
_SIDE_BY_SIDE = 8


class Residuals(NamedTuple):
    values: Floats
    variances: Floats

    @classmethod
    def of_one_chance(cls, targets: Floats, weights: Floats) -> "Residuals":
        """If the samples do not differ."""
        chance = np.average(targets, weights=weights)
        return cls(weights * (targets - chance), weights**2 * chance * (1 - chance))


class Grid:
    """The bins of all the features lie end to end. Sums are the residuals' above their variances', by those bins."""

    def __init__(self, features: Sequence[Bins], codes: Integers) -> None:
        """`codes` is features by rows."""
        self.features = features
        self.codes = np.ascontiguousarray(codes)
        self.sizes = np.array([each.size for each in features])
        self.starts = offsets(self.sizes)
        self.owners = np.repeat(np.arange(len(features)), self.sizes)
        self.is_ordered = np.array([each.is_ordered for each in features])
        # For each bin. Missing values and categories are in no order.
        self.is_in_order = self.is_ordered[self.owners]
        self.is_in_order[self.starts[1:] - 1] = False

    def sums(self, residuals: Residuals, rows: Integers | None = None) -> Floats:
        rows = np.arange(len(residuals.values)) if rows is None else rows
        sums = np.zeros((self.starts[-1], 2))
        _add_up(self.codes, rows, residuals.values[rows], residuals.variances[rows], self.starts, sums)
        return sums.T

    def running_sums(self, sums: Floats) -> tuple[Floats, Floats]:
        """Over each feature's ordered bins up to each, and over those after it."""
        total = np.cumsum(sums * self.is_in_order, axis=1)
        at_end = total[:, self.starts[1:] - 1]
        at_start = np.column_stack([[0, 0], at_end[:, :-1]])
        return total - at_start[:, self.owners], at_end[:, self.owners] - total

    def level_evidence(self, sums: Floats) -> Floats:
        """For each feature, by how many standard deviations its bins' χ² is too large."""
        residuals, variances = sums
        # Bernstein's form, since a few rows of a rare label are far from normal.
        chi2 = self._by_feature(residuals**2 / (variances + np.abs(residuals) / 3 + 1e-9))
        return normal_equivalent(chi2, self._by_feature(variances / (variances + _THIN)) - 1)

    def anderson_darling(self, sums: Floats) -> Floats:
        """For each feature. A running sum of residuals strays far from 0 if they follow a smooth curve."""
        (below, below_variance), (above, above_variance) = self.running_sums(sums)
        contrast = below * above_variance - above * below_variance
        terms = contrast**2 / (below_variance * above_variance + 1) / (below_variance + above_variance + 1) ** 2
        return self._by_feature(terms * sums[1])

    def best_pairs(self, residuals: Residuals, ranked: Integers, count: int) -> list[tuple[int, int]]:
        """The features whose coarse table departs most from its margins. Of too many, `ranked` says which to try."""
        tried = ranked[: int((2 * _PAIR_CELLS / min(_PAIR_ROWS, len(residuals.values))) ** 0.5)].tolist()
        if len(tried) < 2:
            return []
        rows = slice(max(_PAIR_ROWS, 2 * _PAIR_CELLS // len(tried) ** 2))
        maps = [self.features[i].coarse(_PAIR_BANDS if self.is_ordered[i] else _PAIR_CATEGORIES) for i in tried]
        starts = offsets(np.array([each[-1] + 1 for each in maps]))
        in_line = [(start + each).astype(np.uint16) for start, each in zip(starts, maps, strict=False)]
        bins = np.column_stack([each.take(self.codes[i, rows]) for i, each in zip(tried, in_line, strict=True)])
        chi2, cells = np.zeros((2, len(tried), len(tried)))
        _pair_tables(bins, starts, residuals.values[rows], residuals.variances[rows], chi2, cells)

        first, second = np.triu_indices(len(tried), 1)

        def beyond_margins(table: Floats) -> Floats:
            return table[first, second] - table[first, first] - table[second, second]

        evidence = normal_equivalent(beyond_margins(chi2), beyond_margins(cells - 1))
        best = np.argsort(-evidence, kind="stable")[:count]
        return [(tried[first[i]], tried[second[i]]) for i in best if evidence[i] > WORTH_TRYING]

    def _by_feature(self, of_bins: Floats) -> Floats:
        return np.add.reduceat(of_bins, self.starts[:-1])


def normal_equivalent(chi2: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's (1931) cube root."""
    freedom = np.maximum(freedom, 1)
    return (np.cbrt(chi2 / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)


@kernel
def _add_up(
    codes: Integers, rows: Integers, residuals: Floats, variances: Floats, starts: Integers, sums: Floats
) -> None:
    for first in range(0, len(codes), _SIDE_BY_SIDE):
        own_codes = codes[first : first + _SIDE_BY_SIDE]
        own_starts = starts[first : first + _SIDE_BY_SIDE]
        for i in range(len(rows)):
            row, residual, variance = np.uintp(rows[i]), residuals[i], variances[i]
            for feature in range(len(own_codes)):
                at = np.uintp(own_starts[feature] + own_codes[feature, row])
                sums[at, 0] += residual
                sums[at, 1] += variance


@kernel
def _pair_tables(
    bins: Integers, starts: Integers, residuals: Floats, variances: Floats, chi2: Floats, cells: Floats
) -> None:
    """`bins` is rows by features, whose bins lie end to end from `starts`."""
    features = len(starts) - 1
    for a in range(features):
        # One pass fills all of a feature's tables, so that no sum has to wait for the one before it.
        sums = np.zeros((starts[a + 1] - starts[a], starts[-1], 2))
        for row in range(len(residuals)):
            line = sums[bins[row, a] - starts[a]]
            residual, variance = residuals[row], variances[row]
            for b in range(np.uintp(a), np.uintp(features)):
                at = bins[row, b]
                line[at, 0] += residual
                line[at, 1] += variance
        for line in sums:
            for b in range(a, features):
                for at in range(starts[b], starts[b + 1]):
                    chi2[a, b] += line[at, 0] ** 2 / (line[at, 1] + _THIN)
                    cells[a, b] += line[at, 1] / (line[at, 1] + _THIN)
