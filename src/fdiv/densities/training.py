"""Terms for training losses, with the gradient of the divergence that was asked for."""

from typing import Any

from array_api_compat import is_jax_array, is_torch_array

from fdiv._arrays import Array, as_arrays
from fdiv._inputs import check_choice
from fdiv.densities.log_prob_checks import check_are_logs, check_mask, check_shapes, check_values
from fdiv.densities.terms import extended_terms
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence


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
        reparameterized: The draws are differentiable functions of the parameters, as from `rsample`.
            The gradient then passes through r too.
        max_log_ratio: Clamp log(q/p) to ± this. It biases the value, and by default nothing is clamped.

    Returns:
        An array of the inputs' kind and shape.
    """
    divergence = catalogue.get(divergence)
    divergence._require_generator()
    named = {"log_p": log_p, "log_q": log_q}
    if isinstance(sampled_from, str):
        check_choice("sampled_from", sampled_from, ("p", "q"))
    else:
        named["sampled_from"], sampled_from = sampled_from, "r"
    if max_log_ratio is not None and not max_log_ratio > 0:
        raise ValueError(f"max_log_ratio must be positive, or None; got {max_log_ratio!r}.")
    xp, logs = as_arrays(**named)
    check_shapes(**dict(zip(named, logs, strict=True)))
    # Looking at values would make an accelerator wait at every step.
    on_host = str(getattr(logs[0], "device", "")).lower().startswith(("cpu", "tfrt_cpu"))

    if mask is not None:
        _, (_, mask) = as_arrays(log_p=logs[0], mask=mask)
        check_shapes(log_p=logs[0], mask=mask)
        if on_host:
            check_mask(mask, xp)
        logs = [xp.where(mask != 0, each, xp.zeros_like(each)) for each in logs]
    log_p, log_q, log_r = logs[0], logs[1], logs["pqr".index(sampled_from)]
    if on_host:
        check_are_logs(log_p, log_q, xp)
        check_values(log_p, log_q, log_r, sampled_from, xp)

    if max_log_ratio is not None:
        if sampled_from == "q":
            log_p = xp.clip(log_p - log_q, -max_log_ratio, max_log_ratio) + log_q
        else:
            log_q = xp.clip(log_q - log_p, -max_log_ratio, max_log_ratio) + log_p
    return extended_terms(divergence, log_p, log_q, log_r if reparameterized else _constant(log_r), xp)[()]


def _constant(array: Array) -> Array:
    if is_jax_array(array):
        from jax.lax import stop_gradient

        return stop_gradient(array)
    return array.detach() if is_torch_array(array) else array
