"""Finds the date that says when each row was made, and counts the other dates from it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.tables.bookkeeping import shapes
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.meaning.column.aspects import DAY, YEAR, Era
from fdiv.tables.meaning.column.field import Since
from fdiv.tables.meaning.column.identifiers import is_whole
from fdiv.tables.meaning.column.names import Hint, hint, names_a_moment
from fdiv.tables.values.written import coded_dates

TIME, RESTATES_TIME = "says when each row was made", "restates the time"
# An export covers days or months. Dates that spread over more than this are likelier to describe what a row is about.
_BRIEF = 2 * YEAR
# The smallest number that spells a date is 18500101.
_SMALLEST_CODE = 1.8e7
# A date follows the time if their correlation within the samples is so many standard errors above 0.
_CLEARLY = 3.0


class _Candidate(NamedTuple):
    """The greatest is the likeliest to be the time."""

    sortedness: float
    is_named: bool
    levels: int
    earliness: float
    column: int
    is_doubtful: bool


def decode_dates(draft: Draft, declared: int | None) -> None:
    """Turns the columns of numbers that are dates into dates. `declared` is known to be the time."""
    numeric = [index for index in (*draft.undecided, declared) if index is not None]
    numeric = [index for index in numeric if draft.fields[index].kind == "numeric"]
    if not numeric:
        return
    first_rows = np.vstack([sample.matrix(slice(32), numeric) for sample in draft.samples])
    for index, first in zip(numeric, first_rows.T, strict=True):
        field = draft.fields[index]
        if (first + field.origin < _SMALLEST_CODE).all():
            continue
        values = [own.astype(float) + field.origin for own in draft.values(index)]
        if encoding := _encoding(field.name, values, index == declared):
            dated = replace(field, kind="date", encoding=encoding, origin=0, near_ties=None)
            draft.redefine(index, dated, [coded_dates.decoded(own, encoding) for own in values])


def find_time(draft: Draft) -> int | None:
    """Sets aside the likeliest of the dates, if any may be the time."""
    candidates = [each for index in _dates(draft) if (each := _candidate(draft, index))]
    if not candidates:
        return None
    best = max(candidates)
    draft.set_aside(best.column, TIME, "time" if best.is_doubtful else None)
    return best.column


def sound_times(pair: Sequence[Floats]) -> list[Floats]:
    """With NaN for stand-ins such as 1970-01-01, and for a value to which the column has collapsed."""
    pair = [np.where(np.isfinite(own), own, np.nan) for own in pair]
    if (stand_ins := shapes.overused(pair, may_tie=True)).size:
        pair = [np.where(np.isin(own, stand_ins), np.nan, own) for own in pair]
    pooled = np.concatenate(pair)
    eras = Era.of_dates(pooled)
    if not eras.borders.size:
        return list(pair)
    main = np.bincount(eras.borders.searchsorted(np.unique(shapes.spread_out(pooled)))).argmax()
    return [np.where(eras.borders.searchsorted(own) == main, own, np.nan) for own in pair]


def relate_to_time(draft: Draft, time: int, times: Sequence[Floats]) -> None:
    """Another date may only restate the time. One that moves with it is counted from it."""
    for index in _dates(draft):
        dates = draft.values(index)
        if _names_periods(dates, times):
            draft.set_aside(index, RESTATES_TIME)
        elif _moves_with(dates, times):
            counts_days = not any((shapes.spread_out(own) % DAY).any() for own in dates)
            since = Since(time, draft.fields[time], counts_days)
            offsets = _offsets(dates, [since.start(own) for own in times])
            draft.redefine(index, replace(draft.fields[index], is_duration=True, since=since), offsets)


def set_aside_rescaled(draft: Draft, times: Sequence[Floats]) -> None:
    for index in draft.undecided:
        if draft.fields[index].kind == "numeric" and _is_rescaled(draft.values(index), times):
            draft.set_aside(index, RESTATES_TIME)


def _dates(draft: Draft) -> list[int]:
    return [i for i in draft.undecided if draft.fields[i].kind == "date" and not draft.fields[i].is_duration]


def _encoding(name: str | int, values: Sequence[Floats], is_declared: bool) -> str | None:
    """One sample may be broken, so the other decides."""
    if not is_declared and hint(name) in (Hint.PERSON, Hint.ID, Hint.ATTRIBUTE):
        return None
    for own in values:
        some = shapes.spread_out(own)
        if (encoding := coded_dates.encoding_of(some)) is None:
            continue
        if is_declared or names_a_moment(name):
            return encoding
        if not coded_dates.is_unix(encoding):
            # A running number can pass through a month's worth of dates, but goes on to the 32nd.
            return encoding if np.isfinite(coded_dates.decoded(some, encoding)).mean() > 0.99 else None
        # An amount of that size would not stay within a few per cent.
        if 60 < _span(coded_dates.decoded(some, encoding)) < _BRIEF and (shapes.is_in_order(own) or is_whole(some)):
            return encoding
    return None


def is_brief(seconds: Floats) -> bool:
    return _span(seconds) < _BRIEF


def _span(seconds: Floats) -> float:
    some = shapes.spread_out(seconds)
    return float(np.ptp(np.quantile(some, [0.05, 0.95]))) if len(some) else 0.0


def _candidate(draft: Draft, index: int) -> _Candidate | None:
    field, dates = draft.fields[index], draft.values(index)
    if hint(field.name) is Hint.BIRTH:
        return None
    pooled = np.concatenate([shapes.spread_out(own) for own in dates])
    is_named = hint(field.name) is Hint.TIME
    is_in_order = any(map(shapes.is_in_order, dates))
    are_brief = all(map(is_brief, dates))
    has_clock = bool((pooled % DAY != 0).mean() > 0.5) and not (field.encoding and not names_a_moment(field.name))
    if not (is_named or is_in_order or (shapes.are_apart(dates) and (has_clock or are_brief))):
        return None
    is_settled = is_named or has_clock or (is_in_order and (are_brief or any(map(shapes.regular_step, dates))))
    sortedness = round(max(map(shapes.sortedness, dates)), 2)
    levels = max(len(np.unique(shapes.spread_out(own))) for own in dates)
    # Of two timestamps that both never repeat, the earlier is the row's own.
    return _Candidate(sortedness, is_named, levels.bit_length(), -float(np.median(pooled)), index, not is_settled)


def _known(values: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Some of the rows that have both."""
    some = slice(None, None, 1 + len(values) // 20_000)
    both = np.isfinite(values[some]) & np.isfinite(times[some])
    return values[some][both].astype(float), times[some][both]


def _names_periods(dates: Sequence[Floats], times: Sequence[Floats]) -> bool:
    """Whether it is the day or the month that the time falls in, or the day on which each table was exported."""
    known = [_known(*each) for each in zip(dates, times, strict=True)]
    pooled_dates, pooled_times = map(np.concatenate, zip(*known, strict=True))
    if len(levels := np.unique(pooled_dates)) < 2:
        return False
    if all(map(shapes.is_constant, dates)):
        return bool(np.ptp([np.median(own) for _, own in known if len(own)]) > 0) and shapes.are_apart(times)
    # Months differ in length, and a change of the clocks lengthens a day.
    longest_period = 1.11 * float(np.diff(levels).min())
    rises_with_time = (np.diff(pooled_dates[np.lexsort([pooled_dates, pooled_times])]) >= 0).all()
    return bool(rises_with_time and np.ptp(pooled_dates - pooled_times) <= longest_period)


def _moves_with(dates: Sequence[Floats], times: Sequence[Floats]) -> bool:
    """Within the samples, as a day of shipping does; or from one to the other, as births do if ages stay alike."""
    known = [each for pair in zip(dates, times, strict=True) if len((each := _known(*pair))[0]) > 1]
    for own_dates, own_times in known:
        if np.ptp(own_dates) and np.ptp(own_times):
            ranks = [np.sort(each).searchsorted(each) for each in (own_dates, own_times)]
            if np.corrcoef(ranks[0], ranks[1])[0, 1] * np.sqrt(len(own_dates)) > _CLEARLY:
                return True
    if len(known) < 2:
        return False
    date_shift, time_shift = np.subtract(*(np.mean(each, axis=1) for each in known))
    return bool(abs(date_shift - time_shift) < abs(date_shift) / 2)


def _offsets(dates: Sequence[Floats], times: Sequence[Floats]) -> list[Floats]:
    """A row whose time is broken borrows another row's offset, so that the fault is laid to the time alone."""
    offsets: list[Floats] = [own - since for own, since in zip(dates, times, strict=True)]
    known = np.concatenate([own[np.isfinite(own)] for own in offsets])
    rng = np.random.default_rng(len(known))
    for own, date, since in zip(offsets, dates, times, strict=True):
        lacking = np.isnan(since) & ~np.isnan(date)
        own[lacking] = rng.choice(known, np.count_nonzero(lacking))
    return offsets


def _is_rescaled(values: Sequence[Floats], times: Sequence[Floats]) -> bool:
    """Whether one straight line gives it from the time in both samples, as with 2016.5 or the seconds elapsed."""
    known = [_known(own[:2000], since[:2000]) for own, since in zip(values, times, strict=True)]
    numbers, seconds = map(np.concatenate, zip(*known, strict=True))
    if len(np.unique(seconds)) < 5 or not 0 < np.ptp(numbers / 2) < 1e100:
        return False
    within = max(float(own.std()) for _, own in known if len(own))
    fitted = np.polynomial.Polynomial.fit(numbers, seconds, 1)(numbers)
    # Leap years bend a decimal year by a day.
    return bool(np.std(fitted - seconds) < 0.05 * within) and abs(np.corrcoef(numbers, seconds)[0, 1]) > 0.9999
