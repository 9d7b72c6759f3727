"""Stored columns to `Column`s. Files and frames both come this way, so a value means the same in each."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.spelling import can_pass, option
from fdiv._core.text import normalize_name
from fdiv._runtime.threads import run
from fdiv.tables.values.arrow_types import is_list, is_number_type, plain
from fdiv.tables.values.stored import Mixed, Notation, Packed, row_count
from fdiv.tables.values.table import Column, Kind, in_native_order, or_leave_out
from fdiv.tables.values.written import times
from fdiv.tables.values.written.categories import as_categories
from fdiv.tables.values.written.markers import MISSING
from fdiv.tables.values.written.numbers import as_floats, low_bits
from fdiv.tables.values.written.text import WrittenNumbers, read_mixed, read_text

# Longer columns are read in threads, since Arrow parses text without the GIL.
_MANY_ROWS = 50_000
# So many first values show whether a column has fractions.
_HEAD = 1000


def read_columns(stored: Iterable[tuple[str, Any]], notation: Notation) -> list[Column]:
    """From names and Arrow arrays, or NumPy arrays of numbers or times."""
    categories = set(map(normalize_name, notation.categories))

    def read(named_cells: tuple[str, Any]) -> Sequence[Column | WrittenNumbers]:
        name, cells = named_cells
        declared = bool(categories) and normalize_name(name) in categories
        found = _read(name, cells, declared, notation)
        has_type = notation.has_types and name not in notation.partition_keys
        if has_type and len(found) == 1 and (kind := _stored_kind(cells)):
            return [_stored_as(found[0], kind)]
        return found

    # Columns that are yet to be loaded are no list. They come in turn, to spare memory.
    if notation.in_file and isinstance(stored, list) and row_count(stored[0][1]) > _MANY_ROWS:
        parts = run(read, stored, pa.cpu_count(), "Reading columns")
    else:
        parts = list(map(read, stored))
    found = [column for part in parts for column in part]
    proven = _proven_decimal_marks(found)
    return [each if isinstance(each, Column) else _choose_decimal_mark(each, proven, notation) for each in found]


def _stored_kind(cells: Any) -> Kind | None:
    if isinstance(cells, np.ndarray):
        return "date" if cells.dtype.kind in "mM" else "numeric"
    if isinstance(cells, Packed | Mixed):
        return "text" if isinstance(cells, Packed) else None
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if cells.null_count == len(cells):
        return None
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return "text"
    if pa.types.is_temporal(kind):
        return "date"
    return "numeric" if is_number_type(kind) or pa.types.is_decimal(kind) else None


def _stored_as(column: Column | WrittenNumbers, kind: Kind) -> Column | WrittenNumbers:
    if isinstance(column, Column):
        return column._replace(stored_as=kind)
    return column._replace(column=column.column._replace(stored_as=kind))


def _read(name: str, cells: Any, declared: bool, notation: Notation) -> Sequence[Column | WrittenNumbers]:
    """One column, or several if its cells hold lists or fields."""
    if isinstance(cells, np.ndarray):
        return [_of_numpy(name, cells, declared)]
    if isinstance(cells, Packed):
        return [read_text(name, _unpacked_if_varied(cells.cells), declared, notation)]
    if isinstance(cells, Mixed):
        return [read_mixed(name, cells, declared, notation)]
    return _of_arrow(name, plain(cells), declared, notation)


def _of_arrow(name: str, cells: Any, declared: bool, notation: Notation) -> Sequence[Column | WrittenNumbers]:
    kind = cells.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return [read_text(name, cells, declared, notation)]
    if is_number_type(kind):
        return [_of_numbers(name, cells, declared)]
    if pa.types.is_dictionary(kind):
        are_categories = not pa.types.is_temporal(kind.value_type)
        return _read(name, cells.cast(kind.value_type), are_categories, notation)
    if pa.types.is_struct(kind):
        fields = [(f"{name}.{field.name}", part) for field, part in zip(kind, cells.flatten(), strict=True)]
        return [column for field in fields for column in read_columns([field], notation)]
    if is_list(kind):
        return _of_lists(name, cells, notation.whole_lists)
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind) and not declared:
        if pa.types.is_time(kind):
            cells = cells.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
        column = _of_numpy(name, cells.to_numpy(zero_copy_only=False), declared=False)
        return [column._replace(zone=getattr(kind, "tz", None))]

    try:
        text = cells.cast(pa.large_string())
    except pa.ArrowException:
        return [_faulty(name, len(cells), f"holds {kind} values, which are not numbers, dates or text. Convert it")]
    if pa.types.is_decimal(kind):
        notation = notation._replace(decimal=".")
    return [read_text(name, text, declared, notation)]


def _unpacked_if_varied(cells: Any) -> Any:
    """A dictionary saves nothing where most values differ."""
    most_words = max(len(chunk.dictionary) for chunk in cells.chunks)
    most_rows = max(len(chunk) for chunk in cells.chunks)
    return cells if 2 * most_words < most_rows else cells.cast(pa.large_string())


def _faulty(name: str, rows: int, fault: str) -> Column:
    return Column(name, np.full(rows, np.nan), fault=fault + or_leave_out())


def _of_numpy(name: str, values: np.ndarray, declared: bool) -> Column:
    values = in_native_order(values)
    if values.dtype.kind == "f":
        return Column(name, values, declared=declared)
    if values.dtype.kind not in "mM":
        return _of_numbers(name, pa.array(values), declared)
    if declared:
        return as_categories(name, pa.array(values.astype(str)), MISSING)._replace(declared=True)
    return Column(name, times.seconds(values), "date", is_duration=values.dtype.kind == "m")


def _of_numbers(name: str, cells: Any, declared: bool) -> Column:
    text = None
    if declared and not pa.types.is_floating(cells.type):
        text = as_categories(name, cells.cast(pa.large_string()), MISSING)
    values, origin = as_floats(cells)
    return Column(name, values, declared=declared, text=text, origin=origin, low_bits=low_bits(cells, values))


def _of_lists(name: str, cells: Any, keep_whole: bool) -> list[Column]:
    """A list of numbers in each row, such as an embedding."""
    flat = pc.list_flatten(cells)
    if not (is_number_type(flat.type) or pa.types.is_decimal(flat.type)):
        return [_faulty(name, len(cells), "holds lists of something other than numbers. Mend it")]
    values = flat.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    if keep_whole:
        lists = np.split(values, lengths.cumsum()[:-1])
        return [Column(name, np.fromiter(lists, object, len(cells)))]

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


def _proven_decimal_marks(found: list[Column | WrittenNumbers]) -> set[str]:
    """The marks of the columns that can be read in only one way."""
    written = [each.readings for each in found if isinstance(each, WrittenNumbers)]
    proven = {mark for readings in written if len(readings) == 1 for mark in readings}
    if proven or not written:
        return proven
    # A reader that made fractions of other columns would have made them of these, had the comma been decimal.
    return {"."} if any(_has_fractions(each) for each in found if isinstance(each, Column)) else set()


def _has_fractions(column: Column) -> bool:
    if column.kind != "numeric" or column.values.dtype.kind != "f":
        return False
    fractions, _ = np.modf(column.values[:_HEAD])
    return bool((fractions > 0).any())


def _choose_decimal_mark(written: WrittenNumbers, proven: set[str], notation: Notation) -> Column:
    """1,234 and 1.234 can each be read two ways. The other columns may show which."""
    column, readings = written
    marks = set(readings) & proven if len(readings) > 1 else set(readings)
    if len(marks) == 1:
        mark = marks.pop()
        return column._replace(values=readings[mark], decimal_mark=mark)

    column = column._replace(values=readings["."])
    row = int(np.argmax(np.nan_to_num(readings["."]) != np.nan_to_num(readings[","])))
    as_fraction, as_thousands = sorted((readings["."][row], readings[","][row]), key=abs)
    has_point = as_fraction == readings["."][row]
    if has_point and not notation.semicolons:
        return column._replace(decimal_mark=".")

    mark, noun = (".", "point") if has_point else (",", "comma")
    example = f"{as_thousands:,.0f}".replace(",", mark)
    remedy = "Convert the column to numbers."
    if can_pass("decimal"):
        remedy = f"Pass {option('decimal', ',')} or {option('decimal', '.')} to say which."
    fault = f"holds {example!r}, which may have a decimal {noun} or a {noun} between thousands. {remedy}"
    return column._replace(fault=fault)
