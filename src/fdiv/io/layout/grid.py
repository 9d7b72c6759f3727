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
from fdiv.io.layout.footers import ends_in_totals
from fdiv.io.layout.header import Layout, Row
from fdiv.io.options import ReadOptions, check_names, check_width
from fdiv.tables.values.columns import Mixed, Packed
from fdiv.tables.values.table import Table

# The header is looked for among so many rows that are not empty, or fewer if they are very wide.
HEAD_ROWS, _HEAD_CELLS = 100, 200_000
_BATCH_CELLS = 200_000
_INDEX_NAMES = ("", "Unnamed: 0", "__null_dask_index__")
# Spaces, a drawn rule, or a Markdown fence.
_BLANK = re.compile(r"[\s\x1a]*|```\w*\s*|(?=.*(---|===))[-=:+|\s]*")
_BLANK_LETTERS = " \t\u00a0\x1a-=:+|"


def is_blank(cells: Sequence[str]) -> bool:
    return not (cells and cells[0][:1].isalnum()) and bool(_BLANK.fullmatch(" ".join(cells)))


def trimmed(cells: Sequence[str]) -> list[str]:
    """No cells at all for an empty row."""
    return [] if is_blank(cells) else [cell.strip() for cell in cells]


def head_of(rows: Iterable[Row], file: str) -> list[Row]:
    head, cells = [], 0
    for line, row in islice((row for row in rows if not is_blank(row.cells)), HEAD_ROWS):
        check_width(len(row), file)
        head.append(Row(line, [cell.strip() for cell in row]))
        if (cells := cells + len(row)) > _HEAD_CELLS:
            break
    if not head:
        raise InputError(f"{file} is empty.")
    return head


