"""The periods that a monitor has seen, and which of them it learns from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.profiles.layout.edges import FEWEST_ROWS
from fdiv.streams.gauges import MEASURED, SIZE, VALUE
from fdiv.streams.judging.past import Past
from fdiv.streams.measuring.counts import FEWEST_COUNTED_ROWS, Counts
from fdiv.streams.measuring.statistics import ROWS
from fdiv.streams.measuring.timing import in_order
from fdiv.tables.period import Period

# "held" is an unfinished period, which is shown and not learnt from.
Status = Literal["reference", "normal", "alarm", "accepted", "held"]
NORMAL = ("reference", "normal", "accepted")

# A forecast rests on so many periods, which for days hold four ends of a month; on four weeks, for hours.
_WINDOW, _WINDOW_OF_HOURS = 126, 672
# A low false-alarm rate takes more, up to this many.
_LONGEST_WINDOW = 2000
# So many periods keep their statistics, for `series`: over a year of days.
_SHOWN = 400
# So many of an unaccepted fault's latest periods add to its evidence.
_LONGEST_RUN = 60
# The latest normal periods, and the latest others, keep their counts: so many of each.
RECENT = 7


class Beginning(NamedTuple):
    """Of a change in one statistic, as a record that raised an alarm has it."""

    statistic: int  # its position
    earlier: int  # so many records before this one
    is_lasting: bool  # enough so to be a new level, if it is accepted
    is_off: bool  # it raised the alarm, or would have


@dataclass(frozen=True, eq=False)
class Record:
    name: str | None  # None only for a batch that is not recorded
    period: Period | None
    status: Status
    numbers: Floats | None  # as from `Gauges.read`. It is None once it is old
    counts: Counts | None = None
    said: dict[str, Any] | None = None  # its check as plain values, unless it is of the reference
    began: tuple[Beginning, ...] = ()
    restarts: tuple[int, ...] = ()  # the statistics whose accepted change began here
    faults: tuple[str, ...] = ()  # the columns that it had lost or retyped

    @property
    def brought_rows(self) -> bool:
        """Whether it is a batch, and so not of the reference, whose rows were counted."""
        return bool(self.said and self.said["rows"])


@dataclass(frozen=True, eq=False)
class History:
    records: Sequence[Record]
    rate: float

    @cached_property
    def every(self) -> str | None:
        return next((each.period.every for each in reversed(self.records) if each.period), None)

    @cached_property
    def episode(self) -> range:
        """The positions of the periods since the last normal one."""
        last = next(i for i in reversed(range(len(self.records))) if self.records[i].status in NORMAL)
        return range(last + 1, len(self.records))

    @cached_property
    def window(self) -> list[Record]:
        """Those that the next period is judged by."""
        end = self.episode.start
        chosen = [*self.records[max(0, end - self._window_length) : end], *self.records[end:][-_LONGEST_RUN:]]
        return [each for each in chosen if each.numbers is not None and each.status != "held"]

    @cached_property
    def past(self) -> Past:
        window = self.window
        numbers = np.array([each.numbers for each in window], float)
        values, sizes = numbers[:, VALUE], numbers[:, SIZE]
        statuses = np.array([each.status for each in window])
        restarts = np.zeros(values.shape, bool)
        for own, record in zip(restarts, window, strict=True):
            own[list(record.restarts)] = True
        is_alarm = statuses == "alarm"
        was_alarm = is_alarm | (statuses == "accepted")
        of_reference = int(np.count_nonzero(statuses == "reference"))
        may_step = (statuses == "reference") | (statuses == "accepted")
        # If the reference ends on an outage, one more is no new level.
        may_step[of_reference - 1 : of_reference] = False
        # A lasting fault counts once towards the limit. If alarms never did, the limit would sink without end.
        is_scored = ~(was_alarm & np.append(False, was_alarm[:-1])) | (statuses == "accepted")
        periods = [each.period for each in window]
        times = np.cumsum([1.0, *(self.gap(before, after) for before, after in pairwise(periods))])
        return Past(values, sizes, periods, times, ~is_alarm, may_step, restarts, is_scored, of_reference)

    def gap(self, before: Period | None, after: Period | None) -> int:
        """In periods. Without a calendar, or out of its order, each follows the last."""
        return max(1, after.number - before.number) if before and after and self._is_in_order else 1

    def position(self, name: str | None) -> int | None:
        return next((i for i in reversed(range(len(self.records))) if self.records[i].name == name), None)

    def next_number(self) -> str:
        """A name for a batch that has none."""
        numbers = map(str, count(1 + sum(each.said is not None for each in self.records)))
        return next(each for each in numbers if self.position(each) is None)

    def before(self, position: int) -> "History":
        return History(self.records[:position], self.rate)

    def with_record(self, record: Record, position: int | None) -> "History":
        """At the end, or in place of the one at that position. The same rows again change nothing, if accepted."""
        records = list(self.records)
        if position is None:
            records.append(record)
        elif not _is_same(records[position], record):
            records[position] = record
        return History(records, self.rate).thinned()

    def accepted(self) -> "History":
        records = list(self.records)
        alarms = [i for i in self.episode if records[i].status == "alarm"]
        for i in alarms:
            records[i] = replace(records[i], status="accepted")
        for statistic, earlier, is_lasting, _ in records[alarms[-1]].began if alarms else ():
            # One period alone may be a holiday. The next will tell.
            if is_lasting:
                start = max(0, alarms[-1] - earlier)
                records[start] = replace(records[start], restarts=(*records[start].restarts, statistic))
        return History(records, self.rate)

    def thinned(self) -> "History":
        """Without what old periods no longer need, so that each night's work stays the same."""
        oldest = self.episode.start - max(_SHOWN, self._window_length)
        left = {True: RECENT, False: RECENT}
        records = list(self.records)
        for i, record in reversed(list(enumerate(records))):
            if record.counts and record.numbers is not None and record.counts.rows < FEWEST_ROWS:
                # Any statistic of a row or two, but their number, would describe them.
                numbers = record.numbers.copy()
                numbers[VALUE, ROWS + 1 :] = np.nan
                records[i] = record = replace(record, numbers=numbers)
            if record.counts is not None:
                is_normal = record.status in NORMAL
                if left[is_normal] and record.counts.rows >= FEWEST_COUNTED_ROWS:
                    left[is_normal] -= 1
                else:
                    records[i] = replace(record, counts=None)
            if i < oldest and record.numbers is not None:
                records[i] = replace(record, numbers=None, counts=None, began=(), restarts=())
        return History(records, self.rate)

    @cached_property
    def _is_in_order(self) -> bool:
        return in_order([each.period for each in self.window])

    @property
    def _window_length(self) -> int:
        for_rate = min(_LONGEST_WINDOW, math.ceil(2 / self.rate))
        return max(for_rate, _WINDOW_OF_HOURS if self.every == "hour" else _WINDOW)


def _is_same(recorded: Record, again: Record) -> bool:
    if recorded.status != "accepted" or recorded.numbers is None or again.numbers is None:
        return False
    return np.array_equal(recorded.numbers[MEASURED], again.numbers[MEASURED], equal_nan=True)
