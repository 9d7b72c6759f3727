"""Each set's nearest sets, its outlier score and its place on a map, all by the default distance."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Seed
from fdiv._core.checks import check_count, generator, salted
from fdiv._core.notices import InputError, Notice, emit
from fdiv._core.results import NearestSets
from fdiv._runtime.memory import check_matrix_fits
from fdiv.io.opening import hold_tables
from fdiv.neighbors import Hardware
from fdiv.sets.distance import NEIGHBOURS, SetDistance
from fdiv.sets.oddness import Neighboured, oddness
from fdiv.sets.sketching.sketches import Sketches, prepare
from fdiv.sets.spectral.spectrum import classical_scaling

# Distances in hand at one time, so that no whole matrix is needed.
_STRIP_CELLS = 2**20

# From some sketches to the fitted sets.
_Squared = Callable[[Sketches], Floats]


def nearest_sets(
    sets: Any,
    others: Any = None,
    *,
    k: int = 5,
    scale: str | None = "auto",
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
) -> NearestSets:
    """The k nearest of `others` to each set. Without `others`, those among the sets, and never itself.

    The distance is that of `SetClustering`: Hellinger's between soft counts on shared centres, which is 1 for sets that
    do not overlap, and a little of those between the covariances and between the means. It is as if every set were
    worth as many independent rows as the median one.

    Args:
        sets, others, scale, nan_policy, n_jobs: As for `pairwise`.
        k: How many for each set, or all if there are fewer.
        rng: Seeds the centres. Without one the result is the same on every call.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 1, 10, 12)]
        >>> fdiv.nearest_sets(sets, k=1).indices.ravel().tolist()
        [1, 0, 3, 2]
    """
    check_count("k", k)
    distance, own, notices = _measured(sets, others, scale, nan_policy, rng, n_jobs)
    emit(notices)
    return _nearest(distance.squared, own, distance.fitted, k)


def outlier_scores(
    sets: Any,
    others: Any = None,
    *,
    scale: str | None = "auto",
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
) -> Floats:
    """How odd each set is, against `others` or else the rest: about 1 for an ordinary set, and higher for an odder.

    It is the mean distance to the five nearest, over what is usual for a set of its effective size, and among those
    five. So neither a short set nor a member of a loose cluster is odd. The arguments are those of `nearest_sets`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 0, 0, 3, 0, 0)]
        >>> int(fdiv.outlier_scores(sets).argmax())
        5
    """
    distance, own, notices = _measured(sets, others, scale, nan_policy, rng, n_jobs)
    emit(notices)
    fitted = distance.fitted
    # The noise is left in, since a departure that would be nothing in a short set is much in a long one.
    among_fitted = _nearest(distance.squared_with_noise, fitted, fitted, NEIGHBOURS)
    found = among_fitted if own is fitted else _nearest(distance.squared_with_noise, own, fitted, NEIGHBOURS)
    return oddness(Neighboured(own, found), Neighboured(fitted, among_fitted))


def embed(
    sets: Any,
    n_components: int = 2,
    *,
    scale: str | None = "auto",
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
) -> Floats:
    """One point for each set, whose distances are those of `nearest_sets` as nearly as `n_components` columns allow.

    It is classical scaling, so the first columns show the most. The other arguments are those of `nearest_sets`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> fdiv.embed([rng.normal(mean, 1, (60, 2)) for mean in (0, 1, 2, 3)]).shape
        (4, 2)

    References:
        Torgerson (1952), Multidimensional scaling.
    """
    check_count("n_components", n_components)
    tables = hold_tables(sets, "sets")
    check_matrix_fits(len(tables), max(len(tables), n_components), 4, "Embed a part of the sets.")
    distance, own, notices = _measured(tables, None, scale, nan_policy, rng, n_jobs)
    emit(notices)
    return classical_scaling(np.vstack([strip for _, strip in _strips(distance.squared, own, own)]), n_components)[0]


def _measured(
    sets: Any, others: Any, scale: str | None, nan_policy: str, rng: Seed, n_jobs: int | None
) -> tuple[SetDistance, Sketches, list[Notice]]:
    """The distance to `others`, or else to the sets themselves; the sketches of `sets`; and any notices."""
    tables = hold_tables(sets, "sets")
    fitted = [] if others is None else hold_tables(others, "others")
    if len(tables) + len(fitted) < 2:
        raise InputError("There is only one set, and nothing to compare it with.")
    hardware = Hardware.of(n_jobs, None)
    prepared = prepare(tables + fitted, nan_policy, first_fitted=len(tables) if fitted else 0)
    seed = int(salted(generator(rng)).integers(2**31))
    distance = SetDistance.fit(prepared, scale, seed, hardware)
    own = distance.sketched.sketch(prepared.samples[: len(tables)], hardware) if fitted else distance.fitted
    return distance, own, prepared.notices + distance.sketched.notices


def _nearest(squared: _Squared, own: Sketches, fitted: Sketches, k: int) -> NearestSets:
    k = min(k, len(fitted) - 1 if own is fitted else len(fitted))
    indices = []
    distances = []
    for top, strip in _strips(squared, own, fitted):
        if own is fitted:
            np.fill_diagonal(strip[:, top:], np.inf)
        # They are sorted by position first, so that ties go to the earlier set.
        nearest = np.sort(np.argpartition(strip, k - 1, axis=1)[:, :k])
        order = np.take_along_axis(strip, nearest, axis=1).argsort(kind="stable")
        nearest = np.take_along_axis(nearest, order, axis=1)
        indices.append(nearest)
        distances.append(np.sqrt(np.take_along_axis(strip, nearest, axis=1)))
    return NearestSets(np.vstack(indices), np.vstack(distances))


def _strips(squared: _Squared, own: Sketches, fitted: Sketches) -> Iterator[tuple[int, Floats]]:
    step = max(1, _STRIP_CELLS // len(fitted))
    for top in range(0, len(own), step):
        yield top, squared(own.at(slice(top, top + step)))
