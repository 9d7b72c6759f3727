"""A period's rows, counted as a watch asks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.census import PAIR_SIDE, Census
from fdiv.profiles.layout.edges import FEWEST_ROWS
from fdiv.profiles.layout.layout import PAIR_CATEGORIES, named_as, typed
from fdiv.streams.measuring.watch import Watch
from fdiv.tables.rows import Rows
from fdiv.tables.values.hashing import hash_fractions, mixed
from fdiv.tables.values.table import Table

# Repeats are counted among the rows with so many of the lowest hashes, which gives their share to under 1%.
_MOST_HASHES = 4096
# The bins of fewer rows would be those rows, roughly, and are not saved.
FEWEST_COUNTED_ROWS = 10


@dataclass(frozen=True, eq=False)
class Counts:
    """Two add up. What is not known, as of the parts of a saved profile, is NaN."""

    rows: int
    cells: Floats  # as in the watch's `cells`
    pairs: Floats  # the tables of its `kept_pairs`
    sums: Floats  # its numbers, by how many values they have, their sum and that of their squares
    split_sums: Floats  # its splits, by the first two of those, by the common values and then the rest
    # These could name a row, and are never saved.
    hashes: Integers = field(default_factory=lambda: np.empty(0, np.uint64))
    times: Integers = field(default_factory=lambda: np.empty(0, int))

    @classmethod
    def of(cls, watch: Watch, absent: Sequence[str], table: Table) -> "Counts":
        """The table need not have the `absent` columns."""
        layout = watch.layout
        table = named_as(layout, table)
        census = Census.of(layout, "keep", absent, table)
        rows = Rows(typed([column.field for column in layout.columns], table, absent))
        tamed = [number.tamed(rows.typed[:, number.place]) for number in watch.numbers]
        sums = [(np.count_nonzero(~np.isnan(each)), np.nansum(each), np.nansum(each**2)) for each in tamed]
        split_sums = [
            _sums_by(rows[layout.columns[split.by].by_part[-1]], tamed[split.number]) for split in watch.splits
        ]
        hashes, times = np.unique(_row_hashes(table), return_counts=True)
        return replace(
            cls.of_census(watch, census),
            sums=np.reshape(sums, (-1, 3)),
            split_sums=np.reshape(split_sums, (-1, 2, PAIR_SIDE)),
            hashes=hashes[:_MOST_HASHES],
            times=times[:_MOST_HASHES],
        )

    @classmethod
    def of_census(cls, watch: Watch, census: Census, part: int | None = None) -> "Counts":
        """Of one part, or of all."""
        if part is None:
            rows, cells = census.read, np.append(census.by_part.sum(axis=0), census.in_all)
            pairs = census.pairs[watch.kept_pairs]
        else:
            rows, cells = int(census.rows[part]), np.append(census.by_part[part], np.nan * census.in_all)
            pairs = np.nan * census.pairs[watch.kept_pairs]
        empty = cls.of_no_rows(watch)
        # Weights are scaled to a mean of 1.
        scale = rows / (cells[watch.cells[watch.layout.by_part[0]]].sum() or 1)
        return cls(rows, scale * cells, scale * pairs, np.nan * empty.sums, np.nan * empty.split_sums)

    @classmethod
    def of_no_rows(cls, watch: Watch) -> "Counts":
        pairs = np.zeros((len(watch.kept_pairs), PAIR_SIDE, PAIR_SIDE))
        sums, split_sums = np.zeros((len(watch.numbers), 3)), np.zeros((len(watch.splits), 2, PAIR_SIDE))
        return cls(0, np.zeros(len(watch.usual)), pairs, sums, split_sums)

    def without_single_rows(self) -> "Counts":
        """The sum of one value is that value. Leaving out a few rows at random biases no mean."""
        is_ample = self.rows >= FEWEST_COUNTED_ROWS
        sums = self.sums * (self.sums[:, :1] >= FEWEST_ROWS)
        split_sums = self.split_sums * (self.split_sums[:, :1] >= FEWEST_ROWS)
        return Counts(self.rows, is_ample * self.cells, is_ample * self.pairs, is_ample * sums, is_ample * split_sums)

    def __add__(self, other: "Counts") -> "Counts":
        hashes, places = np.unique(np.append(self.hashes, other.hashes), return_inverse=True)
        times = np.bincount(places, np.append(self.times, other.times)).astype(int)
        return Counts(
            self.rows + other.rows,
            self.cells + other.cells,
            self.pairs + other.pairs,
            self.sums + other.sums,
            self.split_sums + other.split_sums,
            hashes[:_MOST_HASHES],
            times[:_MOST_HASHES],
        )


def _sums_by(codes: Integers, values: Floats) -> list[Floats]:
    is_present = ~np.isnan(values)
    codes = codes[is_present].clip(max=PAIR_CATEGORIES)
    return [np.bincount(codes, weights, PAIR_SIDE).astype(float) for weights in (None, values[is_present])]


def _row_hashes(table: Table) -> Integers:
    hashes: Integers = np.zeros(len(table), np.uint64)
    for column in (each for each in table.columns if not each.holds_lists):
        hashes = mixed(hashes, hash_fractions(column.values, column.words))
    return hashes
