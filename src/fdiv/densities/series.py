"""eᵈ − 1 − d in place, for the NumPy fast paths. `expm1` cancels for small d, and is slow."""

import math

import numpy as np

from fdiv._core.arrays import Floats

_SERIES_REACH = 1.0


def excess(d: Floats, out: Floats) -> Floats:
    """Never negative, and accurate to a few roundings. Both arrays are contiguous; overflow gives infinity."""
    largest = max(float(d.max()), -float(d.min()))
    reach, eps = largest if largest < _SERIES_REACH else _SERIES_REACH, float(np.finfo(d.dtype).eps)
    degree = next(k for k in range(3, 30) if reach ** (k - 1) / math.factorial(k + 1) < 2 * eps)
    far = None if largest <= reach else np.flatnonzero(np.abs(d, out=out) > reach)

    np.multiply(d, 1 / math.factorial(degree), out=out)
    for k in range(degree - 1, 1, -1):
        out += 1 / math.factorial(k)
        out *= d
    out *= d
    if far is not None:
        distant = d.reshape(-1)[far]
        out.reshape(-1)[far] = np.exp(distant) - 1 - distant
    return out
