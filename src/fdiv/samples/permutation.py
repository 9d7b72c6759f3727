"""A permutation test of whether two samples come from one distribution.

Every feature and neighbour list is worked out blind to the labels, once. A statistic is then a quadratic form
in the labels, so permuting them needs no refitting, and the p-value is exact. Permuting cross-fitted scores
would not be, since each depends on the other rows' labels.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import logsumexp

from fdiv._core.arrays import Floats, Integers, distinct_rows
from fdiv._runtime.threads import run
from fdiv.ratio.bins import REPEATS, Binned
from fdiv.ratio.features import Features
from fdiv.ratio.grid import normal_equivalent
from fdiv.ratio.views import Rows, Views, nearest_rows, standardised
from fdiv.samples.relabelling import Labels, Scheme
from fdiv.tables.pair import Pair

RESAMPLES = 999
_MOST_ROWS, _MOST_CELLS = 10_000, 4_000_000
_MOST_NEIGHBOUR_ROWS = 4000
_MOST_MULTIPLIED = 32
_BATCH = 128

# Takes centred labels, permutations by rows, and gives one or more statistics for each permutation.
Statistic = Callable[[Floats], list[Floats]]


def permutation_test(features: Features, n_resamples: int, rng: np.random.Generator) -> tuple[float, float]:
    """The statistic and its p-value."""
    pair, threads = features.pair, features.threads
    # Shuffled, the rows' positions cannot tell their labels to whatever breaks a tie.
    order = rng.permutation(pair.subsample(rows_permuted(pair), rng))
    if pair.design and pair.design.edges is not None:
        order = order[~pair.design.edges[order]]
    views, labels = Views(pair.fields, pair.matrix(order), indicators=12), Labels(pair, order)
    statistics = _statistics(views, labels)
    if not pair.is_weighted:
        # A thin bin may lack the one heavy row that would balance it, and no relabelling shows that chance.
        statistics += _of_bins(features.binned, views.rows, labels)

    def of_batch(job: tuple[Scheme, int, int]) -> Floats:
        scheme, start, seed = job
        batch = scheme(min(_BATCH, n_resamples + 1 - start), np.random.default_rng(seed))
        if start == 0:
            batch[0] = labels.observed
        return np.column_stack([values for statistic in statistics for values in statistic(batch)])

    found = []
    for scheme in labels.schemes:
        jobs = [(scheme, start, int(rng.integers(2**63))) for start in range(0, n_resamples + 1, _BATCH)]
        # The observed labels are standardised along with the others, which keeps all exchangeable.
        scores = standardised(np.concatenate(run(of_batch, jobs, threads, "Permuting")))
        combined = logsumexp(2 * scores, axis=1) / 2
        found.append((float(combined[0]), float(np.mean(combined >= combined[0] - 1e-7))))
    return max(found, key=lambda each: each[1])


def rows_permuted(pair: Pair) -> int:
    """At most so many of each sample."""
    return max(1000, min(_MOST_ROWS, _MOST_CELLS // len(pair.fields)))


def _statistics(views: Views, labels: Labels) -> list[Statistic]:
    normal = views[views.normal]
    white = views[views.principal(views.normal, min(views.width, views.count // 3 + 1), whiten=0.01)]
    few = (
        normal
        if views.width <= _MOST_MULTIPLIED
        else views[views.principal(views.normal, _MOST_MULTIPLIED // 2, whiten=0.01)]
    )
    families = [normal, white, standardised(normal**2), standardised((normal**2).sum(axis=1, keepdims=True))]
    # Waves along each column's ranks see changes of shape that leave its mean and spread alone.
    families.append(standardised(np.hstack([np.cos(k * np.pi * views[views.ranks]) for k in (2, 3, 4, 6)])))
    families += [_products(few), _products(white[:, :_MOST_MULTIPLIED])] if views.width > 1 else []
    if 1 < views.width < views.count / 3:
        # What the other columns leave unexplained of each, which grows when its dependence on them breaks.
        residuals = normal @ np.linalg.inv(normal.T @ normal / views.count + 0.01 * np.eye(views.width))
        families.append(standardised(np.abs(residuals)))
    families += labels.within_pairs(normal)
    statistics = [_of_features(each / np.sqrt(labels.variances(each)), with_largest=True) for each in families]
    statistics += [_of_features(views[kernel]) for kernel in views.kernels(views.plain, 200, (0.7, 0.25))]
    if 2 * len(distinct_rows(normal)[0]) < views.count:
        # Among so many tied rows, which are the nearest is arbitrary.
        return statistics
    return [*statistics, _of_neighbours(views[views.plain][:_MOST_NEIGHBOUR_ROWS], labels.units)]


def _of_bins(features: Sequence[Binned], rows: Rows, chance: Labels) -> list[Statistic]:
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

    return [statistic]


def _products(points: Floats) -> Floats:
    first, second = np.triu_indices(points.shape[1], 1)
    return standardised(points[:, first] * points[:, second])


def _of_features(features: Floats, with_largest: bool = False) -> Statistic:
    """The length of the difference in the features' means, and its largest coordinate."""

    def statistic(labels: Floats) -> list[Floats]:
        squares = (labels @ features) ** 2
        # The cube root makes a χ² nearly normal, so that different statistics' tails are comparable.
        spread_out = np.cbrt(squares.sum(axis=1).round(10))
        return (
            [spread_out, np.cbrt(squares.max(axis=1).round(10))]
            if with_largest and squares.shape[1] > 4
            else [spread_out]
        )

    return statistic


def _of_neighbours(points: Floats, units: Integers) -> Statistic:
    """How often a row's nearest few share its label, those of its own unit aside."""
    nearest = nearest_rows(points, points, 6)
    rows = np.repeat(np.arange(len(points)), nearest.shape[1])
    graph = csr_array((1.0 * (units[rows] != units[nearest.ravel()]), (rows, nearest.ravel())), (len(points),) * 2)

    def statistic(labels: Floats) -> list[Floats]:
        some = np.ascontiguousarray(labels[:, : len(points)].T)
        return [(some * (graph @ some)).sum(axis=0)]

    return statistic
