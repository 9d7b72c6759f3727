"""Text as categories, and the signs that a column of text was meant to be something else."""

import re
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv.tables.values.stored import Notation
from fdiv.tables.values.table import Column, or_leave_out
from fdiv.tables.values.words import Words, letters_of, surely_differ
from fdiv.tables.values.written.markers import NO_NUMBER
from fdiv.tables.values.written.numbers import is_number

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
# More words are tidied in Arrow, and stay there.
_FEW_WORDS = 1000
# A column may be all ids if this share of its first cells differ. The others may be nulls.
_FILLED_SHARE = 0.9
_EXACT_IN_FLOAT32 = 2**24


def as_categories(name: str, cells: Any, missing: frozenset[str]) -> Column:
    """From an Arrow array of text. `missing` has the words, in lower case, that stand for no value."""
    positions, distinct = _dictionary_encode(cells)
    tidy = _tidy_in_python if len(distinct) <= _FEW_WORDS else _tidy_in_arrow
    codes, words, markers = tidy(distinct, missing)
    # A null has the position -1, and so takes the last entry.
    lookup = np.append(codes, np.nan).astype(np.float32 if len(words) < _EXACT_IN_FLOAT32 else float)
    return Column(name, lookup[positions], "text", words, markers=tuple(sorted(set(markers) - {""})))


def _tidy_in_python(distinct: Any, missing: frozenset[str]) -> tuple[Any, Sequence[str], list[str]]:
    """Each one's code among the words that are left, or NaN; those words; and those that were taken for missing."""
    distinct = distinct if isinstance(distinct, list) else distinct.to_pylist()
    # An accent may be stored in its letter or after it, and text from a web page has spaces that do not break.
    tidied = [unicodedata.normalize("NFC", word.strip().replace("\u00a0", " ")) for word in distinct]
    code_of: dict[str, int] = {}
    codes = [np.nan if word.lower() in missing else code_of.setdefault(word, len(code_of)) for word in tidied]
    return codes, list(code_of), [word for word in tidied if word not in code_of]


def _tidy_in_arrow(distinct: Any, missing: frozenset[str]) -> tuple[Any, Sequence[str], list[str]]:
    """The same, for many."""
    words = distinct.cast(pa.large_string())
    codes = np.arange(len(words))
    letters, starts = letters_of(words)
    is_ascii = letters.max(initial=0) < 128
    if not is_ascii or letters.min(initial=0) <= ord(" "):
        tidied = pc.utf8_trim_whitespace(words)
        if not is_ascii:
            tidied = pc.utf8_normalize(pc.replace_substring(tidied, "\u00a0", " "), "NFC")
        if not tidied.equals(words):
            encoded = tidied.dictionary_encode()
            codes, words = encoded.indices.to_numpy(), encoded.dictionary
            _, starts = letters_of(words)

    short = np.flatnonzero(np.diff(starts) <= max(map(len, missing)))
    is_marker = pc.is_in(pc.ascii_lower(words.take(short)), pa.array(missing, pa.large_string()))
    markers = short[is_marker.to_numpy(zero_copy_only=False)]
    if not len(markers):
        return codes, Words(words), []
    is_word = np.ones(len(words), bool)
    is_word[markers] = False
    renumbered = np.where(is_word, is_word.cumsum() - 1, np.nan)
    return renumbered[codes], Words(words.filter(is_word)), words.take(markers).to_pylist()


def _dictionary_encode(cells: Any) -> tuple[np.ndarray, Any]:
    """Each cell's position among the distinct ones, or -1 for a null; and the distinct ones."""
    if len(cells) <= _FEW_ROWS:
        seen: dict[str, int] = {}
        positions = [-1 if cell is None else seen.setdefault(cell, len(seen)) for cell in cells.to_pylist()]
        return np.array(positions, np.intp), list(seen)
    if not pa.types.is_dictionary(cells.type):
        if len(pc.unique(cells[:_FEW_WORDS])) >= _FEW_WORDS * _FILLED_SHARE and (found := _if_all_differ(cells)):
            return found
        cells = cells.dictionary_encode()
    encoded = _in_one_chunk(cells)
    indices = encoded.indices.cast(pa.int64()).fill_null(-1) if encoded.null_count else encoded.indices
    return indices.to_numpy(), encoded.dictionary.fill_null("")


def _if_all_differ(cells: Any) -> tuple[np.ndarray, Any] | None:
    """Ids are their own dictionary."""
    text = _in_one_chunk(cells.cast(pa.large_string()))
    filled = text.drop_null() if text.null_count else text
    if not surely_differ(filled):
        return None
    if not text.null_count:
        return np.arange(len(text)), text
    is_filled = text.is_valid().to_numpy(zero_copy_only=False)
    return np.where(is_filled, is_filled.cumsum() - 1, -1), filled


def _in_one_chunk(cells: Any) -> Any:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def why_not_categories(column: Column, words: list[str], notation: Notation) -> str | None:
    """The fault of a column that seems meant to hold numbers. `words` are its own, less those for a missing one."""
    candidates = [word for word in words if not word[0].isalpha()]
    numbers_by_mark = [{word for word in candidates if is_number(word, mark)} for mark in notation.decimal_marks]
    numbers = max(numbers_by_mark, key=len)
    others = [word for word in words if word not in numbers]
    if not others:
        return None

    example = partial(_located, others[0], column, notation)
    # Codes repeat. A few numbers that never do are a short column of measurements.
    if len(numbers) > len(others) and (len(numbers) > MOST_CODES or len(words) == _filled_rows(column)):
        return f"holds numbers, but also {example()}. Correct that cell{or_leave_out()}"

    has_many_levels = len(others) > _MOST_LEVELS
    hardly_repeats = 2 * len(others) > len(column.values)
    if (has_many_levels or hardly_repeats) and all(map(_LIST.match, others[:_WORDS_MATCHED])):
        return (
            f"holds lists written as text, such as {example()}. Store real lists, as Parquet and "
            f"JSON Lines can{or_leave_out()}"
        )
    if has_many_levels and _share_one_unit(others[:_WORDS_MATCHED]):
        return f"holds numbers with a unit, such as {example()}. Remove the unit{or_leave_out()}"
    return None


def _filled_rows(column: Column) -> int:
    codes = [code for code, word in enumerate(column.words) if word not in NO_NUMBER]
    return int(np.isin(column.values, codes).sum())


def _share_one_unit(words: list[str]) -> bool:
    matches = [_NUMBER_WITH_UNIT.fullmatch(word) for word in words]
    return all(matches) and len({match.groups() for match in matches if match}) == 1


def _located(word: str, column: Column, notation: Notation) -> str:
    first_row = int(np.argmax(column.values == list(column.words).index(word)))
    return f"{word[:40]!r} {notation.place(first_row)}"
