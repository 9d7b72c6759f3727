"""Notices clusters that chance alone would have produced."""

import numpy as np

from fdiv._arrays import Floats, Integers
from fdiv.sets.matrix import Comparison


def why_no_structure(
    distances: Floats, labels: Integers, comparison: Comparison | None, rng: np.random.Generator
) -> str | None:
    off_diagonal = distances[~np.eye(len(distances), dtype=bool)]
    if (len(distances) > 2 and np.ptp(off_diagonal) <= 1e-6 * off_diagonal.max()) or not off_diagonal.any():
        return "all the distances are equal"
    if comparison is None or labels.max() == 0:
        return None
    # A small distinct cluster counts even if the others are one cluster cut up, but a few stragglers do not.
    distinct = [distances[labels == c][:, labels != c].mean() for c in np.flatnonzero(np.bincount(labels) >= 5)]
    between = max([distances[labels[:, None] != labels].mean(), *distinct])
    # Smaller sets are cheaper and noisier, so clearing their chance level settles it.
    longest = max(map(len, comparison.sets))
    for most_rows in sorted({min(100, longest), longest}):
        if between > np.quantile(comparison.chance_entries(most_rows, rng), 0.95):
            return None
    return "the clusters differ no more than sets dealt at random from all the rows do"
