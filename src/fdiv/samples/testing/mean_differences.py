"""The form that most of the test's statistics take: the length of a difference between the samples' means."""

from collections.abc import Callable

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.inference.resampling import Statistic
from fdiv.tables.design.relabelling import Labelling

# The commonest kinds of change are favoured by so many standard deviations, so that looking for rare ones costs little.
COMMON = 0.4
# Statistics of fine detail see at most so many rows, which bounds their time.
DETAIL_ROWS = 4000


def studentised(features: Floats, labelling: Labelling) -> Floats:
    """So that each one's difference in means has a variance of 1. They may be for only the first rows."""
    variances = labelling.variances(features.reshape(len(features), -1))
    return np.divide(features, np.sqrt(variances).reshape(features.shape[1:]), dtype=labelling.precision)


def total(features: Floats, prior_weight: float = 0.0) -> Statistic:
    """Over all the features, for a change that is spread among them."""
    return longest_block(features.reshape(len(features), 1, -1), prior_weight)


def largest(features: Floats, prior_weight: float = 0.0) -> Statistic:
    """Of any one feature, for a change in a few."""
    return longest_block(features[..., None], prior_weight)


def longest_block(features: Floats, prior_weight: float = 0.0) -> Statistic:
    """From rows by blocks by features."""
    squared_lengths = _squared_lengths(features)
    return Statistic(lambda labellings: [as_normal(squared_lengths(labellings).max(axis=1))], prior_weight)


def total_and_longest(features: Floats, total_weight: float = 0.0, longest_weight: float = 0.0) -> Statistic:
    """Both `total` and `longest_block`, for the price of one."""
    squared_lengths = _squared_lengths(features)

    def statistic(labellings: Floats) -> list[Floats]:
        of_blocks = squared_lengths(labellings)
        return [as_normal(of_blocks.sum(axis=1)), as_normal(of_blocks.max(axis=1))]

    return Statistic(statistic, np.array([total_weight, longest_weight]))


def _squared_lengths(features: Floats) -> Callable[[Floats], Floats]:
    """Gives those of each block's difference in means, as labellings by blocks."""
    flat = features.reshape(len(features), -1)
    blocks = features.shape[1:]
    return lambda labellings: np.square(labellings[:, : len(flat)] @ flat, dtype=float).reshape(-1, *blocks).sum(axis=2)


def as_normal(chi2: Floats) -> Floats:
    """The cube root makes a χ² nearly normal (Wilson and Hilferty, 1931). Rounding keeps equal values tied."""
    return np.cbrt(chi2.round(9))
