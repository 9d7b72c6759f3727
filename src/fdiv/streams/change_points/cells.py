"""A stretch of the table as a few hundred cells of neighbouring rows, so that the rest takes a fixed time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers, offsets, standardised
from fdiv._runtime.threads import checkpoint
from fdiv.streams.change_points.coding import Coded
from fdiv.streams.change_points.features import Features

# Features are made for about so many values of the table at a time, which keeps them in cache.
_BATCH_VALUES = 2**16
# A stretch is read in about so many features at most, which takes a fraction of a second.
_MOST_VALUES = 2**25


class Course(NamedTuple):
    """The rows in order. A unit is a row, a brief group or the rows of one time. Stretches are counted in units."""

    columns: Sequence[Coded]
    starts: Integers  # each unit's first row, and then the number of rows
    may_cut: Booleans  # before each unit, and after the last
    has_trend: bool  # in some column, which may have left a curved one in any feature
    jumps: Integers  # the units at which a series may have stepped

    @property
    def units(self) -> int:
        return len(self.starts) - 1


class Cells(NamedTuple):
    edges: Integers  # each one's first unit, and then the end of the last
    values: Floats  # features by cells, each with a mean of 0 and a variance of 1
    families: Integers  # where each family of features begins, and the last ends
    are_sticky: Booleans
    level_owners: Integers  # the column of each level
    jumps: Integers  # the cells at which a series may have stepped

    @classmethod
    def of(cls, course: Course, start: int, end: int, most: int) -> "Cells":
        edges = cell_edges(start, end, most)
        rows = course.starts[edges]
        features = Features.fit(course.columns, rows[0], rows[-1])
        # Of very many rows, an even share of each cell's is read.
        share = min(1.0, _MOST_VALUES / ((rows[-1] - rows[0]) * len(features.are_sticky) + 1))
        read, rows = _thinned(rows, share)
        batch_rows = max(1000, _BATCH_VALUES // len(course.columns))
        sums = np.zeros((len(features.are_sticky), len(edges) - 1))
        squares = np.zeros(len(sums))
        for top in range(0, rows[-1], batch_rows):
            checkpoint()
            families = features.of(read[top : top + batch_rows])
            values = np.vstack(families)
            first, last = rows.searchsorted([top, top + values.shape[1] - 1], "right") - 1
            sums[:, first : last + 1] += np.add.reduceat(values, (rows[first : last + 1] - top).clip(min=0), axis=1)
            squares += np.einsum("ij,ij->i", values, values)
        bounds = offsets(np.array([len(each) for each in families]))
        jumps = np.rint((course.jumps - start) / (edges[1] - start)).astype(int)
        jumps = np.unique(jumps[(jumps > 0) & (jumps < len(edges) - 1)])
        return cls(edges, _evened(sums, squares, np.diff(rows)), bounds, features.are_sticky, features.owners, jumps)

    @property
    def levels(self) -> Floats:
        return self.values[: self.families[1]]


def cell_edges(start: int, end: int, most: int) -> Integers:
    """Of at most so many cells, which but for the last have equally many units."""
    return np.append(np.arange(start, end, -(-(end - start) // most)), end)


def _thinned(edges: Integers, share: float) -> tuple[Integers, Integers]:
    """A share of the rows between each two edges, at least one; and the edges among those."""
    sizes = np.diff(edges)
    counts = np.ceil(share * sizes).astype(int)
    places = np.arange(counts.sum()) - np.repeat(offsets(counts)[:-1], counts)
    # A fixed stride could fall in step with a cycle in the rows.
    jitter = np.random.default_rng(0).random(len(places))
    taken = np.repeat(edges[:-1], counts) + ((places + jitter) * np.repeat(sizes / counts, counts)).astype(int)
    return taken, offsets(counts)


def _evened(sums: Floats, squares: Floats, sizes: Integers) -> Floats:
    """The cells' means, each over its own standard deviation, so that large cells and small ones can change places."""
    overall = sums.sum(axis=1, keepdims=True) / sizes.sum()
    means = sums / sizes - overall
    if np.ptp(sizes):
        # A row's variance is what it shares with its cell, and its own. Only its own falls in a mean.
        total = squares[:, None] / sizes.sum() - overall**2
        own_share = np.mean(1 / sizes)
        shared = (((means**2).mean(axis=1, keepdims=True) - own_share * total) / (1 - own_share)).clip(0, total)
        means /= np.sqrt((shared + (total - shared) / sizes).clip(min=1e-9))
    # Sums in single precision leave a constant feature not quite so.
    means[means.std(axis=1) < 1e-5] = 0
    return np.ascontiguousarray(standardised(means.T).T)
