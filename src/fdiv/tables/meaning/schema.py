"""One meaning for each column, decided over all the samples together and then applied to any rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.text import normalize_name
from fdiv.tables.meaning.agreement import decide
from fdiv.tables.meaning.column.field import DECLARED, EMPTY, Field
from fdiv.tables.meaning.column.precision import find_near_ties
from fdiv.tables.meaning.matching import counterparts, no_column
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.table import Column, Table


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
            decided = [decide(name, columns, tables) for name, columns in zip(names, by_field, strict=True)]
            schema = cls([each for each, _ in decided], reference.name, [n for _, notices in decided for n in notices])
        samples = [schema._typed(table) for table in tables]

        fields = list(schema.fields)
        numeric = [index for index, each in enumerate(fields) if each.kind == "numeric"]
        for index, near_ties in find_near_ties(samples, numeric, stride).items():
            fields[index] = replace(fields[index], near_ties=near_ties)
            samples = [each.with_column(index, near_ties.merged(each.columns[index])) for each in samples]
        return replace(schema, fields=fields)._without_empty(samples), samples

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
        return all(f.kind == "numeric" and not (f.origin or f.aspect) and f.near_ties is None for f in self.fields)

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
        by_name = {column.name: column for column in table.columns}
        found = counterparts([*map(str, names)], by_name)
        extra = sorted(by_name.keys() - found.values())
        if lacking := [str(name) for name in names if name not in found]:
            raise no_column(table.name, lacking, self.reference, extra)
        if extra:
            raise no_column(self.reference, extra, table.name, [])
        return [by_name[own] for own in found.values()]

    def listed_in(self, table: Table) -> dict[str, Field]:
        """The fields that results list, by the table's own names for them. It may lack some, and have others."""
        if not (table.named and isinstance(self.fields[0].name, str)):
            return {c.name: each for c, each in zip(table.columns, self.fields, strict=False) if each.is_listed}
        fields = {str(each.name): each for each in self.fields}
        found = counterparts(fields, [column.name for column in table.columns])
        return {own: fields[name] for name, own in found.items() if fields[name].is_listed}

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


def _named(table: Table, name: str, reference: str) -> Column:
    if not (found := [c for c in table.matching(name) if normalize_name(c.name) == normalize_name(name)]):
        raise no_column(table.name, [name], reference, [column.name for column in table.columns])
    return found[0]._replace(name=name)


def _check_one_order(tables: Sequence[Table]) -> None:
    unnamed = next((table.name for table in tables if not table.named), None)
    if unnamed is None:
        return
    orders = {tuple(normalize_name(c.name) for c in table.columns): table.name for table in tables if table.named}
    if len(orders) > 1 and len(set(map(frozenset, orders))) == 1:
        first, second, *_ = orders.values()
        raise InputError(
            f"{unnamed} has no column names, so it is matched by position, but {first} and {second} have their "
            "columns in different orders. Name its columns, or put theirs in one order."
        )
