"""The noise in counts of rows that are in groups, in time or weighted.

Units are gathered into a few parts, which are independent. The noise in a difference of shares is read from how the
parts differ (Rao and Scott, 1981).
"""

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from fdiv._core.arrays import Floats
from fdiv.profiles.chance.finding import Chance, Finding, beyond_chance, js_terms
from fdiv.profiles.chance.independent import IndependentRows
from fdiv.profiles.counts import Parts
from fdiv.tables.design.design import Design

# So many parts of each sample measure a variance to 9%.
_MOST_PARTS = 128
# So many relabellings give the mean js under chance to a fifth of its own spread.
_RELABELLINGS = 24
# A variance below this is rounding.
_NO_VARIANCE = 1e-24


def chance_under(design: Design, rng: np.random.Generator) -> Chance:
    return IndependentRows() if design.is_plain else ClusteredRows(design, rng)


class ClusteredRows:
    def __init__(self, design: Design, rng: np.random.Generator, heaviest: Floats | None = None) -> None:
        """`heaviest` is the share of each sample that its heaviest row holds, if the design does not show it."""
        is_shared = design.totals.all(axis=0)
        self._is_paired = bool(design.totals[:, is_shared].sum() > design.totals.sum() / 2)
        every = np.arange(sum(design.sizes))
        places = rng.permutation(design.totals.shape[1])[design.units_of(every)]
        if not self._is_paired:
            for side in (design.is_x, ~design.is_x):
                places[side] = np.unique(places[side], return_inverse=True)[1]
        count = min(_MOST_PARTS, int(places.max()) + 1)
        weights = design.weights(every)
        self.of_rows = places % count
        self.parts = Parts(count, self.of_rows, weights)

        self._heaviest = np.zeros(2) if heaviest is None else heaviest
        if design.is_weighted:
            self._heaviest = np.array([own.max() / own.sum() for own in np.split(weights, design.sizes[:1])])

        # For the observed labels and then some others, whether each part of x and of y counts as x's.
        self._to_x = np.tile(np.arange(2 * count) < count, (1 + _RELABELLINGS, 1))
        occupied = np.unique(places % count + np.where(design.is_x, 0, count))
        self._to_x[1:, occupied] = rng.permuted(self._to_x[1:, occupied], axis=1)
        if self._is_paired:
            self._to_x[:, count:] = ~self._to_x[:, :count]

    def of_table(self, table: Floats) -> Finding:
        return Finding(*self._js(table), self._chi2_pvalue(table, table.sum(axis=2)))

    def of_pair(self, table: Floats) -> Finding:
        """The test is of the columns' covariances, which a change in one margin leaves alone."""
        of_first = table.sum(axis=(0, 1, 3)) / table.sum()
        of_second = table.sum(axis=(0, 1, 2)) / table.sum()
        contrasts = table - table.sum(axis=2, keepdims=True) * of_first[:, None]
        contrasts = contrasts - contrasts.sum(axis=3, keepdims=True) * of_second
        shape = (2, self.parts.size, -1)
        return Finding(
            *self._js(table.reshape(shape)), self._chi2_pvalue(contrasts.reshape(shape), table.sum(axis=(2, 3)))
        )

    def of_best_split(self, inside: Floats, sizes: Floats) -> Finding:
        z = np.abs(self._standardised(inside, sizes).sum(axis=0))
        best = inside[..., np.argmax(z)]
        js, noise = self._js(np.stack([best, (sizes - best).clip(min=0)], axis=2))
        return Finding(js, noise * (1 + np.log(len(z))), min(1.0, 2 * len(z) * float(ndtr(-z.max()))))

    def split_pvalue(self, inside: Floats, sizes: Floats) -> float:
        return 2 * float(ndtr(-abs(self._standardised(inside[..., None], sizes).sum())))

    def mean_pvalue(self, table: Floats, scores: Floats) -> float:
        """Student's, though never below what flipping the signs of so few parts could give."""
        terms = self._standardised((table @ scores)[..., None], table.sum(axis=2))
        parts = max(2, int(np.count_nonzero(terms)))
        z = abs(float(terms.sum()))
        t = z * np.sqrt((parts - 1) / max(parts - z**2, 1e-9))
        return max(2 * float(stdtr(parts - 1, -t)), 2.0 ** (1 - parts))

    def _chi2_pvalue(self, cells: Floats, sizes: Floats) -> float:
        """From a χ² with the mean and the variance that flipping the parts' signs gives (Satterthwaite, 1946)."""
        terms = self._standardised(cells, sizes)
        products = terms @ terms.T
        off_diagonal = (products**2).sum() - (products.diagonal() ** 2).sum()
        scale = max(1.0, off_diagonal / max(np.trace(products), 1e-9))
        freedom = max(1.0, np.count_nonzero(terms.any(axis=0)) / scale)
        return float(chdtrc(freedom, max(0.0, products.sum()) / scale))

    def _standardised(self, inside: Floats, sizes: Floats) -> Floats:
        """Each part's term in the difference between the samples' shares of each cell. They add up to its z."""
        totals = sizes.sum(axis=1)
        pooled_shares = inside.sum(axis=(0, 1)) / totals.sum()
        residuals = inside - sizes[..., None] * pooled_shares
        terms = residuals / (totals * [1, -1])[:, None, None]
        # A small sample may lack a rare cell, and then shows no variance of its own.
        least = (residuals**2).sum(axis=(0, 1)) / totals.prod()
        if self._is_paired:
            # Pairs may truly cancel, so the floor only keeps rounding out.
            terms = terms.sum(axis=0)
            least = 1e-6 * least
        else:
            terms = terms.reshape(2 * self.parts.size, -1)
        variances = np.maximum((terms**2).sum(axis=0), least)
        if self._heaviest.any():
            variances += self._of_a_missing_heavy_row(inside.sum(axis=1) / totals[:, None])
        return terms / np.sqrt(np.where(variances > _NO_VARIANCE, variances, np.inf))

    def _of_a_missing_heavy_row(self, shares: Floats) -> Floats:
        """Where a sample has little weight, it may only lack one of its heaviest rows."""
        thinner = np.minimum(np.abs(shares), np.abs(1 - shares))
        heaviest = self._heaviest[thinner.argmin(axis=0)]
        return np.abs(shares[0] - shares[1]) * heaviest**2 / (heaviest + thinner.min(axis=0))

    def _js(self, table: Floats) -> tuple[float, float]:
        """The plug-in value less what relabelled parts give, and how much that varies."""
        by_part = table.reshape(2 * self.parts.size, -1)
        sides = np.array([self._to_x @ by_part, ~self._to_x @ by_part])
        observed, *by_chance = js_terms(sides, sides.sum(axis=2, keepdims=True).clip(min=1e-300)).sum(axis=1)
        return beyond_chance(observed, float(np.mean(by_chance))), float(np.std(by_chance))
