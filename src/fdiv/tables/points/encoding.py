"""Typed rows to finite numbers, for the methods that measure distances or fit smooth models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv.tables.meaning.field import Field
from fdiv.tables.meaning.prepared import Prepared

MOST_INDICATORS = 60


class _Number(NamedTuple):
    fill: float
    flags_missing: bool

    @classmethod
    def fit(cls, values: Floats, first_fitted: int) -> "_Number":
        missing = np.isnan(values)
        present = values[first_fitted:][~missing[first_fitted:]]
        return cls(float(np.median(present)) if present.size else 0.0, bool(missing.any()))

    def __call__(self, values: Floats) -> Floats:
        missing = np.isnan(values)
        filled = np.where(missing, self.fill, values)
        return np.column_stack([filled, missing]) if self.flags_missing else filled[:, None]


class _Category(NamedTuple):
    """One indicator for each of the commonest values, one for the rest, and one for those that only new sets have."""

    patterns: Floats
    pattern_of: Integers  # for each code, then for an unknown word, then for missing

    @classmethod
    def fit(cls, values: Floats, first_fitted: int, words: int, most: int) -> "_Category":
        codes = np.nan_to_num(values, nan=words + 1).astype(np.intp)
        counts, held = (
            np.bincount(codes[first_fitted:], minlength=words + 2),
            np.bincount(codes, minlength=words + 2) > 0,
        )
        ranks, seen = np.argsort(np.argsort(-counts, kind="stable")).clip(max=most), int(np.count_nonzero(counts))
        patterns = np.eye(min(seen, most + 1), 1 if seen == 2 else min(seen, most + 1))
        if seen > most:
            return cls(patterns, ranks)
        if held.sum() > seen:
            patterns = np.block([[patterns, np.zeros((seen, 1))], [np.zeros(patterns.shape[1]), 1.0]])
        # A value that no sample had says nothing, so it is the average of those that they had.
        average = counts[counts > 0] @ patterns[ranks[counts > 0]] / counts.sum()
        return cls(np.vstack([patterns, average]), np.where(counts > 0, ranks, np.where(held, seen, -1)))

    def __call__(self, values: Floats) -> Floats:
        return self.patterns[self.pattern_of[np.nan_to_num(values, nan=-1).astype(np.intp)]]


@dataclass(frozen=True)
class Encoder:
    """Text becomes indicators and a gap becomes a flag, so one column may own several features."""

    parts: Sequence[_Number | _Category]
    owners: Integers
    notices: list[Notice]

    @classmethod
    def fit(
        cls, fields: Sequence[Field], rows: Floats, first_fitted: int = 0, most: int = MOST_INDICATORS
    ) -> "Encoder":
        """`rows` has a column a field. Those from `first_fitted` on decide the fills and the commonest values."""
        parts = [
            _Category.fit(values, first_fitted, len(each.words), most)
            if each.kind == "text"
            else _Number.fit(values, first_fitted)
            for each, values in zip(fields, rows.T, strict=True)
        ]
        widths = [1 + part.flags_missing if isinstance(part, _Number) else part.patterns.shape[1] for part in parts]
        crowded = [
            each.name for each, width in zip(fields, widths, strict=True) if each.kind == "text" and width > most
        ]
        sentence = f"Only the {most} commonest values of {listing(crowded)} were told apart, so the result may be low."
        notice = Notice("categories-merged", f"{sentence} The default method for two samples tells them all apart.")
        return cls(parts, np.repeat(np.arange(len(parts)), widths), [notice] if crowded else [])

    def indicated(self, fields: Sequence[Field]) -> list[str | None]:
        """For each feature, the value that it is the indicator of, or None if it is a number."""
        found: list[str | None] = []
        for each, part in zip(fields, self.parts, strict=True):
            if isinstance(part, _Number):
                found += [None, "missing"][: 1 + part.flags_missing]
                continue
            words = [*map(repr, each.words), "new", "missing"]
            codes = (np.flatnonzero(column == 1) for column in part.patterns[part.pattern_of].T)
            found += [words[own[0]] if len(own) == 1 else "rare" for own in codes]
        return found

    def __call__(self, rows: Floats) -> Floats:
        if (
            len(self.owners) == len(self.parts)
            and all(isinstance(part, _Number) for part in self.parts)
            and not np.isnan(rows).any()
        ):
            return rows
        return np.hstack([part(values) for part, values in zip(self.parts, rows.T, strict=True)])


def encoded(prepared: Prepared) -> tuple[list[Floats], list[Notice]]:
    """Each sample as a finite matrix."""
    matrices = [sample.matrix(columns=prepared.schema.used) for sample in prepared.samples]
    if all(each.kind != "text" for each in prepared.fields) and not any(np.isnan(each).any() for each in matrices):
        return matrices, []
    rows = np.concatenate(matrices)
    starts = offsets(np.array([len(each) for each in matrices]))
    encoder = Encoder.fit(prepared.fields, rows, starts[prepared.first_fitted])
    return np.split(encoder(rows), starts[1:-1]), encoder.notices
