"""Puts any rows of a schema in common units, a part at a time, so that many large sets are never copied whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import check_choice
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.points.encoding import Encoder
from fdiv.tables.points.scaler import centre_and_spread, varying_columns
from fdiv.tables.points.scaling import SCALES

# Beyond this many spreads a value grows only by its logarithm, so that one wild row cannot rule a set's mean.
_REACH = 5.0


@dataclass(frozen=True)
class Standardiser:
    schema: Schema
    encoder: Encoder
    centre: Floats
    spread: Floats  # 0 where the fitted rows never vary

    @classmethod
    def fit(cls, prepared: Prepared, pool: Floats, scale: str | None) -> "Standardiser":
        """`pool` is a sample of the typed rows. Without a scale, all the columns share one unit."""
        check_choice("scale", scale, SCALES)
        # A row of words that no sample has keeps an indicator free for them.
        novel = [
            len(each.words) if each.kind == "text" else value
            for each, value in zip(prepared.fields, pool[0], strict=True)
        ]
        encoder = Encoder.fit(prepared.fields, np.vstack([novel, pool]), 1)
        points = encoder(pool)
        varies, centre, spread = varying_columns(points), points[0].copy(), np.zeros(points.shape[1])
        centre[varies], spread[varies] = centre_and_spread(points[:, varies])
        return cls(prepared.schema, encoder, centre, spread if scale else varies * spread.max())

    def __call__(self, rows: Floats) -> Floats:
        points = self.encoder(rows) - self.centre
        if (fixed := self.spread == 0).any():
            points[:, fixed] = (
                _REACH * np.sign(points[:, fixed]) * (np.abs(points[:, fixed]) > 1e-6 * np.abs(self.centre[fixed]))
            )
        points /= np.where(fixed, 1.0, self.spread)
        if max(points.max(), -points.min()) > _REACH:
            far = points[is_far := np.abs(points) > _REACH]
            points[is_far] = np.copysign(_REACH * (1 + np.log(np.abs(far) / _REACH)), far)
        return points.astype(np.float32)


def stacked(schema: Schema, pieces: Sequence[tuple[Sample, Integers | slice]]) -> Floats:
    """These rows of these samples, in the columns that are compared."""
    return np.concatenate([sample.matrix(rows, schema.used) for sample, rows in pieces])
