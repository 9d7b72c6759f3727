"""The `Divergence` value and its algebra."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from fdiv._core.arrays import Array, Floats, as_arrays
from fdiv._core.checks import check_priors
from fdiv._core.notices import InputError
from fdiv.theory.numerical.from_generator import part_from_generator
from fdiv.theory.numerical.from_weight import part_from_weight, user_weight
from fdiv.theory.parts import Part, Ratio, integrand, limits
from fdiv.theory.weights import Weight, combined, restricted

if TYPE_CHECKING:
    from fdiv.theory.loss import Loss


@dataclass(frozen=True, repr=False)
class Divergence:
    """An f-divergence, D(P‖Q) = ∫ q f(p/q).

    Get one from `fdiv.divergences`, `from_generator` or `from_weight`. Divergences are frozen,
    and can be added and multiplied by positive numbers.

    Examples:
        >>> import fdiv
        >>> chi2 = fdiv.Divergence.from_generator(lambda t: (t - 1) ** 2)
        >>> round(float(fdiv.exact([0.75, 0.25], [0.5, 0.5], chi2)), 6)
        0.25

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), sections 2 and 3. Nielsen (2020).
    """

    name: str = field(compare=False)
    _parts: tuple[Part, ...]
    _slope: float = 0.0  # f′(1) of the generator as it is usually written
    _in_nats: bool = field(default=False, compare=False)

    @classmethod
    def from_generator(cls, f: Callable[[Floats], Floats], name: str = "custom") -> "Divergence":
        """The divergence of a convex function with f(1) = 0. Anything else is refused.

        f takes NumPy arrays or single numbers. It is tabulated once, so the result also serves PyTorch and JAX.
        """
        part, slope = part_from_generator(f)
        return Divergence(name, (part,), slope)

    @classmethod
    def from_weight(
        cls,
        density: Callable[[Floats], Floats] | None = None,
        masses: Mapping[float, float] | None = None,
        *,
        priors: tuple[float, float] = (0, 1),
        name: str = "custom",
    ) -> "Divergence":
        """The divergence ∫ ΔL₀₁(λ) γ(dλ), for a weight γ made of a density and point masses {prior: mass}."""
        return Divergence(name, (part_from_weight(user_weight(density, masses or {}, check_priors(priors))),))

    def generator(self, t: Array) -> Array:
        """f(t) as it is usually written, such as t log t. `extended().generator` is never negative."""
        xp, (t,) = as_arrays(t=t)
        with np.errstate(divide="ignore"):
            return self.integrand(xp.log(t), 0.0) + (self._slope * (t - 1) if self._slope else 0)

    def integrand(self, log_p: Array, log_q: Array) -> Array:
        """q·f(p/q) with f in extended form, so never negative. Takes NumPy, PyTorch or JAX arrays."""
        self._require_generator()
        xp, (log_p, log_q) = as_arrays(log_p=log_p, log_q=log_q)
        log_p, log_q = xp.broadcast_arrays(log_p, log_q)
        return integrand(self._parts, Ratio.from_logs(log_p, log_q, xp), xp)[()]

    @property
    def weight(self) -> Weight:
        """γ(λ) = f″((1−λ)/λ)/λ³, for which D = ∫ ΔL₀₁(λ) γ(λ) dλ."""
        self._require_generator()
        return combined([(part.factor, part.gamma) for part in self._parts])

    @property
    def neighbor_weight(self) -> Weight | None:
        """w(λ), for which D = ∫ w(λ) V(λ) dλ with V(λ) = ∫ (p−q)²/(λp + (1−λ)q); None if none is known."""
        known = [(part.factor, part.w) for part in self._parts if part.w is not None]
        return combined(known) if len(known) == len(self._parts) else None

    @property
    def maximum(self) -> float:
        """The value for distributions with no common support, which no other pair exceeds."""
        return float(self._transform(self._ceiling))

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether D(P‖Q) = D(Q‖P) for all P and Q."""
        log_ratios = np.geomspace(1e-2, 50, 64)
        plain = Divergence(self.name, self._parts)
        below, above = plain.integrand(-log_ratios, 0), plain.integrand(0, -log_ratios)
        # The tolerances leave room for the error of a tabulated generator.
        return bool(np.allclose(below, above, rtol=1e-7, atol=1e-13))

    def dual(self) -> "Divergence":
        """The divergence with P and Q exchanged; its generator is t·f(1/t)."""
        self._require_generator()
        parts = tuple(part.dual() for part in self._parts)
        return Divergence(f"dual({self.name})", parts, -self._slope, self._in_nats)

    def symmetrized(self) -> "Divergence":
        """The mean of both directions. A symmetric divergence is unchanged, and `kl` gives half of `jeffreys`."""
        return replace(0.5 * (self + self.dual()), name=f"symmetrized({self.name})")

    def extended(self) -> "Divergence":
        """The same divergence, with the generator f(t) − f′(1)(t − 1), a Bregman divergence (Nielsen, Eq. 2)."""
        self._require_generator()
        return replace(self, _slope=0.0)

    def standard(self) -> "Divergence":
        """The multiple with f″(1) = 1, for which D ≈ ½ dθᵀ I(θ) dθ between close members of a family."""
        curvature = float(self.weight(0.5)) / 8  # f″(1) = γ(½)·(½)³
        if 0.5 in self.weight.masses or curvature < 1e-100:
            raise InputError(f"{self.name} has no standard form: its generator has a corner or is straight at t = 1.")
        return replace(self * (1 / curvature), name=f"standard({self.name})")

    def with_loss(self, loss: "str | Loss", priors: tuple[float, float] = (0, 1)) -> "Divergence":
        """The (f, l)-divergence ∫ ΔL_l(λ) γ(dλ), over a range of priors (García-García et al., Eq. 4).

        Raises:
            InputError: The integral diverges, as for chi2 with the square loss. A narrower range cures that.
        """
        from fdiv.theory import loss as losses

        loss = losses.get(loss)
        priors = check_priors(priors)
        whole = priors == (0, 1)
        gamma = restricted(self.weight, priors)
        if whole and loss == losses.get("zero-one"):
            return self
        if gamma == Weight():
            raise InputError(f"{self.name} has no weight in priors={priors}; widen the range.")
        cut = "" if whole else f", {priors[0]:g} to {priors[1]:g}"
        return loss._divergence(f"({self.name}, {loss.name}{cut})", gamma)

    def __add__(self, other: "Divergence") -> "Divergence":
        if not isinstance(other, Divergence):
            return NotImplemented
        self._require_generator()
        other._require_generator()
        return Divergence(
            f"({self.name} + {other.name})",
            self._parts + other._parts,
            self._slope + other._slope,
            self._in_nats and other._in_nats,
        )

    def __mul__(self, factor: float) -> "Divergence":
        if not isinstance(factor, Real):
            return NotImplemented
        self._require_generator()
        if not 0 < factor < math.inf:
            raise InputError(f"A divergence can only be multiplied by a positive number; got {factor!r}.")
        parts = tuple(part.times(float(factor)) for part in self._parts)
        return Divergence(f"{factor:g}·{self.name}", parts, factor * self._slope, self._in_nats)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Divergence":
        return self * (1 / divisor)

    def __radd__(self, start: int) -> "Divergence":
        """`sum` starts from 0."""
        return self if start == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"Divergence({self.name})"

    @property
    def _ceiling(self) -> float:
        """The integral's largest value, before any transform."""
        return sum(limits(self._parts))

    def _require_generator(self) -> None:
        """Refuse if this only transforms an f-divergence's value."""

    def _transform(self, value: Array) -> Array:
        """What is reported for a value of the integral."""
        return value

    def _transform_with_error(self, raw: float, error: float) -> tuple[float, float]:
        return raw, error
