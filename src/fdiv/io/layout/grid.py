"""Makes a table of the rows below a header. Each is data, or is counted in a note, or is an error."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv.io.layout.footers import TOTALS_NOTE, ends_in_totals
from fdiv.io.layout.rows import Layout, Row, is_blank
from fdiv.io.options import INDEX_NOTE, PANDAS_INDEX, NoRows, ReadOptions, check_names
from fdiv.tables.values.stored import Mixed, Packed
from fdiv.tables.values.table import Table

# Python's strings take far more room than Arrow's, so rows are converted a batch at a time.
_BATCH_CELLS = 200_000
_FEWEST_BATCH_ROWS = 100
_INDEX_NAMES = ("", PANDAS_INDEX, "__null_dask_index__")
# All that the cells of a blank row can hold, a Markdown fence apart.
_BLANK_LETTERS = " \t\u00a0\x1a-=:+|"
_FENCE = "```"


class Grid:
    """The cells of the data, a column at a time."""

    def __init__(self, file: str, layout: Layout) -> None:
        self.file = file
        self.layout = layout
        self.columns: list[Any] = []
        self.skipped: Counter[str] = Counter()
        self.short_rows = 0
        self.first_short_line = 0
        self.lines = array("q")  # of the rows that `fill_from_rows` took for data
        self.numbers: dict[int, Floats] = {}  # by position, those that a workbook has stored among text

    def fill_from_rows(self, rows: Iterable[Row], is_aligned: bool = False) -> None:
        """In aligned columns a missing cell would shift those after it, so no row may be short."""
        data = self._data_rows(rows, is_aligned)
        batch_rows = _FEWEST_BATCH_ROWS + _BATCH_CELLS // self.layout.width
        batches = []
        while batch := list(islice(data, batch_rows)):
            batches.append([pa.array(column, pa.string()) for column in zip(*batch, strict=True)])
        self.columns = batches[0] if len(batches) == 1 else list(map(pa.chunked_array, zip(*batches, strict=True)))

    def fill_from_columns(self, columns: list[Any]) -> bool:
        """False if some rows may not be data, which only columns of text can show."""
        suspects = self._may_not_be_data(columns)
        if not suspects.size:
            self.columns = columns
            return True
        if any(column.type != pa.string() for column in columns):
            return False

        is_data = np.ones(len(columns[0]), bool)
        suspect_cells = [column.take(suspects).to_pylist() for column in columns]
        for row, *cells in zip(suspects, *suspect_cells, strict=True):
            if reason := self._why_not_data(cells):
                self.skipped[reason] += 1
                is_data[row] = False
        self.columns = columns if is_data.all() else [column.filter(is_data) for column in columns]
        return True

    def table(self, options: ReadOptions) -> Table:
        if not self.columns or not len(self.columns[0]):
            raise NoRows(f"{self.file} has a header but no rows.")
        has_header = bool(self.layout.names)
        names, notes = self.names_and_notes(options)

        def read_first(rows: int) -> Table:
            stored = [(name, self._stored(position, rows)) for position, name in names.items()]
            return options.table(self.file, stored, has_header, notes)

        table = read_first(len(self.columns[0]))
        last_row = [str(column[-1]) for column in self.columns]
        if len(table) > 1 and ends_in_totals(table.columns, last_row, self.layout):
            notes.append(TOTALS_NOTE)
            # Read again, since its words must have no say in what the columns hold.
            table = read_first(len(table) - 1)
        may_be_matrix = has_header and len(table) == len(self.columns) - 1
        return replace(table, row_names=_as_written(self.columns[0])) if may_be_matrix else table

    def names_and_notes(self, options: ReadOptions) -> tuple[dict[int, str], list[str]]:
        """The names of the columns to read, by their positions, and the account of what is left out."""
        notes = self._notes_on_rows()
        names = self._names(options, notes) if self.layout.names else self._numbers_as_names()
        remedy = f" If line {self.layout.header_line} has data rather than names, pass {option('header', False)}."
        check_names(list(names.values()), self.file, options, remedy)
        return names, notes

    def count_in(self, later: "Grid") -> None:
        """Adds what was skipped or filled in a later part of the file."""
        self.skipped += later.skipped
        self.short_rows += later.short_rows
        self.first_short_line = self.first_short_line or later.first_short_line

    def _may_not_be_data(self, columns: list[Any]) -> np.ndarray:
        """The rows that are worth showing to `_why_not_data`."""
        first, *others = columns
        rows = np.flatnonzero(_may_be_blank(first))
        for column in others:
            if rows.size:
                rows = rows[_may_be_blank(column.take(rows))]
        if pa.types.is_primitive(first.type):
            return rows
        text = first.cast(pa.string())
        is_suspect = pc.starts_with(text, _FENCE)
        if self.layout.names:
            is_suspect = pc.or_(is_suspect, pc.equal(text, self.layout.names[0]))
        return np.union1d(rows, np.flatnonzero(is_suspect.to_numpy()))

    def _notes_on_rows(self) -> list[str]:
        notes = list(self.layout.notes)
        notes += [f"skipped {count(number, what)}" for what, number in sorted(self.skipped.items())]
        if self.short_rows:
            short_rows = count(self.short_rows, "short row")
            notes.append(f"took the last cells of {short_rows} as missing, first on line {self.first_short_line}")
        return notes

    def _numbers_as_names(self) -> dict[int, str]:
        filled = (position for position, column in enumerate(self.columns) if first_filled(column) is not None)
        return {position: str(position) for position in filled}

    def _names(self, options: ReadOptions, notes: list[str]) -> dict[int, str]:
        """Those of the columns to read, by their positions."""
        # NumPy writes the header as a comment.
        comment_mark = r"^#\s*(?=.)" if options.delimiter == " " else r"^#\s+"
        names = {}
        for position, name in enumerate(self.layout.names or []):
            if not name and (example := first_filled(self.columns[position])) is None:
                continue
            if position == 0 and name in _INDEX_NAMES and options.keep_index:
                names[position] = PANDAS_INDEX
            elif position == 0 and name in _INDEX_NAMES:
                notes.append(INDEX_NOTE)
            elif name:
                names[position] = re.sub(comment_mark, "", name) if position == 0 else name
            elif options.only:
                notes.append(f"left out the unnamed column number {position + 1}")
            else:
                raise InputError(
                    f"{self.file}: column number {position + 1} has values but no name, such as {example!r}. Name it."
                )
        return names

    def _stored(self, position: int, rows: int) -> Any:
        cells = self.columns[position]
        if rows < len(cells):
            cells = cells[:rows]
            if pa.types.is_dictionary(cells.type):
                # The dictionary would still list the words of the rows that are cut off.
                cells = cells.cast(cells.type.value_type)
        if position in self.numbers:
            return Mixed(cells, self.numbers[position][:rows])
        return Packed(cells) if pa.types.is_dictionary(cells.type) else cells

    def _data_rows(self, rows: Iterable[Row], is_aligned: bool) -> Iterator[list[str]]:
        width = self.layout.width
        for line, cells in rows:
            if line < self.layout.first_line:
                continue
            if reason := self._why_not_data(cells):
                self.skipped[reason] += 1
            elif cells[0].startswith("#") and _is_comment_among_data(cells, width, is_aligned):
                self.skipped["comment"] += 1
            elif len(cells) == width:
                self.lines.append(line)
                yield cells
            elif is_aligned or "".join(cells[width:]).strip():
                raise InputError(self._wrong_width(line, len(cells), is_aligned))
            else:
                if len(cells) < width:
                    self.short_rows += 1
                    self.first_short_line = self.first_short_line or line
                self.lines.append(line)
                yield cells[:width] + [""] * (width - len(cells))

    def _why_not_data(self, cells: Sequence[str]) -> str | None:
        if is_blank(cells):
            return "empty row"
        names = self.layout.names or []
        is_copy = len(names) > 1 and cells[0] == names[0] and [cell.strip() for cell in cells[: len(names)]] == names
        # In a table of text, such a row may be data.
        return "repeated header" if is_copy and self.layout.has_mismatch(names) else None

    def _wrong_width(self, line: int, cells: int, is_aligned: bool) -> str:
        others = "the header names" if self.layout.names else "the others have"
        remedy = (
            "Write NA for a missing value, and put quotes round one with a space in it"
            if is_aligned
            else "Name every column, and put quotes round a value that holds the delimiter"
        )
        remedy += f"; or pass {option('delimiter')}"
        return f"{self.file}: line {line} has {count(cells, 'cell')}, but {others} {self.layout.width}. {remedy}."


def _may_be_blank(column: Any) -> np.ndarray:
    if pa.types.is_primitive(column.type):
        return np.isnan(column.to_numpy())
    return pc.binary_length(pc.utf8_ltrim(column.cast(pa.string()), _BLANK_LETTERS)).to_numpy() == 0


def _is_comment_among_data(cells: list[str], width: int, is_aligned: bool) -> bool:
    """Stricter than above the header: a row that starts with # is data if it could be."""
    mark_stands_apart = not cells[0][1:2].strip()
    if is_aligned:
        return mark_stands_apart or len(cells) != width
    return mark_stands_apart and len(cells) < width


def _as_written(column: Any) -> list[str]:
    return [(cell or "").strip() for cell in column.cast(pa.string()).to_pylist()]


def first_filled(column: Any) -> str | None:
    # The first cell nearly always settles it, without a cast of the whole column.
    for cells in (column[:1], column):
        text = cells.cast(pa.string())
        filled = text.filter(pc.not_equal(pc.utf8_trim_whitespace(text), ""))
        if len(filled):
            return filled[0].as_py()[:40]
    return None
