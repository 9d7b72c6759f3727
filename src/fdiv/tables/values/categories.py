"""Text as categories, and the signs that a column of text was meant to be something else."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.spelling import place
from fdiv.tables.values.markers import NO_NUMBER
from fdiv.tables.values.numbers import is_number
from fdiv.tables.values.table import Column, or_leave_out

# Up to so many different numbers may be codes, and so may sit among words. More are measurements.
# It is a convention: a higher limit takes more columns with a mistyped cell for categories.
MOST_CODES = 10
# Likewise, doses such as "5 mg" and ranges such as "(0, 5]" are categories if there are at most so many.
_MOST_LEVELS = 20
# So many different words are matched against the two patterns below, which bounds the time.
_WORDS_MATCHED = 1000
# Such as "[0.1, 2]", as Python and NumPy print lists.
_LIST = re.compile(r"[\[(]\s*(np\.float\d+\()?[-+]?\d[-+.\deE]*\)?,?\s+[-+\dn][^\]]*[\])]$")
# Such as "12.5 kg" or "EUR 3.50". The groups hold the unit.
_NUMBER_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?([^\d\s.,_][^\s\d]{0,7}\d?)|([A-Za-z]{2,3})\s[-+]?\d[\d.,]*[.,]\d+")
# Up to so many rows, a loop costs less than the calls to Arrow, which counts over thousands of columns.
_FEW_ROWS = 50
_EXACT_IN_FLOAT32 = 2**24


def as_categories(name: str, cells: Any, missing: frozenset[str]) -> Column:
    """From an Arrow array of text. `missing` has the words, in lower case, that stand for no value."""
    positions, distinct = _dictionary_encode(cells)
    # An accent may be stored in its letter or after it, and text from a web page has spaces that do not break.
    tidied = [unicodedata.normalize("NFC", word.strip().replace("\u00a0", " ")) for word in distinct]
    code_of: dict[str, int] = {}
    codes = [np.nan if word.lower() in missing else code_of.setdefault(word, len(code_of)) for word in tidied]
    dtype = np.float32 if len(code_of) < _EXACT_IN_FLOAT32 else float
    # A null has the position -1, and so takes the last entry.
    values = np.array([*codes, np.nan], dtype)[positions]
    markers = sorted({word for word in tidied if word and word not in code_of})
    return Column(name, values, "text", list(code_of), markers=tuple(markers))


def _dictionary_encode(cells: Any) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the distinct ones, or -1 for a null; and the distinct ones."""
    if len(cells) <= _FEW_ROWS:
        seen: dict[str, int] = {}
        positions = [-1 if cell is None else seen.setdefault(cell, len(seen)) for cell in cells.to_pylist()]
        return np.array(positions, np.intp), list(seen)
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    indices = encoded.indices.fill_null(-1) if encoded.indices.null_count else encoded.indices
    return indices.to_numpy(), encoded.dictionary.to_pylist()


def why_not_categories(column: Column, words: list[str], decimal_marks: str) -> str | None:
    """The fault of a column that seems meant to hold numbers. `words` are its own, less those for a missing one."""
    candidates = [word for word in words if not word[0].isalpha()]
    numbers_by_mark = [{word for word in candidates if is_number(word, mark)} for mark in decimal_marks]
    numbers = max(numbers_by_mark, key=len)
    others = [word for word in words if word not in numbers]
    if not others:
        return None

    # Codes repeat. A few numbers that never do are a short column of measurements.
    if len(numbers) > len(others) and (len(numbers) > MOST_CODES or len(words) == _filled_rows(column)):
        return f"holds numbers, but also {_located(others[0], column)}. Correct that cell{or_leave_out()}"

    has_many_levels = len(others) > _MOST_LEVELS
    hardly_repeats = 2 * len(others) > len(column.values)
    if (has_many_levels or hardly_repeats) and all(map(_LIST.match, others[:_WORDS_MATCHED])):
        return (
            f"holds lists written as text, such as {_located(others[0], column)}. Store real lists, as Parquet and "
            f"JSON Lines can{or_leave_out()}"
        )
    if has_many_levels and _share_one_unit(others[:_WORDS_MATCHED]):
        return f"holds numbers with a unit, such as {_located(others[0], column)}. Remove the unit{or_leave_out()}"
    return None


def _filled_rows(column: Column) -> int:
    codes = [code for code, word in enumerate(column.words) if word not in NO_NUMBER]
    return int(np.isin(column.values, codes).sum())


def _share_one_unit(words: list[str]) -> bool:
    matches = [_NUMBER_WITH_UNIT.fullmatch(word) for word in words]
    return all(matches) and len({match.groups() for match in matches if match}) == 1


def _located(word: str, column: Column) -> str:
    first_row = int(np.argmax(column.values == column.words.index(word)))
    return f"{word[:40]!r} {place(first_row)}"
