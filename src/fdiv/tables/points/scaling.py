"""Scales and whitens whole samples for the neighbour methods, so that their results do not depend on units."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fdiv._core.arrays import Floats, Integers, distinct_rows, offsets
from fdiv._core.checks import check_choice
from fdiv._runtime.threads import run
from fdiv.tables.points.scaler import Scaler, varying_columns

SCALES = ("auto", None)
# Where a column is constant in the reference sets, any other value lies this many spreads away.
_OFF_SUPPORT = 100.0
# No direction is taken to vary by less than this share of a column's variance.
_VARIANCE_FLOOR = 0.02
# The covariance is shrunk halfway to its diagonal when it has this many degrees of freedom for each column. More would
# guard better against noise, and whiten less.
_SHRINKAGE_ROWS_PER_COLUMN = 4
# Rows are pulled in to this many spreads before a covariance is taken, which one wild row would otherwise rule.
_OUTLIER_SPREADS = 10
# Numbers in one job, which stay in cache.
_JOB_CELLS = 2**18
_STAGE = "Scaling"


def scale_sets(
    sets: Sequence[Floats], others: Sequence[Floats] | None, scale: str | None, threads: int
) -> list[Floats]:
    """The sets, then the others, under a map fitted on the others if there are any.

    "auto" divides each column by its pooled spread. With more than two sets it then whitens by the
    covariance within sets, so that directions in which sets are tight count for more. That uses
    the set labels, and with two sets would invent a difference. Constant columns are always dropped.
    """
    check_choice("scale", scale, SCALES)
    everything = [*sets, *(others or [])]
    sizes = np.array([len(points) for points in everything])
    points = _stacked(everything, sizes, threads)
    varies = varying_columns(points)
    if not varies.any():
        points = np.zeros((len(points), 1))
    elif not varies.all():
        points = points.compress(varies, axis=1)
    if scale == "auto" and varies.any():
        first_fitted = len(sets) if others else 0
        points = _fit_and_apply(points, sizes[:first_fitted].sum(), sizes[first_fitted:], threads)
    return [points[start:stop] for start, stop in pairwise(offsets(sizes).tolist())]


def _stacked(sets: Sequence[Floats], sizes: Integers, threads: int) -> Floats:
    starts = offsets(sizes)
    points = np.empty((starts[-1], sets[0].shape[1]))

    def copy(members: slice) -> None:
        np.concatenate(sets[members], out=points[starts[members.start] : starts[members.stop]])

    run(copy, _jobs(len(sets), points.size // _JOB_CELLS), threads, _STAGE)
    return points


def _jobs(sets: int, cuts: int) -> list[slice]:
    """Runs of about as many sets each, none of them empty."""
    return [slice(int(part[0]), int(part[-1]) + 1) for part in np.array_split(np.arange(sets), min(sets, 1 + cuts))]


def _fit_and_apply(points: Floats, first: int, sizes: Integers, threads: int) -> Floats:
    """Fit on the sets of these sizes that begin at row `first`. Overwrites `points`."""
    varies = varying_columns(points[first:])
    if not varies.all():
        result = _OFF_SUPPORT * np.sign(points - points[first])
        if varies.any():
            result[:, varies] = _fit_and_apply(points[:, varies], first, sizes, threads)
        return result

    count, width = points.shape
    scaler = _fit_in_threads(points[first:], threads)
    step = max(1, _JOB_CELLS // width)
    parts = [points[top : top + step] for top in range(0, count, step)]
    run(lambda part: scaler(part, out=part), parts, threads, _STAGE)
    if len(sizes) <= 2 or width == 1:
        return points

    # BLAS may round equal rows differently, and equal rows must stay tied.
    one_copy, identity = distinct_rows(points)
    whitening = within_set_whitening(points[first:], sizes, threads)
    run(lambda part: np.copyto(part, part @ whitening), parts, threads, _STAGE)
    return points if len(one_copy) == count else points[one_copy[identity]]


def _fit_in_threads(points: Floats, threads: int) -> Scaler:
    step = max(1, _JOB_CELLS // len(points))
    strips = [points[:, left : left + step] for left in range(0, points.shape[1], step)]
    scalers = run(Scaler.fit, strips, threads, _STAGE)
    return Scaler(
        centre=np.concatenate([each.centre for each in scalers]),
        spread=np.concatenate([each.spread for each in scalers]),
        varies=np.concatenate([each.varies for each in scalers]),
    )


def within_set_whitening(points: Floats, sizes: Integers, threads: int) -> Floats:
    """The matrix that whitens the pooled covariance within consecutive sets of these sizes. The points are scaled."""
    count, width = points.shape
    starts = offsets(sizes)

    def scatter(members: slice) -> Floats:
        top = starts[members.start]
        residuals = _with_outliers_pulled_in(points[top : starts[members.stop]])
        means = np.add.reduceat(residuals, starts[members] - top) / sizes[members, None]
        residuals -= np.repeat(means, sizes[members], axis=0)
        return residuals.T @ residuals

    # A job reads several times as many numbers as it returns.
    jobs = _jobs(len(sizes), count * width // max(_JOB_CELLS, 4 * width**2))
    degrees_of_freedom = count - len(sizes)
    within = np.sum(run(scatter, jobs, threads, _STAGE), axis=0) / degrees_of_freedom

    # With few rows for each column the covariance is mostly noise, and whitening by it separates equal sets.
    prior_rows = _SHRINKAGE_ROWS_PER_COLUMN * width
    shrinkage = min(1.0, _VARIANCE_FLOOR + prior_rows / (degrees_of_freedom + prior_rows))
    variances = np.diag(within) + _VARIANCE_FLOOR * max(np.diag(within).mean(), _VARIANCE_FLOOR)
    values, vectors = np.linalg.eigh((1 - shrinkage) * within + shrinkage * np.diag(variances))
    return vectors / np.sqrt(values)


def _with_outliers_pulled_in(points: Floats) -> Floats:
    """A copy, in which wild rows are moved in along their own direction."""
    if max(points.max(), -points.min()) <= _OUTLIER_SPREADS:
        return points.copy()
    largest = np.maximum(points.max(axis=1), -points.min(axis=1))
    return points / np.maximum(1.0, largest / _OUTLIER_SPREADS)[:, None]
