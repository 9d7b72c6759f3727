"""Reads histograms, as vectors or by the names of their categories."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, real_numbers, to_numpy
from fdiv._core.notices import InputError

# Float64 counts exactly up to here.
_MOST_DRAWS = 2.0**53
# A known law stands as so many draws, which have no noise to speak of.
_KNOWN_DRAWS = 2.0**50
# Probabilities that were rounded for a table sum to 1 within this.
_SUM_TOLERANCE = 0.01


def two_histograms(x: Any, y: Any) -> Floats:
    x, y = _aligned(x, y, "y")
    return _stacked(_whole_counts(x, "x"), _whole_counts(y, "y"))


def histogram_and_law(x: Any, probabilities: Any) -> Floats:
    x, law = _aligned(x, probabilities, "probabilities")
    if not (np.isfinite(law) & (law >= 0)).all():
        raise InputError("probabilities has one that is negative, infinite or missing.")
    total = law.sum(dtype=float)
    if abs(total - 1) > _SUM_TOLERANCE:
        raise InputError(
            f"probabilities sum to {total:.4g}, not 1. List every category, or divide by the sum. Counts go in y."
        )
    return _stacked(_whole_counts(x, "x"), law.astype(float) / total * _KNOWN_DRAWS)


def _stacked(x: Floats, y: Floats) -> Floats:
    """x above y, in an order that does not depend on the categories' own."""
    counts = np.array([x.ravel(), y.ravel()], dtype=float)
    counts = counts[:, counts.any(axis=0)]
    return counts[:, np.lexsort(counts)]


def _aligned(x: Any, y: Any, name: str) -> tuple[Floats, Floats]:
    """As vectors over the same categories. `name` is y's."""
    x, y = (each.iloc[:, 0] if hasattr(each, "iloc") and each.shape[1:] == (1,) else each for each in (x, y))
    named = [isinstance(each, Mapping) or (hasattr(each, "iloc") and each.ndim == 1) for each in (x, y)]
    if any(named):
        if not all(named):
            raise InputError(f"Only one of x and {name} names its categories. Pass two mappings, or two vectors.")
        x, y = _by_category(x), _by_category(y)
        mistyped = {str(key) for key in x.keys() - y.keys()} & {str(key) for key in y.keys() - x.keys()}
        if mistyped:
            raise InputError(f"x and {name} store the category {min(mistyped)[:40]!r} as different types. Convert one.")
        categories = x | y
        x = [x.get(key, 0) for key in categories]
        y = [y.get(key, 0) for key in categories]
    x, y = real_numbers("x", to_numpy(x)), real_numbers(name, to_numpy(y))
    if x.shape != y.shape or not x.ndim:
        raise InputError(
            f"x has shape {x.shape} and {name} has shape {y.shape}, but they need a count for each category."
        )
    return x, y


def _by_category(counts: Any) -> dict[Any, Any]:
    """NaN is not equal to itself, yet is one category."""
    found: dict[Any, Any] = {}
    for key, value in counts.items():
        key = math.nan if isinstance(key, float | np.floating) and math.isnan(key) else key
        found[key] = found[key] + value if key in found else value
    return found


def _whole_counts(counts: Floats, name: str) -> Floats:
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError(f"{name} has a count that is negative, infinite or missing.")
    if not np.allclose(counts, counts.round(), rtol=0, atol=1e-6):
        raise InputError(
            f"{name} must hold whole counts, which set the noise. Pass a known law as probabilities=. For two of "
            "them use fdiv.exact."
        )
    if not 0 < counts.sum(dtype=float) < _MOST_DRAWS:
        raise InputError(f"{name} must count at least one draw, and fewer than 2⁵³.")
    return counts.round()
