"""Evens out the precision in which samples were stored.

0.1 saved as float32 is not 0.1 saved as text, nor is 0.1 + 0.2 − 0.3 zero. Where such a value repeats, that alone
would tell two samples apart.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv.tables.meaning.sample import Sample

# A few steps of arithmetic move a float64 by about this share, and storing it as float32 by at most this one.
_ARITHMETIC, _SINGLE = 2.0**-49, 2.0**-24
# What is left of a difference that should be 0 is below this, and this many times smaller than any real value.
_RESIDUE, _GAP = 1e-12, 1e9
# Coarser rounding moves a value by less than this share of the way to the next.
_ROUNDING = 0.05
_BATCH_CELLS = 2**21
_GLANCE = 1024
# Repeats are first looked for in at least so many rows, and at least one row in so many.
_SCREENED_ROWS, _WIDEST_STRIDE = 4096, 16


def find_twins(samples: Sequence[Sample], columns: Sequence[int], stride: int) -> dict[int, tuple[Floats, Floats]]:
    """For each column that has any: the values to replace, in increasing order, and their replacements."""
    rows, found = sum(map(len, samples)), {}

    def repeating(columns: Sequence[int], stride: int) -> Iterator[tuple[int, Floats]]:
        step = max(1, _BATCH_CELLS * stride // rows)
        for batch in (columns[left : left + step] for left in range(0, len(columns), step)):
            parts = [sample.matrix(slice(None, None, stride), batch) for sample in samples]
            ordered = np.ascontiguousarray(np.concatenate(parts).T)
            ordered.sort()
            yield from (
                (batch[row], ordered[row])
                for row in np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1)).tolist()
            )

    # A value too rare to repeat in a glance is too rare to matter.
    if (wide_stride := min(rows // _SCREENED_ROWS, _WIDEST_STRIDE)) > stride:
        columns = [index for index, _ in repeating(columns, wide_stride)]
    for index, values in repeating(columns, stride):
        if (twins := _twins(values, [sample.columns[index] for sample in samples]))[0].size:
            found[index] = twins
    return found


def merged(values: Floats, twins: tuple[Floats, Floats]) -> Floats:
    at = np.searchsorted(twins[0], values).clip(max=len(twins[0]) - 1)
    return np.where(twins[0][at] == values, twins[1][at], values)


def _twins(ordered: Floats, parts: list[Floats]) -> tuple[Floats, Floats]:
    ordered = ordered[slice(*ordered.searchsorted([-1e300, 1e300]))]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)])
    levels, counts = ordered[starts], np.diff(starts, append=len(ordered))
    at = np.flatnonzero((counts[:-1] + counts[1:] > 2) & (np.diff(levels) <= _SINGLE * np.abs(levels[1:])))
    low, high = levels[at], levels[at + 1]
    same = (high - low <= _ARITHMETIC * np.abs(high)) & (np.abs(high) < 1e12)
    # From 2²³ a float32 is whole, and its close neighbours, such as times in seconds, are values in their own right.
    stored = ~same & (np.abs(high) < 2**23)
    for part in parts if stored.any() else ():
        # So are two close values that one sample holds both of.
        stored &= ~(np.isin(low, part) & np.isin(high, part))
    joined = np.zeros(len(levels), bool)
    joined[at[same | stored] + 1] = True
    targets = levels[np.maximum.accumulate(np.where(joined, 0, np.arange(len(levels))))]
    sizes = np.abs(levels)
    tiny = sizes < _RESIDUE
    if tiny.sum() > 1 and not tiny.all() and sizes[~tiny].min() > _GAP * sizes[tiny].max():
        targets[tiny] = 0.0
    return levels[targets != levels], targets[targets != levels]


def rounding_notices(x: Sample, y: Sample, names: Mapping[int, str | int]) -> list[Notice]:
    """Coarser rounding cannot be told from a small real change, so it is only pointed out."""
    if not names:
        return []
    spread = [np.linspace(0, len(each) - 1, min(len(each), _GLANCE)).astype(int) for each in (x, y)]
    glances = [np.sort(each.matrix(rows, list(names)).T) for each, rows in zip((x, y), spread, strict=True)]
    few_valued = np.all([2 * (rows[:, 1:] > rows[:, :-1]).sum(axis=1) < rows.shape[1] for rows in glances], axis=0)
    twins = {
        name: _rounded_twin(glances[0][i], glances[1][i]) for i, name in enumerate(names.values()) if few_valued[i]
    }
    if not (found := {name: twin for name, twin in twins.items() if twin}):
        for i, name in enumerate(names.values()):
            for coarse, own, other in ((x, glances[0], glances[1]), (y, glances[1], glances[0])):
                if (step := _own_step(own[i], other[i])) is not None:
                    sentence = (
                        f"Column {name!r} is rounded to {step:g} in {coarse.name} only. That counts as a difference;"
                    )
                    return [Notice("rounding", f"{sentence} if it should not, round both alike.")]
        return []
    first, second = next(iter(found.values()))
    sentence = (
        f"Column {listing(found)} has nearly the same values in both samples, such as {first!r} and {second!r}. "
        "That counts as a difference; if it is only rounding, round both alike."
    )
    return [Notice("rounding", sentence)]


def _own_step(own: Floats, other: Floats) -> float | None:
    """The power of ten on whose multiples one sorted column's repeated values lie, though the other's do not."""
    if (
        not 5 <= np.count_nonzero(np.diff(own) > 0) < 0.95 * len(own)
        or not np.abs(np.r_[own[0], other[0]]).max() < 1e12
    ):
        return None
    own = np.unique(own)
    for step in 10.0 ** np.arange(0, -6, -1):
        if not (np.abs(np.round(own / step) - own / step) > 1e-3).any():
            on_other = ~(np.abs(np.round(other / step) - other / step) > 1e-3)
            return float(step) if on_other[~np.isnan(other)].mean() < 0.25 else None
    return None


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
