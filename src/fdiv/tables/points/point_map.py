"""Maps any rows of a schema to points, a part at a time, so that many large sets are never copied whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import check_choice
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.points.encoding import Encoder
from fdiv.tables.points.scaler import Scaler
from fdiv.tables.points.scaling import SCALES

# Beyond this many spreads a value grows only by its logarithm, so that one wild row cannot rule a set's mean.
_LINEAR_RANGE = 5.0
# A value this close to a constant column's, relatively, is the same but for float32 rounding.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class PointMap:
    """Encodes typed rows, scales them, and compresses the outliers."""

    schema: Schema
    encoder: Encoder
    scaler: Scaler

    @classmethod
    def fit(cls, prepared: Prepared, pool: Floats, scale: str | None) -> "PointMap":
        """`pool` is a sample of the typed rows. Without a scale, all the columns share one unit."""
        check_choice("scale", scale, SCALES)
        # A row of words that no sample has keeps an indicator free for them.
        unseen_row = pool[0].copy()
        for column, field in enumerate(prepared.fields):
            if field.kind == "text":
                unseen_row[column] = len(field.words)
        encoder = Encoder.fit(prepared.fields, np.vstack([unseen_row, pool]), first_fitted=1)
        scaler = Scaler.fit(encoder(pool))
        if scale is None:
            widest = scaler.spread[scaler.varies].max(initial=0.0)
            scaler = replace(scaler, spread=np.where(scaler.varies, widest, 1.0))
        return cls(prepared.schema, encoder, scaler)

    def __call__(self, rows: Floats) -> Floats:
        points = self.scaler(self.encoder(rows))
        constant = ~self.scaler.varies
        if constant.any():
            # Such a column has no unit, so any other value is taken to be far.
            deviations = points[:, constant]
            differs = np.abs(deviations) > _ROUNDING * np.abs(self.scaler.centre[constant])
            points[:, constant] = np.where(differs, np.copysign(_LINEAR_RANGE, deviations), 0.0)
        if max(points.max(), -points.min()) > _LINEAR_RANGE:
            is_far = np.abs(points) > _LINEAR_RANGE
            far = points[is_far]
            points[is_far] = np.copysign(_LINEAR_RANGE * (1 + np.log(np.abs(far) / _LINEAR_RANGE)), far)
        return points.astype(np.float32)


def stacked(schema: Schema, pieces: Sequence[tuple[Sample, Integers | slice]]) -> Floats:
    """These rows of these samples, in the columns that are compared."""
    return np.concatenate([sample.matrix(rows, schema.used) for sample, rows in pieces])
