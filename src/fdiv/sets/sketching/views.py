"""Squared distances between sketched sets, and their blend.

As in multi-view clustering, a *view* is one matrix of them: by the counts, by the whitened counts, by the means or by
the covariances.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.neighbors import Hardware, squared_distances
from fdiv.sets.sketching.sketches import CODEBOOK_SIZES, Sketcher, Sketches
from fdiv.tables.meaning.missing import usable
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.table import Table

# A small set's overlap with others is raised by at most this factor, since its noise is raised too.
_MOST_CORRECTION = 2.0
# Counts cannot say which of two sets without overlap is nearer, and this much of the means' distance does.
_MEANS_WEIGHT = 0.1
# Of the coarse, middling and fine codebooks. The fine one is the best at finding the nearest set.
_CODEBOOK_WEIGHTS = (0.2, 0.3, 0.5)
# A view's unit is how much its distances vary among so many nearest sets.
_NEIGHBOURS = 20
# The unit is at least this share of the mean distance, so that a view in which the nearest sets tie cannot rule.
_LEAST_UNIT = 1e-3
# Squared distances under these are rounding: between means, and between the other summaries.
_MEANS_ROUNDING = 1e-12
_ROUNDING = 1e-9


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

    def sketch(self, samples: Sequence[Sample], hardware: Hardware) -> Sketches:
        return self.sketcher(samples, hardware, self.fitted.moments.pooled)

    def sketch_new(self, tables: Sequence[Table], nan_policy: str, hardware: Hardware) -> tuple[Sketches, list[Notice]]:
        """For tables that had no say in the schema."""
        schema = self.sketcher.point_map.schema
        samples, notices = usable(schema, tables, [schema.sample(table) for table in tables], nan_policy)
        return self.sketch(samples, hardware), notices

    def views(self, sketches: Sketches, rows: slice = slice(None)) -> dict[str, Floats]:
        """Squared distances from some sketches to the fitted ones."""
        own = sketches.moments
        fitted = self.fitted.moments
        views = {}
        roots = zip(self._root_counts(sketches, rows), self._fitted_root_counts, strict=True)
        for name, (first, second) in zip(("counts", "whitened counts"), roots, strict=False):
            views[name] = (1 - first @ second.T).clip(min=0)
        columns = max(1, int(np.count_nonzero(self.sketcher.point_map.scaler.varies)))
        views["means"] = _MEANS_WEIGHT * squared_distances(own.means[rows], fitted.means) / columns
        views["covariances"] = squared_distances(own.log_covariances[rows], fitted.log_covariances)

        # The correction for size would otherwise leave a large set some way from its own copy.
        are_copies = own.sizes[rows, None] == fitted.sizes
        are_copies &= (views["means"] < _MEANS_ROUNDING) & (views["covariances"] < _ROUNDING)
        if are_copies.any():
            are_copies &= squared_distances(sketches.counts[-1][rows], self.fitted.counts[-1]) < _ROUNDING
        return {name: np.where(are_copies, 0.0, view) for name, view in views.items()}

    @cached_property
    def _fitted_root_counts(self) -> list[Floats]:
        return self._root_counts(self.fitted, slice(None))

    def _root_counts(self, sketches: Sketches, rows: slice) -> list[Floats]:
        """For each basis, vectors whose products are the overlaps that sets would have if all were of the median size.

        Noise in the counts lowers a small set's overlap with every other by one factor (Spearman's attenuation).
        """
        at_median_size = self.sketcher.reliability(np.array([np.median(self.fitted.moments.sizes)]))
        at_own_size = self.sketcher.reliability(sketches.moments.sizes[rows])
        corrections = np.minimum(at_median_size / at_own_size, _MOST_CORRECTION**2)
        roots = [
            np.sqrt(weight * correction[:, None] * counts[rows])
            for counts, correction, weight in zip(sketches.counts, corrections, cycle(_CODEBOOK_WEIGHTS))
        ]
        step = len(CODEBOOK_SIZES)
        return [np.hstack(roots[first : first + step]) for first in range(0, len(roots), step)]


def distances(views: dict[str, Floats]) -> Floats:
    """Hellinger's distance between the counts, and a little of that between the means.

    The plain counts weigh twice as much as the whitened ones.
    """
    whitened = views.get("whitened counts", views["counts"])
    return np.sqrt((2 * views["counts"] + whitened) / 3 + views["means"])


def for_clustering(views: dict[str, Floats]) -> dict[str, Floats]:
    """The means join the counts, and are capped, so that one far set cannot rule."""
    rest = {name: view for name, view in views.items() if name != "means"}
    return rest | {"counts": views["counts"] + views["means"] / (1 + views["means"])}


def weight(view: Floats) -> float:
    """One over the view's unit. In that, a view with clear clusters has large distances, and one of noise has none."""
    rank = max(2, min(_NEIGHBOURS, len(view) // 3) + 1)
    rank = min(rank, len(view) - 1)
    # Rank 0 is the set itself.
    ordered = np.partition(view, [1, rank], axis=1)
    unit = max(np.mean(ordered[:, rank] - ordered[:, 1]), _LEAST_UNIT * view.mean())
    return float(1 / unit) if unit > _ROUNDING else 0.0
