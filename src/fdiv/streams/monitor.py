"""Many batches, each against what the periods before it predict."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.arrays import Seed
from fdiv._core.checks import check_type, generator
from fdiv._core.notices import InputError
from fdiv.profiles.profile import Profile
from fdiv.samples.comparison import Comparison
from fdiv.streams import state
from fdiv.streams.check import Band, BatchCheck
from fdiv.streams.gauges import Gauges
from fdiv.streams.history import NORMAL, History, Record
from fdiv.streams.judging.limits import periods_needed
from fdiv.streams.measuring.batches import NAME, Batch, read_batch
from fdiv.streams.measuring.pieces import FEWEST_PERIODS, by_calendar, by_rows
from fdiv.streams.measuring.reference import read_reference
from fdiv.streams.measuring.timing import cadence_of
from fdiv.streams.start import first_history
from fdiv.streams.state import State
from fdiv.streams.verdict import Judge
from fdiv.tables.design.reading import Declared
from fdiv.tables.period import Period, period_of
from fdiv.tables.values.table import Table

Folder = str | os.PathLike[str]

# One table is cut into at least so many periods if it can be, for a steady spread.
_ENOUGH_PERIODS = 12
# Batches within this factor in size share their periods.
_SIZE_STEP = 1.25


class Monitor:
    """Checks each batch against what the periods before it predict: their level, trend and season.

    The limit is a rank among the past periods' own errors. If a batch is like one more period, it exceeds that with
    about the stated chance.

    Args:
        reference: A list of batches, which are its periods in order; or one table or `Profile`, which is cut into
            periods like the batches. A table or a batch is anything that `fdiv.compare` takes.
        groups: The column whose rows belong together. One table with no time is cut between them.
        time: The column that dates or orders the rows, or True if they are in order. By default it is worked out.
        periods: A `Period` for each of the reference's batches. By default they are worked out from the dates.
        false_alarm_rate: The share of ordinary batches that may raise an alarm. Showing 5% takes 19 periods.
        rng: Seeds the random choices.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = np.random.default_rng(0).normal(size=(22, 100, 2))
        >>> monitor = fdiv.Monitor(list(weeks[:20]))
        >>> monitor.check(weeks[20]).alarm, monitor.check(weeks[20] + [0, 1]).alarm
        (False, True)
        >>> [monitor.update(weeks[i] + [0, 1], name).since for i, name in ((20, "W21"), (21, "W22"))]
        ['W21', 'W21']
    """

    # The folder whose lock it holds.
    _held: Path | None = None

    def __init__(
        self,
        reference: Any,
        *,
        groups: Any = None,
        time: Any = None,
        periods: Iterable[Period] | None = None,
        false_alarm_rate: float = 0.05,
        rng: Seed = None,
    ) -> None:
        if not (isinstance(false_alarm_rate, float | np.floating) and 0 < false_alarm_rate < 1):
            raise InputError(f"The false-alarm rate must lie between 0 and 1, such as 0.05; got {false_alarm_rate!r}.")
        if not all(each is None or isinstance(each, str | int) for each in (groups, time)):
            raise InputError("A monitor's groups and time must name columns, since every batch needs its own values.")
        rate, seed = float(false_alarm_rate), int(generator(rng).integers(2**63))
        if periods is None and isinstance(reference, list) and reference and all(map(period_of, reference)):
            periods = [each.period for each in reference]
        found = read_reference(reference, Declared(groups, time), _checked(periods), seed)
        gauges = Gauges(found.watch)
        history = None if found.is_cut else first_history(gauges, found.pieces, rate)
        pieces = found.pieces if found.is_cut else []
        self._start(State(gauges, history, pieces, found.notices, rate, groups, time, seed), found.sample)

    def check(self, batch: Any, *, period: Period | None = None) -> BatchCheck:
        """Judge a batch, and change nothing. One that cannot be compared raises an alarm rather than an error.

        Args:
            period: Its place in the calendar. By default its dates tell. With one, an empty batch is a missing period.
        """
        return self._judge(batch, None, period)[0]

    def update(self, batch: Any, name: Any = None, *, period: Period | None = None) -> BatchCheck:
        """Check a batch, and record it. Unless it raises an alarm or is unfinished, later ones are forecast from it.

        Args:
            name: By default its period's, or else its number. It replaces any recorded batch of that name.
            period: As for `check`.
        """
        check, record, history = self._judge(batch, None if name is None else str(name), period, is_recorded=True)
        record = replace(record, said=state.said_of(check, self._state.gauges.watch.layout.kinds))
        history = history.with_record(record, history.position(record.name))
        self._start(replace(self._state, history=history, pieces=[]), self._sample)
        return check

    def accept(self) -> None:
        """Make what is alarming now the new normal. If that is one period, the old normal may also return."""
        if self._state.history is not None:
            self._start(replace(self._state, history=self._state.history.accepted()), self._sample)

    @property
    def history(self) -> dict[str, BatchCheck]:
        """Each recorded batch's check, by its name and in order. They have no `comparison`, since no rows are kept."""
        gauges = self._state.gauges
        return {str(each.name): state.check_of(each, gauges.bands(each.numbers)) for each in self._records if each.said}

    @property
    def settings(self) -> dict[str, Any]:
        """Values of your own that JSON can hold, to be saved with it. The command keeps its options here."""
        return dict(self._state.settings)

    @settings.setter
    def settings(self, values: Mapping[str, Any]) -> None:
        self._start(replace(self._state, settings=dict(values)), self._sample)

    @property
    def profile(self) -> Profile:
        """Of the reference, or of a sample of it. A batch may be a profile that was made `like` this one."""
        return self._state.gauges.watch.profile

    def series(self, statistic: str) -> dict[str, Band]:
        """One statistic and its band in each period, by name: those of the reference, and then the recorded ones.

        Args:
            statistic: As an `Alarm` names it, or "rows".
        """
        gauges = self._state.gauges
        measured = {str(each.name): gauges.bands(each.numbers) for each in self._records}
        return {name: bands.of(statistic) for name, bands in measured.items() if bands}

    def save(self, folder: Folder, *, overwrite: bool = True) -> None:
        """Write its state into a folder, whole or not at all. That holds no row, id or rare text.

        Args:
            overwrite: If False, a folder that has a state by then is refused.
        """
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        with nullcontext() if self._held == path.resolve() else state.locked(path):
            if not overwrite and self.is_saved(path):
                raise InputError(
                    f"{path} holds a state already. If another run has just started it, run this one again."
                )
            state.write(path, self._state)

    @classmethod
    def load(cls, folder: Folder) -> "Monitor":
        """Read what `save` wrote. Nothing in it is run."""
        monitor = cls.__new__(cls)
        monitor._start(state.read(Path(folder)), None)
        return monitor

    @staticmethod
    def is_saved(folder: Folder) -> bool:
        """Whether a folder holds a monitor's state."""
        return (Path(folder) / state.FILE).is_file()

    @classmethod
    @contextmanager
    def opened(cls, folder: Folder) -> Iterator["Monitor"]:
        """Load it, and save it if the block ends well. Another run waits meanwhile, so that neither's work is lost."""
        path = Path(folder)
        state.check_exists(path)
        with state.locked(path):
            monitor = cls.load(path)
            monitor._held = path.resolve()
            try:
                yield monitor
                monitor.save(path)
            finally:
                monitor._held = None

    def report(self, path: str | os.PathLike[str], checks: Mapping[str, BatchCheck] | Sequence[BatchCheck]) -> None:
        """Write one HTML page, with episodes on a timeline and the statistic behind each against its band.

        Args:
            checks: In order, in a list or by name. Its `history` is such.
        """
        from fdiv.report.monitoring.checking import write_checks

        write_checks(self, path, checks, self._state.rate)

    def _start(self, own: State, sample: Table | None) -> None:
        self._state = own
        self._sample = sample
        self._judges: dict[object, Judge] = {}

    @property
    def _records(self) -> Sequence[Record]:
        return self._state.history.records if self._state.history else []

    def _judge(
        self, data: Any, name: str | None, period: Period | None, *, is_recorded: bool = False
    ) -> tuple[BatchCheck, Record, History]:
        period = period_of(data) if period is None else period
        if period is not None:
            check_type("period", period, Period, "a Period")
        batch, error = self._read(data)
        judge = self._judge_for(batch, period)
        history = judge.history
        period = _period_in(history, batch, period)
        if name is None and period:
            name = period.name
        elif name is None and is_recorded:
            name = history.next_number()
        position = history.position(name)
        judge = self._judge_before(judge, position)

        if batch is None or not (batch.counts.rows or (period and judge.knows_rows)):
            return *judge.refusal(error or f"{NAME} has no rows.", name, period), history
        check, record = judge.verdict(batch, name, period)
        if is_recorded and position is None:
            check = replace(check, warnings=(*check.warnings, *judge.of_timing(period)))
        if batch.counts.rows and not check.error:
            check = replace(check, _compare=partial(_compare, self._state, self._sample, batch))
        return check, record, history

    def _read(self, data: Any) -> tuple[Batch | None, str | None]:
        """The batch, or else why there is none. A feed gives its error in place of a batch that it cannot read."""
        if isinstance(data, InputError):
            return None, str(data)
        try:
            return read_batch(self._state.gauges.watch, data, self._state.seed), None
        except InputError as error:
            return None, str(error)

    def _judge_for(self, batch: Batch | None, period: Period | None) -> Judge:
        """One table is cut into periods like the batch: by the calendar if it can be, and else by the batch's size."""
        own = self._state
        if own.history is not None:
            return self._judges.setdefault(None, Judge(own.gauges, own.history, own.notices))

        every = period.every if period else None
        if every is None and batch and (finest := own.pieces[0].period):
            every = cadence_of(batch.span, finest.every)
        if every and every not in self._judges and (pieces := by_calendar(own.pieces, every)):
            self._judges[every] = Judge(own.gauges, first_history(own.gauges, pieces, own.rate), own.notices)
        if every in self._judges:
            return self._judges[every]

        rows = batch.counts.rows if batch and batch.counts.rows else sum(each.counts.rows for each in own.pieces)
        size = int(_SIZE_STEP ** np.floor(np.log(rows) / np.log(_SIZE_STEP)))
        if size not in self._judges:
            pieces = by_rows(own.pieces, size, max(periods_needed(own.rate), _ENOUGH_PERIODS))
            history = first_history(own.gauges, pieces, own.rate, are_arbitrary=True)
            self._judges[size] = Judge(own.gauges, history, own.notices)
        return self._judges[size]

    def _judge_before(self, judge: Judge, position: int | None) -> Judge:
        """A period that is run again is judged by those before it, if they are enough."""
        if position is None:
            return judge
        earlier = judge.history.before(position)
        known = sum(each.status in NORMAL and each.numbers is not None for each in earlier.records)
        is_of_reference = judge.history.records[position].said is None
        enough = max(FEWEST_PERIODS, periods_needed(earlier.rate) if is_of_reference else 0)
        return replace(judge, history=earlier) if known >= enough else judge


