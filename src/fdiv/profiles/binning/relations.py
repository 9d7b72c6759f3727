"""Bins for what the other columns leave unexplained of each. A broken relation shows there as a wild value would.

The fits are blind to which sample a row is from. They follow the rows that agree best, so a relation is found even
if one sample has lost it altogether.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Integers, affordable_rows
from fdiv.profiles.binning.bins import Bins, categories, in_order
from fdiv.profiles.binning.medians import about_medians
from fdiv.profiles.binning.residuals import Residual
from fdiv.profiles.binning.trimmed import linear_residuals
from fdiv.tables.rows import Rows, Transformed

# Relations are fitted to so many rows and cells at most, which takes a fraction of a second, but to no fewer rows than
# the third if there are as many. With fewer than the last, none is looked for.
_MOST_ROWS, _MOST_CELLS, _ENOUGH_ROWS, _FEWEST_ROWS = 4000, 2_000_000, 500, 100
# A relation is kept if it leaves at most this share of a column's spread, as a correlation of 0.6 does.
_UNEXPLAINED = 0.8
# Each further partner has to lower that by this factor.
_PARTNER_PRICE = 1.1
# A column of no more values than this is taken for categories.
_FEW_VALUES = 4
# Every pair of so many categorical columns is tried.
_MOST_CATEGORICAL = 30
# A category is predicted if this share of rows is not its commonest, and a partner leaves under this share of those.
_VARIED, _STILL_MISSED = 0.1, 0.6


@dataclass(frozen=True, eq=False)
class Departure:
    """1 if a row's category is not the usual one for its partner's, 0 if it is, and -1 if none is usual."""

    own: Bins
    partner: Bins
    usual: Integers
    counts: Sequence[int] = ()  # of the rows that it was fitted to, as `categories` takes them

    def __call__(self, rows: Rows) -> Integers:
        expected = self.usual[rows[self.partner]]
        return np.where(expected < 0, -1, expected != rows[self.own])


def relations(own: Sequence[Bins], rows: Rows) -> list[Bins]:
    """`own` has each column's own bins, and `rows` are in random order."""
    departures, residuals = fit_relations(own, rows)
    found = [departure_bins(each) for each in departures]
    for _, columns, residual in residuals:
        values = rows[residual]
        found.append(in_order(residual, values, columns, "relation"))
        found.append(in_order(Transformed(residual, np.abs), np.abs(values), columns, "relation"))
    return found


def fit_relations(own: Sequence[Bins], rows: Rows) -> tuple[list[Departure], list[Residual]]:
    """To the first of the rows: those of categories, and those of numbers."""
    fitted = Rows(rows.typed[: rows_fitted(len(own))])
    if len(fitted) < _FEWEST_ROWS:
        return [], []
    numeric = [each for each in own if each.is_ordered and np.count_nonzero(each.counts[:-1]) > _FEW_VALUES]
    categorical = [each for each in own if each not in numeric and np.count_nonzero(each.counts) > 1]
    residuals = [
        *about_medians(numeric, categorical, fitted),
        *linear_residuals(numeric, fitted, on_ranks=False),
        *linear_residuals(numeric, fitted, on_ranks=True),
    ]
    return _of_categories(categorical[:_MOST_CATEGORICAL], fitted), _best_for_each_column(residuals)


def rows_fitted(width: int) -> int:
    return affordable_rows(width, most=_MOST_ROWS, cells=_MOST_CELLS, fewest=_ENOUGH_ROWS)


def departure_bins(departure: Departure) -> Bins:
    # Both kinds keep a bin, though the rows that were fitted may have no departure.
    counts = np.add(departure.counts, [2, 2, 0, 0])
    columns = (*departure.own.columns, *departure.partner.columns)
    return categories(departure, counts, ("usual", "unusual"), columns, "relation")


def _best_for_each_column(residuals: Sequence[Residual]) -> list[Residual]:
    best: dict[int, Residual] = {}
    for residual in residuals:
        own, _, *further = residual.columns
        priced = residual.unexplained * _PARTNER_PRICE ** len(further)
        if priced < (best[own].unexplained if own in best else _UNEXPLAINED):
            best[own] = residual._replace(unexplained=priced)
    return list(best.values())


def _of_categories(categorical: Sequence[Bins], rows: Rows) -> list[Departure]:
    """Whether a category is the one that usually goes with another, as a country does with its town."""
    found = []
    for own in categorical:
        missed_alone = 1 - own.counts.max() / own.counts.sum()
        partners = [each for each in categorical if each is not own and each.size >= own.size]
        if missed_alone <= _VARIED or not partners:
            continue
        missed = [_share_missed(own, partner, rows) for partner in partners]
        if min(missed) < _STILL_MISSED * missed_alone:
            found.append(_departure(own, partners[int(np.argmin(missed))], rows))
    return found


def _share_missed(own: Bins, partner: Bins, rows: Rows) -> float:
    """In the second half of the rows, by guessing from the first."""
    half = len(rows) // 2
    usual = _modes(rows[partner][:half], rows[own][:half], partner.size)
    return float(np.mean(usual[rows[partner][half:]] != rows[own][half:]))


def _departure(own: Bins, partner: Bins, rows: Rows) -> Departure:
    departure = Departure(own, partner, _modes(rows[partner], rows[own], partner.size))
    return replace(departure, counts=np.bincount(departure(rows) % 4, minlength=4).tolist())


def _modes(groups: Integers, codes: Integers, count: int) -> Integers:
    """The commonest code in each group, or -1 if no code repeats there."""
    cells, times = np.unique(groups.astype(np.int64) << 16 | codes, return_counts=True)
    rarest_first = cells[times > 1][np.argsort(times[times > 1], kind="stable")]
    modes = np.full(count, -1)
    modes[rarest_first >> 16] = rarest_first & 0xFFFF
    return modes
