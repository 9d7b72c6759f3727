"""The Mahalanobis lower bound, V(λ) ≥ Δ²/(1 + λ(1−λ)Δ²) (García-García et al., Theorem 5.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import check_priors
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv.methods.caps import cap_warnings, matrix_cap_warnings
from fdiv.methods.neighbor.neighbor_method import NeighborMethod, neighbor_weight
from fdiv.methods.neighbor.noise import AMPLE_ROWS
from fdiv.neighbors import Hardware
from fdiv.theory import weights
from fdiv.theory.divergence import Divergence
from fdiv.theory.risk_curve import DEFAULT_PRIORS
from fdiv.theory.weights import Weight

# Added to variances, as a share of the total, so that a direction with no spread is merely very telling.
_RIDGE = 1e-10
# A singular covariance is shrunk towards its diagonal by at least this share, which makes it invertible.
_LEAST_SHRINKAGE = 1e-3
# The groups that measure the noise have this many rows for each column, so that their covariances are steady.
_AMPLE_ROWS_A_COLUMN = 50
# Numbers in one job's stack of matrices.
_JOB_CELLS = 2**18


class _Moments(NamedTuple):
    """Stacked along a first axis."""

    size: Floats
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, sets: Sequence[Floats], origin: Floats, unit: Floats) -> "_Moments":
        means = []
        covariances = []
        for points in sets:
            points = (points - origin) / unit
            means.append(points.mean(axis=0))
            points -= means[-1]
            covariances.append(points.T @ points / (len(points) - 1))
        return cls(np.array([float(len(points)) for points in sets]), np.array(means), np.array(covariances))

    def take(self, rows: slice) -> "_Moments":
        return _Moments(*(column[rows] for column in self))


@dataclass(frozen=True)
class NNBound(NeighborMethod):
    """A lower bound from means and covariances alone. It is blind to samples whose means are equal.

    Args:
        priors: The range of priors to integrate over.
        debias: Subtract the part of the Mahalanobis distance that noise in the means and covariances
            accounts for. Without it, as in the paper, the bound exceeds the truth on small samples.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> x, y = rng.normal(0, 1, 1000), rng.normal(1, 1, 1000)
        >>> 0.2 < fdiv.estimate(x, y, method=fdiv.NNBound()).value < 0.5
        True

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), Theorem 5.1.
    """

    priors: tuple[float, float] = DEFAULT_PRIORS
    debias: bool = True
    name = "nn-bound"

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", check_priors(self.priors))

    def _check(self, divergence: Divergence) -> None:
        if self._weight(divergence) == Weight():
            raise InputError(f"{divergence.name} has no weight in priors={self.priors}; widen the range.")

    def _ample_rows(self, width: int) -> int:
        return max(AMPLE_ROWS, _AMPLE_ROWS_A_COLUMN * width)

    def _pair(self, x: Floats, y: Floats, divergence: Divergence, hardware: Hardware) -> tuple[float, list[Notice]]:
        matrix, _ = self._matrix([x], [y], divergence, Hardware())
        raw = matrix.item()
        warnings = cap_warnings(raw, self._cap(divergence), divergence)
        if min(len(x), len(y)) <= x.shape[1]:
            warnings.append(
                Notice(
                    "few-rows",
                    f"There are too few rows to estimate a covariance in {x.shape[1]} columns, so it was shrunk "
                    f"towards its diagonal and the result is only roughly a bound. {option('method', 'nn-risk')} needs "
                    "no covariance.",
                )
            )
        return raw, warnings

    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[Notice]]:
        everything = [*sets, *(others or [])]
        # The bound does not depend on units. These keep the squares from overflowing.
        origin = everything[0][0]
        unit = np.max([np.abs(points - origin).max(axis=0) for points in everything], axis=0)
        unit[unit == 0] = 1
        rows = _Moments.of(sets, origin, unit)
        columns = _Moments.of(others, origin, unit) if others else rows
        odds, rule = weights.quadrature_rule(self._weight(divergence))
        # Among themselves, one decomposition serves both directions: the reverse mirrors the priors.
        directions = (odds,) if others or (divergence.is_symmetric and self._is_symmetric) else (odds, -odds)
        raw = np.zeros((len(rows.size), len(columns.size)))

        def values(job: tuple[int, slice]) -> Floats:
            i, part = job
            bounds = _bounds(rows.take(slice(i, i + 1)), columns.take(part), np.concatenate(directions), self.debias)
            return (bounds.reshape(len(bounds), len(directions), -1) * rule).sum(axis=-1)

        step = max(1, _JOB_CELLS // (len(origin) * max(len(origin), len(odds))))
        jobs = [
            (i, slice(start, start + step))
            for i in range(len(sets))
            for start in range(0 if others else i + 1, len(columns.size), step)
        ]
        for (i, part), found in zip(jobs, hardware.spread(values, jobs, "Comparing sets"), strict=True):
            raw[i, part] = found[:, 0]
            if not others:
                raw[part, i] = found[:, -1]
        caps = np.full((1, 1), self._cap(divergence))
        return raw, matrix_cap_warnings(raw, caps, np.zeros(len(raw), int), others is None)

    def _weight(self, divergence: Divergence) -> Weight:
        w = neighbor_weight(divergence, self.name)
        inner = (max(self.priors[0], 1e-16), min(self.priors[1], 1 - 1e-16))
        return weights.combined([(1.0, weights.restricted(w, inner)), (1.0, weights.end_masses(w))])

    def _cap(self, divergence: Divergence) -> float:
        odds, rule = weights.quadrature_rule(self._weight(divergence))
        variance = weights.prior_of(odds) * weights.prior_of(-odds)
        return float(rule @ (1 / np.maximum(variance, _RIDGE)))


def _bounds(p: _Moments, q: _Moments, odds: Floats, debias: bool) -> Floats:
    """The bound on V for each pair (rows) and prior (columns)."""
    width = p.mean.shape[1]
    n, m = p.size[:, None], q.size[:, None]
    shift = p.mean - q.mean
    variances = np.diagonal(p.covariance + q.covariance, axis1=1, axis2=2) / 2
    total = variances + shift**2
    # With fewer rows than columns a covariance is singular, and any two means look infinitely far apart.
    is_singular = np.minimum(n, m) <= width
    shrinkage = np.maximum(np.where(is_singular, _LEAST_SHRINKAGE, 0.0), 1 - (n + m - 2) / width)
    ridge = shrinkage * variances + _RIDGE * np.where(total > 0, total, 1.0)

    # One basis makes both covariances diagonal, and so every mixture of them.
    padding = ridge[:, :, None] * np.eye(width)
    whitener = np.linalg.inv(np.linalg.cholesky(p.covariance + q.covariance + 2 * padding))
    _, rotation = np.linalg.eigh(whitener @ (p.covariance + padding) @ whitener.mT)
    basis = rotation.mT @ whitener
    of_p, of_q = (np.maximum(((basis @ c) * basis).sum(axis=-1), 0)[..., None] for c in (p.covariance, q.covariance))
    squared_shift = (basis @ shift[..., None]) ** 2

    prior = weights.prior_of(odds)
    rest = weights.prior_of(-odds)
    precision = 1 / (prior * of_p + rest * of_q + basis**2 @ ridge[..., None])
    distance = (squared_shift * precision).sum(axis=1)
    if debias:
        # Fitting a covariance uses up degrees of freedom, which inflates its inverse by 1/kept;
        # noise in each mean then adds trace/(kept · size). Both follow from the traces alone.
        trace_p = (of_p * precision).sum(axis=1)
        trace_q = (of_q * precision).sum(axis=1)
        kept_p = np.maximum(1 - prior * trace_p / (n - 1), _RIDGE)
        kept_q = np.maximum(1 - rest * trace_q / (m - 1), _RIDGE)
        distance = (prior * kept_p + rest * kept_q) * (distance - trace_p / (kept_p * n) - trace_q / (kept_q * m))
    return distance / (1 + prior * rest * np.abs(distance))
