"""Spectral clustering of sets, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from fdiv._core.arrays import Floats, Integers, Seed
from fdiv._core.checks import check_count, check_width, generator
from fdiv._core.notices import InputError, Notice, emit, one_of_each_kind, option
from fdiv._runtime.memory import check_matrix_fits
from fdiv._runtime.threads import single_threaded_blas, single_threaded_openmp, thread_count
from fdiv.methods.base import SetMethod
from fdiv.sets import landmarks
from fdiv.sets.assignment import Assignment
from fdiv.sets.cuts import DECISIVE_GAP, normalised_cut, renumbered
from fdiv.sets.matrix import ScaledSets, Settings, without_infinities
from fdiv.sets.precomputed import checked_distances
from fdiv.sets.reference import Reference
from fdiv.sets.spectrum import affinity
from fdiv.sets.structure import why_no_structure
from fdiv.tables.frames import as_tables
from fdiv.tables.prepared import Prepared
from fdiv.tables.table import Table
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
        n_landmarks: Cluster only so many sets, drawn at random, and give each other set its nearest cluster.
            "auto" takes 1,000 if there are over 4,000 sets. None clusters them all.
        random_state: Seeds k-means, the landmarks and the state-space distance.
            Without one the result is the same on every call.

    Attributes:
        labels_: Each set's cluster, numbered from 0 in order of appearance.
        n_clusters_: The number of clusters found.
        landmarks_: The positions of the sets that were clustered, which the attributes below describe.
        distances_: Their symmetric matrix.
        affinity_matrix_, width_: The affinity, and its σ.
        eigenvalues_: The leading eigenvalues of the normalised affinity, decreasing.
        embedding_: The unit rows that k-means saw, sets by clusters.
        warnings_: Sentences that say what is doubtful. Each is also raised as an `FdivWarning`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> fdiv.SetClustering(2).fit_predict(sets).tolist()
        [0, 0, 0, 1, 1, 1]

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), section 6. Ng, Jordan and Weiss (2001), On spectral
        clustering.
    """

    _reference: Reference | None
    landmarks_: Integers

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        divergence: str | Divergence = "jeffreys",
        method: str | SetMethod = "nn-risk",
        scale: str | None = "auto",
        width: float | None = None,
        n_landmarks: int | str | None = "auto",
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
        self.n_landmarks = n_landmarks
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
            samples = None if self.divergence == "precomputed" else as_tables(X, "X")
            scaled, self.distances_, warnings = self._matrix(X, samples, seed, rng)
            distances = without_infinities(self.distances_)
            labels, spectrum, source = normalised_cut(distances, self.n_clusters, self.width, seed, threads)
            found = int(labels.max()) + 1
            reason = None if self.n_clusters == 1 else why_no_structure(distances, labels, scaled, rng)

        if reason and self.n_clusters is None:
            labels, found = np.zeros_like(labels), 1
            warnings.append(
                Notice("no-structure", f"There is no cluster structure: {reason}. All sets were put in one cluster.")
            )
        elif reason:
            warnings.append(
                Notice("no-structure", f"There is no cluster structure: {reason}. Treat these clusters as arbitrary.")
            )
        elif found < (self.n_clusters or 0):
            warnings.append(
                Notice(
                    "fewer-clusters",
                    f"Only {found} of the {self.n_clusters} clusters exist: the other sets are identical.",
                )
            )
        elif 1 < found < len(labels) and spectrum.gap(found) < _FAINT_GAP:
            warnings.append(
                Notice(
                    "unclear-clusters",
                    f"The sets do not fall clearly into {found} clusters: the relative eigengap is only "
                    f"{spectrum.gap(found):.3f}. Try another number of clusters, or let it be chosen.",
                )
            )
        elif self.n_clusters is None and found > max(3, len(labels) / 3) and spectrum.gap(found) < DECISIVE_GAP:
            warnings.append(
                Notice(
                    "unclear-clusters",
                    f"{found} clusters were chosen for only {len(labels)} sets, so they may be pairs within larger "
                    "groups. Give the number of clusters if you know it.",
                )
            )

        self._assignment = Assignment.of(distances, labels)
        if samples and len(samples) > len(labels):
            labels, warnings = landmarks.extend(labels, self.landmarks_, samples, self._assign, warnings)
            labels = renumbered(labels)
            self._assignment = self._assignment._replace(labels=labels[self.landmarks_])
        self.labels_, self.n_clusters_, self.warnings_ = labels, found, tuple(warnings)
        self.width_, self.affinity_matrix_ = spectrum.width, affinity(distances, spectrum.width)
        self.eigenvalues_, self.embedding_ = spectrum.values, source.embedding(found)
        emit(warnings)
        return self

    def predict(self, X: Any) -> Integers:
        """The nearest cluster to each new set. With "precomputed", X holds their distances to the fitted sets."""
        check_is_fitted(self, "labels_")
        labels, warnings = self._assign(X)
        emit(warnings)
        return labels

    def score(self, X: Any, y: Any = None) -> float:
        """The mean silhouette of new sets in their nearest clusters, from −1 to 1. y is ignored."""
        check_is_fitted(self, "labels_")
        distances, warnings = self._to_fitted(X)
        emit(warnings)
        return self._assignment.silhouette(distances)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.divergence == "precomputed"
        return tags

    def _matrix(
        self, data: Any, samples: list[Table] | None, seed: int, rng: np.random.Generator
    ) -> tuple[ScaledSets | None, Floats, list[Notice]]:
        if samples is None:
            matrix = checked_distances(data)
            self._check_set_count(len(matrix))
            self._reference, self.landmarks_ = None, np.arange(len(matrix))
            return None, (matrix + matrix.T) / 2, []
        self.landmarks_ = landmarks.choose(len(samples), self.n_landmarks, self.n_clusters, rng)
        chosen, settings = [samples[i] for i in self.landmarks_.tolist()], Settings.of(self, seed)
        way_round = f"Cluster through landmark sets, with {option('n_landmarks', 1000)}."
        check_matrix_fits(len(chosen), len(chosen), 7 + 2 * thread_count(self.n_jobs), way_round)
        scaled = ScaledSets.of(chosen, None, settings)
        self._check_set_count(len(samples))
        self._reference = Reference.of(chosen, settings, scaled)
        matrix, warnings = scaled.symmetric_matrix()
        if len(chosen) < len(samples):
            # A fault in any set shows now rather than minutes later, and dropped rows are counted over them all.
            warnings = one_of_each_kind([*Prepared.of(samples, self.nan_policy).notices, *warnings])
        return scaled, matrix, warnings

    def _to_fitted(self, data: Any) -> tuple[Floats, list[Notice]]:
        if self._reference is None:
            return without_infinities(checked_distances(data, len(self.distances_))), []
        distances, warnings = self._reference.distances(data, self.n_jobs, self.device)
        return without_infinities(distances), warnings

    def _assign(self, data: Any) -> tuple[Integers, list[Notice]]:
        distances, warnings = self._to_fitted(data)
        return self._assignment.assign(distances), warnings

    def _check_set_count(self, count: int) -> None:
        if count < 2:
            raise InputError(f"Clustering needs at least 2 sets; got {count}.")
        if count < (self.n_clusters or 0):
            raise InputError(f"{self.n_clusters} clusters were asked for, but there are only {count} sets.")
