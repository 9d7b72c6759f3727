"""A Gaussian mixture of the pooled rows, which each sample only adapts (Reynolds, Quatieri and Dunn, 2000).

It works on `monomials`, in which every step of EM is two matrix products. scikit-learn's mixture cannot be adapted
under a prior.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.ratio.features.maps import monomial_factors, monomials
from fdiv.ratio.learners.base import Scorer, by_sample

# The pooled fit has so many rows and steps of EM, and starts from the clusters of so many rows. Adapting takes few
# steps.
_ROWS, _STEPS, _SEED_ROWS, _ADAPTING_STEPS = 4000, 25, 300, 6
# So many rows' worth of the pooled fit keeps a component that one sample lacks well defined: its mean, or its shape
# too.
_PRIOR_FOR_MEANS, _PRIOR_FOR_SHAPES = 0.5, 3.0
# No component is narrower than this in variance, besides one row's worth.
_VARIANCE_FLOOR = 1e-3
# Below e to this power, a share would only slow the arithmetic down with subnormal numbers.
_LEAST_EXPONENT = -60


@dataclass(frozen=True, eq=False)
class Mixture:
    width: int
    moments: Floats  # components by monomials: their sums over each one's rows

    @classmethod
    def fit(cls, points: Floats, count: int) -> "Mixture":
        """The points are in random order."""
        return cls.fit_each(points, [count])[0]

    @classmethod
    def fit_each(cls, points: Floats, counts: Sequence[int]) -> list["Mixture"]:
        """One of each number of components."""
        features = monomials(points[:_ROWS])
        width = points.shape[1]
        mixtures = []
        for memberships in _seeded_memberships(points[:_ROWS], counts):
            moments: Floats = memberships @ features
            for _ in range(_STEPS - 1):
                moments = _Components.of(moments, width).expected_moments(features)
            mixtures.append(cls(width, moments))
        return mixtures

    def memberships(self, features: Floats) -> Floats:
        """Components by rows."""
        return _Components.of(self.moments, self.width).memberships(features)

    def adapted(self, features: Floats, targets: Floats) -> Scorer:
        """Two scores: with each sample's own weights and means, and with its own shapes too."""
        pooled = _Components.of(self.moments, self.width)
        of_x, of_y = (self._adapted(each, pooled) for each in by_sample(features, targets))
        return _MixtureRatio(list(zip(of_x, of_y, strict=True)))

    def _adapted(self, features: Floats, pooled: "_Components") -> list[Floats]:
        """The coefficients for each score."""
        of_one_row = self.moments / (self.moments[:, :1] + 1e-9)
        first_moments = pooled.expected_moments(features)
        found = []
        for prior_rows, shapes_from in ((_PRIOR_FOR_MEANS, pooled), (_PRIOR_FOR_SHAPES, None)):
            prior = prior_rows * of_one_row
            components = _Components.of(first_moments + prior, self.width, shapes_from)
            for _ in range(_ADAPTING_STEPS - 1):
                components = _Components.of(components.expected_moments(features) + prior, self.width, shapes_from)
            found.append(components.coefficients())
        return found


class _Components(NamedTuple):
    weights: Floats
    means: Floats
    precisions: Floats
    log_determinants: Floats  # of the precisions

    @classmethod
    def of(cls, moments: Floats, width: int, shapes_from: "_Components | None" = None) -> "_Components":
        """The M step."""
        weights = moments[:, 0] + 1e-9
        averages = moments / weights[:, None]
        means = averages[:, 1 : width + 1]
        if shapes_from is not None:
            return shapes_from._replace(weights=weights, means=means)
        first, second = monomial_factors(width)
        products = np.empty((len(moments), width + 1, width + 1))
        products[:, first, second] = products[:, second, first] = averages
        floor = (_VARIANCE_FLOOR + 1 / (1 + weights))[:, None, None] * np.eye(width)
        covariances = products[:, 1:, 1:] - means[:, :, None] * means[:, None] + floor
        return cls(weights, means, np.linalg.inv(covariances), -np.linalg.slogdet(covariances)[1])

    def memberships(self, features: Floats) -> Floats:
        """The E step."""
        shares, _ = _scaled_densities(self.coefficients(), features)
        shares *= 1 / shares.sum(axis=0)
        return shares

    def expected_moments(self, features: Floats) -> Floats:
        return self.memberships(features) @ features

    def coefficients(self) -> Floats:
        """Each component's log weight plus log density, as a combination of the monomials."""
        weights, means, precisions, log_determinants = self
        width = means.shape[1]
        linear = (precisions @ means[..., None])[..., 0]
        form = np.zeros((len(means), width + 1, width + 1))
        # Only the upper triangle is kept, where each product of two columns stands for both its orders.
        form[:, 1:, 1:] = precisions * (np.eye(width) / 2 - 1)
        form[:, 0, 1:] = linear
        form[:, 0, 0] = np.log(weights / weights.sum()) + (log_determinants - (linear * means).sum(axis=1)) / 2
        first, second = monomial_factors(width)
        return form[:, first, second]


@dataclass(frozen=True, eq=False)
class _MixtureRatio:
    pairs: Sequence[Sequence[Floats]]  # the coefficients for x and for y, for each score

    def __call__(self, features: Floats) -> Floats:
        return np.column_stack([_log_density(x, features) - _log_density(y, features) for x, y in self.pairs])


def _seeded_memberships(points: Floats, counts: Sequence[int]) -> Iterator[Floats]:
    from scipy.cluster.hierarchy import fcluster, ward

    # Ward's merging on a few hundred rows finds separate clusters more surely than one run of k-means.
    few = points[:_SEED_ROWS]
    merges = ward(few)
    for count in counts:
        clusters = fcluster(merges, count, "maxclust")
        centres = np.array([few[clusters == each].mean(axis=0) for each in np.unique(clusters)])
        nearest = (centres @ points.T - (centres**2).sum(axis=1)[:, None] / 2).argmax(axis=0)
        yield np.eye(len(centres))[:, nearest]


def _scaled_densities(coefficients: Floats, features: Floats) -> tuple[Floats, Floats]:
    """Components by rows, as shares of each row's largest; and the log of that."""
    logs = coefficients @ features.T
    top = logs.max(axis=0)
    logs -= top
    return np.exp(np.maximum(logs, _LEAST_EXPONENT, out=logs), out=logs), top


def _log_density(coefficients: Floats, features: Floats) -> Floats:
    shares, top = _scaled_densities(coefficients, features)
    return top + np.log(shares.sum(axis=0))
