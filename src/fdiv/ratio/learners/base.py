"""What a learner of log p/q is: a feature map, and a way to fit a scorer to those features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.inference.cross_fitting import Labels, Model
from fdiv.tables.rows import FeatureMap, Rows, Transformed

# Scores are centred on so many training rows, which fixes a median to a few per cent of their spread.
_CENTRING_ROWS = 2000

# Takes rows by features, and gives rows by scores.
Scorer = Callable[[Floats], Floats]


class RatioLearner(Protocol):
    """Its training rows come in random order, and as often as their weights say."""

    @property
    def name(self) -> str: ...

    @property
    def is_smooth(self) -> bool:
        """Whether its scores on its own training rows show how much of it is noise. Those of trees show memory."""

    def fit(self, rows: Rows, labels: Labels) -> Model: ...


@dataclass(frozen=True, eq=False)
class OnFeatures:
    name: str
    features: FeatureMap
    fit_scorer: Callable[[Floats, Floats], Scorer]  # to features and targets
    is_smooth: bool = True

    def fit(self, rows: Rows, labels: Labels) -> Model:
        scores = Transformed(self.features, self.fit_scorer(rows[self.features], labels.targets))
        if not self.is_smooth:
            return scores
        # Midway between the samples' medians is a level that means the same in every fold.
        own = rows[scores][:_CENTRING_ROWS]
        targets = labels.targets[:_CENTRING_ROWS]
        medians = [np.median(own[targets == side], axis=0) for side in np.unique(targets)]
        return _Centred(scores, np.mean(medians, axis=0))


@dataclass(frozen=True, eq=False)
class _Centred:
    """Its scores are features of the rows, so each row is scored once, whether for the centres or for the stack."""

    scores: FeatureMap
    centres: Floats

    def __call__(self, rows: Rows) -> Floats:
        return rows[self.scores] - self.centres


@dataclass(frozen=True, eq=False)
class Linear:
    slopes: Floats  # features by scores
    intercepts: Floats | float = 0.0

    def __call__(self, points: Floats) -> Floats:
        return points @ self.slopes + self.intercepts


def by_sample(points: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Those of x, and those of y."""
    return points[targets == 1], points[targets == 0]
