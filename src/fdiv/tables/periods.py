"""Joins batches into one table, and cuts a table into periods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import InputError
from fdiv.tables.dependence import sort_keys
from fdiv.tables.design.roles import Roles
from fdiv.tables.meaning.field import Field
from fdiv.tables.meaning.schema import Schema, typed_together
from fdiv.tables.values.frames import as_table, as_tables
from fdiv.tables.values.table import Column, Table


def joined(data: Any, name: str) -> tuple[Table, Integers | None]:
    """One table, and each row's batch if it was a list of batches. A list of rows is a table."""
    listed = (
        isinstance(data, list | tuple)
        and len(data)
        and not isinstance(data[0], Mapping | list | tuple | str | int | float | np.generic)
    )
    if not (listed or isinstance(data, Mapping) or getattr(data, "ndim", 0) == 3):
        return as_table(data, name).copy(), None
    tables = as_tables(data, "reference")
    if empty := [table.name for table in tables if not len(table)]:
        raise InputError(f"{empty[0]} has no rows.")
    first, columns = tables[0], []
    schema = Schema([Field(c.name if first.named else i) for i, c in enumerate(first.columns)], first.name)
    for parts in zip(*map(schema.columns_of, tables), strict=True):
        field, values = typed_together(parts, tables)
        texts = [part.text for part in parts]
        text = _joined_text(texts, tables) if field.kind == "numeric" and all(texts) else None
        whole = Column(
            parts[0].name, np.concatenate(values), field.kind, field.words, field.declared, text, field.origin
        )
        columns.append(whole._replace(date_order=field.date_order, is_duration=field.is_duration))
    batches = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return replace(first, name=name, contents=columns, positions=None, aside=()), batches


def _joined_text(texts: Sequence[Column | None], tables: Sequence[Table]) -> Column:
    parts = [each for each in texts if each]
    field, values = typed_together(parts, tables)
    return Column(parts[0].name, np.concatenate(values), "text", field.words)


def places(typed: Floats, fields: Sequence[Field], roles: Roles, rng: np.random.Generator) -> Integers:
    """Each row's place in the order from which periods are cut. Rows that must stay together share one."""
    order = np.arange(float(len(typed)))
    if roles.time:
        order = roles.time[0]
    elif (keys := sort_keys(typed[:: 1 + len(typed) // 10_000])) and fields[keys[0]].kind != "date":
        # The pieces of a sorted table would differ so much that no batch could raise an alarm.
        order = rng.random(len(typed))
    if roles.groups:
        groups = np.unique(roles.groups[0], return_inverse=True)[1]
        order = np.argsort(np.argsort(np.bincount(groups, order) / np.bincount(groups), kind="stable"))[groups]
    return np.sort(order).searchsorted(order)


def cut(places: Integers, count: int) -> Integers:
    """Each row's period, of about `count` with equally many rows."""
    return np.unique(places * count // len(places), return_inverse=True)[1]


def marking(typed: Floats, fields: Sequence[Field], periods: Integers) -> dict[int, str]:
    """The columns that only say which period a row is from, as a "time" or a label of "groups" does."""
    some, found = np.random.default_rng(0).permutation(len(typed))[:50_000], {}
    for place, field in enumerate(fields):
        order = some[np.argsort(typed[some, place], kind="stable")]
        order = order[~np.isnan(typed[order, place])]
        values, own = typed[order, place], periods[order]
        if 2 * len(order) < len(some) or own.min() == own.max():
            continue
        together, tied = np.diff(own) == 0, np.diff(values) == 0
        is_trend = field.kind == "date" or np.abs(own - np.sort(own)).mean() < 0.5
        if field.kind != "text" and together.mean() > 0.8 and is_trend:
            found[place] = "time"
        elif 3 * tied.sum() > len(order) and together[tied].mean() > 0.95 and not (values % 1).any():
            found[place] = "groups"
    return found if len(found) < len(fields) else {}
