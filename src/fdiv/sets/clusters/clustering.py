"""Spectral clustering of sets, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from fdiv._core.arrays import Floats, Integers, Seed, renumbered
from fdiv._core.checks import as_name, check_count, check_width, generator, salted
from fdiv._core.notices import InputError, Notice, emit, one_of_each_kind
from fdiv._core.spelling import option
from fdiv._runtime.memory import check_matrix_fits
from fdiv._runtime.threads import single_threaded_blas, single_threaded_openmp, thread_count
from fdiv.io.opening import hold_tables
from fdiv.methods.base import SetMethod
from fdiv.sets.clusters import descriptors, doubts, landmarks, marks, outliers
from fdiv.sets.clusters.assignment import Assignment
from fdiv.sets.clusters.landmarks import Assigned
from fdiv.sets.clusters.measure import ByDefault, ByMatrix, ByMethod, Fitted
from fdiv.sets.matrix import Settings, without_infinities
from fdiv.sets.sketching.sketches import prepare
from fdiv.sets.sketching.views import Views
from fdiv.sets.spectral import counting, cuts
from fdiv.sets.spectral.population import Population
from fdiv.sets.spectral.spectrum import affinity, classical_scaling
from fdiv.tables.design.of_sets import SetDesign
from fdiv.tables.values.table import Table
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

# So many of the next best numbers of clusters are reported.
_RUNNERS_UP = 3


class SetClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Cluster sets of vectors by the divergences between them.

    A divergence d becomes the affinity exp(−d²/2σ²), and k-means on the rows of the normalised affinity's
    leading eigenvectors gives a normalised cut (García-García et al., section 5.4). Where the clusters are unclear,
    a graph of neighbours is cut too. No labels are used, nor any column that is constant within every set.

    Args:
        n_clusters: How many clusters. None chooses, from 1 to 50.
        divergence: As for `pairwise`; an asymmetric one is averaged over both directions.
            With "precomputed", `fit` takes a square matrix of distances.
        method: "auto" is the distance of `nearest_sets`, squared, which allows for each set's effective size.
            With another `divergence`, a `width` or a `device` it is "nn-risk" alone. The rest are as for `pairwise`.
        scale, nan_policy, n_jobs, device: As for `pairwise`.
        width: σ. None takes the one with the largest relative eigengap.
        n_landmarks: Cluster only so many sets, drawn at random, and give each other set its nearest cluster.
            "auto" takes 1,000 if there are over 4,000 sets. None clusters them all.
        random_state: Seeds k-means, the landmarks, the centres and the state-space distance.
            Without one the result is the same on every call.

    Attributes:
        labels_: Each set's cluster, numbered from 0 in order of appearance.
        n_clusters_: The number of clusters found.
        runners_up_: If that was chosen, the next best numbers.
        stability_: For each cluster, from 0 to 1, how well it is found again in 80% of the sets. Doubt it under 0.6.
        marks_: For each cluster, the columns that set it apart and how, such as {"age": "high"}.
        odd_sets_: The positions of the sets that resemble no others. Each still has the label of its nearest cluster.
        landmarks_: The positions of the sets that were clustered, which the attributes below describe.
        design_: How they were read: a `SetDesign`, or None for a precomputed matrix.
        descriptors_: For each column that is constant within every set, its `Association` with the clusters.
        distances_, method_: Their symmetric matrix, and the method that gave it.
        views_: The names of the views that the default distance blends, or none for another method.
        blended_distances_: The matrix that was cut, which is `distances_` made finite.
        points_: Sets by 2: a map of it, by classical scaling.
        affinity_matrix_, width_: Its affinity, and that one's σ.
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

    landmarks_: Integers
    n_clusters_: int
    _cut: cuts.Cut

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        divergence: str | Divergence = "jeffreys",
        method: str | SetMethod = "auto",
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
        rng = salted(generator(self.random_state))
        self._seed = int(rng.integers(2**31))
        with single_threaded_blas(), single_threaded_openmp():
            samples = None if self.divergence == "precomputed" else hold_tables(X, "X")
            fitted = self._fit_measure(X, samples, rng)
            self._measure = fitted.measure
            self.method_ = fitted.measure.name
            self.distances_ = fitted.measured.distances
            self.blended_distances_ = without_infinities(self.distances_)
            on_the_cut = self._fit_cut(fitted)
        self.labels_, is_odd, on_the_sets = self._fit_assignment(fitted.measured.notices, samples)
        self._describe(fitted)

        self.odd_sets_ = np.flatnonzero(is_odd)
        self.warnings_ = (*on_the_sets, *on_the_cut, *doubts.odd_set_notices(is_odd, samples))
        self._stability: Floats | None = None
        emit(self.warnings_)
        return self

    @property
    def stability_(self) -> Floats:
        """It takes twenty more cuts, so it is worked out when first asked for."""
        check_is_fitted(self, "labels_")
        if self._stability is None:
            with single_threaded_blas(), single_threaded_openmp():
                self._stability = self._cut.stability(self._seed)
        return self._stability

    @property
    def points_(self) -> Floats:
        check_is_fitted(self, "labels_")
        return classical_scaling(self.blended_distances_, 2)[0]

    def predict(self, X: Any) -> Integers:
        """The nearest cluster to each new set. With "precomputed", X holds their distances to the fitted sets."""
        check_is_fitted(self, "labels_")
        samples = None if self.divergence == "precomputed" else hold_tables(X, "X")
        labels, is_odd, warnings = self._assign(samples or X)
        emit(warnings + doubts.odd_set_notices(is_odd, samples))
        return labels

    def score(self, X: Any, y: Any = None) -> float:
        """The mean silhouette of new sets in their nearest clusters, from −1 to 1. y is ignored."""
        check_is_fitted(self, "labels_")
        measured = self._measure(X, self.n_jobs, self.device)
        emit(measured.notices)
        return self._assignment.silhouette(without_infinities(measured.distances))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.divergence == "precomputed"
        return tags

    def _fit_measure(self, data: Any, samples: list[Table] | None, rng: np.random.Generator) -> Fitted:
        if samples is None:
            fitted = ByMatrix.fit(data)
            self.landmarks_ = np.arange(len(fitted.measured.distances))
            self._check_set_count(len(self.landmarks_))
            return fitted
        self._check_set_count(len(samples))
        self.landmarks_ = landmarks.choose(len(samples), self.n_landmarks, self.n_clusters, rng)
        chosen = [samples[i] for i in self.landmarks_.tolist()]
        is_jeffreys = catalogue.get(self.divergence) == catalogue.get("jeffreys")
        is_default = as_name(self.method) == "auto" and is_jeffreys and self.width is None and self.device is None

        # The cut holds about eight matrices, the default distance half as many again, and each thread two.
        matrices = (12 if is_default else 8) + 2 * thread_count(self.n_jobs)
        way_round = f"Cluster through landmark sets, with {option('n_landmarks', 1000)}."
        check_matrix_fits(len(chosen), len(chosen), matrices, way_round)

        # A fault in any set shows now rather than minutes later, and dropped rows are counted over them all.
        of_all = prepare(samples, self.nan_policy).notices if len(chosen) < len(samples) else []
        fitted = (ByDefault if is_default else ByMethod).fit(chosen, Settings.of(self, self._seed, as_sets=True))
        notices = one_of_each_kind([*of_all, *fitted.measured.notices]) if of_all else fitted.measured.notices
        return fitted._replace(measured=fitted.measured._replace(notices=notices))

    def _fit_cut(self, fitted: Fitted) -> list[Notice]:
        distances = self.blended_distances_
        most = self.n_clusters or counting.most_clusters(len(distances))
        spectra = cuts.gaussian_spectra(distances, most, self.width, thread_count(self.n_jobs))
        population = Population(distances, fitted.sketched.fitted if fitted.sketched else None)
        gap = None if self.n_clusters == 1 else population.gap(self._seed)

        counts = [self.n_clusters] if self.n_clusters else counting.ranked_counts(population, gap, spectra, self._seed)
        k, *runners_up = counts
        cut = cuts.normalised_cut(distances, spectra, k, self._seed)
        why_none = None if k == 1 else counting.why_no_clusters(distances, gap, cut.labels, bool(self.n_clusters))
        if why_none and self.n_clusters is None:
            cut = cut._replace(labels=np.zeros_like(cut.labels))
            runners_up = counts
        elif self.width is None:
            cut = cuts.or_cut_of_neighbours(cut, self._seed, centres=not isinstance(fitted.measure, ByDefault))

        gaussian = cuts.widest_gap(spectra, k)
        self._cut = cut
        self.n_clusters_ = cut.n_clusters
        self.runners_up_ = tuple(runners_up[:_RUNNERS_UP])
        self.width_ = gaussian.width
        self.eigenvalues_ = gaussian.values
        self.affinity_matrix_ = affinity(distances, gaussian.width)
        self.embedding_ = cut.spectrum._replace(diffuses=False).embedding(cut.n_clusters)
        eigengap = gaussian.gap(cut.n_clusters)
        return doubts.cut_notices(cut.n_clusters, self.n_clusters, len(distances), eigengap, why_none)

    def _fit_assignment(self, notices: list[Notice], samples: list[Table] | None) -> Assigned:
        """Learn to place further sets, and place any that were not landmarks."""
        labels = self._cut.labels
        self._assignment = Assignment.of(self.blended_distances_, labels)
        plain_distances = np.sqrt(self.blended_distances_)
        self._odd_limits = outliers.cluster_limits(plain_distances, labels)[labels]
        is_odd = outliers.are_odd(plain_distances, self._odd_limits, among_themselves=True)
        assigned = Assigned(labels, is_odd, notices)
        if samples is None or len(samples) == len(labels):
            return assigned

        assigned = landmarks.extend(assigned, self.landmarks_, samples, self._assign)
        labels = renumbered(assigned.labels)
        self._assignment = self._assignment._replace(labels=labels[self.landmarks_])
        self._cut = self._cut._replace(labels=labels[self.landmarks_])
        return assigned._replace(labels=labels)

    def _describe(self, fitted: Fitted) -> None:
        labels = self._cut.labels
        self.views_ = Views.names() if isinstance(fitted.measure, ByDefault) else ()
        self.design_ = None
        self.marks_: list[dict[str | int, str]] = [{} for _ in range(self.n_clusters_)]
        self.descriptors_ = {}
        if fitted.prepared and fitted.sketched:
            self.design_ = SetDesign.of(fitted.prepared, fitted.sketched.fitted.effective_rows)
            self.marks_ = marks.marks(fitted.sketched, labels)
            self.descriptors_ = descriptors.associations(fitted.prepared, labels, self._seed)

    def _assign(self, data: Any) -> Assigned:
        measured = self._measure(data, self.n_jobs, self.device)
        distances = without_infinities(measured.distances)
        limits = self._odd_limits[distances.argmin(axis=1)]
        is_odd = outliers.are_odd(np.sqrt(distances), limits, among_themselves=False)
        return Assigned(self._assignment.assign(distances), is_odd, measured.notices)

    def _check_set_count(self, count: int) -> None:
        if count < 2:
            raise InputError(f"Clustering needs at least 2 sets; got {count}.")
        if count < (self.n_clusters or 0):
            raise InputError(f"{self.n_clusters} clusters were asked for, but there are only {count} sets.")
