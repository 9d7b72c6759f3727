"""A table once the schema has said what its values mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class Sample:
    """Numbers, seconds and category codes, with NaN for missing. Columns are not copied if they need not be."""

    name: str
    columns: Sequence[Floats] | Floats  # one for each field of the schema
    kept: Booleans | None = None  # which of the table's rows these are, if not all

    def __len__(self) -> int:
        return self.columns.shape[1] if isinstance(self.columns, np.ndarray) else len(self.columns[0])

    @cached_property
    def is_finite_matrix(self) -> bool:
        """If so, one pass has shown that no check and no encoding has any gap to look for."""
        return isinstance(self.columns, np.ndarray) and bool(np.isfinite(self.columns).all())

    def matrix(self, rows: Integers | slice = slice(None), columns: Sequence[int] | None = None) -> Floats:
        """Rows by columns, in float64. It may be a view of the user's array."""
        if isinstance(self.columns, np.ndarray):
            whole = self.columns.T[rows]
            is_every_column = columns is None or len(columns) == whole.shape[1]
            return (whole if is_every_column else whole[:, columns]).astype(float, copy=False)
        chosen = self.columns if columns is None else [self.columns[i] for i in columns]
        return np.array([column[rows] for column in chosen], float).T

    def with_column(self, index: int, values: Floats) -> "Sample":
        return replace(self, columns=[values if i == index else each for i, each in enumerate(self.columns)])

    def only(self, kept: Booleans) -> "Sample":
        columns = self.columns[:, kept] if isinstance(self.columns, np.ndarray) else [c[kept] for c in self.columns]
        return replace(self, columns=columns, kept=self.in_table(kept.astype(float)) == 1)

    def kept_of(self, values: np.ndarray) -> np.ndarray:
        """From one value for each row of the table, those of these rows."""
        return values if self.kept is None else values[self.kept]

    def in_table(self, values: Floats) -> Floats:
        """One value for each of these rows, laid out as the table's rows, with NaN for those that were dropped."""
        if self.kept is None:
            return values
        laid_out = np.full(len(self.kept), np.nan)
        laid_out[self.kept] = values
        return laid_out
