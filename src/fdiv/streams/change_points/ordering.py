"""One table as a series: its rows in the order of their time, less its bookkeeping, in units that stay whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers, renumbered
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv.tables.dependence import Means, RankScores, run_starts, sort_keys
from fdiv.tables.design.design import Design
from fdiv.tables.design.reading import Declared, Reading, read
from fdiv.tables.design.roles import is_name, is_switch
from fdiv.tables.design.series import FEWEST_STEPS, Series
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.names import Hint, hint
from fdiv.tables.meaning.missing import gaps
from fdiv.tables.typed import TypedRows
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Table

# Groups are brief if their rows' places spread by under this share of the spread of all.
_BRIEF = 0.2
# With so many times, each is a unit, whether or not its rows are alike. Fewer could show only a gross change.
_MANY_STEPS = 24
# How the rows of one time lie is judged in at most so many columns and rows.
_MOST_COLUMNS, _MOST_ROWS = 30, 100_000


class Units(NamedTuple):
    kind: str  # "row", "group" or "time"
    rows: Integers  # in time order, but with brief groups drawn together, and ties shuffled if they were sorted
    starts: Integers  # of each unit among those rows, and then their number
    may_cut: Booleans  # before each unit, and after the last


@dataclass(frozen=True, eq=False)
class Ordered:
    """Rows are numbered in time order."""

    table: Table
    positions: Integers  # of each row in the table as it was given
    typed: TypedRows  # the columns that are compared
    design: Design  # which names the groups and what was set aside
    time: Field | None
    times: Floats  # a row's number, if there is no time
    groups: Integers | None
    notices: Sequence[Notice]

    @classmethod
    def of(cls, table: Table, declared: Declared) -> "Ordered":
        positions = np.arange(len(table))
        reading = _read_halves(table, positions, declared)
        lone_date, doubts = _lone_date(reading, declared)
        if lone_date is not None:
            declared = declared._replace(time=lone_date)
            reading = _read_halves(table, positions, declared)
        time, times = _time(reading, declared, table)
        if (np.diff(times) < 0).any():
            positions = np.argsort(times, kind="stable")
            times = times[positions]
            # Counters and parts of the calendar show better in order.
            reading = _read_halves(table, positions, declared)
        table = table.rows(table.name, positions)
        for half, sample in zip(np.array_split(np.arange(len(table)), 2), reading.samples, strict=True):
            gaps(reading.schema, table.rows(table.name, half), sample)
        groups = renumbered(np.concatenate(reading.structure.groups)) if reading.structure.groups else None
        typed = TypedRows(reading.schema, reading.samples)
        notices = [*reading.schema.notices, *reading.notices, *doubts]
        return cls(table, positions, typed, reading.design, time, times, groups, notices)

    def units(self, rng: np.random.Generator) -> Units:
        count = len(self.times)
        groups = self.groups if self.groups is not None and _are_brief(self.groups) else None
        series = Series.of_times(self.times, groups, keeps_ties=True)
        rows, starts, kind = series.rows, run_starts(series.members), "row" if groups is None else "group"
        step_starts = run_starts(series.steps)
        if len(step_starts) < len(starts):
            if len(step_starts) >= _MANY_STEPS or self._do_steps_differ(series):
                starts, kind = step_starts, "time"
            elif groups is None and self._are_ties_sorted(series):
                rows = np.lexsort([rng.random(count), self.times])
        starts = np.append(starts, count)
        return Units(kind, rows, starts, np.isin(starts, np.append(step_starts, count)))

    def _some(self, rows: Integers) -> tuple[Sequence[Field], Floats]:
        places = slice(None, None, 1 + len(self.typed.fields) // _MOST_COLUMNS)
        return self.typed.fields[places], self.typed.take(rows)[:, places]

    def _do_steps_differ(self, series: Series) -> bool:
        """Whether most times differ from the one before, as days do, and not just those with a change."""
        some = slice(None, None, 1 + len(series.rows) // _MOST_ROWS)
        starts = run_starts(series.steps[some])
        if len(starts) < FEWEST_STEPS:
            return False
        means = Means.of(RankScores.of(*self._some(series.rows[some])).values, starts)
        return bool(means.at(slice(1, None)).mostly_differ_from(means.at(slice(-1))).any())

    def _are_ties_sorted(self, series: Series) -> bool:
        """If they are not, their order may be that in which they were made, and show their memory."""
        some = slice(None, None, 1 + len(series.rows) // _MOST_ROWS)
        return len(sort_keys(np.column_stack([series.steps[some], self._some(series.rows[some])[1]]))) > 1


def _read_halves(table: Table, rows: Integers, declared: Declared) -> Reading:
    """Bookkeeping is told by how two tables differ, and the halves of one serve as those."""
    halves = np.array_split(rows, 2)

    def halved(role: str, value: Any) -> Any:
        if value is None or is_name(value) or is_switch(value):
            return value
        given = as_table(value, role)
        if given.shape != (len(table), 1):
            raise InputError(f"{role} must name a column, or be one value for each of the {len(table):,} rows.")
        return [given.rows(role, half) for half in halves]

    declared = declared._replace(groups=halved("groups", declared.groups), time=halved("time", declared.time))
    return read([table.rows(table.name, half) for half in halves], declared)


def _lone_date(reading: Reading, declared: Declared) -> tuple[str | int | None, list[Notice]]:
    """The halves of a shuffled table cannot show that a date is the time, unless its name says so."""
    if declared.time is not None or reading.structure.times is not None or len(reading.schema.used) < 2:
        return None, []
    dates = [each for each in reading.schema.fields if each.kind == "date" and not (each.left_out or each.is_duration)]
    names = [each.name for each in dates if hint(each.name) is not Hint.BIRTH and each.name not in declared.keep]
    if not names:
        return None, []
    # A running number vouches for the order of the rows.
    if len(names) == 1 and not reading.structure.row_numbers and not any(reading.design.missing[names[0]]):
        sentence = (
            f"The rows were put in the order of column {names[0]!r}, the only date. If they were in order as they "
            f"came, pass {option('time', True)}."
        )
        return names[0], [Notice("unsure-time", sentence)]
    sentence = (
        f"The rows were taken as they come, which is not in the order of column {listing(names)}. If that says when "
        f"each was made, name it with {option('time')}."
    )
    return None, [Notice("unsure-time", sentence)]


def _time(reading: Reading, declared: Declared, table: Table) -> tuple[Field | None, Floats]:
    if reading.structure.times is None or is_switch(declared.time):
        return None, np.arange(float(len(table)))
    times = np.concatenate(reading.structure.times)
    if reading.design.time is True:
        column = as_table(declared.time, "time").columns[0]
        return Field("time", column.kind, origin=column.origin, is_duration=column.is_duration), times
    index = next(i for i, field in enumerate(reading.schema.fields) if field.name == reading.design.time)
    field = reading.schema.fields[index]
    if declared.time is not None:
        # These have been decoded, if they were numbers that spell dates.
        times = np.concatenate([sample.columns[index] for sample in reading.samples], dtype=float)
    return field.source or field, times


def _are_brief(groups: Integers) -> bool:
    """Whether they follow one another, as visits do. Groups that run side by side are alike all along the table."""
    places = np.arange(len(groups))
    means = np.bincount(groups, places) / np.bincount(groups)
    return bool(np.std(places - means[groups]) < _BRIEF * np.std(places))
