"""Exact values between PyTorch distributions, as tensors with gradients."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import distributions as families

from fdiv._core.notices import InputError
from fdiv.densities.models.torch_parameters import converted, has_given_probabilities, safe_log
from fdiv.densities.vectors.dispatch import of_aligned
from fdiv.densities.vectors.inputs import aligned
from fdiv.theory import branches, catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi

_FINITE = families.Categorical, families.OneHotCategorical, families.Bernoulli
# Exponential families whose natural parameters PyTorch gives, and where each has a finite normaliser.
_DOMAINS: dict[type, Callable[..., Any]] = {
    families.Exponential: lambda rate: rate < 0,
    families.Gamma: lambda shape, rate: (shape > -1) & (rate < 0),
    families.Chi2: lambda shape, rate: (shape > -1) & (rate < 0),
    families.Beta: lambda a, b: (a > 0) & (b > 0),
    families.Dirichlet: lambda each: (each > 0).all(-1),
    families.Poisson: torch.isfinite,
}


def between_distributions(p: Any, q: Any, divergence: Divergence) -> torch.Tensor:
    if not all(isinstance(each, families.Distribution) for each in (p, q)):
        raise InputError("Only one of p and q is from PyTorch. Make both in one library, or use fdiv.monte_carlo.")
    if p.event_shape != q.event_shape:
        raise InputError(f"p has events of shape {tuple(p.event_shape)} but q of {tuple(q.event_shape)}.")
    if any(a != b and 1 not in (a, b) for a, b in zip(p.batch_shape[::-1], q.batch_shape[::-1], strict=False)):
        raise InputError(
            f"The batches of p, {tuple(p.batch_shape)}, and of q, {tuple(q.batch_shape)}, do not broadcast."
        )
    if _are_finite(p, q):
        xp, logits_p, logits_q, tolerance = aligned(_logits(p), _logits(q), "logits", axis=-1)
        return of_aligned(logits_p, logits_q, divergence, "logits", tolerance, xp, n_jobs=-1)

    dtypes = [torch.float32]

    def widened(tensor: torch.Tensor) -> torch.Tensor:
        """The closed forms are differences, which in float32 cancel to noise for close distributions."""
        dtypes.append(tensor.dtype)
        return tensor if tensor.is_mps else tensor.double()

    p, q = (converted(each, widened) for each in (p, q))
    try:
        value = _closed_form(p, q, divergence)
    except NotImplementedError:
        raise InputError(
            f"No closed form is known for {divergence.name} between PyTorch's {type(p).__name__} and "
            f"{type(q).__name__}. Use fdiv.monte_carlo."
        ) from None
    if not (value > -1e-3).all():
        raise InputError("p or q has a parameter that is NaN, or at the very edge of its range.")
    return value.clamp_min(0).to(torch.float64 if torch.float64 in dtypes else torch.float32)


def _are_finite(p: Any, q: Any) -> bool:
    return any(isinstance(p, family) and isinstance(q, family) for family in _FINITE)


def _logits(model: Any) -> torch.Tensor:
    model = getattr(model, "_categorical", model)
    if not isinstance(model, families.Bernoulli):
        return safe_log(model.probs) if has_given_probabilities(model) else model.logits
    if has_given_probabilities(model):
        return safe_log(torch.stack([1 - model.probs, model.probs], -1))
    return torch.nn.functional.logsigmoid(torch.stack([-model.logits, model.logits], -1))


def _closed_form(p: Any, q: Any, divergence: Divergence) -> torch.Tensor:
    if isinstance(divergence, Renyi):
        return _log_overlap(p, q, divergence.order) / (divergence.order - 1)
    total: Any = 0.0
    for part in divergence._parts:
        if isinstance(part.below, branches.Jeffreys):
            value = _kl(p, q) + _kl(q, p)
        elif not isinstance(part.below, branches.Alpha):
            raise NotImplementedError
        elif (a := part.below.a) in (0, 1):
            value = _kl(p, q) if a else _kl(q, p)
        else:
            value = _log_overlap(p, q, a).expm1() / (a * (a - 1))
        total = total + part.factor * value
    return total


def _coordinates(p: Any, q: Any) -> tuple[int, ...] | None:
    """The axes to sum over, if both are products of independent coordinates."""
    counts = {getattr(each, "reinterpreted_batch_ndims", 0) for each in (p, q)}
    return tuple(range(-counts.pop(), 0)) if len(counts) == 1 and 0 not in counts else None


def _trials(p: Any, q: Any) -> tuple[Any, Any, Any] | None:
    """The number of trials and one trial of each, if both count the outcomes of equally many."""
    if type(p) is not type(q) or type(p) not in (families.Binomial, families.Multinomial):
        return None
    if not torch.as_tensor(p.total_count == q.total_count).all():
        return None
    if type(p) is families.Multinomial:
        return p.total_count, p._categorical, q._categorical
    first, second = (
        families.Bernoulli(e.probs) if has_given_probabilities(e) else families.Bernoulli(logits=e.logits)
        for e in (p, q)
    )
    return p.total_count, first, second


def _kl(p: Any, q: Any) -> torch.Tensor:
    if axes := _coordinates(p, q):
        return _kl(p.base_dist, q.base_dist).sum(axes)
    if trials := _trials(p, q):
        return trials[0] * _kl(*trials[1:])
    if _are_finite(p, q):
        return between_distributions(p, q, catalogue.get("kl"))
    if {type(p), type(q)} == {families.Uniform, families.ContinuousBernoulli}:
        raise NotImplementedError  # PyTorch takes their common support for two different ones
    return families.kl_divergence(*_as_gaussians(p, q))


def _as_gaussians(p: Any, q: Any) -> tuple[Any, Any]:
    """A diagonal Gaussian beside a full one, as a full one."""

    def full(each: Any) -> Any:
        if (
            isinstance(each, families.Independent)
            and type(each.base_dist) is families.Normal
            and len(each.event_shape) == 1
        ):
            return families.MultivariateNormal(each.mean, scale_tril=each.stddev.diag_embed())
        return each

    return full(p), full(q)


def _log_overlap(p: Any, q: Any, a: float) -> torch.Tensor:
    """log ∫ pᵃ q¹⁻ᵃ."""
    if axes := _coordinates(p, q):
        return _log_overlap(p.base_dist, q.base_dist, a).sum(axes)
    if trials := _trials(p, q):
        return trials[0] * _log_overlap(*trials[1:], a)
    if _are_finite(p, q):
        return (a * (a - 1) * between_distributions(p, q, catalogue.alpha(a))).clamp_min(-1).log1p()
    if type(p) is type(q) and type(p) in (families.Normal, families.LogNormal):
        # Natural parameters would cancel where the means are far from 0.
        p, q = (families.MultivariateNormal(e.loc[..., None], scale_tril=e.scale[..., None, None]) for e in (p, q))
    p, q = _as_gaussians(p, q)
    if all(hasattr(each, "covariance_matrix") and hasattr(each, "loc") for each in (p, q)):
        blend = (1 - a) * p.covariance_matrix + a * q.covariance_matrix
        finite = torch.linalg.cholesky_ex(blend.detach()).info == 0
        factor = torch.linalg.cholesky(torch.where(finite[..., None, None], blend, q.covariance_matrix))
        shift = torch.linalg.solve_triangular(factor, (p.loc - q.loc)[..., None], upper=False)
        volumes = [each.diagonal(0, -2, -1).log().sum(-1) for each in (p.scale_tril, q.scale_tril, factor)]
        logs = (1 - a) * volumes[0] + a * volumes[1] - volumes[2] - a * (1 - a) * shift.square().sum((-2, -1)) / 2
        return torch.where(finite, logs, math.inf)
    if type(p) is not type(q) or type(p) not in _DOMAINS:
        raise NotImplementedError
    pairs = list(zip(p._natural_params, q._natural_params, strict=True))
    finite = _DOMAINS[type(p)](*(a * x + (1 - a) * y for x, y in pairs))
    inside = finite[..., None] if p.event_shape else finite
    blended = p._log_normalizer(*(torch.where(inside, a * x + (1 - a) * y, x) for x, y in pairs))
    logs = blended - a * p._log_normalizer(*p._natural_params) - (1 - a) * q._log_normalizer(*q._natural_params)
    return torch.where(finite, logs, math.inf)
