"""The learners that suit a table of a given shape. `benchmarks/learners.py` shows what each earns.

A limit on columns is where a learner's features outgrow the rows or the time. The widths, ridges and counts span a
range, within which the stack chooses.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Floats
from fdiv.ratio.features.maps import linear_splines, monomials
from fdiv.ratio.features.space import NARROW, FeatureSpace
from fdiv.ratio.learners import gaussians
from fdiv.ratio.learners.base import OnFeatures, RatioLearner
from fdiv.ratio.learners.chosen_columns import MOST_SPARSE_COLUMNS, OnChosenColumns
from fdiv.ratio.learners.mixtures import Mixture
from fdiv.ratio.learners.nonparametric import neighbour_votes, users_classifier
from fdiv.ratio.learners.regressions import ridge_path, sparse_quadratic
from fdiv.ratio.learners.trees import boosted_trees
from fdiv.tables.rows import Transformed

# These can approach any shape, but only slowly as rows are added.
FLEXIBLE = ("kernel", "fine mixture", "neighbours", "chosen columns", "boosted trees", "sparse cubic", "waves")
# A covariance for each sample is fitted in at most so many columns, and with at least so many pooled rows for each.
_MOST_QUADRATIC_COLUMNS, _ROWS_PER_COLUMN = 400, 4
# Magnitudes mostly go together along so few directions.
_MAGNITUDE_DIRECTIONS = 3
# So many frequencies in each of so many columns make about as many features as a sparse quadratic can search.
_FREQUENCIES, _MOST_WAVED_COLUMNS = 8, 6
# Independent components need so many rows, and each gets a spline with so many knots.
_ICA_ROWS, _ICA_KNOTS = 400, 6
# In so few columns there are rows enough for fine detail; and so many rows can use twice the landmarks.
_DETAILED_COLUMNS, _DETAILED_ROWS, _LANDMARKS = 3, 4000, 80
# Each mixture's number of components, and its name.
_MIXTURES = {2: "mixture", 4: "mixture", 8: "fine mixture", 24: "fine mixture"}
# A mixture needs so many pooled rows for each component's mean, weight and scale in each column.
_ROWS_PER_PARAMETER = 15
# Trees need about so many rows to beat the smooth learners.
_ROWS_FOR_TREES = 3000


def default_learners(space: FeatureSpace) -> list[RatioLearner]:
    return [*_gaussians(space), *_products(space), *_smooth_shapes(space), *_local(space)]


def users_learner(classifier: Any, space: FeatureSpace) -> RatioLearner:
    return OnFeatures(type(classifier).__name__, space.plain, partial(users_classifier, classifier), is_smooth=False)


def _gaussians(space: FeatureSpace) -> Iterator[RatioLearner]:
    affordable = max(NARROW, min(_MOST_QUADRATIC_COLUMNS, space.count // _ROWS_PER_COLUMN))
    yield OnFeatures("linear", space.plain, gaussians.linear)
    yield OnFeatures("linear on ranks", space.normal, gaussians.linear)
    yield OnFeatures(
        "quadratic", space.at_most(space.plain, affordable), partial(gaussians.quadratic, shrinkages=(0, 0.5))
    )
    yield OnFeatures("spreads on ranks", space.normal, gaussians.spreads)


def _products(space: FeatureSpace) -> Iterator[RatioLearner]:
    is_searchable = space.width <= MOST_SPARSE_COLUMNS
    yield OnFeatures("sparse quadratic", space.plain if is_searchable else space.narrow, sparse_quadratic)
    if space.width > 1 and is_searchable:
        # Columns that are uncorrelated may still be large together.
        magnitudes = space.standardised(Transformed(space.ranks, _magnitudes))
        leading = space.principal(magnitudes, _MAGNITUDE_DIRECTIONS)
        yield OnFeatures("magnitudes", magnitudes, sparse_quadratic)
        yield OnFeatures("magnitudes", leading, partial(gaussians.quadratic, shrinkages=(0,)))
    if 1 < space.width <= NARROW:
        # Products of these are of the third and fourth order.
        yield OnFeatures(
            "sparse cubic", space.standardised(Transformed(space.normal, _bounded_monomials)), sparse_quadratic
        )
    if space.width <= _MOST_WAVED_COLUMNS:
        yield OnFeatures("waves", Transformed(space.ranks, _fourier_basis), sparse_quadratic)


def _smooth_shapes(space: FeatureSpace) -> Iterator[RatioLearner]:
    can_unmix = 1 < space.width <= 2 * NARROW and space.count >= _ICA_ROWS
    if can_unmix and np.linalg.matrix_rank(space[space.plain][:_DETAILED_ROWS]) == space.width:
        splines = Transformed(space.ranked(space.ica()), _splines)
        yield OnFeatures("additive on components", splines, partial(ridge_path, ridges=(1.0,)))

    is_detailed = space.width <= _DETAILED_COLUMNS
    widths = (0.7, 0.3, 0.17) if is_detailed else (0.9, 0.4)
    ridges = (1.0, 0.05, 0.005) if is_detailed else (1.0, 0.05)
    landmarks = 2 * _LANDMARKS if is_detailed or space.count >= _DETAILED_ROWS else _LANDMARKS
    for kernel in space.kernels(space.plain, landmarks, widths):
        yield OnFeatures("kernel", kernel, partial(ridge_path, ridges=ridges))

    features = Transformed(space.narrow, monomials)
    most = space.count // (_ROWS_PER_PARAMETER * (min(space.width, NARROW) + 2))
    if names := {components: name for components, name in _MIXTURES.items() if components <= most}:
        for name, mixture in zip(names.values(), Mixture.fit_each(space[space.narrow], list(names)), strict=True):
            yield OnFeatures(name, features, mixture.adapted)


def _local(space: FeatureSpace) -> Iterator[RatioLearner]:
    yield OnFeatures("neighbours", space.plain, neighbour_votes, is_smooth=False)
    if space.width > 2:
        yield OnChosenColumns(space)
    if space.count >= _ROWS_FOR_TREES:
        points = space.plain if space.width <= MOST_SPARSE_COLUMNS else space.narrow
        yield OnFeatures("boosted trees", points, boosted_trees, is_smooth=False)


def _magnitudes(ranks: Floats) -> Floats:
    """The normal scores of the distances from the median, which stop short of infinity."""
    return ndtri(0.001 + 0.998 * np.abs(2 * ranks - 1))


def _bounded_monomials(points: Floats) -> Floats:
    return monomials(np.tanh(points))[:, 1:]


def _fourier_basis(ranks: Floats) -> Floats:
    angles = 2 * np.pi * (ranks[..., None] * np.arange(1, _FREQUENCIES + 1)).reshape(len(ranks), -1)
    return 2**0.5 * np.hstack([np.sin(angles), np.cos(angles)])


def _splines(ranks: Floats) -> Floats:
    return linear_splines(ranks, _ICA_KNOTS).reshape(len(ranks), -1)
