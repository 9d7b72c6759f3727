"""Whether rows that lie near one another are alike, and in which columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fdiv._core.arrays import Booleans, Floats
from fdiv.tables import dependence
from fdiv.tables.dependence import Means, RankScores, centred_within, run_starts, run_sums
from fdiv.tables.design.series import FEWEST_STEPS, Series, glance, numbered, searched_columns
from fdiv.tables.meaning.prepared import Prepared

# Independent rows are taken for a series this often.
_LEVEL = 0.01
# Two samples of one law show its dependence about equally: the weaker p-value is below this power of the stronger,
# which is a z of just over half. It never has to be below the first of these, nor may it be above the second.
_AGREEMENT, _SURE, _SUSPECT = 1 / 3, 1e-4, 0.05
# A holiday or a day of cancellations may fall in one sample alone. What sets a larger share of it apart is a fault.
_GROSS = 0.035
# Rare values are looked at in stretches of so many rows, with a tenth of the level that the scores have.
_CLUMP_ROWS, _CLUMP_PRICE = 16, 10
# Fewer rows cannot show whether they are alike.
FEWEST_ROWS = 30
# A variance is judged from at least so many sums.
_FEWEST_SUMS = 6


class Evidence(NamedTuple):
    """For each of some columns."""

    columns: list[int]
    is_dependent: Booleans
    is_free: Booleans  # it shows no memory, or only one sample does, in a gross departure from the other
    is_local: Booleans  # its dependence shows all along, as a series' does, rather than in a trend or a few steps

    @classmethod
    def of(cls, pair: Prepared, series: Sequence[Series]) -> "Evidence":
        columns = searched_columns(pair)
        fields = [pair.schema.fields[index] for index in columns]
        glances = [each.part(glance(len(each.rows), len(columns))) for each in series]
        rows = [sample.matrix(each.rows, columns) for sample, each in zip(pair.samples, glances, strict=True)]
        scores = [RankScores.of(fields, own) for own in rows]
        of_scores = [_pvalues(*each, len(columns)) for each in zip(scores, glances, strict=True)]
        of_values = [_clump_pvalues(*each) for each in zip(rows, glances, strict=True)]
        pvalues = np.minimum(1, np.minimum(of_scores, np.multiply(_CLUMP_PRICE, of_values)))

        level = _LEVEL / len(columns)
        by_fisher = chdtrc(2 * len(series), -2 * np.log(pvalues.clip(min=1e-300)).sum(axis=0))
        agree = pvalues.max(axis=0) < np.clip(pvalues.min(axis=0) ** _AGREEMENT, _SURE, _SUSPECT)
        in_both = agree & (by_fisher < level)
        is_local = np.zeros(len(columns), bool)
        for own_rows, own_scores, each, own_pvalues in zip(rows, scores, glances, pvalues, strict=True):
            is_suspect = (own_pvalues < level) | in_both | each.is_finely_sorted
            is_local |= _local_columns(own_rows, own_scores, each, is_suspect)
        is_dependent = in_both | is_local
        is_calm = pvalues > _SUSPECT
        is_free = ~is_dependent & (pvalues.min(axis=0) > _LEVEL) & is_calm.any(axis=0)
        for place in np.flatnonzero(~is_dependent & ~agree & (pvalues.min(axis=0) < _SURE**2)).tolist():
            is_free[place] = _largest_gap(rows[0][:, place], rows[-1][:, place]) > _GROSS
        return cls(columns, is_dependent, is_free, is_local)


def is_series(table: Prepared) -> bool:
    """Whether neighbouring rows of one table are alike, other than by its being sorted."""
    (sample,) = table.samples
    series = Series.of_file(sample, searched_columns(table), sample)
    return len(sample) >= FEWEST_ROWS and bool(Evidence.of(table, [series]).is_dependent.any())


def cancels_between_samples(pair: Prepared, times: Sequence[Floats], columns: Sequence[int]) -> bool:
    """Whether the samples are so mingled in time that they share its effects, as random halves of one series do.

    The difference between their means is a sum over the pooled rows, each with its sample's sign. Its variance is that
    of independent rows unless those signed rows are alike.
    """
    n, m = map(len, times)
    pooled = np.concatenate(times)
    series = Series.of_times(pooled, None, keeps_ties=True)
    series = series.part(glance(n + m, len(columns)))
    is_x = series.rows < n
    in_both = np.intersect1d(series.steps[is_x], series.steps[~is_x]).size
    if max(in_both, np.count_nonzero(np.diff(is_x)) / 2) < FEWEST_STEPS:
        return False
    rows = np.empty((len(is_x), len(columns)))
    rows[is_x] = pair.samples[0].matrix(series.rows[is_x], columns)
    rows[~is_x] = pair.samples[1].matrix(series.rows[~is_x] - n, columns)
    scores = RankScores.of([pair.schema.fields[index] for index in columns], rows)
    for side, sign in ((is_x, 1), (~is_x, -1)):
        own = scores.values[:, side]
        scores.values[:, side] = (own - own.mean(axis=1, keepdims=True)) * sign / side.mean()
    return bool(_pvalues(scores, series, len(columns)).min() > _SUSPECT / len(columns))


def _pvalues(scores: RankScores, series: Series, columns: int) -> Floats:
    """For each column, by Bonferroni's rule over the members of one step, and over runs of 2, 8, 32… steps."""
    member_starts = run_starts(series.members)
    members = series.part(member_starts)
    sums = run_sums(centred_within(scores.values, run_starts(series.strata)), member_starts)
    step_starts = run_starts(members.steps)
    found = []
    if 2 * len(step_starts) <= len(member_starts):
        found.append(dependence.excess_variance_pvalue(sums, step_starts, run_starts(members.strata)))
    sums = run_sums(sums, step_starts)
    strata = run_starts(members.strata[step_starts])
    places = np.arange(len(step_starts))
    starts_stratum = np.isin(places, strata)
    length = 2
    while length * _FEWEST_SUMS <= len(step_starts):
        units = np.flatnonzero(starts_stratum | (places % length == 0))
        found.append(dependence.excess_variance_pvalue(sums, units, strata))
        length *= 4
    if not found:
        return np.ones(columns)
    return scores.least_by_column(len(found) * np.min(found, axis=0), columns)


