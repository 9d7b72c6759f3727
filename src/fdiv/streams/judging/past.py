"""The periods that a batch is judged by, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv.tables.period import Period

# The latest so many periods may hold a change that has yet to show. They widen no spread, if there are enough others.
_UNSETTLED, _ENOUGH_SETTLED = 15, 45


class Past(NamedTuple):
    """The first axis is the period, and the second the statistic."""

    values: Floats
    sizes: Floats  # the rows that each value rests on
    periods: Sequence[Period | None]
    times: Floats  # in periods
    is_normal: Booleans
    may_step: Booleans  # it was given or accepted as normal, however far out it lay
    restarts: Booleans  # an accepted change of that statistic began here
    is_scored: Booleans  # it counts towards the limit
    first_new: int  # the first period after the reference's

    @property
    def is_settled(self) -> Booleans:
        """Whether it has a say in the models and the spreads."""
        periods = len(self.times)
        return np.arange(periods) < max(self.first_new, periods - _UNSETTLED, _ENOUGH_SETTLED)
