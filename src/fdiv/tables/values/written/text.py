"""Reads a column of text as the first of these that fits all of it: numbers, true and false, dates, or categories."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.values.stored import Mixed, Notation
from fdiv.tables.values.table import EXACT_IN_FLOAT, Column, or_leave_out
from fdiv.tables.values.written import times
from fdiv.tables.values.written.categories import as_categories, why_not_categories
from fdiv.tables.values.written.markers import BLANKS, MISSING, NO_NUMBER
from fdiv.tables.values.written.numbers import (
    TRUTH,
    are_padded,
    as_arrow,
    as_floats,
    low_bits,
    number_readings,
    plain_readings,
)

# So many first cells show whether a column's values repeat.
_HEAD = 1000
# Numbers and dates keep their text too if they have fewer different values, since they may turn out to be codes.
_FEW_VALUES = 1000
# Four words, each in lower case, capitals or title case.
_MOST_TRUTH_WORDS = 3 * len(TRUTH)
_ONLY_EMPTY = frozenset({""})


class WrittenNumbers(NamedTuple):
    """A column whose values depend on the decimal mark, which the table's other columns may help to choose."""

    column: Column
    readings: dict[str, Floats]  # its values under each mark that fits


def read_words(name: str, cells: Any, declared: bool, notation: Notation) -> Column:
    """As text, whatever it spells."""
    if declared:
        return as_categories(name, cells, _ONLY_EMPTY)._replace(declared=True)
    text = as_categories(name, cells, _missing_words(notation))
    return text._replace(blanks_are_words=not (notation.in_file or cells.null_count))


def read_text(name: str, cells: Any, declared: bool, notation: Notation) -> Column | WrittenNumbers:
    if declared:
        return read_words(name, cells, declared, notation)
    # Measurements hardly repeat, so listing their distinct values first would be time lost.
    if _hardly_repeats(cells) and (whole := _read_every_cell(name, cells, notation.decimal_marks)):
        return whole
    return _read_distinct_words(read_words(name, cells, declared, notation), notation)


def read_mixed(name: str, mixed: Mixed, declared: bool, notation: Notation) -> Column | WrittenNumbers:
    is_stored = ~np.isnan(mixed.numbers)
    if not is_stored.any():
        return read_text(name, mixed.cells, declared, notation)
    written = _trimmed(pc.if_else(is_stored, None, mixed.cells))
    readings = {} if declared else number_readings(written, notation.decimal_marks)
    if not readings:
        # The text of the stored numbers has a point, so no other mark may be tried on them.
        return read_text(name, mixed.cells, declared, notation._replace(decimal="."))
    readings = {mark: np.where(is_stored, mixed.numbers, values) for mark, values in readings.items()}
    text = as_categories(name, mixed.cells, _missing_words(notation))
    return _numbers(name, mixed.cells, readings, text)


def _missing_words(notation: Notation) -> frozenset[str]:
    """A frame has nulls of its own, so among words its NA is a word, such as Namibia."""
    return MISSING if notation.in_file else _ONLY_EMPTY


def _hardly_repeats(cells: Any) -> bool:
    if len(cells) <= _HEAD or pa.types.is_dictionary(cells.type):
        return False
    return len(pc.unique(cells[:_HEAD])) > _HEAD / 2


def _read_every_cell(name: str, cells: Any, decimal_marks: str) -> Column | WrittenNumbers | None:
    """As numbers or ISO dates: first as the cells stand, since trimming them takes a copy."""
    if readings := plain_readings(cells, decimal_marks):
        return _numbers(name, cells, readings)
    starts_with_year = str(cells[0])[4:5] == "-"
    if starts_with_year and (seconds := times.iso_seconds(cells)) is not None:
        return Column(name, seconds, "date", offsets=times.written_offsets(cells, seconds))

    cells = _trimmed(cells)
    if readings := number_readings(cells, decimal_marks):
        return _numbers(name, cells, readings)
    if (seconds := times.iso_seconds(cells)) is not None:
        return Column(name, seconds, "date", offsets=times.written_offsets(cells, seconds))
    return None


