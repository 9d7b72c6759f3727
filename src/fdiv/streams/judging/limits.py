"""The limit for a period alone: a rank among the past ones.

References:
    Vovk, Gammerman and Shafer (2005), Algorithmic Learning in a Random World.
"""

import math

import numpy as np

from fdiv._core.arrays import Booleans, Floats

# A period is odd if its score is so many times the one that three in four stay under.
_ODD, _USUAL_SHARE = 2.0, 0.75
# Periods that agree exactly say nothing of how much they may vary. The limit is at least this.
_LEAST_LIMIT = 3.0
# Keeps a product such as 20 * 0.95 from being rounded up to the next whole number.
_ROUNDING = 1e-9


def periods_needed(rate: float) -> int:
    return math.ceil(1 / rate - 1 - _ROUNDING)


def odd_ones(scores: Floats) -> Booleans:
    known = scores[~np.isnan(scores)]
    return scores > _ODD * max(_LEAST_LIMIT, np.quantile(known, _USUAL_SHARE) if len(known) else 0)


def limit_of(scores: Floats, rate: float) -> float:
    """A rank among the past periods' scores. Odd ones count towards the rate, but never set the limit."""
    scores = np.sort(scores[~np.isnan(scores)])
    ordinary = np.count_nonzero(~odd_ones(scores))
    rank = (len(scores) + 1) * (1 - rate) - 1
    return max(_LEAST_LIMIT, float(np.interp(rank, np.arange(ordinary), scores[:ordinary])) if ordinary else 0)