class Grid:
    """The cells of the data, a column at a time."""

    def __init__(self, file: str, layout: Layout) -> None:
        self.file, self.layout = file, layout
        self.columns: list[Any] = []
        self.skipped: Counter[str] = Counter()
        self.short_lines: list[int] = []
        self.lines = array("q")  # of the rows that `fill` took for data
        self.numbers: dict[int, Floats] = {}  # by position, those that a workbook has stored among text

    def fill(self, rows: Iterable[Row], is_aligned: bool = False) -> None:
        """In aligned columns a missing cell would shift those after it, so no row may be short."""
        width, batches = self.layout.width, []
        data = self._data(rows, is_aligned)
        while batch := list(islice(data, 100 + _BATCH_CELLS // width)):
            batches.append([pa.array(column, pa.string()) for column in zip(*batch, strict=True)])
        self.columns = batches[0] if len(batches) == 1 else list(map(pa.chunked_array, zip(*batches, strict=True)))

    def take(self, columns: list[Any]) -> bool:
        """From columns in which every line is a whole row. False if some may not be data, which only text can show."""
        first, names = columns[0], self.layout.names
        rows = np.flatnonzero(_may_be_blank(first))
        for column in columns[1:]:
            rows = rows[_may_be_blank(column.take(rows))] if rows.size else rows
        if not pa.types.is_primitive(first.type):
            text = first.cast(pa.string())
            is_odd = pc.or_(pc.starts_with(text, "```"), pc.equal(text, names[0] if names else "```"))
            rows = np.union1d(rows, np.flatnonzero(is_odd.to_numpy()))
        if rows.size and any(column.type != pa.string() for column in columns):
            return False
        parts = (column.take(rows).to_pylist() for column in columns if rows.size)
        dropped = {row: why for row, *cells in zip(rows, *parts, strict=True) if (why := self._skips(cells))}
        if dropped:
            kept = pa.array(~np.isin(np.arange(len(first)), list(dropped)))
            columns = [column.filter(kept) for column in columns]
        self.columns = columns
        self.skipped.update(dropped.values())
        return True

    def table(self, options: ReadOptions) -> Table:
        file, names, notes = self.file, self.layout.names, list(self.layout.notes)
        if not self.columns or not len(self.columns[0]):
            raise InputError(f"{file} has a header but no rows.")
        notes += [f"skipped {count(number, what)}" for what, number in sorted(self.skipped.items())]
        if short := self.short_lines:
            notes.append(
                f"took the last cells of {count(len(short), 'short row')} as missing, first on line {short[0]}"
            )
        named = self._named(options, notes)
        remedy = f" If line {self.layout.header_line} has data rather than names, pass {option('header', False)}."
        check_names(list(named.values()), file, options, remedy)

        def first(rows: int) -> Table:
            stored = [(name, self._stored(position, rows)) for position, name in named.items()]
            return options.table(file, stored, bool(names), notes)

        table = first(len(self.columns[0]))
        if ends_in_totals(table, [str(column[-1]) for column in self.columns], self.layout):
            notes.append("left out a last row of totals")
            # Read again, since its words must have no say in what the columns hold.
            table = first(len(table) - 1)
        if names and len(table) == len(self.columns) - 1:
            return replace(table, row_names=_as_written(self.columns[0]))
        return table

    def _named(self, options: ReadOptions, notes: list[str]) -> dict[int, str]:
        """The names of the columns to read, by their positions."""
        names, named = self.layout.names, {}
        comment = r"^#\s*(?=.)" if options.delimiter == " " else r"^#\s+"
        for position, column in enumerate(self.columns):
            name = names[position] if names else ""
            if not name and (example := _first_filled(column)) is None:
                continue
            if not names:
                named[position] = str(position)
            elif position == 0 and name in _INDEX_NAMES:
                notes.append("left out the unnamed index column")
            elif not name and options.only:
                notes.append(f"left out the unnamed column number {position + 1}")
            elif not name:
                raise InputError(
                    f"{self.file}: column number {position + 1} has values but no name, such as {example!r}. Name it."
                )
            else:
                named[position] = name if position else re.sub(comment, "", name)
        return named

    def _stored(self, position: int, rows: int) -> Any:
        cells = self.columns[position]
        cells = cells if rows == len(cells) else cells[:rows]
        if position in self.numbers:
            return Mixed(cells, self.numbers[position][:rows])
        return Packed(cells) if pa.types.is_dictionary(cells.type) else cells

    def _data(self, rows: Iterable[Row], is_aligned: bool) -> Iterator[list[str]]:
        width = self.layout.width
        for line, cells in rows:
            if line < self.layout.first_line:
                continue
            if why := self._skips(cells):
                self.skipped[why] += 1
            elif cells[0].startswith("#") and _is_comment(cells, width, is_aligned):
                self.skipped["comment"] += 1
            elif len(cells) == width:
                self.lines.append(line)
                yield cells
            elif is_aligned or "".join(cells[width:]).strip():
                raise InputError(self._misfit(line, len(cells), is_aligned))
            else:
                if len(cells) < width:
                    self.short_lines.append(line)
                self.lines.append(line)
                yield cells[:width] + [""] * (width - len(cells))

    def _skips(self, cells: Sequence[str]) -> str | None:
        """What a row is, if it is not data."""
        if is_blank(cells):
            return "empty row"
        names = self.layout.names or []
        is_copy = len(names) > 1 and cells[0] == names[0] and [cell.strip() for cell in cells[: len(names)]] == names
        return "repeated header" if is_copy and self.layout.strangers(names) else None

    def _misfit(self, line: int, cells: int, is_aligned: bool) -> str:
        others = (
            f"the header names {self.layout.width}" if self.layout.names else f"the others have {self.layout.width}"
        )
        remedy = (
            "Write NA for a missing value, and put quotes round one with a space in it"
            if is_aligned
            else "Name every column, and put quotes round a value that holds the delimiter"
        )
        remedy += f"; or pass {option('delimiter')}"
        return f"{self.file}: line {line} has {count(cells, 'cell')}, but {others}. {remedy}."


def _may_be_blank(column: Any) -> np.ndarray:
    if pa.types.is_primitive(column.type):
        return np.isnan(column.to_numpy())
    return pc.binary_length(pc.utf8_ltrim(column.cast(pa.string()), _BLANK_LETTERS)).to_numpy() == 0


def _is_comment(cells: list[str], width: int, is_aligned: bool) -> bool:
    """Rather than a row that starts with #3 or #N/A."""
    is_set_off = not cells[0][1:2].strip()
    return is_set_off or len(cells) != width if is_aligned else is_set_off and len(cells) < width


def _as_written(column: Any) -> list[str]:
    return [(cell or "").strip() for cell in column.cast(pa.string()).to_pylist()]


def _first_filled(column: Any) -> str | None:
    for part in (cells.cast(pa.string()) for cells in (column[:1], column)):
        if len(filled := part.filter(pc.not_equal(pc.utf8_trim_whitespace(part), ""))):
            return filled[0].as_py()[:40]
    return None
