"""Gaussian mixtures, from any library or from bare arrays, in one form."""

from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, real_numbers, to_numpy
from fdiv._core.notices import InputError
from fdiv.densities.exact import gaussians
from fdiv.densities.models import mixtures

# What rounding in float32 can do to a sum of weights, and to a covariance's symmetry.
_SUM_TOLERANCE = 1e-4
_SYMMETRY_TOLERANCE = 1e-5
# Relative to a matrix's largest entry, a smaller eigenvalue is 0.
_SINGULAR = 1e-9


class Mixture(NamedTuple):
    """Each covariance is a stack of blocks along its diagonal: one of d × d, or d of 1 × 1."""

    weights: Floats
    means: Floats  # components × blocks × size × 1
    factors: Floats  # components × blocks × size × size; Cholesky's

    @property
    def width(self) -> int:
        return self.means[0].size

    def in_one_block(self) -> "Mixture":
        if self.factors.shape[1] == 1:
            return self
        shape = len(self.weights), 1, self.width, 1
        return Mixture(self.weights, self.means.reshape(shape), self.factors.reshape(shape) * np.eye(self.width))

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and covariance of the whole."""
        means = self.means.reshape(len(self.weights), -1)
        mean = self.weights @ means
        blocks = np.tensordot(self.weights, self.factors @ self.factors.mT, 1)
        within = blocks[0] if len(blocks) == 1 else np.diag(blocks.ravel())
        between = (self.weights * (means - mean).T) @ (means - mean)
        return mean, within + between

    def along(self, direction: Floats) -> tuple[Floats, Floats]:
        """The components' means and standard deviations once projected, as columns."""
        direction = direction.reshape(self.means.shape[1:])
        centres = (self.means * direction).sum(axis=(1, 2, 3))
        variances = ((self.factors.mT @ direction) ** 2).sum(axis=(1, 2, 3))
        return centres[:, None], np.sqrt(variances)[:, None]


def as_mixture(given: Any, name: str) -> Mixture:
    weights, means, covariances = (
        real_numbers(name, to_numpy(each)).astype(float) for each in _parameters(given, name)
    )
    weights = weights.ravel()
    count = len(weights)
    is_one_matrix = means.ndim == 2 and covariances.shape == (means.shape[1], means.shape[1])
    if isinstance(given, tuple | list) and is_one_matrix and _is_tied(covariances, count, name):
        covariances = np.broadcast_to(covariances, (count, *covariances.shape))
    if not count or means.shape[:1] != (count,) or means.ndim > 2 or covariances.shape[:1] != (count,):
        raise InputError(f"{name} needs a weight, a mean and a covariance for each component.")
    if not all(np.isfinite(each).all() for each in (weights, means, covariances)):
        raise InputError(f"{name} has a parameter that is NaN or infinite.")
    if (weights < 0).any() or abs(weights.sum() - 1) > _SUM_TOLERANCE:
        raise InputError(f"The weights of {name} must be probabilities that sum to 1.")
    width = means[0].size
    if covariances.shape[1:] not in ((), (width,), (width, width)):
        raise InputError(f"{name} has {width} dimensions, but covariances of shape {covariances.shape[1:]}.")
    if covariances.ndim == 3:
        blocks = covariances[:, None]
    else:
        blocks = np.broadcast_to(covariances.reshape(count, -1, 1, 1), (count, width, 1, 1))
    try:
        factors = np.linalg.cholesky(blocks)
    except np.linalg.LinAlgError:
        factors = None
    if factors is None or np.abs(blocks - blocks.mT).max() > _SYMMETRY_TOLERANCE * blocks.max():
        raise InputError(f"Each covariance of {name} must be symmetric and positive definite.")
    kept = weights > 0
    return Mixture(weights[kept] / weights.sum(), means.reshape(*blocks.shape[:3], 1)[kept], factors[kept])


def _is_tied(square: Floats, count: int, name: str) -> bool:
    """With as many components as dimensions, one shared matrix has the shape of the components' diagonals."""
    could_be_diagonals = len(square) == count and not (square <= 0).any()
    if not could_be_diagonals:
        return True
    if count > 1 and np.allclose(square, square.T) and np.linalg.eigvalsh(square)[0] > _SINGULAR * square.max():
        raise InputError(
            f"The covariances of {name} may be one matrix for all, or a diagonal each. Pass a matrix each."
        )
    return False


def _parameters(given: Any, name: str) -> tuple[Any, ...]:
    """Weights, means and covariances."""
    if isinstance(given, tuple | list) and len(given) == 3:
        return tuple(given)
    if hasattr(given, "covariance_type"):
        if not hasattr(given, "means_"):
            raise InputError(f"{name} has not been fitted. Call its fit first.")
        fitted = mixtures.GaussianMixture.of(given)
        factors = fitted.factors
        covariances = factors @ factors.mT if factors.ndim == 3 else factors**2
        return fitted.weights, fitted.means, covariances
    found = _from_torch(given) if type(given).__module__.startswith("torch") else _from_scipy(given)
    if found is None:
        raise InputError(
            f"{name} is a {type(given).__name__}, not one Gaussian mixture. Pass a fitted GaussianMixture, or "
            "(weights, means, covariances). For other models use fdiv.monte_carlo."
        )
    return found


def _from_torch(given: Any) -> tuple[Any, ...] | None:
    is_mixture = hasattr(given, "mixture_distribution")
    components = given.component_distribution if is_mixture else given
    family = type(components).__name__
    if family == "Independent":
        family = type(components.base_dist).__name__
    if family not in ("Normal", "MultivariateNormal", "LowRankMultivariateNormal") or given.batch_shape:
        return None
    means = to_numpy(components.mean)
    covariances = to_numpy(components.variance if family == "Normal" else components.covariance_matrix)
    if is_mixture:
        return given.mixture_distribution.probs, means, covariances
    return [1], means[None], covariances[None]


def _from_scipy(given: Any) -> tuple[Any, ...] | None:
    means, covariances = [], []
    for component in getattr(given, "components", [given]):
        moments = gaussians.moments(component)
        if moments is None:
            return None
        means.append(moments[0])
        covariances.append(moments[1])
    return getattr(given, "weights", [1]), means, covariances
