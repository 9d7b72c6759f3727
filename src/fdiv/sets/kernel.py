"""A kernel on sets, for scikit-learn's kernel machines."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fdiv._core.arrays import Floats
from fdiv._core.checks import as_name, check_width
from fdiv._core.notices import emit
from fdiv._runtime.memory import check_matrix_fits
from fdiv.io.opening import hold_tables
from fdiv.methods.base import SetMethod
from fdiv.methods.neighbor.knn import KNN
from fdiv.sets.matrix import ScaledSets, Settings, without_infinities
from fdiv.sets.precomputed import checked_distances
from fdiv.sets.reference import Reference
from fdiv.sets.spectral.spectrum import affinity
from fdiv.theory.divergence import Divergence

# Eigenvalues under this share of the largest are rounding noise.
_ZERO = 1e-10


class DivergenceKernel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn sets into their kernel values against the training sets, for `SVC(kernel="precomputed")` and its kin.

    A divergence d becomes exp(−d/2σ²). Divergences grow like squared distances, so this is a Gaussian kernel.
    Estimates need not make it positive semi-definite, so the training matrix's negative eigenvalues are set to 0.
    That is a linear map of the rows, and new sets pass through the same one: `transform` of a training set is its row
    of `fit_transform`, and a set's row does not depend on what it is transformed with.

    Args:
        divergence: As for `pairwise`; an asymmetric one is averaged over both directions.
            With "precomputed", `fit` takes a square matrix of divergences, and `transform` the rows of new sets.
        method: As for `pairwise`. "auto" is "knn", which still ranks sets that do not overlap; or "nn-risk" if
            rows repeat or "knn" cannot estimate the divergence.
        scale, nan_policy, n_jobs, device: As for `pairwise`. The scale is fitted on the training sets.
        width: σ. None makes 2σ² the median divergence between training sets.

    Attributes:
        method_, width_: The method and the σ in use.
        eigenvalues_: Those of the training matrix before any was set to 0, decreasing.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> fdiv.DivergenceKernel().fit(sets).transform(sets[:2]).shape
        (2, 6)
    """

    _reference: Reference | None

    def __init__(
        self,
        *,
        divergence: str | Divergence = "jeffreys",
        method: str | SetMethod = "auto",
        scale: str | None = "auto",
        width: float | None = None,
        nan_policy: str = "raise",
        n_jobs: int | None = -1,
        device: Any = None,
    ) -> None:
        self.divergence = divergence
        self.method = method
        self.scale = scale
        self.width = width
        self.nan_policy = nan_policy
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep X, a sequence of samples, as the training sets. y is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit, and return the training sets' own matrix: symmetric and positive semi-definite."""
        self._fit(X)
        factor = self._basis * np.sqrt(self.eigenvalues_[: self._basis.shape[1]])
        return factor @ factor.T

    def transform(self, X: Any) -> Floats:
        """The kernel between each of these sets and each training set."""
        check_is_fitted(self)
        if self._reference is None:
            distances = checked_distances(X, len(self._basis))
        else:
            distances, warnings = self._reference.distances(X, self.n_jobs, self.device)
            emit(warnings, depth=2)
        return affinity(np.sqrt(distances), self.width_) @ self._basis @ self._basis.T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.divergence == "precomputed"
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self._basis)

    def _fit(self, sets: Any) -> None:
        check_width(self.width)
        if self.divergence == "precomputed":
            distances = checked_distances(sets)
            distances = (distances + distances.T) / 2
            self._reference = None
            self.method_ = "precomputed"
        else:
            samples = hold_tables(sets, "X")
            settings = Settings.of(self)
            check_matrix_fits(len(samples), len(samples), 7, "Fit on fewer sets, and transform the rest.")
            scaled = ScaledSets.of(samples, None, settings)
            if as_name(self.method) == "auto" and KNN._suits(scaled.sets, scaled.divergence):
                scaled = replace(scaled, method=KNN())
            distances, warnings = scaled.symmetric_matrix()
            emit(warnings, depth=2)
            self._reference = Reference.of(samples, settings, scaled)
            self.method_ = scaled.method.name
        self.width_ = self.width or _median_width(distances)
        values, vectors = np.linalg.eigh(affinity(np.sqrt(distances), self.width_))
        self.eigenvalues_ = values[::-1]
        self._basis = vectors[:, ::-1][:, self.eigenvalues_ > _ZERO * values[-1]]


def _median_width(divergences: Floats) -> float:
    """The median heuristic."""
    positive = without_infinities(divergences)[divergences > 0]
    return float(np.sqrt(np.median(positive) / 2)) if positive.size else 1.0
