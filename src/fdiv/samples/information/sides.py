"""The typed columns of one argument, and which of them hold levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.sampling import halves
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.pair import Pair
from fdiv.tables.points.scaler import Scaler
from fdiv.tables.values.table import Column, Table

# Values are levels if at most this share of the rows has one of its own, which estimates the share that is yet unseen
# (Good, 1953).
_UNSEEN = 0.2


@dataclass(frozen=True, eq=False)
class Side:
    """The columns of a, of b or of `given`."""

    name: str
    fields: Sequence[Field]
    values: Floats  # typed rows

    @classmethod
    def of(cls, name: str, prepared: Prepared) -> "Side":
        return cls(name, prepared.fields, prepared.samples[0].matrix(columns=prepared.schema.used))

    @classmethod
    def of_numbers(cls, name: str, values: Floats) -> "Side":
        return cls(name, [Field(place) for place in range(values.shape[1])], values)

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, rows: Integers) -> "Side":
        return replace(self, values=self.values[rows])

    def beside(self, other: "Side") -> "Side":
        return Side(self.name, [*self.fields, *other.fields], np.hstack([self.values, other.values]))

    def only(self, places: Sequence[int]) -> "Side":
        return Side(self.name, [self.fields[place] for place in places], self.values[:, places])

    def with_size(self) -> "Side":
        """One more column, which adds no information, but shows learners a dependence through the rows' size."""
        is_number = np.array([field.kind == "numeric" for field in self.fields])
        numbers = self.values[:, is_number & np.isfinite(self.values).all(axis=0)]
        if numbers.shape[1] < 2 or np.count_nonzero((scaler := Scaler.fit(numbers)).varies) < 2:
            return self
        return self.beside(Side.of_numbers("size", np.log1p(np.hypot.reduce(scaler(numbers), axis=1))[:, None]))

    def columns(self, rows: Integers) -> list[Column]:
        """Under names that hint at nothing."""
        return [
            Column(f"{self.name} {place}", values[rows], "text", field.words, declared=True)
            if field.kind == "text"
            else Column(f"{self.name} {place}", values[rows])
            for place, (field, values) in enumerate(zip(self.fields, self.values.T, strict=True))
        ]

    @property
    def table(self) -> Table:
        return Table(self.name, self.columns(np.arange(len(self))))

    def halves(self, groups: Integers | None = None, time: Floats | bool | None = False) -> Pair:
        """As `compare` reads the first half of the rows and the second."""
        table = self.table
        declared = Declared(
            groups=False if groups is None else np.array_split(groups, 2),
            time=np.array_split(time, 2) if isinstance(time, np.ndarray) else time,
            keep=[column.name for column in table.columns],
        )
        return Pair.of_tables(halves(table), "keep", declared)

    @cached_property
    def codes(self) -> list[Integers]:
        """For each column, the rank of each row's value among the distinct ones. Missing is the last."""
        return [np.unique(column, return_inverse=True)[1] for column in self.values.T]

    @cached_property
    def row_codes(self) -> Integers:
        """Equal rows share one."""
        return reduce(crossed, self.codes)

    @cached_property
    def discrete(self) -> list[int]:
        """The places of the columns that hold text or numbers that repeat, with the most levels first."""
        places = [i for i, field in enumerate(self.fields) if field.kind == "text" or are_levels(self.codes[i])]
        return sorted(places, key=lambda place: -self.codes[place].max())

    @cached_property
    def levels(self) -> Integers:
        """The joint value of as many discrete columns as leave most rows a level to share. All 0 if there is none."""
        levels: Integers = np.zeros(len(self), int)
        for place in self.discrete:
            finer = crossed(levels, self.codes[place])
            if not levels.any() or are_levels(finer):
                levels = finer
        return levels


def are_levels(codes: Integers) -> bool:
    return bool(np.count_nonzero(np.bincount(codes) == 1) <= _UNSEEN * len(codes))


def crossed(first: Integers, second: Integers) -> Integers:
    """A number for each pair of values, from 0."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
