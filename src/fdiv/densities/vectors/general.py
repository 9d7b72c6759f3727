"""The general path from vectors to a divergence: for any divergence and array library, and differentiable."""

import math
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Array, Namespace, surely
from fdiv._core.notices import InputError
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand
from fdiv.theory.renyi import Renyi

# While |log ∫ pᵃ q¹⁻ᵃ| is under this, a Rényi value is made from the alpha divergence. Both forms are accurate here.
_RENYI_NEAR = 0.5


def values(p: Array, q: Array, divergence: Divergence, given: str, tolerance: float, xp: Namespace) -> Array:
    """The divergence along the last axis. `tolerance` is how far from 1 probabilities may sum."""
    return total(ratio_of(p, q, given, tolerance, xp), divergence, xp)


def tempered(logits: Array, temperature: float) -> Array:
    if temperature == 1:
        return logits
    # A mask of the least float may become −inf, which means the same.
    with np.errstate(over="ignore") if isinstance(logits, np.ndarray) else nullcontext():
        return logits / temperature


def total(ratio: Ratio, divergence: Divergence, xp: Namespace) -> Array:
    if isinstance(divergence, Renyi):
        return _renyi(ratio, divergence, xp)
    return xp.sum(integrand(divergence._parts, ratio, xp), axis=-1)


def _renyi(ratio: Ratio, divergence: Renyi, xp: Namespace) -> Array:
    """Alpha's value is accurate while ∫ pᵃ q¹⁻ᵃ is near 1. Elsewhere it cancels or overflows, and logs do not."""
    a = divergence.order
    d = ratio.log_ratio
    logs = ratio.log_larger + xp.where(d > 0, (a - 1) * d, a * d)
    absent = ratio.has_zero
    disjoint = xp.all(absent, axis=-1)
    logs = xp.where(absent & ~disjoint[..., None], xp.full_like(logs, -math.inf), logs)
    top, rest = _log_sum(logs, xp)
    log_integral = (top + rest)[..., 0]

    infinite = xp.any(ratio.only_p, axis=-1) if a > 1 else disjoint
    near = (xp.abs(log_integral) < _RENYI_NEAR) & ~infinite
    near_rows = replace(
        ratio, log_ratio=xp.where(near[..., None], d, xp.zeros_like(d)), neither=ratio.neither | ~near[..., None]
    )
    from_alpha = divergence._transform(xp.sum(integrand(divergence._parts, near_rows, xp), axis=-1))
    finite = xp.where(near, from_alpha, log_integral / (a - 1))
    return xp.where(infinite, xp.full_like(finite, math.inf), finite)


def ratio_of(p: Array, q: Array, given: str, tolerance: float, xp: Namespace) -> Ratio:
    check(p, q, given, tolerance, xp)
    return _from_logits(p, q, xp) if given == "logits" else _from_masses(p, q, xp)


def check(p: Array, q: Array, given: str, tolerance: float, xp: Namespace) -> None:
    for name, array in (("p", p), ("q", q)):
        if surely(xp.any(xp.isnan(array) | (array == math.inf))):
            raise InputError(f"{name} holds NaN or infinity. An impossible outcome has probability 0, or logit -inf.")
        if given == "logits":
            if surely(xp.any(xp.all(array == -math.inf, axis=-1))):
                raise InputError(f"{name} has a row whose logits are all -inf, so no outcome is possible.")
        elif surely(xp.any(array < 0)):
            raise InputError(
                f"{name} has negative values. If they are logits or log-probabilities, pass given='logits'."
            )
        elif given == "probabilities":
            _check_sums(name, array, tolerance, xp)


def _check_sums(name: str, probabilities: Array, tolerance: float, xp: Namespace) -> None:
    sums = xp.reshape(xp.sum(probabilities, axis=-1), (-1,))
    if surely(xp.any(xp.abs(sums - 1) > tolerance)):
        worst = sums[xp.argmax(xp.abs(sums - 1))].item()
        counts = "If these are counts, use fdiv.from_counts. Otherwise check" if worst > 2 else "Check"
        raise InputError(
            f"{name} sums to {worst:.6g}, not 1, along the axis of outcomes. {counts} the axis, divide by the sum, "
            "or pass given='masses' to compare unnormalised masses. For samples, use fdiv.estimate."
        )


def _from_masses(p: Array, q: Array, xp: Namespace) -> Ratio:
    no_p, no_q = p == 0, q == 0
    # As in `Ratio.from_logs`, a zero takes the other's value.
    p = xp.where(no_p, xp.where(no_q, xp.ones_like(q), q), p)
    q = xp.where(no_q, p, q)
    # The difference of two logs loses the digits that tell close values apart.
    close = xp.abs(p - q) < q / 2
    nearby = xp.log1p(xp.where(close, p - q, xp.zeros_like(q)) / q)
    log_ratio = xp.where(close, nearby, xp.log(p) - xp.log(q))
    log_larger = xp.log(xp.where(log_ratio > 0, p, q))
    return Ratio(log_larger, log_ratio, only_p=no_q & ~no_p, only_q=no_p & ~no_q, neither=no_p & no_q)


def _from_logits(p: Array, q: Array, xp: Namespace) -> Ratio:
    top_p, rest_p = _log_sum(p, xp)
    top_q, rest_q = _log_sum(q, xp)
    log_p = p - top_p - rest_p
    log_q = q - top_q - rest_q
    ratio = Ratio.from_logs(log_p, log_q, xp)

    # Close logits subtract exactly, once any whole offset is off the larger ones. Log-probabilities would not.
    offset = xp.round(top_p - top_q)
    off_p = xp.where(xp.abs(top_p) > xp.abs(top_q), offset, xp.zeros_like(offset))
    onto_q = offset - off_p
    absent = ratio.has_zero
    zero = xp.zeros_like(p)
    difference = xp.where(absent, zero, p - off_p) - xp.where(absent, zero, q + onto_q)
    shift = (top_p - off_p) - (top_q + onto_q) + (rest_p - rest_q)
    log_ratio = xp.where(absent, zero, difference - shift)
    log_larger = xp.where(log_ratio > 0, log_p, log_q)
    return replace(ratio, log_ratio=log_ratio, log_larger=xp.where(absent, ratio.log_larger, log_larger))


def _log_sum(logs: Array, xp: Namespace) -> tuple[Array, Array]:
    """log Σ exp over the last axis, as the largest term and the rest."""
    top = xp.max(logs, axis=-1, keepdims=True)
    return top, xp.log(xp.sum(xp.exp(logs - top), axis=-1, keepdims=True))
