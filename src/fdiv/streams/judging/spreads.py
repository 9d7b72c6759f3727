"""How large each statistic's errors are in ordinary periods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers, offsets
from fdiv.streams.judging import robust
from fdiv.streams.judging.forecast import Errors, Forecast
from fdiv.streams.judging.limits import odd_ones
from fdiv.streams.judging.past import Past
from fdiv.streams.measuring.statistics import Statistic

# In a statistic's spread, an error counts as at most so many robust deviations.
FAR = 4.0
# A share that hangs on a column's level varies by at least this much of what the level does, each in its own noise.
_FOLLOWS = 0.4
# A family of statistics has heavy tails if in this share of periods it strays by over so many deviations, as the
# largest of 30 normal ones does.
_TAIL_SHARE, _NORMAL_TAIL = 0.08, 3.0


@dataclass(frozen=True, eq=False)
class Spreads:
    usual: Floats  # each statistic's root mean square error
    tails: Floats  # how many times the normal law's its tails are, and at least 1
    deviations: Floats  # each past period's errors in those, as worked out without it
    is_ordinary: Booleans  # the periods that have a say

    @classmethod
    def of(cls, statistics: Sequence[Statistic], forecast: Forecast, past: Past, found: Errors) -> "Spreads":
        scales = forecast.scales
        errors = found.errors / scales.shortfall(past.sizes)
        floors = _floors(statistics, forecast)
        rough = np.fmax(robust.spread(_only(past.is_normal, errors), floors), found.noise)
        is_ordinary = past.is_scored & ~odd_ones(scales.largest(errors / rough))

        usual, held_out = _root_mean_squares(_only(is_ordinary & past.is_settled, errors), floors, forecast.noise)
        deviations = errors / np.fmax(held_out, found.noise)
        tails = np.ones(len(statistics))
        for families in scales.families:
            own, held_out = _tails(families, _only(is_ordinary, scales.oddness(deviations)))
            tails *= own
            deviations /= held_out
        return cls(usual, tails, deviations, is_ordinary)


def _only(periods: Booleans, values: Floats) -> Floats:
    return np.where(periods[:, None], values, np.nan)


def _floors(statistics: Sequence[Statistic], forecast: Forecast) -> Floats:
    """A share beyond a threshold may sit at 0 for months, and then leap when the column's level wanders past."""
    noise = forecast.noise
    unrest = robust.spread(np.diff(forecast.adjusted, axis=0), noise) / (np.sqrt(2) * noise)
    of_levels = {each.places: own for each, own in zip(statistics, unrest, strict=True) if each.kind == "rank"}
    follows = [of_levels.get(each.places, 0) if each.kind in ("below", "above") else 0 for each in statistics]
    return _FOLLOWS * np.array(follows) * noise


def _root_mean_squares(errors: Floats, floors: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Each statistic's; and that without each period, which judges it as a new one would be."""
    bound = FAR * robust.spread(errors, np.maximum(floors, noise))
    is_known = ~np.isnan(errors)
    squares = np.nan_to_num(errors.clip(-bound, bound)) ** 2
    total, count = squares.sum(axis=0), is_known.sum(axis=0)
    held_out = (total - squares).clip(min=0) / (count - is_known).clip(min=1)
    return np.maximum(np.sqrt(total / count.clip(min=1)), floors), np.maximum(np.sqrt(held_out), floors)


def _tails(families: Integers, oddness: Floats) -> tuple[Floats, Floats]:
    """Each statistic's, going by its family's; and that without each period.

    A group's booking makes one rare value common this week, and another the next. Without this, such bursts would
    raise the limit for all the steady statistics too.
    """
    order = np.argsort(families, kind="stable")
    starts = offsets(np.bincount(families))[:-1]
    oddness = np.nan_to_num(oddness)
    largest = np.maximum.reduceat(oddness[:, order], starts, axis=1)
    rank = max(2, math.ceil(_TAIL_SHARE * np.count_nonzero(oddness.any(axis=1))))
    ordered: Floats = np.sort(largest, axis=0)
    below, at = ordered[-rank - 1], ordered[-rank]
    held_out = np.where(largest >= at, below, at)
    return np.maximum(at / _NORMAL_TAIL, 1)[families], np.maximum(held_out / _NORMAL_TAIL, 1)[:, families]
