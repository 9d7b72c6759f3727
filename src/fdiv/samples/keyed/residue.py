"""How far apart two numbers may be through arithmetic or storage alone, and so still be one value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.tables.meaning.column.identifiers import is_whole, present
from fdiv.tables.values.table import EXACT_IN_FLOAT

# Arithmetic in float64 leaves less than this share of a value, even over thousands of steps; in float32, the second.
RESIDUE, _SINGLE_RESIDUE = 2.0**-40, 2.0**-22
# What is left of a difference that should be 0 is so many times smaller than any real value.
_GAP = 1e4
# A decimal is stored to within this share of itself, after a few steps of arithmetic.
_STORED = 2.0**-49
# Times are right to so many seconds, since a float64 of seconds cannot tell finer ones.
TIME_RESIDUE = 2e-6
CENT_DECIMALS = 2
# C's %g keeps so many digits, and %f so many decimals. Fewer were rounded on purpose.
_FEWEST_DIGITS, _MOST_DIGITS = 6, 13
# A float32 is written in at most so many digits.
_SINGLE_DIGITS = 9
# In a column of small numbers, six decimals are few digits. A typical value must keep so many.
_KEPT_DIGITS = 4
# Another precision touches at least this share of a column. Fewer small differences are edits.
_THROUGHOUT = 0.1
# So many values show a column's precision and its typical size.
_GLANCE = 2000
# That size is this quantile: a column may be mostly residue, and its largest values may be wild.
_TYPICAL = 0.9


class Precision(NamedTuple):
    """Of a column in two tables."""

    is_single: bool = False  # one may have been a float32, or the text of one
    is_in_cents: bool = False  # they are counts or money, whose every digit matters

    @classmethod
    def of(cls, columns: Sequence[Floats]) -> "Precision":
        glances = [each for each in map(_glance, columns) if len(each)]
        wide = [each for each in glances if not (_fits_single(each) or _is_single_as_text(each))]
        # A large float32 is whole whatever it stands for, so a wider column has the say.
        is_in_cents = any(_are_on_grid(each, 10.0**-CENT_DECIMALS) for each in wide or glances)
        return cls(len(wide) < len(glances), is_in_cents)

    def slack(self, before: Floats, after: Floats) -> Floats:
        """For each pair of numbers."""
        sizes = np.fmax(np.abs(before), np.abs(after))
        x, y = _glance(before), _glance(after)
        typical = max((float(np.quantile(np.abs(each), _TYPICAL)) for each in (x, y) if len(each)), default=0.0)
        # A difference of two values keeps their residue, however small it is itself. But in a column of p-values,
        # which reach all the way down, a tiny one is no residue.
        floor = RESIDUE * typical
        reaches_down = ((sizes > floor) & (sizes < _GAP * floor)).any()
        slack = RESIDUE * sizes if reaches_down else np.fmax(RESIDUE * sizes, floor)
        if self.is_single:
            is_stored = _fits_single(x) or _fits_single(y)
            is_close = is_stored | (before.astype(np.float32) == after.astype(np.float32))
            slack = np.where(is_close, np.fmax(slack, _SINGLE_RESIDUE * sizes), slack)

        written = np.fmax(_slack_of_writing(x, y, sizes, typical), _slack_of_writing(y, x, sizes, typical))
        gaps = np.abs(after - before)
        if np.count_nonzero((gaps > 0) & (gaps <= written)) > max(1, _THROUGHOUT * len(present(gaps))):
            slack = np.fmax(slack, written)

        if self.is_in_cents:
            slack = np.fmin(slack, np.fmax(10.0**-CENT_DECIMALS / 2, _STORED * sizes))
            slack[(before == np.round(before)) & (after == np.round(after)) & (sizes < EXACT_IN_FLOAT)] = 0
        return slack


def decimals_of(values: Floats, most: int) -> int | None:
    """The fewest in which all can be written."""
    values = _glance(values)
    return next((count for count in range(most + 1) if _are_on_grid(values, 10.0**-count)), None)


def _glance(values: Floats) -> Floats:
    values = present(values)
    values = values[values != 0]
    return values[:: 1 + len(values) // _GLANCE].astype(float)


def _fits_single(values: Floats) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32) == values).all())


def _is_single_as_text(values: Floats) -> bool:
    """Whether each is the shortest decimal for some float32."""
    with np.errstate(over="ignore"):
        return all(float(str(single)) == value for single, value in zip(values.astype(np.float32), values, strict=True))


def _are_on_grid(values: Floats, steps: float | Floats) -> bool:
    with np.errstate(all="ignore"):
        return bool((np.abs(np.round(values / steps) * steps - values) <= _STORED * np.abs(values)).all())


def _slack_of_writing(coarse: Floats, fine: Floats, sizes: Floats, typical: float) -> Floats:
    """Half the last digit, if one column was written as text with fewer than the other has."""
    slack = np.zeros(len(sizes))
    if is_whole(coarse):
        return slack

    tried = range(_FEWEST_DIGITS, _MOST_DIGITS + 1)
    digits = next((count for count in tried if _are_on_grid(coarse, _last_digit(coarse, count))), None)
    if digits and not _are_on_grid(fine, _last_digit(fine, digits)):
        # What was written may have been a float32 already.
        residue = _SINGLE_RESIDUE / 2 if digits <= _SINGLE_DIGITS else RESIDUE
        slack = _last_digit(sizes, digits) / 2 + residue * sizes

    decimals = decimals_of(coarse, _MOST_DIGITS) or 0
    step = 10.0**-decimals
    if decimals >= _FEWEST_DIGITS and typical >= step * 10**_KEPT_DIGITS and not _are_on_grid(fine, step):
        slack = np.fmax(slack, step / 2 + RESIDUE * sizes)
    return slack


def _last_digit(values: Floats, digits: int) -> Floats:
    with np.errstate(divide="ignore"):
        return 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - digits)
