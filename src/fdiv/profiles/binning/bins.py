"""Bins: a map from rows to small whole numbers, fitted blind to which sample a row is from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Booleans, Floats, Integers, mid_ranks
from fdiv.profiles.binning.cuts import EVERY_VALUE, bin_starts, located
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.rows import FeatureMap, OneColumn, Rows, Transformed

# Values that come this often on average are also taken as categories, as postal codes should be.
REPEATS = 4
# Codes have 16 bits, and two of them stand for rare and for missing.
_MOST_LEVELS = 2**16 - 2
# Past so many values, a column's words are also grouped by so many first letters and last, and by how common they are.
_MANY_WORDS, _AFFIX = 40, 3
# Such a grouping is kept if it leaves under this share of the categories.
_COARSER = 0.75

Role = Literal["value", "start", "end", "frequency", "relation", "pair"]


@dataclass(frozen=True, eq=False)
class Bins:
    """The last code means missing. Among categories, the one before it stands for all that are too rare."""

    coder: FeatureMap
    counts: Integers  # of the rows that they were fitted to
    columns: tuple[int, ...]  # those that they are made from
    role: Role = "value"
    lows: Floats = field(default_factory=lambda: np.empty(0))  # the least value in each bin, if they are in order
    highs: Floats = field(default_factory=lambda: np.empty(0))
    labels: Sequence[str | float] = ()  # what the categories stand for

    def __call__(self, rows: Rows) -> Integers:
        return self.coder(rows)

    @property
    def size(self) -> int:
        return len(self.counts)

    @property
    def is_ordered(self) -> bool:
        return len(self.lows) > 0

    @cached_property
    def ranks(self) -> Floats:
        """The mid-rank of each bin but the missing one."""
        half_a_row = 0.5 / max(1, self.counts[:-1].sum())
        # An empty bin at either end ranks with the outermost row.
        return mid_ranks(self.counts[:-1]).clip(half_a_row, 1 - half_a_row)

    @property
    def ranks_with_missing(self) -> Floats:
        """A missing value counts as the median."""
        return np.append(self.ranks, 0.5)

    @cached_property
    def normal_scores(self) -> Floats:
        """Of each bin, and NaN for missing."""
        return np.append(ndtri(self.ranks), np.nan)

    def coarse(self, count: int) -> Integers:
        """Each bin's place among at most `count`, and missing: equal shares of ranks, or the commonest categories."""
        if not self.is_ordered:
            merged = np.argsort(np.argsort(-self.counts[:-1], kind="stable")).clip(max=count - 1)
        elif self.size <= count + 1:
            merged = np.arange(self.size - 1)
        else:
            bands = np.rint(self.ranks * count - 0.5)
            merged = np.concatenate([[0], np.cumsum(bands[1:] > bands[:-1])])
        return np.append(merged, merged.max(initial=0) + 1)

    def only(self, is_kept: Booleans, counts: Floats) -> "Bins":
        """Some of the bins, with these counts. Any other joins the next, or among categories the too rare."""
        kept = np.flatnonzero(is_kept[: self.size - (1 if self.is_ordered else 2)])
        if self.is_ordered:
            kept = kept if len(kept) else np.zeros(1, int)
            codes = kept.searchsorted(np.arange(self.size - 1)).clip(max=len(kept) - 1)
            merged = replace(self, lows=self.lows[kept], highs=self.highs[kept])
        else:
            codes = np.full(self.size - 1, len(kept))
            codes[kept] = np.arange(len(kept))
            merged = replace(self, labels=[self.labels[code] for code in kept.tolist()])
        codes = np.append(codes, codes.max() + 1)
        return replace(merged, coder=Lookup(self, codes), counts=np.bincount(codes, counts).round().astype(np.int64))


@dataclass(frozen=True, eq=False)
class Lookup:
    """A table's entry for each row's code. A code of -1 takes the last."""

    of: FeatureMap
    table: np.ndarray

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.table[rows[self.of]]


@dataclass(frozen=True, eq=False)
class Intervals:
    of: FeatureMap
    edges: Floats

    def __call__(self, rows: Rows) -> Integers:
        return located(self.of(rows), self.edges, len(self.edges) + 1).astype(np.uint16)


@dataclass(frozen=True, eq=False)
class _NearestValue:
    """Its position among a column's own values, or -1 if it is missing."""

    of: FeatureMap
    edges: Floats

    def __call__(self, rows: Rows) -> Integers:
        return located(self.of(rows), self.edges, -1)


@dataclass(frozen=True, eq=False)
class _Cells:
    first: Lookup
    second: Lookup

    def __call__(self, rows: Rows) -> Integers:
        return self.first(rows) * (self.second.table[-1] + 1) + self.second(rows)


