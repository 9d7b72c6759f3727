"""Self-normalised importance sampling, for densities that lack their constants (Owen, 2013, section 9.2)."""

import math
from collections.abc import Callable

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError

# The step in log p of a central difference.
_STEP = 1e-4


def log_mass(log_weights: Floats, name: str) -> float:
    """Of a density, from its log ratio to the proposal at each draw."""
    from scipy.special import logsumexp

    found = float(logsumexp(log_weights)) - math.log(len(log_weights))
    if found == -math.inf:
        raise InputError(f"Every draw is impossible under {name}, so its constant cannot be found. Draw more widely.")
    return found


def mass_slopes(mean_at: Callable[[float], float]) -> tuple[float, float]:
    """How the value moves with P's mass and with Q's, from the mean of the terms when log p is raised by a step.

    The masses are noisy too. Less these slopes times p/r − 1 and q/r − 1, the terms give the delta method's error.
    """
    mean = mean_at(0.0)
    if not np.isfinite(mean):
        return 0.0, 0.0
    slope_p = (mean_at(_STEP) - mean_at(-_STEP)) / (2 * _STEP)
    # Scaling both masses by one factor scales the value by it.
    return slope_p, mean - slope_p
