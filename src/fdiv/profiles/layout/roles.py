"""From a sample's design to a profile's parts, and to the columns that only a second table can tell from data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdiv.profiles.layout.fields import era_around, without_values
from fdiv.profiles.layout.layout import Suspect
from fdiv.profiles.layout.parting import Parting
from fdiv.tables.bookkeeping.dates import is_brief
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.bookkeeping.ids import likely_groups
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.series import Series, has_enough_steps, searched_columns
from fdiv.tables.design.units import are_brief
from fdiv.tables.meaning.field import Field
from fdiv.tables.meaning.names import Hint, hint, may_name_a_measurement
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
        if hint(field.name) is Hint.TIME:
            found[field.name] = Suspect("time", is_doubtful=may_name_a_measurement(field.name))
        elif field.kind == "date" and hint(field.name) is not Hint.BIRTH and is_brief(halves.samples[0].columns[index]):
            found[field.name] = Suspect("time", is_doubtful=True)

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


def parting_of(pair: Pair, tables: Sequence[Table], suspected: str | int | None, most: int) -> Parting:
    """`suspected` is a column that may name groups."""
    design = pair.design
    fields = {field.name: field.source or field for field in pair.schema.fields}
    by_time = _by_time(None if design.time is None or design.time is True else fields[design.time], tables, most)
    groups = design.groups if design.groups is not None else suspected
    has_blocks = design.timeline is not None
    if by_time and (has_blocks or groups is None):
        return by_time
    if groups is not None and not has_blocks:
        # Stretches of time hold brief groups whole, and show what a day has in common too.
        if by_time and design.row_units is not None and are_brief(design, [by_time.keys(each) for each in tables]):
            return by_time
        return _by_groups(fields[groups], tables, most)
    x, y = pair.samples
    is_sorted = any(Series.of_file(one, searched_columns(pair), other).keys for one, other in ((x, y), (y, x)))
    is_stacked = any(notice.code == "dependent-rows" for notice in pair.notices)
    return Parting("rows" if (is_sorted or is_stacked) and not has_blocks else "order", most)


def _names_groups(name: str | int, units: int) -> bool:
    """Among few, an id such as that of a country may as well be a category."""
    return hint(name) is Hint.PERSON or (hint(name) is Hint.ID and units > 2 * _SMALL_GROUP)


def _by_time(field: Field | None, tables: Sequence[Table], most: int) -> Parting | None:
    if field is None or field.kind == "text":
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
    parting = Parting("groups", most, Field(field.name, field.kind))
    keys = np.concatenate([parting.keys(table) for table in tables])
    groups = len(np.unique(keys))
    if len(keys) >= _SMALL_GROUP * groups:
        return parting
    return replace(parting, most=int(np.clip(groups // _GROUPS_A_PART, 2, most)))
