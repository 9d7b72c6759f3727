"""Whether rows that lie near one another are alike, and the blocks that are long enough to be independent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.tables.design import dependence
from fdiv.tables.design.dependence import Means, Signals, centred_within, run_starts
from fdiv.tables.field import Field
from fdiv.tables.prepared import Prepared
from fdiv.tables.sample import Sample

# Independent rows are taken for a series this often.
_LEVEL = 0.005
# Two samples of one law show its dependence about equally: the weaker p-value is below this power of the stronger,
# which is a z of just over half. It never has to be below the first of these, nor may it be above the second.
_AGREEMENT, _SURE, _SUSPECT = 1 / 3, 1e-4, 0.05
# Blocks of so many correlation times hide about 12% of a variance, and a gap of half of one between them leaves 4%.
_BLOCK_TIMES, FEWEST_BLOCKS = 4, 4
# Days whose correlation time is below this are hard to tell from independent ones, and up to so many stay single.
_SHORT_MEMORY, _SINGLE_STEPS = 1.5, 24
# A time with fewer values than this only parts the rows roughly, and their own order says more.
_FEWEST_STEPS = 8
# Dependence is looked for in at most so many columns, rows and cells, taken in stretches of so many rows.
_MOST_COLUMNS, _MOST_ROWS, _MOST_CELLS, _STRETCH = 100, 100_000, 400_000, 64
# Rare values are looked at in stretches of so many rows, with a tenth of the level that the signals have.
_CLUMP_ROWS, _CLUMP_PRICE = 16, 10
# Fewer rows cannot show whether they are alike.
FEWEST_ROWS = 30
# A variance is judged from at least so many sums.
_FEWEST_SUMS = 6


class Series(NamedTuple):
    """One sample's rows in order. Each label is constant along a run of them, and never falls."""

    rows: Integers
    members: Integers  # a row, or a group that is brief
    steps: Integers  # the members of one time
    strata: Integers  # the rows that agree in the columns by which the table is sorted

    @classmethod
    def of_times(cls, times: Floats, groups: Integers | None, keeps_ties: bool) -> "Series":
        if groups is None:
            rows = np.argsort(times, kind="stable")
            members: Integers = np.arange(len(rows))
        else:
            # A group takes its mean time's place in the order, and stays whole.
            times = (np.bincount(groups, times) / np.bincount(groups).clip(min=1))[groups]
            rows = np.lexsort([groups, times])
            members = _numbered(groups[rows])
        steps = _numbered(times[rows]) if keeps_ties else members
        return cls(rows, members, steps, np.zeros(len(rows), np.int8))

    @classmethod
    def of_file(cls, sample: Sample, columns: Sequence[int], other: Sample) -> "Series":
        """In the order of its rows, which may only have been sorted."""
        rows = np.arange(len(sample))
        some = sample.matrix(_glance(len(sample), len(columns)), columns)
        keys = [columns[place] for place in dependence.sort_keys(some)]
        keys = keys or [
            index for place, index in enumerate(columns) if _is_stacked(some[:, place], other.columns[index])
        ]
        changes = np.zeros(len(sample), bool)
        for index in keys:
            changes[run_starts(np.nan_to_num(sample.columns[index], nan=np.inf))] = True
        return cls(rows, rows, rows, np.cumsum(changes))

    def part(self, kept: Integers) -> "Series":
        return Series(*(each[kept] for each in self))

    @property
    def step_count(self) -> int:
        return int(self.steps[-1]) + 1


class Evidence(NamedTuple):
    """For each of some columns."""

    columns: list[int]
    is_dependent: Booleans
    is_free: Booleans  # one sample shows no memory there, so what the other has is a difference between them
    is_local: Booleans  # its dependence shows all along, as a series' does, rather than in a trend or a few steps

    @classmethod
    def of(cls, pair: Prepared, series: Sequence[Series]) -> "Evidence":
        columns = searched_columns(pair)
        fields = [pair.schema.fields[index] for index in columns]
        glances = [each.part(_glance(len(each.rows), len(columns))) for each in series]
        rows = [sample.matrix(each.rows, columns) for sample, each in zip(pair.samples, glances, strict=True)]
        signals = [Signals.of(fields, own) for own in rows]
        of_signals = [_pvalues(*each, len(columns)) for each in zip(signals, glances, strict=True)]
        of_values = [_clump_pvalues(*each) for each in zip(rows, glances, strict=True)]
        pvalues = np.minimum(1, np.minimum(of_signals, np.multiply(_CLUMP_PRICE, of_values)))

        level = _LEVEL / len(columns)
        by_fisher = chdtrc(2 * len(series), -2 * np.log(pvalues.clip(min=1e-300)).sum(axis=0))
        agree = pvalues.max(axis=0) < np.clip(pvalues.min(axis=0) ** _AGREEMENT, _SURE, _SUSPECT)
        in_both = agree & (by_fisher < level)
        is_local = np.zeros(len(columns), bool)
        for own_rows, own_signals, glance, own_pvalues in zip(rows, signals, glances, pvalues, strict=True):
            is_suspect = (own_pvalues < level) | in_both | _is_finely_sorted(glance)
            is_local |= _local_columns(own_rows, own_signals, glance, is_suspect)
        is_dependent = in_both | is_local
        return cls(columns, is_dependent, ~(is_dependent | agree), is_local)


