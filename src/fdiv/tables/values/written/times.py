"""Reads text as seconds, where it holds dates, times of day or durations."""

import datetime
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.arrays import Floats

# Not the calendar module's, which follow the locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = "(?P<month>(?:" + "|".join(name[:3] for name in _MONTHS) + r")[a-z]*)\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = r"(?P<hour>\d+):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?(?: ?(?P<half>[ap])\.?m\.?)?"
_ZONE = r" ?(?P<zone>[a-z][a-z_/]*)?(?P<offset>[-+]\d\d?(?::?\d\d)?)?"
# Of the groups `first` and `next`, either may be the day and the other the month.
_CALENDAR_DAYS = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",  # 2024-01-31
    r"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark)" + _YEAR,  # 31/1/24
    r"(?=\d\d\.\d\d\.|.*\.\d{4})(?P<first>\d\d?)\.(?P<next>\d\d?)\." + _YEAR,  # 31.01.24, but not the version 1.2.10
    rf"{_DAY}[-/. ]?{_MONTH}[-/., ]*{_YEAR}",  # 31 Jan 2024
    rf"{_MONTH}[-/ ]+{_DAY}[-/, ]+{_YEAR}",  # January 31, 2024
    rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",  # 2024-Jan-31
)
_DAYS_AND_TIMES = (
    *(rf"{day}(?:(?:T|:|,? +| at ){_TIME}{_ZONE})?" for day in _CALENDAR_DAYS),
    rf"{_MONTH} +{_DAY} {_TIME}{_ZONE} (?P<year>\d{{4}})",  # Jan 31 12:00:00 UTC 2024
)
_DATES = [re.compile(_WEEKDAY + pattern, re.IGNORECASE | re.ASCII) for pattern in _DAYS_AND_TIMES]
# Durations as on a clock or from Python and pandas, and as in ISO 8601.
_DURATIONS = (
    re.compile(rf"(?=.)(?:(?P<days>-?\d+) days?,? ?\+?)?(?:{_TIME})?", re.IGNORECASE | re.ASCII),
    re.compile(
        r"(?P<minus>-)?P(?:(?P<days>-?\d+)D)?T(?=\d)"
        r"(?:(?P<hour>\d+)H)?(?:(?P<minute>\d+)M)?(?:(?P<second>\d+(?:\.\d+)?)S)?"
    ),
)
_ISO_ZONE = re.compile(r"(?:\dZ|(?:^|\d)(?P<offset>[-+]\d\d(?::?\d\d)?))$")
# Hours east of UTC. Names with several meanings, such as BST, CST and IST, are left out, and so refused.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11}
# So many first words show whether a column holds times, which saves trying the rest.
_HEAD = 200
# No date is so long, so longer text is spared the patterns.
_TOO_LONG = 80
# Of codes such as 25:99, two in five cannot be on a clock. Of mistyped times, far fewer than this share.
_MISTYPED_SHARE = 0.1


def seconds(times: np.ndarray) -> Floats:
    """NumPy's dates since 1970, or its durations."""
    if times.dtype.kind == "M":
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    # Months and years vary in length, so NumPy does not divide them. It casts them, at their mean length.
    is_calendar = np.datetime_data(times.dtype)[0] in ("M", "Y")
    return (times.astype("timedelta64[s]") if is_calendar else times) / np.timedelta64(1, "s")


def iso_seconds(cells: Any) -> Floats | None:
    """The quick way, for an Arrow array that is all ISO 8601."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            cells[:_HEAD].cast(kind)
            return seconds(cells.cast(kind).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:
            continue
    return None


def written_offsets(cells: Any, instants: Floats) -> Floats | None:
    """The seconds east of UTC in each cell of an Arrow array of dates. None if the first date has no zone."""
    first = int(np.isnan(instants).argmin())
    if not _names_zone(cells[first].as_py() or ""):
        return None
    # In ISO 8601 the last six letters settle it, and they take few values.
    endings = pc.utf8_slice_codeunits(cells, -len("+09:00"))
    distinct = pc.unique(endings).drop_null()
    found = [_ISO_ZONE.search(ending) for ending in distinct.to_pylist()]
    if all(found):
        hours = [_hours_east("Z", match["offset"] or "", 0) for match in found if match]
        codes = pc.index_in(endings, distinct).fill_null(len(hours)).to_numpy()
        return 3600 * np.array([*hours, np.nan], np.float32)[codes]
    return np.array(list(map(_offset, cells.to_pylist(), instants.tolist())), np.float32)


def _names_zone(word: str) -> bool:
    parts = _parts(word) or {}
    return bool(parts.get("zone") or parts.get("offset") or re.search(r"T\d\d(Z|[-+][\d:]+)$", word))


def _offset(word: str | None, instant: float) -> float:
    parts = _parts(word or "") or {}
    if not (parts.get("zone") or parts.get("offset")):
        return np.nan
    name = parts["zone"] or "Z"
    # A named zone is asked by the local time, which the first answer gives.
    hours = _hours_east(name, parts["offset"] or "", instant)
    return 3600 * _hours_east(name, parts["offset"] or "", instant + 3600 * hours)


def look_like_times(words: Sequence[str]) -> bool:
    """Whether most are written as dates or times, and few of those could be on no clock."""
    found = [parts for word in words[:_HEAD] if (parts := _parts(word))]
    impossible = sum("year" not in parts and not _is_on_clock(parts) for parts in found)
    return 2 * len(found) > len(words[:_HEAD]) and impossible <= _MISTYPED_SHARE * len(found)


def is_duration(word: str) -> bool:
    """Or a time of day, rather than a date."""
    parts = _parts(word)
    return parts is not None and "year" not in parts


def time_readings(words: Sequence[str]) -> dict[str, Floats]:
    """Each word's seconds if the day comes first, and if the month does. NaN where it cannot be read so."""
    both = np.array([_readings(word) for word in words])
    return {"day": both[:, 0], "month": both[:, 1]}


