"""Reads log-probabilities: one token a row, or one sequence a row with its tokens in lists; or the top tokens."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Integers, offsets
from fdiv._core.notices import InputError
from fdiv._core.text import normalize_name
from fdiv.io.files import read_table_or_records
from fdiv.io.options import ReadOptions
from fdiv.tables.values.table import Column, Table


class Tokens(NamedTuple):
    table: Table  # one token a row
    sequences: list[Integers] | None  # each one's rows; None if the rows are independent


class TopTokens(NamedTuple):
    cells: list[list[Any]]  # for each name, each row's value
    sequences: list[Any] | None  # each row's


def read_tokens(path: Path, names: Sequence[str], sequence: str | None, options: ReadOptions) -> Tokens | TopTokens:
    """`names` are the columns that have a value for each token."""
    table = read_table_or_records(
        path, replace(options, whole_lists=True), lambda row: any(_is_nested(_cell(row, name)) for name in names)
    )
    if isinstance(table, list):
        for name in (*names, *filter(None, [sequence])):
            if lacking := [number for number, row in enumerate(table, 1) if _cell(row, name, ...) is ...]:
                keys = ", ".join(map(repr, list(table[lacking[0] - 1])[:10]))
                raise InputError(f"{path.name}: data row {lacking[0]:,} has no key {name!r}. It has {keys}.")
        labels = [str(_cell(row, sequence)) for row in table] if sequence else None
        return TopTokens([[_cell(row, name) for row in table] for name in names], labels)
    columns = [table.column(name) for name in names]
    if not any(column.holds_lists for column in columns):
        return Tokens(table, list(table.groups(sequence).values()) if sequence else None)

    if plain := [column.name for column in columns if not column.holds_lists]:
        raise InputError(f"{table.name}: column {plain[0]!r} needs a list of numbers in each row, as the others have.")
    lengths = np.array([[len(cell) for cell in column.values] for column in columns])
    if (unequal := np.argwhere(lengths != lengths[0])).size:
        which, row = unequal[0]
        raise InputError(
            f"{table.name}: in data row {row + 1}, {names[0]!r} has {lengths[0, row]:,} numbers but {names[which]!r} "
            f"has {lengths[which, row]:,}. Both models must score the same tokens."
        )
    # A prompt's first token has no log-probability.
    unscored = np.all([[len(cell) and np.isnan(cell[0]) for cell in column.values] for column in columns[:2]], axis=0)
    lengths -= unscored
    if not lengths.any():
        raise InputError(f"{table.name}: every list in column {names[0]!r} is empty.")
    flat = tuple(
        Column(
            column.name, np.concatenate([cell[int(skip) :] for cell, skip in zip(column.values, unscored, strict=True)])
        )
        for column in columns
    )
    starts, owners = offsets(lengths[0]), np.repeat(np.arange(len(table)), lengths[0])
    rows = table.groups(sequence).values() if sequence else np.arange(len(table))[:, None]
    sequences = (np.concatenate([np.arange(starts[row], starts[row + 1]) for row in group]) for group in rows)
    return Tokens(replace(table, contents=flat, positions=owners), [tokens for tokens in sequences if len(tokens)])


def _cell(row: Any, name: str, missing: Any = None) -> Any:
    """A key in any letter case, or parent.child."""
    if not isinstance(row, dict):
        return missing
    if (
        key := name
        if name in row
        else next((each for each in row if normalize_name(each) == normalize_name(name)), None)
    ) is not None:
        return row[key]
    parent, dot, child = name.partition(".")
    return _cell(_cell(row, parent), child, missing) if dot else missing


def _is_nested(cell: Any) -> bool:
    return isinstance(cell, dict) or (isinstance(cell, list) and any(isinstance(each, dict | list) for each in cell))
