"""A column less a linear function of a few others, by least trimmed squares (Rousseeuw and Van Driessen, 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.binning.residuals import BLOCK, Residual, normal_scores, share_left, unit_vectors
from fdiv.tables.rows import FeatureMap, Rows

# A few partners and rows are enough to show a broken relation, and each more costs time in every column.
_MOST_PARTNERS, _MOST_ROWS = 8, 1500
# Each concentration step fits this share of the rows that the last fitted best. Under half, one sample alone can
# decide.
_KEPT_SHARES = (0.75, 0.5, 0.45, 0.45, 0.45, 0.45, 0.45)
# Values beyond so many spreads are pulled in for the choice of partners, and twice that is left out of the first fit.
_WILD = 4
# A partner must explain this share of what is left, and all together this share of the column.
_LEAST_GAIN, _LEAST_EXPLAINED = 0.02, 0.12
# A column's range is taken between these ranks, which is four standard deviations of a normal one.
_OUTER_RANK = 0.02
# Standardised values stop here, so that no sum overflows.
_FAR = 1e4


@dataclass(frozen=True)
class Standardised:
    place: int
    centre: float
    spread: float

    @classmethod
    def of(cls, bins: Bins) -> "Standardised":
        is_inner = (bins.ranks > _OUTER_RANK) & (bins.ranks < 1 - _OUTER_RANK)
        kept = is_inner if is_inner.sum() > 1 else slice(None)
        low, high = bins.lows[kept][0], bins.highs[kept][-1]
        return cls(bins.columns[0], low / 2 + high / 2, high / 4 - low / 4)

    def __call__(self, rows: Rows) -> Floats:
        with np.errstate(over="ignore"):
            return ((rows.typed[:, self.place] - self.centre) / self.spread).clip(-_FAR, _FAR)


@dataclass(frozen=True, eq=False)
class LinearResidual:
    own: FeatureMap
    partners: Sequence[FeatureMap]
    slopes: Floats
    intercept: float

    def __call__(self, rows: Rows) -> Floats:
        predicted = self.intercept + self.slopes @ np.nan_to_num([rows[each] for each in self.partners])
        # Rounded, so that sums which are equal but for the last digit stay tied.
        return (rows[self.own] - predicted).round(7)


def linear_residuals(numeric: Sequence[Bins], rows: Rows, on_ranks: bool) -> list[Residual]:
    if len(numeric) < 2:
        return []
    maps = [normal_scores(each) if on_ranks else Standardised.of(each) for each in numeric]
    values = np.array([rows[each] for each in maps])
    unit = unit_vectors(values.clip(-_WILD, _WILD))
    found = []
    for top in range(0, len(numeric), BLOCK):
        correlations = unit[top : top + BLOCK] @ unit.T
        # Each column is among its own close ones.
        has_close = np.count_nonzero(correlations**2 >= _LEAST_GAIN, axis=1) > 1
        for own in (top + np.flatnonzero(has_close)).tolist():
            if not (partners := _forward_selection(own, correlations[own - top], unit)):
                continue
            present = np.flatnonzero(~np.isnan(values[own]))[:_MOST_ROWS]
            inputs = np.nan_to_num(values[partners][:, present])
            target = values[own, present]
            slopes, intercept, errors = _trimmed_fit(inputs, target)

            # Only the partners that move it by more than its noise are named.
            influence = np.abs(slopes) * inputs.std(axis=1)
            named = max(1, np.count_nonzero(influence > 3 * np.median(errors) + _LEAST_GAIN))
            closest = np.argsort(-influence, kind="stable")[:named]
            columns = (*numeric[own].columns, *(numeric[partners[i]].columns[0] for i in closest))
            residual = LinearResidual(maps[own], [maps[i] for i in partners], slopes, intercept)
            found.append(Residual(share_left(errors, target), columns, residual))
    return found


def _trimmed_fit(inputs: Floats, target: Floats) -> tuple[Floats, float, Floats]:
    """The slopes, the intercept, and each row's absolute error. `inputs` is columns by rows."""
    design = np.vstack([inputs, np.ones(len(target))])
    is_kept = np.abs(design).max(axis=0) + np.abs(target) <= 2 * _WILD
    for share in (*_KEPT_SHARES, 1.0):
        kept = design[:, is_kept]
        coefficients = np.linalg.solve(kept @ kept.T + 1e-6 * np.eye(len(kept)), kept @ target[is_kept])
        errors = np.abs(target - coefficients @ design)
        last = int(share * len(errors)) - 1
        is_kept = errors <= np.partition(errors, last)[last]
    return coefficients[:-1], float(coefficients[-1]), errors


def _forward_selection(own: int, correlations: Floats, unit: Floats) -> list[int]:
    """Partners, each while it explains more than chance would. There are none if together they explain little."""
    columns, rows = unit.shape
    # The greatest of so many squared correlations is about 2 log(columns) / rows by chance. This is safely above that.
    by_chance = (4 * np.log(columns) + 8) / rows
    partners: list[int] = []
    directions: list[Floats] = []
    unexplained = 1.0
    covariances = correlations.astype(float)
    # Of each column, given the partners so far.
    variances = np.ones(columns)
    variances[own] = 0
    while len(partners) < _MOST_PARTNERS:
        gains = np.where(variances > 1e-3, covariances**2 / variances.clip(min=1e-3), 0)
        best = int(np.argmax(gains.round(6)))
        if gains[best] < max(by_chance, _LEAST_GAIN) * unexplained or unexplained < 1e-4:
            break
        # One more column of the Cholesky factor of the correlations.
        direction = (unit @ unit[best] - sum(each * each[best] for each in directions)) / np.sqrt(variances[best])
        covariances -= direction * covariances[best] / np.sqrt(variances[best])
        variances = variances - direction**2
        unexplained -= gains[best]
        partners.append(best)
        directions.append(direction)
    return partners if unexplained < 1 - _LEAST_EXPLAINED else []
