"""The test's statistics for means, spreads and products of columns."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations

import numpy as np

from fdiv._core.arrays import Floats, standardised
from fdiv.inference.resampling import Statistic
from fdiv.ratio.features.space import FeatureSpace
from fdiv.samples.testing.mean_differences import COMMON, DETAIL_ROWS, largest, studentised, total
from fdiv.tables.design.relabelling import Labelling

# All the pairs of so many columns are multiplied, and all the triples of so many, which makes a few hundred products.
MOST_MULTIPLIED, _MOST_CUBED = 32, 12
# Among no more features than this, their total already shows a change in any one.
FEW_FEATURES = 4
# A covariance is estimated with at least so many rows for each column, and no variance is taken to be under this.
_ROWS_PER_COLUMN, _VARIANCE_FLOOR = 3, 0.01


def of_moments(space: FeatureSpace, labelling: Labelling) -> Iterator[Statistic]:
    def broad_or_narrow(features: Floats, prior_weight: float = 0.0) -> Iterator[Statistic]:
        scaled = studentised(features, labelling)
        yield total(scaled, prior_weight)
        if features.shape[1] > FEW_FEATURES:
            yield largest(scaled)

    normal = space[space.normal]
    yield from broad_or_narrow(normal, COMMON)
    yield from broad_or_narrow(standardised(normal**2))
    yield from broad_or_narrow(standardised((normal**2).sum(axis=1, keepdims=True)), COMMON)
    if (within_pairs := labelling.within_pairs(normal)) is not None:
        yield from broad_or_narrow(within_pairs, COMMON)
    if space.width == 1:
        return

    has_covariance = _ROWS_PER_COLUMN * space.width < space.count
    if has_covariance:
        # The difference of two near-copies is a direction of next to no variance, which ranks would blur.
        white = space.principal(space.plain, space.width, variance_floor=1e-10)
    else:
        white = space.principal(space.normal, space.count // _ROWS_PER_COLUMN, _VARIANCE_FLOOR)
    yield from broad_or_narrow(space[white])
    few = normal
    if space.width > MOST_MULTIPLIED:
        few = space[space.principal(space.normal, MOST_MULTIPLIED // 2, _VARIANCE_FLOOR)]
    yield from broad_or_narrow(_products(few), COMMON)
    if has_covariance:
        # What the other columns leave unexplained of each, which grows when its dependence on them breaks.
        precision = np.linalg.inv(normal.T @ normal / space.count + _VARIANCE_FLOOR * np.eye(space.width))
        yield from broad_or_narrow(standardised(np.abs(normal @ precision)))
    for features in _higher_orders(few[:DETAIL_ROWS], space[space.principal(space.normal, 1)][:DETAIL_ROWS]):
        yield largest(studentised(features, labelling))


def _higher_orders(points: Floats, main_direction: Floats) -> Iterator[Floats]:
    """Magnitudes that go together, a correlation that varies along the main direction, and products of three."""
    yield _products(standardised(np.abs(points)))
    yield standardised(_products(points) * main_direction)
    if 2 < points.shape[1] <= _MOST_CUBED:
        yield _products(points, 3)


def _products(points: Floats, order: int = 2) -> Floats:
    factors = np.array(list(combinations(range(points.shape[1]), order))).T
    return standardised(reduce(np.multiply, (points[:, each] for each in factors)))
