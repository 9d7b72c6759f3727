"""Reads a monitor's batches: whole files, or the parts of them that a column, a count or a calendar marks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fdiv._core.notices import InputError
from fdiv.io.files import read_table
from fdiv.io.options import ReadOptions, Selection
from fdiv.tables.roles import take_roles
from fdiv.tables.table import Table

_UNITS = {"hour": "h", "day": "D", "week": "D", "fortnight": "D", "month": "M", "quarter": "M", "year": "Y"}
_LENGTHS = {"week": 7, "fortnight": 14, "quarter": 3}
_MOST_BATCHES = 10_000


class Cutting(NamedTuple):
    column: str | None = None
    rows: int | None = None
    every: str | None = None
    time: str | None = None

    def parts(self, table: Table) -> dict[str, Table]:
        """By name, in order. Without a way to cut it, the table is one."""
        if self.column:
            found = {f"{self.column} = {value}": rows for value, rows in table.groups(self.column).items()}
        elif self.rows:
            order = np.argsort(self._times(table), kind="stable") if self.time else np.arange(len(table))
            tops = range(0, len(table), self.rows)[: _MOST_BATCHES + 1]
            found = {f"rows {t + 1} to {min(t + self.rows, len(table))}": order[t : t + self.rows] for t in tops}
        elif self.every:
            found = self._by_calendar(table, self.every)
        else:
            return {table.name: table}
        if len(found) > _MOST_BATCHES:
            raise InputError(
                f"{table.name} makes over {_MOST_BATCHES:,} batches, which is the limit. Make them larger."
            )
        return {name: table.rows(name, rows) for name, rows in found.items()}

    def _times(self, table: Table) -> np.ndarray:
        return (take_roles([table], time=self.time)[1].time or [])[0]

    def _by_calendar(self, table: Table, every: str) -> dict[str, np.ndarray]:
        """A period with no rows is an empty batch, since that is news too."""
        times, unit, length = self._times(table), _UNITS[every], _LENGTHS.get(every, 1)
        if table.column(str(self.time)).kind != "date":
            raise InputError(f"--every needs dates, but column {self.time!r} holds plain numbers. Use --rows N.")
        # Weeks start on Mondays, and the first of those in 1970 was day 4.
        start = 4 * (unit == "D" and length > 1)
        steps = (np.floor(times).astype("datetime64[s]").astype(f"datetime64[{unit}]").astype(int) - start) // length
        order, every_step = (
            np.argsort(steps, kind="stable"),
            np.arange(steps.min(), min(steps.max(), steps.min() + _MOST_BATCHES) + 1),
        )
        names = (every_step * length + start).astype(f"datetime64[{unit}]").astype(str).tolist()
        return dict(zip(names, np.split(order, steps[order].searchsorted(every_step[1:])), strict=True))


def read_reference(path: Path, cutting: Cutting, selection: Selection, options: ReadOptions) -> Table | list[Table]:
    """Its periods are cut as the batches are, if it has that column and they are enough."""
    table, keys = read_table(path, options), [cutting.column] if cutting.column else []
    (chosen,) = selection.of([table], [key for key in keys if table.matching(key)])
    if not (cutting.every or (cutting.column and table.matching(cutting.column))):
        return chosen
    parts = [
        part.select(selection.only, selection.ignored, keys) for part in cutting.parts(table).values() if len(part)
    ]
    return parts if len(parts) >= 4 else chosen


def read_batches(
    paths: Sequence[Path], cutting: Cutting, selection: Selection, options: ReadOptions
) -> Iterator[tuple[str, Table | InputError]]:
    """One file at a time. A file that cannot be read is a bad batch, and does not stop the others."""
    files = [f for path in paths for f in (sorted(path.iterdir()) if path.is_dir() else [path]) if f.name[:1] != "."]
    if not files:
        raise InputError(f"{paths[0]} holds no files.")
    for file in files:
        try:
            table = read_table(file, options)
            parts = cutting.parts(table)
        except InputError as error:
            yield str(file), error
            continue
        for name, part in parts.items():
            full = name if len(files) == 1 or part is table else f"{file}: {name}"
            yield full, _selected(replace(part, name="The batch"), selection, cutting)


def _selected(batch: Table, selection: Selection, cutting: Cutting) -> Table | InputError:
    try:
        chosen = batch.select(selection.only, selection.ignored, [cutting.column] if cutting.column else [])
    except InputError as error:
        return error
    # What was left out is said once, of the reference.
    return replace(chosen, notes=batch.notes)
