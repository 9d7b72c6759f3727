"""The first and last periods of an export: whether they are whole, and whether they are only stray dates."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fdiv._core.text import SECONDS_A_DAY as DAY
from fdiv.feeds.clock import HOUR
from fdiv.feeds.timing import Tally
from fdiv.tables.period import STEPS, Period

# An edge is judged by so many recent periods: eight of each weekday, if they are days. The same weekday's are used
# alone if there are enough, since a Saturday may close early.
_RECENT, _FEWEST_ALIKE = 56, 3
# The gap from a period's last row to its end is about exponential. Then one in 1,000 is longer than ln 1000 mean gaps,
# which is also the median plus four times the 90th percentile of the distances from it.
_RARE_GAP, _FENCE = math.log(1000), 4
# It takes so many periods to have a 90th percentile.
_ENOUGH = 10
# Lacking less than this share of a period changes nothing that periods do not vary by anyway.
_SLIGHT = 0.01
# Rows are stray if over a week of empty periods, and over seven, parts them from the rest, and they would fill under
# this share of a usual period. A weekend or a holiday is shorter.
_STRAY_GAP, _STRAY_SHARE = 7, 0.05


class Span(NamedTuple):
    """A period's rows, and where the first starts and the last ends, as shares of the period."""

    rows: int
    first: float = 0.0
    last: float = 1.0

    @property
    def mean_gap(self) -> float:
        return (self.last - self.first) / max(1, self.rows)


def spans_of(tally: Tally, every: str) -> dict[int, Span]:
    """From local times. By the periods' numbers, in order."""
    step = STEPS[every]
    first, last = tally.first, tally.last
    # A date with no time of day stands for all of that day.
    times = np.append(first, last)
    resolution = next((unit for unit in (DAY, HOUR, 60) if not (times % unit).any()), 0)
    numbers, codes = np.unique(step.numbers(first), return_inverse=True)
    starts, ends = (step.starts(each).astype("datetime64[s]").astype(float) for each in (numbers, numbers + 1))
    earliest, latest = ends.copy(), starts.copy()
    np.minimum.at(earliest, codes, first)
    np.maximum.at(latest, codes, last + resolution)
    shares = (np.minimum((each - starts) / (ends - starts), 1).tolist() for each in (earliest, latest))
    rows = np.bincount(codes, tally.rows).astype(int).tolist()
    return dict(zip(numbers.tolist(), map(Span, rows, *shares), strict=True))


def starts_late(number: int, span: Span, others: Mapping[int, Span], every: str) -> bool:
    return _is_unusual(number, span, others, every, lambda each: each.first)


def ends_early(number: int, span: Span, others: Mapping[int, Span], every: str) -> bool:
    return _is_unusual(number, span, others, every, lambda each: 1 - each.last)


def strays(spans: Mapping[int, Span], every: str) -> list[int]:
    """The periods at either end that hold a few rows, far from all the rest."""
    numbers = np.array(list(spans))
    rows = np.array([span.rows for span in spans.values()])
    # The size of the period in which a typical row lies.
    usual = np.quantile(rows, 0.5, weights=rows, method="inverted_cdf")
    longest_gap = _STRAY_GAP * (24 if every == "hour" else 1)
    runs = np.split(np.arange(len(numbers)), 1 + np.flatnonzero(np.diff(numbers) > longest_gap + 1))
    sound = [run for run in runs if rows[run].sum() >= _STRAY_SHARE * usual]
    return [*numbers[: sound[0][0]].tolist(), *numbers[sound[-1][-1] + 1 :].tolist()]


def in_words(period: Period, share: float) -> str:
    """The time at that share of it, to the minute."""
    moment = period.start + share * (period.end - period.start)
    return f"{moment:%H:%M}" if period.every in ("hour", "day") else f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def _is_unusual(
    number: int, span: Span, others: Mapping[int, Span], every: str, gap_of: Callable[[Span], float]
) -> bool:
    """Whether its gap at one end is longer than other periods', and than its rows would leave by chance."""
    nearest = sorted((each for each in others if others[each].rows), key=lambda each: abs(each - number))[:_RECENT]
    by_chance = _RARE_GAP * span.mean_gap
    if not nearest:
        return gap_of(span) > max(_SLIGHT, by_chance)

    gaps = np.array([gap_of(others[each]) for each in nearest])
    weekdays = np.mod(nearest, 7) if every == "day" else np.full(len(nearest), -1)
    alike = [gaps[weekdays == weekday] for weekday in range(7)]
    usual = np.array([np.median(own if len(own) >= _FEWEST_ALIKE else gaps) for own in alike])
    spread = np.quantile(np.abs(gaps - usual[weekdays]), 0.9)
    is_as_dense = span.mean_gap <= 2 * np.median([others[each].mean_gap for each in nearest])
    if len(nearest) >= _ENOUGH and not spread and is_as_dense:
        # Rows that come by the clock leave nothing to chance.
        by_chance = 0
    return bool(gap_of(span) - usual[number % 7] > max(_SLIGHT, by_chance, _FENCE * spread))
