"""What a file's first cells look like, before its columns are read."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa

from fdiv._core.text import normalize_name
from fdiv.tables.values import times
from fdiv.tables.values.columns import Notation
from fdiv.tables.values.markers import BLANKS, MISSING_NUMBERS
from fdiv.tables.values.numbers import PLAIN, is_number, plain_readings

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")


def kind_of(cell: str) -> str:
    """What one trimmed cell looks like by itself: "missing", "number", "time" or "word"."""
    return "number" if PLAIN.fullmatch(cell) else _kind_of_other(cell)


@lru_cache(maxsize=2**15)
def _kind_of_other(cell: str) -> str:
    if cell.lower() in MISSING_NUMBERS:
        return "missing"
    if is_number(cell, ".") or is_number(cell, ","):
        return "number"
    return "time" if times.look_like_times([cell]) else "word"


def likely_type(name: str, head: Sequence[str], notation: Notation) -> Any:
    """An Arrow type for a column of text that starts so. Cells that fit it mean the same, in less room."""
    words = set(head) - BLANKS
    if 4 * len(words) < len(head):
        return pa.dictionary(pa.int32(), pa.string())
    if normalize_name(name) not in map(normalize_name, notation.categories):
        if all(_WHOLE.fullmatch(word) for word in words):
            return pa.int64()
        if notation.decimal != "," and all(is_number(word, ".") for word in words):
            proves_point = not all(is_number(word, ",") for word in words)
            return pa.float64() if proves_point and plain_readings(pa.array(words), ".") else pa.string()
    return pa.string()
