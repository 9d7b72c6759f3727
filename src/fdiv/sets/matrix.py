"""The matrix of divergences between sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice, emit
from fdiv._core.spelling import can_pass
from fdiv._runtime.memory import check_matrix_fits
from fdiv._runtime.threads import single_threaded_blas
from fdiv.io.opening import hold_tables
from fdiv.methods import registry
from fdiv.methods.base import SetMethod
from fdiv.methods.caps import size_warnings
from fdiv.methods.for_sets.codebook import Codebook
from fdiv.methods.neighbor.nn_risk import NNRisk
from fdiv.neighbors import Hardware
from fdiv.sets.sketching.sketches import prepare
from fdiv.sets.sketching.views import Sketched
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.points.encoding import encoded
from fdiv.tables.points.scaling import scale_sets
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import reported

# An infinite distance becomes this many times the largest finite one: beyond every width, without overflowing.
_INFINITY_FACTOR = 10
# Rows that are clipped at one time, which spares a copy of the matrix.
_STRIP_ROWS = 256


def pairwise(
    sets: Any,
    others: Any = None,
    *,
    divergence: str | Divergence = "jeffreys",
    method: str | SetMethod = "nn-risk",
    scale: str | None = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
    device: Any = None,
) -> Floats:
    """The divergence between every pair of sets: entry [i, j] is D(sets[i] ‖ others[j]).

    No entry is negative. Without `others` the sets are compared with each other; the diagonal is
    then 0, and the matrix is exactly symmetric if the divergence is. Doubts are raised as `FdivWarning`.

    Args:
        sets: A sequence of samples, each of two or more rows, all with the same columns.
        others: A second such sequence.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        method: "nn-risk", "nn-bound" or "knn"; or `NNRisk`, `NNBound` or `KNN`, to set options.
            "codebook" compares soft counts on shared centres, in a time that grows in line with the rows.
            "mmd", "state-space", "nn-separation" and "nn-separation-stratified" give `fdiv.distances` instead.
        scale: "auto" whitens by the covariance within sets, fitted on `others` if given. None changes nothing.
        nan_policy: As for `estimate`.
        n_jobs: Threads; -1 is every core. Under `joblib.parallel_config(backend="dask")` the cluster works instead.
        device: As for `estimate`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> matrix = fdiv.pairwise(sets)
        >>> bool(matrix[0, 1] < matrix[0, 3])
        True

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), sections 5 and 6.
    """
    scaled = ScaledSets.of(sets, others, Settings(divergence, method, scale, nan_policy, n_jobs, device))
    matrix, warnings = scaled.checked_matrix()
    emit(warnings)
    return matrix


def without_infinities(distances: Floats) -> Floats:
    infinite = np.isinf(distances)
    if not infinite.any():
        return distances
    stand_in = _INFINITY_FACTOR * distances[~infinite].max(initial=0.0) or 1.0
    return np.where(infinite, stand_in, distances)


class Settings(NamedTuple):
    """The user's arguments, unchecked."""

    divergence: str | Divergence
    method: str | SetMethod
    scale: str | None
    nan_policy: str
    n_jobs: int | None
    device: Any = None
    seed: int = 0
    as_sets: bool = False  # whether to set aside the columns that describe a whole set

    @classmethod
    def of(cls, estimator: Any, seed: int = 0, as_sets: bool = False) -> "Settings":
        arguments = (getattr(estimator, field) for field in cls._fields if field not in ("seed", "as_sets"))
        return cls._make([*arguments, seed, as_sets])


@dataclass(frozen=True)
class ScaledSets:
    """Checked and scaled sets, and how to compare them. For the codebook, a set is its shares of the centres."""

    sets: Sequence[Floats]
    others: Sequence[Floats] | None
    divergence: Divergence
    method: SetMethod
    hardware: Hardware
    notices: list[Notice]
    prepared: Prepared
    sketched: Sketched | None = None

    @classmethod
    def of(cls, sets: Any, others: Any, settings: Settings) -> "ScaledSets":
        divergence = catalogue.get(settings.divergence)
        chosen = registry.for_sets(settings.method, settings.seed)
        chosen._check(divergence)
        registry.check_device(chosen, settings.device)
        hardware = Hardware.of(settings.n_jobs, settings.device)
        tables = hold_tables(sets, "sets")
        count = len(tables)
        if others is not None:
            tables += hold_tables(others, "others")
        _check_memory(chosen, count, len(tables) - count or count)
        # The others, if there are any, decide the scale.
        first_fitted = 0 if others is None else count

        if isinstance(chosen, Codebook):
            prepared = prepare(tables, settings.nan_policy, first_fitted, settings.as_sets)
            sketched = Sketched.of(prepared, settings.scale, settings.seed, hardware)
            notices = prepared.notices + sketched.notices
            fitted = list(sketched.fitted.shares)
            if others is None:
                return cls(fitted, None, divergence, chosen, hardware, notices, prepared, sketched)
            new = list(sketched.sketch(prepared.samples[:count], hardware).shares)
            return cls(new, fitted, divergence, chosen, hardware, notices, prepared, sketched)

        prepared = Prepared.of(tables, settings.nan_policy, first_fitted, as_sets=settings.as_sets)
        registry.check_sizes(chosen, prepared.samples)
        values, of_encoding = encoded(prepared)
        with single_threaded_blas():
            values = scale_sets(values[:count], values[count:] or None, settings.scale, hardware.threads)
        notices = prepared.notices + of_encoding
        return cls(values[:count], values[count:] or None, divergence, chosen, hardware, notices, prepared)

    def matrix(self) -> tuple[Floats, list[Notice]]:
        with single_threaded_blas():
            raw, warnings = self.method._matrix(self.sets, self.others, self.divergence, self.hardware)
        if self.others is None:
            np.fill_diagonal(raw, 0.0)
        for top in range(0, len(raw), _STRIP_ROWS):
            strip = slice(top, top + _STRIP_ROWS)
            raw[strip] = reported(self.divergence, raw[strip])
        return raw, self.notices + warnings

    def checked_matrix(self) -> tuple[Floats, list[Notice]]:
        matrix, warnings = self.matrix()
        return matrix, warnings + self.size_warnings(matrix)

    def size_warnings(self, matrix: Floats) -> list[Notice]:
        sizes = np.array([len(sample) for sample in self.prepared.samples])
        return size_warnings(matrix, sizes[: len(self.sets)], sizes[self.prepared.first_fitted :], self.others is None)

    def symmetric_matrix(self) -> tuple[Floats, list[Notice]]:
        """The mean of both directions."""
        matrix, warnings = self.matrix()
        if self.others is None:
            return (matrix + matrix.T) / 2, warnings
        if self.divergence.is_symmetric and self.method._is_symmetric:
            return matrix, warnings
        backward, _ = replace(self, sets=self.others, others=self.sets).matrix()
        return (matrix + backward.T) / 2, warnings


def _check_memory(method: SetMethod, rows: int, columns: int) -> None:
    way_round = "Compare a part at a time."
    if can_pass("others"):
        way_round = "Compare the sets with a few hundred of them, passed as `others`, or a part at a time."
    way_round += " Clustering needs no whole matrix: it goes through landmark sets."
    # nn-risk works in strips, and the other methods on whole matrices.
    matrices = 2 if isinstance(method, NNRisk) else 5
    check_matrix_fits(rows, columns, matrices, way_round)
