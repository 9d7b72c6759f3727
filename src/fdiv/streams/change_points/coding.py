"""A column in time order, as the bins of `profiles.binning`, which take two bytes a row and give ranks at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.binning.bins import Bins, bin_column
from fdiv.tables.dependence import run_starts
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.rows import Rows

# A column is sticky if it has so many runs of one value, at least two for each value, and under this share of the runs
# are single rows. A Markov chain that stays with a chance of 0.7 has that share, and noise on a constant has a half.
_MANY_RUNS, _SINGLE_RUNS = 12, 0.3
# A column persists if its neighbours' correlation is this large, and so many standard errors. Below it, spreads and
# products have a design effect under 1.2, which the search can allow for as they are.
_PERSISTS, _CLEARLY = 0.3, 3
# A row may be a step if chance gives a jump as large in this share of series. So many of the largest are tried.
_JUMP_RATE, _MOST_JUMPS = 0.2, 6


class Coded(NamedTuple):
    codes: Integers  # the last is for missing values
    size: int
    values: Floats | None  # of the other bins, if they are in order
    is_sticky: bool = False  # it keeps a value for a run of rows, and comes back to it later
    surprises: "Coded | None" = None  # if it persists, what the row before did not foretell
    is_linear: bool = False  # it is a sum of shocks, whose steps its ranks would shrink


def coded(field: Field, values: Floats) -> Coded:
    bins, column = _binned(field, values)
    runs = np.diff(run_starts(column.codes), append=len(values))
    comes_back = len(runs) >= max(_MANY_RUNS, 2 * int(np.count_nonzero(bins.counts)))
    column = column._replace(is_sticky=bool(comes_back and np.mean(runs == 1) < _SINGLE_RUNS))
    if not bins.is_ordered or not _persists(scores := bins.normal_scores[column.codes]):
        return column
    # A sum of shocks is linear in its values, and a skewed series more nearly so in its ranks.
    scaled = values / np.nanmax(np.abs(values))
    candidates = [_binned(field, each - _likeness(each) * np.r_[np.nan, each[:-1]]) for each in (scaled, scores)]
    of_values, of_scores = (_likeness(np.abs(own.normal_scores[fresh.codes])) for own, fresh in candidates)
    is_linear = bool(of_values < of_scores + 1 / np.sqrt(len(values)))
    return column._replace(surprises=candidates[0 if is_linear else 1][1], is_linear=is_linear)


def jumps(columns: Sequence[Coded]) -> Integers:
    """The rows at which the columns that persist are most surprised together, as they are by a step."""
    surprises = [each.surprises for each in columns if each.surprises and not each.is_sticky]
    chi2 = np.zeros(len(columns[0].codes))
    for each in surprises:
        values = np.append(each.values if each.values is not None else [], np.nan)[each.codes]
        chi2 += np.nan_to_num((values - np.nanmean(values)) ** 2 / (np.nanvar(values) + 1e-300))
    rows = np.flatnonzero(chi2 > chdtri(max(1, len(surprises)), _JUMP_RATE / len(chi2)))
    return rows[np.argsort(-chi2[rows])[:_MOST_JUMPS]]


def _binned(field: Field, values: Floats) -> tuple[Bins, Coded]:
    bins = bin_column(field, 0, values)[0]
    middles = bins.lows / 2 + bins.highs / 2
    scaled = middles / (np.abs(middles).max() or 1) if bins.is_ordered else None
    return bins, Coded(bins(Rows(values[:, None])), bins.size, scaled)


def _persists(scores: Floats) -> bool:
    """By an AR(1)'s coefficient from differences, which a few steps do not affect (Chakar et al., 2017)."""
    scores = scores[~np.isnan(scores)]
    one_apart, two_apart = (np.sum((scores[lag:] - scores[:-lag]) ** 2) for lag in (1, 2))
    return bool(abs(two_apart - one_apart) > one_apart * max(_PERSISTS, _CLEARLY / np.sqrt(1 + len(scores))))


def _likeness(values: Floats) -> float:
    """The correlation of neighbours."""
    known = values[~np.isnan(values)]
    centred = known - known.sum() / max(1, len(known))
    return float(centred[1:] @ centred[:-1] / (centred @ centred + 1e-300))
