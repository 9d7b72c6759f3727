"""A model's own density, at the rows of a table."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv.densities.models.adapters import adapt
from fdiv.tables.values.table import Table


@dataclass(frozen=True, eq=False)
class KnownDensity:
    """For a model whose draws are arrays of numbers."""

    model: Any
    draw_shape: tuple[int, ...]
    steps: Floats  # to which each column of the sample was rounded, or 0
    is_whole: Booleans  # for each column, whether the model draws whole numbers, and so gives masses

    @classmethod
    def of(cls, model: Any, sample: Table, draws: Table, steps: Floats) -> "KnownDensity | None":
        probe = adapt(model, draws.name).sample(2, np.random.default_rng(0))
        is_numeric = isinstance(probe, np.ndarray) and probe.dtype.kind in "biuf"
        if not is_numeric or any(column.kind != "numeric" for column in sample.columns):
            return None
        is_whole = np.array([(column.values % 1 == 0).all() for column in draws.columns]) & (steps == 0)
        return cls(model, probe.shape[1:], steps, is_whole)

    def __call__(self, rows: Floats) -> Floats:
        """The log density, or NaN at a row that has a missing value. All are NaN if the model refuses any."""
        logs = self._at(rows)
        for sign in (-1, 1):
            # Rounding may have moved a row just over the edge of the support.
            if self.steps.any() and (is_outside := logs == -np.inf).any():
                logs[is_outside] = self._at(rows[is_outside] + sign * self.steps / 2)
        return logs

    def spread_out(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """Over the cells that they stand for, so that they have a density too."""
        return rows + np.where(self.is_whole, 1.0, self.steps) * rng.uniform(-0.5, 0.5, rows.shape)

    def of_spread_out(self, rows: Floats) -> Floats:
        return self._at(np.where(self.is_whole, rows.round(), rows))

    def _at(self, rows: Floats) -> Floats:
        is_complete = np.isfinite(rows).all(axis=1)
        logs = np.full(len(rows), np.nan)
        if is_complete.any():
            draws = rows[is_complete].reshape(-1, *self.draw_shape)
            # A user's model may look its own draws up by their number.
            is_integer = self.is_whole.all() and (draws % 1 == 0).all()
            # SciPy's Dirichlet refuses them all if one is off its simplex, as rounded rows are.
            with suppress(ValueError):
                model = adapt(self.model, "the model")
                logs[is_complete] = model.log_density(draws.astype(int) if is_integer else draws)
        return logs
