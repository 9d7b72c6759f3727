"""Reads delimited text as a table."""

from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from fdiv.io.delimited import by_arrow, by_csv
from fdiv.io.delimited.dialects import LINE, Dialect, line_start
from fdiv.io.delimited.sniffing import find_dialect
from fdiv.io.layout.footers import TAIL_ROWS, notes_start, skipped_notes
from fdiv.io.layout.grid import Grid
from fdiv.io.layout.header import find_layout
from fdiv.io.layout.rows import HEAD_ROWS, Layout, Row, head_of, is_blank, trimmed
from fdiv.io.options import NoRows, ReadOptions
from fdiv.tables.values.table import Table

# The dialect is worked out from at most so many bytes, to bound the time, but always from a few lines.
_HEAD_BYTES = 2**20
_FEWEST_LINES = 3
# Room for the last rows of a table of a few hundred columns, in which notes are looked for.
_TAIL_BYTES = 2**17


class _Footer(NamedTuple):
    start: int  # in bytes
    note: str


def read_delimited(text: memoryview, name: str, options: ReadOptions) -> Table:
    """`text` is UTF-8."""
    dialect, head, layout = survey(text, name, options)
    if footer := find_footer(text, dialect, layout):
        text = text[: footer.start]
        # In a short file the footer has had a say in the layout.
        dialect, head, layout = survey(text, name, options)
        layout.notes.append(footer.note)

    grid = Grid(name, layout)
    first_data = [row.cells for row in head if row.line >= layout.first_line]
    if not by_arrow.fill_grid(grid, text, dialect, first_data, options.notation):
        rows = by_csv.checked_rows(text, dialect, layout, name, options)
        grid.fill_from_rows(rows, is_aligned=dialect.delimiter == " ")
    return grid.table(replace(options, delimiter=dialect.delimiter))


def survey(text: memoryview, name: str, options: ReadOptions) -> tuple[Dialect, list[Row], Layout]:
    lines = _first_lines(text, options.skip)
    if not lines:
        raise NoRows(f"{name} is empty.")
    dialect = find_dialect(lines, name, options)
    head = head_of((row for row, _ in by_csv.split_rows(text, dialect, name, options.skip)), name)
    starts_quoted = all(line.startswith('"') for line in lines)
    return dialect, head, find_layout(head, options.header, dialect.delimiter, starts_quoted)


def _first_lines(text: memoryview, skip: int) -> list[str]:
    """Those that are not empty."""
    filled = (line for line in islice(LINE.finditer(text), skip, None) if not is_blank([line[0].decode()]))
    first = list(islice(filled, _FEWEST_LINES))
    further = takewhile(lambda line: line.end() < first[0].start() + _HEAD_BYTES, islice(filled, HEAD_ROWS))
    return [line[0].decode() for line in (*first, *further)]


def find_footer(text: memoryview, dialect: Dialect, layout: Layout) -> _Footer | None:
    data_start = line_start(text, layout.first_line)
    tail_start = max(data_start, len(text) - _TAIL_BYTES)
    lines = list(LINE.finditer(text, tail_start))
    if tail_start > data_start:
        # It may have been cut in two.
        del lines[0]
    lines = lines[-TAIL_ROWS:]
    # Above a line with a lone quote, lines may be parts of one cell.
    with_lone_quote = [position for position, line in enumerate(lines) if line[0].count(b'"') % 2]
    if dialect.quotes and with_lone_quote:
        lines = lines[with_lone_quote[-1] :]

    tail = [trimmed(next(dialect.split([line[0].decode()]), [])) for line in lines]
    start = notes_start(tail, layout)
    return None if start is None else _Footer(lines[start].start(), skipped_notes(tail[start:]))
