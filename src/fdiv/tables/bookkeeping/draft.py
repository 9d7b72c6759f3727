"""Two tables whose columns are still being sorted into data and bookkeeping."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from fdiv._core.arrays import Floats
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.prepared import whole_columns
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema


class Doubt(NamedTuple):
    """A column that was set aside, though the data would also allow that it is a measurement or a category."""

    column: str | int
    role: str  # what it was taken for: "time", "groups" or "identifier"


class Draft:
    def __init__(self, schema: Schema, samples: Sequence[Sample], kept: Collection[int]) -> None:
        """The columns that are `kept` are compared as they are, whatever they look like."""
        self._schema, self._kept = schema, frozenset(kept)
        self.fields = list(schema.fields)
        self.samples = list(samples)
        self.doubts: list[Doubt] = []
        self._whole = whole_columns(schema, samples)

    @property
    def schema(self) -> Schema:
        return replace(self._schema, fields=list(self.fields))

    @property
    def compared(self) -> list[int]:
        return [index for index, field in enumerate(self.fields) if not field.left_out]

    @property
    def undecided(self) -> list[int]:
        return [index for index in self.compared if self._is_undecided(index)]

    @property
    def undecided_labels(self) -> list[int]:
        """Those that hold text, or may hold nothing but whole numbers."""
        return [index for index in self._whole if self._is_undecided(index) and self.fields[index].kind != "date"]

    def values(self, index: int) -> list[Floats]:
        """In x, and in y."""
        return [sample.columns[index] for sample in self.samples]

    def set_aside(self, index: int, reason: str, doubted_role: str | None = None) -> None:
        self.fields[index] = replace(self.fields[index], left_out=reason)
        if doubted_role:
            self.doubts.append(Doubt(self.fields[index].name, doubted_role))

    def redefine(self, index: int, field: Field, values: Sequence[Floats]) -> None:
        self.fields[index] = field
        self.samples = [sample.with_column(index, own) for sample, own in zip(self.samples, values, strict=True)]

    def _is_undecided(self, index: int) -> bool:
        field = self.fields[index]
        return not (field.left_out or field.since or index in self._kept)
