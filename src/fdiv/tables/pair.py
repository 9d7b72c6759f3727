"""Two samples, checked against each other. Their rows are numbered together, x's first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Floats, Integers, column_ranges
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv.tables.dependence import undeclared
from fdiv.tables.design import Design, design_of
from fdiv.tables.precision import rounding_notices
from fdiv.tables.prepared import Prepared
from fdiv.tables.repeats import find_repeats
from fdiv.tables.roles import Roles
from fdiv.tables.sample import Sample
from fdiv.tables.table import Table


@dataclass(frozen=True)
class Pair(Prepared):
    units: Integers | None = None  # rows that must not be parted share a number: a group, a block, or copies of one row
    design: Design | None = None  # if groups, time or weights were given

    @classmethod
    def of_tables(cls, tables: Sequence[Table], nan_policy: str, roles: Roles) -> "Pair":
        prepared = Prepared.of(tables, nan_policy)
        if roles.weights:
            counted = zip(prepared.samples, _of_samples(prepared, roles.weights), strict=True)
            prepared = replace(prepared, samples=[s if w.all() else s.only(w > 0) for s, w in counted])
        schema, (x, y) = prepared.schema, prepared.samples
        numeric = {i: schema.fields[i].name for i in schema.used if schema.fields[i].kind != "text"}
        repeats, copies = find_repeats(prepared)
        if roles.groups or roles.time:
            repeats, copies = [notice for notice in repeats if notice.code != "repeated-rows"], None
        elif not any(notice.code == "same-rows" for notice in repeats):
            repeats += undeclared(prepared)
        notices = [*prepared.notices, *rounding_notices(x, y, numeric), *repeats, *_separator_notices(prepared)]
        if not any(roles) or min(len(x), len(y)) < 2:
            return cls(schema, prepared.samples, notices, units=copies)
        design, said = design_of(prepared, Roles(*(each and _of_samples(prepared, each) for each in roles)), copies)
        return cls(schema, prepared.samples, notices + said, units=design.units, design=design)

    def without(self, place: int) -> "Pair":
        """The same rows, less one of the compared columns."""
        fields = list(self.schema.fields)
        fields[self.schema.used[place]] = replace(self.fields[place], left_out="target")
        return replace(self, schema=replace(self.schema, fields=fields))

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

    def groups(self, rows: Integers) -> Integers:
        """Rows that must not be parted share a number, counted from 0."""
        return np.unique(rows if self.units is None else self.units[rows], return_inverse=True)[1]

    def weights(self, rows: Integers) -> Floats:
        return np.ones(len(rows)) if self.design is None else self.design.weights[rows]

    @property
    def is_weighted(self) -> bool:
        return self.design is not None and bool(np.ptp(self.design.weights))

    @property
    def inflation(self) -> float:
        """How many rows tell as much as one independent row would."""
        return 1.0 if self.design is None else self.design.inflation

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


def _of_samples(pair: Prepared, arrays: list[Floats]) -> list[Floats]:
    """From the tables' rows to those that were kept."""
    return [each if s.kept is None else each[s.kept] for s, each in zip(pair.samples, arrays, strict=True)]


def _separator_notices(pair: Prepared) -> list[Notice]:
    """A timestamp or a serial number can hide everything else, but only the user knows whether it is one."""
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
    sentence = f"Column {names} alone tells the samples apart. If it is an identifier or a time, leave it out."
    return [Notice("separating-column", sentence)]


def _ranges(sample: Sample) -> Floats:
    """NaN for a column with gaps, which the other sample may share."""
    if isinstance(sample.columns, np.ndarray):
        return column_ranges(sample.columns.T)
    return np.array([(column.min(), column.max()) for column in sample.columns], float).T
