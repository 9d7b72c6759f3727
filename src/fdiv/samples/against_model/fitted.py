"""A density that is fitted to rows: a mixture of Gaussians, with heavy tails."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import multivariate_t
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from fdiv._core.arrays import Floats, Integers
from fdiv.densities.models.adapters import adapt
from fdiv.inference.cross_fitting import Labels, cross_fit, splits_of
from fdiv.tables.rows import Rows, as_typed

# Mixtures of so many Gaussians are tried, each with at least so many rows for every component and column.
_COMPONENTS, _ROWS_A_COLUMN = (1, 2, 4, 8), 10
# They are fitted to at most so many rows, and in at most so many columns, which bounds the time.
_MOST_ROWS, _MOST_COLUMNS = 5000, 200
# A density's mass is checked with so many draws, and passes within this factor of 1.
_CHECKING_DRAWS, _MASS_TOLERANCE = 2000, 1.25


class Fitted(NamedTuple):
    log_density: Floats  # at each row
    doubt: float  # by how much its mean may be too low, in nats


def fitted_density(points: Floats, folds: Integers) -> Fitted | None:
    """By the mixture that does best on held-out rows. None if the rows are too few, or a column is constant."""
    learners = _mixtures(points)
    if not learners:
        return None
    fits = cross_fit(
        learners,
        Rows(points),
        Labels.of(np.zeros(len(points))),
        splits_of(folds),
        wants_optimism=[True] * len(learners),
    )
    best = max(fits, key=lambda fit: fit.scores.mean())
    optimism = max(0.0, float(np.median(best.optimism)), min(float(best.optimism.mean()), 1.0))
    # Fitting flatters its own rows as much as it wrongs the others. What more components gained, yet more may gain.
    gained = float(best.scores.mean() - fits[0].scores.mean())
    return Fitted(best.scores[:, 0] + optimism / 2, (optimism + gained) / 2)


def is_normalised(draws: Floats, log_density: Callable[[Floats], Floats], rng: np.random.Generator) -> bool:
    """Whether a density has a mass of 1 in the whole space of its draws, by Meng and Wong's (1996) bridge identity.

    One that lacks its constant does not, nor one that lies on a surface, such as a simplex.
    """
    draws = draws[:_CHECKING_DRAWS]
    learners = _mixtures(draws)
    if not learners:
        return False
    bridge = learners[-1].fit(Rows(draws[::2]), Labels.of(np.zeros(len(draws[::2]))))
    own, others = draws[1::2], bridge.sample(len(draws), rng)
    of_own, of_others = (log_density(each) - bridge(Rows(each))[:, 0] for each in (own, others))
    from_model = expit(-of_own).mean()
    from_bridge = np.nan_to_num(expit(of_others)).mean()
    return bool(from_model / _MASS_TOLERANCE < from_bridge < from_model * _MASS_TOLERANCE)


def _mixtures(points: Floats) -> list["_MixtureLearner"]:
    rows, columns = points.shape
    if columns > _MOST_COLUMNS or not np.ptp(points, axis=0).all():
        return []
    return [_MixtureLearner(each) for each in _COMPONENTS if rows >= _ROWS_A_COLUMN * each * columns]


@dataclass(frozen=True)
class _MixtureLearner:
    components: int

    def fit(self, rows: Rows, labels: Labels) -> "_Mixture":
        points = rows[as_typed]
        points = points[:: 1 + len(points) // _MOST_ROWS]
        centre = np.median(points, axis=0)
        spread = np.maximum(points.std(axis=0), np.finfo(float).tiny)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            gaussians = GaussianMixture(self.components, random_state=0).fit((points - centre) / spread)
        return _Mixture(centre, spread, gaussians, 1 / len(points))


@dataclass(frozen=True, eq=False)
class _Mixture:
    """Of Gaussians, and of a Cauchy law with the weight of one row, which gives a lone outlier a fair density."""

    centre: Floats
    spread: Floats
    gaussians: Any
    cauchy_weight: float

    def __call__(self, rows: Rows) -> Floats:
        points = (rows[as_typed] - self.centre) / self.spread
        of_gaussians = self.gaussians.score_samples(points) + math.log1p(-self.cauchy_weight)
        of_cauchy = multivariate_t(np.zeros(len(self.centre)), df=1).logpdf(points) + math.log(self.cauchy_weight)
        return np.logaddexp(of_gaussians, of_cauchy)[:, None] - np.log(self.spread).sum()

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Of the Gaussians alone."""
        return self.centre + self.spread * adapt(self.gaussians, "the mixture").sample(size, rng)
