"""What a file's first cells look like, before its columns are read."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa

from fdiv._core.text import normalize_name
from fdiv.tables.values.stored import Notation
from fdiv.tables.values.written import times
from fdiv.tables.values.written.markers import BLANKS, MISSING_NUMBERS
from fdiv.tables.values.written.numbers import PLAIN, is_number, plain_readings

# A column is kept in a dictionary if each word has more than so many rows, on average.
_ROWS_A_WORD = 4
# With no leading zero, which a code would lose, and few enough digits for 64 bits.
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
    if len(head) > _ROWS_A_WORD * len(words):
        return pa.dictionary(pa.int32(), pa.string())
    if normalize_name(name) in map(normalize_name, notation.categories):
        return pa.string()
    if all(_WHOLE.fullmatch(word) for word in words):
        return pa.int64()
    if notation.decimal != "," and _prove_decimal_point(words):
        return pa.float64()
    return pa.string()


def _prove_decimal_point(words: set[str]) -> bool:
    """Whether they are numbers that Arrow can parse, and some point cannot be between thousands."""
    if not all(is_number(word, ".") for word in words) or all(is_number(word, ",") for word in words):
        return False
    return bool(plain_readings(pa.array(words), "."))
