"""Reads CSV and its relatives. DuckDB finds the dialect and splits the cells; it guesses no types."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from fdiv.io.cells import read_columns
from fdiv.io.layout import check_unique, find_layout
from fdiv.io.table import ReadOptions, Table

# The header is looked for among this many rows that are not empty.
_HEAD = 100
_INDEX_NAMES = (None, "Unnamed: 0")


def read_delimited(path: Path, name: str, options: ReadOptions) -> Table:
    with TemporaryDirectory() as folder:
        # The copy has one encoding and one kind of line end, and a name that DuckDB cannot take for a pattern.
        copy = Path(folder, "table.csv")
        try:
            with path.open(encoding=options.encoding) as source, copy.open("w", encoding="utf-8") as target:
                shutil.copyfileobj(source, target)
        except UnicodeError:
            raise ValueError(
                f"{name} is not {options.encoding.removesuffix('-sig')} text. If it is a text file, pass its "
                "encoding, such as --encoding cp1252 or --encoding utf-16. Save a spreadsheet as CSV first."
            ) from None
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": folder}
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false")
            try:
                _load(database, copy, options.delimiter)
            except duckdb.Error as error:
                cause = " ".join(str(error).replace(str(copy), name).split("Possible")[0].split()[:60])
                raise ValueError(f"{name} could not be split into columns: {cause} Try --delimiter.") from None
            return _table(database, name, options)


def _load(database: Any, path: Path, delimiter: str | None) -> None:
    # With padding and no skipping, a ragged row is kept for us to report instead of dropping the rows above it.
    settings = "header = false, all_varchar = true, null_padding = true, parallel = false, comment = ''"
    if delimiter is None:
        [(delimiter,)] = database.execute(f"SELECT Delimiter FROM sniff_csv(?, {settings})", [str(path)]).fetchall()
    raw = database.sql(f"FROM read_csv(?, delim = ?, skip = 0, {settings})", params=[str(path), delimiter])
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
    return Table(name, tuple(columns), header is not None, tuple(notes))
