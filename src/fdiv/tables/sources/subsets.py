"""The rows of a large table that hold one value of a column. They keep their positions in the whole table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._runtime.threads import Result
from fdiv.tables.sources.blocks import Block
from fdiv.tables.sources.passes import Pass, Store
from fdiv.tables.values.columns import read_columns
from fdiv.tables.values.stored import Notation
from fdiv.tables.values.table import Table


class Key(NamedTuple):
    """A column that names things. Its values stay as they are written, and so are the same in every batch."""

    table: str
    name: str
    stored_name: str
    notation: Notation

    def groups(self, batch: Block) -> dict[str, Integers]:
        notation = self.notation._replace(categories=[self.name])
        table = Table(self.table, read_columns(batch.stored([self.stored_name]), notation))
        return table.groups(self.name, skip_empty=True) if table.matching(self.name) else {}

    def sizes(self, batch: Block) -> dict[str, int]:
        return {value: len(rows) for value, rows in self.groups(batch).items()}


@dataclass(frozen=True, eq=False)
class Subset:
    """A store within a store."""

    whole: Store
    key: Key
    value: str
    rows: int

    def each(self, one_pass: Pass[Result], threads: int, stage: str) -> Iterator[Result]:
        if one_pass.wanted is not None:
            return self.whole.each(self._in_whole(one_pass, threads, stage), threads, stage)
        return chain.from_iterable(some.results for some in self.whole.each(self._filtered(one_pass), threads, stage))

    def add_up(self, one_pass: Pass[Result], threads: int, stage: str) -> Result:
        if one_pass.wanted is not None:
            return self.whole.add_up(self._in_whole(one_pass, threads, stage), threads, stage)
        return self.whole.add_up(self._filtered(one_pass), threads, stage).results[0]

    def _filtered(self, one_pass: Pass[Any]) -> Pass["_AtMostOne"]:
        names = list(dict.fromkeys([*one_pass.names, self.key.stored_name]))
        return Pass(partial(_visit_own, self.key, self.value, one_pass.visit), names, one_pass.batch_rows)

    def _in_whole(self, one_pass: Pass[Result], threads: int, stage: str) -> Pass[Result]:
        """The same pass, with the rows that it wants counted in the whole table. Only the key is read for that."""
        wanted = np.asarray(one_pass.wanted)
        found = []
        before = 0
        for own in self.each(Pass(_positions, [], one_pass.batch_rows), threads, stage):
            first, last = wanted.searchsorted([before, before + len(own)])
            found.append(own[wanted[first:last] - before])
            before += len(own)
        return replace(one_pass, wanted=np.concatenate(found))


@dataclass(frozen=True)
class _AtMostOne:
    """A result, or none for a batch with no row of the subset."""

    results: list[Any]

    def __add__(self, other: "_AtMostOne") -> "_AtMostOne":
        both = self.results + other.results
        return _AtMostOne([both[0] + both[1]] if len(both) == 2 else both)


def _visit_own(key: Key, value: str, visit: Callable[[Block], Any], batch: Block) -> _AtMostOne:
    rows = key.groups(batch).get(value)
    return _AtMostOne([] if rows is None else [visit(batch.take(rows))])


def _positions(batch: Block) -> Integers:
    return np.asarray(batch.positions)
