"""Precision and recall between two samples, from the least 0-1 risk at each prior (Sajjadi et al., 2018)."""

import numpy as np

from fdiv._core.results import Frontier
from fdiv.ratio.functionals import Histogram
from fdiv.ratio.model import Scores

# A sample covers a place if it is at least a twentieth as dense there as the other. A wider ratio would be noisier.
_STEEPEST, _POINTS = 20.0, 101


def frontier_of(scores: Scores) -> Frontier:
    counts = Histogram.of(scores).counts
    below_y, below_x = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1) / counts.sum(axis=1, keepdims=True)
    slopes = np.geomspace(1 / _STEEPEST, _STEEPEST, _POINTS)
    # ∫ min(λp, q), at the best threshold on the scores.
    precisions = np.array([np.min(slope * below_x + (1 - below_y)) for slope in slopes]).clip(0, 1)
    recalls = (precisions / slopes).clip(0, 1)
    return Frontier(float(precisions[-1]), float(recalls[0]), precisions, recalls)
