"""How many rows fall in each of some bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.binning.bins import Bins
from fdiv.tables.rows import Rows
from fdiv.tables.typed import TypedRows


class Parts(NamedTuple):
    """Rows are counted apart in each of some parts, such as periods, or groups of independent units."""

    size: int = 1  # how many
    of_rows: Integers | None = None  # each row's part, by its number in the pair
    weights: Floats | None = None  # and how much it counts


@dataclass(frozen=True, eq=False)
class Counts:
    """Counts in the same bins add up, so rows can be counted in any batches and any order."""

    bins: Sequence[Bins]
    counts: Sequence[np.ndarray]  # for each of those, parts by bins

    @classmethod
    def of(
        cls,
        typed: TypedRows,
        bins: Sequence[Bins],
        parts: Parts,
        numbers: Integers | None = None,
        *,
        threads: int = 1,
        batch_rows: int | None = None,
    ) -> "Counts":
        """Of the rows with these numbers, or of all. There must be some."""

        def of_batch(rows: Rows, own_numbers: Integers) -> Counts:
            return cls.of_rows(rows, own_numbers, bins, parts)

        batches = typed.over_batches(of_batch, numbers, threads=threads, stage="Counting rows", batch_rows=batch_rows)
        return reduce(add, batches)

    @classmethod
    def of_rows(cls, rows: Rows, numbers: Integers | slice, bins: Sequence[Bins], parts: Parts) -> "Counts":
        own_parts = np.zeros(len(rows), int) if parts.of_rows is None else parts.of_rows[numbers]
        weights = None if parts.weights is None else parts.weights[numbers]
        counts = [np.bincount(own_parts * each.size + rows[each], weights, parts.size * each.size) for each in bins]
        return cls(bins, [own.reshape(parts.size, each.size) for own, each in zip(counts, bins, strict=True)])

    def __add__(self, other: "Counts") -> "Counts":
        if list(self.bins) != list(other.bins):
            raise ValueError("Only counts in the same bins add up.")
        return Counts(self.bins, [own + others for own, others in zip(self.counts, other.counts, strict=True)])
