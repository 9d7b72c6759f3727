"""How `SetClustering` measures sets: by a user's matrix, by one method, or by a blend of views."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.neighbors import Hardware
from fdiv.sets.matrix import ScaledSets, Settings, without_infinities
from fdiv.sets.precomputed import checked_distances
from fdiv.sets.reference import Reference
from fdiv.sets.sketching import views
from fdiv.sets.sketching.views import Sketched
from fdiv.tables.values.frames import as_tables
from fdiv.tables.values.table import Table

# A pair of rows costs a neighbour search its columns and about 20 more. This much takes about ten seconds on two cores.
_AFFORDABLE = 2e12


class Measured(NamedTuple):
    """From some sets to the fitted ones."""

    blend: Floats  # finite, and like squared distances
    apart: Floats  # like plain distances, and without a cap
    notices: list[Notice]
    with_covariances: Floats | None = None


@dataclass(frozen=True)
class Measure:
    count: int
    reference: Reference | None = None
    sketched: Sketched | None = None
    weights: dict[str, float] | None = None  # of the views, if it is a blend

    @classmethod
    def of_matrix(cls, data: Any) -> tuple["Measure", Floats, Measured]:
        matrix = checked_distances(data)
        matrix = (matrix + matrix.T) / 2
        return cls(len(matrix)), matrix, _plain(matrix, [])

    @classmethod
    def of_sets(
        cls, chosen: Sequence[Table], rows: int, settings: Settings, blends: bool
    ) -> tuple["Measure", Floats, Measured]:
        """`rows` counts those of all the sets, chosen or not. The matrix is the method's own."""
        if blends:
            fitted_rows = sum(map(len, chosen))
            cost = fitted_rows * (2 * rows - fitted_rows) * (chosen[0].shape[1] + 20)
            settings = settings._replace(method="nn-risk" if cost <= _AFFORDABLE else "codebook")
        scaled = ScaledSets.of(chosen, None, settings)
        sketched = scaled.sketched or Sketched.of(
            scaled.prepared, settings.scale, settings.seed, scaled.hardware._replace(device=None), blends
        )
        reference, (matrix, notices) = Reference.of(chosen, settings, scaled), scaled.symmetric_matrix()
        # Entries at the cap between clusters do no harm to a cut.
        notices = [each for each in notices + scaled.size_warnings(matrix) if each.code != "many-at-cap"]
        if not blends:
            return cls(len(chosen), reference, sketched), matrix, _plain(matrix, notices)

        seen = sketched.views(sketched.fitted)
        parts = views.bounded(seen)
        if not scaled.sketched and all(
            each.code not in ("at-cap", "size-decides", "far-below-zero") for each in notices
        ):
            parts["nn-risk"] = matrix
        weights = {name: views.weight(part) for name, part in parts.items()}
        # On the scale of the method's matrix, `width_` can be passed back as `width`.
        size = sum(weights[name] * part.mean() for name, part in parts.items() if name != "covariances")
        weights = {name: each * (matrix.mean() or 1.0) / (size or 1.0) for name, each in weights.items()}
        measure = cls(len(chosen), reference, sketched, weights)
        blend, with_covariances = ((each + each.T) / 2 for each in measure._blends(parts))
        return measure, matrix, Measured(blend, views.distances(seen), scaled.notes, with_covariances)

    @property
    def method(self) -> str:
        return getattr(self.reference and self.reference.settings.method, "name", "precomputed")

    def __call__(self, data: Any, n_jobs: int | None, device: Any) -> Measured:
        if not (self.reference and self.sketched):
            return _plain(checked_distances(data, self.count), [])
        if not self.weights:
            return _plain(*self.reference.distances(data, n_jobs, device))
        tables = as_tables(data, "X")
        own = {"nn-risk": self.reference.distances(tables, n_jobs, None)[0]} if "nn-risk" in self.weights else {}
        sketches, notices = self.sketched.sketch_new(
            tables, self.reference.settings.nan_policy, Hardware.of(n_jobs, None)
        )
        seen = self.sketched.views(sketches)
        blend, with_covariances = self._blends(views.bounded(seen) | own)
        return Measured(blend, views.distances(seen), notices, with_covariances)

    def _blends(self, parts: dict[str, Floats]) -> tuple[Floats, Floats]:
        assert self.weights
        blend = np.sum([self.weights[name] * part for name, part in parts.items() if name != "covariances"], axis=0)
        return blend, blend + self.weights["covariances"] * parts["covariances"]


def _plain(matrix: Floats, notices: list[Notice]) -> Measured:
    finite = without_infinities(matrix)
    return Measured(finite, np.sqrt(finite), [each for each in notices if each.code != "many-at-cap"])
