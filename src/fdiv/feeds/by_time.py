"""Cuts files into the periods of the calendar, by each row's time."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv.feeds import files, splitting
from fdiv.feeds.calendar import Calendar, Plan, Seen
from fdiv.feeds.clock import HOUR, Clock
from fdiv.feeds.dated_names import is_within
from fdiv.feeds.edges import Span, spans_of
from fdiv.feeds.files import Batch, File
from fdiv.feeds.reader import Named, Reader, blank_key
from fdiv.feeds.timing import Moments, Tally, Timing, find_time, named_time
from fdiv.io.options import NoRows
from fdiv.profiles.profile import Profile
from fdiv.tables.period import STEPS, Period
from fdiv.tables.sources import source
from fdiv.tables.values.table import Table

# Rows with no time are a fault if they are over twice as common as in the reference, by so many standard deviations.
_CLEARLY = 3


@dataclass(eq=False)
class Survey:
    """When one file's rows were made."""

    file: File
    tally: Tally
    data: Batch | None = None  # unless it was let go, to spare memory
    timing: Timing | None = None  # None if its name gives its time
    like: Table | None = None  # of a large file, some rows that show how its times are read
    zone: str | None = None
    undated: int = 0  # rows
    first_undated: int = 0

    @cached_property
    def is_local(self) -> bool:
        """Whether its times are a clock's, rather than instants."""
        return self.zone is None and bool(np.isnan(self.tally.offsets).all())


