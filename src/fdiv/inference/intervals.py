"""The noise in a difference between two samples, from each row's influence on it (Liang and Zeger, 1986)."""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv.tables.design.design import Design


class Noise(NamedTuple):
    variance: float
    degrees_of_freedom: float

    def of_at_most(self, rows: float) -> "Noise":
        """Weights that leave few rows in effect leave few degrees of freedom."""
        return Noise(self.variance, max(1.0, min(self.degrees_of_freedom, rows - 1)))


def noise_of(influence: Floats, is_present: Booleans, design: Design) -> Noise:
    """Of the sum of the rows' influences, with Welch and Satterthwaite's degrees of freedom."""
    sides = [is_present & design.is_x, is_present & ~design.is_x]
    terms: list[np.ndarray]
    if design.row_units is None:
        terms = [influence[side] for side in sides]
        units = np.minimum([np.count_nonzero(side) for side in sides], design.effective_units)
    elif design.totals.all(axis=0).any():
        # A unit that is in both samples is one term, in which what its two sides share cancels.
        terms = [np.bincount(design.row_units, influence)]
        units = design.effective_units.min(keepdims=True)
    else:
        terms = [np.bincount(design.row_units[side], influence[side]) for side in sides]
        units = design.effective_units
    freedoms = np.maximum(units - 1, 1)
    # Few units vary less about their own mean than about the true one.
    variances = np.array([each @ each for each in terms]) * (1 + 1 / freedoms)
    if not variances.any():
        return Noise(0.0, float(freedoms.sum()))
    shares = variances / variances.sum()
    return Noise(float(variances.sum()), float(1 / (shares**2 / freedoms).sum()))
