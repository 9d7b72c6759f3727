"""Spectral clustering of sets, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from fdiv._arrays import Floats, Integers, Seed, as_arrays
from fdiv._columns import as_sets
from fdiv._inputs import check_count, check_width
from fdiv._threads import single_threaded_blas, single_threaded_openmp, thread_count
from fdiv._warnings import emit
from fdiv.samples.method import Method
from fdiv.samples.pair import generator
from fdiv.sets.assignment import Assignment
from fdiv.sets.cuts import normalised_cut
from fdiv.sets.matrix import Comparison, Settings, without_infinities
from fdiv.sets.reference import Reference
from fdiv.sets.spectrum import affinity
from fdiv.theory.divergence import Divergence

# Below this relative eigengap the cut is one of many that are about as good.
_FAINT_GAP = 0.02


class SetClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Cluster sets of vectors by the divergences between them.

    A divergence d becomes the affinity exp(−d²/2σ²), and k-means on the rows of the normalised affinity's
    leading eigenvectors gives a normalised cut (García-García et al., section 5.4). No labels are used.

    Args:
        n_clusters: How many clusters. None chooses, from 1 to 50.
        divergence: As for `pairwise`; an asymmetric one is averaged over both directions.
            With "precomputed", `fit` takes a square matrix of distances.
        method, scale, nan_policy, n_jobs, device: As for `pairwise`.
        width: σ. None takes the one with the largest relative eigengap.
        random_state: Seeds k-means, and the state-space distance. Without one the result is the same on every call.

    Attributes:
        labels_: Each set's cluster, numbered from 0 in order of appearance.
        n_clusters_: The number of clusters found.
        distances_: The symmetric matrix that was clustered.
        affinity_matrix_, width_: The affinity, and its σ.
        eigenvalues_: The leading eigenvalues of the normalised affinity, decreasing.
        embedding_: The unit rows that k-means saw, sets by clusters.
        warnings_: Sentences that say what is doubtful. Each is also raised as an `FdivWarning`.
    """

    _reference: Reference | None

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        divergence: str | Divergence = "jeffreys",
        method: str | Method = "nn-risk",
        scale: str | None = "auto",
        width: float | None = None,
        nan_policy: str = "raise",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        device: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.divergence = divergence
        self.method = method
        self.scale = scale
        self.width = width
        self.nan_policy = nan_policy
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster X, a sequence of samples or a precomputed matrix. y is ignored."""
        if self.n_clusters is not None:
            check_count("n_clusters", self.n_clusters)
        check_width(self.width)
        rng = generator(self.random_state)
        seed, threads = int(rng.integers(2**31)), thread_count(self.n_jobs)

        with single_threaded_blas(), single_threaded_openmp():
            comparison, self.distances_, warnings = self._matrix(X, seed)
            distances = without_infinities(self.distances_)
            labels, spectrum = normalised_cut(distances, self.n_clusters, self.width, seed, threads)
            found = int(labels.max()) + 1
            reason = None if self.n_clusters == 1 else _why_no_structure(distances, labels, comparison, rng)

        if reason and self.n_clusters is None:
            labels, found = np.zeros_like(labels), 1
            warnings.append(f"There is no cluster structure: {reason}. All sets were put in one cluster.")
        elif reason:
            warnings.append(f"There is no cluster structure: {reason}. Treat these clusters as arbitrary.")
        elif found < (self.n_clusters or 0):
            warnings.append(f"Only {found} of the {self.n_clusters} clusters exist: the other sets are identical.")
        elif 1 < found < len(labels) and spectrum.gap(found) < _FAINT_GAP:
            warnings.append(
                f"The sets do not fall clearly into {found} clusters: the relative eigengap is only "
                f"{spectrum.gap(found):.3f}. Try another number of clusters, or let it be chosen."
            )

        self.labels_, self.n_clusters_, self.warnings_ = labels, found, tuple(warnings)
        self.width_, self.affinity_matrix_ = spectrum.width, affinity(distances, spectrum.width)
        self.eigenvalues_, self.embedding_ = spectrum.values, spectrum.embedding(found)
        self._assignment = Assignment.of(distances, labels)
        emit(warnings)
        return self

    def predict(self, X: Any) -> Integers:
        """The nearest cluster to each new set. With "precomputed", X holds their distances to the fitted sets."""
        distances = self._to_fitted(X)
        return self._assignment.assign(distances)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean silhouette of new sets in their nearest clusters, from −1 to 1. y is ignored."""
        distances = self._to_fitted(X)
        return self._assignment.silhouette(distances)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.divergence == "precomputed"
        return tags

    def _matrix(self, data: Any, seed: int) -> tuple[Comparison | None, Floats, list[str]]:
        if self.divergence == "precomputed":
            matrix, self._reference = _checked_distances(data), None
            self._check_set_count(len(matrix))
            return None, (matrix + matrix.T) / 2, []
        samples, settings = as_sets(data, "X"), Settings.of(self, seed)
        comparison = Comparison.of(samples, None, settings)
        self._check_set_count(len(samples))
        self._reference = Reference.of(samples, settings, comparison)
        return comparison, *comparison.symmetric_matrix()

    def _to_fitted(self, data: Any) -> Floats:
        check_is_fitted(self, "labels_")
        if self._reference is None:
            return without_infinities(_checked_distances(data, len(self.distances_)))
        distances, warnings = self._reference.distances(data, self.n_jobs, self.device)
        emit(warnings, depth=2)
        return without_infinities(distances)

    def _check_set_count(self, count: int) -> None:
        if count < 2:
            raise ValueError(f"Clustering needs at least 2 sets; got {count}.")
        if count < (self.n_clusters or 0):
            raise ValueError(f"{self.n_clusters} clusters were asked for, but there are only {count} sets.")