def _period_in(history: History, batch: Batch | None, given: Period | None) -> Period | None:
    """Unless it is given, the batch's dates tell which of the history's kind of period it is."""
    if history.every is None:
        return given
    if given is None:
        return batch.span.period(history.every) if batch and batch.span else None
    if given.every != history.every:
        raise InputError(f"The monitor's periods are {history.every}s, but this one is a {given.every}.")
    return given


def _checked(periods: Iterable[Period] | None) -> list[Period] | None:
    if periods is None:
        return None
    listed = list(periods) if isinstance(periods, Iterable) else [periods]
    for each in listed:
        check_type("Each of the periods", each, Period, "a Period")
    if len({each.every for each in listed}) > 1 or len({each.start for each in listed}) < len(listed):
        raise InputError("periods must all be of one kind, such as days, and each may come only once.")
    return listed


def _compare(own: State, sample: Table | None, batch: Batch) -> Comparison:
    """Over the columns that are monitored. A monitor that was loaded has only the reference's profile."""
    unused = [*own.gauges.watch.markers, *batch.absent]
    declared = Declared(own.groups, own.time)
    roles = {str(own.groups), str(own.time)}
    if roles & set(batch.absent):
        declared = Declared()
    unused = [name for name in unused if name not in roles or name in batch.absent]
    is_counted = sample is None or isinstance(batch.data, Profile)
    reference = own.gauges.watch.profile if is_counted else sample
    assert reference is not None
    tables = [reference.select(ignored=unused), batch.data.select(ignored=[*unused, *batch.extra])]
    return Comparison(tables, declared, _rng=own.seed)