def bin_column(meaning: Field, place: int, values: Floats) -> list[Bins]:
    """The ways to bin one column, by its own values first. `values` holds all its rows."""
    column = OneColumn(place)
    if meaning.kind == "text":
        return _of_words(meaning.words, column, values)
    levels, counts = _distinct(values)
    found = [_of_levels(column, levels, counts, len(values), (place,), "value")]
    if EVERY_VALUE < len(levels) <= len(values) / REPEATS:
        nearest = _NearestValue(column, levels[:-1] / 2 + levels[1:] / 2)
        with_missing = np.append(counts, [0, len(values) - counts.sum()])
        found.append(categories(nearest, with_missing, levels, (place,), "value"))
    return found


def in_order(of: FeatureMap, values: Floats, columns: tuple[int, ...], role: Role) -> Bins:
    """For a feature that is a number, and has these values."""
    return _of_levels(of, *_distinct(values), len(values), columns, role)


def categories(
    of: FeatureMap, counts: Integers, labels: Sequence[str] | Floats, columns: tuple[int, ...], role: Role
) -> Bins:
    """`of` gives a label's position, the next for an unknown one, and -1 for missing. `counts` is in that order."""
    repeated = min(_MOST_LEVELS, int(np.count_nonzero(counts[:-2] > 1)))
    common = np.argsort(-counts[:-2], kind="stable")[:repeated]
    codes = np.full(len(counts), repeated, np.uint16)
    codes[common] = np.arange(repeated)
    codes[-1] = repeated + 1
    merged_counts = np.bincount(codes, counts).astype(np.int64)
    return Bins(Lookup(of, codes), merged_counts, columns, role, labels=[labels[i] for i in common.tolist()])


def joint(first: Bins, second: Bins, counts: tuple[int, int]) -> tuple[Bins, tuple[int, int]]:
    """The cells of two columns' table, with at most so many bins of each, and that table's shape."""
    of_first, of_second = (
        Lookup(bins, bins.coarse(count)) for bins, count in zip((first, second), counts, strict=True)
    )
    shape = (int(of_first.table[-1]) + 1, int(of_second.table[-1]) + 1)
    no_counts = np.zeros(shape[0] * shape[1], int)
    return Bins(_Cells(of_first, of_second), no_counts, (*first.columns, *second.columns), "pair"), shape


def word_codes(values: Floats) -> Integers:
    return np.nan_to_num(values, nan=-1).astype(np.intp)


def _of_words(words: Sequence[str], column: OneColumn, values: Floats) -> list[Bins]:
    codes = Transformed(column, word_codes)
    counts = np.bincount(np.nan_to_num(values, nan=len(words) + 1).astype(np.intp), minlength=len(words) + 2)
    own = categories(codes, counts, words, (column.place,), "value")
    if len(words) <= _MANY_WORDS:
        return [own]

    def by_label(role: Role, label_of: Callable[[str], str]) -> Bins:
        """A value that is too rare to learn from may still be written like the other new ones."""
        labels: dict[str, int] = {}
        of_words = [labels.setdefault(label_of(word), len(labels)) for word in words]
        table = np.array([*of_words, len(labels), -1])
        merged_counts = np.bincount(table % (len(labels) + 2), counts).astype(np.int64)
        return categories(Lookup(codes, table), merged_counts, list(labels), own.columns, role)

    affixes = [by_label("start", lambda word: word[:_AFFIX]), by_label("end", lambda word: word[-_AFFIX:])]
    frequencies = np.append(counts[:-1].clip(min=1), np.nan)
    by_frequency = in_order(Lookup(codes, frequencies), np.repeat(frequencies, counts), own.columns, "frequency")
    return [own, *(each for each in affixes if each.size < _COARSER * own.size), by_frequency]


def _distinct(values: Floats) -> tuple[Floats, Integers]:
    levels, counts = np.unique(values, return_counts=True)
    is_present = ~np.isnan(levels)
    return levels[is_present].astype(float), counts[is_present]


def _of_levels(
    of: FeatureMap, levels: Floats, counts: Integers, rows: int, columns: tuple[int, ...], role: Role
) -> Bins:
    if not len(levels):
        levels = np.zeros(1)
        counts = np.ones(1, int)
    starts = bin_starts(levels, counts)
    lows = levels[starts]
    highs = levels[np.append(starts[1:], len(levels)) - 1]
    edges = highs[:-1] / 2 + lows[1:] / 2
    missing = max(0, rows - counts.sum())
    return Bins(Intervals(of, edges), np.append(np.add.reduceat(counts, starts), missing), columns, role, lows, highs)
