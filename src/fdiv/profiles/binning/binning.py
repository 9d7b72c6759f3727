"""All the bins of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Integers, affordable_rows
from fdiv._runtime.threads import run
from fdiv.profiles.binning.bins import Bins, bin_column
from fdiv.profiles.binning.relations import relations
from fdiv.tables.rows import Rows
from fdiv.tables.typed import TypedRows

# A residual's bins are placed by at most so many rows and cells, and by no fewer rows than the last if there are as
# many.
_RELATION_ROWS, _RELATION_CELLS, _ENOUGH_ROWS = 40_000, 4_000_000, 2000
# Fewer rows are sorted sooner than threads start.
_PARALLEL_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Binning:
    own: Sequence[Bins]  # each column by its own values
    features: Sequence[Bins]  # every way to bin a column or a relation, in which the rows vary

    @classmethod
    def fit(cls, typed: TypedRows, rng: np.random.Generator, threads: int) -> "Binning":
        fields = typed.fields
        by_column = run(
            lambda place: bin_column(fields[place], place, typed.column(place)),
            range(len(fields)),
            threads if len(typed) > _PARALLEL_ROWS else 1,
            "Sorting columns",
        )
        own = [each[0] for each in by_column]
        count = affordable_rows(len(fields), most=_RELATION_ROWS, cells=_RELATION_CELLS, fewest=_ENOUGH_ROWS)
        rows = Rows(typed.take(rng.choice(len(typed), min(len(typed), count), replace=False)))
        features = [*(bins for each in by_column for bins in each), *relations(own, rows)]
        return cls(own, [each for each in features if np.count_nonzero(each.counts) > 1] or own[:1])


def codes_of(features: Sequence[Bins], rows: Rows) -> Integers:
    """Features by rows."""
    return np.array([rows[each] for each in features])
