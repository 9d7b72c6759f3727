"""Reads Parquet and JSON Lines, whose columns have types. Text in them is read as it is in a CSV file."""

import re
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fdiv._core.notices import InputError
from fdiv._core.text import fold
from fdiv.io.layout import check_unique
from fdiv.io.options import ReadOptions, check_width
from fdiv.tables.table import Table

_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: 0")
_WHOLE_TABLE = re.compile(r'\{\s*"(?:[^"]*"\s*:\s*\{|(columns|index)"\s*:\s*\[)')


def read_parquet(path: Path, name: str, options: ReadOptions) -> Table:
    try:
        return _table(parquet.ParquetFile(path).read(), name, options)
    except pa.ArrowException as error:
        raise InputError(f"{name} could not be read as Parquet: {str(error).rstrip('.')}.") from None


def read_json(database: Any, path: Path, name: str, options: ReadOptions) -> Table:
    with path.open(encoding="utf-8") as file:
        lines = [line.strip() for line in islice(filter(str.strip, file), 2)]
    # pandas writes a whole table as one object unless told otherwise. Indented, its second line opens a column.
    if lines[0].startswith("{") and _WHOLE_TABLE.match("".join(lines)) and (len(lines) == 1 or lines[0] == "{"):
        raise InputError(
            f"{name} is one JSON object, but a table needs an object for each row. "
            "In pandas, save it with to_json(orient='records', lines=True)."
        )
    # Left to itself, DuckDB looks at the first rows only, and guesses whether a date's day or month comes first.
    settings = (
        "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0, hive_partitioning = false, "
        "dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%dT%H:%M:%S'"
    )
    return _read(database, f"read_json(?, {settings})", path, name, "JSON Lines", options)


def _read(database: Any, reader: str, path: Path, name: str, form: str, options: ReadOptions) -> Table:
    try:
        database.execute(f"CREATE TABLE records AS FROM {reader}", [str(path)])
        return _table(_unquoted(database.table("records")).to_arrow_table(), name, options)
    except duckdb.Error as error:
        cause = " ".join(re.split(r"\n|Try |If this", str(error).replace(str(path), name))[0].split()[:50]).rstrip(".")
        raise InputError(f"{name} could not be read as {form}: {cause}.") from None


def _unquoted(records: Any) -> Any:
    """A JSON column is one whose values have mixed types."""
    names = ('"' + label.replace('"', '""') + '"' for label in records.columns)
    kinds = zip(names, map(str, records.types), strict=True)
    return records.project(", ".join(f"({n} ->> '$') AS {n}" if kind == "JSON" else n for n, kind in kinds))


def _table(records: Any, name: str, options: ReadOptions) -> Table:
    names = [label.strip() for label in records.column_names]
    check_width(len(names), name)
    check_unique(names, name)
    for label in names:
        # DuckDB makes a second column, "X_1", of a key "X" that other rows spell "x".
        stem = label.removesuffix("_1")
        if stem != label and stem not in names and (other := next((n for n in names if fold(n) == fold(stem)), None)):
            raise InputError(f"{name} has the key {other!r} in some rows and {stem!r} in others. Spell them alike.")
    if all(column.null_count == len(column) for column in records.columns):
        raise InputError(f"{name} has no rows.")
    kept = [(n, column) for n, column in zip(names, records.columns, strict=True) if not _INDEX_NAME.fullmatch(n)]
    if not kept:
        raise InputError(f"{name} has no columns besides its index.")
    table = options.table(name, kept, notes=["left out the unnamed index column"] * (len(kept) < len(names)))
    # Lines that are bare lists have no names.
    if names == ["json"] and table.columns[0].vector:
        return Table(name, np.column_stack([column.values for column in table.columns]), named=False)
    return table
