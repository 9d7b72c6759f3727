"""Sorts two tables' columns into data and bookkeeping, by what the user declared and otherwise by what they show."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv.tables.bookkeeping import contents, counters, dates, ids, shapes
from fdiv.tables.bookkeeping.checks import check_aspects
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.design.design import Design, Role
from fdiv.tables.design.roles import is_name, is_off, is_switch, roles_of
from fdiv.tables.design.units import Structure
from fdiv.tables.meaning.column.field import DECLARED
from fdiv.tables.meaning.column.identifiers import IDENTIFIER
from fdiv.tables.meaning.prepared import check_comparable
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.values.table import Table

_DECLARED_REASONS = {"groups": ids.GROUPS, "time": dates.TIME, "weights": "holds the weights"}


class Declared(NamedTuple):
    """What the user said, as `fdiv.compare` takes it."""

    groups: Any = None
    time: Any = None
    weights: Any = None
    keep: Sequence[str | int] = ()
    show: str | int | None = None
    may_be_series: bool = True  # False reads rows as independent in time, and still sets their dates aside
    given: Sequence[str | int] = ()
    key: Any = False  # from `key_names`

    def check_named(self, what: str) -> None:
        """Arrays beside a table cannot follow rows that are read by the batch."""
        for role in ("groups", "time", "weights"):
            value = getattr(self, role)
            if not (value is None or is_name(value) or is_switch(value)):
                raise InputError(f"{what} needs {option(role)} to name a column, since its rows come by the batch.")


def given_names(given: Any) -> list[str | int]:
    return [] if is_off(given) else kept_names(given, "given")


def kept_names(keep: Any, keyword: str = "keep") -> list[str | int]:
    names = [] if keep is None else list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    if not all(map(is_name, names)):
        raise InputError(f"{keyword} must name a column, or list several; got {keep!r}.")
    return names


def key_names(key: Any) -> list[str | int] | bool | None:
    if key is None or is_switch(key):
        return None if key is None else bool(key)
    names = list(key) if isinstance(key, list | tuple) else [key]
    if not (names and all(map(is_name, names))):
        raise InputError("key must name a column or list several, or be True for rows that are in the same order.")
    return list(dict.fromkeys(names))


class Reading(NamedTuple):
    schema: Schema
    samples: Sequence[Sample]
    design: Design  # with no units yet
    structure: Structure
    notices: list[Notice]


def read(tables: Sequence[Table], declared: Declared) -> Reading:
    if declared.time is None and any(table.is_in_time for table in tables):
        declared = declared._replace(time=True)
    given = {"groups": declared.groups, "time": declared.time, "weights": declared.weights}
    roles = roles_of(tables, **given)
    schema, samples = Schema.of(tables)
    named = {role: indices_of(schema, tables, value)[0] for role, value in given.items() if is_name(value)}
    schema = schema.without(named.values(), DECLARED)
    if not schema.used:
        raise InputError(f"{tables[0].name} has no column left to use.")
    kept = [index for name in declared.keep for index in indices_of(schema, tables, name)]

    found, notices = _find_bookkeeping(schema, samples, kept, declared, named.get("time"))
    draft = found.draft
    for index in _sole_key(schema, tables, declared):
        if index in draft.undecided and index not in found.reasons and len(draft.compared) > 1:
            draft.set_aside(index, IDENTIFIER)
            found.reasons[index] = IDENTIFIER
    is_shown = declared.show is not None and all(table.matching(str(declared.show)) for table in tables)
    contents.hide_people(draft, indices_of(schema, tables, declared.show) if is_shown else [])

    def role(name: str, column: int | None) -> Role:
        """What was declared comes before the column that was worked out."""
        if name in named:
            return schema.fields[named[name]].name
        if getattr(roles, name):
            return True
        return None if column is None else schema.fields[column].name

    reasons = {index: _DECLARED_REASONS[name] for name, index in named.items()} | found.reasons
    design = Design(
        sizes=(len(samples[0]), len(samples[1])),
        groups=role("groups", found.groups and found.groups.column),
        time=role("time", found.time),
        set_aside={schema.fields[index].name: reason for index, reason in sorted(reasons.items())},
        offsets=[field.name for field in draft.fields if field.since],
        overrulable=found.overrulable,
        is_declared=any(roles),
        doubts=draft.doubts,
        missing={field.name: _missing_shares(samples, index) for index, field in enumerate(schema.fields)},
    )
    structure = Structure(
        groups=roles.groups or (found.groups.labels if found.groups else None),
        times=roles.time or found.times,
        row_numbers=found.row_numbers,
        weights=roles.weights,
        are_groups_declared=bool(roles.groups),
        is_time_declared=bool(roles.time),
        may_be_series=declared.may_be_series and not is_off(declared.time),
    )
    return Reading(draft.schema, draft.samples, design, structure, notices)


def _sole_key(schema: Schema, tables: Sequence[Table], declared: Declared) -> list[int]:
    """A key of one column names the rows, whatever it looks like."""
    if not (isinstance(declared.key, list) and len(declared.key) == 1):
        return []
    return indices_of(schema, tables, declared.key[0]) if tables[0].matching(str(declared.key[0])) else []


def _missing_shares(samples: Sequence[Sample], index: int) -> tuple[float, float]:
    in_x, in_y = (int(np.count_nonzero(np.isnan(sample.columns[index]))) / len(sample) for sample in samples)
    return in_x, in_y


def _find_bookkeeping(
    schema: Schema, samples: Sequence[Sample], kept: list[int], declared: Declared, time: int | None
) -> tuple["_Bookkeeping", list[Notice]]:
    found = _Bookkeeping(Draft(schema, samples, kept), declared, time)
    notices = contents.free_text_notices(found.draft)
    found.check()
    if found.draft.compared:
        return found, notices
    # With nothing else to compare, dates and numbers are what the user is asking about.
    identifiers = [i for i in schema.used if found.reasons[i] == IDENTIFIER and schema.fields[i].kind == "text"]
    if len(identifiers) == len(schema.used):
        check_comparable([schema.fields[index] for index in identifiers])
    rest = [index for index in schema.used if index not in identifiers]
    found = _Bookkeeping(Draft(schema, samples, rest), declared, time)
    found.check()
    return found, notices


class _Bookkeeping:
    """Sets aside, step by step, the columns of a draft that say when, in which order or for whom a row was made."""

    def __init__(self, draft: Draft, declared: Declared, declared_time: int | None) -> None:
        self.draft = draft
        compared = draft.compared
        self.time: int | None = None
        self.times: list[Floats] | None = None
        self.groups: ids.Groups | None = None
        seeks_time = not is_off(declared.time)

        if seeks_time:
            self._read_dates(declared_time)
        ids.set_aside_identifiers(draft)
        if not is_off(declared.groups):
            self.groups = ids.find_groups(draft, is_wanted=declared.groups is None)
        if seeks_time:
            self._read_counters(
                has_groups=bool(self.groups) or not (declared.groups is None or is_off(declared.groups))
            )
        contents.set_aside_dead_dimensions(draft)

        self.reasons = {index: str(draft.fields[index].left_out) for index in compared if draft.fields[index].left_out}
        self.row_numbers = self._row_numbers()
        has_time = dates.TIME in self.reasons.values()
        inferred = {"groups": self.groups, "time": has_time and declared.time is None, "keep": self.reasons}
        self.overrulable = [name for name, is_inferred in inferred.items() if is_inferred]

    def check(self) -> None:
        check_aspects(self.draft, [index for index, reason in self.reasons.items() if reason != contents.DEAD])

    def _read_dates(self, declared: int | None) -> None:
        draft = self.draft
        dates.decode_dates(draft, declared)
        is_dated = (
            declared is not None and draft.fields[declared].kind == "date" and not draft.fields[declared].is_duration
        )
        self.time = declared if is_dated else dates.find_time(draft)
        if self.time is not None:
            times = dates.sound_times(draft.values(self.time))
            dates.relate_to_time(draft, self.time, times)
            self.times = [filled(own) for own in times]

    def _read_counters(self, has_groups: bool) -> None:
        if self.times:
            dates.set_aside_rescaled(self.draft, self.times)
            counters.set_aside_calendar(self.draft, self.times)
        else:
            self.time = counters.find_periods(self.draft, has_groups)
            self.times = None if self.time is None else [filled(own) for own in self.draft.values(self.time)]
        counters.set_aside_counters(self.draft)

    def _row_numbers(self) -> list[Floats] | None:
        for index, reason in self.reasons.items():
            values = self.draft.values(index)
            if reason in (IDENTIFIER, counters.COUNTER) and all(shapes.sortedness(own) == 1 for own in values):
                return [filled(own) for own in values]
        return None


def filled(times: Floats) -> Floats:
    """A row with no time takes that of the last row before it that has one. With none at all, rows keep their order."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) == len(times):
        return times.astype(float)
    if not known.size:
        return np.arange(float(len(times)))
    return times[known[(known.searchsorted(np.arange(len(times)), "right") - 1).clip(min=0)]].astype(float)


def indices_of(schema: Schema, tables: Sequence[Table], name: Any) -> list[int]:
    """Of a column in the schema, or of all those of a vector."""
    if isinstance(schema.fields[0].name, int) and str(name).isdigit() and int(name) < len(schema.fields):
        return [int(name)]
    table = next((each for each in tables if each.named), tables[0])
    wanted = {column.name for column in table.matching(str(name)) or [table.column(str(name))]}
    return [index for index, column in enumerate(schema.columns_of(table)) if column.name in wanted]
