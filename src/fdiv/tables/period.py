"""One hour, day, week or longer stretch of the calendar, on the data's own clock."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import check_choice, check_type
from fdiv._core.notices import InputError


class Step(NamedTuple):
    """How a kind of period divides the calendar. Periods are numbered from the first one of 1970."""

    unit: str  # NumPy's
    length: int = 1
    first: int = 0

    def numbers(self, clock: Floats) -> Integers:
        """The period that holds each time, in seconds since 1970 on the local clock."""
        units = np.floor(clock).astype("datetime64[s]").astype(f"datetime64[{self.unit}]").astype(np.int64)
        return (units - self.first) // self.length

    def starts(self, numbers: Any) -> Any:
        """As NumPy's dates."""
        return (np.asarray(numbers) * self.length + self.first).astype(f"datetime64[{self.unit}]")


# Weeks start on Mondays, and the first of those in 1970 was day 4.
STEPS = {
    "hour": Step("h"),
    "day": Step("D"),
    "week": Step("D", 7, first=4),
    "fortnight": Step("D", 14, first=4),
    "month": Step("M"),
    "quarter": Step("M", 3),
    "year": Step("Y"),
}


@dataclass(frozen=True)
class Period:
    """Where a batch lies in the calendar, which lets a `Monitor` allow for the hour, the weekday and the length.

    Attributes:
        start: When it starts on the data's own clock, with no time zone. A later time in it is rounded down.
        every: "hour", "day", "week", "fortnight", "month", "quarter" or "year". Weeks start on Mondays.
        covered: The first and last share of it that the data can cover. An export made at noon covers (0, 0.5).
        hours: Its true length, such as 23 for the day on which clocks go forward. By default, the calendar's.

    Examples:
        >>> import datetime, fdiv
        >>> february = fdiv.Period(datetime.datetime(2024, 2, 14), "month")
        >>> february.name, february.hours
        ('2024-02', 696.0)
    """

    start: datetime
    every: str
    covered: tuple[float, float] = (0.0, 1.0)
    hours: float = 0.0

    def __post_init__(self) -> None:
        check_choice("every", self.every, STEPS)
        check_type("start", self.start, datetime, "a datetime")
        first, last = map(float, self.covered)
        if not 0 <= first <= last <= 1:
            raise InputError(f"covered must be two shares in order, such as (0, 0.5); got {self.covered!r}.")
        if not 0 <= self.hours < np.inf:
            raise InputError(f"hours must be a positive number; got {self.hours!r}.")
        object.__setattr__(self, "start", self.start.replace(tzinfo=None))
        object.__setattr__(self, "start", _start(self.number, self.every))
        object.__setattr__(self, "covered", (first, last))
        object.__setattr__(self, "hours", float(self.hours or (self.end - self.start).total_seconds() / 3600))

    @classmethod
    def numbered(cls, number: int, every: str) -> "Period":
        """The whole period of that `number`."""
        return cls(_start(number, every), every)

    @cached_property
    def number(self) -> int:
        """Its place in the calendar. The next period's is one more."""
        return int(STEPS[self.every].numbers(np.array((self.start - datetime(1970, 1, 1)).total_seconds())))

    @property
    def end(self) -> datetime:
        """When the next one starts."""
        return _start(self.number + 1, self.every)

    @property
    def name(self) -> str:
        """Its start, as short as its length allows."""
        return str(STEPS[self.every].starts(self.number))

    @property
    def is_whole(self) -> bool:
        return self.covered == (0, 1)


def period_of(batch: object) -> Period | None:
    """The one that a batch from a `Feed` carries. A data frame's column of that name is none."""
    period = getattr(batch, "period", None)
    return period if isinstance(period, Period) else None


def _start(number: int, every: str) -> datetime:
    return STEPS[every].starts(number).astype("datetime64[s]").item()
