"""What the user says of how to read a file, and which of its columns to use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fdiv._core.notices import InputError
from fdiv.tables.columns import Notation, read_columns
from fdiv.tables.table import Table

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

    def table(
        self, name: str, stored: Iterable[tuple[str, Any]], named: bool = True, notes: Sequence[str] = ()
    ) -> Table:
        columns = read_columns(stored, Notation(True, self.decimal, self.delimiter == ";", self.keys, self.whole_lists))
        check_width(len(columns), name)
        return Table(name, columns, named, tuple(notes))


class Selection(NamedTuple):
    """The columns to use, to leave out, and to take as categories."""

    only: Sequence[str] = ()
    ignored: Sequence[str] = ()
    categories: Sequence[str] = ()

    def of(self, tables: Sequence[Table], keys: Sequence[str] = ()) -> list[Table]:
        for name in (*self.ignored, *self.categories):
            if not any(table.matching(name) for table in tables):
                tables[0].column(name)
        return [table.select(self.only, self.ignored, keys) for table in tables]


def check_width(columns: int, file: str) -> None:
    if columns > _MOST_COLUMNS:
        raise InputError(
            f"{file} has {columns:,} columns, and the limit is {_MOST_COLUMNS:,}. Are its rows and columns swapped?"
        )
