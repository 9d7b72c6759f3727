"""One meaning for each column, decided over all the samples together and then applied to any rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice, advice
from fdiv._core.text import fold
from fdiv.tables import identifiers, precision
from fdiv.tables.sample import Sample
from fdiv.tables.table import Column, Kind, Table, or_leave_out


@dataclass(frozen=True)
class Field:
    name: str | int
    kind: Kind = "numeric"
    words: Sequence[str] = ()  # in alphabetical order, so that codes ignore the order of the rows
    declared: bool = False
    spellings: Mapping[float, str] = field(default_factory=dict)  # the word that stands for each number
    origin: int = 0
    date_order: str | None = None
    is_duration: bool = False
    twins: tuple[Floats, Floats] | None = None  # values that differ from others only by rounding, and those others
    left_out: str | None = None  # "identifier", "empty" or "target"
    only_gaps: bool = False  # all that counts is whether it has a value

    def for_gaps(self) -> "Field":
        return Field(self.name, "text", ["any value"], only_gaps=True)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {word: code for code, word in enumerate(self.words)}

    def typed(self, column: Column, table: str) -> Floats:
        """A word that no sample had gets the code after the last."""
        if self.only_gaps:
            return np.where(np.isnan(column.values), np.float32(np.nan), np.float32(0))
        if column.fault and not (self.kind == "text" and column.kind == "text"):
            raise InputError(f"{table}: column {self.name!r} {column.fault}")
        if column.is_empty:
            return column.values
        if self.kind == "text":
            text, labels = _labels(column, self.declared, self.codes, self.spellings)
            lookup = np.array([*(self.codes.get(label, len(self.words)) for label in labels), np.nan])
            return lookup.astype(np.float32 if len(self.words) < 2**24 else float)[
                np.nan_to_num(text.values, nan=-1).astype(np.intp)
            ]
        if column.kind != self.kind:
            raise InputError(
                f"{table}: column {self.name!r} holds {_NOUNS[column.kind]}, but should hold {_NOUNS[self.kind]}."
            )
        values = column.values
        if column.month_first is not None:
            if self.date_order is None:
                raise InputError(
                    f"{table}: column {self.name!r} holds dates such as {column.as_text().words[0]!r}, in which the "
                    f"day or the month may come first. Write them as 2024-01-31{or_leave_out()}"
                )
            values = column.month_first if self.date_order == "month" else values
        if shift := column.origin - self.origin:
            # In two steps, since the shift may itself be too long for a float.
            values = values + np.float64(shift) + (shift - int(float(shift)))
        return values if self.twins is None else precision.merged(values, self.twins)


_NOUNS = {"numeric": "plain numbers", "date": "dates or times", "text": "text"}


@dataclass(frozen=True)
class Schema:
    fields: Sequence[Field]
    reference: str  # the sample whose columns these are, for messages
    notices: Sequence[Notice] = ()

    @classmethod
    def of(cls, tables: Sequence[Table], first_fitted: int = 0, stride: int = 1) -> tuple["Schema", list[Sample]]:
        """The schema, and the tables as its samples. Only those from `first_fitted` on can have a column left out.

        One row in `stride` is searched for values that differ only by rounding.
        """
        for table in tables:
            if 0 in table.shape:
                raise InputError(f"{table.name} has no {'columns' if len(table) else 'rows'}.")
        _check_one_order(tables)
        reference = next((t for t in [*tables[first_fitted:], *tables] if t.named), tables[first_fitted])
        names: Sequence[str | int] = (
            [column.name for column in reference.columns] if reference.named else range(reference.shape[1])
        )
        schema = cls([Field(name) for name in names], reference.name)
        if not all(isinstance(table.contents, np.ndarray) for table in tables):
            by_field = zip(*map(schema.columns_of, tables), strict=True)
            decided = [_decide(name, columns, tables) for name, columns in zip(names, by_field, strict=True)]
            schema = cls([each for each, _ in decided], reference.name, [n for _, notices in decided for n in notices])
        samples = [schema._typed(table) for table in tables]

        fields, notices = list(schema.fields), list(schema.notices)
        for index, twins in precision.find_twins(
            samples, [i for i, f in enumerate(fields) if f.kind == "numeric"], stride
        ).items():
            fields[index] = replace(fields[index], twins=twins)
            samples = [_with_column(s, index, precision.merged(s.columns[index], twins)) for s in samples]
        reasons, said = identifiers.left_out(samples, first_fitted, list(names), [f.kind == "text" for f in fields])
        fields = [replace(f, left_out=reasons[i]) if i in reasons else f for i, f in enumerate(fields)]
        for index in (i for i in reasons if reasons[i] == "identifier" and identifiers.gaps_differ(samples, i)):
            fields[index] = fields[index].for_gaps()
            samples = [_with_column(s, index, 0 * s.columns[index]) for s in samples]
        return cls(fields, reference.name, [*said, *notices]), samples

    @cached_property
    def used(self) -> list[int]:
        return [index for index, each in enumerate(self.fields) if not each.left_out]

    @cached_property
    def is_plain(self) -> bool:
        """Whether a matrix of numbers is its own sample."""
        return all(each.kind == "numeric" and not each.origin and each.twins is None for each in self.fields)

    def sample(self, table: Table) -> Sample:
        """New rows. A frame need not have the columns that were left out, and may have others."""
        if table.named and isinstance(self.fields[0].name, str):
            blank = np.full(len(table), np.nan)
            found = (None if f.left_out else _named(table, str(f.name), self.reference) for f in self.fields)
            table = replace(
                table, contents=[c or Column(str(f.name), blank) for c, f in zip(found, self.fields, strict=True)]
            )
        return self._typed(table)

    def columns_of(self, table: Table) -> Sequence[Column]:
        """In the fields' order: matched by name, in any letter case, or else by position."""
        names = [each.name for each in self.fields]
        if not (table.named and isinstance(names[0], str)) or names == [column.name for column in table.columns]:
            self._check_width(table)
            return table.columns
        exact, wanted = {column.name: column for column in table.columns}, set(names)
        folded = {fold(name): column for name, column in exact.items() if name not in wanted}
        found = [exact.pop(str(name), None) or folded.pop(fold(str(name)), None) for name in names]
        lacking = [name for name, column in zip(names, found, strict=True) if column is None]
        extra = exact.keys() - {column.name for column in found if column}
        if lacking or extra:
            lacks, has = (table.name, self.reference) if lacking else (self.reference, table.name)
            raise InputError(
                f"{lacks} has no column {listing(lacking or sorted(extra))}, which {has} has. Columns are matched by "
                "name."
            )
        return [column for column in found if column]

    def _typed(self, table: Table) -> Sample:
        if self.is_plain and isinstance(table.contents, np.ndarray):
            self._check_width(table)
            return Sample(table.name, table.contents.T)
        pairs = zip(self.fields, self.columns_of(table), strict=True)
        return Sample(table.name, [each.typed(column, table.name) for each, column in pairs])

    def _check_width(self, table: Table) -> None:
        if table.shape[1] != len(self.fields):
            raise InputError(
                f"{self.reference} has {len(self.fields)} columns but {table.name} has {table.shape[1]}. "
                "Rows are observations, and every sample needs the same columns."
            )


