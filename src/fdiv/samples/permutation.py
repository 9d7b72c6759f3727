"""A permutation test of whether two samples come from one distribution.

Every feature and neighbour list is worked out blind to the labels, once. A statistic is then a quadratic form
in the labels, so permuting them needs no refitting, and the p-value is exact. Permuting cross-fitted scores
would not be, since each depends on the other rows' labels.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from fdiv._arrays import Floats, Seed, distinct_rows
from fdiv._inputs import check_count
from fdiv._results import TwoSampleTest
from fdiv._threads import run, single_threaded_blas, thread_count
from fdiv.samples.learning.views import Views, kernel_features, nearest_rows, principal, standardised
from fdiv.samples.pair import Pair, generator

_MOST_ROWS = 10_000
_MOST_NEIGHBOUR_ROWS = 4000
_MOST_MULTIPLIED = 32
_BATCH = 128

# Takes centred labels, permutations by rows, and gives one or more statistics for each permutation.
Statistic = Callable[[Floats], list[Floats]]


def two_sample_test(
    x: Any, y: Any, *, n_resamples: int = 999, rng: Seed = None, nan_policy: str = "raise", n_jobs: int | None = -1
) -> TwoSampleTest:
    """Test whether x and y are drawn from the same distribution.

    Several statistics look for differences in means, spreads, dependence and local density. The test's own
    is a soft maximum of them, each in standard deviations of its permutation distribution.

    Args:
        x, y, rng, nan_policy, n_jobs: As for `estimate`.
        n_resamples: How many permutations. The smallest possible p-value is 1/(n_resamples + 1).
    """
    check_count("n_resamples", n_resamples)
    with single_threaded_blas():
        return permutation_test(Pair.of(x, y, nan_policy), n_resamples, generator(rng), thread_count(n_jobs))


def permutation_test(pair: Pair, n_resamples: int, rng: np.random.Generator, threads: int) -> TwoSampleTest:
    pooled = pair.pooled(_MOST_ROWS, rng)
    # Shuffled, the rows' positions cannot tell their labels to whatever breaks a tie.
    order = rng.permutation(len(pooled.targets))
    statistics = _statistics(Views(pooled.points[order], rng))
    labels = standardised(pooled.targets[order]) / np.sqrt(len(order))

    def of_batch(job: tuple[int, int]) -> Floats:
        start, seed = job
        batch = np.random.default_rng(seed).permuted(np.tile(labels, (min(_BATCH, n_resamples + 1 - start), 1)), axis=1)
        if start == 0:
            batch[0] = labels
        return np.column_stack([values for statistic in statistics for values in statistic(batch)])

    jobs = [(start, int(rng.integers(2**63))) for start in range(0, n_resamples + 1, _BATCH)]
    # The observed labels are standardised along with the permutations, which keeps all exchangeable.
    scores = standardised(np.concatenate(run(of_batch, jobs, threads, "Permuting")))
    combined = logsumexp(2 * scores, axis=1) / 2
    warnings = list(pair.warnings)
    if pooled.subsample:
        warnings.append(f"The test used a random subsample, {pooled.subsample}.")
    return TwoSampleTest(float(combined[0]), float(np.mean(combined >= combined[0] - 1e-7)), tuple(warnings))


def _statistics(views: Views) -> list[Statistic]:
    normal = views.normal
    white = principal(normal, min(views.width, views.count // 3 + 1), whiten=0.01)
    few = normal if views.width <= _MOST_MULTIPLIED else principal(normal, _MOST_MULTIPLIED // 2, whiten=0.01)
    landmarks = views.order[:200]
    families = [normal, white, standardised(normal**2), standardised((normal**2).sum(axis=1, keepdims=True))]
    # Waves along each column's ranks see changes of shape that leave its mean and spread alone.
    families.append(standardised(np.hstack([np.cos(k * np.pi * views.ranks) for k in (2, 3, 4, 6)])))
    families += [_products(few), _products(white[:, :_MOST_MULTIPLIED])] if views.width > 1 else []
    if 1 < views.width < views.count / 3:
        # What the other columns leave unexplained of each, which grows when its dependence on them breaks.
        residuals = normal @ np.linalg.inv(normal.T @ normal / views.count + 0.01 * np.eye(views.width))
        families.append(standardised(np.abs(residuals)))
    statistics = [_of_features(features, with_largest=True) for features in families]
    statistics += [_of_features(features) for features in kernel_features(views.plain, landmarks, (0.7, 0.25))]
    if 2 * len(distinct_rows(normal)[0]) < views.count:
        # Among so many tied rows, which are the nearest is arbitrary.
        return statistics
    return [*statistics, _of_neighbours(views.plain[:_MOST_NEIGHBOUR_ROWS])]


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


def _of_neighbours(points: Floats) -> Statistic:
    """How often a row's nearest few share its label."""
    nearest = nearest_rows(points, points, 6)
    rows = np.repeat(np.arange(len(points)), nearest.shape[1])
    graph = csr_array((np.ones(nearest.size) * (rows != nearest.ravel()), (rows, nearest.ravel())), (len(points),) * 2)

    def statistic(labels: Floats) -> list[Floats]:
        some = np.ascontiguousarray(labels[:, : len(points)].T)
        return [(some * (graph @ some)).sum(axis=0)]

    return statistic
