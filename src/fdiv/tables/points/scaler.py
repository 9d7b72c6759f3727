"""Puts each column in units of its own spread, robustly."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fdiv._core.arrays import Booleans, Floats, column_ranges

# The share of each tail that is winsorised before a spread is measured. More would resist more outliers, but would
# understate the spread of a skewed column.
_TAIL = 0.01
# With fewer rows than this, even one from each end is too much to give up.
_FEWEST_WINSORISED = 20
# Most columns show that they vary in this many rows, which saves a pass over the rest.
_FIRST_ROWS = 64


@dataclass(frozen=True)
class Scaler:
    """Subtracts each column's median, and divides by its winsorised standard deviation.

    A column that was constant is only centred. Callers that want it dropped index the result by `varies`.
    """

    centre: Floats
    spread: Floats  # 1 where the column was constant
    varies: Booleans

    @classmethod
    def fit(cls, points: Floats) -> Self:
        """From finite rows. The result does not depend on their order."""
        varies = varying_columns(points)
        centre = points[0].astype(float)
        spread = np.ones(points.shape[1])
        centre[varies], spread[varies] = _centre_and_spread(points if varies.all() else points[:, varies])
        return cls(centre, spread, varies)

    def __call__(self, points: Floats, out: Floats | None = None) -> Floats:
        """The same columns in the new units. A value too large for them becomes infinite."""
        with np.errstate(over="ignore"):
            centred = np.subtract(points, self.centre, out=out)
            return np.divide(centred, self.spread, out=centred)


def varying_columns(points: Floats) -> Booleans:
    early = (points[:_FIRST_ROWS] != points[0]).any(axis=0)
    if early.all():
        return early
    low, high = column_ranges(points)
    return low != high


def _centre_and_spread(points: Floats) -> tuple[Floats, Floats]:
    """Of columns that vary."""
    # Sorting first also makes the sums independent of the order of the rows.
    columns = np.array(points.T, order="C")
    columns.sort()
    count = len(points)
    median = columns[:, count // 2].copy()
    columns -= median[:, None]

    tail = int(np.ceil(_TAIL * count)) if count >= _FEWEST_WINSORISED else 0
    # A column whose only variation is in its tails, such as a rare flag, keeps them.
    varies_inside = columns[:, tail] < columns[:, count - 1 - tail]
    low = np.where(varies_inside, columns[:, tail], columns[:, 0])
    high = np.where(varies_inside, columns[:, count - 1 - tail], columns[:, -1])
    np.clip(columns, low[:, None], high[:, None], out=columns)

    # Dividing by the range first keeps the squares from overflowing.
    columns /= (high - low)[:, None]
    return median, (high - low) * columns.std(axis=1)
