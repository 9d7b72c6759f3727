"""The columns that name a row, and a hash of them that is the same in both tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Integers
from fdiv.samples.keyed.cells import Shared, is_long, through_floats
from fdiv.tables.design.design import KeyName
from fdiv.tables.values.hashing import chained
from fdiv.tables.values.table import Column, Table

# A key is blurred only if that keeps this share of its values apart.
_KEPT_APART = 0.9

Blur = Callable[[Column], Column]


@dataclass(frozen=True, eq=False)
class Key:
    columns: Sequence[Shared]  # none, if rows are paired in their order
    blurs: Sequence[Blur | None]  # for each, what one table has done to it, which must be done to both to pair them
    others: Sequence[Shared]  # whose cells are compared

    @classmethod
    def of(cls, columns: Sequence[Shared], compared: Sequence[Shared], tables: Sequence[Table]) -> "Key":
        """A column of the key that was blurred has changed, so its cells stay among those that are `compared`."""
        blurs = [_blur_of(each, tables) for each in columns]
        unchanged = {each.name for each, blur in zip(columns, blurs, strict=True) if blur is None}
        return cls(columns, blurs, [each for each in compared if each.name not in unchanged])

    @property
    def name(self) -> KeyName:
        names = tuple(each.name for each in self.columns)
        return names[0] if len(names) == 1 else names or True

    def hashes(self, table: Table, side: int) -> Integers:
        """`MISSING` for a row with no value in any of its columns."""
        if not self.columns:
            return hash_positions(np.arange(len(table)))
        hashes: Integers = np.zeros(len(table), np.uint64)
        for shared, blur in zip(self.columns, self.blurs, strict=True):
            column = shared.column(table, side)
            hashes = chained(hashes, shared.exact_hashes(blur(column) if blur else column))
        return hashes


def hash_positions(positions: Integers) -> Integers:
    return chained(np.uint64(0), positions.astype(np.uint64) + np.uint64(1))


def _blur_of(shared: Shared, tables: Sequence[Table]) -> Blur | None:
    """One that leaves one table's keys as they are, and not the other's."""
    columns = [shared.column(table, side) for side, table in enumerate(tables)]
    blurs: list[Blur] = []
    if all(column.kind == "text" for column in columns):
        blurs = [_in_lower_case, _in_upper_case]
    elif any(map(is_long, columns)):
        blurs = [through_floats]
    exact = [shared.exact_hashes(column) for column in columns] if blurs else []
    for blur in blurs:
        blurred = [shared.exact_hashes(blur(column)) for column in columns]
        touched = [side for side in (0, 1) if (blurred[side] != exact[side]).any()]
        if len(touched) == 1 and len(np.unique(blurred[touched[0]])) >= _KEPT_APART * len(np.unique(exact[touched[0]])):
            return blur
    return None


def _in_lower_case(text: Column) -> Column:
    return _with_words(text, "utf8_lower")


def _in_upper_case(text: Column) -> Column:
    return _with_words(text, "utf8_upper")


def _with_words(text: Column, function: str) -> Column:
    import pyarrow as pa
    import pyarrow.compute as pc

    from fdiv.tables.values.words import Words

    return text._replace(words=Words(pc.call_function(function, [pa.array(text.words, pa.large_string())])))
