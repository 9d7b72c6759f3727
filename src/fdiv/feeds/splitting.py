"""Parts a table by a label for each row. A large one is parted on disk, and is never held."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._runtime.threads import Result, thread_count
from fdiv.io.large.spool import Spool, Spooled
from fdiv.tables.sources import source
from fdiv.tables.sources.blocks import Block, joined
from fdiv.tables.sources.held import HeldRows
from fdiv.tables.sources.passes import Pass, Pieces
from fdiv.tables.sources.source import Source
from fdiv.tables.values.batches import read_like
from fdiv.tables.values.table import Table

# The label of a row that is in no part.
NO_PART = np.iinfo(np.int64).min


def spread_rows(data: Table | Source, names: Sequence[str] | None = None) -> Table:
    """Enough to show how these columns are written. The first rows of a large table may all have one date."""
    if isinstance(data, Table):
        return data
    positions = np.unique(np.linspace(0, len(data) - 1, source.MOST_ROWS_ALWAYS_HELD).astype(int))
    return (data if names is None else data.only(names)).take(positions, thread_count(-1))


def each_batch(data: Table | Source, like: Table, work: Callable[[Table], Result]) -> Iterable[Result]:
    """`work` on the columns of `like`, which is from `spread_rows`. A table in memory is one batch."""
    if isinstance(data, Table):
        return [work(data)]
    return data.each(work, like, thread_count(-1), f"Reading {data.name}")


def split(
    data: Table | Source, like: Table, label: Callable[[Table], Integers]
) -> Mapping[int, Callable[[], Table | Source]]:
    """What gives each label's rows. `label` gets the columns of `like`."""
    if isinstance(data, Table):
        held = HeldRows(data, len(data))
        return {number: partial(held.take, rows) for number, rows in _rows_by_label(label(data)).items()}

    spool = Spool(data.name)
    pieces: dict[int, list[Spooled]] = defaultdict(list)
    labelling = Pass(partial(_labelled, data, like, label), data.names, source.batch_rows(data.row_bytes))
    for load in _in_loads(data.store.each(labelling, thread_count(-1), f"Cutting {data.name}")):
        block = joined([block for block, _ in load])
        for number, rows in _rows_by_label(np.concatenate([labels for _, labels in load])).items():
            pieces[number].append(spool.add(block.take(rows)))
    return {number: partial(replace, data, store=Pieces(own)) for number, own in pieces.items()}


def total(results: Iterable[Result]) -> Result:
    return reduce(operator.add, results)


def _rows_by_label(labels: Integers) -> dict[int, Integers]:
    order = np.argsort(labels, kind="stable")
    found, starts = np.unique(labels[order], return_index=True)
    parts = zip(found.tolist(), np.split(order, starts[1:]), strict=True)
    return {number: rows for number, rows in parts if number != NO_PART}


def _labelled(data: Source, like: Table, label: Callable[[Table], Integers], block: Block) -> tuple[Block, Integers]:
    names = dict.fromkeys(column.stored_name for column in like.columns)
    stored = block.stored(name for name in data.names if name in names or any(n.startswith(f"{name}.") for n in names))
    notation = data.notation._replace(positions=block.positions)
    columns = read_like(data.name, stored, like.columns, block.rows, notation)
    return block, label(replace(like, contents=columns, positions=block.positions))


def _in_loads(batches: Iterable[tuple[Block, Integers]]) -> Iterator[list[tuple[Block, Integers]]]:
    """Rows that are in no order would otherwise leave a tiny piece of each part for each batch."""
    load = []
    cells = 0
    for block, labels in batches:
        load.append((block, labels))
        cells += block.rows * len(block.cells)
        # A load is in memory twice while it is joined, and the next is being read.
        if 4 * cells >= source.MOST_HELD_CELLS:
            yield load
            load, cells = [], 0
    if load:
        yield load
