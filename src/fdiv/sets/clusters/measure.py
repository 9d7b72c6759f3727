"""How `SetClustering` measures sets: by a user's matrix, by a named method, or by the default distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.io.opening import hold_tables
from fdiv.neighbors import Hardware
from fdiv.sets.distance import SetDistance
from fdiv.sets.matrix import ScaledSets, Settings
from fdiv.sets.precomputed import checked_distances
from fdiv.sets.reference import Reference
from fdiv.sets.sketching.sketches import prepare
from fdiv.sets.sketching.views import Sketched
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.values.table import Table


class Measured(NamedTuple):
    """From some sets to the fitted ones."""

    distances: Floats  # like squared ones, as divergences are
    notices: list[Notice]


class Fitted(NamedTuple):
    """A measure, and what it found among the sets that it was fitted on. A matrix says nothing of their rows."""

    measure: "ByMatrix | ByMethod | ByDefault"
    measured: Measured
    prepared: Prepared | None = None
    sketched: Sketched | None = None


@dataclass(frozen=True)
class ByMatrix:
    count: int
    name = "precomputed"

    @classmethod
    def fit(cls, data: Any) -> Fitted:
        matrix = checked_distances(data)
        return Fitted(cls(len(matrix)), Measured((matrix + matrix.T) / 2, []))

    def __call__(self, data: Any, n_jobs: int | None, device: Any) -> Measured:
        return Measured(checked_distances(data, self.count), [])


@dataclass(frozen=True)
class ByMethod:
    reference: Reference

    @classmethod
    def fit(cls, tables: Sequence[Table], settings: Settings) -> Fitted:
        scaled = ScaledSets.of(tables, None, settings)
        on_cpu = scaled.hardware._replace(device=None)
        # The sets' moments show whether there are clusters, and what marks them.
        sketched = scaled.sketched or Sketched.of(scaled.prepared, settings.scale, settings.seed, on_cpu, counts=False)
        matrix, notices = scaled.symmetric_matrix()
        measured = _for_a_cut(matrix, notices + scaled.size_warnings(matrix))
        return Fitted(cls(Reference.of(tables, settings, scaled)), measured, scaled.prepared, sketched)

    @property
    def name(self) -> str:
        return self.reference.method.name

    def __call__(self, data: Any, n_jobs: int | None, device: Any) -> Measured:
        return _for_a_cut(*self.reference.distances(data, n_jobs, device))


@dataclass(frozen=True)
class ByDefault:
    distance: SetDistance
    nan_policy: str
    name = "auto"

    @classmethod
    def fit(cls, tables: Sequence[Table], settings: Settings) -> Fitted:
        prepared = prepare(tables, settings.nan_policy)
        distance = SetDistance.fit(prepared, settings.scale, settings.seed, Hardware.of(settings.n_jobs, None))
        matrix = distance.squared(distance.fitted)
        np.fill_diagonal(matrix, 0.0)
        measured = Measured((matrix + matrix.T) / 2, prepared.notices + distance.sketched.notices)
        return Fitted(cls(distance, settings.nan_policy), measured, prepared, distance.sketched)

    def __call__(self, data: Any, n_jobs: int | None, device: Any) -> Measured:
        tables = hold_tables(data, "X")
        sketches, notices = self.distance.sketched.sketch_new(tables, self.nan_policy, Hardware.of(n_jobs, None))
        return Measured(self.distance.squared(sketches), notices)


def _for_a_cut(matrix: Floats, notices: list[Notice]) -> Measured:
    """Entries at the cap between clusters do no harm to one."""
    return Measured(matrix, [each for each in notices if each.code != "many-at-cap"])
