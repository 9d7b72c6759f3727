"""The public readers of a monitor's reference and batches."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fdiv._core.checks import check_choice, check_count
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv.feeds import files
from fdiv.feeds.by_name import ByName
from fdiv.feeds.by_time import ByTime
from fdiv.feeds.calendar import Seen, check_batch_count
from fdiv.feeds.clock import zone_named
from fdiv.feeds.edges import Span
from fdiv.feeds.files import File
from fdiv.feeds.memory import Memory
from fdiv.feeds.reader import Reader, together
from fdiv.feeds.timing import Timing, date_parts
from fdiv.io.reading import Reading
from fdiv.profiles.profile import Profile
from fdiv.tables.period import STEPS, Period

# A reference of fewer whole periods is taken whole, since they say too little of how periods vary.
_FEWEST_PERIODS = 4


class Feed:
    """Cuts a reference and the data that follow it into batches, each in the light of those before.

    Each file is a batch, unless `batch`, `rows` or `every` cuts it. A batch that has a place in the calendar carries it
    as its `period`, and a period with no rows comes as an empty batch.

    Args:
        reading: How to read the files.
        batch: Each value of this column is a batch.
        rows: Every so many rows are a batch.
        every: Each "hour", "day", "week", "fortnight", "month", "quarter" or "year" is a batch.
        time: The column that orders the rows, or "index" for an unnamed one. With `every`, None works it out.
        zone: Cut periods in this time zone, such as "Asia/Tokyo", rather than in the data's own.
        memory: An earlier feed's `memory`, to go on where it stopped; or {} for the first of such a series.

    Examples:
        >>> import pandas as pd, fdiv
        >>> when = pd.date_range("2024-03-24", "2024-04-01", freq="h", tz="Europe/Paris", inclusive="left")
        >>> rows = pd.DataFrame({"wind": range(len(when))}, index=when)
        >>> feed = fdiv.io.Feed(every="day")
        >>> len(feed.reference(rows[:"2024-03-30"]))
        7
        >>> [(name, batch.period.hours) for name, batch in feed.batches([rows["2024-03-31":]])]
        [('2024-03-31', 23.0)]
    """

    def __init__(
        self,
        reading: Reading | None = None,
        *,
        batch: str | None = None,
        rows: int | None = None,
        every: str | None = None,
        time: str | None = None,
        zone: str | None = None,
        memory: Mapping[str, Any] | None = None,
    ) -> None:
        if len([way for way in (batch, rows, every) if way]) > 1:
            raise InputError(f"Give only one of {option('batch')}, {option('rows')} and {option('every')}.")
        if rows is not None:
            check_count("rows", rows)
        if every is not None:
            check_choice("every", every, STEPS)
        if zone is not None:
            zone_named(zone)
            if not every:
                raise InputError(f"{option('zone')} says where periods start, so it needs {option('every', ...)}.")
        needs_time = bool(every or (rows and time is not None))
        known = Memory.from_dict(memory or {})
        self._reader = Reader(reading or Reading(), time, needs_time, known, is_stored=memory is not None)
        self._batch, self._rows, self._every, self._zone = batch, rows, every, zone
        self._time = None if needs_time else time

    @property
    def time(self) -> str | None:
        """The column of the reference that holds the time, for `Monitor`."""
        return self._time

    @property
    def is_stored(self) -> bool:
        """Whether it was given a `memory`, and so is one of a series."""
        return self._reader.is_stored

    @property
    def notes(self) -> list[str]:
        """What has been left out of the batches so far, and why."""
        return list(self._reader.notes)

    @property
    def memory(self) -> dict[str, Any]:
        """What it has learnt, as values that JSON can hold. No row is among them."""
        return self._reader.memory.to_dict()

    def reference(self, source: Any) -> Any:
        """A `Monitor`'s reference, from a path or a frame: its periods if there are enough, or else one table."""
        given = files.files_in([source])
        is_profile = isinstance(source, Profile) or (len(given) == 1 and _is_saved(given[0]))
        parts = (ByName(self._reader, None, None) if is_profile else self._cutter(given)).reference(given)
        filled = [part for part in parts if len(part)]
        if not filled:
            raise InputError(f"{given[0].folder or given[0].name} has no rows.")
        times = self._reader.time_columns
        if self._reader.needs_time and len(times) == 1 and filled[0].head.matching(times[0]):
            self._time = times[0]
        notes = (*filled[0].notes, *self._reader.notes)
        self._reader.notes.clear()
        whole = [part for part in filled if part.period is None or part.period.is_whole]
        if len(whole) >= _FEWEST_PERIODS and not self._rows:
            return [files.described(part, notes=notes) if part is filled[0] else part for part in parts]
        name = str(given[0].folder or given[0].name)
        return files.described(together(filled, name), notes=notes, period=None)

    def batches(self, sources: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        """Each batch's name and rows, from paths or frames. A batch that cannot be read comes as its error."""
        given = files.files_in(sources if isinstance(sources, list | tuple) else [sources])
        return self._cutter(given).batches(given)

    def place(self, name: str, period: Period) -> tuple[str, list[Period]]:
        """The name of a file whose `period` a monitor has told from its dates, and the periods missing before it.

        A name such as today.csv gives way to the period's, so that a period which is run again replaces itself.
        """
        memory = self._reader.memory
        if memory.calendar and memory.calendar.every != period.every:
            return name, []
        last = max(memory.calendar.seen) if memory.calendar else memory.last_placed
        numbers = range(0) if last is None else range(last + 1, period.number)
        check_batch_count("The time since the last run", numbers.start, numbers.stop, period.every)
        missing = [Period.numbered(number, period.every) for number in numbers]
        fills_gap = period.number in memory.gaps
        memory.gaps += numbers
        memory.last_placed = period.number if last is None else max(last, period.number)
        if memory.calendar:
            memory.calendar.seen.setdefault(period.number, Seen(Span(1)))
        is_reused = any(re.fullmatch(rf"{re.escape(each)}( \(\d+\))?", name) for each in memory.reused)
        return period.name if is_reused or fills_gap or memory.calendar else name, missing

    def _cutter(self, given: Sequence[File]) -> ByName | ByTime:
        if self._every:
            return ByTime(self._reader, self._every, self._zone)
        memory = self._reader.memory
        parts = date_parts(given[0].partitions)
        fits = memory.calendar is None or memory.calendar.every == (parts and parts[-1].lower())
        if parts and fits and all(file.partitions for file in given) and not (self._batch or self._rows):
            # Folders such as year=2024/month=1/day=31 are one batch each, rather than one for the year.
            memory.timing = Timing(parts)
            return ByTime(self._reader, parts[-1].lower(), None)
        return ByName(self._reader, self._batch, self._rows)


def _is_saved(file: File) -> bool:
    return file.path is not None and Profile.is_saved(file.path)


def read_reference(
    path: Any,
    reading: Reading | None = None,
    *,
    batch: str | None = None,
    rows: int | None = None,
    every: str | None = None,
    time: str | None = None,
) -> Any:
    """A `Monitor`'s reference: its periods, if it can be cut as `read_batches` cuts the batches, or else one table.

    Examples:
        >>> import pathlib, fdiv
        >>> _ = pathlib.Path("past.csv").write_text("day,n\\n" + "".join(f"d{i // 2},{i % 3}\\n" for i in range(8)))
        >>> len(fdiv.io.read_reference("past.csv", batch="day"))
        4
    """
    return Feed(reading, batch=batch, rows=rows, every=every, time=time).reference(path)


def read_batches(
    paths: Sequence[str | os.PathLike[str] | Any],
    reading: Reading | None = None,
    *,
    batch: str | None = None,
    rows: int | None = None,
    every: str | None = None,
    time: str | None = None,
) -> Iterator[tuple[str, Any]]:
    """The `batches` of a `Feed` that has read no reference, and so knows less of how periods start and end.

    Examples:
        >>> import pathlib, fdiv
        >>> _ = pathlib.Path("new.csv").write_text("n\\n4\\n7\\n5\\n6\\n")
        >>> [name for name, table in fdiv.io.read_batches(["new.csv"], rows=2)]
        ['rows 1 to 2', 'rows 3 to 4']
    """
    return Feed(reading, batch=batch, rows=rows, every=every, time=time).batches(paths)
