"""The labels that chance might as well have given the rows, for the permutation test."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.pair import Pair

# Gives so many other labellings, by rows.
Scheme = Callable[[int, np.random.Generator], Floats]


class Labels:
    """A labelling's product with a feature is the difference between the samples' means, up to a factor."""

    def __init__(self, pair: Pair, rows: Integers) -> None:
        self.is_x, self._plain = rows < pair.sizes[0], pair.design.is_plain
        self.weights = pair.design.weights(rows)
        self.units = np.arange(len(rows)) if pair.design.is_plain else pair.design.units_of(rows)
        shares = self.weights / np.bincount(self.is_x, self.weights)[self.is_x.astype(int)]
        self.observed = np.where(self.is_x, shares, -shares) / np.linalg.norm(shares)
        self._pooled = self.weights / self.weights.sum()
        in_x, in_y = (np.bincount(self.units, side) > 0 for side in (self.is_x, ~self.is_x))
        self._paired, self._lone_sides = (in_x & in_y)[self.units], in_x[in_x != in_y]
        self._lone = np.unique(self.units[~self._paired], return_inverse=True)[1]

    @property
    def schemes(self) -> list[Scheme]:
        """Permuting units is exact if they are alike in size and weight. Flipping their signs needs only many."""
        if self._plain:
            return [lambda count, rng: rng.permuted(np.tile(self.observed, (count, 1)), axis=1)]
        return [self._permuted, self._flipped] if len(set(self._lone_sides.tolist())) == 2 else [self._flipped]

    def variances(self, features: Any) -> Floats:
        """Of each feature's product with a labelling, over the first rows. It is the same for every labelling."""
        rows = slice(count := features.shape[0])
        signed = np.where(self._paired, self.observed, self.weights / np.linalg.norm(self.weights))[rows]
        members, pooled = csr_array((signed, (self.units[rows], np.arange(count)))), self._pooled[rows]
        sums, totals, means = members @ features, members.sum(axis=1), pooled @ features / pooled.sum()
        found = (sums * sums).sum(axis=0) - 2 * means * (totals @ sums) + means**2 * (totals @ totals)
        return np.where(found > 1e-10, found, np.inf)

    def within_pairs(self, features: Floats) -> list[Floats]:
        """Less each paired unit's mean, if there are such. Then it does not matter which side has more of its rows."""
        if not self._paired.any():
            return []
        members = csr_array((self.weights, (self.units, np.arange(len(self.units)))))
        means = members @ features / members.sum(axis=1)[:, None]
        return [(features - means[self.units]) * self._paired[:, None]]

    def _flipped(self, count: int, rng: np.random.Generator) -> Floats:
        """The wild bootstrap of clusters (Cameron, Gelbach and Miller, 2008). A paired unit swaps its two sides."""
        signs = rng.choice([-1.0, 1.0], (count, self.units.max() + 1))
        return self._centred(signs[:, self.units] * self.observed)

    def _permuted(self, count: int, rng: np.random.Generator) -> Floats:
        labels, lone = (
            self._flipped(count, rng) if self._paired.any() else np.empty((count, len(self.units))),
            ~self._paired,
        )
        to_x = rng.permuted(np.tile(self._lone_sides, (count, 1)), axis=1)[:, self._lone]
        weights = self.weights[lone]
        of_x, of_y = (self.observed[lone & side].sum() for side in (self.is_x, ~self.is_x))
        labels[:, lone] = weights * np.where(to_x, of_x / (to_x @ weights)[:, None], of_y / (~to_x @ weights)[:, None])
        return self._centred(labels)

    def _centred(self, labels: Floats) -> Floats:
        return labels - labels.sum(axis=1, keepdims=True) * self._pooled
