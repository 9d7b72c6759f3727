"""Reads text as numbers, as people write them: with either decimal mark, grouped thousands, a currency or per cent."""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.tables.values.table import EXACT_IN_FLOAT

TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
PLAIN = re.compile(r"-?[0-9]+\.?[0-9]*")
# Spaces that do not break, and the full-width digits and signs of East Asian keyboards.
_AS_ASCII = str.maketrans("\u00a0\u202f０１２３４５６７８９．，＋－％＄￥", "  0123456789.,+-%$¥")
# Text shows itself in its first few cells, which saves trying the rest.
_HEAD = 32
# Two digits with a zero in front are a month or an hour, and lose nothing as a number.
_PADDED = r"^0[0-9]{2,}$"


def _number_pattern(decimal_mark: str, thousands_mark: str) -> re.Pattern[str]:
    fraction = rf"(?:[{decimal_mark}]\d*)?"
    ungrouped = rf"\d*{fraction}(?:e[-+]?\d+)?|inf|infinity"
    in_threes = rf"[1-9]\d{{0,2}}(?:[{thousands_mark} '’]\d{{3}})+{fraction}"
    # Such as 12,34,567.
    in_lakhs = rf"[1-9]\d?(?:[{thousands_mark}]\d\d)+[{thousands_mark}]\d{{3}}{fraction}"
    # The sign may stand before the currency or after it.
    start = r"([-+−]?)[$€£¥]?\s?([-+−]?)"
    pattern = rf"{start}(?:({ungrouped})|({in_threes}|{in_lakhs}))\s?([$€£¥%]?)"
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


@lru_cache(maxsize=2**16)
def number(word: str, mark: str) -> float:
    """The value under a decimal mark, or NaN. Programmers' 1_0 and 0x1f are codes to everyone else."""
    match = _NUMBER[mark].fullmatch(word if word.isascii() else word.translate(_AS_ASCII))
    if not match:
        return np.nan
    sign, later_sign, ungrouped, grouped, suffix = match.groups()
    if sign and later_sign:
        return np.nan
    digits = re.sub(rf"[^\d{mark}]", "", grouped) if grouped else ungrouped
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        return np.nan
    if (sign or later_sign) in ("-", "−"):
        value = -value
    return value / 100 if suffix == "%" else value


def is_number(word: str, mark: str) -> bool:
    return not math.isnan(number(word, mark))


def number_readings(cells: Any, marks: str) -> dict[str, Floats]:
    """The values of a list or an Arrow array of text under each decimal mark that makes them all numbers."""
    of_head = _where_read({mark: _parse_in_python(cells[:_HEAD], mark) for mark in marks})
    if len(cells) <= _HEAD or not of_head:
        return of_head
    cells = as_arrow(cells)
    if len(of_head) == 2 and not (_contains(cells, ",") or _contains(cells, ".")):
        return _where_read(dict.fromkeys(marks, _parse(cells, ".")))
    return _where_read({mark: _parse(cells, mark) for mark in of_head})


def plain_readings(cells: Any, marks: str) -> dict[str, Floats]:
    """The quick way, for text that is all numbers as programs write them, with nothing to trim."""
    values = _parse_in_arrow(cells) if "." in marks else None
    if values is None:
        return {}
    if "," not in marks or _parse_in_python(cells[:_HEAD], ",") is None:
        return {".": values}
    # A point may then group thousands, which only `number_readings` can tell.
    return {} if _contains(cells, ".") else dict.fromkeys(marks, values)


def as_arrow(cells: Any) -> Any:
    return pa.array(cells, pa.large_string()) if isinstance(cells, list) else cells


def as_floats(cells: Any) -> tuple[Floats, int]:
    """Arrow's numbers less an origin, and that origin. It is 0 unless floats would round away their differences."""
    origin = 0
    if pa.types.is_integer(cells.type) and cells.null_count < len(cells):
        low, high = (end.as_py() for end in pc.min_max(cells).values())
        if max(-low, high) > EXACT_IN_FLOAT > high - low:
            origin = low
            cells = pc.subtract(cells, pa.scalar(low, cells.type))
    if not pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    return cells.to_numpy(zero_copy_only=False), origin


def low_bits(cells: Any, values: Floats) -> Integers | None:
    """Modulo 2⁶⁴, for whole numbers or their digits, if their floats `values` have lost some."""
    if np.fmax.reduce(np.abs(values), initial=0) < EXACT_IN_FLOAT:
        return None
    cells = as_arrow(cells)
    if pa.types.is_floating(cells.type):
        return None
    if pa.types.is_integer(cells.type):
        return cells.fill_null(0).to_numpy().astype(np.uint64)
    if not pc.all(pc.match_substring_regex(cells, r"^-?[0-9]{1,38}$")).as_py():
        return None
    wide = pa.chunked_array([cells.cast(pa.decimal128(38))]).combine_chunks()
    return np.frombuffer(wide.buffers()[1], "<u8", 2 * len(wide), 16 * wide.offset)[::2].copy()


def are_padded(cells: Any) -> Booleans:
    """Which cells of text are digits with zeros in front, as a postcode may be."""
    if isinstance(cells, list):
        return np.array([bool(cell and cell[0] == "0" and re.match(_PADDED, cell)) for cell in cells], bool)
    # Most columns have few cells that start so, and a pattern is slow.
    found = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 2)).fill_null(False)
    is_padded = np.array(found, bool)
    is_padded[is_padded] = pc.match_substring_regex(cells.filter(found), _PADDED)
    return is_padded


def _where_read(readings: dict[str, Floats | None]) -> dict[str, Floats]:
    return {mark: values for mark, values in readings.items() if values is not None}


def _parse(cells: Any, mark: str) -> Floats | None:
    values = None
    if mark == ".":
        values = _parse_in_arrow(cells)
    elif not _contains(cells, "."):
        values = _parse_in_arrow(pc.replace_substring(cells, ",", "."))
    return _parse_in_python(cells, mark) if values is None else values


def _parse_in_arrow(cells: Any) -> Floats | None:
    try:
        # A cast that fails is slow, so the head goes first.
        cells[:_HEAD].cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _parse_in_python(cells: Any, mark: str) -> Floats | None:
    words = cells if isinstance(cells, list) else cells.to_pylist()
    if mark == "." and "" not in words and all(map(PLAIN.fullmatch, filter(None, words))):
        return np.array([np.nan if word is None else float(word) for word in words])
    values = []
    for word in words:
        value = np.nan if word is None else number(word, mark)
        if word is not None and math.isnan(value):
            return None
        values.append(value)
    return np.array(values, float)


def _contains(cells: Any, letter: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, letter)).as_py())
