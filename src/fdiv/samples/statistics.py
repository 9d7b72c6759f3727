"""The statistics of the permutation test. All are worked out blind to the labels, and then applied to any labelling."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from fdiv._core.arrays import Floats, Integers, distinct_rows, standardised
from fdiv.ratio import generative
from fdiv.ratio.bins import REPEATS, Binned
from fdiv.ratio.grid import normal_equivalent
from fdiv.ratio.views import Rows, Views, nearest_rows
from fdiv.samples.relabelling import Labels

_MOST_MULTIPLIED, _MOST_CUBED, _MOST_GRIDDED = 32, 12, 8
# Statistics of fine detail see at most so many rows, and so many of their features' cells.
_DETAIL_ROWS, _DETAIL_CELLS = 4000, 3_000_000
# The commonest kinds of change get a head start, in standard deviations, so that looking for rare ones costs little.
_COMMON = 0.4


class Statistic(NamedTuple):
    # Takes centred labellings by rows, and gives one or more values for each. Each is roughly normal.
    values: Callable[[Floats], list[Floats]]
    head_start: float = 0.0


def of_moments(views: Views, labels: Labels) -> Iterator[Statistic]:
    """Means, spreads and products."""

    def length(features: Floats, head_start: float = 0.0, whole: bool = True) -> Iterator[Statistic]:
        scaled = features / np.sqrt(labels.variances(features))
        yield from [_of_blocks(scaled[:, None], head_start)] * (whole or features.shape[1] <= 4)
        yield from [_of_blocks(scaled[..., None])] * (features.shape[1] > 4)

    normal, width = views[views.normal], views.width
    yield from length(normal, _COMMON)
    yield from length(standardised(normal**2))
    yield from length(standardised((normal**2).sum(axis=1, keepdims=True)), _COMMON)
    for features in labels.within_pairs(normal):
        yield from length(features, _COMMON)
    if width == 1:
        return
    # The difference of two near-copies is a direction of next to no variance, which ranks would blur.
    is_long = width < views.count / 3
    white = (
        views.principal(views.plain, width, 1e-10) if is_long else views.principal(views.normal, views.count // 3, 0.01)
    )
    yield from length(views[white])
    is_narrow = width <= _MOST_MULTIPLIED
    few = normal if is_narrow else views[views.principal(views.normal, _MOST_MULTIPLIED // 2, whiten=0.01)]
    yield from length(_products(few), _COMMON)
    if is_long:
        # What the other columns leave unexplained of each, which grows when its dependence on them breaks.
        residuals = normal @ np.linalg.inv(normal.T @ normal / views.count + 0.01 * np.eye(width))
        yield from length(standardised(np.abs(residuals)))
    few, leading = few[:_DETAIL_ROWS], views[views.principal(views.normal, 1)][:_DETAIL_ROWS]
    # Magnitudes that go together, and a correlation that varies along the table's main direction.
    rarer = [_products(standardised(np.abs(few))), standardised(_products(few) * leading)]
    rarer += [_products(few, 3)] if 2 < few.shape[1] <= _MOST_CUBED else []
    yield from (_of_blocks((each / np.sqrt(labels.variances(each)))[..., None]) for each in rarer)


def of_shapes(views: Views, labels: Labels) -> Iterator[Statistic]:
    """Changes that leave the moments alone: waves along ranks, kernels, clumps and neighbourhoods."""

    def blocks(features: Floats, head_start: float = 0.0) -> Statistic:
        flat = standardised(features.reshape(len(features), -1))
        return _of_blocks((flat / np.sqrt(labels.variances(flat))).reshape(features.shape), head_start)

    def waves(orders: range) -> Floats:
        rows = max(1000, _DETAIL_CELLS // (views.width * len(orders)))
        return np.cos(np.pi * views[views.ranks][:rows, :, None] * np.array(orders))

    broad = waves(range(2, 7))
    yield blocks(broad, _COMMON)
    if views.width > 4:
        yield blocks(broad.reshape(len(broad), 1, -1))
    if views.width <= _MOST_MULTIPLIED:
        yield blocks(waves(range(7, 21)))
    if 1 < views.width <= _MOST_GRIDDED:
        (first, second), some = np.triu_indices(views.width, 1), broad[:_DETAIL_ROWS]
        yield blocks((some[:, first, :, None] * some[:, second, None]).reshape(len(some), len(first), -1), 2 * _COMMON)
    widths = (0.7, 0.25, 0.11) if views.width <= _MOST_GRIDDED else (0.7, 0.25)
    for kernel, head_start in zip(views.kernels(views.plain, 200, widths), (_COMMON, 0, 0), strict=False):
        yield _of_blocks(views[kernel][:, None], head_start)
    points = views[views.plain][:_DETAIL_ROWS]
    if 2 * len(distinct_rows(points)[0]) < len(points):
        # Among so many tied rows, which are the nearest is arbitrary.
        return
    yield _of_neighbours(points, labels.units)
    if views.width <= _MOST_GRIDDED:
        yield from (_of_balls(points, size) for size in (36, 120) if size < len(points) / 4)
        if (count := min(10, len(points) // (10 * (views.width + 2)))) > 2:
            shapes, radii = _in_clumps(points, count)
            yield from (blocks(shapes.reshape(len(points), 1, -1)), blocks(radii[..., None]))


def of_bins(features: Sequence[Binned], rows: Rows, chance: Labels) -> list[Statistic]:
    """The largest χ² over one feature's categories or residuals, and the largest deviation of one value or tail."""
    parts, tables = [], []
    for binned in features:
        codes, bins = rows[binned], np.arange(binned.size)
        members = csr_array((np.ones(len(rows), np.float32), (codes, np.arange(len(rows)))), (binned.size, len(rows)))
        by_level = not binned.is_ordered or (REPEATS * binned.size <= len(rows) and binned.size > 3)
        if binned.is_ordered:
            ranks = np.append(binned.ranks, 0.5)
            outer = [side < share for side in (ranks, 1 - ranks) for share in 0.5 ** np.arange(4, 10)]
            parts.append(csr_array(np.array([*outer, bins == bins[-1]], np.float32)) @ members)
        if binned.is_ordered and binned.role == "relation":
            tables.append(csr_array((np.ones(binned.size, np.float32), (binned.coarse(6), bins))) @ members)
        elif by_level:
            tables.append(members)
    cells = vstack([*tables, *parts], "csr")
    owners = np.repeat(np.arange(len(tables) + len(parts)), [each.shape[0] for each in (*tables, *parts)])
    sizes = cells.sum(axis=1)
    kept = np.flatnonzero((sizes > 1) & (sizes < len(rows) - 1))
    if not kept.size:
        return []
    cells = cells[kept].astype(float)
    variances = chance.variances(cells.T)[:, None]
    in_table = np.flatnonzero(owners[kept] < len(tables))
    sums = csr_array((np.ones(len(in_table)), (owners[kept][in_table], in_table)), (len(tables), len(kept)))

    def statistic(labels: Floats) -> list[Floats]:
        squares = ((cells @ np.ascontiguousarray(labels.T)) ** 2 / variances).round(9)
        by_table = (
            [normal_equivalent(sums @ squares, sums.sum(axis=1)[:, None] - 1).max(axis=0)] if in_table.size else []
        )
        return [np.cbrt(squares.max(axis=0)), *by_table]

    return [Statistic(statistic)]


