"""How a profile counts one column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.binning.bins import Bins, Intervals, Lookup, Role, word_codes
from fdiv.profiles.layout.edges import Scale
from fdiv.profiles.layout.listing import Luck
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.rows import FeatureMap, OneColumn, Transformed


@dataclass(frozen=True, eq=False)
class ColumnLayout:
    """Numbers are counted in stretches. Their common values are counted too, as the words of a text are."""

    place: int
    field: Field  # a text's words are those that are listed
    scale: Scale | None  # of numbers
    numbers: Floats  # those that are listed
    in_parts: int  # so many of the listed values are counted in each part, and the rest only in all
    luck: Luck
    counts: Integers  # of the sample in its own bins, which ranks them

    @cached_property
    def own(self) -> Bins:
        if self.scale is None:
            return self._of_values(self.in_parts, self.counts)
        return ordered_bins(OneColumn(self.place), self.scale, self.counts, (self.place,))

    @cached_property
    def by_part(self) -> list[Bins]:
        """The ways in which it is counted in each part, with its own bins first."""
        return [self.own] if self.scale is None else [self.own, self._of_values(self.in_parts)]

    @cached_property
    def in_all(self) -> list[Bins]:
        """The way in which it is counted in all the parts together, if any."""
        return [self._of_values(len(self._labels))] if len(self._labels) > self.in_parts else []

    @property
    def _labels(self) -> Sequence[str | float]:
        return self.field.words if self.scale is None else self.numbers.tolist()

    @cached_property
    def _position_in_list(self) -> FeatureMap:
        """One past the last for a value that is not listed, and -1 for missing."""
        column = OneColumn(self.place)
        if self.scale is None:
            return Transformed(column, word_codes)
        order = np.argsort(self.numbers)
        values = self.numbers[order]
        tolerance = self.scale.tolerance(values)
        ends = np.maximum.accumulate(np.column_stack([values - tolerance, values + tolerance]).ravel())
        # Every other stretch is a listed value.
        positions = np.full(len(ends) + 2, len(values))
        positions[1:-1:2] = order
        positions[-1] = -1
        return Lookup(Intervals(column, ends), positions)

    def _of_values(self, most: int, counts: Integers | None = None) -> Bins:
        labels = self._labels[:most]
        codes = np.append(np.arange(len(self._labels) + 1).clip(max=len(labels)), len(labels) + 1).astype(np.uint16)
        counts = np.zeros(len(labels) + 2, int) if counts is None else counts
        return Bins(Lookup(self._position_in_list, codes), counts, (self.place,), labels=labels)


def ordered_bins(of: FeatureMap, scale: Scale, counts: Integers, columns: tuple[int, ...]) -> Bins:
    """The two outermost bins have no far end, and are told by their near one."""
    edges = scale.edges
    role: Role = "value" if len(columns) == 1 else "relation"
    return Bins(
        Intervals(of, scale.cuts), counts, columns, role, np.append(edges[0], edges), np.append(edges, edges[-1])
    )
