"""The labels that chance might as well have given some rows, under their design."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.design.design import Design

# A variance below this is rounding, and its feature says nothing.
_NO_VARIANCE = 1e-10


class Labelling:
    """A labelling has a number for each row, whose product with a feature is the difference of the samples' means.

    A unit is paired if it has rows in both samples, and otherwise unpaired.
    """

    def __init__(self, design: Design, rows: Integers, precision: type[np.floating[Any]] = np.float64) -> None:
        self.precision = precision
        is_x = design.is_x[rows]
        self._weights = design.weights(rows)
        self._pooled_shares = self._weights / self._weights.sum()
        shares = self._weights / np.where(is_x, self._weights[is_x].sum(), self._weights[~is_x].sum())
        self.observed = (np.where(is_x, shares, -shares) / np.linalg.norm(shares)).astype(precision)
        self.units = np.arange(len(rows)) if design.is_plain else design.units_of(rows)

        in_x = np.bincount(self.units, is_x) > 0
        in_y = np.bincount(self.units, ~is_x) > 0
        self._is_plain = design.is_plain
        self._is_paired = (in_x & in_y)[self.units]
        self._unpaired_is_x = in_x[in_x != in_y]
        self._unpaired_units = np.unique(self.units[~self._is_paired], return_inverse=True)[1]

    @property
    def relabellings(self) -> list[Any]:
        """Permuting units is exact if they are alike in size and weight. Flipping their signs needs only many."""
        if self._is_plain:
            return [self._rows_permuted]
        can_permute = self._unpaired_is_x.any() and not self._unpaired_is_x.all()
        return [self._units_permuted, self._signs_flipped] if can_permute else [self._signs_flipped]

    def variances(self, features: Any) -> Floats:
        """Of each feature's product with a labelling, over the first rows. It is the same for every labelling."""
        count = features.shape[0]
        if self._is_plain and isinstance(features, np.ndarray):
            # The same as below, in two passes.
            sums = features.sum(axis=0)
            variances = (np.einsum("ij,ij->j", features, features) - sums**2 / count) / len(self.units)
        else:
            variances = self._variances_by_unit(features)
        return np.where(variances > _NO_VARIANCE, variances, np.inf)

    def _variances_by_unit(self, features: Any) -> Floats:
        count = features.shape[0]
        unsigned = self._weights / np.linalg.norm(self._weights)
        labels = np.where(self._is_paired, self.observed, unsigned)[:count]
        by_unit = csr_array((labels, (self.units[:count], np.arange(count))))
        sums = by_unit @ features
        totals = by_unit.sum(axis=1)
        means = self._pooled_shares[:count] @ features / self._pooled_shares[:count].sum()
        return (sums * sums).sum(axis=0) - 2 * means * (totals @ sums) + means**2 * (totals @ totals)

    def within_pairs(self, features: Floats) -> Floats | None:
        """Less each paired unit's mean, if there are such. Then it does not matter which side has more of its rows."""
        if not self._is_paired.any():
            return None
        by_unit = csr_array((self._weights, (self.units, np.arange(len(self.units)))))
        means = by_unit @ features / by_unit.sum(axis=1)[:, None]
        return np.where(self._is_paired[:, None], features - means[self.units], 0.0)

    def _rows_permuted(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.permuted(np.tile(self.observed, (count, 1)), axis=1)

    def _signs_flipped(self, count: int, rng: np.random.Generator) -> Floats:
        """The wild bootstrap of clusters (Cameron, Gelbach and Miller, 2008). A paired unit swaps its two sides."""
        signs = rng.choice([-1.0, 1.0], (count, self.units.max() + 1))
        return self._centred(signs[:, self.units] * self.observed)

    def _units_permuted(self, count: int, rng: np.random.Generator) -> Floats:
        labels = self._signs_flipped(count, rng) if self._is_paired.any() else np.empty((count, len(self.units)))
        is_unpaired = ~self._is_paired
        weights = self._weights[is_unpaired]
        observed = self.observed[is_unpaired]
        to_x = rng.permuted(np.tile(self._unpaired_is_x, (count, 1)), axis=1)[:, self._unpaired_units]
        # Each side's labels keep their total, whichever units it gets.
        of_x = observed[observed > 0].sum() / (to_x @ weights)
        of_y = observed[observed < 0].sum() / (~to_x @ weights)
        labels[:, is_unpaired] = weights * np.where(to_x, of_x[:, None], of_y[:, None])
        return self._centred(labels)

    def _centred(self, labels: Floats) -> Floats:
        return labels - labels.sum(axis=1, keepdims=True) * self._pooled_shares