def typed_together(columns: Sequence[Column], tables: Sequence[Table]) -> tuple[Field, list[Floats]]:
    """One column of each table, outside any schema."""
    found = _decide(columns[0].name, columns, tables)[0]
    return found, [found.typed(column, table.name) for column, table in zip(columns, tables, strict=True)]


def _named(table: Table, name: str, reference: str) -> Column:
    if not (found := [c for c in table.matching(name) if fold(c.name) == fold(name)]):
        raise InputError(f"{table.name} has no column {name!r}, which {reference} has. Columns are matched by name.")
    return found[0]._replace(name=name)


def _with_column(sample: Sample, index: int, values: Floats) -> Sample:
    return replace(sample, columns=[values if i == index else each for i, each in enumerate(sample.columns)])


def _check_one_order(tables: Sequence[Table]) -> None:
    unnamed = next((table.name for table in tables if not table.named), None)
    orders = {tuple(fold(c.name) for c in table.columns): table.name for table in tables if unnamed and table.named}
    if len(orders) > 1 and len(set(map(frozenset, orders))) == 1:
        first, second, *_ = orders.values()
        raise InputError(
            f"{unnamed} has no column names, so it is matched by position, but {first} and {second} have their "
            "columns in different orders. Name its columns, or put theirs in one order."
        )