@dataclass
class ByTime:
    reader: Reader
    every: str
    zone: str | None

    def reference(self, given: Sequence[File]) -> list[Batch]:
        surveys = self._surveys(given, is_reference=True)[0]
        self.reader.learn_columns([each.data for each in surveys if each.data is not None])
        undated = sum(each.undated for each in surveys)
        self.reader.memory.undated_share = undated / max(1, undated + sum(int(s.tally.rows.sum()) for s in surveys))
        if undated:
            self.reader.notes.append(f"left out {count(undated, 'row')} with no time")
        clock = self._clock(surveys)
        plan = self._calendar.plan_reference(self._spans(surveys, clock), given[0].name, self.reader.notes)
        return [batch for _, batch in self._cut(surveys, clock, plan, True) if not isinstance(batch, InputError)]

    def batches(self, given: Sequence[File]) -> Iterator[Named]:
        surveys, faults = self._surveys(given, is_reference=False)
        yield from faults
        for each in surveys:
            usual = 2 * self.reader.memory.undated_share * (each.undated + each.tally.rows.sum())
            prefix = f"{each.file.name}: " if len(given) > 1 else ""
            if each.timing and each.undated > usual + _CLEARLY * math.sqrt(usual):
                key = each.timing.columns[0]
                yield f"{prefix}no {key}", blank_key(key, each.undated, each.first_undated, "holds no time")
            elif each.undated:
                self.reader.notes.append(f"left out {count(each.undated, 'row')} of {each.file.name} with no time")

        exports = self._exports(surveys)
        for export in exports:
            clock = self._clock(export)
            name = str(export[0].file.folder or export[0].file.name)
            plan = self._calendar.plan(self._spans(export, clock), name, self.reader.notes)
            yield from plan.faults
            prefix = f"{name}: " if len(exports) > 1 and not self.reader.is_stored else ""
            yield from ((prefix + label, batch) for label, batch in self._cut(export, clock, plan, False))

    @property
    def _calendar(self) -> Calendar:
        memory = self.reader.memory
        memory.calendar = memory.calendar or Calendar(self.every)
        return memory.calendar

    def _surveys(self, given: Sequence[File], is_reference: bool) -> tuple[list[Survey], list[Named]]:
        """A file that cannot be read is a bad batch, and does not stop the others."""
        surveys: list[Survey] = []
        errors: list[tuple[File, InputError, Timing | None]] = []
        cells = 0
        for file in given:
            try:
                surveys.append(self._survey(file))
            except InputError as error:
                errors.append((file, error, self.reader.memory.timing))
                continue
            data = surveys[-1].data
            cells += math.prod(data.shape) if isinstance(data, Table) else 0
            can_be_read_again = file.path is not None and (file.path.is_file() or file.path.is_dir())
            if cells > source.MOST_HELD_CELLS and isinstance(data, Table) and can_be_read_again and not is_reference:
                surveys[-1].data = None

        faults: list[Named] = []
        for file, fault, timing in errors:
            try:
                if timing == self.reader.memory.timing or not (file.path and file.path.is_file()):
                    raise fault
                # A later file may have shown whether the day or the month comes first.
                surveys.append(self._survey(file))
            except InputError as error:
                if is_reference:
                    raise
                faults.append((file.name, error))
        return surveys, faults

    def _survey(self, file: File) -> Survey:
        try:
            data = self.reader.open(file)
        except NoRows as error:
            return self._by_name(file, None, error)
        if isinstance(data, Profile):
            return self._by_name(file, data, InputError(f"{file.name} is a profile, so its name must give its date."))

        columns = self.reader.time_columns or find_time(splitting.spread_rows(data), self.every)
        if not columns:
            remedy = f"{option('every')} needs {option('time', ...)}, or files that are named as 2024-01-31.csv"
            return self._by_name(file, data, InputError(f"No column of {file.name} holds dates. {remedy}."))
        own = tuple(named_time(data.head, name) for name in columns)
        like = splitting.spread_rows(data, own).select(own)
        known = self.reader.memory.timing
        timing = Timing(own, like.columns[0].date_order or (known.date_order if known else None))

        def look(batch: Table) -> tuple[Tally, Integers]:
            moments = timing.read(batch)
            return Tally.of(moments), batch.file_rows(np.flatnonzero(np.isnan(moments.seconds)))

        survey = Survey(file, Tally.of(Moments(np.empty(0))), data, timing, zone=timing.read(like).zone)
        survey.like = None if isinstance(data, Table) else like
        for tally, undated in splitting.each_batch(data, like, look):
            survey.tally += tally
            survey.first_undated = survey.first_undated if survey.undated or not len(undated) else int(undated[0])
            survey.undated += len(undated)
        if not len(survey.tally.rows):
            raise InputError(f"{file.name}: column {own[0]!r} has no time in any row.")
        self.reader.memory.timing = timing
        return survey

    def _by_name(self, file: File, data: Batch | None, otherwise: InputError) -> Survey:
        dated = file.dated
        if dated is None or not is_within(dated.every, self.every):
            raise otherwise
        named = Period(dated.start, dated.every)
        first, last = np.array([[_seconds(named.start)], [_seconds(named.end) - 1]])
        return Survey(file, Tally(first, last, np.full(1, np.nan), np.array([len(data or ())])), data)

    def _exports(self, surveys: Sequence[Survey]) -> list[list[Survey]]:
        """The files of a folder are one export, as are files that follow one another. Any other stands alone."""
        by_folder: dict[object, list[Survey]] = {}
        for each in surveys:
            by_folder.setdefault(each.file.folder or each, []).append(each)
        exports: list[list[Survey]] = []
        for group in sorted(by_folder.values(), key=lambda group: _reach(group)[0]):
            if exports and self._follows(exports[-1], group):
                exports[-1] += group
            else:
                exports.append(group)
        return exports

    def _follows(self, earlier: Sequence[Survey], later: Sequence[Survey]) -> bool:
        """Files further apart than they are long were picked out, and nothing is missing between them."""
        times = np.array([*_reach(earlier), *_reach(later)])
        first, end, start, last = STEPS[self.every].numbers(times)
        return bool(times[1] < times[2] and start - end - 1 <= (end - first + 1) + (last - start + 1))

    def _clock(self, surveys: Sequence[Survey]) -> Clock:
        if zone := self.zone or next((each.zone for each in surveys if each.zone), None):
            return Clock.of_zone(zone, *_reach(surveys))
        tally = splitting.total(each.tally for each in surveys)
        is_written = ~np.isnan(tally.offsets)
        if not is_written.any():
            return Clock.fixed(0)
        instants, offsets, rows = tally.first[is_written], tally.offsets[is_written], tally.rows[is_written]
        memory = self.reader.memory
        before = memory.last_offset
        if before is None or before[0] < instants[-1]:
            memory.last_offset = float(instants[-1]), float(offsets[-1])
        if before and before[0] < instants[0]:
            # Clocks may have changed between two exports.
            instants, offsets, rows = np.append(before[0], instants), np.append(before[1], offsets), np.append(0, rows)
        return Clock.of_written(instants, offsets, rows)

    def _spans(self, surveys: Sequence[Survey], clock: Clock) -> dict[int, Span]:
        return spans_of(splitting.total(_on_clock(each, clock) for each in surveys), self.every)

    def _cut(self, surveys: Sequence[Survey], clock: Clock, plan: Plan, is_reference: bool) -> Iterator[Named]:
        """A file is cut when its first period comes, and let go after its last."""
        calendar = self._calendar
        brings_news = calendar.brings_news(plan.periods)
        waiting = sorted(surveys, key=lambda each: -_on_clock(each, clock).first[0])
        parts: dict[int, list[Callable[[], Batch]]] = {}
        unchanged = 0
        for number, period in plan.periods.items():
            while waiting and self._number(_on_clock(waiting[-1], clock).first[0]) <= max([number, *plan.moved]):
                for own, part in self._split(waiting.pop(), clock).items():
                    if (home := plan.moved.get(own, own)) in plan.periods:
                        parts.setdefault(home, []).append(part)
            hours = (clock.instant(_seconds(period.end)) - clock.instant(_seconds(period.start))) / HOUR
            if not hours and number not in parts:
                # The clocks have skipped it.
                continue
            period = replace(period, hours=hours)
            found = [part() for part in parts.pop(number, [])]
            batch = self.reader.batch(found, period, (), is_reference) if found else files.empty(period)
            digest = None if isinstance(batch, InputError) else files.digest(batch)
            if calendar.is_passed_over(number, digest, brings_news):
                unchanged += 1
                continue
            runs_on = number + 1 in plan.moved
            calendar.seen[number] = Seen(plan.spans.get(number, Span(0)), period.covered, digest, runs_on)
            yield period.name, batch
        self.reader.note_unchanged(unchanged)

    def _number(self, local: float) -> int:
        return int(STEPS[self.every].numbers(np.array(local)))

    def _split(self, survey: Survey, clock: Clock) -> Mapping[int, Callable[[], Batch]]:
        if not survey.tally.rows.any():
            return {}
        data = self.reader.open(survey.file) if survey.data is None else survey.data
        survey.data = None
        timing = survey.timing
        if timing is None or isinstance(data, Profile):
            return {self._number(survey.tally.first[0]): lambda: data}

        def label(batch: Table) -> Integers:
            seconds = timing.read(batch).seconds
            known = np.nan_to_num(seconds)
            numbers = STEPS[self.every].numbers(known if survey.is_local else clock.local(known))
            return np.where(np.isnan(seconds), splitting.NO_PART, numbers)

        return splitting.split(data, survey.like or data.head, label)


def _seconds(local: datetime) -> float:
    return (local - datetime(1970, 1, 1)).total_seconds()


def _reach(surveys: Sequence[Survey]) -> tuple[float, float]:
    return min(each.tally.first.min() for each in surveys), max(each.tally.last.max() for each in surveys)


def _on_clock(survey: Survey, clock: Clock) -> Tally:
    tally = survey.tally
    return tally if survey.is_local else replace(tally, first=clock.local(tally.first), last=clock.local(tally.last))
