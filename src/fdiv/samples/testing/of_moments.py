"""The test's statistics for means, spreads and products of columns."""

import operator
from collections.abc import Iterator
from functools import reduce
from itertools import combinations

import numpy as np

from fdiv._core.arrays import Floats, standardised
from fdiv.inference.resampling import Statistic
from fdiv.ratio.features.space import FeatureSpace
from fdiv.samples.testing.mean_differences import COMMON, DETAIL_ROWS, largest, studentised, total, total_and_longest
from fdiv.tables.design.relabelling import Labelling

# All the pairs of so many columns are multiplied, and all the triples of so many, which makes a few hundred products.
MOST_MULTIPLIED, _MOST_CUBED = 32, 12
# Among no more features than this, their total already shows a change in any one.
FEW_FEATURES = 4
# A covariance is estimated with at least so many rows for each column, and no variance is taken to be under this.
_ROWS_PER_COLUMN, _VARIANCE_FLOOR = 3, 0.01


def of_moments(space: FeatureSpace, labelling: Labelling) -> Iterator[Statistic]:
    def broad_or_narrow(features: Floats, prior_weight: float = 0.0) -> Statistic:
        scaled = studentised(features, labelling)
        if features.shape[1] > FEW_FEATURES:
            return total_and_longest(scaled[..., None], prior_weight)
        return total(scaled, prior_weight)

    normal = space[space.normal]
    yield broad_or_narrow(normal, COMMON)
    yield broad_or_narrow(standardised(normal**2))
    yield broad_or_narrow(standardised((normal**2).sum(axis=1, keepdims=True)), COMMON)
    if (within_pairs := labelling.within_pairs(normal)) is not None:
        yield broad_or_narrow(within_pairs, COMMON)
    if space.width == 1:
        return

    has_covariance = _ROWS_PER_COLUMN * space.width < space.count
    if has_covariance:
        # The difference of two near-copies is a direction of next to no variance, which ranks would blur.
        white = space.principal(space.plain, space.width, variance_floor=1e-10)
    else:
        white = space.principal(space.normal, space.count // _ROWS_PER_COLUMN, _VARIANCE_FLOOR)
    yield broad_or_narrow(space[white])
    few = normal
    if space.width > MOST_MULTIPLIED:
        few = space[space.principal(space.normal, MOST_MULTIPLIED // 2, _VARIANCE_FLOOR)]
    products = _products(few)
    yield broad_or_narrow(products, COMMON)
    if has_covariance:
        # What the other columns leave unexplained of each, which grows when its dependence on them breaks.
        precision = np.linalg.inv(normal.T @ normal / space.count + _VARIANCE_FLOOR * np.eye(space.width))
        yield broad_or_narrow(standardised(np.abs(normal @ precision)))

    # Magnitudes that go together, a correlation that varies along the main direction, and products of three.
    some = few[:DETAIL_ROWS]
    main_direction = space[space.principal(space.normal, 1)][:DETAIL_ROWS]
    yield largest(studentised(_products(standardised(np.abs(some))), labelling))
    yield largest(studentised(standardised(standardised(products[:DETAIL_ROWS]) * main_direction), labelling))
    if 2 < some.shape[1] <= _MOST_CUBED:
        yield largest(studentised(_products(some, 3), labelling))


def _products(points: Floats, order: int = 2) -> Floats:
    factors = np.array(list(combinations(range(points.shape[1]), order))).T
    columns = np.ascontiguousarray(points.T)
    return standardised(reduce(operator.imul, (columns[each] for each in factors)).T)
