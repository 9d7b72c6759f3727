"""Reads log-probabilities: one token a row, or one sequence a row with its tokens in lists."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Integers, offsets
from fdiv._core.notices import InputError
from fdiv.io.files import read_table
from fdiv.io.options import ReadOptions
from fdiv.tables.table import Column, Table


class Tokens(NamedTuple):
    table: Table  # one token a row
    sequences: list[Integers] | None  # each one's rows; None if the rows are independent


def read_tokens(path: Path, names: Sequence[str], sequence: str | None, options: ReadOptions) -> Tokens:
    """`names` are the columns that have a value for each token."""
    table = read_table(path, replace(options, whole_lists=True))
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
    if not lengths.any():
        raise InputError(f"{table.name}: every list in column {names[0]!r} is empty.")
    flat = tuple(Column(column.name, np.concatenate(column.values)) for column in columns)
    starts, owners = offsets(lengths[0]), np.repeat(np.arange(len(table)), lengths[0])
    rows = table.groups(sequence).values() if sequence else np.arange(len(table))[:, None]
    sequences = (np.concatenate([np.arange(starts[row], starts[row + 1]) for row in group]) for group in rows)
    return Tokens(replace(table, contents=flat, positions=owners), [tokens for tokens in sequences if len(tokens)])
