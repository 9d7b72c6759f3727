"""Squared distances between sketched sets. As in multi-view clustering, a *view* is one matrix of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.neighbors import Hardware, squared_distances
from fdiv.sets.sketching.sketches import Sketcher, Sketches
from fdiv.tables.meaning.missing import usable
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.table import Table

# Of the coarse, middling and fine codebooks. The fine one is the best at finding the nearest set.
_CODEBOOK_WEIGHTS = (0.2, 0.3, 0.5)
# Sets that overlap less than this are as good as apart, and its logarithm is finite.
_LEAST_OVERLAP = 1e-3
# Squared distances under this are rounding.
_ROUNDING = 1e-12


class Views(NamedTuple):
    """In each, the sampling noise of the two sets adds to the difference between their laws."""

    counts: Floats  # Bhattacharyya's distance, −log Σ √(pq)
    whitened_counts: Floats  # the same, on centres that were placed after whitening within sets
    means: Floats  # for each column, in units of its spread
    covariances: Floats

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(name.replace("_", " ") for name in cls._fields)


@dataclass(frozen=True)
class Sketched:
    """Fitted sets, against which others are measured. It keeps none of their rows."""

    sketcher: Sketcher
    fitted: Sketches

    @classmethod
    def of(
        cls, prepared: Prepared, scale: str | None, seed: int, hardware: Hardware, counts: bool = True
    ) -> "Sketched":
        sketcher = Sketcher.fit(prepared, scale, seed, hardware.threads, counts)
        return cls(sketcher, sketcher(prepared.samples[prepared.first_fitted :], hardware))

    @property
    def notices(self) -> list[Notice]:
        return self.sketcher.point_map.encoder.notices

    @property
    def columns(self) -> int:
        """Those that vary, once text has become indicators."""
        return max(1, int(np.count_nonzero(self.sketcher.point_map.scaler.varies)))

    def sketch(self, samples: Sequence[Sample], hardware: Hardware) -> Sketches:
        return self.sketcher(samples, hardware, self.fitted.moments.pooled)

    def sketch_new(self, tables: Sequence[Table], nan_policy: str, hardware: Hardware) -> tuple[Sketches, list[Notice]]:
        """For tables that had no say in the schema."""
        schema = self.sketcher.point_map.schema
        samples, notices = usable(schema, tables, [schema.sample(table) for table in tables], nan_policy)
        return self.sketch(samples, hardware), notices

    def views(self, sketches: Sketches) -> Views:
        """From these sketches to the fitted ones."""
        own = sketches.moments
        fitted = self.fitted.moments
        roots = zip(_root_counts(sketches), self._fitted_root_counts, strict=True)
        of_counts = [-np.log((first @ second.T).clip(min=_LEAST_OVERLAP)) for first, second in roots]
        means = squared_distances(own.means, fitted.means) / self.columns
        covariances = squared_distances(own.log_covariances, fitted.log_covariances)
        # Where there was nothing to whiten, the plain counts stand for both.
        views = (of_counts[0], of_counts[-1], means, covariances)
        return Views(*(np.where(view > _ROUNDING, view, 0.0) for view in views))

    @cached_property
    def _fitted_root_counts(self) -> list[Floats]:
        return _root_counts(self.fitted)


def _root_counts(sketches: Sketches) -> list[Floats]:
    """For each basis, vectors whose products are the sets' overlaps, averaged over its codebooks."""
    return [np.sqrt(np.hstack([*map(np.multiply, _CODEBOOK_WEIGHTS, counts)])) for counts in sketches.counts_by_basis]
