"""Two samples, checked against each other. Their rows are numbered together, x's first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Floats, Integers, column_ranges
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.spelling import can_pass, option
from fdiv.tables.design.design import Design
from fdiv.tables.design.reading import Declared, read
from fdiv.tables.design.repeats import find_repeats
from fdiv.tables.design.units import with_design_effect, with_units
from fdiv.tables.meaning.field import Field
from fdiv.tables.meaning.precision import rounding_notices
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.table import Table


@dataclass(frozen=True, kw_only=True)
class Pair(Prepared):
    design: Design

    @classmethod
    def of_tables(cls, tables: Sequence[Table], nan_policy: str, declared: Declared) -> "Pair":
        schema, samples, design, structure, notices = read(tables, declared)
        prepared = Prepared.of_samples(schema, tables, samples, nan_policy)
        if structure.weights:
            counts = (sample.kept_of(own) > 0 for sample, own in zip(prepared.samples, structure.weights, strict=True))
            counted = [
                each if rows.all() else each.only(rows) for each, rows in zip(prepared.samples, counts, strict=True)
            ]
            prepared = replace(prepared, samples=counted)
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

    def without(self, place: int) -> "Pair":
        """The same rows, less one of the compared columns."""
        return replace(self, schema=self.schema.without([self.schema.used[place]], "is the target"))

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

    def subsample(self, most_rows: int, rng: np.random.Generator) -> Integers:
        """At most so many rows of each sample, in order."""
        n, m = self.sizes
        x, y = (np.sort(rng.choice(k, most_rows, replace=False)) if k > most_rows else np.arange(k) for k in (n, m))
        return np.concatenate([x, n + y])

    def in_words(self, rows: Integers) -> str:
        """Which rows a subsample holds; nothing if it holds them all."""
        counts = zip(self.samples, np.bincount(rows >= self.sizes[0]), strict=True)
        return " and ".join(f"{k:,} of the {len(s):,} rows of {s.name}" for s, k in counts if k < len(s))

    def targets(self, rows: Integers) -> Floats:
        """1 for x, 0 for y."""
        return (rows < self.sizes[0]).astype(float)

    def column(self, place: int) -> Floats:
        """All the rows of one of the compared columns."""
        return np.concatenate([sample.columns[self.schema.used[place]] for sample in self.samples], dtype=float)

    def matrix(self, rows: Integers) -> Floats:
        """The compared columns of these rows."""
        (x, y), of_x = self.samples, rows < self.sizes[0]
        if of_x.all() or not of_x.any():
            return x.matrix(rows, self.schema.used) if of_x.all() else y.matrix(rows - len(x), self.schema.used)
        result = np.empty((len(rows), len(self.schema.used)), order="F")
        result[of_x] = x.matrix(rows[of_x], self.schema.used)
        result[~of_x] = y.matrix(rows[~of_x] - len(x), self.schema.used)
        return result


def _holds_numbers(field: Field) -> bool:
    return field.kind != "text" and not field.aspect


def _separator_notices(pair: Prepared) -> list[Notice]:
    """A column that differs wholly puts the value at its cap, whatever the others do."""
    (x, y), used = pair.samples, pair.schema.used
    if min(len(x), len(y)) < 10:
        return []
    (x_low, x_high), (y_low, y_high) = (_ranges(sample)[:, used] for sample in (x, y))
    apart = (x_high < y_low) | (y_high < x_low)
    for place, (index, field) in enumerate(zip(used, pair.fields, strict=True)):
        if field.kind == "text":
            held = (
                np.bincount(np.nan_to_num(s.columns[index] + 1).astype(np.intp), None, len(field.words) + 1)
                for s in (x, y)
            )
            apart[place] = not np.logical_and(*held).any()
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
