"""Opens a feed's files, and chooses the columns of the batches that are cut from them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fdiv._core.notices import InputError
from fdiv._core.spelling import place
from fdiv._core.text import count, normalize_name
from fdiv.feeds import files
from fdiv.feeds.calendar import BadBatch
from fdiv.feeds.files import Batch, File
from fdiv.feeds.memory import Memory
from fdiv.feeds.timing import INDEX_WORDS, find_time, indexes, named_time
from fdiv.io.options import INDEX_NOTE, ReadOptions
from fdiv.io.reading import Reading, options_of, selection_of
from fdiv.profiles.profile import Profile
from fdiv.tables.meaning.joining import joined
from fdiv.tables.period import Period
from fdiv.tables.sources.source import Source
from fdiv.tables.values.table import Table

Named = tuple[str, Batch | InputError]


@dataclass
class Reader:
    reading: Reading
    time: str | None  # as it was given
    needs_time: bool  # to cut the files
    memory: Memory
    is_stored: bool  # the memory will outlast this run
    notes: list[str] = field(default_factory=list)

    @property
    def time_columns(self) -> tuple[str, ...]:
        return self.memory.timing.columns if self.memory.timing else (self.time,) if self.time is not None else ()

    def options(self, key: str | None = None) -> ReadOptions:
        options = options_of(self.reading, key)
        if not self.needs_time:
            return options
        if not self.time_columns:
            # Any column may turn out to be the time.
            return replace(options, only=(), ignored=(), keep_index=True)
        may_be_index = normalize_name(self.time_columns[0]) in INDEX_WORDS or self.time_columns[0].startswith("__")
        if may_be_index:
            return replace(options, only=(), keep_index=True)
        return replace(options, needed=(*options.needed, *self.time_columns))

    def open(self, file: File, key: str | None = None) -> Batch:
        options = self.options(key)
        data = file.open(options)
        if not (self.needs_time and isinstance(data, Table)):
            return data
        if not self.time_columns:
            # The time is yet to be worked out, and a stray word must not hide it.
            mended = data
            for column in data.columns:
                mended = files.without_stray_times(mended, column.name, options) if column.fault else mended
            names = [] if mended is data else list(find_time(mended, "day"))
        else:
            names = [named_time(data, self.time_columns[0])]
        return files.without_stray_times(data, names[0], options) if names else data

    def note_unchanged(self, batches: int) -> None:
        if batches:
            self.notes.append(f"passed over {count(batches, 'batch', 'batches')} that came before, unchanged")

    def learn_columns(self, references: Sequence[Batch]) -> None:
        names = (column.name for each in references for column in each.head.columns)
        index = {name for each in references for name in indexes(each.head)}
        self.memory.columns = [name for name in dict.fromkeys(names) if name not in index]

    def chosen(self, part: Batch, keys: Sequence[str], is_reference: bool) -> Batch:
        """Without the `keys`, which only say which batch it is. What is left out is said once, of the reference."""
        part = files.with_columns(part, self.memory.columns or ())
        index = indexes(part.head)
        times = [name for name in self.time_columns if part.head.matching(name) and name not in index]
        if len(self.time_columns) > 1:
            keys, times = [*keys, *times], []
        # The index may have been asked for by a name that no column has.
        needed = [name for name in self.reading.needed if name != self.time]
        selection = selection_of(replace(self.reading, needed=[*needed, *times]))
        if is_reference:
            (chosen,) = selection.of([part], [*keys, *index])  # type: ignore[type-var]
            is_time = bool(self.time_columns) and not times and len(self.time_columns) == 1
            return files.described(chosen, notes=(*chosen.notes, INDEX_NOTE)) if index and not is_time else chosen
        notes = tuple(note for note in part.notes if not re.fullmatch(r"[\d,]+ files?", note))
        part = files.mended(files.described(files.held_if_small(part), name="The batch"), self.options())
        return files.described(part.select(selection.only, selection.ignored, [*keys, *index]), notes=notes)

    def batch(
        self, parts: Sequence[Batch], period: Period | None, keys: Sequence[str], is_reference: bool
    ) -> Batch | InputError:
        """Of the parts that one or more files hold of it."""
        try:
            chosen = [self.chosen(part, keys, is_reference) for part in parts]
            return files.described(together(chosen, chosen[0].name), period=period)
        except InputError as error:
            if is_reference:
                raise
            return BadBatch.of(error, period)


def together(parts: Sequence[Batch], name: str) -> Batch:
    """As one table, or one profile."""
    if len(parts) == 1:
        return parts[0]
    profiles = [part for part in parts if isinstance(part, Profile)]
    if len(profiles) == len(parts):
        return sum(profiles[1:], profiles[0])
    if profiles:
        raise InputError(f"{profiles[0].name} is a profile, so it cannot be joined with the rows of a table.")
    tables = [part.whole() if isinstance(part, Source) else part for part in parts]
    names = list(dict.fromkeys(column.name for table in tables for column in table.head.columns))
    whole: Table = joined([files.with_columns(table, names) for table in tables], name)[0]
    return whole


def blank_key(key: str, rows: int, first: int, fault: str = "is empty") -> InputError:
    return InputError(f"{key!r} {fault} in {count(rows, 'row')}, first {place(first)}.")