def _decide(name: str | int, columns: Sequence[Column], tables: Sequence[Table]) -> tuple[Field, list[Notice]]:
    filled = [(column, table.name) for column, table in zip(columns, tables, strict=True) if not column.is_empty]
    declared, where = any(c.declared for c in columns), {column.kind: table for column, table in reversed(filled)}
    for column, table in filled:
        if column.fault and not (declared and column.kind == "text"):
            raise InputError(f"{table}: column {name!r} {column.fault}")
    if "date" in where and len(where) > 1 and not (declared and all(c.text for c, _ in filled if c.kind == "date")):
        other: Kind = "text" if "text" in where else "numeric"
        raise InputError(
            f"Column {name!r} holds dates or times in {where['date']}, but {_NOUNS[other]} in {where[other]}. Write "
            f"both as 2024-01-31 (in pandas' to_json, with date_format='iso'){or_leave_out()}"
        )
    if declared or "text" in where:
        return _text_field(name, filled, declared, where.get("text")), []
    orders = {column.date_order for column, _ in filled} - {None}
    order = orders.pop() if len(orders) == 1 else None
    notices = [
        Notice(
            "date-order",
            f"The dates in column {name!r} of {table} could have the day or the month first. They were read with the "
            f"{order} first, as the other dates are. If that is wrong, write them as 2024-01-31.",
        )
        for table in [table for column, table in filled if order and column.month_first is not None][:1]
    ]
    words = [word for column, _ in filled if column.text and len(column.text.words) <= 2 for word in column.text.words]
    spellings = {_value(word): word for word in words if word.isalpha() and "date" not in where}
    origin = max((column.origin for column in columns), key=abs)
    is_duration = any(column.is_duration for column, _ in filled)
    kind = next(iter(where), "numeric")
    return Field(name, kind, spellings=spellings, origin=origin, date_order=order, is_duration=is_duration), notices


def _text_field(name: str | int, filled: list[tuple[Column, str]], declared: bool, wordy: str | None) -> Field:
    from fdiv.tables.columns import MOST_CODES

    words = {word: 0 for column, _ in filled if column.kind == "text" for word in column.words}
    numeric = [(column, table) for column, table in filled if column.kind != "text"]
    spellings = {value: word for word in reversed(words) if numeric and (value := _value(word)) == value}
    for column, table in numeric:
        _, labels = _labels(column, declared, words, spellings)
        if not declared and sum(label not in words for label in labels) > MOST_CODES:
            raise InputError(
                f"Column {name!r} holds numbers in {table} but text, such as "
                f"{listing([word for word in words if _value(word) != _value(word)], 3)}, in {wordy}. Give it one type"
                + advice(", which may be categorical.", ", or name it in --categories.", needs="--categories")
            )
        spellings = {value: label for label in labels if (value := _value(label)) == value} | spellings
        words |= dict.fromkeys(labels, 0)
    return Field(name, "text", sorted(words), declared, spellings)


def _labels(
    column: Column, declared: bool, known: Mapping[str, int], spellings: Mapping[float, str]
) -> tuple[Column, Sequence[str]]:
    """A column as text, and the label of each of its words. Where it is all numbers, 1 and 1.0 get the same."""
    text = column.as_text()
    if column.kind != "numeric" or (declared and column.text and not column.declared):
        return text, text.words
    return text, [word if word in known else spellings.get(_value(word), word) for word in text.words]


def _value(word: str) -> float:
    from fdiv.tables.numbers import TRUTH, number

    # Long whole numbers stay exact, and still equal their floats.
    return (
        int(word)
        if word.isascii() and word.isdigit() and len(word) < 40
        else TRUTH.get(word.lower(), number(word, "."))
    )
