"""What sampling noise adds to a distance between sets, which is more the fewer rows they are worth."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.stats import median_abs_deviation, theilslopes

from fdiv._core.arrays import Floats

# Noise falls as this power of the rows: the first for moments and full cells, and nearer a half for sparse counts.
_DECAY = 0.75
# A slope is fitted to at least so many sets, and at most so many, since it takes every pair of them.
_FEWEST_FITTED, _MOST_FITTED = 8, 1000
# Variances are fitted so many times, each weighted by the last.
_REWEIGHTINGS = 3
_ROUNDING = 1e-9


def noisiness(effective_rows: Floats) -> Floats:
    """A set's noise is in proportion to this."""
    return effective_rows**-_DECAY


class SizeEffect(NamedTuple):
    """Two sets of one law lie `slope` times the sum of their noisiness apart."""

    slope: float
    usual: float  # that sum, for two sets of the median size

    @classmethod
    def fit(cls, spacings: Floats, sums: Floats, expected_slope: float, usual: float) -> "SizeEffect":
        """From each set's distance to its nearest, and the sum of their noisiness.

        Memory may blur the counts less than the means, and a trajectory has no more noise for being smooth. So what
        the rows lead one to expect counts only until sets of different sizes show the slope.
        """
        # Noise cannot be more than the whole distance.
        most = float(np.median(spacings / sums))
        expected = min(expected_slope, most)
        return cls(float(np.clip(robust_slope(sums, spacings, expected, expected), 0, most)), usual)

    def removed(self, distances: Floats, sums: Floats) -> Floats:
        """The distances as they would be between sets of the median size. A copy of a set stays at 0."""
        noise = self.slope * sums
        excess = noise - self.slope * self.usual
        return np.where(distances > noise, distances - excess, distances * self.usual / sums)


def robust_slope(x: Floats, y: Floats, guess: float, spread: float) -> float:
    """Theil and Sen's slope, which a few odd sets do not move, weighed against a guess of this standard deviation."""
    step = -(-len(x) // _MOST_FITTED)
    x, y = x[::step], y[::step]
    if len(x) < _FEWEST_FITTED or not spread or np.ptp(x) <= _ROUNDING * np.abs(x).max():
        return guess
    seen = theilslopes(y, x).slope
    variance = median_abs_deviation(y - seen * x, scale="normal") ** 2 / (len(x) * x.var())
    return float(guess + (seen - guess) * spread**2 / (spread**2 + variance))


def variances_by_size(points: Floats, effective_rows: Floats) -> Floats:
    """How far from the centre to expect each set's point, squared: as far as laws vary, and its own noise further."""
    squares = ((points - np.average(points, axis=0, weights=effective_rows)) ** 2).sum(axis=1)
    return fitted_variances(np.column_stack([np.ones(len(points)), 1 / effective_rows]), squares)


def fitted_variances(terms: Floats, squares: Floats) -> Floats:
    """The sum of positive terms that best fits these squared residuals, or ones if they are all 0."""
    if not squares.any():
        return np.ones(len(squares))
    variances = (terms / terms.mean(axis=0)).sum(axis=1)
    for _ in range(_REWEIGHTINGS):
        variances = terms @ nnls(terms / variances[:, None], squares / variances)[0]
    return variances


def without_size_bias(points: Floats, effective_rows: Floats, largest_noise: float) -> Floats:
    """Less what goes with the sets' sizes. A short set has not shown all its spread, nor all its rare rows.

    Such a bias is no larger than the noise. Whatever goes with the sizes beyond that is a real difference, and stays.
    """
    noise = noisiness(effective_rows)
    terms = np.column_stack([np.ones(len(points)), noise])
    weights = variances_by_size(points, effective_rows)[:, None] ** -0.5
    slopes = np.linalg.lstsq(weights * terms, weights * points, rcond=_ROUNDING)[0][1]
    bias = np.outer(noise - noise.min(), slopes)
    largest_bias = np.linalg.norm(bias, axis=1).max()
    return points - bias * (largest_noise / largest_bias if largest_bias > largest_noise else 1.0)


def covariances_without_size_bias(covariances: Floats, effective_rows: Floats) -> Floats:
    """For relative covariances or their logarithms, each entry of which has a variance of about 2 over the rows."""
    return without_size_bias(covariances, effective_rows, np.sqrt(2 * covariances.shape[1] / effective_rows.min()))
