"""The test's statistics where one side is a model: whether it lies in the right place, and finds the rows typical."""

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Floats, mid_ranks, standardised
from fdiv.inference.resampling import Statistic
from fdiv.ratio.features.space import FeatureSpace
from fdiv.samples.testing.mean_differences import COMMON, studentised, total
from fdiv.tables.design.relabelling import Labelling

# A parameter that is slightly off mostly moves the columns' means. This weight gives them about half of the level.
_MISPLACED = 1.5
# Flipping the signs of a series' blocks takes their sums to be symmetric, which those of a mean are, and those of a
# spread are not. Two series cancel that skew, but independent draws do not. So here the means get nearly all the level.
_MISPLACED_SERIES = 2.5


def of_model(space: FeatureSpace, log_density: Floats, labelling: Labelling, is_series: bool) -> list[Statistic]:
    """The log density is taken by its level, its spread and its lowest values, which heavy tails raise."""
    means = studentised(space[space.normal], labelling)
    if is_series:
        return [total(means, _MISPLACED_SERIES)]
    is_known = ~np.isnan(log_density)
    _, places, counts = np.unique(log_density[is_known], return_inverse=True, return_counts=True)
    # A row with a missing value has no density, and is neither likely nor unlikely.
    ranks = np.full(len(log_density), 0.5)
    ranks[is_known] = mid_ranks(counts)[places]
    features = (ndtri(ranks), ndtri(ranks) ** 2, np.log(ranks) ** 2)
    of_density = [total(studentised(standardised(each[:, None]), labelling), COMMON) for each in features]
    return [total(means, _MISPLACED), *of_density]
