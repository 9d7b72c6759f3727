"""One Parquet or Arrow file of a table. It is read whole, or a row group at a time, with the same checks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv._core.text import count
from fdiv.io.contents import FileContents
from fdiv.io.options import ReadOptions, check_names, unreadable
from fdiv.tables.sources.blocks import Block, plain_chunks
from fdiv.tables.values.stored import Packed

FORMATS = {"parquet": "Parquet", "arrow": "Arrow"}
# Text of more rows stays in the file's dictionary, to spare memory.
_WORTH_PACKING = 10_000
# Text that is written out takes four bytes a cell for its length alone, and a code in a dictionary at most three.
_MOST_PACKED_BYTES = 6
# Parquet's pages are read through a buffer of this size for each column, rather than a row group at a time.
_BUFFER_BYTES = 2**16
_TEXT = (pa.string(), pa.large_string())


@dataclass(frozen=True, eq=False)
class Part:
    """Plain data, so that it can go to a worker. A file is opened again whenever it is needed."""

    name: str
    kind: str
    path: Path | None
    data: Any  # if it is no plain file: its bytes, or a copy that can be opened
    stamp: tuple[int, int]  # its size, and when it was written
    labels: dict[str, str]  # the file's own for each column's name, which has no spaces round it
    types: dict[str, Any]
    lengths: Sequence[int]  # of its row groups or record batches
    keys: dict[str, str | None]  # from folders with names such as year=2024

    @property
    def rows(self) -> int:
        return sum(self.lengths)

    def has(self, name: str) -> bool:
        return name in self.types or name in self.keys

    def type_of(self, name: str) -> Any:
        return self.types.get(name, pa.null() if self.keys.get(name) is None else pa.string())

    def sharing(self, other: "Part") -> "Part":
        is_same = self.labels == other.labels and list(self.types.items()) == list(other.types.items())
        return replace(self, labels=other.labels, types=other.types) if is_same else self

    def pieces(self) -> list["RowGroups"]:
        if self.kind == "arrow" and self._is_stream():
            return [RowGroups(self.rows, self, range(len(self.lengths)))]
        return [RowGroups(rows, self, range(index, index + 1)) for index, rows in enumerate(self.lengths) if rows]

    def read(self, names: Sequence[str]) -> Block:
        """All its rows."""
        labels = self._labels(names)
        with self._opened() as file:
            if self.kind == "parquet":
                found = self._parquet(file, labels, range(len(self.lengths))).read(labels)
            else:
                found = _whole_arrow(file)
            block = self._block(found.select(labels), names, self.rows)
            _check_rows(len(found) if labels else self.rows, self.rows)
        return block

    def batches(self, names: Sequence[str], groups: range, batch_rows: int, in_threads: bool) -> Iterator[Block]:
        labels = self._labels(names)
        expected = sum(self.lengths[group] for group in groups)
        if not labels:
            yield from (
                self._block(None, names, min(batch_rows, expected - at)) for at in range(0, expected, batch_rows)
            )
            return
        rows = 0
        with self._opened() as file:
            if self.kind == "parquet":
                parquet = self._parquet(file, labels, groups, _BUFFER_BYTES)
                batches = parquet.iter_batches(batch_rows, list(groups), labels, use_threads=in_threads)
            else:
                batches = _arrow_batches(file, groups, labels)
            for batch in batches:
                rows += len(batch)
                yield self._block(batch.select(labels), names, len(batch))
            _check_rows(rows, expected)

    def _labels(self, names: Sequence[str]) -> list[str]:
        return [self.labels[name] for name in names if name in self.labels]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        if self.path and not self.path.exists():
            raise InputError(f"{self.path} is gone. On a cluster, each worker must see it at that path.")
        if self.path and _stamp(self.path)[0] != self.stamp[0]:
            raise InputError(f"{self.name} has changed while it was being read. Try again once it is written.")
        with unreadable(self.name, FORMATS[self.kind]), _open(self.path, self.data) as file:
            yield file

    def _is_stream(self) -> bool:
        with self._opened() as file:
            return _is_stream(file)

    def _parquet(self, file: Any, labels: list[str], groups: range, buffer_size: int = 0) -> Any:
        from pyarrow import parquet

        metadata = _metadata(self.path, _stamp(self.path)) if self.path else parquet.read_metadata(file)
        text = {label for label in labels if self.types[label.strip()] in _TEXT}
        return parquet.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=_packed(metadata, groups[0], text) if text and self.rows > _WORTH_PACKING else None,
            buffer_size=buffer_size,
            pre_buffer=False,
            # In nanoseconds, Spark's year 9999 would wrap round.
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        )

    def _block(self, found: Any, names: Sequence[str], rows: int) -> Block:
        cells = {name: _repeated(word, rows) for name in names if (word := self.keys.get(name)) is not None}
        if found is None:
            return Block(rows, cells)
        found.validate(full=True)
        for field, column in zip(found.schema, found.columns, strict=True):
            name = field.name.strip()
            column = plain_chunks(column, field.metadata)
            is_packed = pa.types.is_dictionary(column.type) and not pa.types.is_dictionary(self.types[name])
            cells[name] = Packed(column) if is_packed else column
        return Block(rows, cells)


@dataclass(frozen=True, eq=False)
class RowGroups:
    rows: int
    part: Part
    groups: range

    def read(self, names: Sequence[str], batch_rows: int, in_threads: bool) -> Iterator[Block]:
        return self.part.batches(names, self.groups, batch_rows, in_threads)


def open_part(contents: FileContents, keys: dict[str, str | None], options: ReadOptions) -> Part:
    path = contents.path and contents.path.absolute()
    data = None if path else contents.data
    stamp = _stamp(path) if path else (0, 0)
    with unreadable(contents.name, FORMATS[contents.kind]), _open(path, data) as file:
        if contents.kind == "parquet":
            from pyarrow import parquet

            metadata = _metadata(path, stamp) if path else parquet.read_metadata(file)
            schema = metadata.schema.to_arrow_schema()
            lengths = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
            _check_rows(sum(lengths), metadata.num_rows)
        else:
            schema, lengths = _survey_arrow(file)
        names = [label.strip() for label in schema.names]
        labels = dict(zip(names, schema.names, strict=True))
        types = dict(zip(names, schema.types, strict=True))
    if len(types) < len(names):
        check_names(names, contents.name, options)
    keys = {key.strip(): value for key, value in keys.items() if key.strip() not in types}
    return Part(contents.name, contents.kind, path, data, stamp, labels, types, lengths, keys)


def _open(path: Path | None, data: Any) -> Any:
    """Not through a map, whose pages would count as memory in use."""
    if path:
        return pa.OSFile(bytes(path))
    return pa.PythonFile(data.open(), "r") if hasattr(data, "open") else pa.BufferReader(data)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(maxsize=2)
def _metadata(path: Path, stamp: tuple[int, int]) -> Any:
    """A footer describes every row group, so reading it anew for each would take time as their number squared."""
    from pyarrow import parquet

    with _open(path, None) as file:
        return parquet.read_metadata(file)


def _packed(metadata: Any, group: int, text: set[str]) -> list[str]:
    """Those columns that the file keeps in a dictionary. For others, such as ids, Arrow would have to build one."""
    row_group = metadata.row_group(group)
    chunks = map(row_group.column, range(row_group.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in text and chunk.total_uncompressed_size < _MOST_PACKED_BYTES * chunk.num_values
    ]


def _check_rows(found: int, expected: int) -> None:
    if found != expected:
        raise ValueError(f"it should have {count(expected, 'row')}, but has {found:,}")


def _repeated(word: str, rows: int) -> Packed:
    return Packed(pa.chunked_array([pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [word])]))


def _starts_with(file: Any, signature: bytes) -> bool:
    start = file.read(len(signature))
    file.seek(0)
    return start == signature


def _is_stream(file: Any) -> bool:
    """Rather than a file with an index of its batches. The first Feather format has no batches at all."""
    return not _starts_with(file, b"ARROW1")


def _whole_arrow(file: Any) -> Any:
    from pyarrow import feather

    return pa.ipc.open_stream(file).read_all() if _starts_with(file, b"\xff" * 4) else feather.read_table(file)


def _in_turn(file: Any) -> Any:
    return pa.ipc.open_stream(file) if _starts_with(file, b"\xff" * 4) else _whole_arrow(file).to_reader()


def _survey_arrow(file: Any) -> tuple[Any, list[int]]:
    if _is_stream(file):
        reader = _in_turn(file)
        return reader.schema, list(map(len, reader))
    schema = pa.ipc.open_file(file).schema
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0] if schema.names else None))
    return schema, [len(reader.get_batch(index)) for index in range(reader.num_record_batches)]


def _arrow_batches(file: Any, groups: range, labels: list[str]) -> Iterator[Any]:
    if _is_stream(file):
        return iter(_in_turn(file))
    wanted = set(labels)
    fields = [index for index, label in enumerate(pa.ipc.open_file(file).schema.names) if label in wanted]
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields))
    return map(reader.get_batch, groups)
