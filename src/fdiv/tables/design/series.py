"""A sample's rows in the order in which they were made, as far as that is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.tables import dependence
from fdiv.tables.dependence import run_starts
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample

# A time with fewer values than this only parts the rows roughly, and their own order says more.
FEWEST_STEPS = 8
# Dependence is looked for in at most so many columns, rows and cells, taken in stretches of so many rows.
_MOST_COLUMNS, _MOST_ROWS, _MOST_CELLS, _STRETCH = 100, 100_000, 400_000, 64


class Series(NamedTuple):
    """One sample's rows in order. Each label is constant along a run of them, and never falls."""

    rows: Integers
    members: Integers  # a row, or a group that is brief
    steps: Integers  # the members of one time
    strata: Integers  # the rows that agree in the columns by which the table is sorted
    keys: Sequence[int] = ()  # those columns

    @classmethod
    def of_times(cls, times: Floats, groups: Integers | None, keeps_ties: bool) -> "Series":
        if groups is None:
            rows = np.argsort(times, kind="stable")
            members: Integers = np.arange(len(rows))
        else:
            # A group takes its mean time's place in the order, and stays whole.
            times = (np.bincount(groups, times) / np.bincount(groups).clip(min=1))[groups]
            rows = np.lexsort([groups, times])
            members = numbered(groups[rows])
        steps = numbered(times[rows]) if keeps_ties else members
        return cls(rows, members, steps, np.zeros(len(rows), np.int8))

    @classmethod
    def of_file(cls, sample: Sample, columns: Sequence[int], other: Sample) -> "Series":
        """In the order of its rows, which may only have been sorted."""
        rows = np.arange(len(sample))
        some = sample.matrix(glance(len(sample), len(columns)), columns)
        keys = [columns[place] for place in dependence.sort_keys(some)]
        keys = keys or [
            index for place, index in enumerate(columns) if _is_stacked(some[:, place], other.columns[index])
        ]
        changes = np.zeros(len(sample), bool)
        for index in keys:
            changes[run_starts(np.nan_to_num(sample.columns[index], nan=np.inf))] = True
        return cls(rows, rows, rows, np.cumsum(changes), keys)

    def part(self, kept: Integers) -> "Series":
        return Series(self.rows[kept], self.members[kept], self.steps[kept], self.strata[kept], self.keys)

    @property
    def step_count(self) -> int:
        return int(self.steps[-1]) + 1

    @property
    def is_finely_sorted(self) -> bool:
        """By a measurement, so that the strata are single rows."""
        return 2 * len(run_starts(self.strata)) > len(self.rows)


def searched_columns(pair: Prepared) -> list[int]:
    return pair.schema.used[:: 1 + len(pair.fields) // _MOST_COLUMNS]


def has_enough_steps(times: Sequence[Floats]) -> bool:
    return any(len(np.unique(own[:: 1 + len(own) // _MOST_ROWS])) >= FEWEST_STEPS for own in times)


def numbered(labels: np.ndarray) -> Integers:
    """Runs of equal labels, from 0."""
    return np.cumsum(np.r_[False, labels[1:] != labels[:-1]])


def glance(rows: int, columns: int) -> Integers:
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
