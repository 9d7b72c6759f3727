"""A monitor's limit, from the scores that the reference's periods get against one another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.spelling import option
from fdiv._core.text import percent
from fdiv.streams.measures import Profiles

# A feature whose periods lie this many standard deviations apart would blind the monitor to all the others. It gets a
# limit of its own, with this margin so that it adds few false alarms.
_WILD, _MARGIN = 8.0, 1.5


class Limit(NamedTuple):
    profiles: Profiles
    value: float
    rate: float
    scales: Floats  # each feature's score is divided by this
    notices: tuple[Notice, ...]


def periods_needed(rate: float) -> int:
    return math.ceil(1 / rate - 1 - 1e-9)


def limit_of(profiles: Profiles, rate: float, names: Sequence[str | int]) -> Limit:
    scores, notices = profiles.own_scores(), []
    rank = min(count := len(scores), math.ceil((count + 1) * (1 - rate) - 1e-9)) - 1
    own_limits = np.sort(scores, axis=0)[rank]
    wild = (own_limits > _WILD) & (own_limits.min() <= _WILD)
    value = float(np.sort(scores[:, ~wild].max(axis=1))[rank])
    # A column that is constant throughout says nothing of how much others may vary.
    value = max(value, 3.0) if wild.any() else value
    if own_limits.max() > _WILD:
        period, _ = np.unravel_index(scores.argmax(), scores.shape)
        odd = dict.fromkeys(names[profiles.columns[i][0]] for i in np.argsort(-own_limits) if own_limits[i] > _WILD)
        sentence = (
            f"Period {period + 1} of the reference's {count} is far from the others in {listing(odd)}, so only a "
            "grosser change of that kind will raise an alarm. If it was a fault, take it out of the reference."
        )
        notices.append(Notice("odd-period", sentence))
    if (lowest := 1 / (count + 1)) > rate:
        sentence = (
            f"The reference's {count} periods cannot show a false-alarm rate of {percent(rate)}, so the limit is for "
            f"{percent(lowest)}, the lowest that they can. Give {periods_needed(rate)} periods, or pass "
            f"{option('false_alarm_rate', math.ceil(100 * lowest) / 100)}."
        )
        notices.append(Notice("few-periods", sentence))
    scales = np.where(wild, _MARGIN * own_limits / (value or 1), 1.0)
    return Limit(profiles, value, max(rate, lowest), scales, tuple(notices))
