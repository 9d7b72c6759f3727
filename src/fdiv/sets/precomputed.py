"""Checks a matrix that the user says holds distances."""

from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, as_arrays
from fdiv._core.notices import InputError

# Entries within this share of the largest are 0, but for float32 rounding.
_ROUNDING = 1e-6


def checked_distances(data: Any, fitted: int | None = None) -> Floats:
    """A square matrix, or one with a column for each of the `fitted` sets."""
    _, (matrix,) = as_arrays(X=data)
    matrix = np.array(matrix, dtype=float)
    if matrix.ndim != 2 or matrix.shape[1] != (fitted or len(matrix)):
        wanted = f"have a column for each of the {fitted:,} fitted sets" if fitted else "be a square matrix"
        raise InputError(f"With divergence='precomputed', X must {wanted}; got shape {matrix.shape}.")
    if np.isnan(matrix).any():
        raise InputError(f"X has a missing value (NaN) at {tuple(np.argwhere(np.isnan(matrix))[0].tolist())}.")
    rounding = _ROUNDING * np.abs(matrix[np.isfinite(matrix)]).max(initial=0.0)
    if not fitted and (np.abs(matrix.diagonal()) > rounding).any():
        raise InputError(
            "X must hold distances, but its diagonal is not 0. If it is an affinity or a similarity, "
            "convert it first, for example with np.sqrt(-np.log(X))."
        )
    if (matrix < -rounding).any():
        raise InputError(f"X must hold distances, but it has negative entries, down to {matrix.min():.3g}.")
    if not fitted:
        np.fill_diagonal(matrix, 0.0)
    return matrix.clip(min=0.0)
