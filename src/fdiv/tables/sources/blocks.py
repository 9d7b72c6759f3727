"""Some consecutive rows as they are stored, and the cutting and joining of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.values.arrow_types import is_list, plain
from fdiv.tables.values.stored import Mixed, Packed


@dataclass(frozen=True, eq=False)
class Block:
    rows: int
    cells: dict[str, Any]  # by column, as `read_columns` takes them. A column that it lacks is missing
    positions: Integers | None = None  # of its rows in the whole table, once they are known

    @classmethod
    def of_arrow(cls, batch: Any) -> "Block":
        """From a record batch or a table."""
        columns = zip(batch.schema, batch.columns, strict=True)
        return cls(len(batch), {field.name: plain_chunks(cells, field.metadata) for field, cells in columns})

    @property
    def size(self) -> int:
        """In bytes, about."""
        return sum((each.cells if isinstance(each, Packed | Mixed) else each).nbytes for each in self.cells.values())

    @property
    def width(self) -> int:
        """The cells in a row, where each number of a list is one."""
        lists = [each for each in self.cells.values() if is_list(getattr(each, "type", pa.null()))]
        numbers = sum(len(pc.list_flatten(each)) for each in lists)
        return len(self.cells) - len(lists) + numbers // max(1, self.rows)

    def read(self, names: Sequence[str], batch_rows: int, in_threads: bool) -> Iterator["Block"]:
        """A block is also a piece."""
        yield replace(self, cells={name: self.cells[name] for name in names if name in self.cells})

    def stored(self, names: Iterable[str]) -> list[tuple[str, Any]]:
        return [(name, self.column(name)) for name in names]

    def slice(self, start: int, stop: int) -> "Block":
        return self._with(len(range(start, min(stop, self.rows))), lambda cells: cells[start:stop])

    def take(self, rows: Integers) -> "Block":
        """A copy, which keeps nothing of the other rows in memory."""
        return self._with(len(rows), lambda cells: _taken(cells, rows))

    def column(self, name: str) -> Any:
        return self.cells[name] if name in self.cells else pa.chunked_array([pa.nulls(self.rows)])

    def _with(self, rows: int, change: Callable[[Any], Any]) -> "Block":
        cells = {
            name: type(each)(*map(change, each)) if isinstance(each, Packed | Mixed) else change(each)
            for name, each in self.cells.items()
        }
        return Block(rows, cells, None if self.positions is None else change(self.positions))


def plain_chunks(cells: Any, metadata: Any = None) -> Any:
    cells = plain(pa.chunked_array(cells) if isinstance(cells, pa.Array) else cells, metadata)
    # Arrow cannot take rows from views.
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def _taken(cells: Any, rows: Integers) -> Any:
    taken = cells.take(rows)
    if isinstance(taken, np.ndarray) or not pa.types.is_dictionary(taken.type):
        return taken
    return _unpacked(taken).dictionary_encode()


def in_batches(blocks: Iterable[Block], batch_rows: int) -> Iterator[Block]:
    """The same rows in blocks of at most so many. Short blocks are joined, since each batch has a cost of its own."""
    waiting: list[Block] = []
    rows = 0
    for block in blocks:
        for start in range(0, block.rows, batch_rows):
            part = block if block.rows <= batch_rows else block.slice(start, start + batch_rows)
            if rows + part.rows > batch_rows:
                yield joined(waiting)
                waiting, rows = [], 0
            waiting.append(part)
            rows += part.rows
            if 2 * rows > batch_rows:
                yield joined(waiting)
                waiting, rows = [], 0
    if waiting:
        yield joined(waiting)


def joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    names = dict.fromkeys(name for block in blocks for name in block.cells)
    cells = {name: _joined([block.column(name) for block in blocks]) for name in names}
    positions = [block.positions for block in blocks if block.positions is not None]
    return Block(sum(block.rows for block in blocks), cells, np.concatenate(positions) if positions else None)


def _joined(parts: Sequence[Any]) -> Any:
    """Parts whose types have nothing in common go as they would be written to a file."""
    if all(isinstance(part, np.ndarray) and part.dtype == parts[0].dtype for part in parts):
        return np.concatenate(parts)
    if not any(isinstance(part, Mixed) for part in parts) and (cells := in_one_type(parts)) is not None:
        return cells
    texts = [_as_arrow(part) for part in parts]
    chunks = [chunk for text in texts for chunk in _written(text).chunks]
    return Mixed(pa.chunked_array(chunks, pa.large_string()), np.concatenate(list(map(_stored_numbers, parts))))


def in_one_type(parts: Sequence[Any]) -> Any:
    """The parts of a column as one, in a type that holds them all; or None if there is no such type."""
    arrays = list(map(_as_arrow, parts))
    is_packed = all(pa.types.is_dictionary(array.type) or pa.types.is_null(array.type) for array in arrays)
    tables = [pa.table({"": array if is_packed else _unpacked(array)}) for array in arrays]
    try:
        cells = pa.concat_tables(tables, promote_options="permissive")[0]
    except pa.ArrowException:
        return None
    is_declared = any(isinstance(part, pa.ChunkedArray) and pa.types.is_dictionary(part.type) for part in parts)
    return Packed(cells) if pa.types.is_dictionary(cells.type) and not is_declared else cells


def _as_arrow(cells: Any) -> Any:
    cells = cells.cells if isinstance(cells, Packed | Mixed) else cells
    cells = pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells
    return pa.chunked_array(cells) if isinstance(cells, pa.Array) else cells


def _unpacked(cells: Any) -> Any:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _written(cells: Any) -> Any:
    if pa.types.is_nested(cells.type):
        return pa.chunked_array(
            [[None if cell is None else str(cell) for cell in cells.to_pylist()]], pa.large_string()
        )
    return cells.cast(pa.large_string())


def _stored_numbers(part: Any) -> Floats:
    if isinstance(part, Mixed):
        return part.numbers
    cells = _as_arrow(part)
    return cells.to_numpy() if pa.types.is_floating(cells.type) else np.full(len(cells), np.nan)
