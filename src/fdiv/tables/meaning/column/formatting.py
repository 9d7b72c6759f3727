"""A column's typed values as its user would write them."""

import datetime
import math
from collections.abc import Mapping
from typing import Any

from fdiv._core.arrays import Integers
from fdiv._core.text import duration_unit, shortened
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.values.table import Column

# The seconds from 1970 to the start of year 1 and to the end of 9999, between which Python has dates.
_FIRST_DATE, _LAST_DATE = -62_135_596_800, 253_402_300_799
# With so many digits, a value is meant exactly, as a postal code is.
EXACT = 12


def format_value(field: Field, value: float, digits: int = 4) -> str:
    if field.kind == "text" or value in field.spellings:
        word = field.words[int(value)] if field.words else field.spellings[value]
        return f"‘{shortened(word, 40)}’"
    if field.origin:
        return str(field.origin + round(value))
    if field.kind == "date":
        return _format_time(field, value, digits)
    text = f"{value:.{digits}g}"
    if 1e3 <= abs(value) < 1e15 and (float(value).is_integer() or "e" in text):
        # Four digits may be a year.
        return f"{value:,.0f}" if abs(value) >= 1e4 and digits < EXACT else f"{value:.0f}"
    return text


def cells_in_words(column: Column, rows: Integers) -> list[str]:
    if column.kind == "date":
        field = Field(column.name, "date", is_duration=column.is_duration)
        return ["" if math.isnan(value) else format_value(field, value) for value in column.values[rows].tolist()]
    text = column.rows(rows).as_text()
    return ["" if math.isnan(code) else text.words[int(code)] for code in text.values.tolist()]


def effect_in_words(effect: Mapping[str, Any], is_time: bool) -> tuple[str, str]:
    """The size and the interval of an `Effect.to_dict`."""
    unit, length = duration_unit(effect["value"]) if is_time else ("", 1)
    value, low, high = (_signed(each / length) for each in (effect["value"], *effect["interval"]))
    share = "" if effect["relative"] is None else f"({_signed(100 * effect['relative'], 2)}%)"
    return f"{value} {unit or share}".strip(), f"{low} to {high} {unit}".strip()


def effect_in_brief(effect: Mapping[str, Any], is_time: bool) -> str:
    """Such as "-4.9% (-5.4 to -4.4)", or in the column's own unit if it has no share."""
    if effect["relative"] is None or not effect["value"]:
        return "{} ({})".format(*effect_in_words(effect, is_time))
    value, low, high = (
        100 * effect["relative"] * each / effect["value"] for each in (effect["value"], *effect["interval"])
    )
    return f"{_signed(value, 2)}% ({_signed(low, 2)} to {_signed(high, 2)})"


def _format_time(field: Field, seconds: float, digits: int) -> str:
    if not field.is_duration and _FIRST_DATE <= seconds <= _LAST_DATE:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(seconds))
        return moment.isoformat(" ").removesuffix(":00").removesuffix(" 00:00")
    unit, length = duration_unit(seconds)
    return f"{seconds / length:.{digits}g} {unit}"


def _signed(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:+,.0f}" if 100 <= abs(rounded) < 1e15 else f"{rounded:+.{digits}g}"
