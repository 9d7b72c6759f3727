"""How `SetClustering` measures sets: by a user's matrix, by one method, or by a blend of views."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.io.opening import hold_tables
from fdiv.methods.neighbor.nn_risk import NNRisk
from fdiv.neighbors import Hardware
from fdiv.sets.matrix import ScaledSets, Settings, without_infinities
from fdiv.sets.precomputed import checked_distances
from fdiv.sets.reference import Reference
from fdiv.sets.sketching import views
from fdiv.sets.sketching.views import Sketched
from fdiv.tables.values.table import Table

# A pair of rows costs a neighbour search its columns and about 20 more. This much takes about ten seconds on two cores.
_PAIR_OVERHEAD = 20
_AFFORDABLE = 2e12
# With any of these notices, the nn-risk matrix stays out of the blend.
_DISQUALIFYING = ("at-cap", "size-decides", "far-below-zero")


class Measured(NamedTuple):
    """From some sets to the fitted ones."""

    blend: Floats  # finite, and like squared distances
    uncapped: Floats  # like plain distances, which show the odd sets
    notices: list[Notice]
    with_covariances: Floats | None = None


@dataclass(frozen=True)
class Measure:
    """A precomputed matrix leaves only the number of sets, and a single method leaves no weights."""

    count: int
    reference: Reference | None = None
    sketched: Sketched | None = None
    weights: dict[str, float] | None = None  # of the views, if it is a blend

    @classmethod
    def of_matrix(cls, data: Any) -> tuple["Measure", Floats, Measured]:
        matrix = checked_distances(data)
        matrix = (matrix + matrix.T) / 2
        return cls(len(matrix)), matrix, _unblended(matrix, [])

    @classmethod
    def of_sets(
        cls, chosen: Sequence[Table], rows: int, settings: Settings, blends: bool
    ) -> tuple["Measure", Floats, Measured]:
        """`rows` counts those of all the sets, chosen or not. The matrix is the method's own."""
        if blends:
            fitted_rows = sum(map(len, chosen))
            cost = fitted_rows * (2 * rows - fitted_rows) * (chosen[0].shape[1] + _PAIR_OVERHEAD)
            settings = settings._replace(method="nn-risk" if cost <= _AFFORDABLE else "codebook")
        scaled = ScaledSets.of(chosen, None, settings)
        sketched = scaled.sketched
        if sketched is None:
            on_cpu = scaled.hardware._replace(device=None)
            sketched = Sketched.of(scaled.prepared, settings.scale, settings.seed, on_cpu, counts=blends)
        reference = Reference.of(chosen, settings, scaled)
        matrix, notices = scaled.symmetric_matrix()
        notices += scaled.size_warnings(matrix)
        if not blends:
            return cls(len(chosen), reference, sketched), matrix, _unblended(matrix, notices)

        of_sketches = sketched.views(sketched.fitted)
        parts = views.for_clustering(of_sketches)
        if isinstance(scaled.method, NNRisk) and not any(each.code in _DISQUALIFYING for each in notices):
            parts["nn-risk"] = matrix
        weights = _weights(parts, matrix.mean() or 1.0)
        blend, with_covariances = ((each + each.T) / 2 for each in _blends(parts, weights))
        measured = Measured(blend, views.distances(of_sketches), scaled.notices, with_covariances)
        return cls(len(chosen), reference, sketched, weights), matrix, measured

    @property
    def method(self) -> str:
        return self.reference.method.name if self.reference else "precomputed"

    def __call__(self, data: Any, n_jobs: int | None, device: Any) -> Measured:
        if self.reference is None or self.sketched is None:
            return _unblended(checked_distances(data, self.count), [])
        if self.weights is None:
            return _unblended(*self.reference.distances(data, n_jobs, device))
        tables = hold_tables(data, "X")
        parts = {}
        if "nn-risk" in self.weights:
            parts["nn-risk"], _ = self.reference.distances(tables, n_jobs, None)
        nan_policy = self.reference.settings.nan_policy
        sketches, notices = self.sketched.sketch_new(tables, nan_policy, Hardware.of(n_jobs, None))
        of_sketches = self.sketched.views(sketches)
        blend, with_covariances = _blends(views.for_clustering(of_sketches) | parts, self.weights)
        return Measured(blend, views.distances(of_sketches), notices, with_covariances)


def _weights(parts: dict[str, Floats], mean: float) -> dict[str, float]:
    """They give the blend this mean, that of the method's matrix, so that `width_` can be passed back as `width`."""
    weights = {name: views.weight(part) for name, part in parts.items()}
    blend_mean = sum(weights[name] * part.mean() for name, part in parts.items() if name != "covariances")
    return {name: weight * mean / (blend_mean or 1.0) for name, weight in weights.items()}


def _blends(parts: dict[str, Floats], weights: dict[str, float]) -> tuple[Floats, Floats]:
    """Without the covariances, and with them."""
    blend = np.sum([weights[name] * part for name, part in parts.items() if name != "covariances"], axis=0)
    return blend, blend + weights["covariances"] * parts["covariances"]


def _unblended(matrix: Floats, notices: list[Notice]) -> Measured:
    finite = without_infinities(matrix)
    # Entries at the cap between clusters do no harm to a cut.
    return Measured(finite, np.sqrt(finite), [each for each in notices if each.code != "many-at-cap"])
