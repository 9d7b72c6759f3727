"""What the user says of how to read a file, and which of its columns to use."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import can_pass, option
from fdiv._core.text import normalize_name
from fdiv.tables.sources.source import Source
from fdiv.tables.values.columns import read_columns
from fdiv.tables.values.stored import Notation
from fdiv.tables.values.table import Table

Opened = TypeVar("Opened", bound=Table | Source)

# A wider file more likely has its rows and columns swapped, and each column costs time however short it is.
_MOST_COLUMNS = 20_000
# What pandas calls an index with no name when it reads one back from a CSV file.
PANDAS_INDEX = "Unnamed: 0"
INDEX_NOTE = "left out the unnamed index column"


class NoRows(InputError):
    """A file that is sound, but empty. To a monitor that may be as usual, as on a Sunday."""


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise worked out from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    quotes: bool | None = None  # whether they enclose cells; True also vouches for cells that span lines
    skip: int = 0  # lines at the top
    sheet: str | None = None
    array: str | None = None  # the one to take from an NPZ file
    keys: tuple[str, ...] = ()  # columns that name things or categories, and so stay as they are written
    whole_lists: bool = False  # keep a list in its cell, rather than spread it over columns
    only: tuple[str, ...] = ()  # the columns that will be used, if not all
    ignored: tuple[str, ...] = ()
    has_types: bool = False  # the format gives each column a type
    partition_keys: tuple[str, ...] = ()
    needed: tuple[str, ...] = ()  # columns with a role, which are read whatever `only` and `ignored` say
    keep_index: bool = False  # read an unnamed index as the column PANDAS_INDEX, since it may hold the times

    def unused(self, names: Sequence[str]) -> set[str]:
        """Those of a file's columns that nothing asks for. Asking for `v[0]` or `v.age` asks for `v`."""
        if not (self.only or self.ignored):
            return set()
        needed = _with_parents([*self.needed, *self.keys])
        chosen = _with_parents(self.only)
        # As in `Table.matching`, another letter case counts only if no column has the very name.
        inexact = {normalize_name(name) for name in self.ignored if name not in names}
        ignored = {name for name in names if name in self.ignored or normalize_name(name) in inexact}
        unchosen = {name for name in names if self.only and normalize_name(name) not in chosen}
        return {name for name in ignored | unchosen if normalize_name(name) not in needed}

    def used(self, names: Sequence[str]) -> list[str]:
        unused = self.unused(names)
        # With no column at all, there would be no table to say which ones the file has.
        return [name for name in names if name not in unused] or list(names[:1])

    @property
    def notation(self) -> Notation:
        return Notation(
            in_file=True,
            has_types=self.has_types,
            partition_keys=self.partition_keys,
            decimal=self.decimal,
            semicolons=self.delimiter == ";",
            categories=self.keys,
            whole_lists=self.whole_lists,
        )

    def table(
        self, name: str, stored: Iterable[tuple[str, Any]], named: bool = True, notes: Sequence[str] = ()
    ) -> Table:
        columns = read_columns(stored, self.notation)
        check_width(len(columns), name)
        return Table(name, columns, named, tuple(notes))


def _with_parents(names: Sequence[str]) -> set[str]:
    return {normalize_name(name[: end.start()]) for name in names for end in re.finditer(r"[.\[]|$", name)}


class Selection(NamedTuple):
    """The columns to use, to leave out, and to take as categories."""

    only: Sequence[str] = ()
    ignored: Sequence[str] = ()
    categories: Sequence[str] = ()

    def of(self, tables: Sequence[Opened], keys: Sequence[str] = ()) -> list[Opened]:
        for name in (*self.ignored, *self.categories):
            if not any(_has_column(table.head, name) for table in tables):
                # Raises the error that lists the columns.
                tables[0].head.column(name)
        return [cast(Opened, table.select(self.only, self.ignored, keys)) for table in tables]


def _has_column(table: Table, name: str) -> bool:
    return bool(table.matching(name)) or normalize_name(name) in map(normalize_name, table.unread)


def check_width(columns: int, file: str) -> None:
    if columns > _MOST_COLUMNS:
        raise InputError(
            f"{file} has {columns:,} columns, and the limit is {_MOST_COLUMNS:,}. Are its rows and columns swapped?"
        )


def check_names(names: Sequence[str], file: str, options: ReadOptions, otherwise: str = "") -> None:
    """A name may be repeated among the columns that are not used."""
    if not names:
        raise InputError(f"{file} has no columns besides its index.")
    unused = options.unused(names)
    used = [name for name in names if name not in unused]
    check_width(len(used), file)
    if repeated := [name for name, times in Counter(used).items() if times > 1]:
        remedy = f"Rename them, or leave them out with {option('ignore')}." if can_pass("ignore") else "Rename them."
        raise InputError(f"{file} has more than one column named {listing(repeated)}. {remedy}{otherwise}")


@contextmanager
def unreadable(file: str, form: str, remedy: str = "It may be damaged, or cut short.") -> Iterator[None]:
    """Around a library's reading of a file. They raise errors of every class on a damaged one."""
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        cause = " ".join(str(error).split()[:30]).rstrip(".")
        if isinstance(error, NotImplementedError):
            remedy = "It uses a type that Arrow does not read. Save such columns as 64-bit numbers or as text."
        raise InputError(f"{file} could not be read as {form}: {cause}. {remedy}") from None
