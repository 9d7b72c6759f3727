"""Two samples, checked against each other. Their rows are numbered together, x's first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats, Integers, column_ranges
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.spelling import can_pass, option
from fdiv.tables.design.design import Design
from fdiv.tables.design.reading import Declared, read
from fdiv.tables.design.repeats import find_repeats
from fdiv.tables.design.units import with_design_effect, with_units
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.matching import SchemaChange
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.rounding import rounding_notices
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.typed import TypedRows
from fdiv.tables.values.table import Table

# So many rows a side lie wholly apart by chance one time in 90,000.
_SEPARATED_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class Pair(Prepared):
    design: Design

    @classmethod
    def of_tables(
        cls, tables: Sequence[Table], nan_policy: str, declared: Declared, change: SchemaChange | None = None
    ) -> "Pair":
        """`change` says which columns were taken out of the tables, since they did not match."""
        schema, samples, design, structure, notices = read(tables, declared)
        if change:
            design = replace(design, set_aside=dict([*design.set_aside.items(), *change.left_out.items()]))
            notices = [*change.notices, *notices]
        prepared = Prepared.of_samples(schema, tables, samples, nan_policy)
        if structure.weights:
            prepared = replace(prepared, samples=list(map(_with_weight, prepared.samples, structure.weights)))
        x, y = prepared.samples
        numeric = {i: schema.fields[i].name for i in schema.used if _holds_numbers(schema.fields[i])}
        repeats, copies = find_repeats(prepared, is_whole_row=not design.set_aside)

        design = replace(design, sizes=(len(x), len(y)), copies=copies)
        if min(design.sizes) >= 2:
            design, of_units = with_units(design, prepared, structure.of_rows(prepared.samples))
            notices = [*notices, *of_units]
        if design.row_units is not None:
            repeats = [notice for notice in repeats if notice.code != "repeated-rows"]
        of_values = [*prepared.notices, *rounding_notices(x, y, numeric), *repeats, *_separator_notices(prepared)]
        return cls(schema, prepared.samples, [*of_values, *notices], design=design)

    def only(self, places: Sequence[int], design: Design) -> "Pair":
        """Some of the compared columns, under another design."""
        others = set(self.schema.used) - {self.schema.used[place] for place in places}
        part = replace(self, schema=self.schema.without(others, "is not asked for"))
        return replace(part, design=with_design_effect(design, part))

    def design_for(self, places: Sequence[int]) -> Design:
        """For a statistic of these of the compared columns alone."""
        return self.design.for_columns([self.schema.used[place] for place in places])

    @property
    def sizes(self) -> list[int]:
        return [len(sample) for sample in self.samples]

    @cached_property
    def typed(self) -> TypedRows:
        return TypedRows(self.schema, self.samples)

    @property
    def rows(self) -> list[Integers]:
        """The numbers of x's rows, and of y's."""
        return np.split(np.arange(sum(self.sizes)), self.sizes[:1])

    def targets(self, rows: Integers) -> Floats:
        """1 for x, 0 for y."""
        return (rows < self.sizes[0]).astype(float)


def _holds_numbers(field: Field) -> bool:
    return field.kind != "text" and not field.aspect


def _with_weight(sample: Sample, weights: Floats) -> Sample:
    """Less the rows whose weight is 0."""
    counts = sample.kept_of(weights) > 0
    return sample if counts.all() else sample.only(counts)


def _separator_notices(pair: Prepared) -> list[Notice]:
    """A column that differs wholly puts the value at its cap, whatever the others do."""
    x, y = pair.samples
    used = pair.schema.used
    if min(len(x), len(y)) < _SEPARATED_ROWS:
        return []
    x_low, x_high = _ranges(x)[:, used]
    y_low, y_high = _ranges(y)[:, used]
    apart = (x_high < y_low) | (y_high < x_low)
    for place, (index, field) in enumerate(zip(used, pair.fields, strict=True)):
        if field.kind == "text":
            # Missing is code 0.
            codes = (np.nan_to_num(sample.columns[index] + 1).astype(np.intp) for sample in (x, y))
            in_x, in_y = (np.bincount(own, minlength=len(field.words) + 1) > 0 for own in codes)
            apart[place] = not (in_x & in_y).any()
    if not 0 < apart.sum() < len(used):
        return []
    names = listing(field.name for field, alone in zip(pair.fields, apart, strict=True) if alone)
    how = f" with {option('ignore')}" if can_pass("ignore") else ""
    sentence = (
        f"Column {names} alone tells the samples apart, and so decides the value. Each other column is still judged "
        f"by itself. To measure them together, leave it out{how}."
    )
    return [Notice("separating-column", sentence)]


def _ranges(sample: Sample) -> Floats:
    """NaN for a column with gaps, which the other sample may share."""
    if isinstance(sample.columns, np.ndarray):
        return column_ranges(sample.columns.T)
    return np.array([(column.min(), column.max()) for column in sample.columns], float).T
