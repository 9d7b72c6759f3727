"""Reads Parquet, Arrow and Feather, and folders of them: whole, or as a source if they are too large to hold."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import can_pass, function, option
from fdiv._core.text import count
from fdiv._runtime.memory import check_fits
from fdiv.io.contents import FileContents, load
from fdiv.io.formats.commit_logs import committed
from fdiv.io.formats.parts import FORMATS, Part, open_part
from fdiv.io.options import INDEX_NOTE, PANDAS_INDEX, NoRows, ReadOptions, check_names
from fdiv.tables.sources.blocks import in_one_type
from fdiv.tables.sources.passes import Pieces
from fdiv.tables.sources.source import HEAD_ROWS, Source, is_held, may_be_large
from fdiv.tables.values.frames import STORED_INDEX
from fdiv.tables.values.table import Table

INDEX_NAME = re.compile(f"{STORED_INDEX.pattern}|{PANDAS_INDEX}")
# Columns are loaded about so many cells at a time, and at most so many columns.
_BATCH_CELLS = 2**22
_BATCH_COLUMNS = 5000
# These take four bytes a cell once read, and the others eight.
_NARROW = (pa.float32(), pa.string(), pa.large_string(), None)
# What Hive and Spark call the folder for a null.
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Columnar(NamedTuple):
    """The files of one table, checked and with its columns chosen, before any row is read."""

    name: str
    parts: Sequence[Part]
    names: list[str]
    unread: tuple[str, ...]
    notes: tuple[str, ...]
    options: ReadOptions

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    def opened(self) -> Table | Source:
        if may_be_large(self.rows) and not is_held(*(source := self._as_source()).shape):
            return source
        return self.table()

    def table(self) -> Table:
        row_bytes = sum(4 if self.parts[0].types.get(name) in _NARROW else 8 for name in self.names)
        or_fewer = f", or choose some columns with {option('columns')}" if can_pass("columns") else ""
        check_fits(self.rows * row_bytes, f"Reading {self.name}", f"Use a part of it{or_fewer}.")
        return replace(self.options.table(self.name, self._stored(), notes=self.notes), unread=self.unread)

    def _as_source(self) -> Source:
        # What would stop the reading of a small table stops this one too, and before the first pass.
        for name in self.names:
            kinds = dict.fromkeys(part.type_of(name) for part in self.parts)
            if len(kinds) > 1:
                self._joined(name, [pa.chunked_array([], kind) for kind in kinds])
        pieces = [piece for part in self.parts for piece in part.pieces()]
        store = Pieces(pieces, are_files=all(part.path for part in self.parts))
        first = next(pieces[0].read(self.names, HEAD_ROWS, False))
        notation = self.options.notation
        return Source.of(self.name, store, self.names, first, notation, notes=self.notes, unread=self.unread)

    def _stored(self) -> Iterator[tuple[str, Any]]:
        """A few columns at a time, to spare memory."""
        step = min(_BATCH_COLUMNS, 1 + _BATCH_CELLS // self.rows)
        for start in range(0, len(self.names), step):
            names = self.names[start : start + step]
            blocks = [part.read(names) for part in self.parts]
            yield from ((name, self._joined(name, [block.column(name) for block in blocks])) for name in names)
            del blocks
            pa.default_memory_pool().release_unused()

    def _joined(self, name: str, pieces: Sequence[Any]) -> Any:
        cells = in_one_type(pieces) if len(pieces) > 1 else pieces[0]
        if cells is None:
            kinds = (part.type_of(name) for part in self.parts)
            plain_kinds = dict.fromkeys(
                str(each.value_type if pa.types.is_dictionary(each) else each) for each in kinds
            )
            raise InputError(
                f"The files in {self.name} hold column {name!r} as {listing(plain_kinds)}. Give it one type."
            )
        return cells


def columnar_file(contents: FileContents, options: ReadOptions) -> Columnar:
    return _columnar([open_part(contents, {}, options)], contents.name, options, [])


def columnar_folder(folder: Path, options: ReadOptions) -> Columnar:
    parts: list[Part] = []
    others = []
    found = list(_files(folder))
    paths = committed(folder, found)
    for path in paths:
        inside = path.relative_to(folder)
        pairs = (name.split("=", 1) for name in inside.parent.parts if "=" in name)
        keys = {unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in pairs}
        # A monitor cuts its batches by these.
        options = replace(options, needed=tuple(dict.fromkeys([*options.needed, *keys])))
        options = replace(options, partition_keys=tuple(dict.fromkeys([*options.partition_keys, *keys])))
        contents = load(path)
        if contents.kind in FORMATS:
            part = open_part(contents, keys, options)
            # Thousands of files most often have one schema, which is then held once.
            parts.append(part.sharing(parts[-1]) if parts else part)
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
    return _columnar(parts, str(folder), options, notes)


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


def _columnar(parts: Sequence[Part], name: str, options: ReadOptions, notes: list[str]) -> Columnar:
    parts = [part for part in parts if part.rows]
    if not parts:
        raise NoRows(f"{name} has no rows.")
    found = dict.fromkeys(label for part in parts for label in (*part.types, *part.keys))
    named = [label for label in found if options.keep_index or not INDEX_NAME.fullmatch(label)]
    check_names(named, name, options)
    names = options.used(named)
    chosen = set(names)
    if len(named) < len(found):
        notes.append(INDEX_NOTE)
    if partial := [label for label in names if not all(part.has(label) for part in parts)]:
        notes.append(f"took {listing(partial)} as missing in the files that lack it")
    options = replace(options, has_types=True)
    return Columnar(name, parts, names, tuple(label for label in named if label not in chosen), tuple(notes), options)
