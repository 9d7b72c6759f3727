"""Pairs of distributions with known divergences, and the accuracy score built on them.

A task may pass both samples through one invertible warp, which changes no f-divergence.
The score compares an estimator of KL with an oracle that knows both densities and averages
the true log ratio over the same number of points: 1.0 means as good as knowing the densities.
An estimator that must learn Q from its sample cannot be expected to get below about 1.65.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

Array = np.ndarray


class Joint:
    """A frozen multivariate SciPy distribution."""

    def __init__(self, frozen: Any) -> None:
        self.frozen = frozen

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.frozen.rvs(n, random_state=rng).reshape(n, self.frozen.dim)

    def log_density(self, x: Array) -> Array:
        return self.frozen.logpdf(x)


class Product:
    """Independent columns, continuous or discrete."""

    def __init__(self, *columns: Any) -> None:
        self.columns = columns

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return np.column_stack([c.rvs(n, random_state=rng) for c in self.columns]).astype(float)

    def log_density(self, x: Array) -> Array:
        scorers = [c.logpmf if hasattr(c.dist, "logpmf") else c.logpdf for c in self.columns]
        return np.sum([score(column) for score, column in zip(scorers, x.T, strict=True)], axis=0)


class Mixture:
    """A weighted mixture of laws."""

    def __init__(self, weights: Iterable[float], parts: Iterable["Law"]) -> None:
        self.weights, self.parts = list(weights), list(parts)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        counts = rng.multinomial(n, self.weights)
        return rng.permutation(np.vstack([p.sample(k, rng) for p, k in zip(self.parts, counts, strict=True) if k]))

    def log_density(self, x: Array) -> Array:
        terms = [np.log(w) + p.log_density(x) for w, p in zip(self.weights, self.parts, strict=True)]
        return special.logsumexp(terms, axis=0)


Law = Joint | Product | Mixture


def normal(mean: Any, cov: Any = 1.0) -> Joint:
    return Joint(stats.multivariate_normal(mean, cov))


def banded(dim: int, rho: float) -> Array:
    return rho ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim)))


@dataclass
class Task:
    """Two laws and an optional warp; the true values come from 400,000 draws."""

    name: str
    p: Law
    q: Law
    warp: Callable[[Array], Array] = np.asarray

    def samples(self, n: int, m: int, seed: int) -> tuple[Array, Array]:
        rng = np.random.default_rng(seed)
        return self.warp(self.p.sample(n, rng)), self.warp(self.q.sample(m, rng))

    def _log_ratio_under(self, law: Law) -> Array:
        x = law.sample(400_000, np.random.default_rng(2011))
        return self.p.log_density(x) - self.q.log_density(x)

    @cached_property
    def _under_p(self) -> Array:
        return self._log_ratio_under(self.p)

    @property
    def kl(self) -> float:
        return float(self._under_p.mean())

    @cached_property
    def js(self) -> float:
        risk = np.logaddexp(0, -self._under_p).mean() + np.logaddexp(0, self._log_ratio_under(self.q)).mean()
        return float(np.log(2) - risk / 2)

    def oracle_rmse(self, n: int) -> float:
        return float(self._under_p.std() / np.sqrt(n))

    def score(self, estimates: Iterable[float], n: int) -> float:
        """RMSE of KL over the oracle's. NaN or a wild answer counts as answering zero."""
        errors = np.nan_to_num(np.abs(np.fromiter(estimates, float) - self.kl), nan=np.inf)
        return float(np.sqrt(np.mean(np.minimum(errors, self.kl) ** 2)) / self.oracle_rmse(n))


def _spiral(x: Array) -> Array:
    z = x[:, 0] + 1j * x[:, 1]
    z = z * np.exp(0.6j * np.abs(z) ** 2)
    return np.column_stack([z.real, z.imag])


def _mixed_units(x: Array) -> Array:
    return np.column_stack([np.exp(x[:, :3]), x[:, 3:]]) * 10.0 ** np.arange(6)


def _xor(sign: int) -> Mixture:
    return Mixture([0.5, 0.5], [normal(np.r_[a, sign * a, np.zeros(18)]) for a in (1.0, -1.0)])