class Blocks(NamedTuple):
    """For the rows of x, then of y."""

    units: Integers  # numbered in time order
    edges: Booleans  # the rows near their ends


@dataclass(frozen=True, eq=False)
class Timeline:
    """Both samples in order, and how many steps count as one in each column."""

    series: Sequence[Series]
    memory: Mapping[int, float]  # by the column's place in the schema; 0 if it has none

    @classmethod
    def of(cls, pair: Prepared, series: Sequence[Series], evidence: Evidence) -> "Timeline":
        memory = dict.fromkeys(evidence.columns, 0.0)
        for index in np.compress(~evidence.is_free, evidence.columns).tolist():
            sides = zip(pair.samples, series, strict=True)
            found = [_step_signals(pair.schema.fields[index], s.columns[index][own.rows], own) for s, own in sides]
            kinds = found[0].keys() | found[1].keys()
            times = (dependence.correlation_time([each[kind] for each in found if kind in each]) for kind in kinds)
            memory[index] = max(times, default=1.0)
        return cls(series, memory)

    @property
    def longest(self) -> float:
        return max(1.0, *self.memory.values())

    def block_count(self, memory: float) -> float:
        """That the shorter sample has room for."""
        return min(each.step_count for each in self.series) / self._block_steps(memory)

    def blocks(self, memory: float) -> Blocks:
        units, edges, first = [], [], 0
        for each in self.series:
            rows = len(each.rows)
            count = max(FEWEST_BLOCKS, round(each.step_count / self._block_steps(memory)))
            step_starts = run_starts(each.steps)
            blocks = each.steps if count >= each.step_count else _numbered((step_starts * count // rows)[each.steps])
            ends = np.cumsum(sizes := np.bincount(blocks))
            places = np.arange(rows)
            inside = np.minimum(places - (ends - sizes)[blocks], ends[blocks] - 1 - places)
            margin = memory * rows / each.step_count // 4 if memory >= _SHORT_MEMORY else 0
            in_file = np.argsort(each.rows)
            units.append(first + blocks[in_file])
            edges.append((inside < np.minimum(margin, sizes[blocks] // 8))[in_file])
            first += len(sizes)
        return Blocks(np.concatenate(units), np.concatenate(edges))

    def _block_steps(self, memory: float) -> float:
        shortest = min(each.step_count for each in self.series)
        # Longer series can afford longer blocks, which hide less (Carlstein, 1986).
        length = memory * max(_BLOCK_TIMES, (shortest / memory) ** (1 / 3))
        is_coarse = any(2 * each.step_count <= len(each.rows) for each in self.series)
        return min(length, max(1.0, shortest / _SINGLE_STEPS)) if is_coarse and memory < _SHORT_MEMORY else length


def searched_columns(pair: Prepared) -> list[int]:
    return pair.schema.used[:: 1 + len(pair.fields) // _MOST_COLUMNS]


def is_series(table: Prepared) -> bool:
    """Whether neighbouring rows of one table are alike, other than by its being sorted."""
    (sample,) = table.samples
    series = Series.of_file(sample, searched_columns(table), sample)
    return len(sample) >= FEWEST_ROWS and bool(Evidence.of(table, [series]).is_dependent.any())


def has_enough_steps(times: Sequence[Floats]) -> bool:
    return any(len(np.unique(own[:: 1 + len(own) // _MOST_ROWS])) >= _FEWEST_STEPS for own in times)


def cancels_between_samples(pair: Prepared, times: Sequence[Floats], columns: Sequence[int]) -> bool:
    """Whether the samples are so mingled in time that they share its effects, as random halves of one series do.

    The difference between their means is a sum over the pooled rows, each with its sample's sign. Its variance is that
    of independent rows unless those signed rows are alike.
    """
    n, m = map(len, times)
    pooled = np.concatenate(times)
    series = Series.of_times(pooled, None, keeps_ties=True)
    series = series.part(_glance(n + m, len(columns)))
    is_x = series.rows < n
    in_both = np.intersect1d(series.steps[is_x], series.steps[~is_x]).size
    if max(in_both, np.count_nonzero(np.diff(is_x)) / 2) < _FEWEST_STEPS:
        return False
    rows = np.empty((len(is_x), len(columns)))
    rows[is_x] = pair.samples[0].matrix(series.rows[is_x], columns)
    rows[~is_x] = pair.samples[1].matrix(series.rows[~is_x] - n, columns)
    signals = Signals.of([pair.schema.fields[index] for index in columns], rows)
    for side, sign in ((is_x, 1), (~is_x, -1)):
        own = signals.values[:, side]
        signals.values[:, side] = (own - own.mean(axis=1, keepdims=True)) * sign / side.mean()
    return bool(_pvalues(signals, series, len(columns)).min() > _SUSPECT / len(columns))


def _numbered(labels: np.ndarray) -> Integers:
    """Runs of equal labels, from 0."""
    return np.cumsum(np.r_[False, labels[1:] != labels[:-1]])


def _glance(rows: int, columns: int) -> Integers:
    """Short stretches from all along, which show both a short memory and a long one."""
    affordable = max(1000, min(_MOST_ROWS, _MOST_CELLS // columns))
    starts = np.arange(0, rows, _STRETCH * -(-rows // affordable))
    places = (starts[:, None] + np.arange(_STRETCH)).ravel()
    return places[places < rows]


def _is_stacked(values: Floats, other: Floats) -> bool:
    """Whether each value comes in one run, and is a category that the other sample has too."""
    runs = values[run_starts(values)]
    return bool(
        1 < len(runs) < len(values) / 2 and len(np.unique(runs)) == len(runs) and np.isin(runs, other).mean() > 0.5
    )


def _is_finely_sorted(series: Series) -> bool:
    """By a measurement, so that the strata are single rows."""
    return 2 * len(run_starts(series.strata)) > len(series.rows)


def _pvalues(signals: Signals, series: Series, columns: int) -> Floats:
    """For each column, by Bonferroni's rule over the members of one step, and over runs of 2, 8, 32… steps."""
    member_starts = run_starts(series.members)
    members = series.part(member_starts)
    sums = np.add.reduceat(centred_within(signals.values, run_starts(series.strata)), member_starts, axis=1)
    step_starts = run_starts(members.steps)
    found = []
    if 2 * len(step_starts) <= len(member_starts):
        found.append(dependence.excess_variance_pvalue(sums, step_starts, run_starts(members.strata)))
    sums = np.add.reduceat(sums, step_starts, axis=1)
    strata = run_starts(members.strata[step_starts])
    length = 2
    while length * _FEWEST_SUMS <= len(step_starts):
        units = np.union1d(np.arange(0, len(step_starts), length), strata)
        found.append(dependence.excess_variance_pvalue(sums, units, strata))
        length *= 4
    if not found:
        return np.ones(columns)
    return signals.least_by_column(len(found) * np.min(found, axis=0), columns)


def _clump_pvalues(rows: Floats, series: Series) -> Floats:
    """For each column, whether its rare values come together, as a coach party's agent does. No signal shows that."""
    member_starts = run_starts(series.members)
    steps = _numbered(series.steps[member_starts])
    units = steps if 2 * steps[-1] < len(steps) else steps // _CLUMP_ROWS
    if series.strata[0] != series.strata[-1] or units[-1] < _FEWEST_SUMS:
        return np.ones(rows.shape[1])
    return np.array([dependence.clumping_pvalue(column, units) for column in rows[member_starts].T])


def _local_columns(rows: Floats, signals: Signals, series: Series, is_suspect: Booleans) -> Booleans:
    found = np.zeros(len(is_suspect), bool)
    if not is_suspect.any():
        return found
    step_starts = run_starts(series.steps)
    if 2 * len(step_starts) <= len(run_starts(series.members)) and len(step_starts) >= _FEWEST_STEPS:
        means = Means.of(signals.values, step_starts)
        found[signals.owners[means.at(slice(1, None)).mostly_differ_from(means.at(slice(-1)))]] = True
    # A row that comes again and again is a draw that often. A Markov chain also moves by small steps in between.
    is_new = np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)] & np.r_[True, np.diff(series.members) > 0]
    strata = np.zeros(1, int) if _is_finely_sorted(series) else run_starts(series.strata[is_new])
    for place in np.flatnonzero(is_suspect & ~found).tolist():
        found[place] = dependence.is_locally_alike(rows[is_new, place], strata)
    return found & is_suspect


def _step_signals(field: Field, values: Floats, series: Series) -> dict[str, Floats]:
    """Summed over each step, with a variance of 1."""
    strata = np.zeros(1, int) if _is_finely_sorted(series) else run_starts(series.strata)
    starts = run_starts(series.steps)
    sums = {
        kind: np.add.reduceat(centred_within(each, strata), starts)
        for kind, each in dependence.signals(field, values).items()
    }
    return {kind: each / spread for kind, each in sums.items() if (spread := each.std()) > 1e-6}
