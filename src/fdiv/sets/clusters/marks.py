"""Says which columns mark each cluster, and which sets are like no other."""

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.sets.sketching.views import Sketched

# A mark is a difference of this many standard deviations between sets, and of this many standard errors.
_LEAST_EFFECT, _LEAST_ERRORS, _MOST_MARKS = 1.0, 3.0, 3
_NEAREST = 3


def marks(sketched: Sketched, labels: Integers) -> list[dict[str | int, str]]:
    """For each cluster, the columns in which its sets most differ from the rest, and how."""
    standardiser, moments = sketched.sketcher.standardiser, sketched.fitted.moments
    fields = [standardiser.schema.fields[index] for index in standardiser.schema.used]
    owners, values = standardiser.encoder.owners, standardiser.encoder.indicated(fields)
    features = np.hstack([moments.means, np.log(moments.spreads + 0.01) * [value is None for value in values]])
    words = [("low", "high") if value is None else (f"seldom {value}", f"often {value}") for value in values]
    words += [("narrow", "wide")] * len(values)
    found: list[dict[str | int, str]] = [{} for _ in range(labels.max() + 1)]
    for cluster, own in enumerate(found if len(found) > 1 else []):
        inside, outside = features[labels == cluster], features[labels != cluster]
        effects = (inside.mean(axis=0) - outside.mean(axis=0)) / (
            np.sqrt((inside.var(axis=0) + outside.var(axis=0)) / 2) + 1e-3
        )
        least = max(_LEAST_EFFECT, _LEAST_ERRORS * np.sqrt(1 / len(inside) + 1 / len(outside)))
        for feature in np.argsort(-np.abs(effects), kind="stable"):
            if abs(effects[feature]) > least and len(own) < _MOST_MARKS:
                own.setdefault(fields[owners[feature % len(owners)]].name, words[feature][int(effects[feature] > 0)])
    return found


def loneliness(distances: Floats, among_themselves: bool = False) -> Floats:
    """The mean distance from each set to its nearest few."""
    count = max(1, min(_NEAREST, distances.shape[1] - among_themselves))
    nearest = np.partition(distances, min(count, distances.shape[1] - 1), axis=1)[:, : count + among_themselves]
    return nearest.sum(axis=1) / count


def odd_limits(distances: Floats, labels: Integers) -> Floats:
    """For each cluster, the loneliness from which a set is odd: far above the usual, and the distance across it."""
    alone, limits = loneliness(distances, among_themselves=True), np.full(labels.max() + 1, np.inf)
    together = (labels[:, None] == labels) & ~np.eye(len(labels), dtype=bool)
    if len(labels) < 2 * _NEAREST or not together.any():
        return limits
    usual = np.median(alone)
    across = max(np.median(distances[together]), usual)
    limits[:] = max(usual + 8 * np.median(np.abs(alone - usual)), 1.5 * across, np.quantile(distances, 0.9) / 2)
    for cluster in np.flatnonzero(np.bincount(labels) > _NEAREST):
        rows, own = distances[labels == cluster], labels == cluster
        # A cluster may be loose, as long as it is one.
        if not own.all() and (within := np.median(rows[together[own]])) < 0.8 * np.median(rows[:, ~own]):
            limits[cluster] = max(limits[cluster], 1.25 * within)
    return limits
