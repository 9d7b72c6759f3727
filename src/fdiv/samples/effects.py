"""The difference between a column's means, with an error that allows for the design (Liang and Zeger, 1986)."""

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Effect
from fdiv.tables.design.design import Design
from fdiv.tables.pair import Pair

# With fewer units a side, an interval is a rough guide at best.
_FEW_UNITS = 5
_FEW = Notice("few-groups", "This column has under five independent units in a sample, so the interval is rough.")


def mean_effect(pair: Pair, place: int) -> Effect | None:
    """None for text, or if a sample has under two values."""
    field = pair.fields[place]
    if field.kind == "text" or field.aspect:
        return None
    values = pair.column(place)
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

    variance, freedom = _variance(influence, sides, design)
    difference = means[1] - means[0]
    value = difference * half_range * 2
    mean_of_x = low + means[0] * half_range * 2
    is_amount = field.kind == "numeric" and not field.origin and low >= 0 and mean_of_x > 0 and high > 1
    spread = float(np.sqrt(np.mean(variances)))
    return Effect(
        value=value,
        standard_error=float(np.sqrt(variance)) * half_range * 2,
        relative=value / mean_of_x if is_amount else None,
        standardized=difference / spread
        if spread > 1e-12
        else float(np.copysign(np.inf, difference))
        if difference
        else 0.0,
        warnings=(_FEW,) if not design.is_plain and min(design.units) < _FEW_UNITS else (),
        _degrees_of_freedom=freedom,
    )


def _variance(influence: Floats, sides: list[np.ndarray], design: Design) -> tuple[float, float]:
    """Of the sum of the rows' influences, and its degrees of freedom by Welch and Satterthwaite."""
    if design.row_units is None:
        parts = [influence[side] for side in sides]
        counts = np.array([np.count_nonzero(side) for side in sides], float)
        counts = np.minimum(counts, design.effective_units)
    elif design.totals.all(axis=0).any():
        # A unit that is in both samples is one term, in which what its two sides share cancels.
        parts = [np.bincount(design.row_units, influence)]
        counts = design.effective_units.min(keepdims=True)
    else:
        parts = [np.bincount(design.row_units[side], influence[side]) for side in sides]
        counts = design.effective_units
    freedoms = np.maximum(counts - 1, 1)
    variances = np.array([part @ part for part in parts]) * (1 + 1 / freedoms)
    if not variances.any():
        return 0.0, float(freedoms.sum())
    shares = variances / variances.sum()
    return float(variances.sum()), float(1 / (shares**2 / freedoms).sum())
