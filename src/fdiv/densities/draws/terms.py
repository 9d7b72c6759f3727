"""The terms of a Monte Carlo estimate: q·f(p/q)/r for draws from a proposal r.

Nielsen (2020), Non-negative Monte Carlo estimation of f-divergences.

Where q is far above p, an extended term is about f(0)·q/r, so the draws must reach all of Q. An anchored term is that
less f(0)·(q − p)/r, whose mean is 0. It vanishes where p does, so the draws need reach only P. For KL it is k1.
"""

import math
from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Array, Floats, Namespace
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand, limits

# The estimator whose draws need reach only P, and only Q.
ANCHORED = {"p": "anchored-p", "q": "anchored-q"}
# An anchored term is the difference of two that grow with q/p. Past this log ratio it would be all rounding, and under
# one part in 10¹⁰ of P lies there.
_LARGEST_ANCHORED = 25.0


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
    if estimator in ANCHORED.values():
        return estimator[-1]
    direction = kl_direction(divergence)
    return "pq" if direction is None or estimator == "extended" else direction


def anchored_on(anchor: str, divergence: Divergence) -> str | None:
    """The estimator whose draws need reach only "p", or only "q". None if the other's stray mass costs 0 or inf."""
    if kl_direction(divergence) == anchor:
        return "naive"
    return ANCHORED[anchor] if 0 < _cost_outside(anchor, divergence) < math.inf else None


def _cost_outside(anchor: str, divergence: Divergence) -> float:
    """Of a unit of the other distribution's mass, where the anchor has none."""
    return limits(divergence._parts)["pq".index(anchor)]


def _anchored_terms(anchor: str, divergence: Divergence, log_p: Floats, log_q: Floats, log_r: Floats) -> Floats:
    own, other = (log_p, log_q) if anchor == "p" else (log_q, log_p)
    other = np.minimum(other, own + _LARGEST_ANCHORED)
    log_p, log_q = (own, other) if anchor == "p" else (other, own)
    excess = np.exp(other - log_r) - np.exp(own - log_r)
    return extended_terms(divergence, log_p, log_q, log_r, np) - _cost_outside(anchor, divergence) * excess


def terms(estimator: str, divergence: Divergence, log_p: Floats, log_q: Floats, log_r: Floats) -> Floats:
    """The terms of the "extended" or "naive" estimator, of k2, or of one that is anchored."""
    direction = kl_direction(divergence)
    with np.errstate(over="ignore", invalid="ignore"):
        if estimator in ANCHORED.values():
            return _anchored_terms(estimator[-1], divergence, log_p, log_q, log_r)
        if estimator == "extended" or direction is None:
            values = extended_terms(divergence, log_p, log_q, log_r, np)
            if estimator == "naive" and divergence._slope:
                values = values + divergence._slope * (np.exp(log_p - log_r) - np.exp(log_q - log_r))
            return values
        first, second = (log_p, log_q) if direction == "p" else (log_q, log_p)
        log_ratio = np.where(first == -np.inf, 0.0, first - second)
        unweighted = log_ratio if estimator == "naive" else log_ratio**2 / 2
        return np.where(np.isinf(log_ratio), log_ratio, np.exp(first - log_r) * unweighted)
