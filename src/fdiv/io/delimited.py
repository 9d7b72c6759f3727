"""Reads CSV and its relatives. DuckDB splits the cells, and guesses nothing."""

import csv
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from fdiv._core.notices import InputError
from fdiv._core.text import count
from fdiv.io.database import split_cells
from fdiv.io.layout import Row, check_unique, find_delimiter, find_layout, spaced_numbers
from fdiv.io.options import ReadOptions, check_width
from fdiv.tables.table import Table

# The header is looked for among this many rows that are not empty.
_HEAD = 100
_INDEX_NAMES = (None, "Unnamed: 0")
# A row with nothing in it, or only a drawn rule or a Markdown fence.
_BLANK = r"|```\w*|[-=:+ ]*[-=]{2}[-=:+ ]*"


def read_delimited(database: Any, path: Path, name: str, options: ReadOptions) -> Table:
    """`path` is UTF-8 text."""
    try:
        options = replace(options, delimiter=_load(database, path, name, options.delimiter))
    except (duckdb.Error, csv.Error) as error:
        cause = " ".join(str(error).replace(str(path), name).split("Possible")[0].split()[:60])
        raise InputError(
            f"{name} could not be split into columns: {cause}. Mend that line, or pass --delimiter."
        ) from None
    return _table(database, name, options)


def _load(database: Any, path: Path, name: str, delimiter: str | None) -> str:
    """Returns the delimiter."""
    with path.open(encoding="utf-8") as file:
        lines = list(islice(filter(str.strip, file), _HEAD))
    if not lines:
        raise InputError(f"{name} is empty.")
    if delimiter in (None, " ") and (width := spaced_numbers(lines)):
        path, delimiter = _with_commas(path, name, width), ","
    else:
        delimiter, width = find_delimiter(lines, name, delimiter)
    check_width(width, name)
    split_cells(database, path, delimiter, width).create("grid")
    return delimiter


def _with_commas(path: Path, name: str, width: int) -> Path:
    """A copy of a file whose columns are padded with spaces, where a missing cell would shift those after it."""
    with path.open(encoding="utf-8") as file, path.with_suffix(".csv").open("w", encoding="utf-8") as copy:
        for number, line in enumerate(file, 1):
            cells = line.removeprefix("#").replace(",", " ").split()
            if len(cells) == width:
                print(",".join(cells), file=copy)
            elif cells and not line.startswith("#"):
                raise InputError(f"{name}: line {number} has {count(len(cells), 'cell')}, but the others have {width}.")
    return Path(copy.name)


def _table(database: Any, name: str, options: ReadOptions) -> Table:
    fields = database.table("grid").columns
    is_filled = f"NOT regexp_full_match(concat({', '.join(fields)}), '{_BLANK}')"
    numbered = database.sql(f"SELECT rowid, * FROM grid WHERE {is_filled} LIMIT {_HEAD}").fetchall()
    if not (head := [row[1:] for row in numbered]):
        raise InputError(f"{name} is empty.")
    header, first = find_layout(head, options.header)
    below = database.sql(f"FROM grid WHERE rowid > {numbered[first - 1][0] if first else -1}")
    cells = below.filter(is_filled)
    rows, *counts = cells.aggregate(", ".join(f"count({field})" for field in ["*", *fields])).fetchall()[0]
    if rows == 0:
        raise InputError(f"{name} has a header but no rows.")

    notes, kept = [], {}
    if above := first if header is None else header:
        notes.append(f"skipped {count(above, 'title line')}")
    if header is None:
        notes.append("no header")
    elif first > header + 1:
        notes.append("skipped a line under the header")
    if empty := below.aggregate("count(*)").fetchall()[0][0] - rows:
        notes.append(f"skipped {count(empty, 'empty row')}")
    for position, (field, filled) in enumerate(zip(cells.columns, counts, strict=True)):
        label = str(position) if header is None else head[header][position]
        if filled == 0 and (header is None or label is None):
            continue
        if position == 0 and label in _INDEX_NAMES:
            notes.append("left out the unnamed index column")
        elif label is None:
            example = cells.filter(f"{field} IS NOT NULL").limit(1).fetchall()[0]
            raise InputError(
                f"{name}: column number {position + 1} has values but no name, as in the row "
                f"{', '.join(filter(None, example))[:80]!r}. Name it, or mend rows that have too many cells; "
                "numbers with decimal commas need --delimiter ';'. If the file has row names, save it without "
                "(row.names=FALSE in R, index=False in pandas)."
            )
        else:
            kept[field] = label.removeprefix("# ") if position == 0 else label
    if not kept:
        raise InputError(f"{name} has no columns besides its index.")
    check_unique(list(kept.values()), name)
    grid = cells.to_arrow_table()
    table = options.table(name, ((label, grid[field]) for field, label in kept.items()), header is not None, notes)
    if _ends_in_totals(table, cells.limit(1, rows - 1).fetchall()[0]):
        return replace(
            table.rows(name, np.arange(rows - 1)), positions=None, notes=(*notes, "left out a last row of totals")
        )
    return table


def _ends_in_totals(table: Table, last_row: Row) -> bool:
    """Whether the last row adds up the rest: in two columns, or in one if it also says so."""
    sums = sum(
        bool(np.isclose(column.values[-1], np.nansum(column.values[:-1]), 1e-6, 0))
        for column in table.columns
        if column.kind == "numeric" and len(set(column.values[:-1][:1000])) > 2 and column.values[-1]
    )
    return sums + any(cell and "total" in cell.casefold() for cell in last_row) >= 2