def _products(points: Floats, order: int = 2) -> Floats:
    factors = np.array(list(combinations(range(points.shape[1]), order))).T
    return standardised(reduce(np.multiply, (points[:, each] for each in factors)))


def _of_blocks(features: Floats, head_start: float = 0.0) -> Statistic:
    """From the first rows, by blocks, by features: the greatest length of a block's difference in means."""
    flat = features.reshape(len(features), -1)

    def statistic(labels: Floats) -> list[Floats]:
        squares = (labels[:, : len(flat)] @ flat).reshape(-1, *features.shape[1:]) ** 2
        # The cube root makes a χ² nearly normal, so that different statistics' tails are comparable.
        return [np.cbrt(squares.sum(axis=2).max(axis=1).round(10))]

    return Statistic(statistic, head_start)


def _in_clumps(points: Floats, count: int) -> tuple[Floats, Floats]:
    """For each component of a mixture: its weight, mean and covariance, made orthogonal; and its overall spread."""
    shapes, radii = [], []
    for shares in generative.Mixture(points, count).shares(points):
        centred = points - shares @ points / (total := shares.sum() + 1e-9)
        variances, axes = np.linalg.eigh((centred.T * shares) @ centred / total)
        white = centred @ axes / np.sqrt(variances + 1e-6)
        basis, sizes, _ = np.linalg.svd(generative.monomials(white) * shares[:, None], full_matrices=False)
        shapes.append(basis[:, sizes > 1e-3 * sizes[0]])
        radii.append(shares * ((squares := (white**2).sum(axis=1)) - shares @ squares / total))
    return np.hstack(shapes), np.column_stack(radii)


def _of_balls(points: Floats, size: int) -> Statistic:
    """The imbalance among the so many nearest to a row, with the nearest counting most: in all, and at its worst."""
    nearest = nearest_rows(points[: 12 * len(points) // size], points, size)
    weights, starts = np.tile(1 - np.arange(size) / size, len(nearest)), size * np.arange(len(nearest) + 1)
    balls = csr_array((weights, nearest.ravel(), starts), (len(nearest), len(points)))

    def statistic(labels: Floats) -> list[Floats]:
        squares = ((balls @ np.ascontiguousarray(labels[:, : len(points)].T)) ** 2).round(10)
        return [np.cbrt(squares.sum(axis=0)), *[np.cbrt(squares.max(axis=0))] * (size < 100)]

    return Statistic(statistic)


def _of_neighbours(points: Floats, units: Integers) -> Statistic:
    """How often a row's nearest few share its label, those of its own unit aside."""
    nearest = nearest_rows(points, points, 6)
    rows = np.repeat(np.arange(len(points)), nearest.shape[1])
    graph = csr_array((1.0 * (units[rows] != units[nearest.ravel()]), (rows, nearest.ravel())), (len(points),) * 2)

    def statistic(labels: Floats) -> list[Floats]:
        some = np.ascontiguousarray(labels[:, : len(points)].T)
        return [(some * (graph @ some)).sum(axis=0)]

    return Statistic(statistic)
