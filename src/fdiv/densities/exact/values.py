"""The front door for exact values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fdiv._core.arrays import Array, to_numpy
from fdiv._core.notices import InputError
from fdiv.densities.exact import gaussians, lattices, quadrature
from fdiv.densities.models.adapters import is_from_torch
from fdiv.densities.models.univariate import Univariate, as_univariate
from fdiv.densities.vectors import general
from fdiv.densities.vectors.dispatch import between_vectors
from fdiv.densities.vectors.inputs import aligned, check_temperature
from fdiv.theory import branches, catalogue
from fdiv.theory import loss as losses
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss
from fdiv.theory.numerical.from_weight import tangent_part
from fdiv.theory.parts import Part, Ratio
from fdiv.theory.renyi import Renyi
from fdiv.theory.risk_curve import RiskCurve
from fdiv.theory.weights import log_odds, prior_of

# Past this share of alpha's maximum, a Rényi value rests on an overlap that the integral has cancelled away.
_NEAR_CEILING = 0.999
# An outcome of a smaller log mass cannot move a risk in float64.
_NEGLIGIBLE_LOG_MASS = -50


def exact(
    p: Any,
    q: Any,
    divergence: str | Divergence = "kl",
    *,
    given: str = "probabilities",
    axis: int = -1,
    mask: Any = None,
    temperature: float = 1.0,
    n_jobs: int | None = -1,
) -> Array:
    """D(P‖Q) = ∫ q f(p/q), never negative and never NaN.

    Args:
        p, q: Two arrays, whose batches broadcast; or two of SciPy's Gaussians; or any two of its
            one-dimensional distributions; or two PyTorch distributions, or batches of them, with a closed form.
            What is from PyTorch or JAX stays on its device, and has gradients.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        given: What arrays hold: "probabilities", "logits" (log-probabilities too), or unnormalised "masses".
        axis: The arrays' axis of outcomes.
        mask: True or 1 for the positions to use, such as a tokenizer's attention mask. The others get a value and a
            gradient of 0, whatever they hold, so the mean is `values.sum() / mask.sum()`. If the mask is one longer
            than the positions, a position is used where both its token and the next are real.
        temperature: Both sides' logits are divided by this.
        n_jobs: Threads for large arrays on the CPU; -1 is every core.

    Returns:
        For arrays, one of the same kind without `axis`, in at least float32. For SciPy's distributions, a
        float. For PyTorch's, a tensor in the shape of their batch.

    Examples:
        >>> import fdiv
        >>> round(float(fdiv.exact([0.25, 0.75], [0.5, 0.5])), 6)
        0.130812

    References:
        Nielsen (2020), on the extended divergences, whose terms are never negative.
    """
    divergence = catalogue.get(divergence)
    check_temperature(temperature)
    if not _are_distributions(p, q):
        return between_vectors(p, q, divergence, given, axis, mask, float(temperature), n_jobs)
    if mask is not None or temperature != 1:
        raise InputError("mask and temperature are for arrays, not distributions.")
    if any(is_from_torch(each) for each in (p, q)):
        from fdiv.densities.exact.torch_forms import between_distributions

        return between_distributions(p, q, divergence)

    moments = gaussians.moments_of_both(p, q)
    pair = gaussians.GaussianPair.of(*moments) if moments else None
    value = pair.closed_form(divergence) if pair else None
    if value is not None:
        return value
    first, second = _on_a_line(p, q, divergence.name)
    if first.discrete != second.discrete:
        return divergence.maximum
    integral = lattices.total if first.discrete else quadrature.integral
    value = min(integral(first, second, divergence._parts), divergence._ceiling)
    if isinstance(divergence, Renyi) and value > _NEAR_CEILING * divergence._ceiling:
        return float(general.total(_discretised(first, second), divergence, np))
    return float(divergence._transform(value))


def upper_bound(
    p: Any, q: Any, divergence: str | Divergence = "kl", *, given: str = "probabilities", axis: int = -1
) -> Array:
    """Nielsen's bound D(P‖Q) ≤ ∫ (p − q) f′(p/q), for the inputs that `exact` takes.

    For `kl` it is `jeffreys`. The dual gives a second bound on the same value, `upper_bound(q, p, d.dual())`,
    which for `kl` is `chi2`.

    Examples:
        >>> import fdiv
        >>> round(float(fdiv.upper_bound([0.25, 0.75], [0.5, 0.5])), 6)
        0.274653

    References:
        Nielsen (2020).
    """
    divergence = catalogue.get(divergence)
    divergence._require_generator()
    parts: list[Part] = []
    for part in divergence._parts:
        if isinstance(part.below, branches.Alpha) and 0 <= part.below.a <= 2:
            # The bound on alpha(a) is a·alpha(a) + (2 − a)·alpha(a − 1).
            a = part.below.a
            for share, order in ((a, a), (2 - a, a - 1)):
                if share:
                    parts.append(catalogue.alpha(order)._parts[0].times(part.factor * share))
        else:
            parts.append(tangent_part(part.gamma).times(part.factor))
    bound = replace(divergence, name=f"the upper bound on {divergence.name}", _parts=tuple(parts))
    return exact(p, q, bound, given=given, axis=axis)


@dataclass(frozen=True, eq=False, repr=False)
class _ExactCurve(RiskCurve):
    _pair: tuple[Any, Any]
    _given: str

    def divergence(self, divergence: str | Divergence = "kl") -> float:
        """The exact value, whatever the curve's loss."""
        return float(exact(*self._pair, divergence, given=self._given))


