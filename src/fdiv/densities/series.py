"""eᵈ − 1 − d, the term of KL, worked out in place. `expm1(d) − d` cancels for small d, and is slow."""

import math

import numpy as np

from fdiv._core.arrays import Array, Floats, Namespace

# From |d| = 1 on, the direct formula loses at most two bits.
_DIRECT_FROM = 1.0


def taylor_series(d: Array, radius: float, out: Array, xp: Namespace) -> Array:
    """With just enough terms to be accurate to a few roundings where |d| ≤ `radius`. For NumPy or PyTorch."""
    eps = float(xp.finfo(d.dtype).eps)
    degree = 3
    # The first term left out, over d².
    while radius ** (degree - 1) / math.factorial(degree + 1) >= 2 * eps:
        degree += 1
    xp.multiply(d, 1 / math.factorial(degree), out=out)
    for power in range(degree - 1, 1, -1):
        out += 1 / math.factorial(power)
        out *= d
    out *= d
    return out


def exp_remainder(d: Floats, out: Floats) -> Floats:
    """Never negative, and accurate to a few roundings. Both arrays are contiguous; overflow gives infinity."""
    largest = max(float(d.max()), -float(d.min()))
    if largest <= _DIRECT_FROM:
        return taylor_series(d, largest, out, np)
    far = np.flatnonzero(np.abs(d, out=out) > _DIRECT_FROM)
    taylor_series(d, _DIRECT_FROM, out, np)
    distant = d.reshape(-1)[far]
    out.reshape(-1)[far] = np.exp(distant) - 1 - distant
    return out
