"""Typed rows to finite numbers, for the methods that measure distances or fit smooth models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.prepared import Prepared

# More would tell rarer values apart, but each is a column that every search and fit pays for.
MOST_INDICATORS = 60


class _Number(NamedTuple):
    """The value, with gaps filled by the median, and a flag for the gaps if there are any."""

    fill: float
    flags_missing: bool

    @classmethod
    def fit(cls, values: Floats, first_fitted: int) -> "_Number":
        missing = np.isnan(values)
        # A sort is several times as fast as NumPy's median.
        present = np.sort(values[first_fitted:][~missing[first_fitted:]])
        fill = float(present[(len(present) - 1) // 2] / 2 + present[len(present) // 2] / 2) if present.size else 0.0
        return cls(fill, flags_missing=bool(missing.any()))

    @property
    def width(self) -> int:
        return 2 if self.flags_missing else 1

    def __call__(self, values: Floats) -> Floats:
        missing = np.isnan(values)
        filled = np.where(missing, self.fill, values)
        return np.column_stack([filled, missing]) if self.flags_missing else filled[:, None]


class _Category(NamedTuple):
    """One indicator for each of the commonest values, one for the rest, and one for those that only new sets have."""

    patterns: Floats  # the rows of indicators that a value can become
    pattern_of: Integers  # for each code, then for an unknown word, then for missing

    @classmethod
    def fit(cls, values: Floats, first_fitted: int, words: int, most: int) -> "_Category":
        codes = np.nan_to_num(values, nan=words + 1).astype(np.intp)
        counts = np.bincount(codes[first_fitted:], minlength=words + 2)
        in_fitted = counts > 0
        in_any = np.bincount(codes, minlength=words + 2) > 0
        fitted_values = int(np.count_nonzero(in_fitted))
        ranks = np.argsort(np.argsort(-counts, kind="stable")).clip(max=most)

        levels = min(fitted_values, most + 1)
        # Two values need only one indicator.
        patterns = np.eye(levels, 1 if fitted_values == 2 else levels)
        if fitted_values > most:
            return cls(patterns, ranks)
        if in_any.sum() > fitted_values:
            patterns = np.pad(patterns, (0, 1))
            patterns[-1, -1] = 1.0

        # A value that no sample had says nothing, so it is the average of those that they had.
        average = counts[in_fitted] @ patterns[ranks[in_fitted]] / counts.sum()
        pattern_of = np.select([in_fitted, in_any], [ranks, fitted_values], default=-1)
        return cls(np.vstack([patterns, average]), pattern_of)

    @property
    def width(self) -> int:
        return self.patterns.shape[1]

    def __call__(self, values: Floats) -> Floats:
        return self.patterns[self.pattern_of[np.nan_to_num(values, nan=-1).astype(np.intp)]]


@dataclass(frozen=True)
class Encoder:
    """Text becomes indicators and a gap becomes a flag, so one column may own several features."""

    parts: Sequence[_Number | _Category]
    owners: Integers  # for each feature, the column that it comes from
    notices: list[Notice]

    @classmethod
    def fit(
        cls, fields: Sequence[Field], rows: Floats, first_fitted: int = 0, most: int = MOST_INDICATORS
    ) -> "Encoder":
        """`rows` has a column a field. Those from `first_fitted` on decide the fills and the commonest values."""
        parts: list[_Number | _Category] = []
        merged = []
        for field, values in zip(fields, rows.T, strict=True):
            if field.kind != "text":
                parts.append(_Number.fit(values, first_fitted))
                continue
            parts.append(_Category.fit(values, first_fitted, len(field.words), most))
            if parts[-1].width > most:
                merged.append(field.name)
        owners = np.repeat(np.arange(len(parts)), [part.width for part in parts])
        sentence = f"Only the {most} commonest values of {listing(merged)} were told apart, so the result may be low."
        notice = Notice("categories-merged", f"{sentence} The default method for two samples tells them all apart.")
        return cls(parts, owners, [notice] if merged else [])

    def indicated(self, fields: Sequence[Field]) -> list[str | None]:
        """For each feature, the value that it is the indicator of, or None if it is a number."""
        found: list[str | None] = []
        for each, part in zip(fields, self.parts, strict=True):
            if isinstance(part, _Number):
                found += [None, "missing"] if part.flags_missing else [None]
                continue
            words = [*map(repr, each.words), "new", "missing"]
            for indicator in part.patterns[part.pattern_of].T:
                codes = np.flatnonzero(indicator == 1)
                found.append(words[codes[0]] if len(codes) == 1 else "rare")
        return found

    def __call__(self, rows: Floats) -> Floats:
        all_plain_numbers = all(isinstance(part, _Number) and not part.flags_missing for part in self.parts)
        if all_plain_numbers and not np.isnan(rows).any():
            return rows
        return np.hstack([part(values) for part, values in zip(self.parts, rows.T, strict=True)])


def encoded(prepared: Prepared) -> tuple[list[Floats], list[Notice]]:
    """Each sample as a finite matrix."""
    matrices = [sample.matrix(columns=prepared.schema.used) for sample in prepared.samples]
    unchecked = (
        matrix for sample, matrix in zip(prepared.samples, matrices, strict=True) if not sample.is_finite_matrix
    )
    if all(each.kind != "text" for each in prepared.fields) and not any(np.isnan(each).any() for each in unchecked):
        return matrices, []
    rows = np.concatenate(matrices)
    starts = offsets(np.array([len(each) for each in matrices]))
    encoder = Encoder.fit(prepared.fields, rows, starts[prepared.first_fitted])
    return np.split(encoder(rows), starts[1:-1]), encoder.notices
