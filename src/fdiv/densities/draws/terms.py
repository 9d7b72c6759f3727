"""The terms of a Monte Carlo estimate: q·f(p/q)/r for draws from a proposal r.

Nielsen (2020), Non-negative Monte Carlo estimation of f-divergences.
"""

from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Array, Floats, Namespace
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand


def extended_terms(divergence: Divergence, log_p: Array, log_q: Array, log_r: Array, xp: Namespace) -> Array:
    """Nielsen's terms, which are never negative. log r must be finite."""
    ratio = Ratio.from_logs(log_p, log_q, xp)
    log_weight = xp.where(ratio.neither, xp.zeros_like(log_r), ratio.log_larger - log_r)
    return integrand(divergence._parts, replace(ratio, log_larger=log_weight), xp)


def kl_direction(divergence: Divergence) -> str | None:
    """The distribution that comes first, if the divergence is a KL."""
    return {catalogue.get("kl"): "p", catalogue.get("reverse-kl"): "q"}.get(divergence)


def needed_ratios(estimator: str, divergence: Divergence) -> str:
    """The distributions, "p", "q" or both, that the draws must cover. k1 and k2 integrate over the first alone."""
    direction = kl_direction(divergence)
    return "pq" if direction is None or estimator == "extended" else direction


def terms(estimator: str, divergence: Divergence, log_p: Floats, log_q: Floats, log_r: Floats) -> Floats:
    """The terms of the "extended" or "naive" estimator, or of k2."""
    direction = kl_direction(divergence)
    with np.errstate(over="ignore", invalid="ignore"):
        if estimator == "extended" or direction is None:
            values = extended_terms(divergence, log_p, log_q, log_r, np)
            if estimator == "naive" and divergence._slope:
                values = values + divergence._slope * (np.exp(log_p - log_r) - np.exp(log_q - log_r))
            return values
        first, second = (log_p, log_q) if direction == "p" else (log_q, log_p)
        log_ratio = np.where(first == -np.inf, 0.0, first - second)
        unweighted = log_ratio if estimator == "naive" else log_ratio**2 / 2
        return np.where(np.isinf(log_ratio), log_ratio, np.exp(first - log_r) * unweighted)
