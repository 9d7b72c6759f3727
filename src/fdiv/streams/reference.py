"""What a monitor fits: the reference's schema, its periods, and a limit for each size of batch."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import generator
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv._core.text import count, normalize_name
from fdiv._runtime.threads import single_threaded_blas
from fdiv.samples.comparison import Comparison
from fdiv.streams import periods
from fdiv.streams.baseline import Baseline
from fdiv.streams.limits import Limit, limit_of, periods_needed
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import take_roles
from fdiv.tables.meaning.aspects import Gaps
from fdiv.tables.meaning.identifiers import IDENTIFIER
from fdiv.tables.meaning.joining import joined
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.source import Source
from fdiv.tables.values.table import Column, Table

# It takes so many periods, of so many rows, to see how much they vary.
_FEWEST_PERIODS, _PERIOD_ROWS = 4, 10
# A table is cut into at least so many periods if it can be, for a steady spread, and at most so many, for speed.
_ENOUGH_PERIODS, _MOST_PERIODS = 12, 200
# And into so many to find the columns that mark periods.
_MARKER_PERIODS = 20
# Batches within this factor in size share their periods. Shorter periods only make the limit safer.
_SIZE_STEP = 1.25


class Reference:
    def __init__(self, data: Any, groups: Any, time: Any, rate: float, seed: int) -> None:
        self.rate = rate
        self._seed = seed
        self._groups = groups
        self._time = time
        self._table, self._given_periods = joined(data, "the reference")
        [compared], roles = take_roles([self._table], groups=groups, time=time)
        prepared = Prepared.of([compared], "keep")
        typed = prepared.samples[0].matrix(columns=prepared.schema.used)
        self._places = periods.places(typed, prepared.fields, roles, generator(seed))
        self._most_periods = self._count_periods()
        markers = periods.markers(typed, prepared.fields, self._periods(_MARKER_PERIODS), generator(seed))
        self.prepared = _without(prepared, markers)
        self.typed = self.prepared.schema.sample(compared).matrix(columns=self.prepared.schema.used)
        self._limits: dict[int, Limit] = {}

    def limit(self, batch_rows: int) -> Limit:
        wanted = self._periods_like(batch_rows)
        if wanted not in self._limits:
            fields = self.prepared.fields
            with single_threaded_blas():
                baseline = Baseline(fields, self.typed, self._periods(wanted), generator(self._seed))
                self._limits[wanted] = limit_of(baseline, self.rate, [each.name for each in fields])
        return self._limits[wanted]

    def rows_of(self, batch: Table) -> Floats:
        """Typed as the reference's are."""
        if not len(batch):
            raise InputError(f"{batch.name} has no rows.")
        source = Source.of(self._without_roles(batch), self.prepared.schema)
        typed = source.take(np.arange(len(source)))
        for place, field in enumerate(source.fields):
            is_all_unknown = field.kind == "text" and (typed[:, place] == len(field.words)).all()
            if is_all_unknown and self.column(batch, place).kind != "text":
                raise InputError(f"{batch.name}: column {field.name!r} holds numbers or dates, but should hold text.")
        return typed

    def column(self, batch: Table, place: int) -> Column:
        """The batch's counterpart of a compared column."""
        name = self.prepared.fields[place].name
        if batch.named and isinstance(name, str):
            return batch.column(name)
        return self._without_roles(batch).columns[self.prepared.schema.used[place]]

    def extra_columns(self, batch: Table) -> list[str]:
        if not (batch.named and self._table.named):
            return []
        known = {normalize_name(column.name) for column in self._table.columns}
        return [column.name for column in batch.columns if normalize_name(column.name) not in known]

    def compare(self, batch: Table) -> Comparison:
        """Over the columns that are monitored."""
        unused = [str(field.name) for field in self.prepared.schema.fields if field.left_out]
        tables = [self._table.select(ignored=unused), batch.select(ignored=[*unused, *self.extra_columns(batch)])]
        return Comparison(tables, Declared(groups=self._groups, time=self._time), _rng=self._seed)

    def _without_roles(self, batch: Table) -> Table:
        """Named columns are found by name, so a batch need not have the groups or the time."""
        if batch.named:
            return batch
        [compared], _ = take_roles([batch], groups=self._groups, time=self._time)
        return compared

    def _count_periods(self) -> int:
        if self._given_periods is None:
            most = min(len(np.unique(self._places)), len(self._places) // _PERIOD_ROWS)
        else:
            most = len(np.unique(self._given_periods))
        if most < _FEWEST_PERIODS:
            raise InputError(
                f"The reference makes only {count(most, 'period')}, and it takes {_FEWEST_PERIODS} "
                "to see how much they vary. Give more batches, rows or groups."
            )
        return most

    def _periods_like(self, batch_rows: int) -> int:
        """How many periods to cut for a batch of this size."""
        if self._given_periods is not None:
            return self._most_periods
        steps = math.ceil(math.log(max(1.0, len(self.typed) / batch_rows), _SIZE_STEP))
        of_that_size = min(math.ceil(_SIZE_STEP**steps), _MOST_PERIODS)
        return min(self._most_periods, max(periods_needed(self.rate), _ENOUGH_PERIODS, of_that_size))

    def _periods(self, wanted: int) -> np.ndarray:
        if self._given_periods is not None:
            return self._given_periods
        return periods.cut(self._places, min(wanted, self._most_periods))


def _without(prepared: Prepared, markers: Mapping[int, str]) -> Prepared:
    """Less the columns that mark periods. An identifier is kept for its gaps, since a batch may have more of those."""
    schema = prepared.schema
    fields = [
        replace(each, left_out=None).by_aspect(Gaps()) if each.left_out == IDENTIFIER else each
        for each in schema.fields
    ]
    notices = list(prepared.notices)
    for place, role in markers.items():
        marker = prepared.fields[place]
        fields[schema.used[place]] = replace(marker, left_out=IDENTIFIER)
        sentence = f"Left out {marker.name!r}: each period has values of its own there, so every batch would be new."
        notices.append(Notice("identifier", f"{sentence} Name it as {option(role)}, or leave it out."))
    return replace(prepared, schema=replace(schema, fields=fields), notices=notices)
