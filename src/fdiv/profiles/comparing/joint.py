"""The tables of pairs of columns that two profiles hold. One is samples by the bins of a column by those of another."""

from collections.abc import Iterator, Sequence

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.binning.grid import WORTH_TRYING, normal_equivalent
from fdiv.profiles.census import PAIR_SIDE

# So many pairs are judged in full, which takes milliseconds each.
_MOST_PAIRS = 24
# A number's bands are also joined so many at a time, since a broad change shows best with few degrees of freedom.
_JOINED_BANDS = 3


def likely_pairs(tables: Integers) -> list[int]:
    """Those whose table departs most from its margins, among all these."""
    of_cells = _chi2(tables.reshape(len(tables), 2, PAIR_SIDE**2))
    excess, freedom = of_cells - _chi2(tables.sum(axis=2)) - _chi2(tables.sum(axis=3))
    evidence = normal_equivalent(excess.clip(min=0), freedom)
    is_filled = tables.sum(axis=(2, 3)).all(axis=1)
    best = np.argsort(-evidence, kind="stable")[:_MOST_PAIRS].tolist()
    return [each for each in best if is_filled[each] and (evidence[each] > WORTH_TRYING or len(tables) <= _MOST_PAIRS)]


def pair_tables(table: Integers, are_ordered: Sequence[bool]) -> Iterator[Integers]:
    """As it was counted, and coarser."""
    yield table
    if any(are_ordered):
        for axis in np.flatnonzero(are_ordered).tolist():
            table = np.add.reduceat(table, np.arange(0, PAIR_SIDE, _JOINED_BANDS), axis=1 + axis)
        yield table


def _chi2(counts: Integers) -> Floats:
    """Pearson's, above its degrees of freedom, for each of some tables of samples by cells."""
    pooled = counts.sum(axis=1, keepdims=True)
    expected = pooled * counts.sum(axis=2, keepdims=True) / pooled.sum(axis=2, keepdims=True).clip(min=1)
    statistic = ((counts - expected) ** 2 / expected.clip(min=1e-9)).sum(axis=(1, 2))
    return np.array([statistic, np.count_nonzero(pooled, axis=(1, 2)) - 1.0])
