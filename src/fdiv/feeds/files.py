"""The files of a feed, and the batches that come out of them."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv._core.text import count
from fdiv.feeds.dated_names import Dated, date_of_file
from fdiv.io.formats.commit_logs import committed
from fdiv.io.large.files import open_file
from fdiv.io.large.frames import open_frame
from fdiv.io.layout.footers import TOTAL
from fdiv.io.options import PANDAS_INDEX, ReadOptions
from fdiv.profiles.profile import Profile
from fdiv.tables.period import Period
from fdiv.tables.sources import source
from fdiv.tables.sources.source import Source
from fdiv.tables.values.columns import read_columns
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.hashing import hash_fractions
from fdiv.tables.values.table import Column, Table
from fdiv.tables.values.written import times

Batch = Table | Source | Profile
# If over this share of times cannot be read, the fault is in how they are written, and is told as that.
_MOSTLY = 0.5
# What pandas makes of an index of dates, with a zone or without, and of one of periods.
_DATED_INDEXES = ("DatetimeIndex", "PeriodIndex")


class File(NamedTuple):
    """A file, a folder that is one table, or a frame."""

    name: str
    data: Any
    folder: Path | None = None  # the one that was given, if it is among that one's files

    @property
    def path(self) -> Path | None:
        return self.data if isinstance(self.data, Path) else None

    @property
    def dated(self) -> Dated | None:
        return date_of_file(self.path) if self.path else None

    @property
    def partitions(self) -> list[str]:
        """The keys of a partitioned folder, from the outermost in."""
        return partition_keys(self.path) if self.path else []

    def open(self, options: ReadOptions) -> Batch:
        if self.path:
            return Profile.load(self.path) if Profile.is_saved(self.path) else open_file(self.path, options)
        if isinstance(self.data, Batch):
            return self.data
        data = self.data
        index = getattr(data, "index", None)
        if type(index).__name__ in _DATED_INDEXES and (options.keep_index or data.index.name in options.needed):
            data = data.rename_axis(data.index.name or PANDAS_INDEX).reset_index(drop=data.index.name in data)
        opened = open_frame(data, self.name, options)
        return as_table(data, self.name) if opened is None else opened


def files_in(given: Sequence[Any]) -> list[File]:
    """A folder stands for its files, unless it has partitions or is one, which makes it one table."""
    files = []
    for position, each in enumerate(given, 1):
        if not isinstance(each, str | os.PathLike):
            files.append(File(f"Table {position}" if len(given) > 1 else "The table", each))
        elif (path := Path(each)).is_dir() and not partition_keys(path) and "=" not in path.name:
            inside = committed(path, sorted(path.iterdir()))
            files += [File(str(file), file, path) for file in inside if not file.name.startswith((".", "_"))]
        else:
            files.append(File(str(path), path))
    if not files:
        raise InputError(f"{given[0]} holds no files." if given else "There is no batch to check.")
    return files


def partition_keys(folder: Path) -> list[str]:
    inner = next(folder.glob("*=*/"), None)
    return [unquote(inner.name.partition("=")[0]), *partition_keys(inner)] if inner else []


def described(batch: Batch, **about: Any) -> Batch:
    """With another name, notes or period."""
    return replace(batch, head=replace(batch.head, **about)) if isinstance(batch, Source) else replace(batch, **about)


def held_if_small(batch: Batch) -> Batch:
    return batch.whole() if isinstance(batch, Source) and source.is_held(*batch.shape) else batch


def empty(period: Period) -> Table:
    return Table("The batch", [], period=period)


def with_columns(batch: Batch, names: Sequence[str]) -> Batch:
    """JSON leaves out what is null, so a key that no row has is a column of missing values."""
    head = batch.head
    lacking = [name for name in names if head.omits_empty and name not in head.unread and not head.matching(name)]
    if not lacking:
        return batch
    columns = [*head.columns, *(Column(name, np.full(len(head), np.nan)) for name in lacking)]
    if isinstance(batch, Source):
        return replace(batch, head=replace(head, contents=columns), names=[*batch.names, *lacking])
    return replace(head, contents=columns)


def mended(batch: Batch, options: ReadOptions) -> Batch:
    """A stray word spoils a column of the file, but of its batches only the one that holds the word."""
    if not isinstance(batch, Table) or not any(column.fault for column in batch.columns):
        return batch
    return replace(batch, contents=[_mended(column, options) for column in batch.columns])


def without_stray_times(table: Table, name: str, options: ReadOptions) -> Table:
    """A word among the dates costs only its own row its time. A row that says it is a total is no data."""
    column = table.column(name)
    if not (column.fault and column.kind == "text" and times.look_like_times(column.words)):
        return table
    words = list(column.words)
    is_stray = np.isnan(list(times.time_readings(words).values())).all(axis=0)
    is_total = np.array([TOTAL.fullmatch(word) is not None for word in words])
    codes = np.fmax(column.values, -1).astype(np.intp)
    if np.append(is_stray, False)[codes].mean() > _MOSTLY:
        return table
    cells = pa.array([*words, None], pa.string(), mask=np.append(is_stray, True)).take(codes % (len(words) + 1))
    (again,) = read_columns([(column.name, cells)], options.notation)
    table = replace(table, contents=[again if each is column else each for each in table.columns])
    totals = np.append(is_total, False)[codes]
    if not totals.any():
        return table
    note = f"left out {count(int(totals.sum()), 'row')} of totals"
    return replace(table.rows(table.name, np.flatnonzero(~totals)), notes=(*table.notes, note))


def digest(batch: Batch) -> str | None:
    """The same for the same rows, in any order and from any file. None if they are not in memory."""
    if not isinstance(batch, Table):
        return None
    found = hashlib.blake2b(str(len(batch)).encode(), digest_size=8)
    for column in sorted(batch.columns, key=lambda column: column.name):
        if len(batch) and not column.is_empty and not column.holds_lists:
            found.update(column.name.encode(errors="replace"))
            found.update(np.sort(np.nan_to_num(hash_fractions(column.values, column.words), nan=-1)).tobytes())
    return found.hexdigest()


def _mended(column: Column, options: ReadOptions) -> Column:
    if not (column.fault and column.kind == "text" and len(column.values)):
        return column
    cells = [None if math.isnan(code) else column.words[int(code)] for code in column.values.tolist()]
    (again,) = read_columns([(column.name, pa.array(cells, pa.string()))], options.notation)
    return column if again.fault else again
