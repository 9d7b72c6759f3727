"""Chooses the columns of tables that are to be compared, and turns the tables into samples."""

from collections.abc import Sequence
from dataclasses import replace

from fdiv._columns import Sample
from fdiv._inputs import listing
from fdiv._text import fold
from fdiv.io.table import Column, Selection, Table


def data_columns(tables: Sequence[Table], selection: Selection, keys: Sequence[str] = ()) -> list[Table]:
    """As `Table.select`. A column that is empty in every table goes too; empty in some, it is a difference."""
    only, ignored, categories = selection
    for name in ignored:
        if not any(table.matching(name) for table in tables):
            tables[0].column(name)
    tables = [table.with_categories(categories).select(only, ignored, keys) for table in tables]
    first_filled: dict[str, tuple[Table, Column]] = {}
    for table in tables:
        for position, column in enumerate(table.columns):
            key = fold(column.name) if table.named else str(position)
            known = first_filled.get(key)
            if (not known or known[1].is_date != column.is_date) and not column.is_empty:
                _check_same_kind(first_filled.setdefault(key, (table, column)), (table, column))
    return [_without_empty(table, set(first_filled)) if table.named else table for table in tables]


def _check_same_kind(*sides: tuple[Table, Column]) -> None:
    where = {column.kind: table.name for table, column in sides}
    if len(where) > 1:
        other = "text" if "text" in where else "numeric"
        raise ValueError(
            f"Column {sides[0][1].name!r} holds dates or times in {where['date']}, but "
            f"{'text' if other == 'text' else 'plain numbers'} in {where[other]}. Write both as 2024-01-31 (in "
            "pandas' to_json, with date_format='iso'), or leave the column out with --ignore."
        )


def _without_empty(table: Table, filled: set[str]) -> Table:
    if not (empty := [column.name for column in table.columns if fold(column.name) not in filled]):
        return table
    if len(empty) == len(table.columns):
        raise ValueError(f"{table.name} has no values in {listing(empty)}, and no other column to use.")
    note = f"left out the empty column{'s' * (len(empty) > 1)} {listing(empty)}"
    return replace(table, columns=tuple(c for c in table.columns if fold(c.name) in filled), notes=(*table.notes, note))


def samples(tables: Sequence[Table]) -> list[Sample]:
    """The tables as samples, with each column spelt as in the first table that has it."""
    spelling: dict[str, str] = {}
    result = []
    for table in tables:
        names = [column.name for column in table.columns]
        if len(set(map(fold, names))) == len(names):
            names = [spelling.setdefault(fold(name), name) if table.named else name for name in names]
        columns = (column.values if column.is_numeric else (column.values,) for column in table.columns)
        result.append(Sample.of_columns(table.name, columns, names if table.named else None, len(table)))
    return result
