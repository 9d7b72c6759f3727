"""What a monitor counts beyond a profile's bins. It follows from the reference's profile alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, offsets
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.layout.columns import ColumnLayout
from fdiv.profiles.layout.layout import PAIR_CATEGORIES, Layout, Relation
from fdiv.profiles.profile import Profile
from fdiv.tables.bookkeeping.counters import COUNTER
from fdiv.tables.bookkeeping.dates import RESTATES_TIME, TIME
from fdiv.tables.meaning.column.field import Field

# A column of fewer values, or with one that fills over this share, has a mean that only repeats its shares.
_MANY_VALUES, _MOSTLY_ONE = 5, 0.9
# A column splits others if its commonest values, as many as a pair's table has, fill this share of the rows.
_COVERED = 0.5
# At most so many splits are watched. Each costs the other statistics a little power.
_MOST_SPLITS = 60
# A pair is watched if it has this correlation, and so many times the largest that chance gives a table of its size.
_CLEAR_CORRELATION, _OVER_CHANCE = 0.25, 2
# Rounding to float32 moves a value by far less than this share of its spread.
_LEAST_DEVIATION = 1e-3
# On the log scale, a value under this share of the least usual one counts as that much.
_LEAST_RATIO = 0.1


class Number(NamedTuple):
    """A column whose mean is watched, on a scale where a few wild rows move it little."""

    place: int
    centre: float
    spread: float
    least: float  # if it is positive, the scale is the logarithm's, on which a change of unit is a shift
    deviation: float = 0.0  # of the reference's rows, on that scale

    def tamed(self, values: Floats) -> Floats:
        if self.least > 0:
            return np.log(values.clip(min=self.least)) - np.log(self.centre)
        with np.errstate(over="ignore"):
            return np.arcsinh(((values - self.centre) / self.spread).clip(-1e100, 1e100))

    def untamed(self, values: Floats) -> Floats:
        return self.centre * np.exp(values) if self.least > 0 else self.centre + self.spread * np.sinh(values)


class Split(NamedTuple):
    """A number, within each common value of another column."""

    number: int  # its position among the watch's numbers
    by: int  # the other column's place
    pair: int  # their table's position among the layout's


class Link(NamedTuple):
    """Two columns that go together, with the scores of their bins that correlate most (Hirschfeld, 1935)."""

    places: tuple[int, int]
    pair: int
    scores: tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Watch:
    profile: Profile  # of a sample of the reference
    markers: Sequence[str]  # the columns whose values only say which period or group a row is from
    time: Field | None  # the one that dates the rows

    @property
    def layout(self) -> Layout:
        return self.profile._layout

    @cached_property
    def columns(self) -> list[ColumnLayout]:
        return [each for each in self.layout.columns if self._is_watched(each.field)]

    @cached_property
    def firsts(self) -> list[ColumnLayout]:
        """One for each of the table's columns, since even a marker may go missing."""
        return list({each.field.name: each for each in reversed(self.layout.columns)}.values())[::-1]

    @cached_property
    def labelling(self) -> set[str]:
        """The columns that say which period or group a row is from. A batch need not have them."""
        design = self.layout.design
        counters = [name for name, reason in design.set_aside.items() if reason in (TIME, RESTATES_TIME, COUNTER)]
        return {str(name) for name in (*self.markers, *counters, design.time, design.groups) if name is not None}

    @cached_property
    def relations(self) -> list[Relation]:
        places = {each.place for each in self.columns}
        return [each for each in self.layout.relations if places.issuperset(each.columns)]

    @cached_property
    def cells(self) -> dict[Bins, slice]:
        """Where the counts of some bins lie in a census's `by_part` followed by its `in_all`."""
        features = [*self.layout.by_part, *self.layout.in_all]
        starts = offsets(np.array([bins.size for bins in features])).tolist()
        return {bins: slice(start, start + bins.size) for bins, start in zip(features, starts, strict=False)}

    @cached_property
    def usual(self) -> Floats:
        """The reference's counts in those cells."""
        census = self.profile._census
        return np.append(census.by_part.sum(axis=0), census.in_all)

    @cached_property
    def numbers(self) -> list[Number]:
        return [_number(each) for each in self.columns if _has_mean(each)]

    @cached_property
    def splits(self) -> list[Split]:
        """Those whose two columns go together most come first."""
        numbers = {each.place: position for position, each in enumerate(self.numbers)}
        splitting = {each.place for each in self.columns if self._may_split(each)}
        found = [
            Split(numbers[own], by, pair)
            for pair, (first, second) in self._pairs.items()
            for own, by in ((first, second), (second, first))
            if own in numbers and by in splitting
        ]
        return sorted(found, key=lambda each: -self._correspondence[0][each.pair].round(6))[:_MOST_SPLITS]

    @cached_property
    def links(self) -> list[Link]:
        """The closest pairs, and no more of them than there are columns."""
        correlations, first, second = self._correspondence
        # The largest singular value of a square of noise is twice the root of its side.
        by_chance = 2 * np.sqrt(PAIR_CATEGORIES / self.profile.rows)
        least = max(_CLEAR_CORRELATION, _OVER_CHANCE * by_chance)
        clear = [pair for pair in self._pairs if correlations[pair] > least]
        clear.sort(key=lambda pair: -correlations[pair].round(6))
        return [Link(self._pairs[pair], pair, (first[pair], second[pair])) for pair in clear[: len(self.layout.plain)]]

    @cached_property
    def kept_pairs(self) -> list[int]:
        """The layout's pairs whose tables a period keeps."""
        return sorted({each.pair for each in self.splits} | {each.pair for each in self.links})

    def field(self, place: int) -> Field:
        return self.layout.columns[place].field

    def _is_watched(self, field: Field) -> bool:
        if str(field.name) in self.markers:
            return bool(field.left_out)
        # A suspect that is no marker is data, and needs no aspects beside its values.
        return not (field.left_out and field.name in self.layout.suspects)

    def _may_split(self, column: ColumnLayout) -> bool:
        counts = self.usual[self.cells[column.by_part[-1]]]
        common = counts[:-2][:PAIR_CATEGORIES]
        # A number stands for categories only if it has no further values.
        covered = _COVERED if column.scale is None else 1
        return bool(np.count_nonzero(common) > 1 and common.sum() >= covered * counts[:-1].sum())

    @cached_property
    def _pairs(self) -> dict[int, tuple[int, int]]:
        watched = {each.place for each in self.columns}
        places = np.array(self.layout.plain, int)[self.layout.pairs].tolist()
        return {pair: (a, b) for pair, (a, b) in enumerate(places) if a in watched and b in watched}

    @cached_property
    def _correspondence(self) -> tuple[Floats, Floats, Floats]:
        """For each pair, its largest correlation and the scores that give it. Missing values have no say."""
        tables = self.profile._census.pairs[:, :-1, :-1]
        shares = tables / tables.sum(axis=(1, 2), keepdims=True).clip(min=1)
        down, across = (np.sqrt(shares.sum(axis=axis)).clip(min=1e-9) for axis in (2, 1))
        if_independent = down[:, :, None] * across[:, None, :]
        left, values, right = np.linalg.svd(shares / if_independent - if_independent)
        # A rare bin's score is bounded, so that a row or two do not make the correlation.
        scores = [(vector / roots).clip(-3, 3) for vector, roots in ((left[:, :, 0], down), (right[:, 0], across))]
        return values[:, 0], np.where(down > 1e-9, scores[0], 0), np.where(across > 1e-9, scores[1], 0)


def _has_mean(column: ColumnLayout) -> bool:
    counts = column.counts[:-1]
    is_varied = np.count_nonzero(counts) >= _MANY_VALUES and counts.max() <= _MOSTLY_ONE * counts.sum()
    return column.scale is not None and bool(is_varied)


def _number(column: ColumnLayout) -> Number:
    assert column.scale is not None
    counts = column.counts[:-1]
    middles = column.own.lows / 2 + column.own.highs / 2
    median = int(np.cumsum(counts).searchsorted(counts.sum() / 2))
    lowest = column.own.highs[np.flatnonzero(counts)[0]]
    is_positive = column.field.kind == "numeric" and not column.field.origin and middles[median] > 0
    least = _LEAST_RATIO * lowest if is_positive else 0.0
    number = Number(column.place, float(middles[median]), column.scale.spread, float(least))
    tamed = number.tamed(middles)
    variance = np.average((tamed - np.average(tamed, weights=counts)) ** 2, weights=counts)
    one_spread = float(number.tamed(np.array(number.centre + number.spread)))
    return number._replace(deviation=max(float(np.sqrt(variance)), _LEAST_DEVIATION * one_spread))
