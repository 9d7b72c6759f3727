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

# One search for pairs looks at about so many cells, which takes 30 ms, but at no fewer than so many rows.
_PAIR_CELLS, _PAIR_ROWS = 25_000_000, 2000
# A pair's table has so many bins of a number, or of a category.
_PAIR_BANDS, _PAIR_CATEGORIES = 3, 12
# A feature or a pair is worth trying if its χ² is so many standard deviations too large.
WORTH_TRYING = 2.0
# Added to a bin's variance, it makes a bin of a row or two count as only a part of a degree of freedom.
_THIN = 0.4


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
        codes = np.array([each.astype(np.uint8)[self.codes[i, rows]] for i, each in zip(tried, maps, strict=True)])
        sizes = np.array([int(each[-1]) + 1 for each in maps])
        chi2, cells = np.zeros((2, len(tried), len(tried)))
        _pair_tables(codes, sizes, residuals.values[rows], residuals.variances[rows], chi2, cells)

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
    for feature in range(len(codes)):
        own_codes = codes[feature]
        own_sums = sums[starts[feature] :]
        for i in range(len(rows)):
            code = own_codes[np.uintp(rows[i])]
            own_sums[code, 0] += residuals[i]
            own_sums[code, 1] += variances[i]


@kernel
def _pair_tables(
    codes: Integers, sizes: Integers, residuals: Floats, variances: Floats, chi2: Floats, cells: Floats
) -> None:
    sums = np.empty((256, 2))
    for a in range(len(codes)):
        for b in range(a, len(codes)):
            first, second = codes[a], codes[b]
            stride = np.uintp(sizes[b])
            used = sizes[a] * sizes[b]
            for cell in range(used):
                sums[cell, 0] = sums[cell, 1] = 0.0
            for row in range(len(residuals)):
                at = first[row] * stride + second[row]
                sums[at, 0] += residuals[row]
                sums[at, 1] += variances[row]
            for cell in range(used):
                chi2[a, b] += sums[cell, 0] ** 2 / (sums[cell, 1] + _THIN)
                cells[a, b] += sums[cell, 1] / (sums[cell, 1] + _THIN)
