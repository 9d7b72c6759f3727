"""Which part of a profile each row is counted in. How the parts differ shows how much is chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.layout.numerals import as_field_reads
from fdiv.tables.design.reading import filled
from fdiv.tables.meaning.column.aspects import DAY
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.values.hashing import hash_fractions
from fdiv.tables.values.table import Table

# A day, or the unit of a time that is a number, has so many cells.
_CELLS_IN_UNIT = 2**20
_MOST_CELLS = 2.0**61


@dataclass(frozen=True, eq=False)
class Parting:
    """Each row lies in a cell, and a part is a run of 1, 2, 4… cells. So two tables' parts can always be made alike.

    Groups are dealt to the cells by a hash, as are "rows" whose order says nothing. Cells of "time" and of "order"
    follow one another.
    """

    by: Literal["groups", "time", "order", "rows"]
    most: int  # parts
    field: Field | None = None  # of the groups or the time
    era: tuple[float, float] | None = None  # a time outside it is a stand-in, such as 1970

    @property
    def is_ordered(self) -> bool:
        return self.by in ("time", "order")

    def without(self, absent: Sequence[str]) -> "Parting":
        """For a table that lacks these columns. The order of its rows may still be that of their times."""
        if not (self.field and str(self.field.name) in absent):
            return self
        return Parting("order" if self.by == "time" else "rows", self.most)

    def keys(self, table: Table) -> Floats:
        """A fraction from a hash, a time, or a position."""
        positions = table.file_rows(np.arange(len(table))).astype(float)
        if self.field is None:
            return positions if self.by == "order" else hash_fractions(positions)
        column = as_field_reads(self.field, table.column(str(self.field.name)))
        if self.by == "time":
            times = self.field.typed(column, table.name)
            low, high = self.era or (-np.inf, np.inf)
            times = np.where((low < times) & (times < high), times, np.nan)
            return filled(times) if np.isfinite(times).any() else np.zeros(len(table))
        if self.field.kind == "text":
            column = column.as_text()
        fractions = hash_fractions(column.values + float(column.origin), column.words)
        # A row with no id is a group of its own.
        is_lone = np.isnan(fractions)
        fractions[is_lone] = hash_fractions(positions[is_lone])
        return fractions

    def cells(self, keys: Floats) -> Integers:
        if self.by == "time" and self.field:
            keys = keys / (DAY if self.field.kind == "date" else 1) * _CELLS_IN_UNIT
        elif not self.is_ordered:
            keys = keys * self.most
        return np.floor(keys).clip(-_MOST_CELLS, _MOST_CELLS).astype(np.int64)


def doublings_needed(cells: Integers, most: int) -> int:
    """How often these cells, which are in order and may repeat, must be joined in twos to leave at most so many."""
    if len(cells) <= most:
        return 0
    # Two cells are one once their highest unlike bit is shifted out.
    unlike_bits = (cells[1:] ^ cells[:-1]).view(np.uint64)
    return int(np.partition(unlike_bits, -most)[-most]).bit_length()
