"""Joins batches into one table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.notices import InputError
from fdiv.tables.meaning.agreement import typed_together
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.values.frames import as_table, as_tables
from fdiv.tables.values.table import Column, Table


def joined(data: Any, name: str) -> tuple[Table, Integers | None]:
    """One table, and each row's batch if it was several."""
    if not is_batches(data):
        return as_table(data, name).copy(), None
    tables = as_tables(data, "reference")
    if empty := [table.name for table in tables if not len(table)]:
        raise InputError(f"{empty[0]} has no rows.")
    first = tables[0]
    schema = Schema([Field(column.name if first.named else i) for i, column in enumerate(first.columns)], first.name)
    columns = [_joined_column(parts, tables) for parts in zip(*map(schema.columns_of, tables), strict=True)]
    batches = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return replace(first, name=name, contents=columns, positions=None, aside=()), batches


def is_batches(data: Any) -> bool:
    if isinstance(data, list | tuple):
        # A list of rows, or of cells, is one table.
        return len(data) > 0 and not isinstance(data[0], Mapping | list | tuple | str | int | float | np.generic)
    return isinstance(data, Mapping) or getattr(data, "ndim", 0) == 3


def _joined_column(parts: Sequence[Column], tables: Sequence[Table]) -> Column:
    field, values = typed_together(parts, tables)
    texts = [part.text for part in parts if part.text]
    text = _joined_text(texts, tables) if field.kind == "numeric" and len(texts) == len(parts) else None
    whole = Column(parts[0].name, np.concatenate(values), field.kind, field.words, field.declared, text, field.origin)
    return whole._replace(date_order=field.date_order, is_duration=field.is_duration)


def _joined_text(parts: Sequence[Column], tables: Sequence[Table]) -> Column:
    field, values = typed_together(parts, tables)
    return Column(parts[0].name, np.concatenate(values), "text", field.words)
