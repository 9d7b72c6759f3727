"""The matrix of divergences between sets."""

from typing import Any

import numpy as np

from fdiv._arrays import Floats
from fdiv._inputs import as_sets, matrices
from fdiv._threads import single_threaded_blas, thread_count
from fdiv._warnings import emit
from fdiv.samples import methods
from fdiv.samples.method import Method
from fdiv.samples.scaling import scale_sets
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence


def pairwise(
    sets: Any,
    others: Any = None,
    *,
    divergence: str | Divergence = "jeffreys",
    method: str | Method = "nn-risk",
    scale: str | None = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
) -> Floats:
    """The divergence between every pair of sets: entry [i, j] is D(sets[i] ‖ others[j]).

    No entry is negative. Without `others` the sets are compared with each other; the diagonal is
    then 0, and the matrix is exactly symmetric if the divergence is. Doubts are raised as `FdivWarning`.

    Args:
        sets: A sequence of samples, each of two or more rows, all with the same columns.
        others: A second such sequence.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        method: "nn-risk", "nn-bound" or "knn"; or `NNRisk`, `NNBound` or `KNN`, to set options.
        scale: "auto" whitens by the covariance within sets, fitted on `others` if given. None changes nothing.
        nan_policy: "raise", or "omit" to drop the rows that have missing values.
        n_jobs: Threads; -1 is every core.
    """
    matrix, warnings = divergence_matrix(sets, others, divergence, method, scale, nan_policy, n_jobs)
    emit(warnings)
    return matrix


def divergence_matrix(
    sets: Any,
    others: Any,
    divergence: str | Divergence,
    method: str | Method,
    scale: str | None,
    nan_policy: str,
    n_jobs: int | None,
) -> tuple[Floats, list[str]]:
    divergence = catalogue.get(divergence)
    chosen = methods.resolve(method, divergence)
    samples = as_sets(sets, "sets")
    count = len(samples)
    if others is not None:
        samples += as_sets(others, "others")
    values, dropped = matrices(samples, nan_policy)
    methods.check_sizes(chosen, samples, values)
    if len(dropped) > 3:
        rows = sum(len(sample.values) for sample in samples) - sum(map(len, values))
        dropped = [f"Dropped {rows:,} rows from {len(dropped):,} sets for missing values."]

    with single_threaded_blas():
        values = scale_sets(values[:count], values[count:] or None, scale)
        raw, warnings = chosen._matrix(values[:count], values[count:] or None, divergence, thread_count(n_jobs))
    if others is None:
        np.fill_diagonal(raw, 0.0)
    return divergence._report(raw), dropped + warnings
