"""Counts a reference by its periods, or by pieces that periods can be made from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv._core.text import count, normalize_name
from fdiv._runtime.threads import single_threaded_blas, thread_count
from fdiv.profiles.layout.layout import named_as
from fdiv.profiles.profile import Profile
from fdiv.samples.opening import open_compared
from fdiv.streams.measuring.batches import read_batch
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.fitting import NAME, fit_watch, watch_of
from fdiv.streams.measuring.pieces import FEWEST_PERIODS, Cutter, Piece, cutter_of, rough_periods
from fdiv.streams.measuring.timing import periods_of
from fdiv.streams.measuring.watch import Watch
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.sampling import random_rows, rows_of, sample_size
from fdiv.tables.meaning.joining import is_batches, joined
from fdiv.tables.period import Period
from fdiv.tables.sources.source import Source
from fdiv.tables.values.table import Column, Table

# So many rows place the bins, as for a profile.
_SAMPLE_ROWS = 100_000


class Reference(NamedTuple):
    watch: Watch
    pieces: list[Piece]
    is_cut: bool  # its pieces are no periods yet, since it takes a batch to show how long those are
    notices: list[Notice]
    sample: Table | None = None


def read_reference(data: Any, declared: Declared, periods: Sequence[Period] | None, seed: int) -> Reference:
    if is_batches(data) or (isinstance(data, list | tuple) and data and _is_file(data[0])):
        return _of_batches(dict(data if isinstance(data, Mapping) else enumerate(data)), declared, periods, seed)
    if periods is not None:
        raise InputError("periods needs a list of batches, one for each, but the reference is one table.")
    opened = open_compared(data, NAME)
    return _of_profile(opened) if isinstance(opened, Profile) else _of_table(opened, declared, seed)


def _is_file(value: Any) -> bool:
    return isinstance(value, str) and os.path.exists(value)  # noqa: PTH110  # Path's own fails on a long word


def _of_batches(batches: dict[Any, Any], declared: Declared, periods: Sequence[Period] | None, seed: int) -> Reference:
    if periods is not None and len(periods) != len(batches):
        raise InputError(f"There are {count(len(periods), 'period')} for {count(len(batches), 'batch', 'batches')}.")
    rng = np.random.default_rng(seed)
    filled, samples = {}, []
    for key, data in batches.items():
        opened = open_compared(data, f"reference[{key!r}]")
        if not len(opened):
            if periods is None:
                raise InputError(f"{opened.name} has no rows. If that is usual, say when it was with periods=.")
            continue
        # A file or a lazy frame is opened again, so that only one is held at a time. A stream cannot be.
        filled[key] = data if isinstance(data, str | os.PathLike) or hasattr(data, "collect") else opened
        if not isinstance(opened, Profile):
            source = rows_of(opened)
            quota = max(1, min(_SAMPLE_ROWS, sample_size(source)) // len(batches))
            samples.append(random_rows(source, quota, rng, thread_count(-1)))
    _check_enough(len(filled))

    sample = None
    notices: list[Notice] = []
    if not samples:
        profiles = [open_compared(each, NAME) for each in filled.values()]
        watch = watch_of(sum(profiles[1:], profiles[0]))
    elif len(samples) < len(filled):
        raise InputError("The reference's batches must be all tables or all profiles.")
    else:
        sample, of_rows = joined(_with_all_columns(samples), NAME)
        assert of_rows is not None
        watch, notices = fit_watch(sample, of_rows, declared, rng)

    counted, spans = [], []
    for key in batches:
        batch = read_batch(watch, filled[key], seed) if key in filled else None
        counted.append(batch.counts if batch else Counts.of_no_rows(watch))
        spans.append(batch and batch.span)
    dated: Sequence[Period | None] = periods or periods_of(spans) or [None] * len(batches)
    return Reference(watch, list(map(Piece, dated, counted)), False, notices, sample)


def _with_all_columns(tables: list[Table]) -> list[Table]:
    """A column that only some batches have is empty in the others, as with a rare key of JSON records."""
    if not all(table.named for table in tables):
        return tables
    names = {normalize_name(column.name): column.name for table in reversed(tables) for column in table.columns}
    found = []
    for table in tables:
        own = {normalize_name(column.name) for column in table.columns}
        blank = [Column(name, np.full(len(table), np.nan)) for key, name in names.items() if key not in own]
        found.append(replace(table, contents=[*table.columns, *blank]))
    return found


def _of_profile(profile: Profile) -> Reference:
    watch = watch_of(profile)
    census = watch.profile._census
    # Groups that are only suspected are more likely a category than a period.
    census = census.in_parts(census.if_no_groups) if census.if_no_groups else census
    _check_enough(len(census.keys))
    notices = []
    if not (watch.layout.if_no_groups or watch.layout.parting).is_ordered:
        sentence = (
            "The profile's rows are in no order, so it shows how samples vary but not how periods do, and ordinary "
            f"batches may raise more alarms than stated. Make it with {option('time')}, or give the periods themselves."
        )
        notices.append(Notice("no-periods", sentence))
    pieces = [Piece(None, Counts.of_census(watch, census, part)) for part in range(len(census.keys))]
    return Reference(watch, pieces, True, notices)


def _of_table(table: Table | Source, declared: Declared, seed: int) -> Reference:
    rng, threads = np.random.default_rng(seed), thread_count(-1)
    source = rows_of(table)
    sample = random_rows(source, min(_SAMPLE_ROWS, sample_size(source)), rng, threads).copy()
    rough = rough_periods(sample, declared)
    _check_enough(int(rough.max()) + 1)
    watch, notices = fit_watch(sample, rough, declared, rng)
    cutter = cutter_of(watch, sample, len(source), declared)
    with single_threaded_blas():
        found = source.add_up(partial(_by_piece, watch, cutter), sample, threads, f"Counting {source.name}").counts
    _check_enough(len(found))
    pieces = [Piece(cutter.period(number), found[number]) for number in sorted(found)]
    return Reference(watch, pieces, True, notices, sample)


@dataclass(frozen=True)
class _ByPiece:
    counts: dict[int, Counts]

    def __add__(self, other: "_ByPiece") -> "_ByPiece":
        both = {number: self.counts[number] + other.counts[number] for number in self.counts.keys() & other.counts}
        return _ByPiece(self.counts | other.counts | both)


def _by_piece(watch: Watch, cutter: Cutter, table: Table) -> _ByPiece:
    table = named_as(watch.layout, table)
    numbers = cutter.numbers(table)
    rows = Source.of_table(table)
    distinct = np.unique(numbers[~np.isnan(numbers)]).tolist()
    return _ByPiece({int(each): Counts.of(watch, (), rows.take(np.flatnonzero(numbers == each))) for each in distinct})


def _check_enough(periods: int) -> None:
    if periods < FEWEST_PERIODS:
        raise InputError(
            f"The reference makes only {count(periods, 'period')}, and it takes {FEWEST_PERIODS} "
            "to see how much they vary. Give more batches, rows or groups."
        )
