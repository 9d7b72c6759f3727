"""A large NPY file, mapped into memory a part at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fdiv.io.contents import FileContents
from fdiv.io.formats import arrays
from fdiv.io.options import ReadOptions, unreadable
from fdiv.tables.sources.blocks import Block
from fdiv.tables.sources.passes import Pieces
from fdiv.tables.sources.source import HEAD_ROWS, Source, batch_rows, is_held, may_be_large
from fdiv.tables.values.table import in_native_order


@dataclass(frozen=True)
class _Rows:
    rows: int
    path: Path
    start: int

    def read(self, names: Sequence[str], batch_rows: int, in_threads: bool) -> Iterator[Block]:
        # Each part has a map of its own, since the pages of one that lasted would count as memory in use.
        with unreadable(str(self.path), "NPY"):
            array = np.load(self.path, mmap_mode="r")[self.start : self.start + self.rows]
            if len(array) != self.rows:
                raise ValueError("it has become shorter")
        if array.dtype.names:
            columns = [np.array(array[name]) for name in names]
        else:
            columns = list(np.ascontiguousarray(array.reshape(self.rows, -1).T[list(map(int, names))]))
        cells = (arrays.as_stored(in_native_order(column)) for column in columns)
        yield Block(self.rows, dict(zip(names, cells, strict=True)))


def open_large_array(contents: FileContents, options: ReadOptions) -> Source | None:
    """None if it is no large table. Whatever is wrong with it, the reader of small files has the words for that."""
    if contents.path is None or contents.data[:6] != b"\x93NUMPY":
        return None
    try:
        array = np.load(contents.path, mmap_mode="r")
    except (ValueError, OSError, EOFError, SyntaxError):
        return None
    if array.ndim not in (1, 2) or not may_be_large(len(array)):
        return None
    head = arrays.as_table({"": in_native_order(np.array(array[:HEAD_ROWS]))}, contents, options)
    if is_held(len(array), head.shape[1]):
        return None

    found = list(array.dtype.names or (column.name for column in head.columns))
    names = options.used(found)
    step = batch_rows(array[:1].nbytes)
    path = contents.path.absolute()
    pieces = [_Rows(min(step, len(array) - start), path, start) for start in range(0, len(array), step)]
    first = next(_Rows(len(head), path, 0).read(names, step, False))
    about = {"named": head.named, "unread": tuple(sorted(set(found) - set(names), key=found.index))}
    return Source.of(contents.name, Pieces(pieces, are_files=True), names, first, options.notation, **about)
