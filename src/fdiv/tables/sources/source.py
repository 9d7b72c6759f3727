"""A table that is too large to hold. It gives a sample of its rows, and passes over all of them by the batch."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.arrays import Booleans, Integers
from fdiv._runtime.memory import check_fits
from fdiv._runtime.threads import Result
from fdiv.tables.period import Period
from fdiv.tables.sources.blocks import Block, joined
from fdiv.tables.sources.held import HeldRows
from fdiv.tables.sources.passes import Pass, Store
from fdiv.tables.sources.subsets import Key, Subset
from fdiv.tables.values.batches import read_key, read_like
from fdiv.tables.values.columns import read_columns
from fdiv.tables.values.stored import Notation
from fdiv.tables.values.table import Column, Table

# These are read at each call, so that tests and benchmarks can lower them.
# A table of so many cells takes about 80 MB, and is held. So is one of so few rows, since a sample would be all of it.
MOST_HELD_CELLS = 10_000_000
MOST_ROWS_ALWAYS_HELD = 20_000
# Over so many rows, the calls for a column cost little beside its cells. A wide table's batches are shorter.
BATCH_ROWS = 2**17
_BATCH_BYTES = 2**24
# So many first rows show which columns there are, and how much room a row takes.
HEAD_ROWS = 200


def may_be_large(rows: int) -> bool:
    return rows > MOST_ROWS_ALWAYS_HELD


def is_held(rows: int, columns: int) -> bool:
    return rows * columns <= MOST_HELD_CELLS or not may_be_large(rows)


def batch_rows(row_bytes: int) -> int:
    return min(BATCH_ROWS, 1 + _BATCH_BYTES // max(1, row_bytes))


@dataclass(frozen=True, eq=False)
class Source:
    """It answers for its columns as a `Table` does, from its first rows."""

    head: Table  # the first rows. Its name, its notes and its choice of columns are the source's
    names: list[str]  # of the stored columns that will be read
    store: Store
    notation: Notation
    row_bytes: int  # about, once it is read

    @classmethod
    def of(
        cls, name: str, store: Store, names: Sequence[str], first: Block, notation: Notation, **about: Any
    ) -> "Source":
        """`first` has the first rows, and `about` the fields of a `Table` such as its notes."""
        first = first.take(np.arange(min(first.rows, HEAD_ROWS)))
        columns = read_columns(first.stored(names), notation)
        row_bytes = max(8 * len(columns), first.size // first.rows)
        return cls(Table(name, columns, **about), list(names), store, notation, row_bytes)

    @staticmethod
    def of_table(table: Table) -> HeldRows:
        """A table in memory, with a source's ways to pass over it."""
        return HeldRows(table, batch_rows(8 * table.shape[1]))

    @property
    def name(self) -> str:
        return self.head.name

    @property
    def named(self) -> bool:
        return self.head.named

    @property
    def notes(self) -> tuple[str, ...]:
        return self.head.notes

    @property
    def period(self) -> Period | None:
        return self.head.period

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.head.shape[1]

    def __len__(self) -> int:
        return self._rows

    @property
    def unread(self) -> tuple[str, ...]:
        return self.head.unread

    def column(self, name: str) -> Column:
        """Its first rows."""
        return self.head.column(name)

    def matching(self, name: str) -> list[Column]:
        return self.head.matching(name)

    def select(self, only: Sequence[str] = (), ignored: Sequence[str] = (), keys: Sequence[str] = ()) -> "Source":
        """As `Table.select`. What that sets aside is still read, and the keys are not."""
        return self._with(self.head.select(only, ignored, keys))

    def only(self, names: Sequence[str]) -> "Source":
        """One that reads just these stored columns, or those that columns of these names come from."""
        kept = set(map(self._stored_name, names))
        columns, aside = ([c for c in each if self._stored_name(c.name) in kept] for each in self._both(self.head))
        return self._with(replace(self.head, contents=columns, aside=aside))

    def take(self, positions: Integers, threads: int = 1) -> Table:
        """These rows, which are in order and counted from 0, read together just as a small table would be."""
        positions = np.asarray(positions, np.int64)
        if not len(positions):
            return self._none()
        picking = Pass(_keep, self.names, self._batch_rows, positions)
        return self._table(self.store.add_up(picking, threads, f"Sampling {self.name}"))

    def where(self, column: str, is_wanted: Callable[[Column], Booleans], threads: int = 1) -> Table:
        """As `take`, for the rows that one column's values choose.

        So that a value looks the same in every batch, stored text comes as text, and numbers with no origin.
        """
        key = self._key(column)
        picking = Pass(
            partial(_keep_where, key.name, key.stored_name, is_wanted, self.notation), self.names, self._batch_rows
        )
        blocks = self.store.add_up(picking, threads, f"Sampling {self.name}")
        return self._table(blocks) if blocks else self._none()

    def group_sizes(self, column: str, threads: int) -> Iterator[dict[str, int]]:
        """For each batch, how many rows hold each value of a column, in order of first appearance."""
        key = self._key(column)
        return self.store.each(Pass(key.sizes, [key.stored_name], self._batch_rows), threads, f"Reading {self.name}")

    def group(self, column: str, value: str, rows: int) -> "Source":
        """The rows that hold that value, which `group_sizes` has counted."""
        return replace(self, store=Subset(self.store, self._key(column), value, rows))

    def described(self, name: str, notes: tuple[str, ...]) -> "Source":
        return replace(self, head=replace(self.head, name=name, notes=notes))

    def whole(self, threads: int = 1, remedy: str = "Choose fewer rows or columns.") -> Table:
        """All its rows, or a quick refusal if they cannot fit."""
        # As they are stored, and once more as they are read.
        check_fits(2 * len(self) * self.row_bytes, f"Holding all of {self.name}", remedy)
        blocks = self.store.add_up(Pass(_keep, self.names, self._batch_rows), threads, f"Reading {self.name}")
        return self._table(blocks)

    def add_up(self, work: Callable[[Table], Result], like: Table, threads: int, stage: str) -> Result:
        """The sum, in row order, of `work` on each batch. Batches are read as the sample `like` was."""
        return self.store.add_up(self._pass(work, like), threads, stage)

    def each(self, work: Callable[[Table], Result], like: Table, threads: int, stage: str) -> Iterator[Result]:
        """As `add_up`, but each result in turn. Only a few batches are read ahead."""
        return self.store.each(self._pass(work, like), threads, stage)

    @cached_property
    def _rows(self) -> int:
        return self.store.rows

    @property
    def _batch_rows(self) -> int:
        return batch_rows(self.row_bytes)

    @cached_property
    def _name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    @staticmethod
    def _both(table: Table) -> tuple[Sequence[Column], Sequence[Column]]:
        return table.columns, table.aside

    def _stored_name(self, name: str) -> str:
        """A field a.b and a number a[0] come from a."""
        parents = [name[: end.start()] for end in re.finditer(r"[.\[]|$", name)]
        return next((parent for parent in reversed(parents) if parent in self._name_set), name)

    def _key(self, column: str) -> Key:
        name = replace(self.head, contents=[*self.head.columns, *self.head.aside]).column(column).name
        return Key(self.name, name, self._stored_name(name), self.notation)

    def _names_for(self, table: Table) -> list[str]:
        needed = {self._stored_name(column.name) for column in (*table.columns, *table.aside)}
        return [name for name in self.names if name in needed]

    def _with(self, head: Table) -> "Source":
        return replace(self, head=head, names=self._names_for(head))

    def _none(self) -> Table:
        return self.head.rows(self.name, np.empty(0, np.intp))

    def _table(self, blocks: list[Block]) -> Table:
        block = joined(blocks)
        blocks.clear()
        found = read_columns(block.stored(self.names), self.notation._replace(positions=block.positions))
        pa.default_memory_pool().release_unused()
        columns, aside = (_arranged(found, each) for each in self._both(self.head))
        return replace(self.head, contents=columns, aside=aside, positions=block.positions)

    def _pass(self, work: Callable[[Table], Result], like: Table) -> Pass[Result]:
        # A few rows that show how each column was read are all that needs to travel.
        columns, aside = (
            [_example(column) for column in each if self._stored_name(column.name) in self._name_set]
            for each in self._both(like)
        )
        example = replace(self.head, contents=columns, aside=aside)
        names = self._names_for(example)
        return Pass(partial(_on_batch, work, example, names, self.notation), names, self._batch_rows)


