"""Follows each statistic's level and trend, by exponential smoothing that one odd period does not throw.

References:
    Gelper, Fried and Croux (2010), Robust forecasting with exponential and Holt-Winters smoothing.
"""

from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv._runtime.compiler import kernel
from fdiv.streams.judging.past import Past
from fdiv.streams.judging.robust import deviance, median, spread

# Each model's least gain for the level, its gain for the trend, and how much better than the first it has to fit. The
# first is the plain mean, which gives a small lasting change no time to be taken for normal.
_MODELS = np.array([(0, 0, 0), (0.1, 0, 8), (0.3, 0, 8), (0.6, 0, 8), (0.9, 0, 10), (0.1, 0.003, 12), (0.4, 0.04, 14)])
# The level starts at the median of so many periods, and that counts as so many.
_FIRST, _FIRST_WEIGHT = 5, 3
# A period moves the level as if it lay at most so many deviations out.
_FAR = 2.5
# One that lies so many out may be the first of a new level. It is, if the next lies nearer to it than to the old.
_STEP = 3.0


@dataclass(frozen=True, eq=False)
class Levels:
    """The first axis is the period, and the last the statistic."""

    levels: Floats  # before each period, and after the last
    trends: Floats
    steps: Floats  # how far off a new level may lie instead, or 0
    times: Floats  # at which the levels hold

    @classmethod
    def of(cls, values: Floats, past: Past, noise: Floats) -> "Levels":
        """Each statistic takes the model that forecast it best. At a restart, the level before is forgotten."""
        values, times = np.ascontiguousarray(values), past.times
        scales = spread(np.diff(values, axis=0) / np.sqrt(2), noise)
        lag = max(1, len(values) // 4)
        slopes = np.nan_to_num(median((values[lag:] - values[:-lag]) / (times[lag:] - times[:-lag])[:, None]))
        first = np.where(np.cumsum(~np.isnan(values), axis=0) <= _FIRST, values, np.nan)
        flat = np.array([median(first), np.zeros(len(slopes))])
        sloped = np.array([median(first - slopes * (times - times[0])[:, None]), slopes])

        gaps = np.diff(times, prepend=times[0])
        states = np.empty((len(_MODELS), 3, len(values) + 1, len(slopes)))
        for own, (least_gain, trend_gain, _) in zip(states, _MODELS, strict=True):
            start = sloped if trend_gain else flat
            _smooth(values, gaps, past.may_step, past.restarts, scales, start, least_gain, trend_gain, own)
        errors = [
            (values - nearer_level(values, levels, steps))[past.is_settled] for levels, _, steps in states[:, :, :-1]
        ]
        least_spread = np.min([spread(each, noise) for each in errors], axis=0)
        chosen = np.argmin([deviance(each, least_spread) for each in errors] + _MODELS[:, 2:], axis=0)
        levels, trends, steps = np.choose(chosen, states)
        return cls(levels, trends, steps, np.append(times, times[-1]))

    def at(self, time: float) -> Floats:
        return self.levels[-1] + self.trends[-1] * (time - self.times[-1])

    def ahead(self, periods: int) -> Floats:
        """The forecast for each period from the `periods`-th on, as it stood so many periods before."""
        start = slice(0, len(self.times) - periods)
        return self.levels[start] + self.trends[start] * (self.times[periods - 1 : -1] - self.times[start])[:, None]


def nearer_level(values: Floats, levels: Floats, steps: Floats) -> Floats:
    """While it is open whether a step will last, either level is normal."""
    return np.where(np.abs(values - levels - steps) < np.abs(values - levels), levels + steps, levels)


@kernel
def _smooth(
    values: Floats,
    gaps: Floats,
    may_step: Booleans,
    restarts: Booleans,
    scales: Floats,
    start: Floats,
    least_gain: float,
    trend_gain: float,
    states: Floats,
) -> None:
    """Fills `states` with the level, the trend and the step, before each period and after the last."""
    periods, statistics = values.shape
    for k in range(statistics):
        level, trend = start[0, k], start[1, k]
        weight, step, is_way_back = _FIRST_WEIGHT, 0.0, False
        for t in range(periods):
            level += gaps[t] * trend
            states[0, t, k], states[1, t, k], states[2, t, k] = level, trend, step
            error = values[t, k] - level
            if np.isnan(error):
                continue
            if restarts[t, k]:
                step = error
            moved = step if abs(error - step) < abs(error) else 0.0
            level += moved
            error -= moved
            weight = 2 if moved else weight + 1
            tamed = min(max(error, -_FAR * scales[k]), _FAR * scales[k])
            gain = max(least_gain, 1 / weight) * tamed
            level += gain
            trend += trend_gain * tamed
            if may_step[t] and abs(error) > _STEP * scales[k]:
                step, is_way_back = error - gain, False
            elif moved and not (is_way_back or restarts[t, k]):
                # Two odd days may be a long weekend, so the way back stays open for one more.
                step, is_way_back = -moved - gain, True
            else:
                step, is_way_back = 0.0, False
        states[0, periods, k], states[1, periods, k], states[2, periods, k] = level, trend, step
