"""Each set's nearest sets, its outlier score and its place on a map, all from one distance between sketches."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Seed
from fdiv._core.checks import check_count, generator, salted
from fdiv._core.notices import InputError, Notice, emit
from fdiv._core.results import NearestSets
from fdiv._runtime.memory import check_matrix_fits
from fdiv.io.opening import hold_tables
from fdiv.neighbors import Hardware
from fdiv.sets.sketching import views
from fdiv.sets.sketching.sketches import Sketches, prepare
from fdiv.sets.sketching.views import Sketched
from fdiv.sets.spectral.spectrum import classical_scaling

# Distances in hand at one time, so that no whole matrix is needed.
_STRIP_CELLS = 2**21
# More neighbours give steadier scores, but make the members of a small cluster odd.
_OUTLIER_NEIGHBOURS = 5
# The neighbours' own spacing counts only within this factor of the usual, so that odd sets cannot excuse each other.
_LOCAL_RANGE = 2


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

    The distance is Hellinger's between soft counts on shared centres, from 0 to 1, as if every set were of the median
    size. A little of the distance between the means is added, so sets that do not overlap are still ranked.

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
    sketched, own, notices = _sketched(sets, others, scale, nan_policy, rng, n_jobs)
    emit(notices)
    return _nearest(sketched, own, k)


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

    It is the mean distance to the five nearest, over what is usual both among all the sets and among those five,
    so that the members of a loose cluster are not odd. The distance and arguments are those of `nearest_sets`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 0, 0, 3, 0, 0)]
        >>> int(fdiv.outlier_scores(sets).argmax())
        5
    """
    sketched, own, notices = _sketched(sets, others, scale, nan_policy, rng, n_jobs)
    among_fitted = _nearest(sketched, sketched.fitted, _OUTLIER_NEIGHBOURS)
    found = among_fitted if others is None else _nearest(sketched, own, _OUTLIER_NEIGHBOURS)
    # A single fitted set has no neighbours.
    spacings = among_fitted.distances.mean(axis=1) if among_fitted.distances.size else np.ones(1)
    usual = np.median(spacings[spacings > 0]) if spacings.any() else 1.0
    local = spacings[found.indices].mean(axis=1).clip(usual / _LOCAL_RANGE, _LOCAL_RANGE * usual)
    emit(notices)
    return found.distances.mean(axis=1) / np.sqrt(usual * local)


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
    sketched, own, notices = _sketched(tables, None, scale, nan_policy, rng, n_jobs)
    emit(notices)
    return classical_scaling(np.vstack([strip**2 for _, strip in _strips(sketched, own)]), n_components)[0]


def _sketched(
    sets: Any, others: Any, scale: str | None, nan_policy: str, rng: Seed, n_jobs: int | None
) -> tuple[Sketched, Sketches, list[Notice]]:
    """The fitted sets, which are `others` if given; the sketches of `sets`; and any notices."""
    tables = hold_tables(sets, "sets")
    fitted = [] if others is None else hold_tables(others, "others")
    if len(tables) + len(fitted) < 2:
        raise InputError("There is only one set, and nothing to compare it with.")
    hardware = Hardware.of(n_jobs, None)
    prepared = prepare(tables + fitted, nan_policy, first_fitted=len(tables) if fitted else 0)
    seed = int(salted(generator(rng)).integers(2**31))
    sketched = Sketched.of(prepared, scale, seed, hardware)
    own = sketched.sketch(prepared.samples[: len(tables)], hardware) if fitted else sketched.fitted
    return sketched, own, prepared.notices + sketched.notices


def _nearest(sketched: Sketched, of: Sketches, k: int) -> NearestSets:
    among_themselves = of is sketched.fitted
    candidates = len(sketched.fitted.moments.sizes)
    k = min(k, candidates - 1 if among_themselves else candidates)
    indices = []
    distances = []
    for top, strip in _strips(sketched, of):
        if among_themselves:
            np.fill_diagonal(strip[:, top:], np.inf)
        # They are sorted by position first, so that ties go to the earlier set.
        nearest = np.sort(np.argpartition(strip, k - 1, axis=1)[:, :k])
        order = np.take_along_axis(strip, nearest, axis=1).argsort(kind="stable")
        nearest = np.take_along_axis(nearest, order, axis=1)
        indices.append(nearest)
        distances.append(np.take_along_axis(strip, nearest, axis=1))
    return NearestSets(np.vstack(indices), np.vstack(distances))


def _strips(sketched: Sketched, of: Sketches) -> Iterator[tuple[int, Floats]]:
    step = max(1, _STRIP_CELLS // len(sketched.fitted.moments.sizes))
    for top in range(0, len(of.moments.sizes), step):
        yield top, views.distances(sketched.views(of, slice(top, top + step)))
