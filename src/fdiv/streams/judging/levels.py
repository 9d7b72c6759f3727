"""Follows each statistic's level and trend, by exponential smoothing that one odd period does not throw.

References:
    Gelper, Fried and Croux (2010), Robust forecasting with exponential and Holt-Winters smoothing.
"""

from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv.streams.judging.robust import deviance, median, spread

# Each model's least gain for the level, its gain for the trend, and how much better than the first it has to fit. The
# first is the plain mean, which gives a small lasting change no time to be taken for normal.
_MODELS = np.array([(0, 0, 0), (0.1, 0, 8), (0.3, 0, 8), (0.6, 0, 8), (0.9, 0, 10), (0.1, 0.003, 12), (0.4, 0.04, 14)])
# The level starts at the median of so many periods, and that counts as so many.
_FIRST, _FIRST_WEIGHT = 5, 3
# A period moves the level as if it lay at most so many deviations out.
_FAR = 2.5
# One that lies so many out may be the first of a new level. It is, if the next lies nearer to it than to the old.
_STEP = 4.0


@dataclass(frozen=True, eq=False)
class Levels:
    """The first axis is the period, and the last the statistic."""

    levels: Floats  # before each period, and after the last
    trends: Floats
    steps: Floats  # how far off a new level may lie instead, or 0
    times: Floats  # at which the levels hold

    @classmethod
    def of(cls, values: Floats, times: Floats, may_step: Booleans, restarts: Booleans, noise: Floats) -> "Levels":
        """At a restart, all that came before is forgotten."""
        least_gains, trend_gains, margins = _MODELS.T[:, :, None]
        scale = spread(np.diff(values, axis=0) / np.sqrt(2), noise)
        lag = max(1, len(values) // 4)
        slopes = np.nan_to_num(median((values[lag:] - values[:-lag]) / (times[lag:] - times[:-lag])[:, None]))
        trend = (trend_gains > 0) * slopes
        is_known = ~np.isnan(values)
        first = np.where(np.cumsum(is_known, axis=0) <= _FIRST, values, np.nan)
        flat, sloped = median(first), median(first - slopes * (times - times[0])[:, None])
        level = np.where(trend_gains > 0, sloped, flat)
        weight = np.full(level.shape, float(_FIRST_WEIGHT))
        step = np.zeros(level.shape)

        states = np.empty((3, len(values) + 1, *level.shape))
        errors: Floats = np.empty((len(values), *level.shape))
        for t, gap in enumerate(np.diff(times, prepend=times[0])):
            level = level + gap * trend
            states[:, t] = level, trend, step
            errors[t] = values[t] - level
            error = np.where(is_known[t], errors[t], 0)
            if not is_known[t].any():
                continue
            has_stepped = np.abs(error - step) < np.abs(error)
            moved = np.where(has_stepped, step, 0)
            if restarts[t].any():
                has_restarted = restarts[t] & is_known[t]
                moved, has_stepped = np.where(has_restarted, error, moved), has_stepped | has_restarted
            error = error - moved
            weight = np.where(has_stepped, 1, weight) + is_known[t]
            tamed = error.clip(-_FAR * scale, _FAR * scale)
            gain = np.maximum(least_gains, 1 / weight) * tamed
            level = level + moved + gain
            trend = trend + trend_gains * tamed
            may_be_step = may_step[t] & (np.abs(error) > _STEP * scale)
            step = np.where(is_known[t], np.where(may_be_step, error - gain, 0), step)
        states[:, -1] = level, trend, step

        errors = beyond_step(errors, states[2, :-1])
        least_spread = spread(errors, noise).min(axis=0)
        chosen = np.argmin(deviance(errors, least_spread) + margins, axis=0)
        levels, trends, steps = states[:, :, chosen, np.arange(len(chosen))]
        return cls(levels, trends, steps, np.append(times, times[-1]))

    def ahead(self, periods: int) -> Floats:
        """The forecast for each period from the `periods`-th on, as it stood so many periods before."""
        start = slice(0, len(self.times) - periods)
        return self.levels[start] + self.trends[start] * (self.times[periods - 1 : -1] - self.times[start])[:, None]


def beyond_step(errors: Floats, steps: Floats) -> Floats:
    """From the nearer of two levels."""
    return np.where(np.abs(errors - steps) < np.abs(errors), errors - steps, errors)
