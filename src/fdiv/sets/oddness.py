"""Outlier scores: how far each set is from its nearest, for a set of its effective size."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fdiv._core.arrays import Floats
from fdiv._core.results import NearestSets
from fdiv.sets.size_effect import noisiness, robust_slope, variances_by_size
from fdiv.sets.sketching.sketches import Sketches

# The neighbours' own spacing counts only within this factor of the usual, so that odd sets cannot excuse each other.
_LOCAL_RANGE = 2
# A spacing grows as a power of the noisiness: as its square root if it is all noise, and not at all if none is. This
# guess, with this standard deviation, stands until sets of different sizes show the power.
_USUAL_POWER, _POWER_SPREAD, _MOST_POWER = 0.4, 0.3, 2.0
# With fewer fitted sets, how much they vary cannot be told.
_FEWEST_FOR_SPREAD = 12
# The quantile that lies one standard deviation above the median.
_ONE_DEVIATION = 0.84
# Real sets' means have heavier tails than normal ones, so a shift counts as this many standard deviations less.
_SHIFT_HANDICAP = 0.5
# Means that vary by less than this, in units of their column, differ only by rounding.
_ROUNDING = 1e-6


class Neighboured(NamedTuple):
    """Some sets, and the nearest of the fitted ones to each."""

    sketches: Sketches
    nearest: NearestSets


def oddness(own: Neighboured, fitted: Neighboured) -> Floats:
    """About 1 for an ordinary set."""
    if not fitted.nearest.distances.any():
        return own.nearest.distances.mean(axis=1)
    scores = _relative_spacings(own, fitted)
    if len(fitted.sketches) < _FEWEST_FOR_SPREAD:
        return scores
    # A shift in one column of many is lost in the distance. It counts as a spacing that is as unusual would.
    deviation = np.quantile(_relative_spacings(fitted, fitted), _ONE_DEVIATION) - 1
    shifts = _largest_shifts(own, fitted.sketches) - _SHIFT_HANDICAP
    return np.where(shifts > 0, np.maximum(scores, 1 + deviation * shifts), scores)


def _relative_spacings(own: Neighboured, fitted: Neighboured) -> Floats:
    """The mean distance to the nearest, over what is usual for a set of that size and among those nearest."""
    spacings = fitted.nearest.distances.mean(axis=1)
    of_neighbour = np.median(noisiness(fitted.sketches.effective_rows))
    own_noise, noise = (noisiness(each.sketches.effective_rows) + of_neighbour for each in (own, fitted))
    # Copies of other sets have no say.
    x, y = np.log(noise[spacings > 0]), np.log(spacings[spacings > 0])
    power = np.clip(robust_slope(x, y, _USUAL_POWER, _POWER_SPREAD), 0, _MOST_POWER)
    factor = np.exp(np.median(y - power * x))

    looseness = (spacings / (factor * noise**power))[own.nearest.indices].mean(axis=1)
    usual = factor * own_noise**power * np.sqrt(looseness.clip(1 / _LOCAL_RANGE, _LOCAL_RANGE))
    return own.nearest.distances.mean(axis=1) / usual


def _largest_shifts(own: Neighboured, fitted: Sketches) -> Floats:
    """As a normal score, how far each set's mean lies from the usual in its most unusual column."""
    means = fitted.moments.means
    variances = variances_by_size(means, fitted.effective_rows)
    centre = np.average(means, axis=0, weights=1 / variances)
    of_columns = ((means - centre) ** 2 / variances[:, None]).mean(axis=0)
    by_size = np.argsort(fitted.effective_rows)
    of_sets = np.interp(own.sketches.effective_rows, fitted.effective_rows[by_size], variances[by_size])
    # A set that is shorter than any fitted one may be noisier in proportion.
    of_sets *= np.maximum(1, fitted.effective_rows.min() / own.sketches.effective_rows)

    from_all = own.sketches.moments.means - centre
    from_nearest = own.sketches.moments.means - means[own.nearest.indices].mean(axis=1)
    # The members of a small cluster lie far from the centre, but not from each other.
    shifts = np.minimum(np.abs(from_all), 2 * np.abs(from_nearest))
    z = (shifts / (np.sqrt(np.outer(of_sets, of_columns)) + _ROUNDING)).max(axis=1)
    return -ndtri_exp(np.minimum(np.log(2 * means.shape[1]) + log_ndtr(-z), 0))
