"""The sets that an estimator was fitted on, against which it measures new ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fdiv._arrays import Floats
from fdiv._columns import Sample, as_sets
from fdiv.sets.matrix import Comparison, Settings


class Reference(NamedTuple):
    samples: Sequence[Sample]
    settings: Settings
    columns: int  # after encoding and scaling

    @classmethod
    def of(cls, samples: Sequence[Sample], settings: Settings, comparison: Comparison) -> "Reference":
        # Copies, so that later changes to the user's arrays do not change the model.
        kept = [replace(each, name=f"the fitted {each.name}", values=each.values.copy()) for each in samples]
        return cls(kept, settings._replace(method=comparison.method, device=None), comparison.sets[0].shape[1])

    def distances(self, sets: Any, n_jobs: int | None, device: Any) -> tuple[Floats, list[str]]:
        """From each new set to each of these, averaged over both directions. A row depends on its own set alone."""
        samples = as_sets(sets, "X")
        comparison = Comparison.of(samples, self.samples, self.settings._replace(n_jobs=n_jobs, device=device))
        if comparison.sets[0].shape[1] == self.columns or len(samples) == 1:
            return comparison.symmetric_matrix()
        # A value that the fitted sets never had adds a column, and some methods count the columns.
        halves = [
            self.distances(half, n_jobs, device)
            for half in (samples[: len(samples) // 2], samples[len(samples) // 2 :])
        ]
        return np.vstack([matrix for matrix, _ in halves]), list(dict.fromkeys(halves[0][1] + halves[1][1]))
