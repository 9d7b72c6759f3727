"""How far a batch lies from what the past periods predict, against how far those lay themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.streams.judging.forecast import Errors, Forecast
from fdiv.streams.judging.limits import limit_of
from fdiv.streams.judging.past import Past
from fdiv.streams.judging.runs import Runs
from fdiv.streams.judging.spreads import Spreads
from fdiv.streams.measuring.statistics import Statistic
from fdiv.tables.period import Period

# This share of the false-alarm rate goes to evidence that adds up, and the rest to each period alone.
_RUN_SHARE = 0.25
# A statistic that raised the last alarm counts so many times as much, so that a lasting fault does not come and go.
_ONGOING = 1.4


class Judgement(NamedTuple):
    """For each statistic."""

    deviations: Floats  # from what was expected, with their sign
    scores: Floats  # on the scale of the limit: the larger of that, and of its run's evidence
    bands: Floats  # what was expected, and the least and the most that would pass alone
    runs: Runs


@dataclass(frozen=True, eq=False)
class Outlook:
    past: Past
    forecast: Forecast
    spreads: Spreads
    scores: Floats  # each past period's largest deviation, or NaN if it does not count
    limit: float
    runs: Runs

    @classmethod
    def of(cls, statistics: Sequence[Statistic], past: Past, rate: float) -> "Outlook":
        forecast = Forecast.of(statistics, past)
        spreads = Spreads.of(statistics, forecast, past, forecast.of_past(past))
        scores = np.where(past.is_scored, forecast.scales.largest(spreads.deviations), np.nan)
        limit = limit_of(scores, (1 - _RUN_SHARE) * rate)
        runs = Runs.of(forecast.scales, spreads, past, _RUN_SHARE * rate, limit)
        return cls(past, forecast, spreads, scores, limit, runs)

    def judge(self, values: Floats, sizes: Floats, period: Period | None, time: float, ongoing: Floats) -> Judgement:
        """`ongoing` is 1 or -1 where a rise or a fall is alarming. There, the time that has passed excuses nothing."""
        scales = self.forecast.scales
        is_whole = period is None or period.is_whole
        found = self.forecast.of_next(values, sizes, period, time)
        widening = np.where(ongoing, 1, self.forecast.widening(time, self.spreads.usual / 2))
        units = self._units(found, sizes if is_whole else scales.usual_sizes, widening)
        deviations = found.errors / units
        deviations = np.where(scales.rises_only | (not is_whole), deviations.clip(min=0), deviations)

        scores = np.abs(deviations) * np.where(ongoing * deviations > 0, _ONGOING, 1)
        runs = self.runs
        if is_whole:
            runs = runs.after(deviations, np.abs(deviations) > self.limit)
            scores = np.maximum(scores, self.limit * runs.strengths.max(axis=0))
        return Judgement(deviations, scores, self._bands(found, units), runs)

    def past_bands(self) -> Floats:
        """For each past period, as in a `Judgement`."""
        found = self.forecast.of_past(self.past)
        return self._bands(found, self._units(found, self.past.sizes))

    def _units(self, found: Errors, sizes: Floats, widening: Floats | float = 1.0) -> Floats:
        """How large an error is one deviation."""
        spreads = np.fmax(self.spreads.usual * widening, found.noise)
        return spreads * self.spreads.tails * self.forecast.scales.shortfall(sizes)

    def _bands(self, found: Errors, units: Floats) -> Floats:
        reach = self.limit * units + found.slack
        steadied = np.stack([found.expected, found.expected - reach, found.expected + reach], axis=-2)
        return self.forecast.scales.natural(steadied)
