"""Extrapolates a series from its last terms, or finds that it diverges."""

import math

import numpy as np

from fdiv._core.arrays import Floats

# So many last terms give a two-term recurrence and, from one step earlier, its error.
TAIL_TERMS = 5
# Terms that fall by less than this share, and whose fall gains less than this, are taken not to fall.
_LEAST_FALL = 1e-4
_LEAST_GAIN = 1e-5
# Under this relative determinant the terms are one geometric series, and a second would be fitted to rounding.
_DEGENERATE = 1e-7
# Two fits give only the order of the error.
_SAFETY_FACTOR = 10


def remainder(last: Floats) -> tuple[float, float]:
    """The sum of the terms that follow these, and the error in that.

    Next to a singular density the terms are a geometric series times a logarithm, or a sum of two such series.
    A two-term recurrence holds both.
    """
    if last[-1] < 1e-300:
        return 0.0, 0.0
    if math.isinf(last.sum()) or _does_not_fall(last):
        return math.inf, 0.0
    rest = _continued(last)
    if len(last) < TAIL_TERMS or not rest < math.inf:
        return rest, 0.0
    from_earlier = _continued(last[:-1]) - last[-1]
    return rest, _SAFETY_FACTOR * abs(from_earlier - rest)


def _does_not_fall(last: Floats) -> bool:
    if last[-1] < (1 - _LEAST_FALL) * last[-2]:
        return False
    return len(last) < TAIL_TERMS or last[-1] / last[-2] >= last[-2] / last[-3] - _LEAST_GAIN


def _continued(terms: Floats) -> float:
    a, b, c, d = np.r_[0.0, 0.0, terms / terms[-1]][-4:]
    determinant = b * b - a * c
    if a and abs(determinant) > _DEGENERATE * b * b:
        # Each term is u times the one before, plus v times the one before that.
        u = (b * c - a * d) / determinant
        v = (b * d - c * c) / determinant
        if np.abs(np.roots([1, -u, -v])).max() < 1:
            return float(terms[-1] * ((u + v) * d + v * c) / (1 - u - v))
    # A geometric series of ratio 1/c.
    return float(terms[-1] / (c - 1)) if c > 1 else math.inf
