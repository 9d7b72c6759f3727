"""Finds the columns other than dates that only say in which order rows were made: a month, a step, a running number."""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.tables.bookkeeping import shapes
from fdiv.tables.bookkeeping.dates import RESTATES_TIME, TIME
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.meaning.column.identifiers import is_whole
from fdiv.tables.meaning.column.names import Hint, hint, may_name_a_measurement, words_in

COUNTER, SERIES = "counts the rows", "numbers the series"
# A shorter cycle, such as doses of 1 to 10 over and over, is likelier a plan of measurements than a count.
_SHORTEST_COUNT = 20
_GLANCE = 20_000


def set_aside_calendar(draft: Draft, times: Sequence[Floats]) -> None:
    """Beside a time, those that are named like a part of it and run along with it."""
    named = [index for index in _named(draft, Hint.TIME) if not shapes.is_constant(np.concatenate(draft.values(index)))]
    orders = [np.argsort(own[:_GLANCE], kind="stable") for own in times] if named else []
    for index in named:
        field = draft.fields[index]
        in_time = [own[order] for own, order in zip(draft.values(index), orders, strict=True)]
        is_steady = all(map(shapes.is_constant, in_time))
        if is_steady or any(shapes.is_in_order(own) or shapes.comes_in_runs(own) for own in in_time):
            is_doubtful = field.kind == "numeric" and words_in(field.name) == ("time",)
            draft.set_aside(index, RESTATES_TIME, "time" if is_doubtful else None)


def find_periods(draft: Draft, has_groups: bool) -> int | None:
    """Without a date, sets aside those that are named and act like a time. Returns one that orders the rows."""
    named = _named(draft, Hint.TIME)
    found = [index for index in named if _acts_like_time(draft.fields[index].name, draft.values(index), has_groups)]
    for index in found:
        draft.set_aside(index, TIME, "time" if _may_be_measured(draft, index, is_alone=len(found) == 1) else None)
    finest = max(found, key=lambda index: len(np.unique(shapes.spread_out(draft.values(index)[0]))), default=None)
    if finest is None:
        return None
    # One that starts again, as the day of the month does, orders the rows less well than the file does.
    is_text = draft.fields[finest].kind == "text"
    is_cyclic = any(
        shapes.sortedness(own) < 1 and (shapes.is_in_order(own) or (is_text and shapes.comes_in_runs(own)))
        for own in draft.values(finest)
    )
    return None if is_cyclic else finest


def set_aside_counters(draft: Draft) -> None:
    """Running numbers that have gaps or fractions or start again, and the numbers of the series that they count."""
    for index in _rising(draft):
        values = draft.values(index)
        if _counts_by_one(values):
            draft.set_aside(index, COUNTER)
        elif _counts_on(values):
            draft.set_aside(index, COUNTER, "identifier")
    for index in _named(draft, Hint.SERIES):
        if all(shapes.comes_in_runs(own) or shapes.is_constant(own) for own in draft.values(index)):
            draft.set_aside(index, SERIES)


def _rising(draft: Draft) -> list[int]:
    """The numbers that mostly rise or mostly fall in the first rows of x."""
    numeric = [index for index in draft.undecided if draft.fields[index].kind == "numeric"]
    if not numeric:
        return []
    first_rows = draft.samples[0].matrix(slice(2 * _SHORTEST_COUNT), numeric)
    rises = (first_rows[1:] > first_rows[:-1]).sum(axis=0) - (first_rows[1:] < first_rows[:-1]).sum(axis=0)
    return np.compress(np.abs(rises) >= _SHORTEST_COUNT - 1, numeric).tolist()


def _named(draft: Draft, wanted: Hint) -> list[int]:
    return [index for index in draft.undecided if hint(draft.fields[index].name) is wanted]


def _acts_like_time(name: str | int, values: Sequence[Floats], has_groups: bool) -> bool:
    is_in_order = any(shapes.is_in_order(own) or shapes.comes_in_runs(own) for own in values)
    if shapes.are_apart(values):
        return is_in_order or words_in(name) == ("year",) or not may_name_a_measurement(name)
    starts = [own.min(initial=np.inf) for own in map(shapes.spread_out, values)]
    # A patient's days since enrolment start from 0 in both samples, and so can be compared.
    if not is_in_order or (has_groups and starts[0] == starts[1]):
        return False
    ends = [own.max(initial=-np.inf) for own in map(shapes.spread_out, values)]
    if words_in(name) == ("year",) and starts[0] == starts[1] and ends[0] == ends[1]:
        return False
    return not may_name_a_measurement(name) or any(shapes.is_even(own) for own in values)


def _may_be_measured(draft: Draft, index: int, is_alone: bool) -> bool:
    """The table may have been sorted by it."""
    name, values = draft.fields[index].name, draft.values(index)
    if any(map(shapes.regular_step, values)):
        return False
    if shapes.are_apart(values):
        return may_name_a_measurement(name) and words_in(name) != ("year",)
    return is_alone


def _counts_by_one(values: Sequence[Floats]) -> bool:
    """In both samples, and always from the same number if it starts again."""
    for own in map(shapes.head, values):
        restarts = np.flatnonzero(np.diff(own) < 0) + 1
        if shapes.regular_step(own) != 1 or len(own) < _SHORTEST_COUNT * (len(restarts) + 1) or not is_whole(own):
            return False
        if len(np.unique(own[restarts])) > 1:
            return False
    return True


def _counts_on(values: Sequence[Floats]) -> bool:
    """Whether y's numbers go on from x's at the same steady pace."""
    steps = [np.diff(shapes.head(own) / 2) for own in values]
    if not all(len(own) >= _SHORTEST_COUNT and ((own > 0).all() or (own < 0).all()) for own in steps):
        return False
    paces = sorted(abs(float(own.mean())) for own in steps)
    is_steady = paces[1] < 1.5 * paces[0] and all(map(shapes.is_even, values))
    is_counted = all(shapes.regular_step(own) or is_whole(own) for own in values)
    return is_steady and is_counted and shapes.are_apart(values)
