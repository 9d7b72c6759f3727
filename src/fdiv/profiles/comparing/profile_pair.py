"""Two profiles, as `find_changes` reads them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.results import Effect
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.census import Census
from fdiv.profiles.chance.clustered import ClusteredRows
from fdiv.profiles.chance.finding import Chance, Finding
from fdiv.profiles.chance.independent import IndependentRows
from fdiv.profiles.changes import JointTables
from fdiv.profiles.comparing.design import CountedDesign, counted_design
from fdiv.profiles.comparing.dispersion import FEWEST_PARTS, is_even
from fdiv.profiles.comparing.joint import likely_pairs, pair_tables
from fdiv.profiles.comparing.means import counted_effect
from fdiv.profiles.comparing.suspects import set_aside_suspects
from fdiv.profiles.comparing.tables import Tables, summed_by
from fdiv.profiles.comparing.units import ColumnUnits, in_like_parts, units_of_columns
from fdiv.profiles.layout.layout import Layout
from fdiv.profiles.tally import Tally
from fdiv.tables.bookkeeping.ids import GROUPS
from fdiv.tables.design.design import Design
from fdiv.tables.meaning.column.aspects import Buckets
from fdiv.tables.meaning.column.field import Field

# A bin is rare if it holds under this share of the rows. Its rows come evenly unless they clump at this level.
_RARE, _EVEN = 1e-3, 0.01
# Once this share of the buckets is filled, most hold several values, whose changes cancel.
_CROWDED = 0.75
# A bin that holds so many times its usual share of the rows is too wide for them.
_CRAMMED = 4


class Reading(NamedTuple):
    """What the two tables and the user add to the layout."""

    compared: Collection[str]  # the columns that both have
    has_groups: bool = True  # False if the user has denied them
    has_time: bool = True
    may_be_series: bool = True
    kept: Sequence[str] = ()
    examples: Mapping[int, str] = {}  # by place, for some columns: a value of y that is not listed


class ProfilePair:
    def __init__(self, layout: Layout, censuses: Sequence[Census], reading: Reading, rng: np.random.Generator) -> None:
        self._reading = reading
        self._rng = rng
        self.counts = Tables(layout, in_like_parts(censuses) if layout.parting.by == "groups" else censuses)
        self._suspects = set_aside_suspects(self.counts, _open_suspects(layout, reading))
        groups = next((name for name, why in self._suspects.items() if why == GROUPS), layout.design.groups)
        self._groups = groups if reading.has_groups else None
        others = [each.in_parts(each.if_no_groups) for each in censuses if each.if_no_groups]
        if self._groups is None and layout.if_no_groups and others:
            self.counts = Tables(layout, others, layout.if_no_groups)
        self.layout = layout
        self._may_depend = self._groups is not None or (reading.may_be_series and self.counts.parting.is_ordered)
        self._chances: dict[Design, ClusteredRows] = {}

    @cached_property
    def fields(self) -> Mapping[int, Field]:
        return {each.place: each.field for each in self.layout.columns if self._is_compared(each.place)}

    @cached_property
    def design(self) -> CountedDesign:
        units = list(self._units.values()) if self._may_depend else []
        return counted_design(self.counts, self._reading.compared, self._groups, self._suspects, units)

    def tables(self) -> Iterator[tuple[Bins, Floats, Chance]]:
        of_columns = [bins for place in self.fields for bins in self.layout.columns[place].by_part]
        for each in (*of_columns, *self._relations):
            bins, sides = self.counts.of(each)
            design = self._units.get(each, self.units_of(each.columns)).design
            if not (self._says_anything(each) and all(side.any() for side in sides)):
                continue
            if design is None:
                yield bins, _whole(self.counts.totals(each))[:, None], IndependentRows()
                continue
            chance = self._chance(design)
            of_parts = np.split(chance.of_rows, design.sizes[:1])
            table = [summed_by(own, side, chance.parts.size) for own, side in zip(of_parts, sides, strict=True)]
            yield bins, np.array(table), chance
            yield from self._rare_bins(each)
        for place in self.fields:
            # Without parts, nothing shows how much they vary by chance, unless the column's rows are independent.
            for each in self.layout.columns[place].in_all if self.units_of([place]).design is None else []:
                yield self.counts.of(each).bins, _whole(self.counts.totals(each))[:, None], IndependentRows()

    def joint_tables(self, own: Mapping[int, Finding]) -> JointTables:
        """Dependent rows count as fewer independent ones (Rao and Scott, 1981), since a pair's table has no parts."""
        columns = np.array(self.layout.plain, int)[self.layout.pairs]
        numbers = np.flatnonzero(np.isin(columns, list(self.fields)).all(axis=1))
        # Two columns together may clump more than either does, but hardly more than the table's worst.
        worst = max(each.design_effect for each in self._units.values())
        effects = np.array([worst if self.units_of(columns[number]).design else 1.0 for number in numbers])
        tables = _whole(self.counts.pairs[numbers] / effects.reshape(-1, 1, 1, 1))
        found: list[tuple[tuple[int, ...], np.ndarray, Chance]] = []
        for each in likely_pairs(tables):
            places = tuple(columns[numbers[each]].tolist())
            are_ordered = [self.layout.columns[place].own.is_ordered for place in places]
            found += [(places, table[:, None], IndependentRows()) for table in pair_tables(tables[each], are_ordered)]
        return JointTables(found, tried=len(numbers))

    def units_of(self, places: Sequence[int] | np.ndarray) -> ColumnUnits:
        """For a statistic of these columns: those of the one that has the fewest."""
        own = [self._units[self.layout.columns[place].own] for place in places]
        designs = [each.design for each in own if each.design]
        fewest = min(designs, key=lambda design: sum(design.units), default=None)
        return ColumnUnits(fewest, max(each.design_effect for each in own))

    def effective_rows(self, places: Sequence[int]) -> Floats:
        design, design_effect = self.units_of(places)
        return np.maximum(self.counts.sizes / design_effect, design.units if design else 1)

    def has_paired_blocks(self, place: int) -> bool:
        design = self.units_of([place]).design
        return design is not None and design.has_paired_blocks

    def upper(self, place: int, finding: Finding) -> float:
        return finding.upper(self.effective_rows([place]), self.unseen_share(place))

    def unseen_share(self, place: int) -> float:
        """Of the rows, whose values cannot be told apart and so may differ wholly."""
        field = self.fields[place]
        if field.kind != "text":
            return self.strayed_share(place)
        if isinstance(field.aspect, Buckets):
            # Hashes stand for all of a column's values, unless they are beside its listed ones.
            is_listed = any(not each.aspect and each.name == field.name for each in self.fields.values())
            is_crowded = len(self.tally(place).values) > _CROWDED * len(field.words)
            return float(is_crowded and not (is_listed or field.left_out))
        tally = self.tally(place)
        return float((tally.unlisted / tally.sizes).min())

    def strayed_share(self, place: int) -> float:
        """Of the rows of both tables, that lie where a third table, which placed the bins, had next to none."""
        column = self.layout.columns[place]
        is_hashed = any(
            isinstance(each.aspect, Buckets) and each.name == column.field.name for each in self.fields.values()
        )
        if column.field.aspect or is_hashed:
            return 0.0
        tally = self.tally(place)
        unlisted = float((tally.unlisted / tally.sizes).min())
        in_both = np.min([side.sum(axis=0) / side.sum() for side in self.counts.raw(column.own)], axis=0)
        usual = column.counts / column.counts.sum()
        if column.scale is not None:
            usual = usual.clip(min=1 / len(usual))
        return min(unlisted, float((in_both - _CRAMMED * usual)[:-1].clip(min=0).sum()))

    def missing(self, place: int) -> tuple[float, float]:
        return self.counts.missing(place)

    def effect(self, place: int) -> Effect | None:
        return counted_effect(self.counts, place, self.units_of([place]).design)

    def tally(self, place: int) -> Tally:
        return self.counts.tally(place, self._reading.examples.get(place))

    def _is_compared(self, place: int) -> bool:
        column = self.layout.columns[place]
        field = column.field
        if str(field.name) not in self._reading.compared:
            return False
        if field.since and str(field.since.time.name) not in self._reading.compared and 1 in self.missing(place):
            # A table lacks the time that it is counted from.
            return False
        if field.name in self.layout.suspects and bool(field.left_out) != (field.name in self._suspects):
            return False
        is_first = not field.left_out and (place == 0 or self.layout.columns[place - 1].field.name != field.name)
        # An aspect in which no two rows differ would only cost the others a share of the level.
        return is_first or self._says_anything(column.own)

    def _says_anything(self, bins: Bins) -> bool:
        pooled = self.counts.totals(bins).sum(axis=0)
        is_own = bins is self.layout.columns[bins.columns[0]].own
        # A further way to count a column has nothing to add to what is missing.
        return bool(np.count_nonzero(pooled if is_own or bins.role == "relation" else pooled[:-1]) > 1)

    @cached_property
    def _relations(self) -> list[Bins]:
        return [bins for bins in self.layout.relation_bins if set(bins.columns) <= self.fields.keys()]

    @cached_property
    def _units(self) -> dict[Bins, ColumnUnits]:
        layout = self.layout
        features = [*(layout.columns[place].own for place in self.fields), *self._relations]
        if not (self._may_depend or layout.weights):
            return dict.fromkeys(features, ColumnUnits())
        return units_of_columns(
            {bins: self.counts.of(bins) for bins in features},
            self.counts.censuses,
            is_known=layout.is_dependent or self._groups is not None,
            by=self.counts.parting.by,
            is_weighted=layout.weights is not None,
        )

    def _chance(self, design: Design) -> ClusteredRows:
        if design not in self._chances:
            heaviest = (
                np.array([each.heaviest for each in self.counts.censuses]) * self.counts.scales / self.counts.sizes
            )
            self._chances[design] = ClusteredRows(design, self._rng, heaviest if self.layout.weights else None)
        return self._chances[design]

    def _rare_bins(self, of: Bins) -> Iterator[tuple[Bins, Floats, Chance]]:
        """A fault that strikes rows at random is no less plain because the column's usual values wander."""
        bins, sides = self.counts.of(of)
        if self.layout.weights or self._groups is not None or min(map(len, sides)) < FEWEST_PARTS:
            return
        totals = self.counts.totals(of)
        is_rare = totals.sum(axis=0) < _RARE * totals.sum()
        is_rare &= is_even(sides[0], _EVEN) & is_even(sides[1], _EVEN)
        # Only a bin that one sample lacks is judged so, since a slow drift moves the others too.
        is_rare &= (totals.min(axis=0) == 0) & (totals.max(axis=0) >= min(map(len, sides)) / 2)
        if is_rare.any():
            table = np.column_stack([totals[:, is_rare], totals[:, ~is_rare].sum(axis=1), np.zeros(2)])
            unordered = replace(bins, counts=_whole(table.sum(axis=0)), lows=np.empty(0), highs=np.empty(0))
            yield unordered, _whole(table)[:, None], IndependentRows()


def _open_suspects(layout: Layout, reading: Reading) -> list[str | int]:
    allowed = {"groups": reading.has_groups, "time": reading.has_time}
    suspects = (name for name, suspect in layout.suspects.items() if allowed[suspect.role])
    return [name for name in suspects if str(name) in reading.compared and str(name) not in reading.kept]


def _whole(counts: Floats) -> np.ndarray:
    return np.rint(counts).astype(np.int64)
