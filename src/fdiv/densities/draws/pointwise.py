"""Terms for training losses, with the gradient of the divergence that was asked for."""

import math
from typing import Any

import numpy as np
from array_api_compat import is_jax_array

from fdiv._core.arrays import Array, Namespace, as_arrays, is_tensor
from fdiv._core.notices import InputError
from fdiv.densities.draws.checks import check_are_logs, check_shapes, check_values, named_logs
from fdiv.densities.draws.terms import extended_terms, kl_direction
from fdiv.densities.masks import between_real_tokens, check_mask, is_one_longer
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

# From this log(q/p) on, KL's plain term loses under a bit to cancellation.
_FAR = 2
# Up to this log(p/r), the plain term's two exponentials are well within float32.
_LARGEST_LOG_WEIGHT = 40


def pointwise(
    log_p: Any,
    log_q: Any,
    divergence: str | Divergence = "kl",
    *,
    sampled_from: Any = "p",
    mask: Any = None,
    reparameterized: bool = False,
    max_log_ratio: float | None = None,
) -> Array:
    """Each draw's term q·f(p/q)/r, never negative, whose mean estimates D(P‖Q).

    The proposal r is held constant, so the mean's gradient estimates the gradient of D(P‖Q) in the
    parameters of both. Bare k3 has the same value, but the gradient of KL(Q‖P). For tokens, the terms
    leave out each one's effect on the contexts of later ones.

    Args:
        log_p, log_q: PyTorch, JAX or NumPy arrays of one shape. Half precision is widened to float32.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        sampled_from: "p", "q", or the draws' log-probabilities under their proposal, such as an older policy.
        mask: True or 1 for the draws to use. The others get a term and a gradient of 0, whatever they hold.
            For sequences it may be a tokenizer's attention mask, which is one longer.
        reparameterized: The draws are differentiable functions of the parameters, as from `rsample`.
            The gradient then passes through r too.
        max_log_ratio: Clamp log(q/p) to ± this. A clamped draw has no gradient. By default nothing is clamped.

    Returns:
        An array of the inputs' kind and shape.

    Examples:
        >>> import numpy as np, fdiv
        >>> fdiv.pointwise(np.array([-1.0, -1.0]), np.array([-1.0, -0.9])).round(6)
        array([0.      , 0.005171])

    References:
        Nielsen (2020).
    """
    divergence = catalogue.get(divergence)
    divergence._require_generator()
    named, proposal = named_logs(log_p, log_q, sampled_from)
    if max_log_ratio is not None and not max_log_ratio > 0:
        raise InputError(f"max_log_ratio must be positive, or None; got {max_log_ratio!r}.")
    xp, logs = as_arrays(**named)
    check_shapes(**dict(zip(named, logs, strict=True)))
    # Looking at values would make an accelerator wait at every step.
    on_host = str(getattr(logs[0], "device", "")).lower().startswith(("cpu", "tfrt_cpu"))

    if mask is not None:
        _, (_, mask) = as_arrays(log_p=logs[0], mask=mask)
        if on_host:
            check_mask(mask, xp)
        if mask.ndim > 1 and is_one_longer(mask, tuple(logs[0].shape)):
            mask = between_real_tokens(mask)
        check_shapes(log_p=logs[0], mask=mask)
        logs = [xp.where(mask != 0, each, xp.zeros_like(each)) for each in logs]
    log_p, log_q = logs[:2]
    log_r = logs["pqr".index(proposal)]
    if on_host:
        check_are_logs(log_p, log_q, xp)
        check_values(log_p, log_q, log_r, proposal, xp)

    if max_log_ratio is not None:
        log_p, log_q, log_r = _clamped(log_p, log_q, log_r, proposal, max_log_ratio, xp)
    if reparameterized:
        return extended_terms(divergence, log_p, log_q, log_r, xp)[()]
    log_r = _constant(log_r)
    direction = None if xp is np else kl_direction(divergence)
    if direction == "p":
        return _kl_terms(log_p, log_q, log_r, xp)[()]
    if direction == "q":
        return _kl_terms(log_q, log_p, log_r, xp)[()]
    return extended_terms(divergence, log_p, log_q, log_r, xp)[()]


def _clamped(
    log_p: Array, log_q: Array, log_r: Array, proposal: str, limit: float, xp: Namespace
) -> tuple[Array, Array, Array]:
    """A clamped draw is held constant. A clamp alone would leave its weight's gradient, of the wrong sign."""
    d = _constant(log_q - log_p)
    beyond = xp.abs(d) > limit
    d = xp.clip(d, -limit, limit)
    if proposal == "q":
        fixed_q = _constant(log_q)
        fixed_p = fixed_q - d
    else:
        fixed_p = _constant(log_p)
        fixed_q = fixed_p + d
    return xp.where(beyond, fixed_p, log_p), xp.where(beyond, fixed_q, log_q), xp.where(beyond, _constant(log_r), log_r)


def _kl_terms(log_p: Array, log_q: Array, log_r: Array, xp: Namespace) -> Array:
    """Where q ≫ p the general form has p's small gradient as a difference of large ones. This form keeps it apart."""
    far = (log_q > log_p + _FAR) & (log_p > -math.inf) & (log_p < log_r + _LARGEST_LOG_WEIGHT)
    zero = xp.zeros_like(log_p)
    far_p, far_q, far_r = (xp.where(far, each, zero) for each in (log_p, log_q, log_r))
    near_p, near_q, near_r = (xp.where(far, zero, each) for each in (log_p, log_q, log_r))
    far_terms = xp.exp(far_q - far_r) - xp.exp(far_p - far_r) * (1 + (far_q - far_p))
    near_terms = extended_terms(catalogue.get("kl"), near_p, near_q, near_r, xp)
    return xp.where(far, far_terms, near_terms)


def _constant(array: Array) -> Array:
    if is_tensor(array):
        return array.detach()
    if is_jax_array(array):
        from jax.lax import stop_gradient

        return stop_gradient(array)
    return array
