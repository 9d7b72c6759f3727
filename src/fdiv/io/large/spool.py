"""Keeps what can be read only once in a temporary file, as compressed Arrow, so that it can be read again."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv._runtime.threads import checkpoint
from fdiv.tables.sources.blocks import Block
from fdiv.tables.values.stored import Mixed, Packed

# A field's metadata says what held its cells, if it was not Arrow.
_FORM = b"fdiv"


class Spool:
    """The file has no name, so it goes with the process however that ends, and nobody else can open it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._lock = threading.Lock()
        self.size = 0
        try:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self._no_room(error) from None
        weakref.finalize(self, self._file.close)

    def add(self, block: Block) -> "Spooled":
        """From any thread."""
        table = _as_table(block)
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
            writer.write_table(table)
        packed = sink.getvalue()
        return Spooled(block.rows, self, self._append(packed), len(packed))

    def copy(self, chunks: Iterable[bytes]) -> "Spool":
        """Bytes that are Parquet or Arrow already go as they are."""
        for chunk in chunks:
            self._append(chunk)
        return self

    def open(self) -> io.RawIOBase:
        return _Reader(self)

    def add_all(self, blocks: Iterable[Block]) -> list["Spooled"]:
        pieces = []
        for block in blocks:
            checkpoint()
            pieces.append(self.add(block))
        return pieces

    def bytes_at(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def _append(self, data: Any) -> int:
        """Where they start."""
        data = memoryview(data)
        with self._lock:
            start = self.size
            try:
                self._file.seek(start)
                while self.size < start + len(data):
                    self.size += self._file.write(data[self.size - start :])
            except OSError as error:
                raise self._no_room(error) from None
        return start

    def _no_room(self, error: OSError) -> InputError:
        folder = tempfile.tempdir or "the temporary folder"
        return InputError(
            f"{self.name} is too large to hold, and its temporary copy could not be written after "
            f"{self.size / 1e9:,.1f} GB ({error.strerror}). Make room in {folder}, "
            "set TMPDIR to a folder with more, or save the table as Parquet, which is read where it lies."
        )


class _Reader(io.RawIOBase):
    """One of several at once, each at its own place."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._place = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._place, io.SEEK_END: self._spool.size}[whence]
        return self._place

    def read(self, size: int = -1) -> bytes:
        data = self._spool.bytes_at(self._place, size)
        self._place += len(data)
        return data


@dataclass(frozen=True, eq=False)
class Spooled:
    rows: int
    spool: Spool
    start: int
    size: int

    def read(self, names: Sequence[str], batch_rows: int, in_threads: bool) -> Iterator[Block]:
        packed = self.spool.bytes_at(self.start, self.size)
        wanted = set(names)
        fields = [index for index, name in enumerate(pa.ipc.open_stream(packed).schema.names) if name in wanted]
        if not fields:
            yield Block(self.rows, {})
            return
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        table = pa.ipc.open_stream(packed, options=options).read_all()
        columns = zip(table.schema, table.columns, strict=True)
        # Its first rows only, if a last one has turned out to be no data.
        yield Block(len(table), {field.name: _restored(field, cells) for field, cells in columns}).slice(0, self.rows)


def _as_table(block: Block) -> Any:
    fields, columns = [], []
    for name, cells in block.cells.items():
        form = type(cells).__name__
        if isinstance(cells, Mixed):
            text = cells.cells.combine_chunks() if isinstance(cells.cells, pa.ChunkedArray) else cells.cells
            cells = pa.StructArray.from_arrays([text, cells.numbers], Mixed._fields)
        elif isinstance(cells, Packed):
            cells = cells.cells
        elif isinstance(cells, np.ndarray):
            cells = pa.array(cells)
        fields.append(pa.field(name, cells.type, metadata={_FORM: form}))
        columns.append(cells)
    return pa.table(columns, schema=pa.schema(fields))


def _restored(field: Any, cells: Any) -> Any:
    form = field.metadata[_FORM].decode()
    if form == Mixed.__name__:
        text, numbers = cells.flatten()
        return Mixed(text, numbers.to_numpy())
    return Packed(cells) if form == Packed.__name__ else cells
