"""scikit-learn's density models, rebuilt from their fitted parameters.

Their own methods cannot serve. A seeded mixture's `sample` repeats itself, sorted by component.
`BayesianGaussianMixture.score_samples` is a variational bound, not the density that it draws from.
`KernelDensity` scores approximately, loses the far tails, and draws from only two of its kernels.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError

# Distances in hand at one time.
_CHUNK = 2**18
# As functions of the distance to the kernel's edge.
_BOUNDED_KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "tophat": np.sign,
    "linear": np.abs,
    "epanechnikov": lambda u: u * (2 - u),
    "cosine": lambda u: np.sin(np.pi / 2 * u),
}


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    weights: Floats
    means: Floats
    factors: Floats  # for each component, Cholesky's factor or the standard deviations

    @classmethod
    def of(cls, fitted: Any) -> "GaussianMixture":
        weights = np.asarray(fitted.weights_, dtype=float)
        means = np.asarray(fitted.means_, dtype=float)
        covariances = np.asarray(fitted.covariances_, dtype=float)
        count, width = means.shape
        if fitted.covariance_type in ("full", "tied"):
            factors = np.broadcast_to(np.linalg.cholesky(covariances), (count, width, width))
        else:
            factors = np.broadcast_to(np.sqrt(covariances).reshape(count, -1), (count, width))
        return cls(weights / weights.sum(), means, factors)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        components = rng.choice(len(self.weights), n, p=self.weights)
        x = rng.standard_normal((n, self.means.shape[1]))
        for k, factor in enumerate(self.factors):
            rows = components == k
            x[rows] = self.means[k] + (x[rows] @ factor.T if factor.ndim == 2 else x[rows] * factor)
        return x

    def log_density(self, x: Floats) -> Floats:
        from scipy.linalg import solve_triangular

        total = np.full(len(x), -np.inf)
        for weight, mean, factor in zip(self.weights, self.means, self.factors, strict=True):
            if weight == 0:
                continue
            if factor.ndim == 2:
                z = solve_triangular(factor, (x - mean).T, lower=True).T
                log_volume = np.log(np.diag(factor)).sum()
            else:
                z = (x - mean) / factor
                log_volume = np.log(factor).sum()
            total = np.logaddexp(total, math.log(weight) - log_volume - (z**2).sum(axis=1) / 2)
        return total - x.shape[1] * math.log(2 * math.pi) / 2


@dataclass(frozen=True, eq=False)
class KernelMixture:
    weights: Floats
    centres: Floats
    bandwidth: float
    kernel: str

    @classmethod
    def of(cls, fitted: Any, name: str) -> "KernelMixture":
        if fitted.metric not in ("euclidean", "l2"):
            raise InputError(f"{name} is a KernelDensity with metric={fitted.metric!r}; only Euclidean is normalised.")
        centres = np.asarray(fitted.tree_.data)
        given = fitted.tree_.sample_weight
        weights = np.ones(len(centres)) if given is None else np.asarray(given)
        return cls(weights / weights.sum(), centres, fitted.bandwidth_, fitted.kernel)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        steps = rng.standard_normal((n, self.centres.shape[1]))
        if self.kernel != "gaussian":
            steps *= (self._radii(n, rng) / np.linalg.norm(steps, axis=1))[:, None]
        return self.centres[rng.choice(len(self.weights), n, p=self.weights)] + self.bandwidth * steps

    def log_density(self, x: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        step = max(1, _CHUNK // len(self.centres))
        sums = []
        with np.errstate(divide="ignore"):
            for start in range(0, len(x), step):
                logs = self._log_profile(cdist(x[start : start + step], self.centres) / self.bandwidth)
                logs += np.log(self.weights)
                top = np.nan_to_num(logs.max(axis=1, keepdims=True), neginf=0)
                sums.append(top[:, 0] + np.log(np.exp(logs - top).sum(axis=1)))
        return np.concatenate(sums) - self._log_volume()

    def _log_profile(self, r: Floats) -> Floats:
        """The log of the unnormalised kernel, at r bandwidths from its centre."""
        if self.kernel == "gaussian":
            return -r * r / 2
        if self.kernel == "exponential":
            return -r
        return np.log(_BOUNDED_KERNELS[self.kernel](np.maximum(1 - r, 0)))

    def _log_volume(self) -> float:
        """The log of the kernel's integral: ∫ profile(r) rᵈ⁻¹ dr, times the area of the unit sphere."""
        from scipy.integrate import quad

        d = self.centres.shape[1]
        if self.kernel == "gaussian":
            log_radial = (d / 2 - 1) * math.log(2) + math.lgamma(d / 2)
        elif self.kernel == "exponential":
            log_radial = math.lgamma(d)
        else:
            integral, _ = quad(lambda v: np.exp(self._log_profile(np.array(v ** (1 / d)))), 0, 1)  # in v = rᵈ
            log_radial = math.log(integral / d)
        log_sphere = math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2)
        return log_radial + log_sphere + d * math.log(self.bandwidth)

    def _radii(self, n: int, rng: np.random.Generator) -> Floats:
        d = self.centres.shape[1]
        if self.kernel == "exponential":
            return rng.gamma(d, size=n)
        if self.kernel == "tophat":
            return rng.random(n) ** (1 / d)
        # Rejection sampling. The other three lie between 1 − r and twice that, so at least half the draws are kept.
        radii = np.empty(0)
        while len(radii) < n:
            r = rng.beta(d, 2, size=2 * n)
            kept = 2 * (1 - r) * rng.random(2 * n) < np.exp(self._log_profile(r))
            radii = np.r_[radii, r[kept]]
        return radii[:n]
