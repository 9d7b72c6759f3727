"""The `Divergence` value and its algebra."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np

from fdiv._arrays import Array, as_arrays
from fdiv._results import Estimate, StudentInterval
from fdiv.theory.parts import Part, Ratio, integrand, limits
from fdiv.theory.weights import Weight, combined


@dataclass(frozen=True, repr=False)
class Divergence:
    """An f-divergence, D(P‖Q) = ∫ q f(p/q).

    Get one from `fdiv.divergences`. Divergences are frozen, and can be added and multiplied
    by positive numbers.
    """

    name: str = field(compare=False)
    _parts: tuple[Part, ...]
    _slope: float = 0.0  # f′(1) of the generator as it is usually written
    _in_nats: bool = field(default=False, compare=False)

    def integrand(self, log_p: Array, log_q: Array) -> Array:
        """q·f(p/q) with f in extended form, so never negative. Takes NumPy, PyTorch or JAX arrays."""
        xp, (log_p, log_q) = as_arrays(log_p=log_p, log_q=log_q)
        log_p, log_q = xp.broadcast_arrays(log_p, log_q)
        return integrand(self._parts, Ratio.from_logs(log_p, log_q, xp), xp)[()]

    @property
    def weight(self) -> Weight:
        """γ(λ) = f″((1−λ)/λ)/λ³, for which D = ∫ ΔL₀₁(λ) γ(λ) dλ."""
        return combined([(part.factor, part.gamma) for part in self._parts])

    @property
    def neighbor_weight(self) -> Weight | None:
        """w(λ), for which D = ∫ w(λ) V(λ) dλ with V(λ) = ∫ (p−q)²/(λp + (1−λ)q); None if none is known."""
        known = [(part.factor, part.w) for part in self._parts if part.w is not None]
        return combined(known) if len(known) == len(self._parts) else None

    @property
    def maximum(self) -> float:
        """The value for distributions with no common support, which no other pair exceeds."""
        return self._transform(self._ceiling)

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether D(P‖Q) = D(Q‖P) for all P and Q."""
        log_ratios = np.geomspace(1e-2, 50, 64)
        return bool(np.allclose(self.integrand(-log_ratios, 0), self.integrand(0, -log_ratios), 1e-9, 0))

    def dual(self) -> "Divergence":
        """The divergence with P and Q exchanged; its generator is t·f(1/t)."""
        parts = tuple(part.dual() for part in self._parts)
        return Divergence(f"dual({self.name})", parts, -self._slope, self._in_nats)

    def __add__(self, other: "Divergence") -> "Divergence":
        if not isinstance(other, Divergence):
            return NotImplemented
        return Divergence(
            f"({self.name} + {other.name})",
            self._parts + other._parts,
            self._slope + other._slope,
            self._in_nats and other._in_nats,
        )

    def __mul__(self, factor: float) -> "Divergence":
        if not isinstance(factor, Real):
            return NotImplemented
        if not 0 < factor < math.inf:
            raise ValueError(f"A divergence can only be multiplied by a positive number; got {factor!r}.")
        parts = tuple(part.times(float(factor)) for part in self._parts)
        return Divergence(f"{factor:g}·{self.name}", parts, factor * self._slope, self._in_nats)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"Divergence({self.name})"

    @property
    def _ceiling(self) -> float:
        return sum(limits(self._parts))

    def _transform(self, value: Array) -> Array:
        """What is reported for a value of the integral."""
        return value

    def _report(self, raw: Array) -> Array:
        """What is reported for estimates of the integral, which may fall outside its range."""
        return self._transform(np.minimum(np.where(raw > 0, raw, 0.0), self._ceiling))

    def _estimate(
        self, raw: float, error: float, degrees_of_freedom: float, method: str, warnings: list[str]
    ) -> Estimate:
        """The `Estimate` for an estimate of the integral and its standard error."""
        raw, error = float(raw), float(error) if math.isfinite(raw) and math.isfinite(error) else math.inf
        return Estimate(
            value=float(self._report(raw)),
            raw=raw,
            standard_error=error,
            method=method,
            divergence=self.name,
            warnings=tuple(warnings),
            _interval=StudentInterval(raw, error, degrees_of_freedom, self._ceiling, self._transform),
        )
