"""Two profiles' counts, side by side in the same bins."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fdiv._core.arrays import Booleans, Floats, Integers, offsets
from fdiv.profiles.binning.bins import Bins, Lookup
from fdiv.profiles.census import Census
from fdiv.profiles.comparing.units import OwnTable
from fdiv.profiles.layout.layout import Layout
from fdiv.profiles.layout.parting import Parting
from fdiv.profiles.tally import Tally

# The luck of so few values does not add up to a difference.
_FEW_LUCKY = 3
# Their shares differ for real if by what luck can give, and by so many standard errors more.
_SURELY = 3


class Tables:
    """Weights are scaled to a mean of 1 in each sample."""

    def __init__(self, layout: Layout, censuses: Sequence[Census], parting: Parting | None = None) -> None:
        """The censuses are in the layout's own parts, unless a `parting` is given."""
        self.layout = layout
        self.parting = parting or layout.parting
        self.censuses = censuses
        self.sizes = np.array([census.rows.sum() for census in censuses])
        first = layout.by_part[0].size
        self.scales = self.sizes / np.array([census.by_part[:, :first].sum() for census in censuses])
        self._found: dict[Bins, OwnTable] = {}

    def of(self, bins: Bins) -> OwnTable:
        """In the bins that hold rows, which are ranked by both samples. Those of `in_all` have one part."""
        if bins not in self._found:
            sides = self.raw(bins)
            pooled = np.vstack(sides).sum(axis=0)
            fewer = bins.only((pooled > 0) & ~self._is_lucky(bins, sides), pooled)
            assert isinstance(fewer.coder, Lookup)
            self._found[bins] = OwnTable(fewer, [summed_by(fewer.coder.table, side.T, fewer.size).T for side in sides])
        return self._found[bins]

    def totals(self, bins: Bins) -> Floats:
        """Samples by the bins that `of` gives."""
        return np.array([side.sum(axis=0) for side in self.of(bins).sides])

    @cached_property
    def pairs(self) -> Floats:
        """Pairs by samples by the coarse bins of one column by those of the other."""
        return np.stack([scale * census.pairs for scale, census in zip(self.scales, self.censuses, strict=True)], 1)

    def missing(self, place: int) -> tuple[float, float]:
        in_x, in_y = (int(census.missing[place]) / census.read for census in self.censuses)
        return in_x, in_y

    def tally(self, place: int, example: str | None = None) -> Tally:
        column = self.layout.columns[place]
        listed = (column.in_all or column.by_part)[-1]
        labels = self.of(listed).bins.labels
        of_values = np.rint(self.totals(listed)).astype(np.int64)
        at_values = of_values[:, :-2]
        if column.scale is None:
            codes = np.array([column.field.codes[str(label)] for label in labels], float)
            stretches = np.arange(len(codes) + 1.0)
            return Tally(of_values.sum(axis=1), stretches, stretches, of_values[:, :-1], codes, at_values, example)

        own = self.of(column.own).bins
        counts = np.rint(self.totals(column.own)).astype(np.int64)
        values = np.array(labels, float)
        # A stretch whose rows all have one listed value is told by that value.
        homes = (own.highs + column.scale.tolerance(own.highs)).searchsorted(values).clip(max=len(own.highs) - 1)
        fills = counts.sum(axis=0)[homes] == at_values.sum(axis=0)
        lows, highs = own.lows.copy(), own.highs.copy()
        lows[homes[fills]] = highs[homes[fills]] = values[fills]
        return Tally(counts.sum(axis=1), lows, highs, counts[:, :-1], values, at_values, example)

    def raw(self, bins: Bins) -> list[Floats]:
        """For each sample, its parts by all the bins."""
        cells = self._cells[bins]
        found = (each.in_all[None, cells] if bins in self._in_all else each.by_part[:, cells] for each in self.censuses)
        sides = [scale * each for scale, each in zip(self.scales, found, strict=True)]
        if bins.role == "relation":
            # Where it predicts nothing, a value is missing or rare, which is that column's own affair.
            for side in sides:
                side[:, -1] = 0
        return sides

    @cached_property
    def _in_all(self) -> set[Bins]:
        return set(self.layout.in_all)

    @cached_property
    def _cells(self) -> dict[Bins, slice]:
        found: dict[Bins, slice] = {}
        for features in (self.layout.by_part, self.layout.in_all):
            starts = offsets(np.array([bins.size for bins in features], int)).tolist()
            found |= {bins: slice(start, start + bins.size) for bins, start in zip(features, starts, strict=False)}
        return found

    def _is_lucky(self, bins: Bins, sides: Sequence[Floats]) -> Booleans:
        """The values that may have been listed by luck. Which they are is told blind, from both samples."""
        is_lucky = np.zeros(bins.size, bool)
        if bins.role != "value" or bins.is_ordered:
            return is_lucky
        luck = self.layout.columns[bins.columns[0]].luck
        counts = np.array([side.sum(axis=0) for side in sides])
        pooled = counts.sum(axis=0)[:-2]
        is_lucky[:-2] = (pooled > 0) & (pooled < luck.sure_share * self.sizes.sum())
        gap = np.ptp(counts[:, is_lucky].sum(axis=1) / self.sizes)
        by_chance = _SURELY * np.sqrt(pooled[is_lucky[:-2]].sum() / self.sizes.prod())
        is_real = gap > luck.gain + by_chance
        return is_lucky & (is_lucky.sum() > _FEW_LUCKY and not is_real)


def summed_by(labels: Integers, rows: Floats, count: int) -> Floats:
    """The sum of the rows that have each label."""
    return csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), (count, len(labels))) @ rows
