"""A table's counts, part by part."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.layout.parting import doublings_needed


@dataclass(frozen=True, eq=False)
class PartCounts:
    most_parts: int
    doublings: int  # a part is a run of 2 to the power of this many of the layout's cells
    keys: Integers  # each part's place among such runs, in order
    rows: Integers  # in each part
    by_part: Floats  # parts by the bins of the layout's `by_part`, end to end

    def merged(self, other: "PartCounts") -> "PartCounts":
        """Of both tables' rows, in the finest parts of which there are not too many."""
        doublings = max(self.doublings, other.doublings)
        keys = np.concatenate([each.keys >> (doublings - each.doublings) for each in (self, other)])
        rows = np.concatenate([self.rows, other.rows])
        both = PartCounts(self.most_parts, doublings, keys, rows, np.vstack([self.by_part, other.by_part]))
        return both.doubled(doublings_needed(np.unique(keys), self.most_parts))

    def after(self, earlier: "PartCounts") -> Self:
        """For parts by the order of the rows: as if its rows came after those."""
        end = (int(earlier.keys[-1]) + 1) << earlier.doublings
        return replace(self, keys=self.keys + -(-end >> self.doublings))

    def doubled(self, times: int) -> Self:
        """With neighbouring parts joined in twos, so many times."""
        return replace(self.joined(self.keys >> times), doublings=self.doublings + times)

    def joined(self, keys: Integers) -> Self:
        """The parts that have the same of these keys become one."""
        distinct, places = np.unique(keys, return_inverse=True)
        by_part = np.zeros((len(distinct), self.by_part.shape[1]))
        for own, counts in zip(places.tolist(), self.by_part, strict=True):
            by_part[own] += counts
        return replace(self, keys=distinct, rows=np.bincount(places, self.rows).astype(np.int64), by_part=by_part)


def next_of(chosen: Integers, keys: Integers) -> Integers:
    """For each key, the first of the chosen ones from it on, or else the last."""
    return chosen[chosen.searchsorted(keys).clip(max=len(chosen) - 1)]
