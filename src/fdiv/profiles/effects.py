"""The difference between a column's means."""

import math

import numpy as np

from fdiv._core.notices import Notice
from fdiv._core.results import Effect
from fdiv.inference.intervals import noise_of
from fdiv.tables.design.design import FEW_UNITS
from fdiv.tables.pair import Pair

_FEW = Notice("few-groups", "This column has under five independent units in a sample, so the interval is rough.")
# A spread below this share of the range is rounding.
_NO_SPREAD = 1e-12


def mean_effect(pair: Pair, place: int) -> Effect | None:
    """None for text, or if a sample has under two values."""
    field = pair.fields[place]
    if field.kind == "text" or field.aspect:
        return None
    values = pair.source.column(place)
    design = pair.design_for([place])
    is_present = ~np.isnan(values)
    sides = [is_present & design.is_x, is_present & ~design.is_x]
    if min(map(np.count_nonzero, sides)) < 2:
        return None

    # Squares of the values themselves could overflow, or lose a small spread beside a large offset.
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    half_range = high / 2 - low / 2 or 1.0
    scaled = (values / 2 - low / 2) / half_range
    weights = design.weights(np.arange(len(values)))
    means, variances = [], []
    influence = np.zeros(len(values))
    for side, sign in zip(sides, (-1, 1), strict=True):
        shares = weights[side] / weights[side].sum()
        means.append(float(shares @ scaled[side]))
        residuals = scaled[side] - means[-1]
        variances.append(float(shares @ residuals**2))
        influence[side] = sign * shares * residuals

    noise = noise_of(influence, is_present, design)
    difference = means[1] - means[0]
    value = difference * half_range * 2
    mean_of_x = low + means[0] * half_range * 2
    # A share of a share, or of a number that may be negative, would mislead.
    is_amount = field.kind == "numeric" and not field.origin and low >= 0 and high > 1 and mean_of_x > 0
    return Effect(
        value=value,
        standard_error=math.sqrt(noise.variance) * half_range * 2,
        relative=value / mean_of_x if is_amount else None,
        standardized=_in_spreads(difference, math.sqrt(np.mean(variances))),
        warnings=(_FEW,) if not design.is_plain and min(design.units) < FEW_UNITS else (),
        _degrees_of_freedom=noise.degrees_of_freedom,
    )


def _in_spreads(difference: float, spread: float) -> float:
    if spread > _NO_SPREAD:
        return difference / spread
    return math.copysign(math.inf, difference) if difference else 0.0
