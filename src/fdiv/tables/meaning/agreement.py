"""Agrees on what one column means, from how each table holds it."""

import math
from collections.abc import Iterable, Sequence

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import can_pass, option
from fdiv.tables.meaning.column.field import NOUNS, Field, labelled, value_of
from fdiv.tables.values.table import Column, Kind, Table, or_leave_out


class KindConflict(InputError):
    """The tables hold kinds of value that cannot be compared."""


def typed_together(columns: Sequence[Column], tables: Sequence[Table]) -> tuple[Field, list[Floats]]:
    """One column of each table, outside any schema."""
    found = decide(columns[0].name, columns, tables)[0]
    return found, [found.typed(column, table.name) for column, table in zip(columns, tables, strict=True)]


def decide(name: str | int, columns: Sequence[Column], tables: Sequence[Table]) -> tuple[Field, list[Notice]]:
    filled = [(column, table.name) for column, table in zip(columns, tables, strict=True) if not column.is_empty]
    declared = any(column.declared for column in columns)
    # The first table that holds each kind.
    where = {column.kind: table for column, table in reversed(filled)}
    for column, table in filled:
        if column.fault and not (declared and column.kind == "text"):
            raise InputError(f"{table}: column {name!r} {column.fault}")
    if "date" in where and len(where) > 1 and not (declared and all(c.text for c, _ in filled if c.kind == "date")):
        other: Kind = "text" if "text" in where else "numeric"
        raise KindConflict(
            f"Column {name!r} holds dates or times in {where['date']}, but {NOUNS[other]} in {where[other]}. Write "
            f"both as 2024-01-31 (in pandas' to_json, with date_format='iso'){or_leave_out()}"
        )
    if declared or "text" in where:
        # Read alone, a column of nothing but None is empty. Beside words, it is one of them.
        worded = [(c.text, table.name) for c, table in zip(columns, tables, strict=True) if c.is_empty and c.text]
        return _text_field(name, filled + worded, declared, where.get("text")), []
    orders = {column.date_order for column, _ in filled} - {None}
    order = orders.pop() if len(orders) == 1 else None
    ambiguous = [table for column, table in filled if column.month_first is not None]
    notices = [_date_order(name, ambiguous[0], order)] if order and ambiguous else []
    # Such as "yes" and "no", which sentences should use in place of 1 and 0.
    words = [word for column, _ in filled if column.text and len(column.text.words) <= 2 for word in column.text.words]
    spellings = {value_of(word): word for word in words if word.isalpha() and "date" not in where}
    origin = max((column.origin for column in columns), key=abs)
    is_duration = any(column.is_duration for column, _ in filled)
    kind: Kind = next(iter(where), "numeric")
    return Field(name, kind, spellings=spellings, origin=origin, date_order=order, is_duration=is_duration), notices


def _date_order(name: str | int, table: str, order: str) -> Notice:
    return Notice(
        "date-order",
        f"The dates in column {name!r} of {table} could have the day or the month first. They were read with the "
        f"{order} first, as the other dates are. If that is wrong, write them as 2024-01-31.",
    )


def _spellings(words: Iterable[str]) -> dict[float, str]:
    """The last of these words that spells each number."""
    return {value_of(word): word for word in words if not math.isnan(value_of(word))}


def _text_field(name: str | int, filled: list[tuple[Column, str]], declared: bool, wordy: str | None) -> Field:
    from fdiv.tables.values.written.categories import MOST_CODES

    words = {word: 0 for column, _ in filled if column.kind == "text" for word in column.words}
    numeric = [(column, table) for column, table in filled if column.kind != "text"]
    spellings = _spellings(reversed(words)) if numeric else {}
    for column, table in numeric:
        _, labels = labelled(column, declared, words, spellings)
        if not declared and sum(label not in words for label in labels) > MOST_CODES:
            examples = listing([word for word in words if math.isnan(value_of(word))], 3)
            remedy = f"or name it in {option('categories')}" if can_pass("categories") else "which may be categorical"
            raise KindConflict(
                f"Column {name!r} holds numbers in {table} but text, such as {examples}, in {wordy}. "
                f"Give it one type, {remedy}."
            )
        spellings = _spellings(labels) | spellings
        words |= dict.fromkeys(labels, 0)
    return Field(name, "text", sorted(words), declared, spellings)
