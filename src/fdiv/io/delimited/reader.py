"""Reads CSV and its relatives: by Arrow where every line is one whole row, and otherwise by the csv module."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile, zip_longest
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv.io.delimited.dialects import LINE, Dialect, SplitError, find_dialect
from fdiv.io.delimited.whole_lines import WholeLines
from fdiv.io.layout.footers import TAIL_ROWS, notes_start, skipped_notes
from fdiv.io.layout.grid import HEAD_ROWS, Grid, head_of, is_blank, trimmed
from fdiv.io.layout.header import Layout, Row, find_layout
from fdiv.io.options import ReadOptions
from fdiv.tables.values.cells import kind_of, likely_type
from fdiv.tables.values.table import Table

_HEAD_BYTES = 2**20
# Room for the last rows of a table of a few hundred columns, in which notes are looked for.
_TAIL_BYTES = 2**17


def _quote_remedy() -> str:
    as_letters = f"If quotes are only letters here, pass {option('quotes', False)}"
    return f'Close the quote, or write it as "" inside a quoted cell. {as_letters}'


class _Notes(NamedTuple):
    start: int  # in bytes
    said: str


def read_delimited(text: memoryview, name: str, options: ReadOptions) -> Table:
    """`text` is UTF-8."""
    dialect, head, layout = _survey(text, name, options)
    if notes := _notes_below(text, dialect, layout):
        text = text[: notes.start]
        # In a short file they have had a say in the layout.
        dialect, head, layout = _survey(text, name, options)
        layout.notes.append(notes.said)
    grid = Grid(name, layout)

    data = [row.cells for row in head if row.line >= layout.first_line]
    if not (data and len(data[0]) >= layout.width and _by_arrow(text, dialect, grid, data, options)):
        grid.fill(_rows(text, dialect, layout, name, options), dialect.delimiter == " ")
    return grid.table(replace(options, delimiter=dialect.delimiter))


def _survey(text: memoryview, name: str, options: ReadOptions) -> tuple[Dialect, list[Row], Layout]:
    first = (line for line in islice(LINE.finditer(text), options.skip, None) if not is_blank([line[0].decode()]))
    lines = list(islice(first, 3))
    lines += takewhile(lambda line: line.end() < lines[0].start() + _HEAD_BYTES, islice(first, HEAD_ROWS))
    if not lines:
        raise InputError(f"{name} is empty.")
    dialect = find_dialect([line[0].decode() for line in lines], name, options)
    head = head_of((row for row, _ in _records(text, dialect, name, options.skip)), name)
    return dialect, head, find_layout(head, options.header, dialect)


def _notes_below(text: memoryview, dialect: Dialect, layout: Layout) -> _Notes | None:
    if not (first := next(islice(LINE.finditer(text), layout.first_line - 1, None), None)):
        return None
    lines = list(LINE.finditer(text, max(first.start(), len(text) - _TAIL_BYTES)))
    # The first may have been cut in two.
    lines = lines[0 if lines[0].start() == first.start() else 1 :][-TAIL_ROWS:]
    if dialect.quotes:
        # Above a line with a lone quote, lines may be parts of one cell.
        lone = [position for position, line in enumerate(lines) if line[0].count(b'"') % 2]
        lines = lines[lone[-1] :] if lone else lines
    tail = [trimmed(next(dialect.split([line[0].decode()]), [])) for line in lines]
    start = notes_start(tail, layout)
    return None if start is None else _Notes(lines[start].start(), skipped_notes(tail[start:]))


def _by_arrow(text: memoryview, dialect: Dialect, grid: Grid, head: list[list[str]], options: ReadOptions) -> bool:
    """Fills the grid, unless some line is not one row with as many cells as the first."""
    layout = grid.layout
    # Arrow spends time and memory on each column, which a few very wide rows do not repay.
    is_wide = layout.width > 1000 and len(text) < 500 * layout.width
    if is_wide or dialect.delimiter == " " or not dialect.delimiter.isascii():
        return False
    start = next(islice(LINE.finditer(text), layout.first_line - 1, None)).start()
    gap = bytes(text[-1000:]).removeprefix(bytes(text[-1000:]).rstrip(b"\r\n"))
    lines = WholeLines(text[start : len(text) - len(gap)], dialect, layout.width)
    as_text = [pa.string()] * len(head[0])
    attempts = [as_text]
    if len(head) >= HEAD_ROWS // 2:
        columns = zip(layout.names or map(str, range(layout.width)), zip_longest(*head, fillvalue=""), strict=False)
        hoped = [likely_type(name, cells, options.notation) for name, cells in columns]
        # A copy of the header is found by its first cell, as text.
        if layout.names and kind_of(layout.names[0]) != "word":
            hoped[0] = pa.string()
        attempts.insert(0, [*hoped, *as_text[len(hoped) :]])
    for types in attempts:
        # Floats would round whole numbers as long as some identifiers are.
        floats = [
            position
            for position, kind in enumerate(types)
            if kind == pa.float64()
            or (kind == pa.int64() and all(len("".join(r[position : position + 1])) < 15 for r in head))
        ]
        if (found := lines.parsed(types, floats)) is None:
            continue
        if any(pc.max(pc.binary_length(column)).as_py() for column in found[layout.width :]):
            return False
        if grid.take(found[: layout.width]):
            grid.skipped.update("empty row" for _ in gap.splitlines()[1:])
            return True
    return False


def _records(text: memoryview, dialect: Dialect, name: str, skip: int) -> Iterator[tuple[Row, list[str]]]:
    """Each row, and the lines that it was made from."""
    number, taken = skip + 1, []

    def lines() -> Iterator[str]:
        for line in islice(LINE.finditer(text), skip, None):
            taken.append(line[0].decode())
            yield taken[-1]

    try:
        for cells in dialect.split(lines(), strict=True):
            yield Row(number, cells), taken
            number += len(taken)
            taken.clear()
    except SplitError:
        raise InputError(
            f"{name}: line {number} has a quote that opens a cell, but none that ends it. {_quote_remedy()}."
        ) from None


def _rows(text: memoryview, dialect: Dialect, layout: Layout, name: str, options: ReadOptions) -> Iterator[Row]:
    for row, lines in _records(text, dialect, name, options.skip):
        is_short = row.line >= layout.first_line and len(row.cells) < layout.width
        if len(lines) > 1 and not options.quotes and (is_short or _are_rows(lines, dialect, layout)):
            raise InputError(
                f"{name}: line {row.line} has a quote that joins it to line {row.line + len(lines) - 1}, though the "
                f"lines look like rows. {_quote_remedy()}; if one cell does span these lines, {option('quotes', True)}."
            )
        # pandas writes a missing value between spaces as nothing at all.
        if options.delimiter == " " and len(row.cells) < layout.width == len(cells := lines[0].split(" ")):
            row = Row(row.line, [cell.strip('"\r\n') for cell in cells])
        yield row


def _are_rows(lines: list[str], dialect: Dialect, layout: Layout) -> bool:
    """Two stray quotes make one valid cell of all the rows between them."""
    mark = re.escape(dialect.delimiter)
    closed = re.compile(rf'(?<![^{mark}]) *"(?:[^"]|"")*" *(?![^{mark}\r\n])')
    bare = (closed.sub(lambda cell: cell[0].replace(dialect.delimiter, ""), line) for line in lines if line.strip())
    rows = [[cell.replace('"', "").strip() for cell in row] for row in Dialect(dialect.delimiter, False).split(bare)]
    whole = [row for row in rows if len(row) >= layout.width and not any(row[layout.width :])]
    # A stray quote in the header joins it to the rows below.
    alike = sum((row is rows[0] and len(rows) > 2) or not layout.strangers(row) for row in whole)
    return 2 * alike > len(rows)
