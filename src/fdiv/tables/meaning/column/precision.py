"""Evens out the precision in which samples were stored.

0.1 saved as float32 is not 0.1 saved as text, nor is 0.1 + 0.2 − 0.3 zero. Where such a value repeats, that alone
would tell two samples apart.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.tables.meaning.sample import Sample

# A few steps of arithmetic move a float64 by about this share, and storing it as float32 by at most this one.
_ARITHMETIC, SINGLE = 2.0**-49, 2.0**-24
# Past these, close neighbours are values in their own right, as times in seconds are. The second is where a float32
# is whole.
LARGEST_ROUNDED, _LARGEST_SINGLE = 1e12, 2**23
# What is left of a difference that should be 0 is below this, and this many times smaller than any real value.
_RESIDUE, _GAP = 1e-12, 1e9
# Differences between values within this never overflow.
FINITE = 1e300
# So many cells are sorted at a time.
_BATCH_CELLS = 2**21
# Repeats are first looked for in at least so many rows, and at least one row in so many.
_SCREENED_ROWS, _WIDEST_STRIDE = 4096, 16


class NearTies(NamedTuple):
    """Values that differ from others only by rounding."""

    values: Floats  # in increasing order
    replacements: Floats

    def merged(self, values: Floats) -> Floats:
        at = np.searchsorted(self.values, values).clip(max=len(self.values) - 1)
        return np.where(self.values[at] == values, self.replacements[at], values)


def find_near_ties(samples: Sequence[Sample], columns: Sequence[int], stride: int) -> dict[int, NearTies]:
    """For each column that has any, from one row in `stride`."""
    wide_stride = min(sum(map(len, samples)) // _SCREENED_ROWS, _WIDEST_STRIDE)
    if wide_stride > stride:
        # A value too rare to repeat in a glance is too rare to matter.
        columns = [index for index, _ in _repeating(samples, columns, wide_stride)]
    found = {
        index: _near_ties(ordered, [sample.columns[index] for sample in samples])
        for index, ordered in _repeating(samples, columns, stride)
    }
    return {index: near_ties for index, near_ties in found.items() if near_ties.values.size}


def _repeating(samples: Sequence[Sample], columns: Sequence[int], stride: int) -> Iterator[tuple[int, Floats]]:
    """The columns in which some value repeats, each with its pooled values in order."""
    step = max(1, _BATCH_CELLS * stride // sum(map(len, samples)))
    for left in range(0, len(columns), step):
        batch = columns[left : left + step]
        parts = [sample.matrix(slice(None, None, stride), batch) for sample in samples]
        ordered = np.ascontiguousarray(np.concatenate(parts).T)
        ordered.sort()
        has_repeats = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
        for place in np.flatnonzero(has_repeats).tolist():
            yield batch[place], ordered[place]


def _near_ties(ordered: Floats, parts: list[Floats]) -> NearTies:
    ordered = ordered[slice(*ordered.searchsorted([-FINITE, FINITE]))]
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    levels = ordered[starts]
    joins_previous = _joins_previous(levels, np.diff(starts, append=len(ordered)), parts)
    replacements = levels[np.maximum.accumulate(np.where(joins_previous, 0, np.arange(len(levels))))]
    sizes = np.abs(levels)
    is_tiny = sizes < _RESIDUE
    if 1 < is_tiny.sum() < len(levels) and sizes[~is_tiny].min() > _GAP * sizes[is_tiny].max():
        replacements[is_tiny] = 0.0
    is_replaced = replacements != levels
    return NearTies(levels[is_replaced], replacements[is_replaced])


def _joins_previous(levels: Floats, counts: Integers, parts: list[Floats]) -> Booleans:
    one_repeats = counts[:-1] + counts[1:] > 2
    close = np.flatnonzero(one_repeats & (np.diff(levels) <= SINGLE * np.abs(levels[1:])))
    low, high = levels[close], levels[close + 1]
    by_arithmetic = (high - low <= _ARITHMETIC * np.abs(high)) & (np.abs(high) < LARGEST_ROUNDED)
    by_storage = ~by_arithmetic & (np.abs(high) < _LARGEST_SINGLE)
    if by_storage.any():
        # One sample is stored in one precision, so two values that it holds both of are two.
        for part in parts:
            by_storage &= ~(np.isin(low, part) & np.isin(high, part))
    joins = np.zeros(len(levels), bool)
    joins[close[by_arithmetic | by_storage] + 1] = True
    return joins
