"""A lazy frame, a relation or a dataset. It is run again for each pass, and never collected."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv.tables.sources.blocks import Block, plain_chunks
from fdiv.tables.values.frames import stored_columns
from fdiv.tables.values.stored import row_count


@dataclass(frozen=True, eq=False)
class Query:
    """One piece, since it can only be read from its start."""

    name: str
    rows: int
    run: Callable[[Sequence[str], int], Iterable[Any]]  # these columns, in frames of about so many rows

    def read(self, names: Sequence[str], batch_rows: int, in_threads: bool) -> Iterator[Block]:
        rows = 0
        for frame in self.run(names, batch_rows):
            block = block_of_frame(frame, self.name)
            rows += block.rows
            if rows > self.rows:
                raise changed(self.name, f"more rows than the {self.rows:,} that it had")
            yield block
        if rows < self.rows:
            raise changed(self.name, f"{rows:,} rows, where it had {self.rows:,}")


def changed(name: str, what: str) -> InputError:
    return InputError(
        f"{name} is read more than once, and now gave {what}. Its data have changed meanwhile, or it draws rows at "
        "random, or it reads a stream. Save it as Parquet, or pass an iterator of its batches, which is read once."
    )


def block_of_frame(frame: Any, name: str) -> Block:
    if isinstance(frame, pa.RecordBatch | pa.Table) and len(set(frame.schema.names)) == frame.num_columns:
        return Block.of_arrow(frame)
    stored = stored_columns(frame, name)
    if stored is None:
        raise InputError(f"{name} must give data frames or record batches; got a {type(frame).__name__}.")
    cells = {key: plain_chunks(each) if isinstance(each, pa.Array | pa.ChunkedArray) else each for key, each in stored}
    return Block(row_count(stored[0][1]) if stored else 0, cells)
