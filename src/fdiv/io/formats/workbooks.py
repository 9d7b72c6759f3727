"""Reads one sheet of an Excel or OpenDocument workbook, laid out as a CSV file may be."""

import datetime
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import normalize_name
from fdiv.io.contents import FileContents
from fdiv.io.formats.sheets import fill_merged, mend_durations, merges_of
from fdiv.io.layout.footers import TAIL_ROWS, notes_start, skipped_notes
from fdiv.io.layout.grid import Grid
from fdiv.io.layout.header import find_layout
from fdiv.io.layout.rows import Layout, Row, head_of, trimmed
from fdiv.io.options import ReadOptions, unreadable
from fdiv.tables.values.table import Table


def read_workbook(contents: FileContents, options: ReadOptions) -> Table:
    from python_calamine import CalamineWorkbook

    with (
        unreadable(contents.name, "a workbook", "Save it as CSV; or, if it is an archive, unpack it."),
        contents.open() as file,
    ):
        sheet = _sheet(CalamineWorkbook.from_filelike(file), contents.name, options.sheet)
        top, left = sheet.start or (0, 0)
        stored = sheet.to_python()
        merges = merges_of(sheet, contents)
    name = f"{contents.name}, sheet {sheet.name}" if options.sheet else contents.name

    def rows(first_line: int) -> Iterator[Row]:
        return (Row(line, list(map(_written, row))) for line, row in enumerate(stored, top + 1) if line >= first_line)

    def survey() -> Layout:
        return find_layout(head_of(rows(options.skip + 1), name), options.header)

    layout = survey()
    tail_line = max(layout.first_line, top + len(stored) - TAIL_ROWS)
    tail = [trimmed(row.cells) for row in rows(tail_line)]
    if (start := notes_start(tail, layout)) is not None:
        del stored[len(stored) - len(tail) + start :]
        # In a short sheet the notes have had a say in the layout.
        layout = survey()
        layout.notes.append(skipped_notes(tail[start:]))
    rows_above_data = max(0, layout.first_line - 1 - top)
    data = stored[rows_above_data:]
    fill_merged(data, (top + rows_above_data, left), merges)
    mend_durations(data)

    grid = Grid(name, layout)
    grid.fill_from_rows(rows(layout.first_line))
    _keep_numbers(grid, [stored[line - 1 - top] for line in grid.lines])
    return grid.table(options)


def _keep_numbers(grid: Grid, rows: list[list[Any]]) -> None:
    """A stored number has no decimal mark to be in doubt about."""
    for position, column in enumerate(grid.columns):
        cells = [row[position] for row in rows]
        numbers = np.array([cell if type(cell) in (float, int) else np.nan for cell in cells], float)
        stored = np.count_nonzero(~np.isnan(numbers))
        if stored + cells.count("") == len(cells):
            grid.columns[position] = pc.if_else(pc.equal(column, ""), None, column).cast(pa.float64())
        elif stored:
            grid.numbers[position] = numbers


def _sheet(book: Any, file: str, wanted: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = book.sheet_names
    if wanted:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {normalize_name(name): name for name in names}
        if normalize_name(wanted) not in known:
            raise InputError(f"{file} has no sheet {wanted!r}. Its sheets are {listing(names, 12)}.")
        return book.get_sheet_by_name(known[normalize_name(wanted)])
    shown = (
        book.get_sheet_by_name(each.name)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    )
    filled = [sheet for sheet in shown if sheet.height]
    if len(filled) > 1:
        raise InputError(
            f"{file} has the sheets {listing((s.name for s in filled), 12)}. Choose one with {option('sheet', ...)}."
        )
    if not filled:
        raise InputError(f"{file} is empty.")
    return filled[0]


def _written(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        return f"{cell.days} days {cell - datetime.timedelta(cell.days)}"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
