"""What the normal periods predict for each statistic: its season, on top of its level and trend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.streams.judging import robust
from fdiv.streams.judging.levels import Levels, nearer_level
from fdiv.streams.judging.past import Past
from fdiv.streams.judging.scales import Scales
from fdiv.streams.judging.seasons import Seasons
from fdiv.streams.measuring.statistics import ROWS, Statistic
from fdiv.streams.measuring.timing import HOURS
from fdiv.tables.period import Period

# A statistic is judged once so many periods have had it.
_FEWEST_KNOWN = 4


class Errors(NamedTuple):
    """Of one period or of many, on the steadied scales. The last axis is the statistic."""

    expected: Floats
    slack: Floats  # so far from that is no error
    errors: Floats
    noise: Floats  # how large sampling alone would make those


@dataclass(frozen=True, eq=False)
class Forecast:
    scales: Scales
    seasons: Seasons
    levels: Levels
    adjusted: Floats  # the normal periods' values, less their seasons
    noise: Floats  # of a typical period
    last_time: float  # of a normal period

    @classmethod
    def of(cls, statistics: Sequence[Statistic], past: Past) -> "Forecast":
        scales = Scales.of(statistics, past.values[past.is_normal], past.sizes[past.is_normal])
        normal = np.where(past.is_normal[:, None], scales.steadied(past.values), np.nan)
        normal[:, np.count_nonzero(~np.isnan(normal), axis=0) < _FEWEST_KNOWN] = np.nan
        typical = robust.median(np.where(past.values[:, [ROWS]] == 0, np.nan, normal))
        noise = np.nan_to_num(scales.noise(typical, typical), nan=1)
        seasons = Seasons.of(normal, past.periods, noise)
        adjusted = normal - seasons.held_out
        levels = Levels.of(adjusted, past, noise)
        return cls(scales, seasons, levels, adjusted, noise, float(past.times[past.is_normal][-1]))

    def of_past(self, past: Past) -> Errors:
        """Each period's, from the level before it and the season of the others."""
        expected = self.levels.levels[:-1] + self.seasons.held_out
        rows_slack = list(map(_odd_length, past.periods))
        found = self._errors(past.values, past.sizes, expected, self.levels.steps[:-1], rows_slack)
        # A night with no rows, and none expected, says nothing of how much the days vary.
        is_pause = (past.values[:, ROWS] == 0) & (np.expm1(found.expected[:, ROWS]) < 1)
        found.errors[is_pause] = np.nan
        return found

    def of_next(self, values: Floats, sizes: Floats, period: Period | None, time: float) -> Errors:
        expected = self.levels.at(time) + self.seasons.at(period)
        if period and not period.is_whole:
            values = self._as_whole(values, expected)
        return self._errors(values, sizes, expected, self.levels.steps[-1], _odd_length(period))

    def rows_at(self, period: Period | None) -> float:
        """NaN if their number is not watched."""
        return float(np.expm1(self.levels.levels[-1, ROWS] + self.seasons.at(period)[ROWS]))

    def widening(self, time: float, least: Floats) -> Floats | float:
        """How many times worse the past forecasts were that looked as far ahead. `least` bounds their spreads."""
        periods = min(round(time - self.last_time), len(self.adjusted) // 2)
        if periods <= 1:
            return 1.0
        least = least.clip(min=np.finfo(np.float32).tiny)
        near, far = (self.adjusted[each - 1 :] - self.levels.ahead(each) for each in (1, periods))
        return np.fmax(robust.spread(far, least) / robust.spread(near, least), 1)

    def _errors(
        self, values: Floats, sizes: Floats, expected: Floats, steps: Floats, rows_slack: float | list[float]
    ) -> Errors:
        steadied = self.scales.steadied(values)
        expected = nearer_level(steadied, expected, steps)
        slack = self.scales.slack(expected)
        slack[..., ROWS] = rows_slack
        errors = steadied - expected
        return Errors(
            expected, slack, errors - errors.clip(-slack, slack), self.scales.noise(expected, steadied, sizes)
        )

    def _as_whole(self, values: Floats, expected: Floats) -> Floats:
        """Part of a period may differ from the whole in any way, but it cannot have more rows of some kind."""
        scales = self.scales
        part = min(1.0, values[ROWS] / np.fmax(scales.natural(expected)[ROWS], 1))
        found = np.where(scales.is_share, part * values, np.where(scales.rises_only, values, np.nan))
        found[ROWS] = values[ROWS]
        return found


def _odd_length(period: Period | None) -> float:
    """On the log scale. A short month, or a day of 23 hours, may have fewer rows in proportion, or may not."""
    return abs(np.log(period.hours / HOURS[period.every])) if period else 0.0
