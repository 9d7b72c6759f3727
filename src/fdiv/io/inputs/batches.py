"""Reads a monitor's batches: whole files, or the parts of them that a column, a count or a calendar marks."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv._core.spelling import option, place
from fdiv._core.text import count
from fdiv.io.files import read_table
from fdiv.io.formats.commit_logs import committed
from fdiv.io.options import ReadOptions, Selection
from fdiv.tables.design.roles import take_roles
from fdiv.tables.meaning.joining import joined
from fdiv.tables.values.columns import read_columns
from fdiv.tables.values.table import Column, Table

# More batches come from a mistake, such as a stray date or a column of identifiers.
_MOST_BATCHES = 10_000
# A reference of fewer periods is taken whole, since they say too little of how periods vary.
_FEWEST_PERIODS = 4


class _Period(NamedTuple):
    unit: str  # NumPy's
    length: int = 1
    start: int = 0  # of the first one from 1970 on


# Weeks start on Mondays, and the first of those in 1970 was day 4.
_PERIODS = {
    "hour": _Period("h"),
    "day": _Period("D"),
    "week": _Period("D", 7, start=4),
    "fortnight": _Period("D", 14, start=4),
    "month": _Period("M"),
    "quarter": _Period("M", 3),
    "year": _Period("Y"),
}


class _TooManyBatches(InputError):
    """A fault in how the data are cut, and so no news about the data."""


class Cutting(NamedTuple):
    column: str | None = None
    rows: int | None = None
    every: str | None = None
    time: str | None = None

    @property
    def key(self) -> str | None:
        """The column that says which batch a row is in."""
        return self.column or (self.time if self.every or self.rows else None)

    def of(self, path: Path) -> "Cutting":
        """Unless told otherwise, each partition of a folder is a batch."""
        return self if self.column or self.rows or self.every else self._replace(column=_partition(path))

    def parts(self, table: Table) -> dict[str, Table]:
        """By name, in order. Without a way to cut it, the table is one."""
        if self.column:
            found = {f"{self.column} = {value}": rows for value, rows in table.groups(self.column).items()}
        elif self.rows:
            found = self._by_count(table, self.rows)
        elif self.every:
            found = self._by_calendar(table, self.every)
        else:
            return {table.name: table}
        if len(found) > _MOST_BATCHES:
            raise _TooManyBatches(
                f"{table.name} makes over {_MOST_BATCHES:,} batches from {next(iter(found))!r} on, and that is the "
                f"limit. Make them larger{', or mend any stray date' if self.every else ''}."
            )
        return {name: table.rows(name, rows) for name, rows in found.items()}

    def _times(self, table: Table) -> np.ndarray:
        return (take_roles([table], time=self.time)[1].time or [])[0]

    def _by_count(self, table: Table, rows: int) -> dict[str, np.ndarray]:
        order = np.argsort(self._times(table), kind="stable") if self.time else np.arange(len(table))
        found = {}
        for start in range(0, len(table), rows)[: _MOST_BATCHES + 1]:
            stop = min(start + rows, len(table))
            found[f"rows {start + 1} to {stop}"] = order[start:stop]
        return found

    def _by_calendar(self, table: Table, every: str) -> dict[str, np.ndarray]:
        """A period with no rows is an empty batch, since that is news too."""
        times = self._times(table)
        if table.column(str(self.time)).kind != "date":
            raise InputError(
                f"{option('every')} needs dates, but column {self.time!r} holds plain numbers. "
                f"Use {option('rows', ...)}."
            )
        unit, length, start = _PERIODS[every]
        units = np.floor(times).astype("datetime64[s]").astype(f"datetime64[{unit}]").astype(int)
        period_of_row = (units - start) // length
        first = period_of_row.min()
        last = min(period_of_row.max(), first + _MOST_BATCHES)
        periods = np.arange(first, last + 1)
        names = (periods * length + start).astype(f"datetime64[{unit}]").astype(str).tolist()
        order = np.argsort(period_of_row, kind="stable")
        rows = np.split(order, period_of_row[order].searchsorted(periods[1:]))
        return dict(zip(names, rows, strict=True))


def read_reference(path: Path, cutting: Cutting, selection: Selection, options: ReadOptions) -> Table | list[Table]:
    """Its periods are its files, or are cut as the batches are, if it has that column and they are enough."""
    parts: list[Table] = []
    for file in _files([path]):
        table = read_table(file, options)
        own = cutting.of(file)
        keys = [own.column] if own.column and table.matching(own.column) else []
        # Only to refuse a name that the file lacks.
        selection.of([table], keys)
        found = own.parts(table).values() if own.every or keys else [table]
        parts += [part.select(selection.only, selection.ignored, keys) for part in found if len(part)]
    if len(parts) >= _FEWEST_PERIODS and not cutting.rows:
        return parts
    return joined(parts, str(path))[0] if len(parts) > 1 else parts[0]


def read_batches(
    paths: Sequence[Path], cutting: Cutting, selection: Selection, options: ReadOptions
) -> Iterator[tuple[str, Table | InputError]]:
    """One file at a time. A file that cannot be read is a bad batch, and does not stop the others."""
    files = _files(paths)
    for file in files:
        prefix = f"{file}: " if len(files) > 1 else ""
        own = cutting.of(file)
        try:
            table = read_table(file, options)
            if own.key:
                is_blank = np.isnan(table.column(own.key).values)
                if is_blank.any() and not is_blank.all():
                    yield f"{prefix}no {own.key}", _blank_key(own.key, is_blank)
                    table = table.rows(table.name, np.flatnonzero(~is_blank))
            parts = own.parts(table)
        except _TooManyBatches:
            raise
        except InputError as error:
            yield str(file), error
            continue
        for name, part in parts.items():
            batch = replace(part, name="The batch", contents=[_mended(each, options) for each in part.columns])
            yield name if part is table else prefix + name, _selected(batch, selection, own)


def _blank_key(key: str, is_blank: np.ndarray) -> InputError:
    rows = count(int(is_blank.sum()), "row")
    return InputError(f"{key!r} is empty in {rows}, first {place(int(is_blank.argmax()))}.")


def _files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for its files, unless it has partitions, which make one table."""
    files = []
    for path in paths:
        if path.is_dir() and not _partition(path):
            inside = committed(path, sorted(path.iterdir()))
            files += [file for file in inside if not file.name.startswith((".", "_"))]
        else:
            files.append(path)
    if not files:
        raise InputError(f"{paths[0]} holds no files.")
    return files


def _partition(path: Path) -> str | None:
    return next((unquote(each.name.partition("=")[0]) for each in path.glob("*=*/")), None)


def _mended(column: Column, options: ReadOptions) -> Column:
    """A stray word spoils a column of the file, but of its batches only the one that holds the word."""
    if not (column.fault and column.kind == "text" and len(column.values)):
        return column
    cells = [None if math.isnan(code) else column.words[int(code)] for code in column.values.tolist()]
    (again,) = read_columns([(column.name, pa.array(cells, pa.string()))], options.notation)
    return column if again.fault else again


def _selected(batch: Table, selection: Selection, cutting: Cutting) -> Table | InputError:
    try:
        chosen = batch.select(selection.only, selection.ignored, [cutting.column] if cutting.column else [])
    except InputError as error:
        return error
    # What was left out is said once, of the reference. What a file's reading left out is said of each of its batches.
    return replace(chosen, notes=tuple(note for note in batch.notes if not re.fullmatch(r"[\d,]+ files?", note)))
