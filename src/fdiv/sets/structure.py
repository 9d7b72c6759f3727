"""Notices clusters that chance alone would have produced."""

from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv.sets.matrix import ScaledSets

# The sets drawn at one time, and the pairs collected for a first look and for a closer one.
_DRAWN_SETS = 16
_FEW_PAIRS, _MANY_PAIRS = 100, 450


def why_no_structure(
    distances: Floats, labels: Integers, scaled: ScaledSets | None, rng: np.random.Generator
) -> str | None:
    off_diagonal = distances[~np.eye(len(distances), dtype=bool)]
    if (len(distances) > 2 and np.ptp(off_diagonal) <= 1e-6 * off_diagonal.max()) or not off_diagonal.any():
        return "all the distances are equal"
    if scaled is None or labels.max() == 0:
        return None
    # A small distinct cluster counts even if the others are one cluster cut up, but a few stragglers do not.
    distinct = [distances[labels == c][:, labels != c].mean() for c in np.flatnonzero(np.bincount(labels) >= 5)]
    between = max([distances[labels[:, None] != labels].mean(), *distinct])
    # Smaller sets are cheaper and noisier, so clearing their chance level settles it.
    longest = max(map(len, scaled.sets))
    for most_rows in sorted({min(100, longest), longest}):
        chance = _chance_entries(scaled, most_rows, _FEW_PAIRS, rng)
        if between > np.quantile(chance, 0.99):
            return None
    # Many sets can show a difference that no one pair does. A mean over the pairs of n sets has at most 2/n of one
    # pair's variance (Hoeffding), and owes nothing to how the clusters were chosen.
    chance = np.vstack([chance, _chance_entries(scaled, longest, _MANY_PAIRS - chance.size, rng)])
    drawn = len(chance) * min(len(distances), _DRAWN_SETS)
    if off_diagonal.mean() > chance.mean() + 2 * chance.std() * (2 / len(distances) + 2 / drawn) ** 0.5:
        return None
    return "the clusters differ no more than sets drawn at random from all the rows do"


def _chance_entries(scaled: ScaledSets, most_rows: int, pairs: int, rng: np.random.Generator) -> Floats:
    """Entries for sets like these, of at most so many rows, drawn at random from the pooled rows. One row a draw."""
    pool = np.concatenate(scaled.sets)
    entries: list[Floats] = []
    while sum(map(len, entries)) < pairs:
        sizes = rng.permutation([len(points) for points in scaled.sets])[:_DRAWN_SETS]
        sizes = sizes.clip(max=max(most_rows, scaled.method._fewest_rows))
        drawn = np.split(pool[rng.choice(len(pool), sizes.sum(), replace=False)], offsets(sizes)[1:-1])
        matrix, _ = replace(scaled, sets=drawn).symmetric_matrix()
        entries.append(matrix[np.triu_indices(len(matrix), 1)])
    return np.array(entries)
