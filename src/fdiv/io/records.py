"""Reads Parquet and JSON Lines, whose columns have types. Text in them is read as it is in a CSV file."""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from fdiv._columns import seconds
from fdiv._text import fold
from fdiv.io.cells import read_columns
from fdiv.io.layout import check_unique
from fdiv.io.table import Column, ReadOptions, Table, check_width, list_column, vector_columns

_NUMERIC = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal|boolean")
_TEMPORAL = re.compile(r"date|time.*|interval")
_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: 0")
_WHOLE_TABLE = re.compile(r'\{\s*"(?:[^"]*"\s*:\s*\{|(columns|index)"\s*:\s*\[)')


class _Field(NamedTuple):
    name: str
    sql: str
    type: Any


def read_parquet(database: Any, path: Path, scratch: Path, name: str, options: ReadOptions) -> Table:
    # DuckDB would take these in a name for a pattern.
    path = (
        Path(shutil.copyfile(path, scratch / "table")) if re.search(r"[*?\[]", str(path.resolve())) else path.resolve()
    )
    table = _read(database, "read_parquet(?, hive_partitioning = false)", path, name, "Parquet", options)
    # Parquet has no type for pandas' durations, which are bare counts of a unit that only pandas' own record names.
    query = "SELECT decode(value) FROM parquet_kv_metadata(?) WHERE key = 'pandas'"
    units = {
        column["field_name"]: seconds(np.ones(1, column["numpy_type"]))[0]
        for (record,) in database.execute(query, [str(path)]).fetchall()
        for column in json.loads(record)["columns"]
        if str(column["numpy_type"]).startswith("timedelta64[")
    }
    columns = (
        replace(c, values=c.values * units[c.name], is_date=True) if c.name in units and c.kind == "numeric" else c
        for c in table.columns
    )
    return replace(table, columns=tuple(columns))


def read_json(database: Any, path: Path, name: str, options: ReadOptions) -> Table:
    with path.open(encoding="utf-8") as file:
        lines = [line.strip() for line in islice(filter(str.strip, file), 2)]
    # pandas writes a whole table as one object unless told otherwise. Indented, its second line opens a column.
    if lines[0].startswith("{") and _WHOLE_TABLE.match("".join(lines)) and (len(lines) == 1 or lines[0] == "{"):
        raise ValueError(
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
        return _table(database.table("records"), name, options)
    except duckdb.Error as error:
        cause = " ".join(re.split(r"\n|Try |If this", str(error).replace(str(path), name))[0].split()[:50]).rstrip(".")
        raise ValueError(f"{name} could not be read as {form}: {cause}.") from None


def _table(records: Any, name: str, options: ReadOptions) -> Table:
    top = (_Field(label, _quoted(label), kind) for label, kind in zip(records.columns, records.types, strict=True))
    fields = [leaf for field in top for leaf in _leaves(field)]
    check_width(len(fields), name)
    check_unique([field.name for field in fields], name)
    for field in fields:
        _check_one_spelling(field, fields, records, name)
    rows, *counts = records.aggregate(", ".join(["count(*)", *(f"count({f.sql})" for f in fields)])).fetchall()[0]
    if rows == 0 or not any(counts):
        raise ValueError(f"{name} has no rows.")
    kept = [field for field in fields if not _INDEX_NAME.fullmatch(field.name)]
    if not kept:
        raise ValueError(f"{name} has no columns besides its index.")
    notes = ["left out the unnamed index column"] * (len(kept) < len(fields))

    keys = set(map(fold, options.keys))
    plain = [
        f
        for f in kept
        if fold(f.name) not in keys and (_NUMERIC.fullmatch(f.type.id) or _TEMPORAL.fullmatch(f.type.id))
    ]
    lists = [field for field in kept if field.type.id in ("list", "array")]
    typed = {field.name for field in (*plain, *lists)}
    found = {field.name: _vector(records, field, options.whole_lists) for field in lists}
    found |= {
        c.name: [c]
        for c in (*_numbers(records, plain), *_texts(records, [f for f in kept if f.name not in typed], name, options))
    }
    columns = tuple(column for field in kept for column in found[field.name])
    check_width(len(columns), name)
    # Lines that are bare lists have no names.
    if [field.name for field in kept] == ["json"] and columns[0].vector:
        return Table(name, tuple(Column(str(i), each.values) for i, each in enumerate(columns)), named=False)
    return Table(name, columns, notes=tuple(notes))


def _check_one_spelling(field: _Field, fields: list[_Field], records: Any, file: str) -> None:
    """DuckDB makes a second column, "X_1", of a key "X" that other rows spell "x"."""
    stem = field.name.removesuffix("_1")
    for other in fields if stem != field.name else ():
        if other.name == stem or fold(other.name) != fold(stem):
            continue
        if not records.filter(f"{field.sql} IS NOT NULL AND {other.sql} IS NOT NULL").limit(1).fetchall():
            raise ValueError(
                f"{file} has the key {other.name!r} in some rows and {stem!r} in others. Spell them alike."
            )


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _leaves(field: _Field) -> Iterator[_Field]:
    if field.type.id != "struct":
        yield field._replace(name=field.name.strip())
        return
    for key, kind in field.type.children:
        yield from _leaves(_Field(f"{field.name}.{key}", f"({field.sql}).{_quoted(key)}", kind))


def _numbers(records: Any, fields: list[_Field]) -> list[Column]:
    if not fields:
        return []
    is_date = [bool(_TEMPORAL.fullmatch(field.type.id)) for field in fields]
    values = [
        f"epoch({f.sql})" if dated else f"CAST({f.sql} AS DOUBLE)" for f, dated in zip(fields, is_date, strict=True)
    ]
    arrays = records.project(", ".join(f"{value} AS c{i}" for i, value in enumerate(values))).fetchnumpy()
    return [Column(f.name, np.ma.filled(arrays[f"c{i}"], np.nan), is_date=is_date[i]) for i, f in enumerate(fields)]


def _texts(records: Any, fields: list[_Field], file: str, options: ReadOptions) -> list[Column]:
    if not fields:
        return []
    # A JSON column is one whose values have mixed types.
    texts = (f"({f.sql} ->> '$')" if str(f.type) == "JSON" else f"CAST({f.sql} AS VARCHAR)" for f in fields)
    cells = records.project(", ".join(f"nullif(trim({text}), '') AS c{i}" for i, text in enumerate(texts)))
    return read_columns(cells, cells.columns, [field.name for field in fields], file, options)


def _vector(records: Any, field: _Field, whole: bool) -> list[Column]:
    """A list of numbers in each row, such as an embedding."""
    lengths = records.project(f"coalesce(len({field.sql}), 0) AS n").fetchnumpy()["n"]
    shortest, longest = lengths.min(), lengths.max()
    if not _NUMERIC.fullmatch(field.type.children[0][1].id):
        fault = "holds lists of something other than numbers"
    elif not whole and (shortest != longest or not longest):
        fault = f"holds lists of {shortest:,} to {longest:,} numbers, but a table needs as many in every row"
    else:
        flat = np.ma.filled(records.project(f"CAST(unnest({field.sql}) AS DOUBLE) AS n").fetchnumpy()["n"], np.nan)
        if whole:
            return [list_column(field.name, np.split(flat, lengths.cumsum()[:-1]))]
        return vector_columns(field.name, flat.reshape(len(lengths), longest))
    return [
        Column(field.name, np.full(len(lengths), None), f"{fault}. Mend it, or leave the column out with --ignore.")
    ]
