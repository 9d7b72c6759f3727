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
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi

# A closed form may round to a little below 0, but not by this much.
_MOST_NEGATIVE = -1e-3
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
    if not (value > _MOST_NEGATIVE).all():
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
        orders = part.alpha_orders()
        if not orders:
            raise NotImplementedError
        total = total + part.factor * sum(_alpha(p, q, a) for a in orders)
    return total


def _alpha(p: Any, q: Any, a: float) -> torch.Tensor:
    if a == 1:
        return _kl(p, q)
    if a == 0:
        return _kl(q, p)
    return _log_overlap(p, q, a).expm1() / (a * (a - 1))


def _coordinates(p: Any, q: Any) -> tuple[int, ...] | None:
    """The axes to sum over, if both are products of independent coordinates."""
    counts = {getattr(each, "reinterpreted_batch_ndims", 0) for each in (p, q)}
    if len(counts) > 1 or 0 in counts:
        return None
    return tuple(range(-counts.pop(), 0))


def _trials(p: Any, q: Any) -> tuple[Any, Any, Any] | None:
    """The number of trials and one trial of each, if both count the outcomes of equally many."""
    if type(p) is not type(q) or type(p) not in (families.Binomial, families.Multinomial):
        return None
    if not torch.as_tensor(p.total_count == q.total_count).all():
        return None
    if type(p) is families.Multinomial:
        return p.total_count, p._categorical, q._categorical
    return p.total_count, _one_trial(p), _one_trial(q)


def _one_trial(binomial: Any) -> Any:
    if has_given_probabilities(binomial):
        return families.Bernoulli(probs=binomial.probs)
    return families.Bernoulli(logits=binomial.logits)


def _kl(p: Any, q: Any) -> torch.Tensor:
    if axes := _coordinates(p, q):
        return _kl(p.base_dist, q.base_dist).sum(axes)
    if trials := _trials(p, q):
        count, trial_p, trial_q = trials
        return count * _kl(trial_p, trial_q)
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
        count, trial_p, trial_q = trials
        return count * _log_overlap(trial_p, trial_q, a)
    if _are_finite(p, q):
        return (a * (a - 1) * between_distributions(p, q, catalogue.alpha(a))).clamp_min(-1).log1p()
    if type(p) is type(q) and type(p) in (families.Normal, families.LogNormal):
        # Natural parameters would cancel where the means are far from 0.
        p, q = (families.MultivariateNormal(e.loc[..., None], scale_tril=e.scale[..., None, None]) for e in (p, q))
    p, q = _as_gaussians(p, q)
    if all(hasattr(each, "covariance_matrix") and hasattr(each, "loc") for each in (p, q)):
        return _gaussian_log_overlap(p, q, a)
    if type(p) is type(q) and type(p) in _DOMAINS:
        return _exponential_family_log_overlap(p, q, a)
    raise NotImplementedError


def _gaussian_log_overlap(p: Any, q: Any, a: float) -> torch.Tensor:
    blend = (1 - a) * p.covariance_matrix + a * q.covariance_matrix
    finite = torch.linalg.cholesky_ex(blend.detach()).info == 0
    factor = torch.linalg.cholesky(torch.where(finite[..., None, None], blend, q.covariance_matrix))
    shift = torch.linalg.solve_triangular(factor, (p.loc - q.loc)[..., None], upper=False)
    log_volumes = (1 - a) * _log_det(p.scale_tril) + a * _log_det(q.scale_tril) - _log_det(factor)
    return torch.where(finite, log_volumes - a * (1 - a) * shift.square().sum((-2, -1)) / 2, math.inf)


def _log_det(triangular: torch.Tensor) -> torch.Tensor:
    return triangular.diagonal(dim1=-2, dim2=-1).log().sum(-1)


def _exponential_family_log_overlap(p: Any, q: Any, a: float) -> torch.Tensor:
    """A(a·θ + (1−a)·θ′) − a·A(θ) − (1−a)·A(θ′), for natural parameters θ and θ′ and the log normaliser A."""
    of_p, of_q = p._natural_params, q._natural_params
    blend = [a * x + (1 - a) * y for x, y in zip(of_p, of_q, strict=True)]
    finite = _DOMAINS[type(p)](*blend)
    inside = finite[..., None] if p.event_shape else finite
    safe_blend = [torch.where(inside, blended, own) for blended, own in zip(blend, of_p, strict=True)]
    logs = p._log_normalizer(*safe_blend) - a * p._log_normalizer(*of_p) - (1 - a) * q._log_normalizer(*of_q)
    return torch.where(finite, logs, math.inf)
