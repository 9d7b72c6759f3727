"""Flexible learners drown in columns that do not differ, so this one gives them only the few that do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.inference.cross_fitting import Labels, Model
from fdiv.ratio.features.maps import Chosen, monomials
from fdiv.ratio.features.space import FeatureSpace
from fdiv.ratio.learners.base import OnFeatures
from fdiv.ratio.learners.mixtures import Mixture
from fdiv.ratio.learners.regressions import ridge_path, sparse_quadratic
from fdiv.ratio.learners.screening import column_evidence
from fdiv.tables.rows import Rows, Transformed

# A sparse quadratic takes time with the square of its columns, and gets at most so many.
MOST_SPARSE_COLUMNS = 100
# A kernel and a mixture need many more rows with each column, and get at most so many.
_MOST_CHOSEN = 5
# They are smaller versions of those in the catalogue, and give two scores each.
_LANDMARKS, _WIDTH, _RIDGES, _COMPONENTS, _SCORES = 60, 0.5, (0.5, 0.03), 4, 4


class OnChosenColumns:
    name = "chosen columns"
    is_smooth = True

    def __init__(self, space: FeatureSpace) -> None:
        self._space = space
        # Folds mostly choose the same columns, whose features are then fitted once.
        self._learners: dict[tuple[int, ...], list[OnFeatures]] = {}

    def fit(self, rows: Rows, labels: Labels) -> Model:
        space = self._space
        evidence = column_evidence(rows[space.ranks], labels.targets)
        best_first = np.argsort(-evidence, kind="stable").tolist()
        count = min(_MOST_CHOSEN, int(np.count_nonzero(evidence > 1)))
        models: list[Model] = [_no_scores]
        if 0 < count < space.width:
            models = [each.fit(rows, labels) for each in self._flexible(tuple(sorted(best_first[:count])))]
        if space.width > MOST_SPARSE_COLUMNS:
            leading = Chosen(space.normal, sorted(best_first[:MOST_SPARSE_COLUMNS]))
            models.append(OnFeatures(self.name, leading, sparse_quadratic).fit(rows, labels))
        return _SideBySide(models)

    def _flexible(self, columns: tuple[int, ...]) -> list[OnFeatures]:
        if columns not in self._learners:
            points = Chosen(self._space.plain, list(columns))
            (kernel,) = self._space.kernels(points, _LANDMARKS, [_WIDTH])
            mixture = Mixture.fit(self._space[points], _COMPONENTS)
            self._learners[columns] = [
                OnFeatures(self.name, kernel, partial(ridge_path, ridges=_RIDGES)),
                OnFeatures(self.name, Transformed(points, monomials), mixture.adapted),
            ]
        return self._learners[columns]


@dataclass(frozen=True, eq=False)
class _SideBySide:
    models: Sequence[Model]

    def __call__(self, rows: Rows) -> Floats:
        return np.hstack([model(rows) for model in self.models])


def _no_scores(rows: Rows) -> Floats:
    """Every fold's model must give equally many."""
    return np.zeros((len(rows), _SCORES))
