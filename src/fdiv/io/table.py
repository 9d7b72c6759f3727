"""A table as read from a file, and the selections that commands make from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fdiv._arrays import Booleans, Floats, Integers
from fdiv._inputs import listing
from fdiv._text import first_few, fold, shortened

_MOST_COLUMNS = 20_000


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise worked out from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    array: str | None = None  # the one to take from an NPZ file
    keys: tuple[str, ...] = ()  # columns that name things or categories, and so stay as they are written
    whole_lists: bool = False  # keep a list in its cell, rather than spread it over columns


class Selection(NamedTuple):
    """The columns to use, to leave out, and to take as categories."""

    only: Sequence[str] = ()
    ignored: Sequence[str] = ()
    categories: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    name: str
    values: NDArray[Any]  # floats with NaN for missing, or strings with None for missing, or arrays of floats
    fault: str | None = None  # why it cannot be used as data, though it can be ignored or name things
    is_date: bool = False  # its values are seconds
    vector: str | None = None  # the name of the list or array that it is one number of

    @property
    def kind(self) -> str:
        return "date" if self.is_date else "numeric" if self.is_numeric else "text"

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.values).all() if self.is_numeric else not any(self.values))

    @property
    def holds_lists(self) -> bool:
        return isinstance(self.values[0], np.ndarray)


def vector_columns(name: str, values: NDArray[Any]) -> list[Column]:
    return [Column(f"{name}[{i}]", column, vector=name) for i, column in enumerate(values.T)]


def list_column(name: str, rows: Sequence[Floats]) -> Column:
    return Column(name, np.fromiter(rows, object, len(rows)))


def check_width(columns: int, file: str) -> None:
    if columns > _MOST_COLUMNS:
        raise ValueError(
            f"{file} has {columns:,} columns, and the limit is {_MOST_COLUMNS:,}. Are its rows and columns swapped?"
        )


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    named: bool = True  # False if the columns are only numbered
    notes: tuple[str, ...] = ()  # what was skipped or left out
    positions: Integers | None = None  # of its rows in the file, if it is a part of one

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def matching(self, name: str) -> list[Column]:
        """The column of that name, or all those of that vector."""
        if exact := [column for column in self.columns if name in (column.name, column.vector)]:
            return exact
        return [
            column for column in self.columns if fold(name) in (fold(column.name), fold(column.vector or column.name))
        ]

    def column(self, name: str) -> Column:
        found = self.matching(name)
        if found and fold(found[0].name) == fold(name):
            return found[0]
        if found:
            raise ValueError(f"{self.name}: column {name!r} holds a list in each row, but one value a row is needed.")
        known = listing(dict.fromkeys(column.vector or column.name for column in self.columns), most=12)
        raise ValueError(f"{self.name} has no column {name!r}. Its columns are {known}.")

    def numbers(self, name: str, needed: Booleans | None = None) -> Floats:
        """A column that must hold a number in every row, or in those that are `needed`."""
        column = self.column(name)
        if not column.is_numeric:
            fault = (column.fault or "holds text, not numbers.").partition(", or leave")[0].rstrip(".")
            raise ValueError(f"{self.name}: column {column.name!r} {fault}.")
        if (missing := np.flatnonzero(np.isnan(column.values) & (True if needed is None else needed))).size:
            raise ValueError(
                f"{self.name}: column {column.name!r} has no value in data row {self.row_numbers(missing)[0]}. "
                "Fill it in, or leave such draws out with --mask."
            )
        return column.values

    def rows(self, name: str, rows: Integers) -> "Table":
        columns = tuple(Column(c.name, c.values[rows], c.fault, c.is_date, c.vector) for c in self.columns)
        return replace(self, name=name, columns=columns, positions=rows)

    def row_numbers(self, rows: Integers) -> list[int]:
        """Counted from 1 among the file's rows of data."""
        return list((1 + (rows if self.positions is None else self.positions[rows])).tolist())

    def groups(self, key: str, skip_empty: bool = False) -> dict[str, Integers]:
        """The rows that hold each value of a column, in order of first appearance."""
        groups: dict[str, list[int]] = {}
        column = self.column(key)
        if column.holds_lists:
            raise ValueError(f"{self.name}: column {key!r} holds a list in each row, but one value a row is needed.")
        for row, value in enumerate(column.values.tolist()):
            if value is not None and value == value:
                groups.setdefault(repr(value).removesuffix(".0") if column.is_numeric else value, []).append(row)
            elif not skip_empty:
                raise ValueError(f"{self.name}: column {column.name!r} is empty in data row {row + 1}. Fill it in.")
        return {value: np.array(rows) for value, rows in groups.items()}

    def select(self, only: Sequence[str], ignored: Sequence[str], keys: Sequence[str] = ()) -> "Table":
        """The columns that hold data: `only` those if any are given, and none of the `ignored` or the `keys`."""
        dropped = {column.name for name in (*ignored, *keys) for column in self.matching(name)}
        wanted = {c.name: c for name in only for c in self.matching(name) or [self.column(name)]}
        chosen = [column for column in (wanted.values() if only else self.columns) if column.name not in dropped]
        for column in chosen:
            if column.fault:
                raise ValueError(f"{self.name}: column {column.name!r} {column.fault}")
        if not chosen:
            raise ValueError(f"{self.name} has no column left to use.")
        notes = self.notes
        if only or ignored:
            used = {column.name for column in chosen} | {c.name for name in keys for c in self.matching(name)}
            unused = dict.fromkeys(c.vector or c.name for c in self.columns if c.name not in used)
            notes += (f"left out {listing(unused)}",) if unused else ()
        return replace(self, columns=tuple(chosen), notes=notes)

    def with_categories(self, names: Sequence[str]) -> "Table":
        """Text in these columns has been kept as it is written, but an array's floats have not."""
        chosen = {self.column(name).name for name in names}
        columns = (
            Column(c.name, np.where(np.isnan(c.values), None, c.values.astype(str)))  # type: ignore[call-overload]
            if c.name in chosen and c.is_numeric
            else c
            for c in self.columns
        )
        return replace(self, columns=tuple(columns))

    def summary(self) -> str:
        """Such as "3 numeric, 1 text columns (text: island)"."""
        counts = Counter(column.kind for column in self.columns)
        kinds = (
            ", ".join(f"{count:,} {kind}" for kind, count in counts.items()) + " column" + "s" * (len(self.columns) > 1)
        )
        named = {
            kind: [shortened(c.name, 30) for c in self.columns if c.kind == kind]
            for kind in counts
            if kind != "numeric"
        }
        listed = "; ".join(f"{kind}: {first_few(names, 4)}" for kind, names in named.items())
        return f"{kinds} ({listed})" if listed else kinds
