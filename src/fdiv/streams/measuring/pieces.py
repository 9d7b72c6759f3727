"""Cuts one table into pieces, and joins those into periods once a batch has shown how long a period is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.layout.parting import Parting
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.timing import HOURS, dates_of
from fdiv.streams.measuring.watch import Watch
from fdiv.tables.dependence import sort_keys
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import is_name, roles_of
from fdiv.tables.meaning.column.aspects import DAY
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.period import STEPS, Period
from fdiv.tables.values.table import Table

# It takes so many periods, of so many rows, to see how much they vary.
FEWEST_PERIODS, _PIECE_ROWS = 4, 10
# A table is cut into at most so many pieces, for speed; by the calendar, three years of days or six weeks of hours.
_MOST_PIECES, _MOST_DATED = 200, 1100
# And into so many to find the columns that mark periods.
_ROUGH_PERIODS = 20
# So many rows show whether a table is sorted.
_ORDER_ROWS = 10_000
# This share of dates, at either end, may be stand-ins such as 1970, which lie over as far again from the rest.
_STRAYS = 0.01
# A period is whole if it has this share of the usual pieces. The shortest month lacks a tenth of the longest.
_WHOLE = 0.9


class Piece(NamedTuple):
    period: Period | None
    counts: Counts


@dataclass(frozen=True, eq=False)
class Cutter:
    parting: Parting  # gives each row a key
    borders: Floats  # between the pieces' keys; or the first and last date that is no stray
    every: str | None = None

    def numbers(self, table: Table) -> Floats:
        """Each row's piece, or NaN."""
        keys = self.parting.keys(table)
        if self.every is None:
            return self.borders.searchsorted(keys, "right").astype(float)
        numbers = STEPS[self.every].numbers(keys.clip(*self.borders))
        return np.where((self.borders[0] <= keys) & (keys <= self.borders[1]), numbers, np.nan)

    def period(self, number: int) -> Period | None:
        return None if self.every is None else Period.numbered(number, self.every)


def rough_periods(sample: Table, declared: Declared) -> Integers:
    """Each row's period among a few, before it is known what the columns mean."""
    keys = _parting(sample, declared, None).keys(sample)
    count = min(_ROUGH_PERIODS, len(sample) // _PIECE_ROWS)
    return np.unique(np.sort(keys).searchsorted(keys) * count // len(keys), return_inverse=True)[1]


def cutter_of(watch: Watch, sample: Table, rows: int, declared: Declared) -> Cutter:
    """For a table of so many rows."""
    parting = _parting(sample, declared, watch.time)
    keys = parting.keys(sample)
    if parting.by == "time" and watch.time is not None:
        dates = dates_of(watch.time, sample)
        first, last = np.nanquantile(dates, [_STRAYS, 1 - _STRAYS])
        ends = np.array([2 * first - last - DAY, 2 * last - first + DAY])
        for every in ("hour", "day", "month") if np.nanmax(dates % DAY) else ("day", "month"):
            pieces = len(np.unique(STEPS[every].numbers(keys.clip(*ends))))
            if FEWEST_PERIODS <= pieces <= _MOST_DATED and (every != "hour" or _PIECE_ROWS * pieces <= rows):
                return Cutter(parting, ends, every)
    count = min(_MOST_PIECES, rows // _PIECE_ROWS)
    return Cutter(parting, np.unique(np.sort(keys)[np.arange(1, count) * len(keys) // count]))


def by_calendar(pieces: Sequence[Piece], every: str) -> list[Piece] | None:
    """None if they are not dated finely enough, or make too few. An unfinished first or last period is left out."""
    found: dict[Period, list[Counts]] = {}
    for period, counts in pieces:
        if period is None or HOURS[period.every] > HOURS[every]:
            return None
        found.setdefault(Period(period.start, every), []).append(counts)
    usual = np.median([len(each) for each in found.values()])
    for end in {min(found, key=lambda each: each.start), max(found, key=lambda each: each.start)}:
        if len(found[end]) < _WHOLE * usual:
            del found[end]
    joined = [Piece(period, reduce(add, counts)) for period, counts in found.items()]
    return joined if len(joined) >= FEWEST_PERIODS else None


def by_rows(pieces: Sequence[Piece], rows: int, fewest: int) -> list[Piece]:
    """Of about so many rows each, but at least `fewest` if there are as many pieces. Shorter ones only vary more."""
    total = sum(piece.counts.rows for piece in pieces)
    count = min(len(pieces), max(fewest, math.ceil(total / max(1, rows))))
    borders = np.arange(count + 1) * len(pieces) // count
    return [Piece(None, reduce(add, (each.counts for each in pieces[a:b]))) for a, b in pairwise(borders.tolist())]


def _parting(sample: Table, declared: Declared, found_time: Field | None) -> Parting:
    # This refuses a time that is text, or has gaps.
    roles_of([sample], groups=declared.groups, time=declared.time)
    if found_time is not None:
        return Parting("time", 0, found_time)
    if is_name(declared.time):
        column = sample.column(str(declared.time))
        return Parting("time", 0, Field(column.name, column.kind, origin=column.origin, date_order="day"))
    if is_name(declared.groups):
        column = sample.column(str(declared.groups))
        return Parting("groups", 0, Field(column.name, column.kind))
    columns = [each for each in sample.columns if not each.holds_lists]
    keys = sort_keys(np.column_stack([each.values[:: 1 + len(sample) // _ORDER_ROWS] for each in columns]))
    # The pieces of a sorted table would differ so much that no batch could raise an alarm.
    is_sorted = bool(keys) and columns[keys[0]].kind != "date" and declared.time is not True
    return Parting("rows" if is_sorted else "order", 0)
