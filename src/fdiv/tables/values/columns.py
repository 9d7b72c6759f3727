"""Stored columns to `Column`s. Files and frames both come this way, so a value means the same in each."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.arrays import Floats
from fdiv._core.spelling import can_pass, option, place
from fdiv._core.text import normalize_name
from fdiv._runtime.threads import run
from fdiv.tables.values import times
from fdiv.tables.values.arrow_types import plain
from fdiv.tables.values.markers import BLANKS, MISSING
from fdiv.tables.values.numbers import TRUTH, as_arrow, is_number, number_readings, plain_readings
from fdiv.tables.values.table import Column, in_native_order, or_leave_out

# Up to so many different numbers may be codes, and so may sit among words. More are measurements.
MOST_CODES = 10
_LIST = re.compile(r"[\[(]\s*(np\.float\d+\()?[-+]?\d[-+.\deE]*\)?,?\s+[-+\dn][^\]]*[\])]$")
_MEASURE = re.compile(r"[-+]?\d[\d.,]*\s?([^\d\s.,_][^\s\d]{0,7}\d?)|([A-Za-z]{2,3})\s[-+]?\d[\d.,]*[.,]\d+")
# Doses such as "5 mg", and ranges such as "(0, 5]", are categories if there are at most so many.
_MOST_LEVELS = 20
_GLANCE = 1000
_EMPTY = frozenset({""})
_FEW_ROWS, _MANY_ROWS = 50, 50_000


class Notation(NamedTuple):
    """What is known of how a table was written."""

    in_file: bool = False
    decimal: str | None = None
    semicolons: bool = False  # where they separate cells, a point may well group thousands
    categories: Sequence[str] = ()  # columns that name things, and so stay as they are written
    whole_lists: bool = False  # keep a list in its cell, rather than spread it over columns


class Packed(NamedTuple):
    """Text that is in an Arrow dictionary only to save memory, and so is not declared as categories."""

    cells: Any


class Mixed(NamedTuple):
    """Cells of which some were stored as numbers, and so have no decimal mark to be in doubt about."""

    cells: Any  # all of them, as text
    numbers: Floats  # NaN where the cell is not a stored number


class _Text(NamedTuple):
    """A column of text, and its values under each decimal mark that fits."""

    column: Column
    readings: dict[str, Floats]


def read_columns(stored: Iterable[tuple[str, Any]], notation: Notation) -> list[Column]:
    """From names and Arrow arrays, or NumPy arrays of numbers or times."""
    declared = set(map(normalize_name, notation.categories))

    def read(column: tuple[str, Any]) -> list[Column | _Text]:
        return list(_read(*column, bool(declared) and normalize_name(column[0]) in declared, notation))

    # Arrow parses text without the GIL. Columns that are yet to be loaded come in turn, to spare memory.
    if notation.in_file and isinstance(stored, list) and rows_of(stored[0][1]) > _MANY_ROWS:
        found = [each for part in run(read, stored, pa.cpu_count(), "Reading columns") for each in part]
    else:
        found = [each for part in map(read, stored) for each in part]
    proven = {mark for each in found if isinstance(each, _Text) and len(each.readings) == 1 for mark in each.readings}
    if not proven and any(isinstance(each, _Text) for each in found):
        proven = _marks_of(found)
    return [_settled(each, proven, notation) if isinstance(each, _Text) else each for each in found]


def rows_of(cells: Any) -> int:
    return len(cells.cells if isinstance(cells, Packed | Mixed) else cells)


def _read(name: str, cells: Any, declared: bool, notation: Notation) -> Iterator[Column | _Text]:
    if isinstance(cells, np.ndarray):
        yield _of_numpy(name, cells, declared)
        return
    if isinstance(cells, Packed):
        few = 2 * max(len(chunk.dictionary) for chunk in cells.cells.chunks) < max(map(len, cells.cells.chunks))
        yield _of_text(name, cells.cells if few else cells.cells.cast(pa.large_string()), declared, notation)
        return
    if isinstance(cells, Mixed):
        yield _of_mixed(name, cells, declared, notation)
        return
    cells = plain(cells)
    kind, types = cells.type, pa.types
    if types.is_string(kind) or types.is_large_string(kind):
        yield _of_text(name, cells, declared, notation)
    elif types.is_dictionary(kind):
        yield from _read(name, cells.cast(kind.value_type), not types.is_temporal(kind.value_type), notation)
    elif types.is_struct(kind):
        for field, part in zip(kind, cells.flatten(), strict=True):
            yield from read_columns([(f"{name}.{field.name}", part)], notation)
    elif types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        yield from _of_lists(name, cells, notation.whole_lists)
    elif types.is_temporal(kind) and not types.is_interval(kind) and not declared:
        cells = cells.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns")) if types.is_time(kind) else cells
        yield _of_numpy(name, cells.to_numpy(zero_copy_only=False), False)
    elif types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind) or types.is_null(kind):
        yield _of_numbers(name, cells, declared)
    else:
        try:
            text = cells.cast(pa.large_string())
        except pa.ArrowException:
            yield _faulty(name, len(cells), f"holds {kind} values, which are not numbers, dates or text. Convert it")
        else:
            yield _of_text(name, text, declared, notation._replace(decimal=".") if types.is_decimal(kind) else notation)


def _faulty(name: str, rows: int, fault: str) -> Column:
    return Column(name, np.full(rows, np.nan), fault=fault + or_leave_out())


def _of_numpy(name: str, values: np.ndarray, declared: bool) -> Column:
    values = in_native_order(values)
    if values.dtype.kind == "f":
        return Column(name, values, declared=declared)
    if values.dtype.kind not in "mM":
        return _of_numbers(name, pa.array(values), declared)
    if declared:
        return _of_words(name, *_encoded(pa.array(values.astype(str))), MISSING)._replace(declared=True)
    return Column(name, times.seconds(values), "date", is_duration=values.dtype.kind == "m")


def _of_numbers(name: str, cells: Any, declared: bool) -> Column:
    origin, text = 0, None
    if declared and not pa.types.is_floating(cells.type):
        text = _of_words(name, *_encoded(cells.cast(pa.large_string())), MISSING)
    if pa.types.is_integer(cells.type) and cells.null_count < len(cells):
        low, high = (end.as_py() for end in pc.min_max(cells).values())
        if max(-low, high) > 2**53 > high - low:
            origin, cells = low, pc.subtract(cells, pa.scalar(low, cells.type))
    cells = cells if pa.types.is_floating(cells.type) else cells.cast(pa.float64(), safe=False)
    return Column(name, cells.to_numpy(zero_copy_only=False), declared=declared, text=text, origin=origin)


def _of_lists(name: str, cells: Any, whole: bool) -> list[Column]:
    """A list of numbers in each row, such as an embedding."""
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    flat = pc.list_flatten(cells)
    if not any(
        getattr(pa.types, f"is_{each}")(flat.type) for each in ("integer", "floating", "boolean", "decimal", "null")
    ):
        return [_faulty(name, len(cells), "holds lists of something other than numbers. Mend it")]
    values = flat.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if whole:
        return [Column(name, np.fromiter(np.split(values, lengths.cumsum()[:-1]), object, len(cells)))]
    present = cells.is_valid().to_numpy(zero_copy_only=False)
    if not present.any():
        return [Column(name, np.full(len(cells), np.nan))]
    shortest, longest = lengths[present].min(), lengths.max()
    if shortest != longest or not longest:
        fault = f"holds lists of {shortest:,} to {longest:,} numbers, but a table needs as many in every row. Mend it"
        return [_faulty(name, len(cells), fault)]
    matrix = values.reshape(-1, longest)
    if not present.all():
        matrix = np.full((len(cells), longest), np.nan)
        matrix[present] = values.reshape(-1, longest)
    return [Column(f"{name}[{i}]", part, vector=name) for i, part in enumerate(matrix.T)]


def _of_text(name: str, cells: Any, declared: bool, notation: Notation) -> Column | _Text:
    marks = notation.decimal or ".,"
    is_long = len(cells) > _GLANCE and not (declared or pa.types.is_dictionary(cells.type))
    if is_long and 2 * len(pc.unique(cells[:_GLANCE])) > _GLANCE:
        # Measurements hardly repeat, so listing their distinct values first would be time lost.
        if readings := plain_readings(cells, marks):
            return _as_numbers(Column(name, np.empty(0)), cells, None, readings)
        if str(cells[0])[4:5] == "-" and (values := times.iso_seconds(cells)) is not None:
            return Column(name, values, "date")
        filled = _without_blanks(pc.utf8_trim_whitespace(cells))
        if readings := number_readings(filled, marks):
            return _as_numbers(Column(name, np.empty(0)), filled, None, readings)
        if (values := times.iso_seconds(filled)) is not None:
            return Column(name, values, "date")
    codes, distinct = _encoded(cells)
    if declared:
        return _of_words(name, codes, distinct, _EMPTY)._replace(declared=True)
    # A frame has nulls of its own, so among words its NA is a word, such as Namibia.
    column = _of_words(name, codes, distinct, MISSING if notation.in_file else _EMPTY)
    if not (notation.in_file or cells.null_count):
        column = column._replace(blanks_are_words=True)
    filled = [*(None if _is_marker(word) else word for word in column.words), None]
    rows = np.fmax(column.values, -1).astype(np.intp)
    if readings := number_readings(filled, marks):
        return _as_numbers(
            Column(name, np.empty(0), text=column if len(filled) <= _GLANCE else None), filled, rows, readings
        )
    words = list(filter(None, filled))
    if len(words) <= 12 and all(word.lower() in TRUTH for word in words):
        truths = np.array([*(TRUTH.get(word.lower(), np.nan) for word in column.words), np.nan])
        markers = tuple(word for word in column.words if word.lower() not in TRUTH)
        return Column(name, truths[rows], text=column, markers=column.markers + markers)
    if times.look_like_times(words):
        return _of_times(column, pa.array(filled, pa.large_string()), rows)
    return column._replace(fault=_why_not_categories(column, words, marks))


def _of_mixed(name: str, mixed: Mixed, declared: bool, notation: Notation) -> Column | _Text:
    is_stored = ~np.isnan(mixed.numbers)
    written = _without_blanks(pc.utf8_trim_whitespace(pc.if_else(is_stored, None, mixed.cells)))
    readings = {} if declared or not is_stored.any() else number_readings(written, notation.decimal or ".,")
    if not readings:
        # The stored numbers are spelt with a point, so no other mark may be tried on them.
        return _of_text(name, mixed.cells, declared, notation._replace(decimal=".") if is_stored.any() else notation)
    text = _of_words(name, *_encoded(mixed.cells), MISSING if notation.in_file else _EMPTY)
    column = Column(name, np.empty(0), text=text if len(text.words) < _GLANCE else None)
    readings = {mark: np.where(is_stored, mixed.numbers, values) for mark, values in readings.items()}
    return _as_numbers(column, mixed.cells, None, readings)


def _encoded(cells: Any) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the distinct ones, or -1."""
    if len(cells) <= _FEW_ROWS:
        # Each call to Arrow costs more than this does, which counts over thousands of columns.
        places: dict[str, int] = {}
        codes = [-1 if cell is None else places.setdefault(cell, len(places)) for cell in cells.to_pylist()]
        return np.array(codes, np.intp), list(places)
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    indices = encoded.indices
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy(), encoded.dictionary.to_pylist()


