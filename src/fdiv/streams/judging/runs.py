"""Evidence that adds up over periods, so that a small lasting change is found.

References:
    Page (1954), Continuous inspection schemes.
"""

from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv.streams.judging.past import Past
from fdiv.streams.judging.scales import Scales
from fdiv.streams.judging.spreads import FAR, Spreads

# A run gains each period's deviations, up to the first figure, less the second. So it finds a lasting shift of 1.5
# deviations about as soon as any could, but a storm of three days is too short for it.
_MOST_GAIN, _ALLOWANCE = 2.0, 0.6
# With normal errors, it exceeds h in a share _OVERSHOOT × exp(-_DECAY × h) of periods. The second makes the mean of
# exp(_DECAY × gain) 1, and the first is simulated.
_OVERSHOOT, _DECAY = 0.54, 1.41
# A run has ended if a period lies so many deviations short of its mean. It keeps at most so much beyond its limit.
_ENDED, _MOST_BEYOND = 3.5, 1.5
# The history shows the evidence that this share of periods exceed. Runs last, so it has too few to show more.
_BODY = 0.15
# A statistic that strays by one deviation in under this share of periods, as a normal one does in 32%, makes no run.
_MOVES = 0.05
# Errors are taken to correlate with the last by at most this much. Beyond it, the level would follow them.
_MOST_MEMORY = 0.8


@dataclass(frozen=True, eq=False)
class Runs:
    """Page's cumulative sums. The last axis is the statistic. Any before it is rises, then falls."""

    counts: Booleans  # whether it may raise an alarm. The others only show when a fault is over
    weights: Floats  # of a deviation: less for errors that follow one another
    limit: float
    evidence: Floats
    totals: Floats  # of the deviations since the evidence was last 0
    lengths: Floats

    @classmethod
    def of(cls, scales: Scales, spreads: Spreads, past: Past, rate: float, limit_alone: float) -> "Runs":
        """As they stand after the past periods."""
        deviations = spreads.deviations
        has_say = spreads.is_ordinary & past.is_settled
        weights = 1 / np.sqrt(_design_effects(deviations[has_say & past.is_normal]))
        limit = _limit(scales, weights * deviations[has_say], rate)
        runs = cls(scales.adds_up, weights, limit, *np.zeros((3, 2, len(weights))))
        for t in range(past.first_new, len(deviations)):
            runs = runs.after(deviations[t], scales.oddness(deviations[t]) > limit_alone)
            if past.may_step[t]:
                # What was accepted is no longer evidence.
                runs = runs._only(runs.evidence <= limit / 2)
        return runs

    @property
    def strengths(self) -> Floats:
        """The evidence that counts, as a multiple of the limit."""
        return self.counts * self.evidence / self.limit

    def after(self, deviations: Floats, is_off: Booleans) -> "Runs":
        """A statistic that is NaN stays as it was. `is_off` marks those that raise an alarm by themselves."""
        both = self.weights * np.array([deviations, -deviations])
        means = self.totals / self.lengths.clip(min=1)
        has_ended = both < means - _ENDED
        # A fault's side effects end with it, though they are too slight to show that themselves.
        is_over = np.any(has_ended & (both < _ALLOWANCE) & (self.evidence > self.limit))
        going = self._only(~(has_ended | is_over))
        # A faulty period is no evidence about the other statistics, whose forecasts go stale while the fault lasts.
        gains = np.where(is_off | ~is_off.any(), _gains(both), _gains(both).clip(max=0))
        is_known = ~np.isnan(both)
        evidence = (going.evidence + gains).clip(0, self.limit + _MOST_BEYOND)
        later = replace(
            self,
            evidence=np.where(is_known, evidence, self.evidence),
            totals=np.where(is_known, going.totals + both, self.totals),
            lengths=np.where(is_known, going.lengths + 1, self.lengths),
        )
        return later._only(later.evidence > 0)

    def _only(self, kept: Booleans) -> "Runs":
        return replace(self, evidence=kept * self.evidence, totals=kept * self.totals, lengths=kept * self.lengths)


def _gains(deviations: Floats) -> Floats:
    return deviations.clip(max=_MOST_GAIN) - _ALLOWANCE


def _design_effects(deviations: Floats) -> Floats:
    """Errors that follow one another add up faster than independent ones."""
    tamed = np.nan_to_num(deviations).clip(-FAR, FAR)
    memory = (tamed[1:] * tamed[:-1]).sum(axis=0) / (tamed**2).sum(axis=0).clip(min=1)
    # Less one standard error, so that chance alone slows few statistics.
    memory = (memory - 1 / np.sqrt(max(1, len(tamed)))).clip(0, _MOST_MEMORY)
    return (1 + memory) / (1 - memory)


def _limit(scales: Scales, deviations: Floats, rate: float) -> float:
    """Bonferroni's bound for independent normal errors, stretched if the past runs went further than those do."""
    moves = np.mean(np.abs(deviations) > 1, axis=0) > _MOVES
    runs = sum(len(np.unique(scales.families[0, moves & each])) for each in scales.adds_up)
    body, limit = np.log(_OVERSHOOT * max(1, runs) / np.array([_BODY, rate])) / _DECAY

    counted = np.nan_to_num(np.stack([deviations, -deviations], axis=1))[:, scales.adds_up]
    sums = np.cumsum(np.vstack([np.zeros(counted.shape[1]), _gains(counted)]), axis=0)
    evidence = (sums - np.minimum.accumulate(sums)).max(axis=1)
    return float(limit * max(1, np.quantile(evidence, 1 - _BODY) / body))
