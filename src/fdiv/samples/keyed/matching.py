"""Pairs the rows of two tables by hashes of their keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.samples.keyed.cells import MISSING, Cells, row_hashes
from fdiv.samples.keyed.key import Key
from fdiv.tables.values.hashing import chained
from fdiv.tables.values.table import Table


@dataclass(frozen=True, eq=False)
class Matching:
    """Each sequence has an entry for x, and one for y."""

    key: Key
    tables: Sequence[Table]
    keys: Sequence[Integers]
    weights: Sequence[Floats]  # how many rows each stands for

    @classmethod
    def of(cls, key: Key, tables: Sequence[Table]) -> "Matching":
        keys = [key.hashes(table, side) for side, table in enumerate(tables)]
        return cls(key, tables, keys, [np.ones(len(table)) for table in tables])

    @cached_property
    def contents(self) -> list[Integers]:
        """A hash of each row, less its key."""
        return [row_hashes(self.key.others, table, side) for side, table in enumerate(self.tables)]

    @cached_property
    def copies(self) -> list[tuple[Integers, Integers]]:
        """For each row, how many rows have its key in its own table, and in the other."""
        x, y = self.keys
        return [(count_in(own, own), count_in(own, other)) for own, other in ((x, y), (y, x))]

    @cached_property
    def rows(self) -> list[Integers]:
        """Those that are paired, in the order of x. Rows that share a key, or have none, go first to their equals."""
        x, y = self.keys
        if all((own == 1).all() for own, _ in self.copies) and MISSING not in x:
            return _match_unique(x, y)
        equal = match(*map(chained, self.keys, self.contents))
        left = [np.setdiff1d(np.flatnonzero(own != MISSING), done) for own, done in zip(self.keys, equal, strict=True)]
        rest = match(x[left[0]], y[left[1]])
        in_x, in_y = (np.concatenate([equal[side], left[side][rest[side]]]) for side in (0, 1))
        order = np.argsort(in_x)
        return [in_x[order], in_y[order]]

    @cached_property
    def cells(self) -> list[Cells]:
        """Of whole columns. `paired` cuts one down, since all of them at once would copy both tables."""
        x, y = self.tables
        return [Cells(each, each.column(x, 0), each.column(y, 1)) for each in self.key.others]

    def paired(self, cells: Cells, pairs: Integers | slice = slice(None)) -> Cells:
        return Cells(cells.shared, cells.before.rows(self.rows[0][pairs]), cells.after.rows(self.rows[1][pairs]))

    def is_paired(self, side: int) -> Booleans:
        found = np.zeros(len(self.keys[side]), bool)
        found[self.rows[side]] = True
        return found

    def count_keys(self, side: int, is_counted: Booleans | bool = True) -> float:
        """Each once, however many of these rows have it."""
        is_counted = is_counted & (self.keys[side] != MISSING)
        return float((self.weights[side] / self.copies[side][0])[is_counted].sum())


def count_in(values: Integers, others: Integers) -> Integers:
    """How often the others hold each value."""
    order, others = np.argsort(values), np.sort(others)
    counts = np.empty(len(values), np.intp)
    counts[order] = others.searchsorted(values[order], "right") - others.searchsorted(values[order])
    return counts


def match(x: Integers, y: Integers) -> list[Integers]:
    """The positions of equal values, in the order of x. The second of a value goes with the second."""
    return _match_unique(_numbered(x), _numbered(y))


def _match_unique(x: Integers, y: Integers) -> list[Integers]:
    _, in_x, in_y = np.intersect1d(x, y, assume_unique=True, return_indices=True)
    order = np.argsort(in_x)
    return [in_x[order], in_y[order]]


def _numbered(hashes: Integers) -> Integers:
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    earlier = np.empty(len(hashes), np.uint64)
    earlier[order] = np.arange(len(hashes)) - ordered.searchsorted(ordered)
    return chained(hashes, earlier)
