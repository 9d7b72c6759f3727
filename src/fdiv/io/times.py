"""Reads text as seconds, where it holds dates, times of day or durations."""

import re
from typing import Any

import numpy as np

from fdiv.io.table import Column

_DATE_LIKE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?(\b|T)|\d\d?([-/.])\d\d?\3(\d\d){1,2}\b"
    r"|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d\d|[A-Z][a-z]{2,8} \d\d?, \d{4}"
)
_NAMED_MONTHS = ("%d/%b/%y", "%d/%b/%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
# Day first, then month first. Two-digit years are tried first, or they would be read as years of antiquity.
_DATE_ORDERS = [(f"{order}/%y", f"{order}/%Y", "%Y/%m/%d", *_NAMED_MONTHS) for order in ("%d/%m", "%m/%d")]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z")
# Days, hours, minutes and seconds: as on a clock or from Python and pandas, and as in ISO 8601.
_CLOCK = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(?:(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?(?: ?(?P<half>[AaPp])[Mm])?)?")
_ISO_DURATION = re.compile(r"P(-?\d+)DT(\d+)H(\d+)M(\d+(?:\.\d+)?)S")


def time_column(name: str, cells: Any, expression: str, text: np.ndarray) -> Column | None:
    """`text` holds the values of `expression` in the DuckDB relation `cells`. None if they are no times."""
    words = text[np.not_equal(text, None)][:200].tolist()  # type: ignore[call-overload]
    if 2 * sum(bool(_DATE_LIKE.match(word)) for word in words) > len(words):
        return _dates(name, cells, expression, text, words[0])
    if np.isnan([_seconds(word) for word in words]).any():
        return None
    seconds = {word: _seconds(word) for word in set(text) - {None}}
    if stray := [word for word, value in seconds.items() if np.isnan(value)]:
        return Column(name, text, f"holds times, but also {min(stray)[:40]!r}. Correct that cell.")
    return Column(name, np.array([seconds.get(word, np.nan) for word in text]), is_date=True)


def _seconds(word: str) -> float:
    if not (match := _CLOCK.fullmatch(word) or _ISO_DURATION.fullmatch(word)):
        return np.nan
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[:4])
    if half := match.groupdict().get("half"):
        hours = hours % 12 + 12 * (half in "Pp")
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _dates(name: str, cells: Any, expression: str, text: np.ndarray, example: str) -> Column:
    present, readings = np.not_equal(text, None), []  # type: ignore[call-overload]
    for spellings in _DATE_ORDERS:
        formats = [day.replace("/", mark) + time for day in spellings for mark in "/.-" for time in _TIMES]
        # A cast to a plain TIMESTAMP would drop an offset such as +02:00 rather than apply it.
        parsed = f"coalesce(epoch(try_strptime({expression}, {formats})), epoch(TRY_CAST({expression} AS TIMESTAMPTZ)))"
        readings.append(np.ma.filled(cells.project(f"{parsed} AS s").fetchnumpy()["s"], np.nan))
    whole = [seconds for seconds in readings if not np.isnan(seconds[present]).any()]
    if not whole:
        row = np.flatnonzero(present & np.isnan(min(readings, key=lambda seconds: np.isnan(seconds).sum())))[0]
        fault = f"seems to hold dates, but {text[row][:40]!r} in data row {row + 1} cannot be read as one"
    elif not np.array_equal(whole[0], whole[-1], equal_nan=True):
        fault = f"holds dates such as {example!r}, in which the day or the month may come first"
    else:
        return Column(name, whole[0], is_date=True)
    return Column(name, text, f"{fault}. Write them as 2024-01-31, or leave the column out with --ignore.")
