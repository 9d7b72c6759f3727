"""Two samples, checked and lined up."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fdiv._arrays import Floats, Integers, Seed, column_ranges, distinct_rows
from fdiv._columns import Sample, as_sample
from fdiv._encoding import Encoded, encode
from fdiv._inputs import listing
from fdiv.samples.repeats import repeat_warnings
from fdiv.samples.scaling import scale_pair, varying_columns


def generator(rng: Seed) -> np.random.Generator:
    """Without a seed, results are the same on every call."""
    return np.random.default_rng(0 if rng is None else rng)


def _separator_warnings(encoded: Encoded) -> list[str]:
    """A timestamp or a serial number can hide everything else, but only the user knows whether it is one."""
    x, y = encoded.values
    (x_low, x_high), (y_low, y_high) = column_ranges(x), column_ranges(y)
    apart = (x_high < y_low) | (y_high < x_low)
    names = [encoded.columns[index] for index in np.unique(encoded.owners[apart]).tolist()]
    if min(len(x), len(y)) < 10 or not 0 < len(names) < len(set(encoded.owners.tolist())):
        return []
    return [f"Column {listing(names)} alone tells the samples apart. If it is an identifier or a time, leave it out."]


@dataclass(frozen=True)
class Pair:
    samples: tuple[Sample, Sample]
    encoded: Encoded
    warnings: list[str]
    has_copies: bool

    @classmethod
    def of(cls, x: Any, y: Any, nan_policy: str) -> "Pair":
        samples = as_sample(x, "x"), as_sample(y, "y")
        encoded = encode(samples, nan_policy)
        repeats, has_copies = repeat_warnings(encoded.values[0], encoded.values[1], (samples[0].name, samples[1].name))
        return cls(samples, encoded, encoded.notes + repeats + _separator_warnings(encoded), has_copies)

    def scaled(self, scale: str | None, threads: int) -> tuple[Floats, Floats]:
        return scale_pair(self.encoded.values[0], self.encoded.values[1], scale, threads)

    def pooled(self, most_rows: int, rng: np.random.Generator) -> "Pooled":
        """At most so many rows of each, standardised."""
        rows: list[Integers] = []
        parts, warnings = [], []
        for sample, values, kept in zip(self.samples, self.encoded.values, self.encoded.kept, strict=True):
            chosen = np.arange(len(values))
            if len(values) > most_rows:
                chosen = np.sort(rng.choice(chosen, most_rows, replace=False))
                warnings.append(f"{most_rows:,} of the {len(values):,} rows of {sample.name}")
            rows.append(np.flatnonzero(kept)[chosen])
            parts.append(values[chosen])
        varies = varying_columns(np.concatenate(parts))
        points = np.concatenate(scale_pair(parts[0], parts[1], "auto"))
        return Pooled(
            points=points,
            targets=np.repeat([1.0, 0.0], [len(part) for part in parts]),
            groups=distinct_rows(points)[1] if self.has_copies else np.arange(len(points)),
            owners=self.encoded.owners[varies if varies.any() else [0]],
            rows=rows,
            subsample=" and ".join(warnings),
        )


@dataclass(frozen=True)
class Pooled:
    points: Floats
    targets: Floats  # 1 for the rows of x, which come first
    groups: Integers  # copies of one observation share a number
    owners: Integers  # the user's column that each of these came from
    rows: list[Integers]  # where they are in the user's samples
    subsample: str  # which rows these are, if not all
