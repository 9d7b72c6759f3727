"""A table in memory, passed over as a source is, so that one way of counting serves both."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.arrays import Booleans, Integers
from fdiv._runtime.threads import Result, reported, streamed
from fdiv.tables.values.table import Column, Table
from fdiv.tables.values.words import Words


@dataclass(frozen=True, eq=False)
class HeldRows:
    """Its rows have been read together already, so `like` has nothing to add."""

    table: Table
    batch_rows: int

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def named(self) -> bool:
        return self.table.named

    @property
    def notes(self) -> tuple[str, ...]:
        return self.table.notes

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.shape

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(column.stored_name for column in (*self.table.columns, *self.table.aside)))

    def __len__(self) -> int:
        return len(self.table)

    def only(self, names: Sequence[str]) -> "HeldRows":
        kept = set(names)
        both = self.table.columns, self.table.aside
        columns, aside = ([column for column in each if {column.name, column.vector} & kept] for each in both)
        return replace(self, table=replace(self.table, contents=columns, aside=aside))

    def take(self, positions: Integers, threads: int = 1) -> Table:
        return self._rows(positions, positions)

    def where(self, column: str, is_wanted: Callable[[Column], Booleans], threads: int = 1) -> Table:
        key = replace(self.table, contents=[*self.table.columns, *self.table.aside]).column(column)
        return self.take(np.flatnonzero(is_wanted(key)))

    def add_up(self, work: Callable[[Table], Result], like: Table | None, threads: int, stage: str) -> Result:
        return reduce(operator.add, self.each(work, like, threads, stage))

    def each(self, work: Callable[[Table], Result], like: Table | None, threads: int, stage: str) -> Iterator[Result]:
        def on_batch(start: int) -> Result:
            stop = min(start + self.batch_rows, len(self))
            return work(self._rows(slice(start, stop), np.arange(start, stop)))

        starts = range(0, len(self), self.batch_rows)
        return reported(streamed(on_batch, starts, threads), len(starts), stage)

    @cached_property
    def _in_arrow(self) -> dict[str, Any]:
        columns = (*self.table.columns, *self.table.aside)
        return {column.name: pa.array(column.words, pa.large_string()) for column in columns if column.words}

    def _rows(self, rows: Any, numbers: Integers) -> Table:
        table = self.table
        if isinstance(table.contents, np.ndarray):
            return replace(table, contents=table.contents[rows], positions=table.file_rows(numbers))
        columns, aside = ([self._cut(column, rows) for column in each] for each in (table.columns, table.aside))
        return replace(table, contents=columns, aside=aside, positions=table.file_rows(numbers))

    def _cut(self, column: Column, rows: Any) -> Column:
        """With only the words that those rows have, since each costs time, and ids have as many as the table rows."""
        column = column.rows(rows)
        if not column.words:
            return column
        codes = np.fmax(column.values, -1).astype(np.intp)
        is_used = np.zeros(len(column.words) + 1, bool)
        is_used[codes] = True
        used = np.flatnonzero(is_used[:-1])
        if len(used) in (0, len(column.words)):
            return column
        renumbered = np.empty(len(is_used), column.values.dtype)
        renumbered[used] = np.arange(len(used))
        renumbered[-1] = np.nan
        return column._replace(values=renumbered[codes], words=Words(self._in_arrow[column.name].take(used)))
