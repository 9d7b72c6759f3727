"""Reads a table as the distances between sets, as `fdiv matrix` saves them."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import normalize_name
from fdiv._runtime.output import from_text
from fdiv.tables.values.table import Column, Table
from fdiv.tables.values.written.cells import kind_of


def as_matrix(table: Table) -> tuple[list[str], Floats]:
    """The sets' names, and a square of numbers with 0 down its diagonal. Rows and columns are matched by name."""
    # One more column may name the rows.
    is_square = table.shape[1] - len(table) in (0, 1)
    labelled = _in_order_of_rows(table) if is_square else None
    columns = labelled or table.columns[-len(table) :]
    if labelled:
        _check_numbers(table, labelled)
    elif not is_square or any(column.kind != "numeric" for column in columns):
        raise _not_a_matrix(table, "")

    names = [from_text(column.name) for column in columns]
    matrix = np.array([column.values for column in columns], float).T
    nonzero = np.flatnonzero(np.nan_to_num(matrix.diagonal()))
    if nonzero.size:
        if not labelled:
            needs = "0 down its diagonal, with its rows and columns in one order"
            raise _not_a_matrix(table, f" If it is a matrix of distances, it needs {needs}.")
        raise InputError(
            f"{table.name} has {matrix.diagonal()[nonzero[0]]:g} for {names[nonzero[0]]!r} against itself, but a "
            "matrix of distances needs 0 down its diagonal. If these are similarities, convert them."
        )
    if (empty := np.argwhere(np.isnan(matrix))).size:
        row, column = empty[0]
        raise InputError(
            f"{table.name} has no value in row {names[row]!r}, column {names[column]!r}. A matrix of distances needs "
            "one in every cell. Fill it in."
        )
    return names, matrix


def _in_order_of_rows(table: Table) -> list[Column] | None:
    """A column for each row, if some other column names the rows as the header names the columns."""
    texts = (column for column in table.columns if column.kind == "text" and not np.isnan(column.values).any())
    written = ([column.words[int(code)] for code in column.values] for column in texts)
    exact = {column.name: column for column in table.columns}
    normalized = {normalize_name(column.name): column for column in table.columns}
    for labels in chain([table.row_names], written):
        matches = (exact.get(label) or normalized.get(normalize_name(label)) for label in labels)
        found = [column for column in matches if column]
        if len({column.name for column in found}) == len(table):
            return found
    return None


def _check_numbers(table: Table, columns: Sequence[Column]) -> None:
    for column in columns:
        if column.fault or column.kind != "numeric":
            stray = next((word for word in column.words if kind_of(word) == "word"), None)
            fault = column.fault or "does not hold numbers."
            if stray:
                fault = f"holds {stray!r}. Correct that cell."
            raise InputError(f"{table.name} is a matrix of distances, but column {column.name!r} {fault}")


def _not_a_matrix(table: Table, more: str) -> InputError:
    known = listing((column.name for column in table.columns), most=12)
    return InputError(
        f"Pass {option('set_column', ...)} to say which set each row of {table.name} is in. "
        f"Its columns are {known}.{more}"
    )
