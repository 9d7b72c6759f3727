"""The difference between a column's means."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Effect
from fdiv.inference.intervals import Noise, noise_of
from fdiv.tables.design.design import FEW_UNITS, Design
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.pair import Pair

_FEW = Notice("few-groups", "This column has under five independent units in a sample, so the interval is rough.")
# A spread below this share of the range is rounding.
_NO_SPREAD = 1e-12


class Moments(NamedTuple):
    """Of x and of y, for the values less `offset`, over twice `half_unit`. A whole unit could overflow."""

    means: Sequence[float]
    variances: Sequence[float]
    offset: float
    half_unit: float
    is_amount: bool  # the values count up from 0, and go past 1


def mean_effect(pair: Pair, place: int) -> Effect | None:
    """None for text, or if a sample has under two values."""
    field = pair.fields[place]
    if field.kind == "text" or field.aspect:
        return None
    values = pair.typed.column(place)
    design = pair.design_for([place])
    is_present = ~np.isnan(values)
    sides = [is_present & design.is_x, is_present & ~design.is_x]
    if min(map(np.count_nonzero, sides)) < 2:
        return None

    scaled, low, half_range = from_0_to_1(values)
    weights = design.weights(np.arange(len(values)))
    means, variances = [], []
    influence = np.zeros(len(values))
    for side, sign in zip(sides, (-1, 1), strict=True):
        shares = weights[side] / weights[side].sum()
        means.append(float(shares @ scaled[side]))
        residuals = scaled[side] - means[-1]
        variances.append(float(shares @ residuals**2))
        influence[side] = sign * shares * residuals

    summary = Moments(means, variances, offset=low, half_unit=half_range, is_amount=is_amount(values))
    return effect_of(field, summary, noise_of(influence, is_present, design), design)


def from_0_to_1(values: Floats) -> tuple[Floats, float, float]:
    """The values on that scale, with 0 for a missing one; their least; and half their range.

    Squares of the values themselves could overflow, or lose a small spread beside a large offset.
    """
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    half_range = high / 2 - low / 2 or 1.0
    return np.nan_to_num((values / 2 - low / 2) / half_range), low, half_range


def is_amount(values: Floats) -> bool:
    return bool(np.nanmin(values) >= 0 and np.nanmax(values) > 1)


def effect_of(field: Field, moments: Moments, noise: Noise, design: Design) -> Effect:
    """`noise` is on the scale of the moments."""
    means, variances, offset, half_unit, _ = moments
    difference = means[1] - means[0]
    value = difference * half_unit * 2
    mean_of_x = offset + means[0] * half_unit * 2
    # A share of a share, or of a number that may be negative, would mislead.
    has_share = field.kind == "numeric" and not field.origin and moments.is_amount and mean_of_x > 0
    return Effect(
        value=value,
        standard_error=math.sqrt(noise.variance) * half_unit * 2,
        relative=value / mean_of_x if has_share else None,
        standardized=_in_spreads(difference, math.sqrt(np.mean(variances))),
        warnings=(_FEW,) if not design.is_plain and min(design.units) < FEW_UNITS else (),
        _degrees_of_freedom=noise.degrees_of_freedom,
    )


def _in_spreads(difference: float, spread: float) -> float:
    if spread > _NO_SPREAD:
        return difference / spread
    return math.copysign(math.inf, difference) if difference else 0.0
