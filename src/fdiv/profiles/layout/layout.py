"""Everything that two profiles must share, to be added or compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.notices import InputError
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.binning.relations import Departure, departure_bins
from fdiv.profiles.layout.columns import ColumnLayout, ordered_bins
from fdiv.profiles.layout.edges import Scale
from fdiv.profiles.layout.numerals import as_field_reads
from fdiv.profiles.layout.parting import Parting
from fdiv.tables.design.design import Design
from fdiv.tables.meaning.column.aspects import Gaps
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.rows import FeatureMap, Rows, Transformed
from fdiv.tables.values.hashing import as_fractions, mixed
from fdiv.tables.values.table import Table

# A pair's table has so many bins of a number, or of a category, and one more for missing.
PAIR_BANDS, PAIR_CATEGORIES = 9, 12
# Every pair of up to so many columns is counted, which is 30 tables a column. In a wider table a column is paired with
# only so many that follow it.
_ALL_PAIRS, _NEIGHBOURS = 61, 8


class Suspect(NamedTuple):
    """A column that one table cannot tell from data. It is set aside if the other has values of its own there."""

    role: str  # "groups" or "time"
    is_doubtful: bool


class Relation(NamedTuple):
    columns: tuple[int, ...]
    of: FeatureMap  # a residual, or a `Departure`
    scales: Sequence[Scale] = ()  # of a residual, and of its size

    @property
    def bins(self) -> list[Bins]:
        if isinstance(self.of, Departure):
            return [departure_bins(self.of)]
        maps: tuple[FeatureMap, ...] = (self.of, Transformed(self.of, np.abs))
        return [
            ordered_bins(of, scale, np.zeros(len(scale.edges) + 2, int), self.columns)
            for of, scale in zip(maps, self.scales, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Layout:
    kinds: Mapping[str, str | None]  # of all the table's columns; None for one with no values
    named: bool
    design: Design  # what the columns' roles are. It has no rows
    kept: Sequence[str]  # the columns that the user said to compare as they are
    ignored: Sequence[str]  # and to leave out
    suspects: Mapping[str | int, Suspect]
    parting: Parting
    is_dependent: bool  # the sample showed, or the user said, that a part's rows are alike
    weights: Field | None
    columns: Sequence[ColumnLayout]  # one of the table's may have several, for its aspects
    relations: Sequence[Relation] = ()
    fitted_share: float = 0.0  # of the rows, which the relations were fitted to and so do not count
    if_no_groups: Parting | None = None  # rows are counted in these parts too, if the groups are only suspected

    @cached_property
    def by_part(self) -> list[Bins]:
        return [*(bins for column in self.columns for bins in column.by_part), *self.relation_bins]

    @cached_property
    def relation_bins(self) -> list[Bins]:
        return [bins for relation in self.relations for bins in relation.bins]

    @cached_property
    def in_all(self) -> list[Bins]:
        return [bins for column in self.columns for bins in column.in_all]

    @cached_property
    def plain(self) -> list[int]:
        """The places of the columns that are counted by their own values."""
        return [column.place for column in self.columns if not column.field.aspect]

    @cached_property
    def pairs(self) -> Integers:
        """Pairs by two positions in `plain`."""
        width = len(self.plain)
        if width <= _ALL_PAIRS:
            return np.array([*combinations(range(width), 2)], np.intp).reshape(-1, 2)
        return np.array([(a, b) for a in range(width) for b in range(a + 1, min(a + 1 + _NEIGHBOURS, width))], np.intp)

    @cached_property
    def coarse(self) -> list[Integers]:
        """For each of the plain columns, the place of its own bins in a pair's table. Missing is always the last."""
        found: list[Integers] = []
        for bins in (self.columns[place].own for place in self.plain):
            merged = bins.coarse(PAIR_BANDS if bins.is_ordered else PAIR_CATEGORIES)
            found.append(np.append(merged[:-1], PAIR_CATEGORIES).astype(np.uint8))
        return found

    @property
    def roles(self) -> list[str]:
        """The columns that rows are counted by, whether or not they are compared."""
        fields = [self.weights, *(each.field for each in (self.parting, self.if_no_groups) if each)]
        fields += [column.field.since.time for column in self.columns if column.field.since]
        return list(dict.fromkeys(str(field.name) for field in fields if field))

    def checked(self, absent: Sequence[str]) -> list[int]:
        """The places of the columns that `nan_policy` is about."""
        return [place for place in self.plain if str(self.columns[place].field.name) not in absent]

    def has_gaps(self, typed: Floats, absent: Sequence[str]) -> Booleans:
        return np.logical_or.reduce(np.isnan(typed[:, self.checked(absent)]), axis=1)

    def is_fitted(self, rows: Rows, keys: Floats) -> Booleans:
        """A hash of the row's bins or of its group decides, so the same rows are left out of every table."""
        hashes: Integers = np.zeros(len(rows), np.uint64)
        for values in [keys] if self.parting.by == "groups" else (rows[self.columns[i].own] for i in self.plain):
            hashes = mixed(hashes, values + 1.0)
        return as_fractions(hashes) < self.fitted_share


def typed(fields: Sequence[Field], table: Table, absent: Sequence[str] = ()) -> Floats:
    """Rows by fields. The table need not have the `absent` columns, which come as missing."""
    by_name = {column.name: column for column in table.columns}
    found = np.full((len(table), len(fields)), np.nan, order="F")
    for place, field in enumerate(fields):
        if {str(field.name), field.since and str(field.since.time.name)} & set(absent):
            continue
        column = as_field_reads(field.source or field, by_name.get(str(field.name)) or table.column(str(field.name)))
        if isinstance(field.aspect, Gaps):
            # That takes no knowledge of what the column holds.
            found[:, place] = field.aspect.of(column.values, ())
        else:
            found[:, place] = field.typed(column, table.name)
        if since := field.since:
            found[:, place] -= since.start(since.time.typed(table.column(str(since.time.name)), table.name))
    return found


def named_as(layout: Layout, table: Table) -> Table:
    """Columns go by position if either has no names."""
    if layout.named and table.named:
        return table
    if table.shape[1] != len(layout.kinds):
        raise InputError(
            f"The profile has {len(layout.kinds)} columns but {table.name} has {table.shape[1]}. "
            "Rows are observations, and every sample needs the same columns."
        )
    columns = [column._replace(name=name) for column, name in zip(table.columns, layout.kinds, strict=True)]
    return replace(table, contents=columns)
