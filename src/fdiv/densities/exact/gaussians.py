"""Closed forms between Gaussians."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv.theory import branches, catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi

# Relative to the columns' variances, a direction with less than this has none.
_SINGULAR = 1e-13


def moments(distribution: Any) -> tuple[Floats, Floats] | None:
    """The mean and covariance of a SciPy Gaussian, or None for anything else."""
    kind = type(distribution).__name__
    if kind == "multivariate_normal_frozen":
        return np.atleast_1d(distribution.mean), np.atleast_2d(distribution.cov)
    if kind in ("Normal", "StandardNormal") and type(distribution).__module__.startswith("scipy"):
        mean, variance = distribution.mean(), distribution.variance()
    elif type(getattr(distribution, "dist", None)).__name__ == "norm_gen":
        mean, variance = distribution.mean(), distribution.var()
    else:
        return None
    return (np.atleast_1d(mean), np.atleast_2d(variance)) if np.ndim(mean) == 0 and variance > 0 else None


@dataclass(frozen=True)
class GaussianPair:
    """In the basis in which Q is standard and P has independent coordinates."""

    shifts: Floats
    variances: Floats

    @classmethod
    def of(cls, p: tuple[Floats, Floats], q: tuple[Floats, Floats]) -> "GaussianPair | None":
        """None if the two have no common support."""
        from scipy.linalg import eigh

        if len(p[0]) != len(q[0]):
            raise InputError(f"p has {len(p[0])} dimensions but q has {len(q[0])}.")
        unit = np.sqrt(np.diag(p[1] + q[1]))
        unit[unit == 0] = 1
        shift, of_p, of_q = (p[0] - q[0]) / unit, p[1] / np.outer(unit, unit), q[1] / np.outer(unit, unit)
        spread, directions = np.linalg.eigh(of_p + of_q)
        span = directions[:, spread > _SINGULAR]
        if np.linalg.norm(shift - span @ (span.T @ shift)) > math.sqrt(_SINGULAR) * (1 + np.linalg.norm(shift)):
            return None
        if any(_rank(covariance) < span.shape[1] for covariance in (of_p, of_q)):
            return None
        if span.shape[1] < len(shift):
            shift, of_p, of_q = span.T @ shift, span.T @ of_p @ span, span.T @ of_q @ span
        variances, basis = eigh(of_p, of_q)
        return cls(basis.T @ shift, np.ones(len(shift)) if np.array_equal(of_p, of_q) else variances)

    def on_a_line(self) -> tuple[Any, Any] | None:
        """Two one-dimensional Gaussians with the same divergences, if there are any."""
        from scipy.stats import norm

        if len(self.shifts) == 1:
            return norm(self.shifts[0], math.sqrt(self.variances[0])), norm()
        return (norm(np.linalg.norm(self.shifts)), norm()) if np.allclose(self.variances, 1, 1e-12, 0) else None

    def closed_form(self, divergence: Divergence) -> float | None:
        if isinstance(divergence, Renyi):
            return self._log_integral(divergence.order) / (divergence.order - 1) + 0.0
        total = 0.0
        for part in divergence._parts:
            if isinstance(part.below, branches.Alpha):
                total += part.factor * self._alpha(part.below.a)
            elif isinstance(part.below, branches.Jeffreys):
                total += part.factor * (self._alpha(0) + self._alpha(1))
            else:
                return None
        return total

    def _reversed(self) -> "GaussianPair":
        return GaussianPair(self.shifts / np.sqrt(self.variances), 1 / self.variances)

    def _alpha(self, a: float) -> float:
        if a == 0:
            return self._reversed()._alpha(1)
        if a == 1:
            return float((_excess(np.log(self.variances)) + self.shifts**2).sum() / 2)
        with np.errstate(over="ignore"):
            return abs(float(np.expm1(self._log_integral(a))) / (a * (a - 1)))

    def _log_integral(self, a: float) -> float:
        """log ∫ pᵃ q¹⁻ᵃ."""
        return self._reversed()._tilted(a) if a < 0.5 else self._tilted(1 - a)

    def _tilted(self, b: float) -> float:
        """log ∫ p¹⁻ᵇ qᵇ, for b up to ½."""
        a, logs = 1 - b, np.log(self.variances)
        blend = b * (self.variances - 1)
        if (blend <= -1).any():
            return math.inf
        mixed = np.log1p(blend)
        # log(1 + b(r−1)) − b log r is of second order in log r, and the first form keeps it so.
        gap = np.where(np.abs(logs) < 1, b * _excess(logs) - _excess(mixed), mixed - b * logs)
        return float(-(gap + a * b * self.shifts**2 / (1 + blend)).sum() / 2)


def _excess(s: Floats) -> Floats:
    """eˢ − 1 − s."""
    return catalogue.get("kl").integrand(np.zeros_like(s), s)


def _rank(covariance: Floats) -> int:
    unit = np.sqrt(np.diag(covariance))
    unit[unit == 0] = 1
    return int((np.linalg.eigvalsh(covariance / np.outer(unit, unit)) > _SINGULAR).sum())