def _of_words(name: str, codes: np.ndarray, distinct: list[str], missing: frozenset[str]) -> Column:
    words: dict[str, int] = {}
    # An accent may be stored in its letter or after it, and text from a web page has spaces that do not break.
    tidy = [unicodedata.normalize("NFC", word.strip().replace("\u00a0", " ")) for word in distinct]
    lookup = [np.nan if word.lower() in missing else words.setdefault(word, len(words)) for word in tidy]
    values = np.array([*lookup, np.nan], np.float32 if len(words) < 2**24 else float)[codes]
    markers = {word for word in tidy if word and word not in words}
    return Column(name, values, "text", list(words), markers=tuple(sorted(markers)))


def _is_marker(word: str) -> bool:
    return word in BLANKS or word.lower() in MISSING


def _without_blanks(cells: Any) -> Any:
    blank = pc.is_in(cells, pa.array(BLANKS))
    return pc.if_else(blank, pa.scalar(None, cells.type), cells) if pc.any(blank).as_py() else cells


def _as_numbers(column: Column, cells: Any, rows: np.ndarray | None, readings: dict[str, Floats]) -> Column | _Text:
    first, *others = readings.values()
    largest = np.fmax.reduce(np.abs(first), initial=0)
    if 2**53 <= largest < 2**63 and pc.all(pc.match_substring_regex(cells := as_arrow(cells), r"^-?[0-9]+$")).as_py():
        exact = _of_numbers(column.name, cells.cast(pa.int64()), False)
        column, first, others = column._replace(origin=exact.origin), exact.values, [exact.values]
    if others and (first is others[0] or np.array_equal(first, others[0], equal_nan=True)):
        return column._replace(values=first if rows is None else first[rows])
    return _Text(column, {mark: values if rows is None else values[rows] for mark, values in readings.items()})