def _clump_pvalues(rows: Floats, series: Series) -> Floats:
    """For each column, whether its rare values come together, as a coach party's agent does. No score shows that."""
    member_starts = run_starts(series.members)
    steps = numbered(series.steps[member_starts])
    units = steps if 2 * steps[-1] < len(steps) else steps // _CLUMP_ROWS
    if series.strata[0] != series.strata[-1] or units[-1] < _FEWEST_SUMS:
        return np.ones(rows.shape[1])
    return np.array([dependence.clumping_pvalue(column, units) for column in rows[member_starts].T])


def _local_columns(rows: Floats, scores: RankScores, series: Series, is_suspect: Booleans) -> Booleans:
    found = np.zeros(len(is_suspect), bool)
    if not is_suspect.any():
        return found
    step_starts = run_starts(series.steps)
    if 2 * len(step_starts) <= len(run_starts(series.members)) and len(step_starts) >= FEWEST_STEPS:
        means = Means.of(scores.values, step_starts)
        found[scores.owners[means.at(slice(1, None)).mostly_differ_from(means.at(slice(-1)))]] = True
    # A row that comes again and again is a draw that often. A Markov chain also moves by small steps in between.
    is_new = np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)] & np.r_[True, np.diff(series.members) > 0]
    strata = np.zeros(1, int) if series.is_finely_sorted else run_starts(series.strata[is_new])
    for place in np.flatnonzero(is_suspect & ~found).tolist():
        found[place] = dependence.is_autocorrelated(rows[is_new, place], strata)
    return found & is_suspect


def _largest_gap(x: Floats, y: Floats) -> float:
    """Between two distribution functions, with missing as the largest value."""
    x, y = np.sort(x), np.sort(y)
    levels = np.concatenate([x, y])
    return float(np.abs(x.searchsorted(levels, "right") / len(x) - y.searchsorted(levels, "right") / len(y)).max())
