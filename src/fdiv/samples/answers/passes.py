"""What is done to each batch of a table that is not held, once the models are fitted. Each goes to a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.census import weights_of
from fdiv.profiles.comparing.rare import RareFault
from fdiv.profiles.layout.layout import Layout, named_as, typed
from fdiv.profiles.layout.parting import Parting
from fdiv.ratio.model import Ratio
from fdiv.samples.answers.base import Cited, RowScores
from fdiv.samples.answers.from_rows import FromRows, any_column
from fdiv.samples.explaining.explanation import TYPICAL_ROWS
from fdiv.tables.meaning.column.formatting import cells_in_words
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.rows import Rows
from fdiv.tables.typed import TypedRows
from fdiv.tables.values.table import Table


@dataclass(frozen=True, eq=False)
class Scorer:
    """A row is scored by the models that saw neither it nor its unit: those of the nearest sampled row's fold."""

    side: int
    schema: Schema
    ratio: Ratio
    nearness: Parting  # its keys say which rows are near
    keys: Floats  # of the sampled rows, in order
    folds: Integers  # theirs
    layout: Layout
    absent: Sequence[str]
    faults: Sequence[RareFault]
    omits: bool  # rows with a missing value

    @classmethod
    def of(
        cls, rows: FromRows, side: int, layout: Layout, absent: Sequence[str], faults: Sequence[RareFault], policy: str
    ) -> "Scorer":
        pair, ratio = rows.pair, rows.ratio.ratio
        has_units = pair.design.row_units is not None and layout.parting.field is not None
        nearness = layout.parting.without(absent) if has_units else Parting("order", 1)
        keys = pair.samples[side].kept_of(nearness.keys(named_as(layout, rows.tables[side])))
        order = np.argsort(keys, kind="stable")
        folds = ratio.folds[pair.rows[side]][order]
        # What it was fitted to stays behind.
        nothing = np.empty(0, int)
        ratio = replace(ratio, folds=nothing, fitted=nothing, fitted_scores=np.empty(0), learning_curve=[])
        return cls(side, pair.schema, ratio, nearness, keys[order], folds, layout, absent, faults, policy == "omit")

    def __call__(self, batch: Table) -> RowScores:
        typed_rows = TypedRows.of(batch, self.schema)
        batch = named_as(self.layout, batch)
        nearest = self.keys.searchsorted(self.nearness.keys(batch)).clip(max=len(self.keys) - 1)
        scores = self.ratio.by_folds(typed_rows, np.arange(len(batch)), self.folds[nearest], threads=1)
        if self.faults or self.omits:
            counted = Rows(typed([each.field for each in self.layout.columns], batch, self.absent))
            for of_counts in (fault(counted) for fault in self.faults):
                scores = np.where(np.abs(of_counts) > np.abs(scores), of_counts, scores)
            if self.omits:
                scores[self.layout.has_gaps(counted.typed, self.absent)] = np.nan
        return RowScores(self.side, batch.file_rows(np.arange(len(batch))), scores)


@dataclass(frozen=True, eq=False)
class Weigher:
    scorer: Scorer
    layout: Layout

    def __call__(self, batch: Table) -> Floats:
        weights = weights_of(self.layout, named_as(self.layout, batch))
        return np.exp(-self.scorer(batch).log_ratio) * (1 if weights is None else weights)


@dataclass(frozen=True, eq=False)
class FaultyRows:
    layout: Layout
    absent: Sequence[str]
    fault: RareFault
    show: str | int | None

    def __call__(self, batch: Table) -> Cited:
        counted = Rows(typed([each.field for each in self.layout.columns], named_as(self.layout, batch), self.absent))
        rows = np.flatnonzero(self.fault(counted))[:TYPICAL_ROWS]
        texts = [] if self.show is None else cells_in_words(any_column(batch, self.show), rows)
        return Cited(batch.file_rows(rows).tolist(), texts)