def tasks() -> list[Task]:
    """The suite. Its score is the geometric mean of `Task.score`, at 1,000 points a side."""
    rng, zeros, full = np.random.default_rng(7), np.zeros, np.full
    lift, centres = rng.normal(size=(3, 40)), 2.5 * rng.normal(size=(4, 5))
    moved = [c + 0.4 * (-1) ** i for i, c in enumerate(centres)]
    return [
        Task("shift-1", normal([0.0]), normal([0.75])),
        Task("shift-5", normal(zeros(5)), normal(full(5, 0.5))),
        Task("shift-10", normal(zeros(10)), normal(full(10, 0.75))),
        Task("shift-50", normal(zeros(50)), normal(full(50, 0.2))),
        Task("correlation-10", normal(zeros(10), banded(10, 0.5)), normal(zeros(10))),
        Task("scale-5", normal(zeros(5)), normal(zeros(5), 2.0)),
        Task("box-3", Product(*[stats.truncnorm(-3, 3)] * 3), Product(*[stats.uniform(-3, 6)] * 3)),
        Task(
            "mixture-5",
            Mixture([0.4, 0.3, 0.2, 0.1], map(normal, centres)),
            Mixture([0.1, 0.2, 0.3, 0.4], map(normal, moved)),
        ),
        Task("student-5", Joint(stats.multivariate_t(zeros(5), df=3)), Joint(stats.multivariate_t(full(5, 0.6), df=3))),
        Task("units-6", normal(zeros(6), banded(6, 0.4)), normal(full(6, 0.7), banded(6, 0.4)), _mixed_units),
        Task("manifold-40", normal(zeros(3)), normal(full(3, 0.8)), lambda x: np.tanh(x @ lift / 2)),
        Task("xor-20", _xor(1), _xor(-1)),
        Task(
            "counts-4",
            Product(*[stats.poisson(2)] * 3, stats.bernoulli(0.3)),
            Product(*[stats.poisson(3)] * 3, stats.bernoulli(0.5)),
        ),
        Task("spiral-2", normal(zeros(2)), normal([1.2, 0.0]), _spiral),
    ]


def further_tasks() -> list[Task]:
    """Other families, as a check that the default is not fitted to the suite."""
    zeros, norm = np.zeros, stats.norm
    turn = stats.ortho_group.rvs(8, random_state=3)
    rings = [normal([3 * np.cos(a), 3 * np.sin(a), 0, 0], 0.5) for a in np.arange(6) * np.pi / 3]
    chances = np.random.default_rng(5).dirichlet(np.full(8, 3), size=(2, 3))
    return [
        Task("gamma-4", Product(*[stats.gamma(2)] * 4), Product(*[stats.gamma(3, scale=0.9)] * 4)),
        Task("beta-3", Product(*[stats.beta(2, 5)] * 3), Product(*[stats.beta(1.5, 2)] * 3)),
        Task("laplace-8", Product(*[stats.laplace()] * 8), Product(*[stats.laplace(0.5)] * 8), lambda x: x @ turn),
        Task("sparse-100", normal(zeros(100)), normal(np.r_[0.9, -0.9, 0.9, zeros(97)])),
        Task(
            "bimodal-6",
            Mixture([0.5, 0.5], [normal(np.r_[a, zeros(5)], np.r_[0.2, np.ones(5)]) for a in (-0.9, 0.9)]),
            normal(zeros(6)),
        ),
        Task(
            "banana-4", normal(zeros(4)), normal([0, 1.2, 0, 0]), lambda x: x + np.outer(x[:, 0] ** 2, [0, 1, 0.5, 0])
        ),
        Task("ring-4", Mixture([0.3, 1 / 30] * 3, rings), Mixture([1 / 6] * 6, rings)),
        Task("codes-3", *(Product(*[stats.rv_discrete(values=(range(8), c))() for c in side]) for side in chances)),
        Task("tails-3", Product(*[norm()] * 3), Product(*[stats.cauchy()] * 3)),
        Task(
            "embedding-300",
            normal(zeros(6)),
            normal(np.full(6, 0.5)),
            lambda x: np.sin(x @ np.random.default_rng(1).normal(size=(6, 300)) / 5),
        ),
    ]
