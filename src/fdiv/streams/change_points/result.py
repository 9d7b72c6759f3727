"""What `change_points` returns."""

import datetime
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.notices import InputError, Notice
from fdiv._core.text import count, first_few
from fdiv.samples.comparison import Comparison
from fdiv.streams.change_points.ordering import Ordered
from fdiv.tables.design.reading import Declared
from fdiv.tables.meaning.column.formatting import format_value
from fdiv.tables.values.table import Table

Time = datetime.datetime | float | str | None
# The columns that have a "trend", a "season", or are "wandering".
AllowedFor = dict[str, list[str | int]]


class ChangePoints:
    """When one table changed. `fdiv.change_points` makes one. Each list has an entry for each point, in time order.

    Attributes:
        positions: The first row of each new segment, counted from 0 in the table as it was given.
        times: Those rows' times: a `datetime`, in UTC if it had a zone; a number; or None if the table has no time.
        pvalues: Of a change between the points on either side, allowing for every place that was tried.
        false_alarm_rate: As it was given.
        warnings: A `Notice` for each doubt.

    Examples:
        >>> import numpy as np, fdiv
        >>> rows = np.random.default_rng(0).normal(size=300) + np.repeat([0, 5], 150)
        >>> points = fdiv.change_points(rows)
        >>> points
        ChangePoints(1 in 300 rows: row 150)
        >>> round(points.comparisons[0].changes()[0].effect.value)
        5
    """

    def __init__(
        self,
        _ordered: Ordered,
        _rows: int,
        _pvalues: Mapping[int, float],
        _false_alarm_rate: float,
        _unit: str,
        _allowed_for: AllowedFor,
        _notices: Sequence[Notice],
        _seed: int,
    ) -> None:
        self._ordered = _ordered
        self._rows = _rows  # more than were read, if they were sampled
        cuts = np.array(list(_pvalues), int)
        self._edges = [0, *_pvalues, len(_ordered.times)]
        self._unit = _unit
        self._allowed_for = _allowed_for
        self._seed = _seed
        positions = _ordered.table.file_rows(cuts) if self._is_sampled else _ordered.positions[cuts]
        self.positions: list[int] = positions.tolist()
        self.times: list[Time] = [self._time(cut) for cut in cuts]
        self.pvalues: list[float] = list(_pvalues.values())
        self.false_alarm_rate = _false_alarm_rate
        self.warnings: list[Notice] = list(_notices)

    @property
    def labels(self) -> Integers:
        """Each row's segment, from 0, with the rows as they were given."""
        if self._is_sampled:
            raise InputError("Only a sample of the rows was read, so not all have a label. Cut the table at `times`.")
        labels = np.empty(self._edges[-1], int)
        labels[self._ordered.positions] = np.repeat(np.arange(len(self._edges) - 1), np.diff(self._edges))
        return labels

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """For each point, the segment before it as x against the one after it as y.

        The point was put where they differ most, so their own p-values are too small.
        """
        return [self._compared(*each) for each in pairwise(pairwise(self._edges))]

    def to_dict(self) -> dict[str, Any]:
        """Each point with its js and what changed, as plain values, under the keys that the command line prints."""
        from fdiv.report.change_points import findings

        return findings(self)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the points and a timeline as one HTML page, which needs no network and runs no script."""
        from fdiv.report.change_points import describe_change_points

        describe_change_points(self).write(Path(path))

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        rows = count(self._rows, "row")
        if not self.positions:
            return f"ChangePoints(none in {rows})"
        places = [
            self._when(cut) if self._ordered.time else f"row {position}"
            for cut, position in zip(self._edges[1:], self.positions, strict=False)
        ]
        return f"ChangePoints({len(self):,} in {rows}: {first_few(places, 8)})"

    @property
    def _is_sampled(self) -> bool:
        return self._rows > self._edges[-1]

    def _when(self, row: int) -> str:
        """The time of a row, in words."""
        field = self._ordered.time
        return "" if field is None else format_value(field, float(self._ordered.times[row]), digits=12)

    def _time(self, row: int) -> Time:
        field, value = self._ordered.time, float(self._ordered.times[row])
        if field is None:
            return None
        if field.kind == "text":
            return field.words[int(value)]
        if field.kind == "date" and not field.is_duration:
            return np.datetime64(round(value * 1e6), "us").item()
        return field.origin + int(value) if value.is_integer() else value

    def _compared(self, before: tuple[int, int], after: tuple[int, int]) -> Comparison:
        """Short segments could not show by themselves what is bookkeeping, so they are told."""
        ordered = self._ordered
        fields = ordered.typed.fields
        tables = [self._data.rows(name, np.arange(*each)) for name, each in (("before", before), ("after", after))]
        groups: Any = False
        if ordered.groups is not None:
            labels = [ordered.groups[slice(*each)] for each in (before, after)]
            groups = labels if all(np.ptp(each) for each in labels) else False
        keep = [field.name for field in fields if not (field.since or field.aspect)]
        return Comparison(tables, Declared(groups, keep=keep), _rng=self._seed)

    @cached_property
    def _data(self) -> Table:
        """The compared columns, and the time if a date is counted from it."""
        table, schema = self._ordered.table, self._ordered.typed.schema
        needed = {*schema.used, *(each.since.index_in_schema for each in schema.fields if each.since)}
        if len(needed) == len(schema.fields):
            return table
        # Columns that have only numbers keep them.
        return replace(table, contents=[table.columns[index] for index in sorted(needed)], named=True)
