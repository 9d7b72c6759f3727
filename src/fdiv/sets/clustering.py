"""Spectral clustering of sets, as a scikit-learn estimator."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from threadpoolctl import threadpool_limits

from fdiv._arrays import Floats, Integers, Seed, as_arrays
from fdiv._inputs import check_count
from fdiv._threads import single_threaded_blas, thread_count
from fdiv._warnings import emit
from fdiv.samples.method import Method
from fdiv.samples.pair import generator
from fdiv.sets.cuts import normalised_cut
from fdiv.sets.matrix import Comparison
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
        method, scale, nan_policy, n_jobs: As for `pairwise`.
        width: σ. None takes the one with the largest relative eigengap.
        random_state: Seeds k-means. Without one the result is the same on every call.

    Attributes:
        labels_: Each set's cluster, numbered from 0 in order of appearance.
        n_clusters_: The number of clusters found.
        distances_: The symmetric matrix that was clustered.
        affinity_matrix_, width_: The affinity, and its σ.
        eigenvalues_: The leading eigenvalues of the normalised affinity, decreasing.
        embedding_: The unit rows that k-means saw, sets by clusters.
        warnings_: Sentences that say what is doubtful. Each is also raised as an `FdivWarning`.
    """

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
    ) -> None:
        self.n_clusters = n_clusters
        self.divergence = divergence
        self.method = method
        self.scale = scale
        self.width = width
        self.nan_policy = nan_policy
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster X, a sequence of samples or a precomputed matrix. y is ignored."""
        if self.n_clusters is not None:
            check_count("n_clusters", self.n_clusters)
        if self.width is not None and not (isinstance(self.width, Real) and 0 < self.width < math.inf):
            raise ValueError(f"width must be a positive number, or None; got {self.width!r}.")
        rng = generator(self.random_state)

        # k-means on one OpenMP thread is as fast at this size, and leaves the process safe to fork.
        with single_threaded_blas(), threadpool_limits(1, "openmp"):
            comparison, matrix, warnings = self._matrix(X)
            self.distances_ = (matrix + matrix.T) / 2
            distances = _finite(self.distances_)
            seed, threads = int(rng.integers(2**31)), thread_count(self.n_jobs)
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
        emit(warnings)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.divergence == "precomputed"
        return tags

    def _matrix(self, data: Any) -> tuple[Comparison | None, Floats, list[str]]:
        if self.divergence == "precomputed":
            matrix = _checked_distances(data)
            self._check_set_count(len(matrix))
            return None, matrix, []
        comparison = Comparison.of(data, None, self.divergence, self.method, self.scale, self.nan_policy, self.n_jobs)
        self._check_set_count(len(comparison.sets))
        return comparison, *comparison.matrix()

    def _check_set_count(self, count: int) -> None:
        if count < 2:
            raise ValueError(f"Clustering needs at least 2 sets; got {count}.")
        if count < (self.n_clusters or 0):
            raise ValueError(f"{self.n_clusters} clusters were asked for, but there are only {count} sets.")


def _checked_distances(data: Any) -> Floats:
    _, (matrix,) = as_arrays(X=data)
    matrix = np.array(matrix, dtype=float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"With divergence='precomputed', X must be a square matrix; got shape {matrix.shape}.")
    if np.isnan(matrix).any():
        raise ValueError(f"X has a missing value (NaN) at {tuple(np.argwhere(np.isnan(matrix))[0].tolist())}.")
    rounding = 1e-6 * np.abs(matrix[np.isfinite(matrix)]).max(initial=0.0)
    if (np.abs(matrix.diagonal()) > rounding).any():
        raise ValueError(
            "X must hold distances, but its diagonal is not 0. If it is an affinity or a similarity, "
            "convert it first, for example with np.sqrt(-np.log(X))."
        )
    if (matrix < -rounding).any():
        raise ValueError(f"X must hold distances, but it has negative entries, down to {matrix.min():.3g}.")
    np.fill_diagonal(matrix, 0.0)
    return matrix.clip(min=0.0)


def _finite(distances: Floats) -> Floats:
    infinite = np.isinf(distances)
    return np.where(infinite, 10 * distances[~infinite].max() or 1.0, distances) if infinite.any() else distances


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
