"""When two cells hold the same value: by a hash that any batch gives alike, or side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.samples.keyed.residue import CENT_DECIMALS, RESIDUE, TIME_RESIDUE, Precision
from fdiv.tables.meaning.agreement import decide
from fdiv.tables.meaning.column.field import Field, value_of
from fdiv.tables.values.hashing import chained, hash_words, mixed
from fdiv.tables.values.table import EXACT_IN_FLOAT, Column, Table

# The hash of a cell with no value.
MISSING = np.uint64(0)
_MICROSECONDS = 6


@dataclass(frozen=True, eq=False)
class Shared:
    """A column that both tables have, and how its cells are read."""

    name: str | int
    stored: tuple[str, str]  # its name in x, and in y
    field: Field | None  # None if either holds text
    is_mixed: bool  # only one holds text, whose words may spell the other's numbers
    precision: Precision

    @classmethod
    def of(cls, name: str | int, columns: Sequence[Column], tables: Sequence[Table]) -> "Shared":
        x, y = columns
        kinds = {column.kind for column in columns if not column.is_empty}
        if "text" in kinds or len(kinds) > 1:
            return cls(name, (x.name, y.name), None, "numeric" in kinds, Precision())
        field = decide(name, [column._replace(declared=False) for column in columns], tables)[0]
        is_plain = field.kind == "numeric" and not any(map(is_long, columns))
        precision = Precision.of([x.values, y.values]) if is_plain else Precision()
        return cls(name, (x.name, y.name), replace(field, origin=0), False, precision)

    @property
    def is_date(self) -> bool:
        return self.field is not None and self.field.kind == "date"

    def column(self, table: Table, side: int) -> Column:
        return table.by_name[self.stored[side]]

    def numbers(self, column: Column) -> Floats:
        assert self.field is not None
        return np.asarray(self.field.typed(column, "A table") if len(column.values) else (), float)

    def exact_hashes(self, column: Column) -> Integers:
        """Of the values, however they are stored: 7, 7.0 and "007" have one."""
        if column.kind == "text" or (self.field is None and column.kind == "date"):
            return _of_text(column.as_text(), self.is_mixed)
        if self.is_date:
            return _of_floats(np.round(self.numbers(column), _MICROSECONDS))
        return _of_numbers(_as_floats(column), _low_bits(column))

    def hashes(self, column: Column) -> Integers:
        """Cells with one hash are the same. Those that differ by residue mostly have one too."""
        if not self.precision.is_single or column.kind != "numeric" or is_long(column):
            hashes = self.exact_hashes(column)
        else:
            with np.errstate(over="ignore"):
                hashes = _of_floats(column.values.astype(np.float32).astype(float))
                if self.precision.is_in_cents:
                    hashes = chained(hashes, _of_floats(np.round(_as_floats(column), CENT_DECIMALS)))
        return hashes ^ self.is_padded(column) if self.field or self.is_mixed else hashes

    def is_padded(self, column: Column) -> Booleans:
        """Which cells are codes with zeros in front, which a number would lose."""
        if column.kind == "text" and self.is_mixed:
            from fdiv.tables.values.written.numbers import are_padded

            return _by_row(are_padded(list(column.words)), column)
        return np.zeros(len(column.values), bool) if column.is_padded is None else column.is_padded


class Cells(NamedTuple):
    """One column in paired rows."""

    shared: Shared
    before: Column
    after: Column

    @property
    def numbers(self) -> tuple[Floats, Floats]:
        return self.shared.numbers(self.before), self.shared.numbers(self.after)

    def changed(self) -> Booleans:
        """Residue is no change, and nor is another precision."""
        shared = self.shared
        if shared.field is None or is_long(self.before) or is_long(self.after):
            return shared.hashes(self.before) != shared.hashes(self.after)
        before, after = self.numbers
        differs = (before != after) & ~(np.isnan(before) & np.isnan(after))
        if differs.any():
            with np.errstate(invalid="ignore", over="ignore"):
                gaps = np.abs(after - before)
                slack = TIME_RESIDUE if shared.is_date else shared.precision.slack(before, after)
            differs &= ~(np.isfinite(gaps) & (gaps <= slack))
        return differs | (shared.is_padded(self.before) != shared.is_padded(self.after))


def row_hashes(columns: Sequence[Shared], table: Table, side: int) -> Integers:
    """`MISSING` for a row with no value in any of these columns."""
    hashes: Integers = np.zeros(len(table), np.uint64)
    for shared in columns:
        hashes = chained(hashes, shared.hashes(shared.column(table, side)))
    return hashes


def is_long(column: Column) -> bool:
    """Whether it holds whole numbers that a float cannot."""
    return bool(column.origin) or column.low_bits is not None


def through_floats(column: Column) -> Column:
    """Long numbers as they would be after a float64 had held them."""
    return Column(column.name, _as_floats(column)) if is_long(column) else column


def _as_floats(column: Column) -> Floats:
    nearest = float(column.origin)
    # In two steps, since the origin may itself be too long for a float.
    return column.values.astype(float) + (column.origin - int(nearest)) + nearest


def _low_bits(column: Column) -> Integers:
    """Each whole number, modulo 2⁶⁴."""
    if column.low_bits is not None:
        return column.low_bits
    values = np.fmod(np.nan_to_num(column.values.astype(float), posinf=0, neginf=0), 2.0**64)
    bits = np.abs(values).astype(np.uint64)
    return np.where(values < 0, -bits, bits) + np.uint64(column.origin % 2**64)


def _of_floats(values: Floats) -> Integers:
    # The start keeps 0 apart from missing.
    return np.where(np.isnan(values), MISSING, mixed(np.uint64(1), values))


def _of_numbers(values: Floats, low_bits: Integers) -> Integers:
    """Fractions are rounded to drop their residue. Whole numbers go by every digit."""
    fractions, exponents = np.frexp(values)
    rounded = np.ldexp(np.round(fractions / RESIDUE * 2) * RESIDUE / 2, exponents)
    hashes = _of_floats(np.where(values == np.round(values), values, rounded))
    is_inexact = np.isfinite(values) & (np.abs(values) >= EXACT_IN_FLOAT)
    # The leading bits tell apart the numbers that are alike modulo 2⁶⁴.
    leading = np.where(np.abs(values) < 2.0**64, np.sign(values), rounded)
    hashes[is_inexact] = chained(low_bits[is_inexact], _of_floats(leading[is_inexact]))
    return hashes


def _of_text(text: Column, is_mixed: bool) -> Integers:
    of_words = hash_words(text.words)
    if is_mixed:
        numerals = {code: value for code, value in enumerate(map(value_of, text.words)) if math.isfinite(value)}
        low_bits = np.array([int(value) % 2**64 for value in numerals.values()], np.uint64)
        of_words[list(numerals)] = _of_numbers(np.array([*numerals.values()], float), low_bits)
    return _by_row(of_words, text)


def _by_row(of_words: np.ndarray, text: Column) -> np.ndarray:
    """A row with no word gets 0."""
    return np.append(of_words, np.zeros(1, of_words.dtype))[np.nan_to_num(text.values, nan=-1).astype(np.intp)]
