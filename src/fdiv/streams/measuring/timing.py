"""Works out from their dates which periods some batches are, if nobody has said."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.period import STEPS, Period
from fdiv.tables.values.table import Table

# The mean length of each kind of period.
HOURS = {"hour": 1, "day": 24, "week": 168, "fortnight": 336, "month": 730.5, "quarter": 2191.5, "year": 8766}
# So large a share of a batch's rows, at either end, may be late or misdated.
_STRAYS = 0.05
# A batch is one period if it spans at most so many, and the usual gap between batches is at most so many.
_MOST_SPAN, _MOST_GAP = 1.05, 1.5
# A lone batch is taken for a period only if it spans this share of one. Office hours fill a third of a day.
_LEAST_SPAN = {"hour": 0.5, "day": 0.25}
_LEAST_SPAN_OF_DAYS = 0.55
# Years 1 to 9999, for which Python has dates, less room for a period's end.
_FIRST_DATE, _LAST_DATE = -62e9, 253e9


class Span(NamedTuple):
    """In seconds since 1970."""

    first: float
    middle: float
    last: float

    @property
    def hours(self) -> float:
        return (self.last - self.first) / 3600

    def period(self, every: str) -> Period:
        return Period.numbered(int(STEPS[every].numbers(np.array(self.middle))), every)


def dates_of(time: Field | None, table: Table) -> Floats:
    """NaN where a row has none that can be read."""
    if time is None or not table.matching(str(time.name)):
        return np.full(len(table), np.nan)
    try:
        seconds = time.typed(table.column(str(time.name)), table.name).astype(float)
    except InputError:
        # Counting the batch will say so.
        return np.full(len(table), np.nan)
    return np.where((seconds > _FIRST_DATE) & (seconds < _LAST_DATE), seconds, np.nan)


def span_of(time: Field | None, table: Table) -> Span | None:
    seconds = dates_of(time, table)
    seconds = seconds[~np.isnan(seconds)]
    return Span(*np.quantile(seconds, [_STRAYS, 0.5, 1 - _STRAYS], method="lower").tolist()) if len(seconds) else None


def periods_of(spans: Sequence[Span | None]) -> list[Period] | None:
    """None unless each batch is a period of its own, and most follow one another. They may come in any order."""
    known = [each for each in spans if each]
    if len(known) < len(spans):
        return None
    usual_hours = np.median([each.hours for each in known])
    for every, hours in HOURS.items():
        numbers = np.sort(STEPS[every].numbers(np.array([each.middle for each in known])))
        gaps = np.diff(numbers)
        # A few of a year's periods, drawn at random, lie further apart, but some are still neighbours.
        follow = np.quantile(gaps, 0.1) <= _MOST_GAP
        if usual_hours <= _MOST_SPAN * hours and gaps.all() and follow:
            return [each.period(every) for each in known]
    return None


def cadence_of(span: Span | None, finest: str) -> str | None:
    """The kind of period that a lone batch fills, if any."""
    if span is None:
        return None
    for every, hours in HOURS.items():
        if hours >= HOURS[finest] and STEPS[every].numbers(np.array([span.first, span.last])).std() == 0:
            fills = span.hours >= _LEAST_SPAN.get(every, _LEAST_SPAN_OF_DAYS) * hours
            return every if fills or every == finest else None
    return None


def in_order(periods: Sequence[Period | None]) -> bool:
    """Whether they have dates and nearly all come in their order, so that the calendar tells how far apart they lie."""
    numbers = [each.number for each in periods if each]
    return len(numbers) > max(1, len(periods) / 2) and bool(np.mean(np.diff(numbers) > 0) > 0.9)
