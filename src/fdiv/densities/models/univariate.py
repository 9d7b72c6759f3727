"""One view of SciPy's frozen and newer one-dimensional distributions."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError

# Where SciPy's density underflows inside its support, the other's must be under e to this power to be ignored.
NEGLIGIBLE_LOG = -60.0


class Univariate(NamedTuple):
    discrete: bool
    support: tuple[float, float]
    quantile: Callable[[Floats], Floats]
    scorer: Callable[[Floats], Floats]
    points: Floats | None  # the outcomes of a discrete one that lists them
    components: tuple[Callable[[Floats], Floats], ...]  # the quantiles of a mixture's parts, however narrow

    def log_density(self, x: Floats) -> Floats:
        # Far in the tails SciPy overflows on its way to a density of 0.
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            logs = np.asarray(self.scorer(x), dtype=float)
        return np.where(np.isfinite(logs), logs, -np.inf)


def log_densities(p: Univariate, q: Univariate, x: Floats) -> tuple[Floats, Floats]:
    """Both are 0 where one has underflowed and the other is negligible, so that this is not taken for a gap."""
    log_p, log_q = p.log_density(x), q.log_density(x)
    underflow = np.zeros(x.shape, bool)
    for (low, high), own, other in ((p.support, log_p, log_q), (q.support, log_q, log_p)):
        underflow |= (own == -np.inf) & (other < NEGLIGIBLE_LOG) & (x >= low) & (x <= high)
    return np.where(underflow, -np.inf, log_p), np.where(underflow, -np.inf, log_q)


def _laplace(centre: float, scale: float, x: Floats) -> Floats:
    """SciPy takes the log of this common density, and so loses its tails."""
    return -np.abs(x - centre) / scale - np.log(2 * scale)


def is_discrete(distribution: Any) -> bool:
    """The newer classes all have both `logpdf` and `logpmf`, so only their ancestry tells."""
    if hasattr(distribution, "icdf"):
        return any(kind.__name__ == "DiscreteDistribution" for kind in type(distribution).__mro__)
    return hasattr(getattr(distribution, "dist", distribution), "logpmf")


def is_periodic(distribution: Any) -> bool:
    return (
        getattr(getattr(distribution, "dist", None), "name", "") == "vonmises"
        or type(distribution).__name__ == "VonMises"
    )


def as_univariate(distribution: Any, name: str) -> Univariate:
    quantile = getattr(distribution, "ppf", None) or getattr(distribution, "icdf", None)
    if quantile is None or not callable(getattr(distribution, "support", None)):
        raise InputError(
            f"{name} is a {type(distribution).__name__}. Exact values need two arrays, two PyTorch distributions, "
            "or two Gaussians or one-dimensional distributions from SciPy. For other models use fdiv.monte_carlo, and "
            "for Gaussian mixtures also fdiv.mixture_bounds."
        )
    try:
        low, high = distribution.support()
    except TypeError:
        raise InputError(f"{name} is a family of distributions; call it with its parameters first.") from None
    if np.ndim(low) or np.ndim(quantile(0.5)):
        raise InputError(f"{name} has arrays of parameters; pass one distribution at a time.")
    if not low <= high:
        raise InputError(f"{name} has invalid parameters.")
    if is_periodic(distribution):
        raise InputError(
            f"{name} is periodic, and has no density on the line. Use stats.vonmises_line, or fdiv.monte_carlo."
        )
    discrete = is_discrete(distribution)
    listed = getattr(getattr(distribution, "dist", distribution), "xk", None)
    points = None if listed is None else listed + (low - listed[0])
    scorer = distribution.logpmf if discrete else distribution.logpdf
    if type(getattr(distribution, "dist", None)).__name__ == "laplace_gen":
        scorer = partial(_laplace, distribution.mean(), distribution.std() / np.sqrt(2))
    return Univariate(
        discrete,
        (float(low), float(high)),
        quantile,
        scorer,
        points,
        tuple(part.icdf for part in getattr(distribution, "components", ())),
    )