def _checked_distances(data: Any, fitted: int | None = None) -> Floats:
    """A square matrix, or one with a column for each of the `fitted` sets."""
    _, (matrix,) = as_arrays(X=data)
    matrix = np.array(matrix, dtype=float)
    if matrix.ndim != 2 or matrix.shape[1] != (fitted or len(matrix)):
        wanted = f"have a column for each of the {fitted:,} fitted sets" if fitted else "be a square matrix"
        raise ValueError(f"With divergence='precomputed', X must {wanted}; got shape {matrix.shape}.")
    if np.isnan(matrix).any():
        raise ValueError(f"X has a missing value (NaN) at {tuple(np.argwhere(np.isnan(matrix))[0].tolist())}.")
    rounding = 1e-6 * np.abs(matrix[np.isfinite(matrix)]).max(initial=0.0)
    if not fitted and (np.abs(matrix.diagonal()) > rounding).any():
        raise ValueError(
            "X must hold distances, but its diagonal is not 0. If it is an affinity or a similarity, "
            "convert it first, for example with np.sqrt(-np.log(X))."
        )
    if (matrix < -rounding).any():
        raise ValueError(f"X must hold distances, but it has negative entries, down to {matrix.min():.3g}.")
    if not fitted:
        np.fill_diagonal(matrix, 0.0)
    return matrix.clip(min=0.0)


def _why_no_structure(
    distances: Floats, labels: Integers, comparison: Comparison | None, rng: np.random.Generator
) -> str | None:
    off_diagonal = distances[~np.eye(len(distances), dtype=bool)]
    if (len(distances) > 2 and np.ptp(off_diagonal) <= 1e-6 * off_diagonal.max()) or not off_diagonal.any():
        return "all the distances are equal"
    if comparison is None or labels.max() == 0:
        return None
    # A small distinct cluster counts even if the others are one cluster cut up, but a few stragglers do not.
    distinct = [distances[labels == c][:, labels != c].mean() for c in np.flatnonzero(np.bincount(labels) >= 5)]
    between = max([distances[labels[:, None] != labels].mean(), *distinct])
    # Smaller sets are cheaper and noisier, so clearing their chance level settles it.
    longest = max(map(len, comparison.sets))
    for most_rows in sorted({min(100, longest), longest}):
        if between > np.quantile(comparison.chance_entries(most_rows, rng), 0.95):
            return None
    return "the clusters differ no more than sets dealt at random from all the rows do"
