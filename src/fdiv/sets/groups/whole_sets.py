"""Statistics of whether the labels go with the sets' counts, means or covariances as a whole.

They are those of the default distance, without its roots and logarithms. Each feature is then a mean over rows, which a
set's memory makes noisier but does not move, and each set's own variance can be allowed for, as in Welch's test.
"""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.profiles.binning.grid import normal_equivalent
from fdiv.sets.groups.contrasts import Contrasts
from fdiv.sets.size_effect import covariances_without_size_bias
from fdiv.sets.sketching.sketches import Sketches

# Features that vary by less than this between sets hold only rounding.
_ROUNDING = 1e-6


def linear_views(sketches: Sketches) -> list[Floats]:
    """Sets by features: the counts in each basis first."""
    # Each centre's share is over that of an even spread, so the coarse codebook, with the least noise, counts most.
    of_counts = [np.hstack([each * np.sqrt(each.shape[1]) for each in counts]) for counts in sketches.counts_by_basis]
    covariances = sketches.moments.covariances
    if (sketches.effective_rows < sketches.moments.sizes).any():
        # A covariance is taken about the set's own mean, which hides more of it where rows follow one another.
        covariances = covariances_without_size_bias(covariances, sketches.effective_rows)
    return [*of_counts, sketches.moments.means, covariances]


class SumOfSquares:
    """The squared length of the labels' effect on some features, against what each set's own variance would give.

    It is PERMANOVA's statistic (Anderson, 2001) with unequal variances, made roughly normal by Satterthwaite's χ².
    """

    def __init__(self, features: Floats, contrasts: Contrasts) -> None:
        residuals = contrasts.residuals(features)
        residuals *= np.abs(residuals).max() > _ROUNDING
        self._products = residuals @ residuals.T
        self._variances = contrasts.variances(self._products.diagonal())
        self._squared_products = self._products**2
        np.fill_diagonal(self._squared_products, 0.0)

    def __call__(self, contrasts: Floats) -> Sequence[Floats]:
        squares = contrasts**2
        seen = _quadratic_form(self._products, contrasts).clip(min=0)
        expected = (squares @ self._variances).sum(axis=1)
        half_variance = _quadratic_form(self._squared_products, squares)
        has_spread = half_variance > 0
        freedom = np.divide(expected**2, half_variance, out=np.ones_like(seen), where=has_spread)
        ratio = np.divide(seen, expected, out=np.ones_like(seen), where=has_spread)
        return [normal_equivalent(ratio * freedom.clip(min=1), freedom)]


def _quadratic_form(matrix: Floats, contrasts: Floats) -> Floats:
    """For each labelling, summed over its contrasts."""
    flat = contrasts.reshape(-1, len(matrix))
    return np.vecdot(flat @ matrix, flat).reshape(len(contrasts), -1).sum(axis=1)
