"""Rows in memory as the models read them: typed under a schema, by the batch or as a sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.threads import Result, stream
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.missing import gaps
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.rows import Rows
from fdiv.tables.values.table import Table

# A batch has about so many cells, which keeps its features in cache, and between so many rows.
_BATCH_CELLS, _FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS = 2**19, 2**11, 2**15


@dataclass(frozen=True, eq=False)
class TypedRows:
    """The compared columns of one or more tables. Their rows are numbered together, from 0."""

    schema: Schema
    parts: Sequence[Sample]

    @classmethod
    def of(cls, table: Table, schema: Schema) -> "TypedRows":
        """New rows, under a schema that others decided. An infinite value is refused."""
        sample = schema.sample(table)
        gaps(schema, table, sample)
        return cls(schema, [sample])

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def fields(self) -> list[Field]:
        return [self.schema.fields[index] for index in self.schema.used]

    def column(self, place: int) -> Floats:
        """All the rows of the compared column at this place."""
        return np.concatenate([part.columns[self.schema.used[place]] for part in self.parts], dtype=float)

    def take(self, numbers: Integers) -> Floats:
        """These rows, by columns."""
        owners = self._starts.searchsorted(numbers, "right") - 1
        if len(numbers) and (owners == owners[0]).all():
            return self.parts[owners[0]].matrix(numbers - self._starts[owners[0]], self.schema.used)
        rows = np.empty((len(numbers), len(self.fields)), order="F")
        for owner, part in enumerate(self.parts):
            is_own = owners == owner
            rows[is_own] = part.matrix(numbers[is_own] - self._starts[owner], self.schema.used)
        return rows

    def sample(self, most_rows: int, rng: np.random.Generator) -> Integers:
        """The numbers of at most so many random rows of each part, in order."""
        chosen = (
            np.sort(rng.choice(len(part), most_rows, replace=False)) if len(part) > most_rows else np.arange(len(part))
            for part in self.parts
        )
        return np.concatenate([start + own for start, own in zip(self._starts, chosen, strict=False)])

    def over_batches(
        self,
        work: Callable[[Rows, Integers], Result],
        numbers: Integers | None = None,
        *,
        threads: int = 1,
        stage: str = "Reading rows",
        batch_rows: int | None = None,
    ) -> Iterator[Result]:
        """The result of `work` on each batch of these rows, or of all, in order. It gets the rows and their numbers."""
        numbers = np.arange(len(self)) if numbers is None else numbers
        step = batch_rows or int(np.clip(_BATCH_CELLS // len(self.fields), _FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS))
        batches = [numbers[top : top + step] for top in range(0, len(numbers), step)]
        return stream(lambda batch: work(Rows(self.take(batch)), batch), [batches], threads, stage)

    @cached_property
    def _starts(self) -> Integers:
        return offsets(np.array([len(part) for part in self.parts]))
