"""What `counts` finds in independent rows, for rows in groups, in time or with weights.

Units are gathered into a few parts, which are independent. A table has weighted counts by sample, part and bin, and
the noise in a difference of shares is read from how the parts differ (Rao and Scott, 1981).
"""

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from fdiv._core.arrays import Floats, Integers
from fdiv.ratio.bins import REPEATS, Binned
from fdiv.samples import counts
from fdiv.samples.counts import Finding
from fdiv.tables.design.design import Design

# So many parts of each sample measure a variance to 9%.
_MOST_PARTS = 128
_RELABELLINGS = 24


class Clusters:
    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        shared = design.totals.all(axis=0)
        self.paired = bool(design.totals[:, shared].sum() > design.totals.sum() / 2)
        every = np.arange(sum(design.sizes))
        places = rng.permutation(design.totals.shape[1])[design.units_of(every)]
        for side in () if self.paired else (design.is_x, ~design.is_x):
            places[side] = np.unique(places[side], return_inverse=True)[1]
        self.count = min(_MOST_PARTS, int(places.max()) + 1)
        self.parts: Integers = places % self.count + self.count * ~design.is_x
        sides = np.split(design.weights(every), design.sizes[:1])
        self._heaviest = np.array([each.max() / each.sum() for each in sides]) * design.is_weighted
        held = np.flatnonzero(np.bincount(self.parts))
        self._to_x = np.tile(np.arange(2 * self.count) < self.count, (_RELABELLINGS, 1))
        self._to_x[:, held] = rng.permuted(self._to_x[:, held], axis=1)

    def of_feature(self, binned: Binned, table: Floats) -> Finding:
        if np.count_nonzero(table.sum(axis=(0, 1))) < 2:
            return Finding(0.0, 0.0, 1.0)
        found, cells = [], [table]
        if not binned.is_ordered or REPEATS * binned.size <= table.sum():
            found.append(self.of_table(table))
        if binned.is_ordered:
            found += [self.of_table(table @ np.eye(k + 1)[binned.coarse(k)]) for k in (4, 16) if binned.size > k + 1]
            cells.append(np.cumsum(table[..., :-2], axis=2))
            found.append(Finding(0.0, np.inf, self._of_mean(table, np.append(binned.ranks, 0.5))))
        inside, sizes = np.concatenate(cells, axis=2), table.sum(axis=2)
        z = np.abs(self.standardised(inside, sizes).sum(axis=0))
        best = inside[..., np.argmax(z)]
        js, noise = self._js(np.stack([best, (sizes - best).clip(min=0)], axis=2))
        split = Finding(js, noise * (1 + np.log(len(z))), min(1.0, 2 * len(z) * float(ndtr(-z.max()))))
        return counts.best_of([*found, split])

    def of_table(self, table: Floats, contrasts: Floats | None = None) -> Finding:
        """The p-value is for these contrasts of its cells, if there are any."""
        terms = self.standardised(table if contrasts is None else contrasts, table.sum(axis=2))
        products, cells = terms @ terms.T, np.count_nonzero(terms.any(axis=0))
        # A χ² with the mean and the variance that flipping the parts' signs gives (Satterthwaite).
        scale = max(1.0, ((products**2).sum() - (products.diagonal() ** 2).sum()) / max(np.trace(products), 1e-9))
        return Finding(*self._js(table), float(chdtrc(max(1.0, cells / scale), max(0.0, products.sum()) / scale)))

    def of_pair(self, square: Floats) -> Finding:
        """Two columns' joint table. The test is of its covariances, which a change in one margin leaves alone."""
        contrasts = square
        for axis in (2, 3):
            margin = square.sum(axis=(0, 1, 5 - axis)) / square.sum()
            contrasts = contrasts - contrasts.sum(axis, keepdims=True) * (margin[:, None] if axis == 2 else margin)
        return self.of_table(*(each.reshape(2, self.count, -1) for each in (square, contrasts)))

    def split_pvalue(self, inside: Floats, sizes: Floats) -> float:
        return 2 * float(ndtr(-abs(self.standardised(inside[..., None], sizes).sum())))

    def standardised(self, inside: Floats, sizes: Floats) -> Floats:
        """Each part's term in the difference between the samples' shares of each cell, which add up to its z."""
        totals = sizes.sum(axis=1)
        residuals = inside - sizes[..., None] * inside.sum(axis=(0, 1)) / totals.sum()
        terms = residuals / (totals * [1, -1])[:, None, None]
        terms = terms.sum(axis=0) if self.paired else terms.reshape(2 * self.count, -1)
        # A small sample may lack a rare cell, and then shows no variance of its own.
        pooled = (residuals**2).sum(axis=(0, 1)) / totals.prod()
        variances = np.maximum((terms**2).sum(axis=0), pooled * (1e-6 if self.paired else 1))
        if self._heaviest.any():
            # Where a sample has little weight, it may only lack one of its heaviest rows.
            shares = inside.sum(axis=1) / totals[:, None]
            thin = np.minimum(np.abs(shares), np.abs(1 - shares))
            heaviest = self._heaviest[thin.argmin(axis=0)]
            variances += np.abs(shares[0] - shares[1]) * heaviest**2 / (heaviest + thin.min(axis=0))
        return terms / np.sqrt(np.where(variances > 1e-24, variances, np.inf))

    def _of_mean(self, table: Floats, values: Floats) -> float:
        terms = self.standardised((table @ values)[..., None], table.sum(axis=2))
        parts, z = max(2, int(np.count_nonzero(terms))), abs(float(terms.sum()))
        student = 2 * float(stdtr(parts - 1, -z * np.sqrt((parts - 1) / max(parts - z**2, 1e-9))))
        return max(student, 2.0 ** (1 - parts))

    def _js(self, table: Floats) -> tuple[float, float]:
        """The plug-in value less what relabelled parts give, and how much that varies."""
        flat = table.reshape(2 * self.count, -1)
        to_x = np.vstack([np.arange(len(flat)) < self.count, self._to_x])
        if self.paired:
            to_x[:, self.count :] = ~to_x[:, : self.count]
        sides = np.array([to_x @ flat, ~to_x @ flat])
        js, *chance = counts.js_terms(sides, sides.sum(axis=2, keepdims=True).clip(min=1e-300)).sum(axis=1)
        adjusted = (js - np.mean(chance)) / max(1 - np.mean(chance) / np.log(2), 0.05)
        return max(0.0, float(adjusted)), float(np.std(chance))
