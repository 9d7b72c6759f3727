"""What the relations' fits have in common: a residual, and how much of a column's spread it leaves."""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.profiles.binning.bins import Bins, Lookup
from fdiv.tables.rows import FeatureMap

# Correlations are worked out for so many columns at a time, which bounds their memory.
BLOCK = 1024


class Residual(NamedTuple):
    unexplained: float  # the share of its column's spread that is left
    columns: tuple[int, ...]  # its own, then its partners, the closest first
    values: FeatureMap


def normal_scores(bins: Bins) -> FeatureMap:
    return Lookup(bins, bins.normal_scores)


def share_left(residuals: Floats, values: Floats) -> float:
    return _spread(residuals) / _spread(values - np.median(values))


def unit_vectors(values: Floats) -> Floats:
    """From columns by rows. The product of two is their correlation."""
    centred = np.where(np.isnan(values), 0.0, values)
    centred -= centred.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.vecdot(centred, centred))[:, None] + 1e-9
    return centred.astype(np.float32)


def _spread(deviations: Floats) -> float:
    """The mean of order one half, which a tight half of the rows lowers much, however wild the rest."""
    present = deviations[~np.isnan(deviations)]
    return float(np.sqrt(np.abs(present)).sum() / max(1, len(present))) ** 2 + 1e-12