def why_unreadable(word: str) -> str:
    zone = (_parts(word) or {}).get("zone")
    if zone and zone.upper() not in _ZONES:
        return f"has the time zone {zone!r}, which is unknown or has several meanings. Write offsets such as +01:00"
    return "cannot be read as one. Write them as 2024-01-31"


@lru_cache(maxsize=2**12)
def _parts(word: str) -> dict[str, Any] | None:
    if len(word) >= _TOO_LONG or not re.search(r"\d.*\d|\d day|PT\d", word):
        return None
    matches = (pattern.fullmatch(word) for pattern in (*_DATES, *_DURATIONS))
    return next((match.groupdict() for match in matches if match), None)


def _clock(parts: dict[str, Any]) -> list[float]:
    return [float((parts[key] or "0").replace(",", ".")) for key in ("hour", "minute", "second")]


def _is_on_clock(parts: dict[str, Any]) -> bool:
    """A duration may have any number of hours, and in ISO 8601 of minutes too. 23:59:60 is a leap second."""
    is_iso_duration = "half" not in parts
    if is_iso_duration:
        return True
    hour, minute, second = _clock(parts)
    if (parts["half"] and hour > 12) or ("year" in parts and hour > 24):
        return False
    return minute < 60 and second < 61


def _readings(word: str) -> tuple[float, float]:
    """With the day first, and with the month first."""
    parts = _parts(word)
    if parts is None or not _is_on_clock(parts):
        return np.nan, np.nan
    hour, minute, second = _clock(parts)
    if parts.get("half"):
        hour = hour % 12 + (12 if parts["half"] in "Pp" else 0)
    clock = (hour * 60 + minute) * 60 + second
    if "year" not in parts:
        length = 86_400 * float(parts["days"] or 0) + clock
        signed = -length if parts.get("minus") else length
        return signed, signed

    def utc(month: str, day: str) -> float:
        local = _midnight(parts["year"], month, day) + clock
        return local - 3600 * _hours_east(parts["zone"] or "Z", parts["offset"] or "", local)

    if "first" not in parts:
        moment = utc(parts["month"], parts["day"])
        return moment, moment
    return utc(parts["next"], parts["first"]), utc(parts["first"], parts["next"])


def _hours_east(zone: str, offset: str, local: float) -> float:
    if "/" in zone:
        try:
            then = datetime.datetime(1970, 1, 1, tzinfo=ZoneInfo(zone + offset)) + datetime.timedelta(seconds=local)
        except (KeyError, OSError, OverflowError, ValueError):
            return np.nan
        return (then.utcoffset() or datetime.timedelta()).total_seconds() / 3600
    if not offset:
        return _ZONES.get(zone.upper(), np.nan)
    # EST+5 is west to POSIX, and east to everyone else.
    if zone.upper() not in ("Z", "UTC", "GMT"):
        return np.nan
    digits = offset[1:].replace(":", "")
    hours = int(digits) if len(digits) <= 2 else int(digits[:-2]) + int(digits[-2:]) / 60
    return -hours if offset[0] == "-" else hours


@lru_cache(maxsize=2**16)
def _midnight(year: str, month: str, day: str) -> float:
    try:
        date = datetime.date(_full_year(year), _month_number(month), int(day))
    except ValueError:
        return np.nan
    return (date - datetime.date(1970, 1, 1)).total_seconds()


def _full_year(year: str) -> int:
    """Two digits are read by POSIX's rule."""
    if len(year) == 4:
        return int(year)
    return int(year) + (2000 if int(year) < 69 else 1900)


def _month_number(month: str) -> int:
    """0 if it is no month's name."""
    if month.isdigit():
        return int(month)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(month.lower())), 0)
