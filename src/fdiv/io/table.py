"""A table as read from a file, and the selections that commands make from it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv._arrays import Booleans, Floats, Integers
from fdiv._columns import Sample
from fdiv._inputs import listing


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise worked out from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    keys: tuple[str, ...] = ()  # columns that name things, and so stay as they are written


@dataclass(frozen=True)
class Column:
    name: str
    values: NDArray[Any]  # floats with NaN for missing, or strings with None for missing
    fault: str | None = None  # why it cannot be used as data, though it can be ignored or name things
    is_date: bool = False  # its values are seconds

    @property
    def kind(self) -> str:
        return "date" if self.is_date else "numeric" if self.is_numeric else "text"

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind == "f"


def fold(name: str) -> str:
    """What column names are matched by."""
    return " ".join(name.casefold().split())


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    named: bool = True  # False if the columns are only numbered
    notes: tuple[str, ...] = ()  # what was skipped or left out

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def has(self, name: str) -> bool:
        return any(fold(column.name) == fold(name) for column in self.columns)

    def column(self, name: str) -> Column:
        exact = [column for column in self.columns if column.name == name]
        for column in exact or self.columns:
            if fold(column.name) == fold(name):
                return column
        known = listing((column.name for column in self.columns), most=12)
        raise ValueError(f"{self.name} has no column {name!r}. Its columns are {known}.")

    def numbers(self, name: str, needed: Booleans | None = None) -> Floats:
        """A column that must hold a number in every row, or in those that are `needed`."""
        column = self.column(name)
        if not column.is_numeric:
            fault = (column.fault or "holds text, not numbers.").partition(", or leave")[0].rstrip(".")
            raise ValueError(f"{self.name}: column {column.name!r} {fault}.")
        if (missing := np.flatnonzero(np.isnan(column.values) & (True if needed is None else needed))).size:
            raise ValueError(f"{self.name}: column {column.name!r} has no value in data row {missing[0] + 1}.")
        return column.values

    def rows(self, name: str, rows: Integers) -> "Table":
        return replace(self, name=name, columns=tuple(replace(c, values=c.values[rows]) for c in self.columns))

    def groups(self, key: str, skip_empty: bool = False) -> dict[str, Integers]:
        """The rows that hold each value of a column, in order of first appearance."""
        groups: dict[str, list[int]] = {}
        column = self.column(key)
        for row, value in enumerate(column.values.tolist()):
            if value is not None and value == value:
                groups.setdefault(f"{value:.17g}" if column.is_numeric else value, []).append(row)
            elif not skip_empty:
                raise ValueError(f"{self.name}: column {column.name!r} is empty in data row {row + 1}. Fill it in.")
        return {value: np.array(rows) for value, rows in groups.items()}

    def select(self, only: Sequence[str], ignored: Iterable[str]) -> "Table":
        """The columns that hold data: `only` those if any are given, and none of the `ignored`."""
        dropped = {fold(name) for name in ignored}
        chosen = [
            c for c in (map(self.column, dict.fromkeys(only)) if only else self.columns) if fold(c.name) not in dropped
        ]
        for column in chosen:
            if column.fault:
                raise ValueError(f"{self.name}: column {column.name!r} {column.fault}")
        if not chosen:
            raise ValueError(f"{self.name} has no column left to use.")
        return replace(self, columns=tuple(chosen))

    def summary(self) -> str:
        """Such as "3 numeric, 1 text columns"."""
        counts = Counter(column.kind for column in self.columns)
        return (
            ", ".join(f"{count:,} {kind}" for kind, count in counts.items()) + " column" + "s" * (len(self.columns) > 1)
        )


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
