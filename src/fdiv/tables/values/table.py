"""Named columns, from a file or a frame, and the selections that can be made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import can_pass, option, place
from fdiv._core.text import normalize_name
from fdiv.tables.period import Period

Kind = Literal["numeric", "date", "text"]
# A float64 holds every whole number up to this one.
EXACT_IN_FLOAT = 2**53


class Column(NamedTuple):
    """What a column holds when its table is read alone. The schema has the last word."""

    name: str
    values: np.ndarray  # numbers, seconds or positions in `words`, with NaN for missing; or an array in each row
    kind: Kind = "numeric"
    words: Sequence[str] = ()
    declared: bool = False  # the user has said that it holds categories
    text: "Column | None" = None  # numbers of few values as they were written, since they may turn out to be codes
    origin: int = 0  # taken from whole numbers that are too long for a float
    date_order: str | None = None  # "day" or "month", if the dates prove which comes first
    month_first: Floats | None = None  # the other reading, if they do not
    decimal_mark: str | None = None  # of numbers that were text, if it made a difference
    blanks_are_words: bool = False  # its only missing values are empty strings, in memory rather than in a file
    fault: str | None = None  # why it cannot be used as data, though it can be ignored or name things
    is_duration: bool = False  # its seconds are a length of time or a time of day, and do not count from 1970
    stored_as: Kind | None = None  # its type where it lay, whatever it was read as; None if it had none
    vector: str | None = None  # the name of the list or array that it is one number of
    markers: tuple[str, ...] = ()  # words such as NA that were read as missing, though they may be categories
    # Dates are instants, and so compare rightly across zones. These say what the clock showed, which periods go by.
    zone: str | None = None  # as Arrow names it
    offsets: Floats | None = None  # each row's seconds east of UTC, if they were written
    low_bits: Integers | None = None  # modulo 2⁶⁴, of whole numbers that `values` holds only roughly
    is_padded: Booleans | None = None  # which numbers were written with zeros in front, as 00501 is, if any were

    @property
    def stored_name(self) -> str:
        """Its name in the file or the frame, where a whole vector has one."""
        return self.vector or self.name

    @property
    def is_empty(self) -> bool:
        return not self.fault and bool(np.isnan(self.values[0]) and np.isnan(self.values).all())

    @property
    def holds_lists(self) -> bool:
        return self.values.dtype == object

    def rows(self, rows: Integers) -> "Column":
        by_row = {name: getattr(self, name) for name in ("values", "month_first", "offsets", "low_bits", "is_padded")}
        cut: dict[str, Any] = {name: each[rows] for name, each in by_row.items() if each is not None}
        return self._replace(**cut, text=self.text and self.text.rows(rows))

    def as_text(self) -> "Column":
        """Numbers are as they were written, or else as short as their precision allows."""
        if self.kind == "text" or self.text:
            return self.text or self
        levels, codes = np.unique(self.values, return_inverse=True)
        levels = levels[~np.isnan(levels)]
        words = [str(int(level) + self.origin) if level.is_integer() else str(level) for level in levels]
        return Column(self.name, np.where(np.isnan(self.values), np.nan, codes), "text", words)


def in_native_order(values: np.ndarray) -> np.ndarray:
    """FITS and NetCDF files give big-endian numbers, which neither Arrow nor compiled loops take."""
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def or_leave_out() -> str:
    """The end of a sentence that says how to mend a column."""
    leave_out = f"leave the column out with {option('ignore')}" if can_pass("ignore") else "drop the column"
    declare = f"name it in {option('categories')}" if can_pass("categories") else "give it a categorical type"
    return f", or {leave_out}. If its values are categories, {declare}."


@dataclass(frozen=True)
class Table:
    name: str
    contents: Sequence[Column] | Floats  # a matrix of numbers stays whole, which keeps many small sets quick
    named: bool = True  # False if the columns are only numbered
    notes: tuple[str, ...] = ()  # what was skipped or left out
    positions: Integers | None = None  # of its rows in the file, if it is a part of one
    aside: Sequence[Column] = ()  # those that were not selected, which may still say what a row is
    unread: tuple[str, ...] = ()  # the file's other columns, which nothing asked for
    row_names: Sequence[str] = ()  # of a square table: the cells to its left, as they were written
    omits_empty: bool = False  # its format, like JSON, has no column for a key that no row has
    is_cut_to_size: bool = False  # so its count of rows says nothing
    is_in_time: bool = False  # its form shows that its rows follow one another, as a chain's do
    period: Period | None = None  # if it was cut from the calendar

    @cached_property
    def columns(self) -> Sequence[Column]:
        if isinstance(self.contents, np.ndarray):
            return [Column(str(i), values) for i, values in enumerate(self.contents.T)]
        return self.contents

    @cached_property
    def by_name(self) -> dict[str, Column]:
        """Those that were not selected too."""
        return {column.name: column for column in (*self.aside, *self.columns)}

    @property
    def shape(self) -> tuple[int, ...]:
        if isinstance(self.contents, np.ndarray):
            return self.contents.shape
        rows = len(self.contents[0].values) if self.contents else 0
        return rows, len(self.contents)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def head(self) -> "Table":
        """A source and a profile have one too, which answers for their columns."""
        return self

    def matching(self, name: str) -> list[Column]:
        """The column of that name, or all those of that vector."""
        if exact := [column for column in self.columns if name in (column.name, column.vector)]:
            return exact
        wanted = normalize_name(name)
        return [each for each in self.columns if wanted in map(normalize_name, (each.name, each.stored_name))]

    def column(self, name: str) -> Column:
        found = self.matching(name)
        if found and normalize_name(found[0].name) == normalize_name(name):
            return found[0]
        if found:
            raise InputError(f"{self.name}: column {name!r} holds a list in each row, but one value a row is needed.")
        known = listing(dict.fromkeys([*(each.stored_name for each in self.columns), *self.unread]), most=12)
        raise InputError(f"{self.name} has no column {name!r}. Its columns are {known}.")

    def numbers(self, name: str, needed: Booleans | None = None) -> Floats:
        """A column that must hold a number in every row, or in those that are `needed`."""
        column = self.column(name)
        if column.fault or column.kind == "text":
            raise InputError(f"{self.name}: column {column.name!r} {column.fault or 'holds text, not numbers.'}")
        is_missing = np.isnan(column.values)
        missing = np.flatnonzero(is_missing if needed is None else is_missing & needed)
        if missing.size:
            or_mask = f", or leave such draws out with {option('mask')}" if can_pass("mask") else ""
            raise InputError(
                f"{self.name}: column {column.name!r} has no value {place(self.file_rows(missing)[0])}. "
                f"Fill it in{or_mask}."
            )
        return column.values + column.origin if column.origin else column.values

    def rows(self, name: str, rows: Integers) -> "Table":
        columns = [column.rows(rows) for column in self.columns]
        aside = [column.rows(rows) for column in self.aside]
        return replace(self, name=name, contents=columns, positions=self.file_rows(rows), aside=aside)

    def copy(self) -> "Table":
        """One that later changes to the user's arrays do not reach."""
        if isinstance(self.contents, np.ndarray):
            return replace(self, contents=self.contents.copy())
        return replace(self, contents=[column._replace(values=column.values.copy()) for column in self.contents])

    def file_rows(self, rows: Integers) -> Integers:
        return rows if self.positions is None else self.positions[rows]

    def groups(self, key: str, skip_empty: bool = False) -> dict[str, Integers]:
        """The rows that hold each value of a column, in order of first appearance."""
        column = self.column(key)
        if column.holds_lists:
            raise InputError(f"{self.name}: column {key!r} holds a list in each row, but one value a row is needed.")
        column = column.as_text()
        empty = np.isnan(column.values)
        if empty.any() and not skip_empty:
            row = self.file_rows(np.flatnonzero(empty))[0]
            raise InputError(f"{self.name}: column {column.name!r} is empty {place(row)}. Fill it in.")
        # NaN sorts last.
        order = np.argsort(column.values, kind="stable")[: len(self) - empty.sum()]
        parts = np.split(order, 1 + np.flatnonzero(np.diff(column.values[order]))) if order.size else []
        parts.sort(key=lambda rows: rows[0])
        return {column.words[int(column.values[rows[0]])]: rows for rows in parts}

    def select(self, only: Sequence[str] = (), ignored: Sequence[str] = (), keys: Sequence[str] = ()) -> "Table":
        """The columns that hold data: `only` those if any are given, and none of the `ignored` or the `keys`."""
        if not (only or ignored or keys):
            return self
        dropped = {column.name for name in (*ignored, *keys) for column in self.matching(name)}
        chosen = [column for column in self._named(only) or self.columns if column.name not in dropped]
        if not chosen:
            raise InputError(f"{self.name} has no column left to use.")

        used = {column.name for column in chosen}
        used |= {column.name for name in keys for column in self.matching(name)}
        aside = [column for column in self.columns if column.name not in used]
        left_out = dict.fromkeys([*(column.stored_name for column in aside), *self.unread])
        notes = (*self.notes, f"left out {listing(left_out)}") if left_out else self.notes
        return replace(self, contents=chosen, notes=notes, aside=[*self.aside, *aside], unread=())

    def _named(self, names: Sequence[str]) -> list[Column]:
        """Each once, in the order of the names. One that matches nothing is an error."""
        found = {}
        for name in names:
            for column in self.matching(name) or [self.column(name)]:
                found[column.name] = column
        return list(found.values())
