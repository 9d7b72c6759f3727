"""Divergences between vectors of probabilities, logits or masses, in any array library."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Array, Namespace, as_arrays, surely
from fdiv._core.checks import check_choice
from fdiv._core.notices import InputError
from fdiv._runtime.threads import run, thread_count
from fdiv.densities.logit_kl import kl_of_logits
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand
from fdiv.theory.renyi import Renyi

# NumPy works through this many numbers at a time: few enough to stay in cache, and enough that threads
# seldom wait for the interpreter between passes.
_BLOCK = 2**18
_BLOCKS_A_JOB = 8


def aligned(p: Any, q: Any, given: str, axis: int) -> tuple[Namespace, Array, Array, float]:
    """Both as arrays of one shape with the outcomes last, and how far from 1 their sums may be."""
    check_choice("given", given, ("probabilities", "logits", "masses"))
    if all(type(each).__module__.startswith("pandas") for each in (p, q)) and p.ndim == q.ndim:
        # An outcome that only one of them lists is impossible under the other.
        p, q = p.align(q, axis=axis % p.ndim, fill_value=-math.inf if given == "logits" else 0)
    half = any("float16" in str(getattr(each, "dtype", "")) for each in (p, q))
    xp, (p, q) = as_arrays(p=p, q=q)
    mismatch = f"p has shape {tuple(p.shape)} and q has shape {tuple(q.shape)}"
    dimensions = max(p.ndim, q.ndim)
    if min(p.ndim, q.ndim) == 0 or not -dimensions <= axis < dimensions:
        raise InputError(f"{mismatch}, but each needs the outcomes along axis {axis}.")
    if (p.ndim == 1) != (q.ndim == 1):
        # A lone vector lies along the outcomes, wherever they are.
        p, q = (each if each.ndim == 1 else xp.moveaxis(each, axis, -1) for each in (p, q))
    else:
        p, q = (xp.moveaxis(xp.reshape(a, (1,) * (dimensions - a.ndim) + tuple(a.shape)), axis, -1) for a in (p, q))
    if p.shape[-1] != q.shape[-1] or p.shape[-1] == 0:
        raise InputError(f"{mismatch}, but they need the same outcomes, and at least one, along axis {axis}.")
    try:
        shape = np.broadcast_shapes(tuple(p.shape), tuple(q.shape))
    except ValueError:
        raise InputError(f"{mismatch}, and their batches do not broadcast.") from None
    return xp, xp.broadcast_to(p, shape), xp.broadcast_to(q, shape), 2e-2 if half else 1e-4


def between_vectors(p: Any, q: Any, divergence: Divergence, given: str, axis: int, n_jobs: int | None) -> Array:
    xp, p, q, slack = aligned(p, q, given, axis)
    if given == "masses" and isinstance(divergence, Renyi):
        raise InputError(f"{divergence.name} is defined for probabilities only. Normalise the masses first.")

    def general(some_p: Array, some_q: Array) -> Array:
        return total(ratio_of(some_p, some_q, given, slack, xp), divergence, xp)

    if xp is not np or p.size <= _BLOCK // 8:
        return general(p, q)[()]

    forward, backward = (given == "logits" and divergence == catalogue.get(name) for name in ("kl", "reverse-kl"))

    shape = p.shape[:-1]
    p, q = np.atleast_2d(p, q)
    batch, step = p.shape[:-1], max(1, _BLOCK // p.shape[-1])
    count = math.prod(batch)
    values = np.empty(count, p.dtype)

    def fill(first: int) -> None:
        scratch = np.empty((3, min(step, count), p.shape[-1]), p.dtype) if forward or backward else None
        for start in range(first, min(first + _BLOCKS_A_JOB * step, count), step):
            # Picking rows by index, not reshaping, spares a copy of a broadcast or transposed input.
            index = np.unravel_index(start if step == 1 else np.arange(start, min(start + step, count)), batch)
            some_p, some_q = np.atleast_2d(p[index], q[index])
            found = values[start : start + step]
            if scratch is None:
                found[:] = general(some_p, some_q)
                continue
            found[:] = kl_of_logits(some_p, some_q, scratch) if forward else kl_of_logits(some_q, some_p, scratch)
            if (hard := ~np.isfinite(found)).any():
                found[hard] = general(some_p[hard], some_q[hard])

    # However many cores there are, the threads' scratch stays small beside the input.
    threads = min(thread_count(n_jobs), max(2, p.size // (20 * _BLOCK)))
    run(fill, range(0, count, _BLOCKS_A_JOB * step), threads, "Summing")
    return values.reshape(shape)[()]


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
            raise InputError(
                f"{name} sums to {worst:.6g}, not 1, along the axis of outcomes. Check the axis, divide by the sum, "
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
