"""Takes groups, times and weights out of the tables, or from the arrays that were given beside them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv._core.spelling import option, place
from fdiv.tables.meaning.agreement import typed_together
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Column, Table


class Roles(NamedTuple):
    """Each has an array for each table, if it was given."""

    groups: list[Floats] | None = None
    time: list[Floats] | None = None
    weights: list[Floats] | None = None


def take_roles(tables: Sequence[Table], **given: Any) -> tuple[list[Table], Roles]:
    """The tables without the columns that were named, and each role's values."""
    roles = roles_of(tables, **given)
    if keys := [str(value) for value in given.values() if is_name(value)]:
        # The other columns keep their numbers.
        tables = [replace(table.select(keys=keys), named=True) for table in tables]
    return list(tables), roles


def roles_of(tables: Sequence[Table], **given: Any) -> Roles:
    found = {}
    for role, value in given.items():
        if role == "time" and is_switch(value) and value:
            found[role] = [np.arange(float(len(table))) for table in tables]
        elif value is not None and not is_off(value):
            found[role] = _checked(role, _columns(role, value, tables), tables)
    return Roles(**found)


def with_target(tables: Sequence[Table], target: Any) -> tuple[list[Table], int | str]:
    """The tables with the target among their columns, and its name."""
    columns = _columns("target", target, tables)
    if is_name(target):
        return list(tables), columns[0].name if any(table.named for table in tables) else int(columns[0].name)
    name = "target"
    while any(table.matching(name) for table in tables):
        name += "_"
    added = [replace(t, contents=[*t.columns, c._replace(name=name)]) for t, c in zip(tables, columns, strict=True)]
    return added, name if any(table.named for table in tables) else tables[0].shape[1]


def is_name(value: Any) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def is_switch(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def is_off(value: Any) -> bool:
    """Whether the user has said that there is no such role."""
    return is_switch(value) and not value


def _columns(role: str, value: Any, tables: Sequence[Table]) -> list[Column]:
    if is_name(value):
        return [table.column(str(value)) for table in tables]
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(tables) or is_name(value[0]):
        raise InputError(f"{role} must name one column of both samples, or be a pair of arrays, one for each.")
    columns = []
    for table, values in zip(tables, value, strict=True):
        if values is None and role == "weights":
            values = np.ones(len(table))
        own = as_table(values, f"The {role} of {table.name}")
        if own.shape != (len(table), 1):
            raise InputError(f"{own.name} must be one value for each of its {len(table):,} rows; got {own.shape}.")
        columns.append(own.columns[0]._replace(name=role))
    return columns


def _checked(role: str, columns: Sequence[Column], tables: Sequence[Table]) -> list[Floats]:
    if not all(map(len, tables)):
        raise InputError(f"{next(table.name for table in tables if not len(table))} has no rows.")
    field, typed = typed_together(columns, tables)
    if (role == "time" and field.kind == "text") or (role == "weights" and field.kind != "numeric"):
        wanted = "numbers or dates" if role == "time" else "numbers"
        raise InputError(f"{option(role)} needs {wanted}, but column {field.name!r} holds {field.kind}.")
    typed = [values.astype(float) + (field.origin if role == "weights" else 0) for values in typed]
    for table, values in zip(tables, typed, strict=True):
        faults = {"a missing or infinite": ~np.isfinite(values), "a negative": (values < 0) & (role == "weights")}
        for fault, rows in faults.items():
            if rows.any():
                where = place(table.file_rows(np.flatnonzero(rows))[0])
                raise InputError(
                    f"{table.name} has {fault} value for {option(role)} {where}. Mend it, or drop the row."
                )
        if role == "weights" and np.count_nonzero(values) < 2:
            raise InputError(f"The weights of {table.name} are all zero, or all but one. At least 2 rows must count.")
    return typed
