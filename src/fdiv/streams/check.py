"""The result of checking one batch."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice, notice_fields
from fdiv.tables.period import Period

if TYPE_CHECKING:
    from fdiv.samples.comparison import Comparison


class Band(NamedTuple):
    """One statistic of one period.

    Attributes:
        value: What it was. It is NaN if the period had too few rows for it.
        expected: What the periods before predicted.
        low, high: Between these, it raises no alarm by itself.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = list(np.random.default_rng(0).normal(size=(20, 100, 2)))
        >>> band = fdiv.Monitor(weeks).check(weeks[0][:20]).band("rows")
        >>> band.value, round(band.expected), band.value < band.low
        (20.0, 100, True)
    """

    value: float
    expected: float
    low: float
    high: float


@dataclass(frozen=True)
class Alarm:
    """One thing that is wrong with a batch.

    Attributes:
        column: Its name, or None if it is about the rows as a whole.
        statistic: The name of what was measured, for `BatchCheck.band` and `Monitor.series`.
        sentence: What happened, how large and where.
        js: Between the recent normal periods and the batch, in that column or pair. A count of rows has None.
        score: How odd it is, to be held against the check's `limit`.
        value, expected, low, high: As in a `Band`. If evidence added up over batches, the value may lie inside.
        since: The name of the batch in which it began. That may be this one.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = list(np.random.default_rng(0).normal(size=(20, 100, 2)))
        >>> fdiv.Monitor(weeks).check(weeks[0][:20]).findings[0].sentence
        '20 rows, where about 100 were expected'
    """

    column: str | int | None
    statistic: str
    sentence: str
    js: float | None
    score: float
    value: float
    expected: float
    low: float
    high: float
    since: str | None


class Bands(NamedTuple):
    positions: Mapping[str, int]  # of each statistic
    numbers: Floats  # the four of a band, by the statistics
    shown: Callable[[int, Floats], Floats]  # puts a statistic's in its column's unit

    def of(self, statistic: str) -> Band:
        if statistic not in self.positions:
            raise InputError(f"The monitor has no statistic {statistic!r}. Take one from a check's findings.")
        position = self.positions[statistic]
        value, expected, *ends = self.shown(position, self.numbers[:, position].astype(float)).tolist()
        return Band(value, expected, *sorted(ends))


@dataclass(frozen=True, repr=False)
class BatchCheck:
    """What `Monitor.check` or `Monitor.update` found.

    Attributes:
        value: How far the batch's oddest statistic lies from its forecast, in standard deviations of past errors.
            Evidence that has added up over batches is put on that scale. It is infinite if there is an `error`.
        limit: What past periods exceed only at the false-alarm rate.
        false_alarm_rate: The rate that the limit holds. It is above the one asked for if there are too few periods.
        summary: What changed, in words.
        columns: Each column's own value, the largest first.
        error: Why the batch, or one of its columns, could not be compared; or None.
        warnings: A `Notice` for each doubt.
        name: The one that it was given, or else its period's. A recorded batch with neither has its number.
        period: Its place in the calendar, if that is known.
        rows: How many it has.
        findings: An `Alarm` for each thing that is wrong: the columns, the oddest first, and then relations.
        since: The name of the batch in which the first of those began, or None if there is no alarm.
        accepted: Whether `Monitor.accept` has since made it normal. That shows in `Monitor.history`.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = list(np.random.default_rng(0).normal(size=(20, 100, 2)))
        >>> fdiv.Monitor(weeks).check(np.empty((0, 2))).error
        'The batch has no rows.'
    """

    value: float
    limit: float
    false_alarm_rate: float
    summary: str
    columns: dict[str | int, float]
    error: str | None
    warnings: tuple[Notice, ...]
    _: KW_ONLY
    name: str | None = None
    period: Period | None = None
    rows: int = 0
    findings: tuple[Alarm, ...] = ()
    since: str | None = None
    accepted: bool = False
    _bands: Bands | None = field(default=None, compare=False)
    _compare: "Callable[[], Comparison] | None" = field(default=None, compare=False)

    @property
    def alarm(self) -> bool:
        return self.value > self.limit

    @cached_property
    def comparison(self) -> "Comparison":
        """Of the reference with the batch. It is made when it is first asked for."""
        if self._compare is None:
            raise InputError(self.error or "The batch has no rows, or they were not kept. Check it again for them.")
        return self._compare()

    def band(self, statistic: str) -> Band | None:
        """Any statistic that an `Alarm` of its monitor names, or "rows". None if the batch was not measured."""
        return None if self._bands is None else self._bands.of(statistic)

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as plain values."""
        keys = ("name", "rows", "value", "limit", "alarm", "false_alarm_rate", "summary", "error", "since", "accepted")
        columns = {str(name): value for name, value in self.columns.items()}
        found = {key: getattr(self, key) for key in keys} | {"columns": columns}
        return found | {"findings": list(map(asdict, self.findings))} | notice_fields(self.warnings)

    def __repr__(self) -> str:
        verdict = "alarm" if self.alarm else "ok"
        headline = f"BatchCheck({verdict}, {self.value:.3g} against {self.limit:.3g}: {self.summary})"
        return "\n".join([headline, *(f"  Warning: {sentence}" for sentence in self.warnings)])