def _marks_of(found: list[Column | _Text]) -> set[str]:
    """A reader that made fractions of other columns would have made them of these, had the comma been decimal."""
    stored = (each.values[:_GLANCE] for each in found if isinstance(each, Column) and each.kind == "numeric")
    return {"."} if any(part.dtype.kind == "f" and (np.modf(part)[0] > 0).any() for part in stored) else set()


def _settled(text: _Text, proven: set[str], notation: Notation) -> Column:
    """1,234 and 1.234 can each be read two ways. The other columns may show which."""
    column, readings = text
    marks = set(readings) & proven if len(readings) > 1 else set(readings)
    if len(marks) == 1:
        return column._replace(values=readings[marks.pop()])
    row = int(np.argmax(np.nan_to_num(readings["."]) != np.nan_to_num(readings[","])))
    small, large = sorted((readings["."][row], readings[","][row]), key=abs)
    mark, noun = (".", "point") if small == readings["."][row] else (",", "comma")
    if mark == "." and not notation.semicolons:
        return column._replace(values=readings["."])
    remedy = "Convert the column to numbers."
    if can_pass("decimal"):
        remedy = f"Pass {option('decimal', ',')} or {option('decimal', '.')} to say which."
    example = f"{large:,.0f}".replace(",", mark)
    fault = f"holds {example!r}, which may have a decimal {noun} or a {noun} between thousands. {remedy}"
    return column._replace(values=readings["."], fault=fault)


