"""A monitor's limit: a rank among the scores that the reference's periods get against one another.

References:
    Vovk, Gammerman and Shafer (2005), Algorithmic Learning in a Random World.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.spelling import option
from fdiv._core.text import percent
from fdiv.streams.baseline import Baseline

# A feature whose periods lie this many standard deviations apart would blind the monitor to all the others. It gets a
# limit of its own, with this margin so that it adds few false alarms.
_WILD, _MARGIN = 8.0, 1.5
# The others may then be constant throughout, which says nothing of how much they may vary. The limit is at least this.
_LEAST_BESIDE_WILD = 3.0
# Keeps a product such as 20 * 0.95 from being rounded up to the next whole number.
_ROUNDING = 1e-9


class Limit(NamedTuple):
    baseline: Baseline
    value: float
    rate: float
    scales: Floats  # each feature's score is divided by this
    notices: tuple[Notice, ...]


def periods_needed(rate: float) -> int:
    return math.ceil(1 / rate - 1 - _ROUNDING)


def limit_of(baseline: Baseline, rate: float, names: Sequence[str | int]) -> Limit:
    scores = baseline.own_scores()
    count = len(scores)
    rank = min(count, math.ceil((count + 1) * (1 - rate) - _ROUNDING)) - 1
    own_limits = np.sort(scores, axis=0)[rank]
    is_wild = (own_limits > _WILD) & (own_limits.min() <= _WILD)
    value = float(np.sort(scores[:, ~is_wild].max(axis=1))[rank])
    if is_wild.any():
        value = max(value, _LEAST_BESIDE_WILD)
    notices = []
    if odd := [names[baseline.columns[i][0]] for i in np.argsort(-own_limits) if own_limits[i] > _WILD]:
        notices.append(_odd_period(int(scores.max(axis=1).argmax()), count, odd))
    lowest_rate = 1 / (count + 1)
    if lowest_rate > rate:
        notices.append(_few_periods(count, rate, lowest_rate))
    scales = np.where(is_wild, _MARGIN * own_limits / (value or 1), 1.0)
    return Limit(baseline, value, max(rate, lowest_rate), scales, tuple(notices))


def _odd_period(period: int, count: int, names: Sequence[str | int]) -> Notice:
    return Notice(
        "odd-period",
        f"Period {period + 1} of the reference's {count} is far from the others in {listing(dict.fromkeys(names))}, so "
        "only a grosser change of that kind will raise an alarm. If it was a fault, take it out of the reference.",
    )


def _few_periods(count: int, rate: float, lowest_rate: float) -> Notice:
    return Notice(
        "few-periods",
        f"The reference's {count} periods cannot show a false-alarm rate of {percent(rate)}, so the limit is for "
        f"{percent(lowest_rate)}, the lowest that they can. Give {periods_needed(rate)} periods, or pass "
        f"{option('false_alarm_rate', math.ceil(100 * lowest_rate) / 100)}.",
    )
