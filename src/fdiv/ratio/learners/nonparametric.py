"""Learners that remember their rows: votes of neighbours, and scikit-learn's classifiers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._runtime.threads import single_threaded_openmp
from fdiv.neighbors import nearest_rows
from fdiv.ratio.learners.base import Scorer

# Each scored row is measured against so many, which keeps the time per row fixed.
_MOST_REFERENCES = 4000
# A neighbour's weight falls by a factor of e over so many ranks, for a fine score and for a steady one.
_REACHES = (6, 24)
NEIGHBOURS = 64
# A third of a neighbour at the samples' own odds keeps a unanimous vote finite.
_PRIOR_VOTES = 1 / 3


@dataclass(frozen=True, eq=False)
class _Votes:
    points: Floats
    targets: Floats

    def __call__(self, points: Floats) -> Floats:
        labels = self.targets[nearest_rows(points, self.points, NEIGHBOURS)]
        return vote(labels, np.ones_like(labels), float(self.targets.mean()))


def neighbour_votes(points: Floats, targets: Floats) -> Scorer:
    return _Votes(points[:_MOST_REFERENCES], targets[:_MOST_REFERENCES])


def vote(labels: Floats, counts: Floats, share_of_x: float) -> Floats:
    """The log odds among each row's neighbours, which are listed nearest first. `counts` is 0 for one with no vote."""
    weights = np.exp(-np.arange(labels.shape[1])[:, None] / _REACHES)
    for_x = (counts * labels) @ weights
    for_y = np.maximum(counts @ weights - for_x, 0)
    return np.log((for_x + _PRIOR_VOTES * share_of_x) / (for_y + _PRIOR_VOTES * (1 - share_of_x)))


@dataclass(frozen=True, eq=False)
class _Fitted:
    classifier: Any
    least_chance: float | None  # that its training rows can show; None if its decision function is a log odds

    def __call__(self, points: Floats) -> Floats:
        with single_threaded_openmp():
            if self.least_chance is None:
                return np.asarray(self.classifier.decision_function(points), float)[:, None]
            chances = self.classifier.predict_proba(points)[:, 1:].astype(float)
        chances = chances.clip(self.least_chance, 1 - self.least_chance)
        return np.log(chances / (1 - chances))


def users_classifier(template: Any, points: Floats, targets: Floats) -> Scorer:
    from sklearn.base import clone

    classifier = clone(template)
    unseeded = [
        name for name, value in classifier.get_params().items() if name.endswith("random_state") and value is None
    ]
    classifier.set_params(**dict.fromkeys(unseeded, 0))
    with single_threaded_openmp():
        classifier.fit(points, targets.astype(int))
    return _Fitted(classifier, 1 / len(targets) if hasattr(classifier, "predict_proba") else None)
