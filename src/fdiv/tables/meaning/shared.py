"""Two tables, less the columns that they do not hold alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fdiv.tables.meaning.agreement import KindConflict, decide
from fdiv.tables.meaning.column.field import value_of
from fdiv.tables.meaning.matching import SchemaChange, counterparts, match_columns
from fdiv.tables.values.table import Column, Table


def shared_columns(tables: Sequence[Table], needed: Sequence[str] = ()) -> tuple[Sequence[Table], SchemaChange]:
    """A column that the user has named is `needed`. If one is left out, the tables stay whole, to be refused."""
    x, y = tables
    if not (x.named and y.named) or 0 in (*x.shape, *y.shape):
        return tables, SchemaChange()
    in_x, in_y = _by_name(x, y), _by_name(y, x)
    x_kinds: dict[str, str | None] = {name: _kind(columns) for name, columns in in_x.items()}
    y_kinds: dict[str, str | None] = {name: _kind(columns) for name, columns in in_y.items()}
    recoded = {}
    for name, own in counterparts(in_x, in_y).items():
        columns = [in_x[name][0], in_y[own][0]]
        if x_kinds[name] == y_kinds[own] or any(each.name not in (name, own) for each in columns):
            continue
        if not _conflict(columns, tables):
            y_kinds[own] = None
            if _is_recoded(columns):
                recoded[name] = (columns[0].kind, columns[1].kind)
    change = match_columns(x_kinds, y_kinds, (x.name, y.name))
    change = replace(change, retyped={**change.retyped, **recoded})
    change = change.with_stored_types(stored_types(x), stored_types(y))
    if not change.left_out:
        return tables, change

    kept = [_only(x, in_x, list(change.shared)), _only(y, in_y, list(change.shared.values()))]
    if any((x.matching(name) or y.matching(name)) and not kept[0].matching(name) for name in needed):
        return tables, change
    return kept, change


def stored_types(table: Table) -> dict[str, str]:
    """Of the columns that have one, and have values."""
    return {column.name: column.stored_as for column in table.columns if column.stored_as and not column.is_empty}


def _by_name(table: Table, other: Table) -> dict[str, list[Column]]:
    """A vector is one column, unless the other table has its numbers as columns of their own."""
    spread = {column.name.rpartition("[")[0] for column in other.columns if not column.vector}
    found: dict[str, list[Column]] = {}
    for column in table.columns:
        found.setdefault(column.name if column.vector in spread else column.stored_name, []).append(column)
    return found


def _kind(columns: Sequence[Column]) -> str:
    if len(columns) > 1:
        return f"lists of {len(columns):,} numbers"
    return columns[0].kind


def _conflict(columns: Sequence[Column], tables: Sequence[Table]) -> bool:
    """A column with a fault has none. It is refused later, with the cell that is to blame."""
    if any(column.fault for column in columns):
        return False
    try:
        decide(columns[0].name, columns, tables)
    except KindConflict:
        return True
    return False


def _is_recoded(columns: Sequence[Column]) -> bool:
    """Whether a few codes gave way to words, or words to codes. They can be compared, as categories."""
    if any(column.declared or column.fault or column.is_empty for column in columns):
        return False
    return all(math.isnan(value_of(word)) for column in columns for word in column.words)


def _only(table: Table, by_name: Mapping[str, Sequence[Column]], names: Sequence[str]) -> Table:
    wanted = {column.name for name in names for column in by_name[name]}
    others = [column for column in table.columns if column.name not in wanted]
    return replace(table, contents=[c for c in table.columns if c.name in wanted], aside=[*table.aside, *others])
