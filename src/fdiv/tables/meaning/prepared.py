"""The way into `tables`: users' data in, samples of one schema out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.identifiers import IDENTIFIER, is_identifier
from fdiv.tables.meaning.missing import usable
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.meaning.set_columns import without_set_columns
from fdiv.tables.meaning.spelling import spelling_notices
from fdiv.tables.values.table import Table


@dataclass(frozen=True)
class Prepared:
    schema: Schema
    samples: Sequence[Sample]
    notices: list[Notice]
    first_fitted: int = 0  # the samples before this one are new, and have no say in the encoding

    @classmethod
    def of(
        cls, tables: Sequence[Table], nan_policy: str, first_fitted: int = 0, stride: int = 1, as_sets: bool = False
    ) -> "Prepared":
        """Any number of tables, less the columns that name their rows; `as_sets`, also those that describe a table."""
        schema, samples = Schema.of(tables, first_fitted, stride)
        schema = _without_identifiers(schema, samples[first_fitted:])
        if as_sets:
            schema = without_set_columns(schema, samples[first_fitted:])
        return cls.of_samples(schema, tables, samples, nan_policy, first_fitted)

    @classmethod
    def of_samples(
        cls, schema: Schema, tables: Sequence[Table], samples: Sequence[Sample], nan_policy: str, first_fitted: int = 0
    ) -> "Prepared":
        # An aspect's gaps are what it checks, and no reason to drop a row.
        aspects = [index for index in schema.used if schema.fields[index].aspect]
        of_values = schema.without(aspects, IDENTIFIER)
        kept, dropped = usable(of_values, tables, samples, nan_policy)
        notices = [*schema.notices, *spelling_notices(of_values, samples), *dropped]
        return cls(schema, kept, sorted(notices, key=lambda notice: notice.code == "empty-column"), first_fitted)

    @cached_property
    def fields(self) -> list[Field]:
        """Those that are compared."""
        return [self.schema.fields[index] for index in self.schema.used]


def _without_identifiers(schema: Schema, samples: Sequence[Sample]) -> Schema:
    found = []
    for index in whole_columns(schema, samples):
        parts = [sample.columns[index] for sample in samples]
        # Two samples may list the same people. Many sets may each count their own rows, harmlessly, and in a set of a
        # few rows even a real category seldom repeats.
        if is_identifier(schema.fields[index], parts if len(parts) == 2 else [np.concatenate(parts)]):
            found.append(index)
    if len(found) == len(schema.used):
        check_comparable([schema.fields[index] for index in found])
        return schema
    if not found:
        return schema
    names = listing(schema.fields[index].name for index in found)
    sentence = f"Left out {names}: an identifier or a row number, whose values would tell any two samples apart."
    return replace(schema.without(found, IDENTIFIER), notices=[Notice("identifier", sentence), *schema.notices])


def whole_columns(schema: Schema, samples: Sequence[Sample]) -> list[int]:
    """Those whose first value has no fraction, which rules out most columns of a wide table at once."""
    first_row = samples[0].matrix(slice(1), schema.used)[0]
    with np.errstate(invalid="ignore"):
        has_fraction = np.abs(first_row - np.round(first_row)) > 0
    return np.compress(~has_fraction, schema.used).tolist()


def check_comparable(identifiers: Sequence[Field]) -> None:
    """When a table has nothing but identifiers, its numbers can stand as measurements, and its text cannot."""
    if any(each.kind == "text" for each in identifiers):
        names = listing(each.name for each in identifiers)
        raise InputError(
            f"Column {names} has a different value in nearly every row, so there is nothing to compare. "
            "To compare what texts mean, embed them first: see 'Free text' in the manual."
        )
