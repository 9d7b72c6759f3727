"""Reads log-probabilities: one token a row, or one sequence a row with its tokens in lists; or the top tokens."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Integers, offsets
from fdiv._core.notices import InputError
from fdiv._core.spelling import can_pass, option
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
    lines: tuple[int, ...]


def read_tokens(
    path: Path, logs: Sequence[str], mask: str | None, sequence: str | None, options: ReadOptions
) -> Tokens | TopTokens:
    """`logs` and `mask` name the columns that have a value for each token."""
    names = [*logs, mask] if mask else logs

    def has_top_tokens(record: dict[str, Any]) -> bool:
        return any(_is_nested(_cell(record, name)) for name in names)

    def checked(line: int, record: dict[str, Any]) -> dict[str, Any]:
        for name in logs:
            cell = _cell(record, name, 0.0)
            if not _is_plainly_sound(cell):
                _check_cell(cell, _cell(record, mask) if mask else None, f"{path.name}, line {line:,}: {name}")
        return record

    table = read_table_or_records(path, replace(options, whole_lists=True), has_top_tokens, checked)
    if isinstance(table, list):
        return _top_tokens(table, names, sequence, path.name)
    columns = [table.column(name) for name in names]
    if not any(column.holds_lists for column in columns):
        return Tokens(table, list(table.groups(sequence).values()) if sequence else None)
    _check_lists(table, columns, names)
    return _one_token_a_row(table, columns, names, sequence)


def _top_tokens(numbered: list[tuple[int, Any]], names: Sequence[str], sequence: str | None, file: str) -> TopTokens:
    lines, records = zip(*numbered, strict=True)
    absent = object()
    for name in [*names, sequence] if sequence else names:
        for line, record in numbered:
            if _cell(record, name, absent) is absent:
                keys = ", ".join(map(repr, list(record)[:10]))
                raise InputError(f"{file}: line {line:,} has no key {name!r}. It has {keys}.")
    cells = [[_cell(record, name) for record in records] for name in names]
    labels = [str(_cell(record, sequence)) for record in records] if sequence else None
    return TopTokens(cells, labels, lines)


def _is_plainly_sound(cell: Any) -> bool:
    """A quick look at a number, or a list of them."""
    try:
        return bool((sum(cell) if isinstance(cell, list) else cell) < math.inf)
    except (TypeError, OverflowError):
        return False


def _check_cell(cell: Any, mask: Any, place: str) -> None:
    """While the line is still known. A prompt's first token may be null, and a lone number may be quoted."""
    is_list = isinstance(cell, list)
    flags = mask if isinstance(mask, list) else [mask]
    for at, value in enumerate(cell if is_list else [cell]):
        is_missing = value is None or (isinstance(value, float) and math.isnan(value))
        is_text = is_list and isinstance(value, str)
        is_masked = at < len(flags) and flags[at] in (0, "0")
        if is_text or (not is_masked and (value == math.inf or (is_missing and (at > 0 or not is_list)))):
            where = f" at token {at + 1:,}" if is_list else ""
            or_mask = f", or leave such draws out with {option('mask')}" if can_pass("mask") and not is_text else ""
            raise InputError(f"{place} has {json.dumps(value)}{where}. Give a log-probability as a number{or_mask}.")


def _check_lists(table: Table, columns: Sequence[Column], names: Sequence[str]) -> None:
    if plain := [column.name for column in columns if not column.holds_lists]:
        raise InputError(f"{table.name}: column {plain[0]!r} needs a list of numbers in each row, as the others have.")
    lengths = np.array([[len(cell) for cell in column.values] for column in columns])
    if (unequal := np.argwhere(lengths != lengths[0])).size:
        which, row = unequal[0]
        raise InputError(
            f"{table.name}: in data row {row + 1}, {names[0]!r} has {lengths[0, row]:,} numbers but {names[which]!r} "
            f"has {lengths[which, row]:,}. Both models must score the same tokens."
        )


def _one_token_a_row(table: Table, columns: Sequence[Column], names: Sequence[str], sequence: str | None) -> Tokens:
    # A prompt's first token has no log-probability under either model.
    p_lists, q_lists = columns[0].values, columns[1].values
    starts = [1 if len(p) and np.isnan(p[0]) and np.isnan(q[0]) else 0 for p, q in zip(p_lists, q_lists, strict=True)]
    lengths = np.array([len(cell) for cell in p_lists]) - starts
    if not lengths.any():
        raise InputError(f"{table.name}: every list in column {names[0]!r} is empty.")
    flat = []
    for column in columns:
        scored = [cell[start:] for cell, start in zip(column.values, starts, strict=True)]
        flat.append(Column(column.name, np.concatenate(scored)))
    row_of_token = np.repeat(np.arange(len(table)), lengths)

    bounds = offsets(lengths)
    sequences = []
    for rows in table.groups(sequence).values() if sequence else np.arange(len(table))[:, None]:
        tokens = np.concatenate([np.arange(bounds[row], bounds[row + 1]) for row in rows])
        if len(tokens):
            sequences.append(tokens)
    return Tokens(replace(table, contents=flat, positions=row_of_token), sequences)


def _cell(row: Any, name: str, missing: Any = None) -> Any:
    """A key in any letter case, or parent.child."""
    if not isinstance(row, dict):
        return missing
    if name in row:
        return row[name]
    for key, value in row.items():
        if normalize_name(key) == normalize_name(name):
            return value
    parent, dot, child = name.partition(".")
    return _cell(_cell(row, parent), child, missing) if dot else missing


def _is_nested(cell: Any) -> bool:
    return isinstance(cell, dict) or (isinstance(cell, list) and any(isinstance(each, dict | list) for each in cell))
