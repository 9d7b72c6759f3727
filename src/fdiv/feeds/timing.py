"""Finds the columns that say when each row was made, and reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import normalize_name
from fdiv.feeds.clock import SLOT
from fdiv.io.formats.columnar import INDEX_NAME
from fdiv.io.options import PANDAS_INDEX
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.names import Hint, hint, names_a_moment
from fdiv.tables.period import STEPS
from fdiv.tables.values.table import Column, Table
from fdiv.tables.values.written import coded_dates

# What people call an index that has no name.
INDEX_WORDS = ("index", "", "0", normalize_name(PANDAS_INDEX))
# A date in several columns, as the partitions of a folder often have it.
DATE_PARTS = ("year", "month", "day", "hour")
# Two columns are one time if they put this share of the rows in the same period; one is in order if so many rise.
_NEARLY_ALL = 0.99
# Years 1 to 9999, which are all that Python's dates can hold.
_CALENDAR = (-6.2e10, 2.5e11)


class Moments(NamedTuple):
    """Seconds since 1970, with NaN for none. They are local times if there is neither a zone nor offsets."""

    seconds: Floats
    zone: str | None = None
    offsets: Floats | None = None


@dataclass(frozen=True)
class Timing:
    columns: tuple[str, ...]  # one; or the first few of DATE_PARTS
    date_order: str | None = None  # for dates such as 01/02/2024, whether the "day" or the "month" comes first

    def read(self, table: Table) -> Moments:
        columns = [table.column(name) for name in self.columns]
        if len(columns) > 1:
            return Moments(_of_parts(columns))
        (column,) = columns
        if column.is_empty:
            return Moments(column.values.astype(float))
        if column.fault or (column.kind == "date" and not column.is_duration):
            seconds = Field(column.name, "date", date_order=self.date_order).typed(column, table.name)
            return Moments(_in_calendar(seconds), column.zone, column.offsets)
        if encoding := _encoding(column):
            seconds = coded_dates.decoded(column.values.astype(float) + column.origin, encoding)
            return Moments(_in_calendar(seconds), "UTC" if coded_dates.is_unix(encoding) else None)
        holds = {"numeric": "plain numbers", "text": "text", "date": "times of day or durations"}[column.kind]
        raise InputError(
            f"{option('every')} needs dates, but column {column.name!r} of {table.name} holds {holds}. "
            f"Use {option('rows', ...)} or {option('batch', ...)}."
        )


@dataclass(frozen=True, eq=False)
class Tally:
    """A table's times, by the quarter of an hour and the offset. It is small however many rows there are."""

    first: Floats  # the earliest time in each, in order
    last: Floats
    offsets: Floats  # NaN where none was written
    rows: Integers

    @classmethod
    def of(cls, moments: Moments) -> "Tally":
        is_known = ~np.isnan(moments.seconds)
        seconds = moments.seconds[is_known]
        offsets = np.full(len(seconds), np.nan) if moments.offsets is None else moments.offsets[is_known]
        return cls(seconds, seconds, offsets.astype(float), np.ones(len(seconds), int))._merged()

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(np.append, vars(self).values(), vars(other).values()))._merged()

    def _merged(self) -> "Tally":
        slots, offsets = self.first // SLOT, np.nan_to_num(self.offsets, nan=-1)
        order = np.lexsort([offsets, slots])
        is_new = (np.diff(slots[order], prepend=np.nan) != 0) | (np.diff(offsets[order], prepend=np.nan) != 0)
        starts = np.flatnonzero(is_new)
        return Tally(
            np.minimum.reduceat(self.first[order], starts),
            np.maximum.reduceat(self.last[order], starts),
            self.offsets[order][starts],
            np.add.reduceat(self.rows[order], starts),
        )


def indexes(table: Table) -> list[str]:
    return [column.name for column in table.columns if INDEX_NAME.fullmatch(column.name)]


def named_time(table: Table, name: str) -> str:
    """The table's own name for it."""
    means_index = normalize_name(name) in INDEX_WORDS or INDEX_NAME.fullmatch(name)
    if means_index and not table.matching(name) and (found := indexes(table)):
        return found[0]
    return table.column(name).name


def find_time(table: Table, every: str) -> tuple[str, ...]:
    """The columns of the time, or none. Dates that could each be it, and that cut the rows differently, are refused."""
    dates = {column.name: _seconds(column) for column in table.columns if _may_be_time(column)}
    in_order = [name for name, seconds in dates.items() if _is_in_order(seconds)]
    named_as_time = [name for name in dates if hint(name) is Hint.TIME]
    for likelier in (indexes(table), in_order, named_as_time):
        if _cut_alike(list(dates.values()), every):
            break
        dates = {name: seconds for name, seconds in dates.items() if name in likelier} or dates
    if not _cut_alike(list(dates.values()), every):
        raise InputError(
            f"{table.name} has dates in {listing(dates)}. Say which is each row's time with {option('time', ...)}."
        )
    if dates:
        # The finest shows best where an export ends.
        return (max(dates, key=lambda name: len(np.unique(dates[name]))),)
    return date_parts([column.name for column in table.columns if column.kind == "numeric"])


def date_parts(names: Sequence[str]) -> tuple[str, ...]:
    """Those that spell a date between them, from the year down to the month at least."""
    by_meaning = {normalize_name(name): name for name in names}
    found = []
    for part in DATE_PARTS:
        if part not in by_meaning:
            break
        found.append(by_meaning[part])
    return tuple(found) if len(found) > 1 else ()


def _of_parts(columns: Sequence[Column]) -> Floats:
    if faulty := [column.name for column in columns if column.kind != "numeric"]:
        raise InputError(f"Column {faulty[0]!r} is a part of the date, but does not hold numbers.")
    year, month, *finer = (column.values.astype(float) for column in columns)
    day = finer[0] if finer else 1
    hour = finer[1] if len(finer) > 1 else 0
    return coded_dates.decoded(10_000 * year + 100 * month + day, "yyyymmdd") + 3600 * hour


def _in_calendar(seconds: Floats) -> Floats:
    return np.where((seconds > _CALENDAR[0]) & (seconds < _CALENDAR[1]), seconds, np.nan)


def _encoding(column: Column) -> str | None:
    if column.kind != "numeric" or column.fault:
        return None
    values = column.values.astype(float) + column.origin
    return coded_dates.encoding_of(values[np.isfinite(values)])


def _seconds(column: Column) -> Floats:
    encoding = _encoding(column)
    return coded_dates.decoded(column.values.astype(float) + column.origin, encoding) if encoding else column.values


def _may_be_time(column: Column) -> bool:
    meaning = hint(column.name)
    if meaning is Hint.BIRTH or column.vector:
        return False
    if column.kind == "date":
        return not column.is_duration
    if not (encoding := _encoding(column)):
        return False
    if names_a_moment(column.name) or INDEX_NAME.fullmatch(column.name):
        return True
    # Ids and amounts reach the size of Unix times too.
    return meaning is Hint.NONE and (not coded_dates.is_unix(encoding) or _is_in_order(_seconds(column)))


def _is_in_order(seconds: Floats) -> bool:
    steps = np.diff(seconds)
    return bool(max((steps >= 0).sum(), (steps <= 0).sum()) >= _NEARLY_ALL * len(steps))


def _cut_alike(dates: Sequence[Floats], every: str) -> bool:
    numbers = [STEPS[every].numbers(np.nan_to_num(seconds)) for seconds in dates]
    return all(np.mean(each == numbers[0]) >= _NEARLY_ALL for each in numbers[1:])
