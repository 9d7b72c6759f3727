"""Reads text as numbers, as people write them: with either decimal mark, grouped thousands, a currency or per cent."""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.arrays import Floats

TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_GROUPING = "[{} '’\u00a0\u202f]"
_NUMBER = {
    mark: re.compile(
        rf"([-+−]?)[$€£¥]?\s?([-+−]?)(?:(\d*(?:[{mark}]\d*)?(?:e[-+]?\d+)?|inf|infinity)"
        rf"|([1-9]\d{{0,2}}(?:{_GROUPING.format(other)}\d{{3}})+(?:[{mark}]\d*)?"
        # Lakhs and crores: 12,34,567.
        rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}(?:[{mark}]\d*)?))\s?([$€£¥%]?)",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in (".,", ",.")
}
# Spaces that do not break, and the full-width digits and signs of East Asian keyboards.
_AS_ASCII = str.maketrans("\u00a0\u202f０１２３４５６７８９．，＋－％＄￥", "  0123456789.,+-%$¥")
PLAIN = re.compile(r"-?[0-9]+\.?[0-9]*")
# Text shows itself in its first few cells, which saves trying the rest.
_HEAD = 32


def number_readings(cells: Any, marks: str) -> dict[str, Floats]:
    """The values of a list or an Arrow array of text under each decimal mark that makes them all numbers."""
    heads = {mark: head for mark in marks if (head := _by_word(cells[:_HEAD], mark)) is not None}
    if len(cells) <= _HEAD or not heads:
        return heads
    cells = as_arrow(cells)
    if len(heads) == 2 and not (_holds(cells, ",") or _holds(cells, ".")):
        return dict.fromkeys(marks, found) if (found := _read(cells, ".")) is not None else {}
    return {mark: found for mark in heads if (found := _read(cells, mark)) is not None}


def as_arrow(cells: Any) -> Any:
    return pa.array(cells, pa.large_string()) if isinstance(cells, list) else cells


def is_number(word: str, mark: str) -> bool:
    return not math.isnan(number(word, mark))


def plain_readings(cells: Any, marks: str) -> dict[str, Floats]:
    """The quick way, for text that is all numbers as programs write them, with nothing to trim."""
    if "." not in marks or (values := _by_arrow(cells)) is None:
        return {}
    if "," in marks and _by_word(cells[:_HEAD], ",") is not None:
        return {} if _holds(cells, ".") else dict.fromkeys(marks, values)
    return {".": values}


@lru_cache(maxsize=2**16)
def number(word: str, mark: str) -> float:
    """NaN if it is none. Programmers' spellings, such as 1_0 and 0x1f, are codes to everyone else."""
    if not (match := _NUMBER[mark].fullmatch(word.translate(_AS_ASCII))):
        return np.nan
    sign, later_sign, plain, grouped, suffix = match.groups()
    try:
        value = float((re.sub(rf"[^\d{mark}]", "", grouped) if grouped else plain).replace(",", "."))
    except ValueError:
        return np.nan
    return (
        np.nan
        if sign and later_sign
        else (-value if {sign, later_sign} & {"-", "−"} else value) / 100 ** (suffix == "%")
    )


def _read(cells: Any, mark: str) -> Floats | None:
    if mark == "." or not _holds(cells, "."):
        plain = cells if mark == "." else pc.replace_substring(cells, ",", ".")
        if (values := _by_arrow(plain)) is not None:
            return values
    return _by_word(cells, mark)


def _by_arrow(cells: Any) -> Floats | None:
    try:
        # A cast that fails is slow, so the head goes first.
        cells[:_HEAD].cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _by_word(cells: Any, mark: str) -> Floats | None:
    words, values = cells if isinstance(cells, list) else cells.to_pylist(), []
    if mark == "." and all(map(PLAIN.fullmatch, filter(None, words))) and "" not in words:
        return np.array([np.nan if word is None else float(word) for word in words])
    for word in words:
        values.append(value := np.nan if word is None else number(word, mark))
        if value != value and word is not None:
            return None
    return np.array(values, float)


def _holds(cells: Any, letter: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, letter)).as_py())
