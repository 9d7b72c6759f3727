"""What the hour, the weekday and the month's end add to each statistic, where the history shows that they do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fdiv._core.arrays import Floats
from fdiv.streams.judging.robust import deviance, median, spread
from fdiv.tables.period import Period

Slot = Callable[[Period], int]

# A season is allowed for if it lowers the deviance of held-out periods by this much, which chance does 1 time in 100.
_SHOWN = 6.0
# A period counts as at most so many deviations from the median of its slot.
_FAR = 3.0


def _hour(period: Period) -> int:
    return period.start.hour


def _weekday(period: Period) -> int:
    return period.start.weekday()


def _weekend(period: Period) -> int:
    return int(_weekday(period) >= 5)


def _hour_and_weekend(period: Period) -> int:
    return 24 * _weekend(period) + _hour(period)


def _hour_and_weekday(period: Period) -> int:
    return 24 * _weekday(period) + _hour(period)


def _month(period: Period) -> int:
    return period.start.month


def _month_edge(period: Period) -> int:
    """1 if it holds a month's last day, and otherwise 2 if it holds the first."""
    last_day = max(period.start, period.end - timedelta(days=1))
    if (last_day + timedelta(days=1)).month != period.start.month:
        return 1
    return 2 if period.start.day == 1 else 0


def _working_month_edge(period: Period) -> int:
    """The same for its last and first day from Monday to Friday."""
    day, weekday = period.start, _weekday(period)
    if weekday >= 5:
        return 0
    if (day + timedelta(days=3 if weekday == 4 else 1)).month != day.month:
        return 1
    return 2 if (day - timedelta(days=3 if weekday == 0 else 1)).month != day.month else 0


# For each kind of period: how many make a cycle, and stages at each of which a statistic takes at most one season.
_MONTH_EDGES = (_month_edge, _working_month_edge)
_CYCLES: dict[str, tuple[int, Sequence[Sequence[Slot]]]] = {
    "hour": (24, [(_hour, _hour_and_weekend, _hour_and_weekday), (_weekend, _weekday), _MONTH_EDGES]),
    "day": (7, [(_weekend, _weekday), _MONTH_EDGES]),
    "week": (5, [(_month_edge,)]),
    "month": (12, [(_month,)]),
    "quarter": (4, [(_month,)]),
}


@dataclass(frozen=True, eq=False)
class Seasons:
    held_out: Floats  # periods by statistics: each one's effect, as the other periods give it
    effects: Sequence[tuple[Slot, dict[int, Floats]]] = ()

    @classmethod
    def of(cls, values: Floats, periods: Sequence[Period | None], noise: Floats) -> "Seasons":
        """`values` is periods by statistics, with NaN for what is not to be learnt from."""
        every = next((each.every for each in periods if each), "")
        cycle, stages = _CYCLES.get(every, (len(values), []))
        held_out = np.zeros(values.shape)
        if len(values) < 2 * cycle:
            return cls(held_out)
        rest = values - _running_median(values, cycle)
        effects = []
        for stage in stages:
            fits = [_by_slot(rest, np.array([slot(each) if each else -1 for each in periods]), noise) for slot in stage]
            errors = [rest, *(rest - own for own, _ in fits)]
            scale = np.min([spread(each, noise) for each in errors], axis=0)
            chosen = np.argmin([deviance(each, scale) + _SHOWN * (each is not rest) for each in errors], axis=0)
            for position, (slot, (own, by_slot)) in enumerate(zip(stage, fits, strict=True), 1):
                is_chosen = chosen == position
                held_out += is_chosen * own
                effects.append((slot, {key: is_chosen * effect for key, effect in by_slot.items()}))
            rest = np.choose(chosen, errors)
        return cls(held_out, effects)

    def at(self, period: Period | None) -> Floats:
        found = np.zeros(self.held_out.shape[1])
        if period is not None:
            for slot, by_slot in self.effects:
                found += by_slot.get(slot(period), 0)
        return found


def _running_median(values: Floats, cycle: int) -> Floats:
    """Over a whole cycle, even at the ends, so that no season shows in it."""
    medians = median(np.moveaxis(sliding_window_view(values, cycle, axis=0), -1, 0))
    return medians[(np.arange(len(values)) - cycle // 2).clip(0, len(medians) - 1)]


def _by_slot(values: Floats, slots: np.ndarray, noise: Floats) -> tuple[Floats, dict[int, Floats]]:
    """Each period's effect without that period, and each slot's with all."""
    members = {key: np.flatnonzero(slots == key) for key in np.unique(slots[slots >= 0]).tolist()}
    typical = np.zeros(values.shape)
    for rows in members.values():
        typical[rows] = median(values[rows])
    bound = _FAR * spread(values - typical, noise)
    tamed = np.nan_to_num(typical + (values - typical).clip(-bound, bound))
    is_known = ~np.isnan(values)
    held_out, by_slot = np.zeros(values.shape), {}
    for key, rows in members.items():
        total, count = tamed[rows].sum(axis=0), is_known[rows].sum(axis=0)
        held_out[rows] = (total - tamed[rows]) / (count - is_known[rows]).clip(min=1)
        by_slot[key] = total / count.clip(min=1)
    return held_out, by_slot