def _arranged(found: Sequence[Column], shown: Sequence[Column]) -> list[Column]:
    """Those that the head shows, in its order. One that is empty there may have turned out to hold lists."""
    by_name = {column.name: [column] for column in found}
    for column in found:
        if column.vector:
            by_name.setdefault(column.vector, []).append(column)
    arranged: dict[str, Column] = {}
    for column in shown:
        # Lists of other lengths make one column, which has a fault; and lists that are all missing, an empty one.
        same = by_name.get(column.name) or by_name.get(column.stored_name) or []
        arranged |= {each.name: each for each in same}
    return list(arranged.values())


def _example(column: Column) -> Column:
    """Its first row that has a value, and a few of its words."""
    row = 0 if column.holds_lists else int(np.isnan(column.values).argmin())
    column = column.rows(np.array([row]))
    text = column.text and column.text._replace(words=column.text.words[:HEAD_ROWS])
    return column._replace(words=column.words[:1], text=text)


def _keep(batch: Block) -> list[Block]:
    return [batch]


def _keep_where(
    name: str, stored: str, is_wanted: Callable[[Column], Booleans], notation: Notation, batch: Block
) -> list[Block]:
    rows = np.flatnonzero(is_wanted(read_key(name, stored, batch.column(stored), notation)))
    return [batch.take(rows)] if len(rows) else []


def _on_batch(
    work: Callable[[Table], Result], like: Table, names: list[str], notation: Notation, batch: Block
) -> Result:
    likes = [*like.columns, *like.aside]
    notation = notation._replace(positions=batch.positions)
    found = read_like(like.name, batch.stored(names), likes, batch.rows, notation)
    width = len(like.columns)
    return work(replace(like, contents=found[:width], aside=found[width:], positions=batch.positions))
