"""What past periods lead one to expect of the next, and how far a batch lies from that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv.streams.judging import robust
from fdiv.streams.judging.levels import Levels, beyond_step
from fdiv.streams.judging.limits import RUN_SHARE, Runs, limit_of, odd_ones, run_limit_of
from fdiv.streams.judging.scales import Scales
from fdiv.streams.judging.seasons import Seasons
from fdiv.streams.measuring.statistics import Statistic
from fdiv.streams.measuring.timing import HOURS
from fdiv.tables.period import Period

# A statistic is judged once so many periods have had it.
_FEWEST_KNOWN = 4
# In a statistic's spread, an error counts as at most so many robust deviations.
_FAR = 4.0
# A share that hangs on a column's level varies by at least this much of what the level does, each in its own noise.
_FOLLOWS = 0.4


class Past(NamedTuple):
    """The first axis is the period, and the second the statistic."""

    values: Floats
    sizes: Floats
    periods: Sequence[Period | None]
    times: Floats  # in periods
    is_normal: Booleans
    may_step: Booleans  # it was given or accepted as normal, however far out it lay
    restarts: Booleans
    is_scored: Booleans  # it counts towards the limit
    first_new: int  # the first period after the reference's


class Judgement(NamedTuple):
    """For each statistic."""

    deviations: Floats  # from what was expected, with their sign
    scores: Floats  # on the scale of the limit: the larger of that, and of its run's evidence
    bands: Floats  # what was expected, and the least and the most that would pass alone
    runs: Runs


@dataclass(frozen=True, eq=False)
class Outlook:
    scales: Scales
    seasons: Seasons
    levels: Levels
    adjusted: Floats  # the normal periods' values, less their seasons
    spreads: Floats
    deviations: Floats  # of the past periods
    bands: Floats
    scores: Floats  # each one's largest deviation, or NaN if it does not count
    limit: float
    run_spreads: Floats
    run_limit: float
    runs: Runs
    last_time: float  # of a normal period

    @classmethod
    def of(cls, statistics: Sequence[Statistic], past: Past, rate: float) -> "Outlook":
        scales = Scales.of(statistics, past.sizes[past.is_normal])
        values = scales.steadied(past.values)
        normal = np.where(past.is_normal[:, None], values, np.nan)
        normal[:, np.count_nonzero(~np.isnan(normal), axis=0) < _FEWEST_KNOWN] = np.nan
        typical = robust.median(np.where(past.values[:, :1] == 0, np.nan, normal))
        noise = np.nan_to_num(scales.noise(typical, typical), nan=1)

        seasons = Seasons.of(normal, past.periods, noise)
        levels = Levels.of(normal - seasons.held_out, past.times, past.may_step, past.restarts, noise)
        expected = levels.levels[:-1] + seasons.held_out
        errors = beyond_step(values - expected, levels.steps[:-1])
        expected = np.where(np.isnan(errors), expected, values - errors)
        errors = _less(errors, _slack(scales, expected, past.periods))
        # A night with no rows, and none expected, says nothing of how much the days vary.
        errors[(past.values[:, 0] == 0) & (expected[:, 0] < np.log(2))] = np.nan

        shortfalls = scales.shortfall(past.sizes)
        noises = scales.noise(expected, values)
        floors = _floors(statistics, robust.spread(np.diff(normal - seasons.held_out, axis=0), noise) / noise, noise)
        errors = errors / shortfalls
        rough = np.fmax(robust.spread(np.where(past.is_normal[:, None], errors, np.nan), floors), noises)
        is_ordinary = past.is_scored & ~odd_ones(_largest(scales, errors / rough))
        spreads, held_out = _spreads(np.where(is_ordinary[:, None], errors, np.nan), floors, noise)
        deviations = errors / np.fmax(held_out, noises)
        scores = np.where(past.is_scored, _largest(scales, deviations), np.nan)
        limit = limit_of(scores, (1 - RUN_SHARE) * rate)

        run_spreads = _run_spreads(deviations[is_ordinary & past.is_normal])
        run_limit = run_limit_of(2 * int(scales.adds_up.sum()), RUN_SHARE * rate)
        runs = Runs.none(len(statistics))
        for t in range(past.first_new, len(values)):
            runs = runs.after(np.where(scales.adds_up, deviations[t] / run_spreads, 0), run_limit)
            if past.may_step[t]:
                runs = Runs(*np.where(runs.evidence > run_limit / 2, 0, runs))
        bands = _bands(scales, expected, limit * np.fmax(spreads, noises) * shortfalls)
        last_time = float(past.times[past.is_normal][-1])
        adjusted = normal - seasons.held_out
        return cls(
            scales,
            seasons,
            levels,
            adjusted,
            spreads,
            deviations,
            bands,
            scores,
            limit,
            run_spreads,
            run_limit,
            runs,
            last_time,
        )

    def judge(
        self, values: Floats, sizes: Floats, period: Period | None, time: float, is_alarming: Booleans
    ) -> Judgement:
        """The statistics that `is_alarming` marks get no benefit from the time that has passed."""
        scales, levels = self.scales, self.levels
        expected = levels.levels[-1] + levels.trends[-1] * (time - levels.times[-1]) + self.seasons.at(period)
        is_whole = period is None or period.is_whole
        if not is_whole:
            values = self._as_whole(values, expected)
        steadied = scales.steadied(values)
        errors = beyond_step(steadied - expected, levels.steps[-1])
        expected = np.where(np.isnan(errors), expected, steadied - errors)
        widening = np.where(is_alarming, 1, self._widening(round(time - self.last_time)))
        spreads = np.fmax(self.spreads * widening, scales.noise(expected, steadied))
        spreads *= scales.shortfall(sizes) if is_whole else 1
        slack = _slack(scales, expected[None], [period])[0]
        deviations = _less(errors, slack) / spreads
        deviations = np.where(scales.rises_only | (not is_whole), deviations.clip(min=0), deviations)

        scores, runs = np.abs(deviations), self.runs
        if is_whole:
            runs = runs.after(np.where(scales.adds_up, deviations / self.run_spreads, 0), self.run_limit)
            scores = np.maximum(scores, runs.evidence.max(axis=0) * self.limit / self.run_limit)
        return Judgement(deviations, scores, _bands(scales, expected, self.limit * spreads + slack), runs)

    def rows_at(self, period: Period) -> float:
        return float(np.expm1(self.levels.levels[-1, 0] + self.seasons.at(period)[0]))

    def _as_whole(self, values: Floats, expected: Floats) -> Floats:
        """Part of a period may differ from the whole in any way, but it cannot have more rows of some kind."""
        part = min(1.0, values[0] / np.fmax(self.scales.natural(expected)[0], 1))
        found = np.where(self.scales.is_share, part * values, np.where(self.scales.rises_only, values, np.nan))
        found[0] = values[0]
        return found

    def _widening(self, periods: int) -> Floats | float:
        """How many times worse the forecasts were that looked so many periods ahead."""
        periods = min(periods, len(self.adjusted) // 2)
        if periods <= 1:
            return 1.0
        near, far = (self.adjusted[each - 1 :] - self.levels.ahead(each) for each in (1, periods))
        least = self.spreads / 2 + 1e-12
        return np.fmax(robust.spread(far, least) / robust.spread(near, least), 1)


def _less(errors: Floats, slack: Floats) -> Floats:
    return errors - errors.clip(-slack, slack)


def _slack(scales: Scales, expected: Floats, periods: Sequence[Period | None]) -> Floats:
    """A short month, or a day of 23 hours, may have fewer rows in proportion, or may not."""
    slack = scales.slack(expected)
    slack[:, 0] = [abs(np.log(each.hours / HOURS[each.every])) if each else 0 for each in periods]
    return slack


def _largest(scales: Scales, deviations: Floats) -> Floats:
    return np.fmax.reduce(np.where(scales.rises_only, deviations, np.abs(deviations)), axis=1)


def _floors(statistics: Sequence[Statistic], unrest: Floats, noise: Floats) -> Floats:
    """A share beyond a threshold may sit at 0 for months, and then leap when the column's level wanders past."""
    of_levels = {
        each.places: own for each, own in zip(statistics, unrest / np.sqrt(2), strict=True) if each.kind == "rank"
    }
    follows = [of_levels.get(each.places[:1], 0) if each.kind in ("below", "above") else 0 for each in statistics]
    return _FOLLOWS * np.array(follows) * noise


def _spreads(errors: Floats, floors: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Each statistic's root mean square; and that without each period, which judges it as a new one would be."""
    bound = _FAR * robust.spread(errors, np.maximum(floors, noise))
    is_known = ~np.isnan(errors)
    squares = np.nan_to_num(errors.clip(-bound, bound)) ** 2
    total, count = squares.sum(axis=0), is_known.sum(axis=0)
    held_out = (total - squares).clip(min=0) / (count - is_known).clip(min=1)
    return np.maximum(np.sqrt(total / count.clip(min=1)), floors), np.maximum(np.sqrt(held_out), floors)


def _run_spreads(deviations: Floats) -> Floats:
    """Errors that follow one another add up faster than independent ones."""
    tamed = np.nan_to_num(deviations).clip(-3, 3)
    memory = (tamed[1:] * tamed[:-1]).sum(axis=0) / (tamed**2).sum(axis=0).clip(min=1)
    memory = memory.clip(0, 0.8)
    return np.sqrt((1 + memory) / (1 - memory))


def _bands(scales: Scales, expected: Floats, reach: Floats) -> Floats:
    return scales.natural(np.stack([expected, expected - reach, expected + reach], axis=-2))
