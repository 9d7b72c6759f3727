"""Evens out the precision in which samples were stored.

0.1 saved as float32 is not 0.1 saved as text, nor is 1/3 to ten digits 1/3. In a column of few values that alone
would tell two samples apart.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdiv._arrays import Floats
from fdiv._columns import Sample

# The first rows are searched for such twins: up to so many of each sample, and so many cells in all.
_HEAD_ROWS, _HEAD_CELLS = 1024, 2**18
# Chance makes twins of far fewer of a column's distinct values than this.
_TWIN_SHARE = 0.01


def in_one_precision(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Rounds the columns that have twins to float32, unless that would merge values within any one sample."""
    rows = min(_HEAD_ROWS, max(2, _HEAD_CELLS // samples[0].values.shape[1] // len(samples)))
    ordered = np.sort(np.concatenate([sample.values[:rows] for sample in samples]), axis=0)
    single, distinct = _single(ordered), ordered[1:] > ordered[:-1]
    at, owners = np.nonzero(distinct & (single[1:] == single[:-1]))
    # A float32 with so few decimals is a large number, whose close neighbours are values in their own right.
    owners = owners[single[at, owners] != single[at, owners].round(4)]
    suspects = np.bincount(owners, minlength=ordered.shape[1]) > _TWIN_SHARE * distinct.sum(axis=0)
    for column in np.flatnonzero(suspects):
        levels = (np.unique(sample.values[:, column]) for sample in samples)
        suspects[column] = all(len(np.unique(_single(each))) == len(each) for each in levels)
    if not suspects.any():
        return samples
    return [replace(sample, values=np.where(suspects, _single(sample.values), sample.values)) for sample in samples]


def _single(values: Floats) -> Floats:
    """Values outside float32's range stay as they are."""
    size, limits = np.abs(values), np.finfo(np.float32)
    with np.errstate(over="ignore"):
        return np.where((size > limits.tiny) & (size < limits.max), values.astype(np.float32), values)
