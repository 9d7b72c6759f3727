"""One meaning for each column, decided over all the samples together and then applied to any rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import can_pass, option
from fdiv._core.text import normalize_name
from fdiv.tables.meaning import precision
from fdiv.tables.meaning.field import DECLARED, EMPTY, NOUNS, Field, labelled, value_of
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.table import Column, Kind, Table, or_leave_out


@dataclass(frozen=True)
class Schema:
    fields: Sequence[Field]
    reference: str  # the sample whose columns these are, for messages
    notices: Sequence[Notice] = ()

    @classmethod
    def of(cls, tables: Sequence[Table], first_fitted: int = 0, stride: int = 1) -> tuple["Schema", list[Sample]]:
        """The schema, and the tables as its samples. Those from `first_fitted` on are the first to name the columns.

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
            samples = [each.with_column(index, precision.merged(each.columns[index], twins)) for each in samples]
        return cls(fields, reference.name, notices)._without_empty(samples), samples

    def without(self, indices: Iterable[int], reason: str) -> "Schema":
        fields = list(self.fields)
        for index in indices:
            fields[index] = replace(fields[index], left_out=reason)
        return replace(self, fields=fields)

    @cached_property
    def used(self) -> list[int]:
        return [index for index, each in enumerate(self.fields) if not each.left_out]

    @cached_property
    def is_plain(self) -> bool:
        """Whether a matrix of numbers is its own sample."""
        return all(f.kind == "numeric" and not (f.origin or f.aspect) and f.twins is None for f in self.fields)

    def sample(self, table: Table) -> Sample:
        """New rows. A frame needs only the columns that are compared, and an array all but the declared ones."""
        needed = [*self.used, *(each.since.index_in_schema for each in self.fields if each.since)]
        undeclared = [index for index, each in enumerate(self.fields) if each.left_out != DECLARED]
        if table.named and isinstance(self.fields[0].name, str):
            found = {index: _named(table, str(self.fields[index].name), self.reference) for index in needed}
        elif table.shape[1] == len(undeclared) < len(self.fields):
            found = dict(zip(undeclared, table.columns, strict=True))
        else:
            return self._typed(table)
        blank = np.full(len(table), np.nan)
        columns = [found.get(index) or Column(str(each.name), blank) for index, each in enumerate(self.fields)]
        return self._typed(replace(table, contents=columns))

    def columns_of(self, table: Table) -> Sequence[Column]:
        """In the fields' order: matched by name, in any letter case, or else by position."""
        names = [each.name for each in self.fields]
        if not (table.named and isinstance(names[0], str)) or names == [column.name for column in table.columns]:
            self._check_width(table)
            return table.columns
        exact, wanted = {column.name: column for column in table.columns}, set(names)
        folded = {normalize_name(name): column for name, column in exact.items() if name not in wanted}
        found = [exact.pop(str(name), None) or folded.pop(normalize_name(str(name)), None) for name in names]
        lacking = [name for name, column in zip(names, found, strict=True) if column is None]
        extra = exact.keys() - {column.name for column in found if column}
        if lacking or extra:
            if lacking:
                raise _no_column(table.name, list(map(str, lacking)), self.reference, sorted(extra))
            raise _no_column(self.reference, sorted(extra), table.name, [])
        return [column for column in found if column]

    def _typed(self, table: Table) -> Sample:
        if self.is_plain and isinstance(table.contents, np.ndarray):
            self._check_width(table)
            return Sample(table.name, table.contents.T)
        columns = self.columns_of(table)
        typed = [each.typed(column, table.name) for each, column in zip(self.fields, columns, strict=True)]
        for index, each in enumerate(self.fields):
            if since := each.since:
                typed[index] = typed[index] - since.start(since.time.typed(columns[since.index_in_schema], table.name))
        return Sample(table.name, typed)

    def _without_empty(self, samples: Sequence[Sample]) -> "Schema":
        suspects = np.flatnonzero(np.isnan(samples[0].matrix(slice(1))[0])).tolist()
        empty = [index for index in suspects if all(np.isnan(each.columns[index]).all() for each in samples)]
        if not empty:
            return self
        names = listing(self.fields[index].name for index in empty)
        if len(empty) == len(self.fields):
            raise InputError(f"{samples[0].name} has no values in {names}, and no other column to use.")
        notice = Notice("empty-column", f"Left out {names}: no sample has a value in it.")
        return replace(self.without(empty, EMPTY), notices=[*self.notices, notice])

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
    if not (found := [c for c in table.matching(name) if normalize_name(c.name) == normalize_name(name)]):
        raise _no_column(table.name, [name], reference, [column.name for column in table.columns])
    return found[0]._replace(name=name)


def _no_column(lacks: str, names: Sequence[str], has: str, unmatched: Sequence[str]) -> InputError:
    """`unmatched` are the columns that it has instead."""
    sentence = f"{lacks} has no column {listing(names)}, which {has} has. Columns are matched by name."
    candidates = {normalize_name(name): name for name in unmatched}
    for name in names[:5]:
        if close := get_close_matches(normalize_name(name), candidates, n=1):
            return InputError(f"{sentence} If {candidates[close[0]]!r} is {name!r}, rename it.")
    return InputError(sentence)


def _check_one_order(tables: Sequence[Table]) -> None:
    unnamed = next((table.name for table in tables if not table.named), None)
    orders = {
        tuple(normalize_name(c.name) for c in table.columns): table.name for table in tables if unnamed and table.named
    }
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
            f"Column {name!r} holds dates or times in {where['date']}, but {NOUNS[other]} in {where[other]}. Write "
            f"both as 2024-01-31 (in pandas' to_json, with date_format='iso'){or_leave_out()}"
        )
    if declared or "text" in where:
        # Read alone, a column of nothing but None is empty. Beside words, it is one of them.
        worded = [(c.text, table.name) for c, table in zip(columns, tables, strict=True) if c.is_empty and c.text]
        return _text_field(name, filled + worded, declared, where.get("text")), []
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
    spellings = {value_of(word): word for word in words if word.isalpha() and "date" not in where}
    origin = max((column.origin for column in columns), key=abs)
    is_duration = any(column.is_duration for column, _ in filled)
    kind: Kind = next(iter(where), "numeric")
    return Field(name, kind, spellings=spellings, origin=origin, date_order=order, is_duration=is_duration), notices


def _text_field(name: str | int, filled: list[tuple[Column, str]], declared: bool, wordy: str | None) -> Field:
    from fdiv.tables.values.categories import MOST_CODES

    words = {word: 0 for column, _ in filled if column.kind == "text" for word in column.words}
    numeric = [(column, table) for column, table in filled if column.kind != "text"]
    spellings = {value: word for word in reversed(words) if numeric and (value := value_of(word)) == value}
    for column, table in numeric:
        _, labels = labelled(column, declared, words, spellings)
        if not declared and sum(label not in words for label in labels) > MOST_CODES:
            examples = listing([word for word in words if value_of(word) != value_of(word)], 3)
            remedy = f"or name it in {option('categories')}" if can_pass("categories") else "which may be categorical"
            raise InputError(
                f"Column {name!r} holds numbers in {table} but text, such as {examples}, in {wordy}. "
                f"Give it one type, {remedy}."
            )
        spellings = {value: label for label in labels if (value := value_of(label)) == value} | spellings
        words |= dict.fromkeys(labels, 0)
    return Field(name, "text", sorted(words), declared, spellings)
