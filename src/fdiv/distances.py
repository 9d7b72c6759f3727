"""The distances that García-García et al. (2011) compare their estimators with.

Each returns a matrix of distances between sets, ready for `SetClustering(divergence="precomputed")`. They take
`others`, `nan_policy` and `n_jobs` as `pairwise` does. They use the columns as they are, as the paper does;
pass `scale="auto"` if the columns have different units.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Seed
from fdiv._core.checks import generator
from fdiv._core.notices import InputError, emit
from fdiv.methods.base import Distance
from fdiv.methods.for_sets.mmd import MMD
from fdiv.methods.for_sets.separation import Separation
from fdiv.methods.for_sets.state_space import StateSpace
from fdiv.sets.matrix import ScaledSets, Settings

__all__ = ["mmd", "nn_separation", "state_space"]


def mmd(
    sets: Any,
    others: Any = None,
    *,
    width: float | None = None,
    scale: str | None = None,
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
) -> Floats:
    """The maximum mean discrepancy (Gretton et al., 2007): the distance between two sets' mean embeddings.

    Its square is mean k(x, x′) + mean k(y, y′) − 2·mean k(x, y) over all pairs, with k = exp(−‖x − y‖²/2σ²).

    Args:
        width: σ. None takes the median distance between the pooled rows, those of `others` if given.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> int(fdiv.distances.mmd(sets)[0].argmax()) >= 3
        True
    """
    return _matrix(MMD(width), sets, others, scale, nan_policy, n_jobs)


def nn_separation(
    sets: Any,
    others: Any = None,
    *,
    stratified: bool = False,
    scale: str | None = None,
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
) -> Floats:
    """1 − 2·error of the 1-NN rule at telling two sets apart, or 0 if the error is above a half.

    The error is the exact mean over every way to train on half of the pooled rows, rounded down, and test on the
    rest (Mullin and Sukthankar, 2000). Sets of unequal size are above 0 even if they follow one distribution.

    Args:
        stratified: Train on half of each set, rather than on half of the pool.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> int(fdiv.distances.nn_separation(sets)[0].argmax()) >= 3
        True
    """
    return _matrix(Separation(stratified), sets, others, scale, nan_policy, n_jobs)


def state_space(
    sets: Any,
    rng: Seed = None,
    *,
    others: Any = None,
    n_states: int | None = None,
    n_models: int = StateSpace.n_models,
    scale: str | None = None,
    nan_policy: str = "raise",
) -> Floats:
    """The state-space distance between sequences, whose rows must be in time order. It needs the `hmm` extra.

    One hidden Markov model of K states is fitted to all the sequences, or to `others` if given. Each sequence's
    transition posteriors give it a matrix A with rows that sum to 1, and the distance is −log(Σ √(A·A′) / K).

    Args:
        rng: Seeds the models. Without one they are the same on every call.
        n_states: K. None takes one for every 25 rows, up to 40.
        n_models: The distance is the mean over this many models, since one depends much on its seed.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> fdiv.distances.state_space(sets, n_states=2, n_models=1).shape
        (6, 6)
    """
    if _holds_sets(rng):
        raise InputError("The second argument of state_space is rng. Pass a second list of sets as others=.")
    seed = 0 if rng is None else int(generator(rng).integers(2**31))
    return _matrix(StateSpace(n_states, n_models, seed), sets, others, scale, nan_policy, n_jobs=1)


def _holds_sets(value: Any) -> bool:
    """A flat sequence of integers is a seed."""
    if isinstance(value, Sequence | np.ndarray):
        return len(value) > 0 and np.ndim(value[0]) > 0
    return isinstance(value, Mapping)


def _matrix(method: Distance, sets: Any, others: Any, scale: str | None, nan_policy: str, n_jobs: int | None) -> Floats:
    matrix, warnings = ScaledSets.of(sets, others, Settings("jeffreys", method, scale, nan_policy, n_jobs)).matrix()
    emit(warnings, depth=2)
    return matrix