def _read_distinct_words(text: Column, notation: Notation) -> Column | WrittenNumbers:
    """Each word is parsed once, and each row then looks its value up by its code."""
    distinct = [None if word in NO_NUMBER else word for word in text.words]
    # A missing row has the code -1, and so takes this last entry.
    distinct.append(None)
    codes = np.fmax(text.values, -1).astype(np.intp)

    if readings := number_readings(distinct, notation.decimal_marks):
        return _numbers(text.name, distinct, readings, text, codes)
    words = [word for word in distinct if word]
    if len(words) <= _MOST_TRUTH_WORDS and all(word.lower() in TRUTH for word in words):
        return _booleans(text, codes)
    if times.look_like_times(words):
        return _dates(text, as_arrow(distinct), codes, notation)
    return text._replace(fault=why_not_categories(text, words, notation))


def _trimmed(cells: Any) -> Any:
    """Without spaces at their ends, and with nulls for NA and the like."""
    cells = pc.utf8_trim_whitespace(cells)
    is_blank = pc.is_in(cells, pa.array(BLANKS))
    return pc.if_else(is_blank, pa.scalar(None, cells.type), cells) if pc.any(is_blank).as_py() else cells


def _if_few_values(text: Column | None) -> Column | None:
    return text if text and len(text.words) < _FEW_VALUES else None


def _numbers(
    name: str, cells: Any, readings: dict[str, Floats], text: Column | None = None, codes: Integers | None = None
) -> Column | WrittenNumbers:
    """`readings` are of `cells`, which are the rows, or else the distinct words that `codes` point to."""
    column = Column(name, np.empty(0), text=_if_few_values(text))

    def by_row(values: Any) -> Any:
        return values if codes is None or values is None else values[codes]

    first, *others = readings.values()
    if _may_be_whole(first) and (is_padded := are_padded(cells)).any():
        column = column._replace(is_padded=by_row(is_padded))
    if _are_long_integers(cells, first):
        values, origin = as_floats(as_arrow(cells).cast(pa.int64()))
        return column._replace(values=by_row(values), origin=origin, low_bits=by_row(low_bits(cells, values)))
    column = column._replace(low_bits=by_row(low_bits(cells, first)))
    if others and (first is others[0] or np.array_equal(first, others[0], equal_nan=True)):
        return column._replace(values=by_row(first))
    return WrittenNumbers(column, {mark: by_row(values) for mark, values in readings.items()})


def _may_be_whole(values: Floats) -> bool:
    return not (np.abs(np.modf(values[:_HEAD])[0]) > 0).any()


def _are_long_integers(cells: Any, values: Floats) -> bool:
    """Too long for a float to hold exactly, but not for 64 bits."""
    largest = np.fmax.reduce(np.abs(values), initial=0)
    if not EXACT_IN_FLOAT <= largest < 2**63:
        return False
    return pc.all(pc.match_substring_regex(as_arrow(cells), r"^-?[0-9]+$")).as_py()


def _booleans(text: Column, codes: Integers) -> Column:
    values = [TRUTH.get(word.lower(), np.nan) for word in text.words]
    markers = tuple(word for word in text.words if word.lower() not in TRUTH)
    return Column(text.name, np.array([*values, np.nan])[codes], text=text, markers=text.markers + markers)


def _dates(text: Column, distinct: Any, codes: Integers, notation: Notation) -> Column:
    """Read with the day first and with the month first. If both fit and they differ, the schema must choose."""
    words = [*text.words, ""]
    is_present = distinct.is_valid().to_numpy(zero_copy_only=False)
    iso = times.iso_seconds(distinct)
    readings = times.time_readings(words) if iso is None else {"day": iso, "month": iso}
    unread = {order: np.isnan(values) & is_present for order, values in readings.items()}
    best_order = min(unread, key=lambda order: unread[order].sum())
    if unread[best_order].any():
        row = int(np.argmax(unread[best_order][codes]))
        word = words[codes[row]]
        fault = f"seems to hold dates or times, but {word[:40]!r} {notation.place(row)} {times.why_unreadable(word)}"
        return text._replace(fault=fault + or_leave_out())

    is_duration = times.is_duration(words[int(is_present.argmax())])
    column = Column(text.name, readings[best_order][codes], "date", text=_if_few_values(text), is_duration=is_duration)
    if (offsets := times.written_offsets(distinct, readings[best_order])) is not None:
        column = column._replace(offsets=offsets[codes])
    if np.array_equal(readings["day"], readings["month"], equal_nan=True):
        return column
    if unread["day"].any() or unread["month"].any():
        return column._replace(date_order=best_order)
    return column._replace(month_first=readings["month"][codes], text=text)
