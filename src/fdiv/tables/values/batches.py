"""Reads a batch of a large table as a sample of it was read, whatever the batch's own cells suggest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.arrays import Booleans
from fdiv._core.notices import InputError
from fdiv.tables.values.arrow_types import is_list, is_text, plain
from fdiv.tables.values.columns import read_columns
from fdiv.tables.values.stored import Mixed, Notation, Packed, row_count
from fdiv.tables.values.table import Column, or_leave_out
from fdiv.tables.values.written import times
from fdiv.tables.values.written.markers import NO_NUMBER
from fdiv.tables.values.written.numbers import TRUTH, is_number
from fdiv.tables.values.written.text import read_words


def read_like(
    table: str, stored: Iterable[tuple[str, Any]], likes: Sequence[Column], rows: int, notation: Notation
) -> list[Column]:
    """A column for each of `likes`. An `InputError` names the first cell that cannot be read as its sample was."""
    marks = {like.decimal_mark for like in likes} - {None}
    if len(marks) == 1:
        # For the columns whose samples show none.
        notation = notation._replace(decimal=marks.pop())
    reader = _Reader(table, {like.stored_name: like for like in likes}, notation)
    found = {column.name: column for name, cells in stored for column in reader.columns(name, cells)}
    return [found.get(like.name) or _blank(like, rows) for like in likes]


def read_key(name: str, stored_name: str, cells: Any, notation: Notation) -> Column:
    """A column that names things, read so that a value comes out the same in any batch."""
    if name != stored_name and pa.types.is_struct(getattr(cells, "type", pa.null())):
        for field, part in zip(cells.type, cells.flatten(), strict=True):
            if f"{name}.".startswith(f"{stored_name}.{field.name}."):
                return read_key(name, f"{stored_name}.{field.name}", part, notation)
    if isinstance(cells, Packed | Mixed) or is_text(getattr(cells, "type", pa.null())):
        return read_words(name, _as_text(cells), False, notation)
    for column in read_columns([(stored_name, cells)], notation._replace(categories=())):
        if column.name == name:
            return column._replace(values=column.values + column.origin, origin=0) if column.origin else column
    return Column(name, np.full(row_count(cells), np.nan))


def _blank(like: Column, rows: int) -> Column:
    text = like.text and _blank(like.text, rows)
    blank = like._replace(values=np.full(rows, np.nan), words=like.words[:1], text=text)
    return blank._replace(month_first=None, markers=(), offsets=None, low_bits=None, is_padded=None)


def _is_truth(column: Column) -> bool:
    return column.text is not None and any(word.lower() in TRUTH for word in column.text.words[: 4 * len(TRUTH)])


def _as_text(cells: Any) -> Any:
    if isinstance(cells, Packed | Mixed):
        return cells.cells
    cells = pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells
    return cells if is_text(cells.type) else cells.cast(pa.large_string())


class _Reader:
    def __init__(self, table: str, likes: Mapping[str, Column], notation: Notation) -> None:
        self.table = table
        self.likes = likes  # for a vector, its last column
        self.notation = notation

    def columns(self, name: str, cells: Any) -> Iterator[Column]:
        """None for cells that are all missing."""
        is_written = isinstance(cells, Packed | Mixed)
        if isinstance(cells, pa.Array | pa.ChunkedArray):
            cells = plain(cells)
            is_written = is_text(cells.type)
            if pa.types.is_struct(cells.type):
                for field, part in zip(cells.type, cells.flatten(), strict=True):
                    yield from self.columns(f"{name}.{field.name}", part)
                return
            if cells.null_count == len(cells):
                return
        like = self.likes.get(name)
        if like is None or (like.fault and like.kind != "text"):
            return
        if like.vector:
            yield from self._vector(cells, like)
        elif like.is_empty and not like.declared:
            # The sample has shown nothing of what it holds.
            yield from read_columns([(name, cells)], self.notation)
        elif like.kind == "text":
            if (text := self._words(cells, like)).words:
                yield text._replace(fault=like.fault)
        elif not (column := self._values(cells, like, is_written)).is_empty or column.text:
            yield column

    def _words(self, cells: Any, like: Column) -> Column:
        if is_list(getattr(cells, "type", pa.null())):
            raise self._misfit(like, cells, cells.is_valid().to_numpy(zero_copy_only=False), "text")
        return read_words(like.name, _as_text(cells), like.declared, self.notation)

    def _read(self, cells: Any, like: Column) -> list[Column]:
        name = like.stored_name
        decimal = like.decimal_mark or self.notation.decimal
        notation = self.notation._replace(decimal=decimal, categories=[name] if like.declared else [])
        return read_columns([(name, cells)], notation)

    def _vector(self, cells: Any, like: Column) -> list[Column]:
        length = 1 + int(like.name[like.name.rindex("[") + 1 : -1])
        columns = self._read(cells, like)
        if columns[-1].name == like.name:
            return columns
        fits = np.zeros(row_count(cells), bool)
        if is_list(getattr(cells, "type", pa.null())):
            fits = pc.list_value_length(cells).fill_null(length).to_numpy() == length
        raise self._misfit(like, cells, ~fits, f"lists of {length:,} numbers")

    def _values(self, cells: Any, like: Column, is_written: bool) -> Column:
        if is_written and like.kind == "date":
            return self._dates(_as_text(cells), like)
        column = self._read(cells, like)[0]
        if is_written and not self._agrees(column, like):
            # A file's dictionary may hold the words of other batches, which have no say here.
            text = self._words(_as_text(cells).cast(pa.large_string()), like)
            return self._as_sample_was(text, cells, like)
        if column.kind != like.kind or column.vector or column.fault:
            is_filled = ~np.isnan(column.values) | bool(column.fault)
            raise self._misfit(like, cells, is_filled, "dates" if like.kind == "date" else "numbers")
        if is_written and like.text and not column.text:
            return column._replace(text=self._words(cells, like))
        return column

    def _agrees(self, column: Column, like: Column) -> bool:
        is_alike = column.is_empty or _is_truth(column) == _is_truth(like)
        return column.kind == like.kind and not column.fault and is_alike

    def _as_sample_was(self, text: Column, cells: Any, like: Column) -> Column:
        """The slow way, which finds the cell at fault if there is one."""
        is_truth = _is_truth(like)
        marks = like.decimal_mark or self.notation.decimal_marks

        def misfits(mark: str) -> Booleans:
            fits = [w in NO_NUMBER or (w.lower() in TRUTH if is_truth else is_number(w, mark)) for w in text.words]
            return ~np.array([*fits, True])[np.fmax(text.values, -1).astype(np.intp)]

        is_misfit = min(map(misfits, marks), key=np.count_nonzero)
        if is_misfit.any():
            raise self._misfit(like, cells, is_misfit, "true or false" if is_truth else "numbers")
        (column,) = self._read(_as_text(cells).cast(pa.large_string()), like)
        if column.fault:
            raise InputError(f"{self.table}: column {like.name!r} {column.fault}")
        return column

    def _dates(self, cells: Any, like: Column) -> Column:
        is_packed = pa.types.is_dictionary(cells.type)
        if not (is_packed or like.text) and (seconds := times.iso_seconds(cells)) is not None:
            return like._replace(values=seconds, month_first=None, offsets=times.written_offsets(cells, seconds))

        text = self._words(cells, like)
        codes = np.fmax(text.values, -1).astype(np.intp)
        words = [*(None if word in NO_NUMBER else word for word in text.words), None]
        distinct = pa.array(words, pa.large_string())
        iso = times.iso_seconds(distinct)
        readings = times.time_readings([word or "" for word in words]) if iso is None else {"day": iso, "month": iso}
        day, month = readings["day"], readings["month"]
        if like.date_order:
            day = month = readings[like.date_order]
        elif like.month_first is None:
            # The sample's dates show no order, so each of these must show its own.
            day = month = np.where(np.abs(day - month) > 0, np.nan, np.fmax(day, month))
        is_unread = np.isnan(day + month) & np.array([word is not None for word in words])
        if is_unread[codes].any():
            order = f" with the {like.date_order} first" if like.date_order else ""
            raise self._misfit(like, cells, is_unread[codes], f"dates or times{order}")
        month_first = None if like.month_first is None else month[codes]
        offsets = times.written_offsets(distinct, day)
        offsets = None if offsets is None else offsets[codes]
        return like._replace(values=day[codes], month_first=month_first, text=like.text and text, offsets=offsets)

    def _misfit(self, like: Column, cells: Any, is_misfit: Booleans, what: str) -> InputError:
        row = int(is_misfit.argmax())
        cell = str((cells.cells if isinstance(cells, Packed | Mixed) else cells)[row])
        return InputError(
            f"{self.table}: column {like.stored_name!r} holds {what}, but also {cell[:40]!r} "
            f"{self.notation.place(row)}. Correct that cell{or_leave_out()}"
        )
