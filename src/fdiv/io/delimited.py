"""Reads CSV and its relatives. DuckDB splits the cells, and guesses nothing."""

import csv
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from fdiv.io.cells import read_columns
from fdiv.io.layout import Row, check_unique, find_delimiter, find_layout
from fdiv.io.table import ReadOptions, Table, check_width

# The header is looked for among this many rows that are not empty.
_HEAD = 100
_INDEX_NAMES = (None, "Unnamed: 0")


def read_delimited(database: Any, path: Path, name: str, options: ReadOptions) -> Table:
    """`path` is UTF-8 text."""
    try:
        _load(database, path, name, options.delimiter)
    except (duckdb.Error, csv.Error) as error:
        cause = " ".join(str(error).replace(str(path), name).split("Possible")[0].split()[:60])
        raise ValueError(
            f"{name} could not be split into columns: {cause}. Mend that line, or pass --delimiter."
        ) from None
    return _table(database, name, options)


def _load(database: Any, path: Path, name: str, delimiter: str | None) -> None:
    with path.open(encoding="utf-8") as file:
        lines = list(islice(filter(str.strip, file), _HEAD))
    if not lines:
        raise ValueError(f"{name} is empty.")
    delimiter, width = find_delimiter(lines, name, delimiter)
    check_width(width, name)
    # DuckDB's own detection would take the rows above a ragged one for a title, and drop them.
    raw = database.sql(
        """FROM read_csv(?, delim = ?, columns = ?, auto_detect = false, header = false,
        quote = '"', escape = '"', null_padding = true, parallel = false)""",
        params=[str(path), delimiter, {f"c{i}": "VARCHAR" for i in range(width)}],
    )
    cells = [rf"nullif(trim({column}, ' ' || chr(9) || chr(160)), '') AS c{i}" for i, column in enumerate(raw.columns)]
    filled = ", ".join(f"c{i}" for i in range(len(cells)))
    raw.project(", ".join(cells)).filter(f"coalesce({filled}) IS NOT NULL").create("grid")


def _table(database: Any, name: str, options: ReadOptions) -> Table:
    head = database.table("grid").limit(_HEAD).fetchall()
    if not head:
        raise ValueError(f"{name} is empty.")
    header, first = find_layout(head, options.header)
    cells = database.sql(f"SELECT * FROM grid WHERE rowid >= {first}")
    rows, *counts = (
        cells.aggregate(", ".join(f"count({field})" for field in ["*", *cells.columns])).limit(1).fetchall()[0]
    )
    if rows == 0:
        raise ValueError(f"{name} has a header but no rows.")

    notes, kept = [], {}
    if above := first if header is None else header:
        notes.append(f"skipped {above} title line{'s' * (above > 1)}")
    if header is None:
        notes.append("no header")
    elif first > header + 1:
        notes.append("skipped a line under the header")
    for position, (field, count) in enumerate(zip(cells.columns, counts, strict=True)):
        label = str(position) if header is None else head[header][position]
        if count == 0:
            notes += [f"left out the empty column {label!r}"] if label and header is not None else []
        elif position == 0 and label in _INDEX_NAMES:
            notes.append("left out the unnamed index column")
        elif label is None:
            example = cells.filter(f"{field} IS NOT NULL").limit(1).fetchall()[0]
            raise ValueError(
                f"{name}: column number {position + 1} has values but no name, as in the row "
                f"{', '.join(filter(None, example))[:80]!r}. Name it, or mend rows that have too many cells; "
                "numbers with decimal commas need --delimiter ';'."
            )
        else:
            kept[field] = label.removeprefix("# ") if position == 0 else label
    if not kept:
        raise ValueError(f"{name} has no columns besides its index.")
    check_unique(list(kept.values()), name)
    columns = read_columns(cells, list(kept), list(kept.values()), name, options)
    table = Table(name, tuple(columns), header is not None, tuple(notes))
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
        if column.is_numeric and len(set(column.values[:-1][:1000])) > 2 and column.values[-1]
    )
    return sums + any(cell and "total" in cell.casefold() for cell in last_row) >= 2