def _of_times(text: Column, filled: Any, rows: np.ndarray) -> Column:
    present, words = filled.is_valid().to_numpy(zero_copy_only=False), [*text.words, ""]
    iso = times.iso_seconds(filled)
    readings = times.time_readings(words) if iso is None else {"day": iso, "month": iso}
    unread = {order: np.isnan(values) & present for order, values in readings.items()}
    order = min(unread, key=lambda order: unread[order].sum())
    if unread[order].any():
        row = int(np.argmax(unread[order][rows]))
        word = words[rows[row]]
        fault = f"seems to hold dates or times, but {word[:40]!r} {place(row)} {times.why_unreadable(word)}"
        return text._replace(fault=fault + or_leave_out())
    column = Column(text.name, readings[order][rows], "date", text=text if len(words) <= _GLANCE else None)
    column = column._replace(is_duration=times.is_duration(words[int(present.argmax())]))
    if np.array_equal(readings["day"], readings["month"], equal_nan=True):
        return column
    if unread["day"].any() or unread["month"].any():
        return column._replace(date_order=order)
    return column._replace(month_first=readings["month"][rows], text=text)


def _filled_rows(column: Column) -> int:
    return int(np.isin(column.values, [code for code, word in enumerate(column.words) if not _is_marker(word)]).sum())


def _why_not_categories(column: Column, words: list[str], marks: str) -> str | None:
    def example(word: str) -> str:
        return f"{word[:40]!r} {place(int(np.argmax(column.values == column.words.index(word))))}"

    maybe = [word for word in words if not word[0].isalpha()]
    numbers = max(({word for word in maybe if is_number(word, mark)} for mark in marks), key=len)
    others = [word for word in words if word not in numbers]
    # Codes repeat. A few numbers that never do are a short column of measurements.
    unrepeated = len(numbers) > len(others) and len(words) == _filled_rows(column)
    if others and (len(numbers) > max(MOST_CODES, len(others)) or unrepeated):
        return f"holds numbers, but also {example(others[0])}. Correct that cell{or_leave_out()}"
    few = len(others) <= _MOST_LEVELS and 2 * len(others) <= len(column.values)
    if others and not few and all(map(_LIST.match, others[:_GLANCE])):
        return (
            f"holds lists written as text, such as {example(others[0])}. Store real lists, as Parquet and JSON Lines "
            f"can{or_leave_out()}"
        )
    measures = [_MEASURE.fullmatch(word) for word in others[:_GLANCE]] if len(others) > _MOST_LEVELS else [None]
    if all(measures) and len({each.groups() for each in measures if each}) == 1:
        return f"holds numbers with a unit, such as {example(others[0])}. Remove the unit{or_leave_out()}"
    return None
