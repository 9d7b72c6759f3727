"""Points out samples that were rounded differently. That looks like a small real change, so it still counts."""

from collections.abc import Mapping

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv.tables.meaning.column.precision import FINITE, LARGEST_ROUNDED
from fdiv.tables.meaning.sample import Sample

# So many rows of each sample are looked at.
_GLANCE = 1024
# Rounding moves a value by less than this share of the way to the next.
_ROUNDING = 0.05
# A rounded column has at least so many steps between its values, and at most this share of them are distinct.
_FEWEST_STEPS, _MOST_DISTINCT = 5, 0.95
# The steps that are tried, and how far from a multiple of one a value may be, in steps.
_STEPS, _OFF_STEP = 10.0 ** np.arange(0, -6, -1), 1e-3
# So many distinct multiples share a divisor by chance one time in 4,000.
_FEWEST_FOR_DIVISOR = 12
# Chance seldom puts this share of values on the steps of another sample, or next to its values.
_BEYOND_CHANCE = 0.25


def rounding_notices(x: Sample, y: Sample, names: Mapping[int, str | int]) -> list[Notice]:
    """`names` has those of the numeric columns, by their index."""
    if not names:
        return []
    columns = list(zip(names.values(), _glance(x, list(names)), _glance(y, list(names)), strict=True))
    examples = {name: example for name, in_x, in_y in columns if (example := _rounded_pair(in_x, in_y))}
    if examples:
        first, second = next(iter(examples.values()))
        sentence = (
            f"Column {listing(examples)} has nearly the same values in both samples, such as {first!r} and {second!r}. "
            "That counts as a difference; if it is only rounding, round both alike."
        )
        return [Notice("rounding", sentence)]
    for name, in_x, in_y in columns:
        for coarse, own, other in ((x, in_x, in_y), (y, in_y, in_x)):
            if step := _own_step(own, other):
                sentence = f"Column {name!r} is rounded to {step:g} in {coarse.name} only. That counts as a difference;"
                return [Notice("rounding", f"{sentence} if it should not, round both alike.")]
    return []


def step_of(values: Floats) -> float:
    """The coarsest step on whose multiples all the values lie, such as 0.01 or 5; or 0 if they were not rounded."""
    values = values[:: 1 + len(values) // _GLANCE]
    values = values[np.isfinite(values)].astype(float)
    if not (values.size and np.abs(values).max() < LARGEST_ROUNDED):
        return 0.0
    for step in _STEPS[~_is_off_step(values, _STEPS[:, None]).any(axis=1)]:
        multiples = np.unique(np.round(values / step)).astype(np.int64)
        if len(multiples) > _FEWEST_STEPS:
            return float(step * (np.gcd.reduce(multiples) if len(multiples) >= _FEWEST_FOR_DIVISOR else 1))
    return 0.0


def _glance(sample: Sample, columns: list[int]) -> Floats:
    """Columns by values, in order."""
    rows = np.linspace(0, len(sample) - 1, min(len(sample), _GLANCE)).astype(int)
    return np.sort(sample.matrix(rows, columns).T)


def _steps_in(ordered: Floats) -> int:
    return int(np.count_nonzero(ordered[1:] > ordered[:-1]))


def _own_step(own: Floats, other: Floats) -> float | None:
    """The power of ten on whose multiples one sorted column's repeated values lie, though the other's do not."""
    if not _FEWEST_STEPS <= _steps_in(own) < _MOST_DISTINCT * len(own):
        return None
    if not np.abs([own[0], other[0]]).max() < LARGEST_ROUNDED:
        return None
    steps = _STEPS[~_is_off_step(own, _STEPS[:, None]).any(axis=1)]
    if not len(steps):
        return None
    share_on_step = 1 - _is_off_step(other[~np.isnan(other)], steps[0]).mean()
    return float(steps[0]) if share_on_step < _BEYOND_CHANCE else None


def _is_off_step(values: Floats, step: float | Floats) -> Booleans:
    return np.abs(np.round(values / step) - values / step) > _OFF_STEP


def _rounded_pair(*columns: Floats) -> tuple[float, float] | None:
    """If most of the few values of one column lie next to one of the other's, an example."""
    if any(2 * _steps_in(column) >= len(column) for column in columns):
        return None
    own, other = sorted((np.unique(column[np.abs(column) < FINITE]) for column in columns), key=len)
    if len(own) < 2:
        return None
    nearest = np.abs(own[:, None] - other).argmin(axis=1)
    moves = np.abs(own - other[nearest])
    steps = np.diff(other, prepend=-np.inf, append=np.inf)
    is_close = moves < _ROUNDING * np.minimum(steps[:-1], steps[1:])[nearest]
    moved = np.flatnonzero(is_close & (moves > 0))
    if is_close.mean() < 1 - _BEYOND_CHANCE or len(moved) < _BEYOND_CHANCE * len(own):
        return None
    return float(own[moved[0]]), float(other[nearest[moved[0]]])
