"""The sets that an estimator was fitted on, against which it measures new ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.io.opening import hold_tables
from fdiv.methods.base import SetMethod
from fdiv.neighbors import Hardware
from fdiv.sets.matrix import ScaledSets, Settings
from fdiv.tables.values.table import Table


class Reference(NamedTuple):
    samples: Sequence[Table]  # none, if their sketches will do
    method: SetMethod
    settings: Settings
    columns: int  # after encoding and scaling
    scaled: ScaledSets | None  # the codebook's, without the rows

    @classmethod
    def of(cls, samples: Sequence[Table], settings: Settings, scaled: ScaledSets) -> "Reference":
        settings = settings._replace(method=scaled.method, device=None)
        if scaled.sketched:
            without_rows = replace(scaled, prepared=replace(scaled.prepared, samples=[]), notices=[])
            return cls([], scaled.method, settings, 0, without_rows)
        # Copies, so that later changes to the user's arrays do not change the model.
        kept = [replace(each.copy(), name=f"the fitted {each.name}") for each in samples]
        return cls(kept, scaled.method, settings, scaled.sets[0].shape[1], None)

    def distances(self, sets: Any, n_jobs: int | None, device: Any) -> tuple[Floats, list[Notice]]:
        """From each new set to each of these, averaged over both directions. A row depends on its own set alone."""
        samples = hold_tables(sets, "X")
        if self.scaled and self.scaled.sketched:
            hardware = Hardware.of(n_jobs, None)
            sketches, notices = self.scaled.sketched.sketch_new(samples, self.settings.nan_policy, hardware)
            new = replace(self.scaled, sets=list(sketches.shares), others=self.scaled.sets, hardware=hardware)
            return new.symmetric_matrix()[0], notices
        scaled = ScaledSets.of(samples, self.samples, self.settings._replace(n_jobs=n_jobs, device=device))
        if scaled.sets[0].shape[1] == self.columns or len(samples) == 1:
            return scaled.symmetric_matrix()
        # A value that the fitted sets never had adds a column, and some methods count the columns.
        middle = len(samples) // 2
        first, first_notices = self.distances(samples[:middle], n_jobs, device)
        second, second_notices = self.distances(samples[middle:], n_jobs, device)
        return np.vstack([first, second]), list(dict.fromkeys(first_notices + second_notices))
