"""Medians and spreads down the first axis, of values that may be missing or wild."""

import numpy as np

from fdiv._core.arrays import Floats

# Student's law with so many degrees of freedom scores a model, so that one odd period does not choose it.
_DEGREES = 5
# Four in five normal errors lie within so many deviations. A median would be 0 for a share that is mostly 0.
_SHARE, _NORMAL_QUANTILE = 0.8, 1.2816


def quantile(values: Floats, share: float) -> Floats:
    """NaN where there are none. NumPy's own takes a column at a time when there are gaps."""
    ordered = np.sort(values, axis=0)
    place = share * (np.count_nonzero(~np.isnan(values), axis=0) - 1).clip(min=0)
    low, high = (np.take_along_axis(ordered, each(place).astype(int)[None], 0)[0] for each in (np.floor, np.ceil))
    return low + (place % 1) * (high - low)


def median(values: Floats) -> Floats:
    return quantile(values, 0.5)


def spread(errors: Floats, least: Floats) -> Floats:
    return np.fmax(quantile(np.abs(errors), _SHARE) / _NORMAL_QUANTILE, least)


def deviance(errors: Floats, scale: Floats) -> Floats:
    """Minus twice the log-likelihood, but for a constant."""
    return (_DEGREES + 1) * np.nansum(np.log1p((errors / scale) ** 2 / _DEGREES), axis=0)
