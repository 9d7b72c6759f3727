"""From a sample's design to a profile's parts, and to the columns that only a second table can tell from data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fdiv.profiles.layout.fields import era_around, without_values
from fdiv.profiles.layout.layout import Suspect
from fdiv.profiles.layout.numerals import hashed_as
from fdiv.profiles.layout.parting import Parting
from fdiv.tables.bookkeeping.dates import is_brief
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.bookkeeping.ids import likely_groups
from fdiv.tables.bookkeeping.shapes import spread_out
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.series import Series, has_enough_steps, searched_columns
from fdiv.tables.design.units import are_brief
from fdiv.tables.meaning.column.aspects import DAY
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.names import Hint, hint, may_name_a_measurement
from fdiv.tables.pair import Pair
from fdiv.tables.values.table import Table

# A group of fewer rows than this shares a part with about so many others, so that no part describes one person.
_SMALL_GROUP, _GROUPS_A_PART = 30, 4


def suspects_of(halves: Pair, declared: Declared) -> dict[str | int, Suspect]:
    """`halves` are those of one table."""
    design = halves.design
    kept = [str(name) for name in declared.keep]
    free = [index for index in halves.schema.used if str(halves.schema.fields[index].name) not in kept]
    found = {}
    for index in free if declared.time is None else []:
        field = halves.schema.fields[index]
        if field.aspect or field.is_duration:
            continue
        values = np.concatenate([sample.columns[index] for sample in halves.samples])
        if hint(field.name) is Hint.TIME:
            found[field.name] = Suspect("time", is_doubtful=may_name_a_measurement(field.name))
        elif field.kind == "date" and hint(field.name) is not Hint.BIRTH and is_brief(values):
            has_clock = (spread_out(values) % DAY != 0).mean() > 0.5
            found[field.name] = Suspect("time", is_doubtful=not has_clock)

    if len(found) == len(halves.schema.used):
        # With nothing else to compare, they are what the user is asking about.
        return {}
    if declared.groups is not None:
        return found
    name = design.groups
    if name is None:
        others = [index for index in range(len(halves.schema.fields)) if index not in free]
        likely = likely_groups(Draft(halves.schema, halves.samples, others))
        name = None if likely is None else halves.schema.fields[likely].name
    # The halves of a table that is sorted by a category have no value in common either.
    if name is not None and not (design.groups is not None and _names_groups(name, min(design.units))):
        found[name] = Suspect("groups", is_doubtful=hint(name) is Hint.NONE)
    return found


def partings_of(
    pair: Pair, tables: Sequence[Table], suspects: Mapping[str | int, Suspect], most: int
) -> tuple[Parting, Parting | None]:
    """The parts to count in; and, if those are by groups that may prove to be a category, the parts for that case."""
    design = pair.design
    fields = {field.name: field.source or field for field in pair.schema.fields}
    dates = [name for name, each in suspects.items() if each.role == "time" and fields[name].kind == "date"]
    times = [] if design.time is True else dates if design.time is None else [design.time]
    by_time = next(filter(None, (_by_time(fields[name], tables, most) for name in times)), None)
    without_groups = by_time or Parting("rows" if _is_sorted(pair) else "order", most)

    suspected = next((name for name, each in suspects.items() if each.role == "groups"), None)
    if suspected is not None:
        return _by_groups(fields[suspected], tables, most), without_groups
    if design.groups is None or design.timeline is not None:
        return without_groups, None
    # Stretches of time hold brief groups whole, and show what a day has in common too.
    if by_time and are_brief(design, [by_time.keys(each) for each in tables]):
        return by_time, None
    return _by_groups(fields[design.groups], tables, most), None


def _is_sorted(pair: Pair) -> bool:
    """Whether neighbouring rows are alike only for that."""
    if pair.design.timeline is not None:
        return False
    x, y = pair.samples
    if any(Series.of_file(one, searched_columns(pair), other).keys for one, other in ((x, y), (y, x))):
        return True
    # Groups that come in runs are a category's values, if they are no groups.
    return pair.design.groups is not None or any(notice.code == "dependent-rows" for notice in pair.notices)


def _names_groups(name: str | int, units: int) -> bool:
    """Among few, an id such as that of a country may as well be a category."""
    return hint(name) is Hint.PERSON or (hint(name) is Hint.ID and units > 2 * _SMALL_GROUP)


def _by_time(field: Field, tables: Sequence[Table], most: int) -> Parting | None:
    if field.kind == "text":
        return None
    field = without_values(field)
    times = [field.typed(table.column(str(field.name)), table.name) for table in tables]
    if not has_enough_steps(times):
        return None
    parting = Parting("time", most, field)
    if field.kind != "date" or field.is_duration:
        return parting
    first, last = era_around(np.concatenate(times)).borders.tolist()
    return replace(parting, era=(first, last))


def _by_groups(field: Field, tables: Sequence[Table], most: int) -> Parting:
    parting = Parting("groups", most, Field(field.name, hashed_as(field).kind, declared=field.declared))
    keys = np.concatenate([parting.keys(table) for table in tables])
    groups = len(np.unique(keys))
    if len(keys) >= _SMALL_GROUP * groups:
        return parting
    return replace(parting, most=int(np.clip(groups // _GROUPS_A_PART, 2, most)))
