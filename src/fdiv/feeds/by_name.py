"""Batches that have names of their own: whole files, or the parts of them that a column or a count marks."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv.feeds import files, splitting
from fdiv.feeds.calendar import MOST_BATCHES, BadBatch, Calendar, Seen, TooManyBatches, check_batch_count, too_many
from fdiv.feeds.dated_names import Dated, date_in, periods_named
from fdiv.feeds.edges import Span
from fdiv.feeds.files import Batch, File
from fdiv.feeds.reader import Named, Reader, blank_key
from fdiv.feeds.timing import named_time
from fdiv.io.options import NoRows
from fdiv.profiles.profile import Profile
from fdiv.tables.design.roles import roles_of
from fdiv.tables.period import Period
from fdiv.tables.sources.source import Source
from fdiv.tables.values.table import Table


class Part(NamedTuple):
    name: str
    rows: Callable[[], Batch]
    dated: Dated | None = None
    key: str | None = None  # the column that has marked it


@dataclass
class ByName:
    reader: Reader
    column: str | None
    rows: int | None

    def reference(self, given: Sequence[File]) -> list[Batch]:
        """Its files, or the parts that a column marks in those that have it."""
        parts = []
        opened = []
        for file in given:
            try:
                opened.append(data := self.reader.open(file, self._key(file)))
            except NoRows:
                if not file.dated or len(given) == 1:
                    raise
                continue
            if (key := self._key(file)) and not isinstance(data, Profile) and data.matching(key):
                own, blank = _by_column(data, key, "")
                if blank:
                    raise InputError(f"{file.name}: {blank} Fill it in.")
                parts += own
            else:
                parts.append(Part(file.name, partial(_same, data), file.dated))
        if not parts:
            raise InputError(f"{given[0].folder} has no rows.")
        self.reader.learn_columns(opened)
        batches = self._in_calendar(parts, is_reference=True)
        return [batch for _, batch in batches if not isinstance(batch, InputError)]

    def batches(self, given: Sequence[File]) -> Iterator[Named]:
        """One file at a time. A file that cannot be read is a bad batch, and does not stop the others."""
        if not (self.rows or any(map(self._key, given))):
            yield from self._in_calendar(list(map(self._whole, given)), is_reference=False)
            return
        for file in given:
            key = self._key(file)
            if not (key or self.rows):
                yield from self._in_calendar([self._whole(file)], is_reference=False)
                continue
            prefix = f"{file.name}: " if len(given) > 1 else ""
            try:
                data = self.reader.open(file, key)
                if isinstance(data, Profile):
                    raise InputError(f"{file.name} is a profile, which has no rows to cut into batches.")
                if self.rows and self.reader.is_stored:
                    prefix = f"{self._lasting_name(file, data)}: "
                parts, blank = _by_column(data, key, prefix) if key else self._by_count(data, self.rows or 1, prefix)
            except TooManyBatches:
                raise
            except InputError as error:
                yield file.name, error
                continue
            if blank:
                yield f"{prefix}no {key or self.reader.time}", blank
            yield from self._in_calendar(parts, is_reference=False)

    def _key(self, file: File) -> str | None:
        """Unless told otherwise, each partition of a folder is a batch."""
        return self.column or (None if self.rows else next(iter(file.partitions), None))

    def _whole(self, file: File) -> Part:
        return Part(file.name, partial(self.reader.open, file), file.dated)

    def _lasting_name(self, file: File | Part, data: Batch) -> str:
        """A name with no digit, such as today.csv, says nothing of when. Each new file that has it gets a number."""
        if not self.reader.is_stored or re.search(r"\d", re.split(r"[/\\]", file.name)[-1]):
            return file.name
        digest = files.digest(data.head) if not isinstance(data, Profile) else None
        number, last_digest = self.reader.memory.reused.get(file.name, (0, None))
        number += digest is None or digest != last_digest
        self.reader.memory.reused[file.name] = number, digest
        return file.name if number == 1 else f"{file.name} ({number})"

    def _by_count(self, data: Table | Source, rows: int, prefix: str) -> tuple[list[Part], InputError | None]:
        places: Integers = np.arange(0)
        blank = None
        if self.reader.time is not None:
            places, blank = _places_in_time(data, named_time(data.head, self.reader.time))
        size = int(np.count_nonzero(places >= 0)) if len(places) else len(data)
        if size > rows * MOST_BATCHES:
            raise too_many(data.name, f"of {count(rows, 'row')}")

        def label(batch: Table) -> Integers:
            own = np.asarray(batch.positions) if isinstance(data, Source) else np.arange(len(batch))
            own = places[own] if len(places) else own
            return np.where(own < 0, splitting.NO_PART, own // rows)

        found = splitting.split(data, Table(data.name, []), label)
        names = {each: f"{prefix}rows {each * rows + 1} to {min((each + 1) * rows, size)}" for each in found}
        return [Part(names[each], part) for each, part in found.items()], blank

    def _in_calendar(self, parts: Sequence[Part], is_reference: bool) -> Iterator[Named]:
        """If the parts' names are dates, they come in the calendar's order, with the periods that have none."""
        memory = self.reader.memory
        dates = [part.dated for part in parts]
        every = memory.calendar.every if memory.calendar else None
        can_be_dated = is_reference or memory.calendar or memory.columns is None
        periods = periods_named(dates, every) if can_be_dated else None
        if periods is None:
            yield from self._undated(parts, is_reference)
            return

        calendar = memory.calendar = memory.calendar or Calendar(periods[0].every)
        by_number = {period.number: part for period, part in zip(periods, parts, strict=True)}
        first, last = min(by_number), max(by_number)
        # Files that are fewer than the gaps between them were picked out, and nothing is missing.
        is_series = calendar.is_resumed or 2 * len(by_number) > last - first
        if is_series:
            check_batch_count(parts[0].name, first, last, calendar.every)
        numbers = [*calendar.missing_before(first, self.reader.notes)]
        numbers += range(first, last + 1) if is_series else sorted(by_number)
        calendar.reference_end = last if is_reference else calendar.reference_end
        brings_news = calendar.brings_news(numbers)
        unchanged = 0
        for number in numbers:
            period = Period.numbered(number, calendar.every)
            if number not in by_number and calendar.is_resumed and number in calendar.seen:
                continue
            part = by_number.get(number)
            name, batch = self._batch(part, period, is_reference) if part else (period.name, files.empty(period))
            digest = None if isinstance(batch, InputError) else files.digest(batch)
            if calendar.is_passed_over(number, digest, brings_news):
                unchanged += 1
                continue
            calendar.seen[number] = Seen(Span(0 if isinstance(batch, InputError) else len(batch)), digest=digest)
            # A period that comes late, or in a file of another name, must replace the one that is stored.
            yield period.name if self.reader.is_stored else name, batch
        self.reader.note_unchanged(unchanged)

    def _undated(self, parts: Sequence[Part], is_reference: bool) -> Iterator[Named]:
        """As with periods, those that came before are passed over if they are the same and others are new."""
        digests = self.reader.memory.digests
        brings_news = any(part.name not in digests for part in parts)
        unchanged = 0
        for part in parts:
            name, batch = self._batch(part, None, is_reference)
            if self.reader.is_stored and not isinstance(batch, InputError) and (digest := files.digest(batch)):
                if brings_news and digests.get(name) == digest:
                    unchanged += 1
                    continue
                digests[name] = digest
            yield name, batch
        self.reader.note_unchanged(unchanged)

    def _batch(self, part: Part, period: Period | None, is_reference: bool) -> Named:
        try:
            rows = part.rows()
        except InputError as error:
            if period and isinstance(error, NoRows):
                return part.name, files.empty(period)
            return part.name, BadBatch.of(error, period)
        is_file = not (is_reference or period or part.key or self.rows)
        name = self._lasting_name(part, rows) if is_file else part.name
        if self.rows and not isinstance(rows, Profile):
            rows = files.described(rows, is_cut_to_size=True)
        return name, self.reader.batch([rows], period, [part.key] if part.key else [], is_reference)


def _same(data: Batch) -> Batch:
    return data


def _by_column(data: Table | Source, key: str, prefix: str) -> tuple[list[Part], InputError | None]:
    """In order of first appearance; and the fault, if some rows have no value."""
    like = splitting.spread_rows(data, [data.column(key).name]).select([data.column(key).name])
    sizes: Counter[str] = Counter()
    blanks, first_blank = 0, 0

    def look(batch: Table) -> tuple[dict[str, int], Integers]:
        blank = batch.file_rows(np.flatnonzero(np.isnan(batch.column(key).values)))
        return {value: len(rows) for value, rows in batch.groups(key, skip_empty=True).items()}, blank

    for found, blank in splitting.each_batch(data, like, look):
        sizes.update(found)
        first_blank = first_blank if blanks or not len(blank) else int(blank[0])
        blanks += len(blank)
        if len(sizes) > MOST_BATCHES:
            raise too_many(data.name, f"by {option('batch', key)}")
    if not sizes:
        raise blank_key(key, blanks, first_blank)
    numbers = {value: number for number, value in enumerate(sizes)}

    def label(batch: Table) -> Integers:
        labels = np.full(len(batch), splitting.NO_PART)
        for value, rows in batch.groups(key, skip_empty=True).items():
            labels[rows] = numbers[value]
        return labels

    found_parts = splitting.split(data, like, label)
    parts = [Part(f"{prefix}{key} = {value}", found_parts[at], date_in(value), key) for value, at in numbers.items()]
    return parts, blank_key(key, blanks, first_blank) if blanks else None


def _places_in_time(data: Table | Source, time: str) -> tuple[Integers, InputError | None]:
    """Each row's rank, or -1 if it has no time. This one column is held."""
    table = data.select([time]) if isinstance(data, Table) else data.only([time]).whole()
    is_blank = np.isnan(table.column(time).values)
    known = np.arange(len(table)) if is_blank.all() else np.flatnonzero(~is_blank)
    (times,) = roles_of([table.rows(table.name, known)], time=time).time or []
    places = np.full(len(table), -1)
    places[known[np.argsort(times, kind="stable")]] = np.arange(len(known))
    if not is_blank.any():
        return places, None
    return places, blank_key(time, int(is_blank.sum()), int(is_blank.argmax()), "holds no time")
