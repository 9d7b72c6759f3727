"""Reads the dates in the names of files, partitions and batches, and the kind of period that they mark."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import unquote

from fdiv.tables.period import STEPS, Period

_YEAR = r"(?<!\d)(?P<year>(?:19|20)\d\d)"
_HOUR = r"(?:[-_T /]?(?P<hour>[01]\d|2[0-3])(?:[-_:]?[0-5]\d){0,2})?"
_PATTERNS = {
    "day": rf"{_YEAR}(?P<mark>[-_./]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d){_HOUR}(?!\d)",
    "week": rf"{_YEAR}[-_]?W(?P<week>\d\d)(?!\d)",
    "quarter": rf"{_YEAR}[-_]?Q(?P<quarter>[1-4])(?!\d)",
    "month": rf"{_YEAR}[-_./](?P<month>\d\d)(?![-_./]?\d)",
}
# Hive's folders, such as year=2024/month=1/day=31/hour=6, are as many as a date can be spread over.
_FOLDERS = 4
# Names mark a kind of period if their usual gap is within this share of its length. February is 10% short.
_NEAR = 0.15
# Fewer names show no usual gap.
_FEWEST_NAMES = 3


class Dated(NamedTuple):
    start: datetime
    every: str  # the shortest kind of period that it can name


def date_in(text: str) -> Dated | None:
    """The first one. Only forms that start with the year count, since the others can be read in two ways."""
    for every, pattern in _PATTERNS.items():
        for match in re.finditer(pattern, text, re.IGNORECASE | re.ASCII):
            parts = {key: int(value) for key, value in match.groupdict().items() if value and key != "mark"}
            with suppress(ValueError):
                return Dated(_start(parts), "hour" if "hour" in parts else every)
    return None


def date_of_file(path: Path) -> Dated | None:
    """In its own name, or else in those of the nearest folders."""
    names = [re.sub(r"^\w+=(\d)$", r"0\1", unquote(name)).rpartition("=")[2] for name in path.parts]
    tails = ("/".join(names[-depth:]) for depth in range(1, _FOLDERS + 2))
    return next(filter(None, map(date_in, tails)), None)


def periods_named(dates: Sequence[Dated | None], every: str | None) -> list[Period] | None:
    """A period of its own for each, or None if they do not mark periods. `every` is their kind, if it is known."""
    known = [each for each in dates if each]
    if not known or len(known) < len(dates):
        return None
    every = every or _usual_gap([each.start for each in known])
    if every is None or not all(is_within(each.every, every) for each in known):
        return None
    periods = [Period(each.start, every) for each in known]
    return periods if len(set(periods)) == len(periods) else None


def is_within(shorter: str, longer: str) -> bool:
    """Whether one kind of period is no longer than another."""
    return list(STEPS).index(shorter) <= list(STEPS).index(longer)


def _start(parts: dict[str, int]) -> datetime:
    if "week" in parts:
        return datetime.fromisocalendar(parts["year"], parts["week"], 1)
    month = 3 * parts["quarter"] - 2 if "quarter" in parts else parts["month"]
    return datetime(parts["year"], month, parts.get("day", 1), parts.get("hour", 0))


def _usual_gap(starts: Sequence[datetime]) -> str | None:
    if len(starts) < _FEWEST_NAMES:
        return None
    hours = median((later - earlier).total_seconds() / 3600 for earlier, later in pairwise(sorted(starts)))
    return next((every for every in STEPS if abs(hours / Period(starts[0], every).hours - 1) <= _NEAR), None)