def exact_risk_curve(
    p: Any, q: Any, loss: str | Loss = "square", *, priors: ArrayLike | None = None, given: str = "probabilities"
) -> RiskCurve:
    """The Bayes risk of telling P from Q at each prior probability of P.

    The curve's `baseline` is the prior risk, so `baseline - risk` is the statistical information.
    Under the square loss, twice the risk is what `risk_curve` estimates from samples.

    Args:
        p, q, given: As for `exact`, but one pair, not a batch.
        loss: A name from `fdiv.losses.names()`, or a `Loss`.
        priors: Where to evaluate it. The default is 0.001, 0.002, …, 0.999.

    Examples:
        >>> import fdiv
        >>> fdiv.exact_risk_curve([0.9, 0.1], [0.1, 0.9], "zero-one", priors=[0.25, 0.5, 0.75]).risk.round(6)
        array([0.1, 0.1, 0.1])

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), section 2.
    """
    loss = losses.get(loss)
    grid = np.arange(1, 1000) / 1000 if priors is None else np.atleast_1d(np.asarray(priors, dtype=float))
    if grid.ndim != 1 or not grid.size or not ((grid > 0) & (grid < 1)).all():
        raise InputError("priors must be one or more numbers strictly between 0 and 1.")
    if _are_distributions(p, q):
        ratio = _discretised(*_on_a_line(p, q, "the risk curve"))
    else:
        _, p, q, tolerance = aligned(to_numpy(p), to_numpy(q), given, -1)
        if p.ndim != 1 or given == "masses":
            raise InputError("A risk curve takes one vector of probabilities or logits for each of p and q.")
        ratio = general.ratio_of(p.astype(float), q.astype(float), given, tolerance, np)

    kept = ~ratio.neither & (ratio.log_larger > _NEGLIGIBLE_LOG_MASS)
    d = np.select([ratio.only_p, ratio.only_q], [np.inf, -np.inf], ratio.log_ratio)[kept]
    mass_p, mass_q = (np.exp(ratio.log_larger[kept] + np.minimum(side, 0)) for side in (d, -d))
    risk = []
    for prior in grid:
        posterior = prior_of(log_odds(prior) + d)
        risk.append((prior * mass_p + (1 - prior) * mass_q) @ loss.bayes_risk(posterior))
    return _ExactCurve(grid, np.array(risk), loss.bayes_risk(grid), (p, q), given)


def _are_distributions(p: Any, q: Any) -> bool:
    scorers = ("logpdf", "logpmf", "log_prob", "score_samples", "log_density")
    first, second = (any(hasattr(type(each), scorer) for scorer in scorers) for each in (p, q))
    if first != second:
        raise InputError("One of p and q is a distribution and the other an array; they must be of the same kind.")
    return first


def _on_a_line(p: Any, q: Any, wanted: str) -> tuple[Univariate, Univariate]:
    """Two one-dimensional distributions with the same divergences."""
    from scipy.stats import bernoulli, norm

    moments = gaussians.moments_of_both(p, q)
    if moments:
        pair = gaussians.GaussianPair.of(*moments)
        # Any two distributions with no common support are alike to an f-divergence.
        reduced = (bernoulli(0.5), norm()) if pair is None else pair.on_a_line()
        if reduced is None:
            raise InputError(
                f"Between Gaussians with different covariances, {wanted} has no closed form. The alpha family does, "
                "with kl, jeffreys, chi2, squared-hellinger and Rényi; for the rest use fdiv.monte_carlo."
            )
        p, q = reduced
    return as_univariate(p, "p"), as_univariate(q, "q")


def _discretised(p: Univariate, q: Univariate) -> Ratio:
    """Two vectors of masses that stand in for these."""
    if p.discrete != q.discrete:
        log_p, log_q = np.array([0.0, -np.inf]), np.array([-np.inf, 0.0])
    elif p.discrete:
        log_p, log_q = lattices.log_masses(p, q)
    else:
        log_p, log_q = quadrature.log_masses(p, q)
    return Ratio.from_logs(log_p, log_q, np)
