"""The limits: one for a period alone, and one for the evidence that adds up over several.

References:
    Page (1954), Continuous inspection schemes.
    Vovk, Gammerman and Shafer (2005), Algorithmic Learning in a Random World, on limits from ranks.
"""

import math
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats

# This share of the false-alarm rate goes to evidence that adds up.
RUN_SHARE = 0.2
# A period is odd if its score is so many times the one that three in four stay under.
_ODD, _USUAL_SHARE = 2.0, 0.75
# Periods that agree exactly say nothing of how much they may vary. The limit is at least this.
_LEAST_LIMIT = 3.0
# A run gains each period's deviations, up to the first figure, less the second: half the shift that it finds soonest.
_MOST_GAIN, _ALLOWANCE = 3.0, 0.75
# Such a sum exceeds h in about this share of exp(-2 × allowance × h) of periods (Siegmund's correction, 0.583).
_OVERSHOOT = math.exp(-2 * _ALLOWANCE * 0.583)
# A run has ended if a period lies so many deviations short of its mean. It keeps at most so much beyond its limit.
_ENDED, _MOST_BEYOND = 3.5, 1.5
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


def run_limit_of(runs: int, rate: float) -> float:
    """For so many runs of independent normal errors, by Bonferroni's bound."""
    return math.log(_OVERSHOOT * max(1, runs) / rate) / (2 * _ALLOWANCE)


class Runs(NamedTuple):
    """Page's cumulative sums. The first axis is rises, then falls; the second is the statistic."""

    evidence: Floats
    totals: Floats  # of the deviations since the evidence was last 0
    lengths: Floats

    @classmethod
    def none(cls, statistics: int) -> "Runs":
        return cls(*np.zeros((3, 2, statistics)))

    def after(self, deviations: Floats, limit: float) -> "Runs":
        """A statistic that is NaN stays as it was."""
        both = np.array([deviations, -deviations])
        goes_on = both > self.totals / self.lengths.clip(min=1) - _ENDED
        evidence = (goes_on * self.evidence + both.clip(max=_MOST_GAIN) - _ALLOWANCE).clip(0, limit + _MOST_BEYOND)
        totals, lengths = goes_on * self.totals + both, goes_on * self.lengths + 1
        later = np.where(evidence > 0, [evidence, totals, lengths], 0)
        return Runs(*np.where(np.isnan(both), self, later))
