"""Opens lazy frames, relations, datasets and streams. Each is known by its library's own test, if that is loaded."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv.io.large.spool import Spool
from fdiv.io.options import ReadOptions
from fdiv.tables.sources.blocks import Block, in_batches, joined
from fdiv.tables.sources.partitions import Partitions
from fdiv.tables.sources.passes import Pieces, Store
from fdiv.tables.sources.queries import Query, block_of_frame
from fdiv.tables.sources.source import HEAD_ROWS, Source, batch_rows, is_held, may_be_large
from fdiv.tables.values.frames import STORED_INDEX, of_stored, repeated_name, stored_columns
from fdiv.tables.values.table import Table

# A Dask frame of more rows stays on its workers, however narrow. So many are a sample for a profile.
_MOST_GATHERED_ROWS = 100_000


def open_frame(data: Any, name: str, options: ReadOptions) -> Table | Source | None:
    """None if it is no frame of any kind."""
    import narwhals.dependencies as known

    opening = _Opening(name, options)
    if known.is_polars_lazyframe(data):
        return opening.polars(data)
    if known.is_duckdb_relation(data):
        return opening.duckdb(data)
    if known.is_dask_dataframe(data):
        return opening.dask(data)
    if datasets := sys.modules.get("pyarrow.dataset"):
        if isinstance(data, datasets.Dataset):
            return opening.dataset(data)
        if isinstance(data, datasets.Scanner):
            # It may have been made from a stream.
            data = data.to_reader()
    if (stored := stored_columns(data, name)) is not None:
        return opening.held(stored)
    if (reader := _reader(data)) is not None:
        # A stream with no batch still has columns.
        return opening.stream(chain([reader.schema.empty_table()], reader))
    return opening.stream(data) if isinstance(data, Iterator) else None


def _reader(data: Any) -> Any:
    """A series gives a stream too, but it is in memory."""
    import narwhals.dependencies as known

    if isinstance(data, pa.RecordBatchReader):
        return data
    if not hasattr(data, "__arrow_c_stream__") or known.is_into_series(data):
        return None
    try:
        return pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid:
        # It gives one column, rather than a table.
        return None


class _Opening:
    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options
        self.notation = options.notation._replace(in_file=False, has_types=True)
        self.found: list[str] = []

    def choose(self, found: Iterable[Any]) -> list[str]:
        """The columns to read."""
        self.found = [name for name in map(str, found) if not STORED_INDEX.fullmatch(name)]
        if len(set(self.found)) < len(self.found):
            raise repeated_name(self.name)
        return self.options.used(self.found)

    def held(self, stored: Sequence[tuple[str, Any]]) -> Table:
        return self._table(dict(stored), self.choose(name for name, _ in stored))

    def polars(self, lazy: Any) -> Table | Source:
        import polars as pl

        def chosen(names: Sequence[str]) -> Any:
            # By position, since polars takes some names for patterns.
            return lazy.select(pl.nth([found.index(name) for name in names]))

        found = lazy.collect_schema().names()
        names = self.choose(found)
        rows = lazy.select(pl.len()).collect(engine="streaming").item()
        query = Query(self.name, rows, lambda names, rows: chosen(names).collect_batches(chunk_size=rows))
        return self._lazy(Pieces([query]), names, lambda rows: chosen(names).head(rows).collect(engine="streaming"))

    def duckdb(self, relation: Any) -> Table | Source:
        def chosen(names: Sequence[str]) -> Any:
            return relation.project(", ".join('"{}"'.format(name.replace('"', '""')) for name in names))

        def batches(names: Sequence[str], rows: int) -> Any:
            return chosen(names).to_arrow_reader(rows)

        names = self.choose(relation.columns)
        ((rows,),) = relation.aggregate("count(*)").fetchall()
        store = Pieces([Query(self.name, rows, batches)])
        return self._lazy(store, names, lambda rows: chosen(names).limit(rows).to_arrow_table())

    def dataset(self, dataset: Any) -> Table | Source:
        names = self.choose(dataset.schema.names)
        store = Pieces(
            [Query(self.name, dataset.count_rows(), lambda names, rows: _scanner(dataset, names, rows).to_batches())]
        )
        return self._lazy(store, names, lambda rows: _scanner(dataset, names, batch_rows(8 * len(names))).head(rows))

    def dask(self, frame: Any) -> Table | Source:
        names = self.choose(frame.columns)
        labels = {str(label): label for label in frame.columns}
        chosen = frame[[labels[name] for name in names]]
        store = Partitions(self.name, frame, labels, len(chosen))
        if store.rows > _MOST_GATHERED_ROWS:
            return self._source(store, names, block_of_frame(store.head(names, HEAD_ROWS), self.name))
        return self._lazy(
            store, names, lambda rows: chosen.compute() if rows == store.rows else store.head(names, rows)
        )

    def stream(self, frames: Iterable[Any]) -> Table | Source:
        found: dict[str, None] = {}

        def blocks() -> Iterator[Block]:
            for frame in frames:
                block = block_of_frame(frame, self.name)
                found.update(dict.fromkeys(block.cells))
                unused = self.options.unused(list(block.cells))
                yield Block(block.rows, {name: cells for name, cells in block.cells.items() if name not in unused})

        unread = blocks()
        held: list[Block] = []
        rows = 0
        for block in unread:
            held.append(block)
            rows += block.rows
            if not is_held(rows, block.width):
                break
        else:
            if not rows:
                raise InputError(f"{self.name} has no rows. If it is a stream, it may have been read already.")
            names = self.choose(found)
            return self._table(dict(joined([block for block in held if block.rows]).stored(names)), names)

        first = next(block for block in held if block.rows)
        emptied = (held.pop(0) for _ in range(len(held)))
        rows_a_piece = batch_rows(first.size // first.rows)
        pieces = Spool(self.name).add_all(in_batches(chain(emptied, unread), rows_a_piece))
        return self._source(Pieces(pieces), self.choose(found), first)

    def _lazy(self, store: Store, names: list[str], first: Callable[[int], Any]) -> Table | Source:
        """`first` gives a frame of so many first rows."""
        if may_be_large(store.rows):
            opened = self._source(store, names, block_of_frame(first(min(HEAD_ROWS, store.rows)), self.name))
            if not is_held(*opened.shape):
                return opened
        return self._table(block_of_frame(first(store.rows), self.name).cells, names)

    def _source(self, store: Store, names: list[str], first: Block) -> Source:
        return Source.of(self.name, store, names, first, self.notation, unread=self._unread(names))

    def _table(self, cells: dict[str, Any], names: list[str]) -> Table:
        table = of_stored(self.name, [(name, cells[name]) for name in names], True, self.notation)
        return replace(table, unread=self._unread(names))

    def _unread(self, names: list[str]) -> tuple[str, ...]:
        chosen = set(names)
        return tuple(name for name in self.found if name not in chosen)


def _scanner(dataset: Any, names: Sequence[str], rows: int) -> Any:
    from pyarrow.dataset import ParquetFileFormat, ParquetFragmentScanOptions

    # By default Arrow reads whole row groups ahead, in several files at once.
    is_parquet = isinstance(getattr(dataset, "format", None), ParquetFileFormat)
    scanning = ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True) if is_parquet else None
    return dataset.scanner(
        columns=list(names), batch_size=rows, batch_readahead=1, fragment_readahead=1, fragment_scan_options=scanning
    )
