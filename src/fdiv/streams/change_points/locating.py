"""Where a change lies: a classifier learns the two sides, and its held-out scores place the cut.

That is the idea of Londschien, Bühlmann and Kovács (2023), with centroids in place of their forest.
"""

from itertools import pairwise

import numpy as np
from scipy.special import softmax

from fdiv._core.arrays import Floats, standardised
from fdiv.inference.cross_fitting import Labels
from fdiv.ratio import logistic
from fdiv.streams.change_points.cells import Cells, Course
from fdiv.streams.change_points.scan import FEWEST_CELLS

# With so many cells, a cut that they place well is looked at again among so many on either side.
_CELLS, _CLOSER = 2000, 50
# One side is read up to so many times as far as the other, or so many units. More would add under 5% to what is known.
_LOPSIDED, _FAR_ENOUGH = 20, 300
# The classifier learns again from the cut that it has moved, at most so often.
_ROUNDS = 4
# A feature's difference counts once its squared z-score is above this, which is Akaike's price.
_NOISE = 2.0
# One cell speaks for a side by at most so many nats, since it may be an outlier.
_SUREST = 6.0
# The penalty on the weights that blend the families' standardised scores.
_RIDGE = 0.1
# Scores that are this alike from one cell to the next are a series, in which a jump says more than a level.
_MEMORY = 0.3


def located(course: Course, start: int, cut: int, end: int) -> int:
    """The best cut between two others, from one that is roughly right."""
    reach = max(_FAR_ENOUGH, _LOPSIDED * min(cut - start, end - cut))
    cells = Cells.of(course, max(start, cut - reach), min(end, cut + reach), _CELLS)
    count, size = len(cells.edges) - 1, int(cells.edges[1] - cells.edges[0])
    candidates = np.arange(FEWEST_CELLS, count - FEWEST_CELLS + 1)
    allowed = np.flatnonzero(course.may_cut[start + FEWEST_CELLS : end - FEWEST_CELLS + 1]) + start + FEWEST_CELLS
    if size == 1 and course.may_cut[cells.edges[candidates]].any():
        candidates = candidates[course.may_cut[cells.edges[candidates]]]

    place = int(np.clip(cells.edges.searchsorted(cut), FEWEST_CELLS, count - FEWEST_CELLS))
    for _ in range(_ROUNDS):
        chances = np.cumsum(softmax(_log_likelihoods(_log_ratios(cells, place), place)[candidates]))
        low, median, high = candidates[chances.searchsorted([0.01, 0.5, 0.99])].tolist()
        is_settled, place = median == place, median
        if is_settled:
            break
    cut = int(cells.edges[place])
    if size > 1 and high - low < _CLOSER / 4:
        reach = max(_FAR_ENOUGH, _CLOSER * size)
        near = max(start, cut - reach), min(end, cut + reach)
        if course.may_cut[near[0] + FEWEST_CELLS : near[1] - FEWEST_CELLS + 1].any():
            return located(course, near[0], cut, near[1])
    return int(allowed[np.abs(allowed - cut).argmin()])


def _log_ratios(cells: Cells, place: int) -> Floats:
    """For each cell, how much likelier it is to come from before the cut than after, by models that did not see it."""
    count = cells.values.shape[1]
    is_before = np.arange(count) < place
    sizes = [place - is_before, count - place - ~is_before]
    before = (cells.values[:, :place].sum(axis=1, keepdims=True) - cells.values * is_before) / sizes[0]
    after = (cells.values[:, place:].sum(axis=1, keepdims=True) - cells.values * ~is_before) / sizes[1]
    differences = before - after
    shrinkage = (1 - _NOISE * (1 / sizes[0] + 1 / sizes[1]) / (differences**2 + 1e-12)).clip(min=0)
    terms = shrinkage * differences * (cells.values - (before + after) / 2)
    scores = standardised(np.array([terms[first:last].sum(axis=0) for first, last in pairwise(cells.families)]).T)

    design = np.column_stack([np.ones(count), scores])
    # The two cells at the cut may be on the wrong side, and the blend should not learn to keep them there.
    labels = Labels.of(is_before.astype(float), np.where(np.abs(np.arange(count) + 0.5 - place) < 1, 0.0, 1.0))
    blend = logistic.fit(design, labels, _RIDGE, non_negative=True)
    return design @ blend - logistic.log_odds(labels)


def _log_likelihoods(log_ratios: Floats, place: int) -> Floats:
    """Of a cut before each cell, up to a constant."""
    sides = log_ratios[:place], log_ratios[place:]
    residuals = np.concatenate([each - each.mean() for each in sides])
    memory = residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-12)
    if memory < max(_MEMORY, 3 / np.sqrt(len(residuals))):
        return np.r_[0, np.cumsum(log_ratios.clip(-_SUREST, _SUREST))]
    # A normal AR(1) about two means. At the cut itself, the whole step is a surprise.
    before, after = (each.mean() for each in sides)
    innovations = log_ratios[1:] - memory * log_ratios[:-1]
    if_before, if_after = ((innovations - (1 - memory) * mean) ** 2 for mean in (before, after))
    if_cut = (innovations - after + memory * before) ** 2
    squares = np.cumsum(if_before - if_after) - if_before + if_cut
    return np.r_[-np.inf, -squares / (2 * residuals.var() * (1 - memory**2) + 1e-12), -np.inf]
