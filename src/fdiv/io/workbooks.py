"""Reads one sheet of an Excel or OpenDocument workbook, laid out as a CSV file may be."""

import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.text import fold
from fdiv.io.dialects import Dialect
from fdiv.io.grids import Grid, head_of
from fdiv.io.layout import Row, find_layout
from fdiv.io.options import ReadOptions, unreadable
from fdiv.io.sources import Source
from fdiv.tables.table import Table


def read_workbook(source: Source, options: ReadOptions) -> Table:
    from python_calamine import CalamineWorkbook

    with (
        unreadable(source.name, "a workbook", "Save it as CSV; or, if it is an archive, unpack it."),
        source.open() as file,
    ):
        sheet = _sheet(CalamineWorkbook.from_filelike(file), source.name, options.sheet)
        top, stored = (sheet.start or (0, 0))[0], sheet.to_python()
    name = f"{source.name}, sheet {sheet.name}" if options.sheet else source.name
    rows = [Row(line, list(map(_written, row))) for line, row in enumerate(stored, top + 1) if line > options.skip]
    grid = Grid(name, find_layout(head_of(rows, name), options.header, Dialect("\t")))
    grid.fill(rows)
    below = stored[max(0, grid.layout.first_line - top - 1) :]
    for position, column in enumerate(grid.columns):
        # A stored number has no decimal mark to be in doubt about.
        if all(type(row[position]) is float or row[position] == "" for row in below):
            grid.columns[position] = pc.if_else(pc.equal(column, ""), None, column).cast(pa.float64())
    return grid.table(options)


def _sheet(book: Any, file: str, wanted: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = book.sheet_names
    if wanted:
        known = {str(number): name for number, name in enumerate(names, 1)} | {fold(name): name for name in names}
        if fold(wanted) not in known:
            raise InputError(f"{file} has no sheet {wanted!r}. Its sheets are {listing(names, 12)}.")
        return book.get_sheet_by_name(known[fold(wanted)])
    shown = (
        book.get_sheet_by_name(each.name)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    )
    filled = [sheet for sheet in shown if sheet.height]
    if len(filled) > 1:
        raise InputError(
            f"{file} has the sheets {listing((s.name for s in filled), 12)}. Choose one with --sheet NAME."
        )
    if not filled:
        raise InputError(f"{file} is empty.")
    return filled[0]


def _written(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        return f"{cell.days} days {cell - datetime.timedelta(cell.days)}"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
