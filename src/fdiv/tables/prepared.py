"""The way into `tables`: users' data in, samples of one schema out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats, offsets
from fdiv._core.notices import Notice
from fdiv.tables.encoding import Encoder
from fdiv.tables.missing import usable
from fdiv.tables.sample import Sample
from fdiv.tables.schema import Field, Schema
from fdiv.tables.spelling import spelling_notices
from fdiv.tables.table import Table


@dataclass(frozen=True)
class Prepared:
    schema: Schema
    samples: Sequence[Sample]
    notices: list[Notice]
    first_fitted: int = 0  # the samples before this one are new, and have no say in the encoding

    @classmethod
    def of(cls, tables: Sequence[Table], nan_policy: str, first_fitted: int = 0, stride: int = 1) -> "Prepared":
        schema, samples = Schema.of(tables, first_fitted, stride)
        kept, dropped = usable(schema, tables, samples, nan_policy)
        notices = [*schema.notices, *spelling_notices(schema, samples), *dropped]
        return cls(schema, kept, sorted(notices, key=lambda notice: notice.code == "empty-column"), first_fitted)

    @cached_property
    def fields(self) -> list[Field]:
        """Those that are compared."""
        return [self.schema.fields[index] for index in self.schema.used]

    def encoded(self) -> tuple[list[Floats], list[Notice]]:
        """Each sample as a finite matrix."""
        matrices = [sample.matrix(columns=self.schema.used) for sample in self.samples]
        if all(each.kind != "text" for each in self.fields) and not any(np.isnan(each).any() for each in matrices):
            return matrices, []
        rows, starts = np.concatenate(matrices), offsets(np.array([len(each) for each in matrices]))
        encoder = Encoder.fit(self.fields, rows, starts[self.first_fitted])
        return np.split(encoder(rows), starts[1:-1]), encoder.notices
