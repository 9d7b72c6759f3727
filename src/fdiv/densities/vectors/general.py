"""The plain path from vectors to a divergence: for any divergence and array library, and differentiable throughout."""

import math
from dataclasses import replace

from fdiv._core.arrays import Array, Namespace, surely
from fdiv._core.notices import InputError
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand
from fdiv.theory.renyi import Renyi


def total(ratio: Ratio, divergence: Divergence, xp: Namespace) -> Array:
    """The divergence, summed over the last axis."""
    if not isinstance(divergence, Renyi):
        return xp.sum(integrand(divergence._parts, ratio, xp), axis=-1)

    # Alpha's value is accurate while ∫ pᵃ q¹⁻ᵃ is near 1. Elsewhere it cancels or overflows, and logs do not.
    a, d = divergence.order, ratio.log_ratio
    logs = ratio.log_larger + xp.where(d > 0, (a - 1) * d, a * d)
    absent = ratio.only_p | ratio.only_q | ratio.neither
    disjoint = xp.all(absent, axis=-1)
    shift, log_sum = _log_sum(xp.where(absent & ~disjoint[..., None], xp.full_like(logs, -math.inf), logs), xp)
    log_integral = (shift + log_sum)[..., 0]
    infinite = xp.any(ratio.only_p, axis=-1) if a > 1 else disjoint
    near = (xp.abs(log_integral) < 0.5) & ~infinite
    masked = replace(
        ratio, log_ratio=xp.where(near[..., None], d, xp.zeros_like(d)), neither=ratio.neither | ~near[..., None]
    )
    close = divergence._transform(xp.sum(integrand(divergence._parts, masked, xp), axis=-1))
    return xp.where(infinite, xp.full_like(close, math.inf), xp.where(near, close, log_integral / (a - 1)))


def ratio_of(p: Array, q: Array, given: str, slack: float, xp: Namespace) -> Ratio:
    for name, values in (("p", p), ("q", q)):
        _check(name, values, given, slack, xp)
    return _from_logits(p, q, xp) if given == "logits" else _from_masses(p, q, xp)


def _check(name: str, values: Array, given: str, slack: float, xp: Namespace) -> None:
    if surely(xp.any(xp.isnan(values) | (values == math.inf))):
        raise InputError(f"{name} holds NaN or infinity. An impossible outcome has probability 0, or logit -inf.")
    if given == "logits":
        if surely(xp.any(xp.all(values == -math.inf, axis=-1))):
            raise InputError(f"{name} has a row whose logits are all -inf, so no outcome is possible.")
    elif surely(xp.any(values < 0)):
        raise InputError(f"{name} has negative values. If they are logits or log-probabilities, pass given='logits'.")
    elif given == "probabilities":
        sums = xp.reshape(xp.sum(values, axis=-1), (-1,))
        if surely(xp.any(xp.abs(sums - 1) > slack)):
            worst = sums[xp.argmax(xp.abs(sums - 1))].item()
            counts = "If these are counts, use fdiv.from_counts. Otherwise check" if worst > 2 else "Check"
            raise InputError(
                f"{name} sums to {worst:.6g}, not 1, along the axis of outcomes. {counts} the axis, divide by the sum, "
                "or pass given='masses' to compare unnormalised masses. For samples, use fdiv.estimate."
            )


def _from_masses(p: Array, q: Array, xp: Namespace) -> Ratio:
    no_p, no_q = p == 0, q == 0
    p = xp.where(no_p, xp.where(no_q, xp.ones_like(q), q), p)
    q = xp.where(no_q, p, q)
    # The difference of two logs loses the digits that tell close values apart.
    close = xp.abs(p - q) < q / 2
    nearby = xp.log1p(xp.where(close, p - q, xp.zeros_like(q)) / q)
    log_ratio = xp.where(close, nearby, xp.log(p) - xp.log(q))
    return Ratio(xp.log(xp.where(log_ratio > 0, p, q)), log_ratio, no_q & ~no_p, no_p & ~no_q, no_p & no_q)


def _from_logits(p: Array, q: Array, xp: Namespace) -> Ratio:
    (top_p, rest_p), (top_q, rest_q) = _log_sum(p, xp), _log_sum(q, xp)
    ratio = Ratio.from_logs(p - top_p - rest_p, q - top_q - rest_q, xp)
    # Close logits subtract exactly, once any whole offset is off the larger ones. Log-probabilities would not.
    absent, zero = ratio.only_p | ratio.only_q | ratio.neither, xp.zeros_like(p)
    offset = xp.round(top_p - top_q)
    off_p = xp.where(xp.abs(top_p) > xp.abs(top_q), offset, xp.zeros_like(offset))
    difference = xp.where(absent, zero, p - off_p) - xp.where(absent, zero, q + (offset - off_p))
    remainder = (top_p - off_p) - (top_q + (offset - off_p)) + (rest_p - rest_q)
    log_ratio = xp.where(absent, zero, difference - remainder)
    log_larger = xp.where(log_ratio > 0, p - top_p - rest_p, q - top_q - rest_q)
    return replace(ratio, log_ratio=log_ratio, log_larger=xp.where(absent, ratio.log_larger, log_larger))


def _log_sum(logs: Array, xp: Namespace) -> tuple[Array, Array]:
    """log Σ exp over the last axis, as the largest term and the rest."""
    top = xp.max(logs, axis=-1, keepdims=True)
    return top, xp.log(xp.sum(xp.exp(logs - top), axis=-1, keepdims=True))
