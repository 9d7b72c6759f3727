"""A Gaussian mixture of the pooled rows, which each sample only adapts (Reynolds, Quatieri and Dunn, 2000).

It works on `monomials`, in which every step of EM is two matrix products. scikit-learn's mixture cannot be adapted
under a prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.ratio.features.maps import monomials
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
        features = monomials(points[:_ROWS])
        mixture = cls(points.shape[1], _seeded_memberships(points[:_ROWS], count) @ features)
        for _ in range(_STEPS - 1):
            mixture = cls(mixture.width, mixture.memberships(features) @ features)
        return mixture

    def memberships(self, features: Floats) -> Floats:
        """Components by rows."""
        return _normalised(self._log_density_coefficients(self.moments) @ features.T)[0]

    def adapted(self, features: Floats, targets: Floats) -> Scorer:
        """Two scores: with each sample's own weights and means, and with its own shapes too."""
        samples = by_sample(features, targets)
        return _MixtureRatio([[self._adapted(each, own_shapes) for each in samples] for own_shapes in (False, True)])

    def _adapted(self, features: Floats, own_shapes: bool) -> Floats:
        prior_rows = _PRIOR_FOR_SHAPES if own_shapes else _PRIOR_FOR_MEANS
        prior = prior_rows * self.moments / (self.moments[:, :1] + 1e-9)
        coefficients = self._log_density_coefficients(self.moments)
        for _ in range(_ADAPTING_STEPS):
            moments = _normalised(coefficients @ features.T)[0] @ features + prior
            coefficients = self._log_density_coefficients(moments, None if own_shapes else self.moments)
        return coefficients

    def _log_density_coefficients(self, moments: Floats, shapes_from: Floats | None = None) -> Floats:
        """Each component's log weight plus log density, as a combination of the monomials."""
        weights, means, covariances = self._parameters(moments)
        if shapes_from is not None:
            covariances = self._parameters(shapes_from)[2]
        precisions = np.linalg.inv(covariances)
        linear = (precisions @ means[..., None])[..., 0]
        form = np.zeros((len(means), self.width + 1, self.width + 1))
        # Only the upper triangle is kept, where each product of two columns stands for both its orders.
        form[:, 1:, 1:] = -precisions * (1 - np.eye(self.width) / 2)
        form[:, 0, 1:] = linear
        log_determinants = np.linalg.slogdet(precisions)[1]
        form[:, 0, 0] = np.log(weights / weights.sum()) + (log_determinants - (linear * means).sum(axis=1)) / 2
        return form[:, *np.triu_indices(self.width + 1)]

    def _parameters(self, moments: Floats) -> tuple[Floats, Floats, Floats]:
        """Weights, means and covariances."""
        first, second = np.triu_indices(self.width + 1)
        weights = moments[:, 0] + 1e-9
        products = np.empty((len(moments), self.width + 1, self.width + 1))
        products[:, first, second] = products[:, second, first] = moments / weights[:, None]
        means = products[:, 0, 1:]
        floor = (_VARIANCE_FLOOR + 1 / (1 + weights))[:, None, None] * np.eye(self.width)
        return weights, means, products[:, 1:, 1:] - means[:, :, None] * means[:, None] + floor


@dataclass(frozen=True, eq=False)
class _MixtureRatio:
    pairs: Sequence[Sequence[Floats]]  # the coefficients for x and for y, for each score

    def __call__(self, features: Floats) -> Floats:
        return np.column_stack([_normalised(x @ features.T)[1] - _normalised(y @ features.T)[1] for x, y in self.pairs])


def _seeded_memberships(points: Floats, count: int) -> Floats:
    from scipy.cluster.hierarchy import fcluster, ward

    # Ward's merging on a few hundred rows finds separate clusters more surely than one run of k-means.
    few = points[:_SEED_ROWS]
    clusters = fcluster(ward(few), count, "maxclust")
    centres = np.array([few[clusters == each].mean(axis=0) for each in np.unique(clusters)])
    nearest = (centres @ points.T - (centres**2).sum(axis=1)[:, None] / 2).argmax(axis=0)
    return np.eye(len(centres))[:, nearest]


def _normalised(logs: Floats) -> tuple[Floats, Floats]:
    """The softmax down each column, and the log of its sum."""
    top = logs.max(axis=0)
    shares = np.exp(np.maximum(logs - top, _LEAST_EXPONENT))
    total = shares.sum(axis=0)
    return shares / total, top + np.log(total)
