"""The test's statistics for changes that leave the moments alone: waves, kernels, neighbourhoods and clusters."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import csr_array

from fdiv._core.arrays import Floats, distinct_rows, standardised
from fdiv.inference.resampling import Statistic
from fdiv.neighbors import nearest_rows
from fdiv.ratio.features.maps import monomials
from fdiv.ratio.features.space import FeatureSpace
from fdiv.ratio.learners.mixtures import Mixture
from fdiv.samples.testing.mean_differences import (
    COMMON,
    DETAIL_ROWS,
    as_normal,
    longest_block,
    studentised,
    total,
    total_and_longest,
)
from fdiv.samples.testing.of_moments import FEW_FEATURES, MOST_MULTIPLIED
from fdiv.tables.design.relabelling import Labelling

# The scales below were chosen on the tasks of `benchmarks/published.py power`. Each set spans coarse to fine.
# Cosines of these orders along a column's ranks. The first order is a shift, which the moments cover.
_BROAD_WAVES, _FINE_WAVES = range(2, 7), range(7, 21)
# Kernels' widths, as shares of the median distance, on so many landmarks.
_KERNEL_WIDTHS, _LANDMARKS = (0.7, 0.25, 0.11), 200
# A row's nearest few; and balls of so many rows, of which each row lies in about so many.
_NEIGHBOURS, _SMALL_BALL, _LARGE_BALL, _BALLS_PER_ROW = 6, 36, 120, 12
# A mixture of at most so many clusters, each with so many rows for every parameter of its mean.
_MOST_CLUSTERS, _ROWS_PER_PARAMETER = 10, 10
# In more columns than this, rows lie too thinly for local detail.
_MOST_LOCAL_COLUMNS = 8
# Waves fill at most so many cells, but use no fewer rows than this.
_WAVE_CELLS, _ENOUGH_ROWS = 3_000_000, 1000


def of_shapes(space: FeatureSpace, labelling: Labelling) -> Iterator[Statistic]:
    yield from _of_waves(space, labelling)
    is_narrow = space.width <= _MOST_LOCAL_COLUMNS
    # The maximum mean discrepancy (Gretton et al., 2012), at each width.
    widest, *narrower = space.kernels(space.plain, _LANDMARKS, _KERNEL_WIDTHS if is_narrow else _KERNEL_WIDTHS[:-1])
    yield total(space[widest].astype(labelling.precision, copy=False), COMMON)
    yield from (total(space[kernel].astype(labelling.precision, copy=False)) for kernel in narrower)

    points = space[space.plain][:DETAIL_ROWS]
    if are_mostly_tied(points):
        # Among so many tied rows, which are the nearest is arbitrary.
        return
    yield _of_neighbours(points, labelling)
    if is_narrow:
        yield from (_of_balls(points, size) for size in (_SMALL_BALL, _LARGE_BALL) if size < len(points) / 4)
        yield from _of_clusters(points, labelling)


def are_mostly_tied(points: Floats) -> bool:
    return 2 * len(distinct_rows(points)[0]) < len(points)


def _of_blocks(features: Floats, labelling: Labelling, prior_weight: float = 0.0) -> Statistic:
    return longest_block(studentised(standardised(features), labelling), prior_weight)


def _of_waves(space: FeatureSpace, labelling: Labelling) -> Iterator[Statistic]:
    """Neyman's (1937) smooth test, in each column and in each pair."""

    def waves(orders: range) -> Floats:
        rows = max(_ENOUGH_ROWS, _WAVE_CELLS // (space.width * len(orders)))
        # Chebyshev's recurrence gives cos kθ from cos θ, many times as fast as the cosine itself.
        by_order = chebvander(np.cos(np.pi * space[space.ranks][:rows]), orders[-1])
        return np.ascontiguousarray(by_order[..., orders.start :])

    broad = waves(_BROAD_WAVES)
    scaled = studentised(standardised(broad), labelling)
    yield total_and_longest(scaled, 0.0, COMMON) if space.width > FEW_FEATURES else longest_block(scaled, COMMON)
    if space.width <= MOST_MULTIPLIED:
        yield _of_blocks(waves(_FINE_WAVES), labelling)
    if 1 < space.width <= _MOST_LOCAL_COLUMNS:
        first, second = np.triu_indices(space.width, 1)
        some = broad[:DETAIL_ROWS]
        of_pairs = (some[:, first, :, None] * some[:, second, None]).reshape(len(some), len(first), -1)
        yield _of_blocks(of_pairs, labelling, 2 * COMMON)


def _of_neighbours(points: Floats, labelling: Labelling) -> Statistic:
    """How often a row's nearest few share its label (Schilling, 1986), those of its own unit aside."""
    nearest = nearest_rows(points, points, _NEIGHBOURS)
    rows = np.repeat(np.arange(len(points)), nearest.shape[1])
    is_foreign = labelling.units[rows] != labelling.units[nearest.ravel()]
    graph = csr_array((is_foreign.astype(labelling.precision), (rows, nearest.ravel())), (len(points), len(points)))

    def statistic(labellings: Floats) -> list[Floats]:
        labels = np.ascontiguousarray(labellings[:, : len(points)].T)
        return [(labels * (graph @ labels)).sum(axis=0)]

    return Statistic(statistic)


def _of_balls(points: Floats, size: int) -> Statistic:
    """The imbalance among a row's neighbours, with the nearest counting most: in all, and in the worst small ball."""
    nearest = nearest_rows(points[: _BALLS_PER_ROW * len(points) // size], points, size)
    weights = np.tile(1 - np.arange(size) / size, len(nearest))
    balls = csr_array((weights, nearest.ravel(), size * np.arange(len(nearest) + 1)), (len(nearest), len(points)))

    def statistic(labellings: Floats) -> list[Floats]:
        squares = (balls @ np.ascontiguousarray(labellings[:, : len(points)].T)) ** 2
        in_all = as_normal(squares.sum(axis=0))
        return [in_all, as_normal(squares.max(axis=0))] if size == _SMALL_BALL else [in_all]

    return Statistic(statistic)


def _of_clusters(points: Floats, labelling: Labelling) -> Iterator[Statistic]:
    """For each component of a mixture: its weight, mean and covariance, made orthogonal; and its overall spread."""
    count = min(_MOST_CLUSTERS, len(points) // (_ROWS_PER_PARAMETER * (points.shape[1] + 2)))
    if count <= 2:
        return
    moments, spreads = [], []
    for memberships in Mixture.fit(points, count).memberships(monomials(points)):
        shares = memberships / (memberships.sum() + 1e-9)
        centred = points - shares @ points
        variances, axes = np.linalg.eigh((centred.T * shares) @ centred)
        white = centred @ axes / np.sqrt(variances + 1e-6)
        basis, sizes, _ = np.linalg.svd(monomials(white) * memberships[:, None], full_matrices=False)
        moments.append(basis[:, sizes > 1e-3 * sizes[0]])
        squared_radii = (white**2).sum(axis=1)
        spreads.append(memberships * (squared_radii - shares @ squared_radii))
    yield _of_blocks(np.hstack(moments)[:, None], labelling)
    yield _of_blocks(np.column_stack(spreads)[..., None], labelling)
