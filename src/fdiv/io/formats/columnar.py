"""Reads Parquet, Arrow and Feather, and folders of them. Columns come a few at a time, to spare memory."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import can_pass, function, option
from fdiv._core.text import count
from fdiv._runtime.memory import check_fits
from fdiv.io.contents import FileContents, load
from fdiv.io.formats.commit_logs import committed
from fdiv.io.options import INDEX_NOTE, PANDAS_INDEX, ReadOptions, check_names, unreadable
from fdiv.tables.values.arrow_types import plain
from fdiv.tables.values.frames import STORED_INDEX
from fdiv.tables.values.stored import Packed
from fdiv.tables.values.table import Table

_INDEX_NAME = re.compile(f"{STORED_INDEX.pattern}|{PANDAS_INDEX}")
# Columns are loaded about so many cells at a time, and at most so many columns.
_BATCH_CELLS = 2**22
_BATCH_COLUMNS = 5000
# Text of more rows stays in the file's dictionary, to spare memory.
_WORTH_PACKING = 10_000
# These take four bytes a cell once read, and the others eight.
_NARROW = (pa.float32(), pa.string(), pa.large_string(), None)
_FORMATS = {"parquet": "Parquet", "arrow": "Arrow"}
# What Hive and Spark call the folder for a null.
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


# The schema, the number of rows, and what fetches some columns from the file.
_Opened = tuple[Any, int, Callable[[Any, list[str]], Any]]


class _Part(NamedTuple):
    types: dict[str, Any]
    rows: int
    read: Callable[[list[str]], dict[str, Any]]  # these columns, as Arrow arrays
    keys: dict[str, str | None]  # from folders with names such as year=2024

    def has(self, label: str) -> bool:
        return label in self.types or label in self.keys


def read_columnar(contents: FileContents, options: ReadOptions) -> Table:
    return _table([_part(contents, {}, options)], contents.name, options, [])


def read_partitioned(folder: Path, options: ReadOptions) -> Table:
    parts = []
    others = []
    found = list(_files(folder))
    paths = committed(folder, found)
    for path in paths:
        inside = path.relative_to(folder)
        pairs = (name.split("=", 1) for name in inside.parent.parts if "=" in name)
        keys = {unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in pairs}
        # A monitor cuts its batches by these.
        options = replace(options, needed=tuple(dict.fromkeys([*options.needed, *keys])))
        contents = load(path)
        if contents.kind in _FORMATS:
            if contents.path:
                # It is opened again when it is needed, so its bytes need not be held.
                contents = contents._replace(data=None)
            parts.append(_part(contents, keys, options))
        elif keys:
            raise InputError(f"{path} is in a partition, but is not a Parquet file. Convert it, or move it.")
        else:
            others.append(inside.as_posix())
    if not parts:
        raise InputError(
            f"{folder} holds no Parquet files, and only those make one table of a folder. Name a file; or, to take "
            f"each file as a set, use {function('SetClustering')} or {function('pairwise')} "
            f"without {option('set_column')}."
        )
    notes = [count(len(parts), "file")]
    if others:
        notes.append(f"left out {listing(others, 3)}")
    if len(paths) < len(found):
        notes.append(f"left out {count(len(found) - len(paths), 'uncommitted file')}")
    return _table(parts, str(folder), options, notes)


def _files(folder: Path) -> Iterator[Path]:
    """In order, without the markers and drafts that writers leave, such as _SUCCESS."""
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        is_partition = "=" in name
        if name.startswith(".") or (name.startswith("_") and not is_partition):
            continue
        if (folder / name).is_dir():
            yield from _files(folder / name)
        else:
            yield folder / name


def _part(contents: FileContents, keys: dict[str, str | None], options: ReadOptions) -> _Part:
    open_format = _open_parquet if contents.kind == "parquet" else _open_arrow
    with unreadable(contents.name, _FORMATS[contents.kind]), contents.open() as file:
        schema, rows, fetch = open_format(file)
        types = dict(zip(schema.names, schema.types, strict=True))
    if len(types) < len(schema):
        check_names(schema.names, contents.name, options)

    def read(names: list[str]) -> dict[str, Any]:
        with unreadable(contents.name, _FORMATS[contents.kind]), contents.open() as file:
            found = fetch(file, names).select(names)
            found.validate(full=True)
            if names and len(found) != rows:
                raise ValueError(f"it should have {count(rows, 'row')}, but has {len(found):,}")
        return {
            field.name: plain(cells, field.metadata) for field, cells in zip(found.schema, found.columns, strict=True)
        }

    return _Part(types, rows, read, {key: value for key, value in keys.items() if key not in types})


def _open_parquet(file: Any) -> _Opened:
    from pyarrow import parquet

    metadata = parquet.read_metadata(file)
    schema = metadata.schema.to_arrow_schema()
    text = {field.name for field in schema if field.type in (pa.string(), pa.large_string())}

    def fetch(file: Any, names: list[str]) -> Any:
        return parquet.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=[name for name in names if name in text and metadata.num_rows > _WORTH_PACKING],
            pre_buffer=False,
            # In nanoseconds, Spark's year 9999 would wrap round.
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        ).read(names)

    return schema, metadata.num_rows, fetch


def _open_arrow(file: Any) -> _Opened:
    from pyarrow import feather, ipc

    is_stream = file.read(4) == b"\xff" * 4
    file.seek(0)
    whole = ipc.open_stream(file).read_all() if is_stream else feather.read_table(file)
    return whole.schema, len(whole), lambda _file, _names: whole


def _table(parts: Sequence[_Part], name: str, options: ReadOptions, notes: list[str]) -> Table:
    parts = [part for part in parts if part.rows]
    if not parts:
        raise InputError(f"{name} has no rows.")
    found = dict.fromkeys(label for part in parts for label in (*part.types, *part.keys))
    named = [label for label in found if not _INDEX_NAME.fullmatch(label)]
    check_names([label.strip() for label in named], name, options)
    unused = options.unused([label.strip() for label in named])
    # With no column at all, there would be no table to say which ones the file has.
    labels = [label for label in named if label.strip() not in unused] or named[:1]
    unread = tuple(label.strip() for label in named if label.strip() in unused and label != labels[0])
    rows = sum(part.rows for part in parts)
    row_bytes = sum(4 if parts[0].types.get(label) in _NARROW else 8 for label in labels)
    or_fewer = f", or choose some columns with {option('columns')}" if can_pass("columns") else ""
    check_fits(rows * row_bytes, f"Reading {name}", f"Use a sample of it{or_fewer}.")
    if len(named) < len(found):
        notes.append(INDEX_NOTE)
    if partial := [label for label in labels if not all(part.has(label) for part in parts)]:
        notes.append(f"took {listing(partial)} as missing in the files that lack it")

    def stored() -> Iterator[tuple[str, Any]]:
        step = min(_BATCH_COLUMNS, 1 + _BATCH_CELLS // rows)
        for start in range(0, len(labels), step):
            batch = labels[start : start + step]
            tables = [part.read([label for label in batch if label in part.types]) for part in parts]
            yield from ((label.strip(), _joined(label, parts, tables, name)) for label in batch)
            del tables
            pa.default_memory_pool().release_unused()

    return replace(options.table(name, stored(), notes=notes), unread=unread)


def _joined(label: str, parts: Sequence[_Part], tables: Sequence[Any], name: str) -> Any:
    pieces = [
        table[label] if label in part.types else _repeated(part.keys.get(label), part.rows)
        for part, table in zip(parts, tables, strict=True)
    ]
    cells, *others = pieces
    if others:
        is_packed = all(pa.types.is_dictionary(piece.type) or pa.types.is_null(piece.type) for piece in pieces)
        single = (pa.table({"": piece if is_packed else _unpacked(piece)}) for piece in pieces)
        try:
            cells = pa.concat_tables(single, promote_options="permissive")[0]
        except pa.ArrowException:
            kinds = listing(dict.fromkeys(str(_unpacked(piece[:0]).type) for piece in pieces))
            raise InputError(f"The files in {name} hold column {label!r} as {kinds}. Give it one type.") from None
    is_declared = any(pa.types.is_dictionary(part.types[label]) for part in parts if label in part.types)
    return Packed(cells) if pa.types.is_dictionary(cells.type) and not is_declared else cells


def _unpacked(cells: Any) -> Any:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _repeated(word: str | None, rows: int) -> Any:
    cells = pa.nulls(rows) if word is None else pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [word])
    return pa.chunked_array([cells])
