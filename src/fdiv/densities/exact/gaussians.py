"""Closed forms between Gaussians."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi

# Relative to the columns' variances, a direction with less than this has none.
_SINGULAR = 1e-13
# Ratios of variances this close to 1 are 1, but for rounding.
_EQUAL_VARIANCES = 1e-12

Moments = tuple[Floats, Floats]


def moments(distribution: Any) -> Moments | None:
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


def moments_of_both(p: Any, q: Any) -> tuple[Moments, Moments] | None:
    of_p, of_q = moments(p), moments(q)
    return (of_p, of_q) if of_p and of_q else None


@dataclass(frozen=True)
class GaussianPair:
    """P's means and variances, in the basis in which Q is standard and P has independent coordinates."""

    shifts: Floats
    variances: Floats

    @classmethod
    def of(cls, p: Moments, q: Moments) -> "GaussianPair | None":
        """None if the two have no common support."""
        from scipy.linalg import eigh

        (mean_p, cov_p), (mean_q, cov_q) = p, q
        if len(mean_p) != len(mean_q):
            raise InputError(f"p has {len(mean_p)} dimensions but q has {len(mean_q)}.")
        scales = _scales(cov_p + cov_q)
        shift = (mean_p - mean_q) / scales
        cov_p = cov_p / np.outer(scales, scales)
        cov_q = cov_q / np.outer(scales, scales)

        # The supports meet only if both fill the same subspace, and the shift lies in it.
        eigenvalues, directions = np.linalg.eigh(cov_p + cov_q)
        span = directions[:, eigenvalues > _SINGULAR]
        outside = np.linalg.norm(shift - span @ (span.T @ shift))
        if outside > math.sqrt(_SINGULAR) * (1 + np.linalg.norm(shift)):
            return None
        if min(_rank(cov_p), _rank(cov_q)) < span.shape[1]:
            return None
        if span.shape[1] < len(shift):
            shift = span.T @ shift
            cov_p = span.T @ cov_p @ span
            cov_q = span.T @ cov_q @ span

        variances, basis = eigh(cov_p, cov_q)
        if np.array_equal(cov_p, cov_q):
            variances = np.ones(len(shift))
        return cls(basis.T @ shift, variances)

    def on_a_line(self) -> tuple[Any, Any] | None:
        """Two one-dimensional Gaussians with the same divergences, if there are any."""
        from scipy.stats import norm

        if len(self.shifts) == 1:
            return norm(self.shifts[0], math.sqrt(self.variances[0])), norm()
        if np.allclose(self.variances, 1, rtol=_EQUAL_VARIANCES, atol=0):
            return norm(np.linalg.norm(self.shifts)), norm()
        return None

    def closed_form(self, divergence: Divergence) -> float | None:
        if isinstance(divergence, Renyi):
            return self._log_integral(divergence.order) / (divergence.order - 1) + 0.0  # never −0.0
        total = 0.0
        for part in divergence._parts:
            orders = part.alpha_orders()
            if not orders:
                return None
            total += part.factor * sum(map(self._alpha, orders))
        return total

    def _reversed(self) -> "GaussianPair":
        return GaussianPair(self.shifts / np.sqrt(self.variances), 1 / self.variances)

    def _alpha(self, a: float) -> float:
        if a == 0:
            return self._reversed()._alpha(1)
        if a == 1:
            return float((_exp_remainder(np.log(self.variances)) + self.shifts**2).sum() / 2)
        with np.errstate(over="ignore"):
            return abs(float(np.expm1(self._log_integral(a))) / (a * (a - 1)))

    def _log_integral(self, a: float) -> float:
        """log ∫ pᵃ q¹⁻ᵃ."""
        return self._reversed()._tilted(a) if a < 0.5 else self._tilted(1 - a)

    def _tilted(self, b: float) -> float:
        """log ∫ p¹⁻ᵇ qᵇ, for b up to ½."""
        a = 1 - b
        logs = np.log(self.variances)
        blend = b * (self.variances - 1)
        if (blend <= -1).any():
            return math.inf
        mixed = np.log1p(blend)
        # log(1 + b(r−1)) − b log r is of second order in log r, and the first form keeps it so.
        gap = np.where(np.abs(logs) < 1, b * _exp_remainder(logs) - _exp_remainder(mixed), mixed - b * logs)
        return float(-(gap + a * b * self.shifts**2 / (1 + blend)).sum() / 2)


def _exp_remainder(s: Floats) -> Floats:
    """eˢ − 1 − s."""
    return catalogue.get("kl").integrand(np.zeros_like(s), s)


def _scales(covariance: Floats) -> Floats:
    """The standard deviations, with 1 for a constant coordinate."""
    scales = np.sqrt(np.diag(covariance))
    return np.where(scales == 0, 1.0, scales)


def _rank(covariance: Floats) -> int:
    scales = _scales(covariance)
    return int((np.linalg.eigvalsh(covariance / np.outer(scales, scales)) > _SINGULAR).sum())
