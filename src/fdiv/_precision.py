"""Evens out the precision in which samples were stored.

0.1 saved as float32 is not 0.1 saved as text, nor is 1/3 to ten digits 1/3. In a column of few values that alone
would tell two samples apart.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fdiv._arrays import Floats
from fdiv._columns import Sample
from fdiv._inputs import listing

# The first rows are searched for such twins: up to so many of each sample, and so many cells in all.
_HEAD_ROWS, _HEAD_CELLS = 1024, 2**18
# Chance makes twins of far fewer of a column's distinct values than this.
_TWIN_SHARE = 0.01
# Rounding moves a value by less than this share of the way to the next.
_ROUNDING = 0.05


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


def rounding_notes(samples: Sequence[Sample], labels: Mapping[int, str | int]) -> list[str]:
    """Coarser rounding cannot be told from a small real change, so it is only pointed out."""
    if len(samples) != 2:
        return []
    heads = [np.sort(sample.values[:_HEAD_ROWS].T) for sample in samples]
    few_valued = np.all([2 * (head[:, 1:] > head[:, :-1]).sum(axis=1) < head.shape[1] for head in heads], axis=0)
    twins = {label: _rounded_twin(*(head[i] for head in heads)) for i, label in labels.items() if few_valued[i]}
    if not (found := {label: twin for label, twin in twins.items() if twin}):
        return []
    first, second = next(iter(found.values()))
    return [
        f"Column {listing(found)} has nearly the same values in both samples, such as {first!r} and {second!r}. "
        "That counts as a difference; if it is only rounding, round both alike."
    ]


def _rounded_twin(*columns: Floats) -> tuple[float, float] | None:
    own, other = sorted((np.unique(column[np.abs(column) < 1e300]) for column in columns), key=len)
    if len(own) < 2:
        return None
    nearest = np.abs(own[:, None] - other).argmin(axis=1)
    steps, moves = np.diff(other, prepend=-np.inf, append=np.inf), np.abs(own - other[nearest])
    close = moves < _ROUNDING * np.minimum(steps[:-1], steps[1:])[nearest]
    twins = np.flatnonzero(close & (moves > 0))
    if close.mean() < 0.75 or len(twins) < len(own) / 4:
        return None
    return float(own[twins[0]]), float(other[nearest[twins[0]]])


def _single(values: Floats) -> Floats:
    """Values outside float32's range stay as they are."""
    size, limits = np.abs(values), np.finfo(np.float32)
    with np.errstate(over="ignore"):
        return np.where((size > limits.tiny) & (size < limits.max), values.astype(np.float32), values)
