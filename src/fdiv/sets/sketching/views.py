"""Ways to see how far apart sketched sets are, and their blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.neighbors import Hardware
from fdiv.sets.sketching.sketches import Sketcher, Sketches
from fdiv.tables.meaning.missing import usable
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.table import Table

# A small set's overlap with others is raised by at most this factor, since its noise is raised too.
_MOST_CORRECTION = 2.0
# Counts cannot say which of two sets without overlap is nearer, and this much of the means' distance does.
_MEANS = 0.1
# Of the coarse, middling and fine codebooks. The fine one is the best at finding the nearest set.
_SHARES = (0.2, 0.3, 0.5)
# A view's unit is how much its distances vary among so many nearest sets.
_NEIGHBOURS = 20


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
        return self.sketcher.standardiser.encoder.notices

    def sketch(self, samples: Sequence[Sample], hardware: Hardware) -> Sketches:
        return self.sketcher(samples, hardware, self.fitted.moments.pooled)

    def sketch_new(self, tables: Sequence[Table], nan_policy: str, hardware: Hardware) -> tuple[Sketches, list[Notice]]:
        """For tables that had no say in the schema."""
        schema = self.sketcher.standardiser.schema
        samples, notices = usable(schema, tables, [schema.sample(table) for table in tables], nan_policy)
        return self.sketch(samples, hardware), notices

    def views(self, sketches: Sketches, rows: slice = slice(None)) -> dict[str, Floats]:
        """Squared distances from some sketches to the fitted ones."""
        own, fitted = sketches.moments, self.fitted.moments
        pairs = zip(("counts", "whitened counts"), self._roots(sketches, rows), self._fitted_roots, strict=False)
        found = {name: (1 - first @ second.T).clip(min=0) for name, first, second in pairs}
        columns = max(1, int(np.count_nonzero(self.sketcher.standardiser.spread)))
        found["means"] = _MEANS * _squared(own.means[rows], fitted.means) / columns
        found["covariances"] = _squared(own.shapes[rows], fitted.shapes)
        are_copies = (found["means"] < 1e-12) & (found["covariances"] < 1e-9) & (own.sizes[rows, None] == fitted.sizes)
        if are_copies.any():
            are_copies &= _squared(sketches.counts[-1][rows], self.fitted.counts[-1]) < 1e-9
        return {name: np.where(are_copies, 0.0, each) for name, each in found.items()}

    @cached_property
    def _fitted_roots(self) -> list[Floats]:
        return self._roots(self.fitted, slice(None))

    def _roots(self, sketches: Sketches, rows: slice) -> list[Floats]:
        """Vectors whose products are the overlaps that sets would have if they were all of the usual size.

        Noise in the counts lowers a small set's overlap with every other by one factor (Spearman's attenuation).
        """
        usual = self.sketcher.reliability(np.array([np.median(self.fitted.moments.sizes)]))
        factors = np.minimum(usual / self.sketcher.reliability(sketches.moments.sizes[rows]), _MOST_CORRECTION**2)
        parts = zip(sketches.counts, factors, cycle(_SHARES))
        roots = [np.sqrt(share * factor[:, None] * counts[rows]) for counts, factor, share in parts]
        return [np.hstack(roots[first : first + 3]) for first in range(0, len(roots), 3)]


def distances(views: dict[str, Floats]) -> Floats:
    """Hellinger's distance between the counts, and a little of that between the means."""
    return np.sqrt((2 * views["counts"] + views.get("whitened counts", views["counts"])) / 3 + views["means"])


def bounded(views: dict[str, Floats]) -> dict[str, Floats]:
    """The views to cluster by. The means join the counts, and are capped, so that one far set cannot rule."""
    rest = {name: view for name, view in views.items() if name != "means"}
    return rest | {"counts": views["counts"] + views["means"] / (1 + views["means"])}


def weight(view: Floats) -> float:
    """In its unit, a view that shows clear clusters has large distances, and one of noise has none."""
    count = max(2, min(_NEIGHBOURS, len(view) // 3) + 1)
    nearest = np.partition(view, [1, min(count, len(view) - 1)], axis=1)
    unit = max(np.mean(nearest[:, min(count, len(view) - 1)] - nearest[:, 1]), 1e-3 * view.mean())
    return float(1 / unit) if unit > 1e-9 else 0.0


def _squared(first: Floats, second: Floats) -> Floats:
    return (np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T).clip(min=0)
