"""The state-space distance: how differently sequences move through one shared hidden Markov model.

García-García, Parrado-Hernández and Díaz-de-María (2011), State-space dynamics distance for clustering sequential data.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from fdiv._core.arrays import Floats, distinct_rows
from fdiv._core.checks import check_count
from fdiv._core.notices import InputError, Notice
from fdiv._runtime.extras import require
from fdiv._runtime.threads import run, single_threaded_openmp
from fdiv.methods.base import Distance
from fdiv.neighbors import Hardware
from fdiv.theory.divergence import Divergence

# More states show finer dynamics, but need rows to fit them, and time that grows with their square.
_MOST_STATES = 40
_ROWS_PER_STATE = 25
# A model is fitted on at most about this many rows, taken as stretches of the sequences.
_FITTED_ROWS = 10_000
_SHORTEST_STRETCH = 20
# The states need only cover the rows, so Baum–Welch is not run until it settles.
_ITERATIONS = 10
# Priors of this weight keep a state that loses all its rows from turning into NaN.
_PRIOR_WEIGHT = 1e-6
# No state's likelihood for a row falls under e to this times the best state's, so that none underflows.
_LEAST_LOG_EMISSION = -200.0
# An affinity this close to 1 is that of equal sequences, but for rounding.
_ROUNDING = 1e-12
# Every transition stays this likely, so that a sequence unlike those fitted still has a path.
_LEAST_CHANCE = 1e-12


class _Chain(NamedTuple):
    """A hidden Markov model with spherical Gaussian emissions."""

    start: Floats
    transitions: Floats
    means: Floats
    variances: Floats


@dataclass(frozen=True)
class StateSpace(Distance):
    n_states: int | None = None
    n_models: int = 10
    seed: int = 0
    name = "state-space"

    def __post_init__(self) -> None:
        if self.n_states is not None:
            check_count("n_states", self.n_states, least=2)
        check_count("n_models", self.n_models)

    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[Notice]]:
        require("hmmlearn", "hmm", "The state-space distance")
        # hmmlearn's priors and floors are in the data's unit, so that is made 1.
        pool = np.concatenate(others or sets)
        centre = pool.mean(axis=0)
        unit = float(np.sqrt(pool.var(axis=0).mean())) or 1.0
        rows = [(points - centre) / unit for points in sets]
        columns = [(points - centre) / unit for points in others] if others else rows
        distinct = len(distinct_rows(pool)[0])
        if (self.n_states or 0) > distinct:
            raise InputError(f"n_states is {self.n_states:,}, but the sets have only {distinct:,} distinct rows.")
        states = self.n_states or min(max(2, len(pool) // _ROWS_PER_STATE), _MOST_STATES, distinct)

        def distances(rng: np.random.Generator) -> Floats:
            chain = _fit(columns, states, rng)
            of_rows = _root_transitions(chain, rows)
            of_columns = _root_transitions(chain, columns) if others else of_rows
            affinity = of_rows @ of_columns.T / states
            return np.where(affinity < 1 - _ROUNDING, -np.log(np.maximum(affinity, _LEAST_CHANCE)), 0.0)

        with single_threaded_openmp():
            models = np.random.default_rng(self.seed).spawn(self.n_models)
            return np.mean(run(distances, models, 1, "Fitting hidden Markov models"), axis=0), []


def _fit(sequences: Sequence[Floats], states: int, rng: np.random.Generator) -> _Chain:
    from hmmlearn.base import ConvergenceMonitor
    from hmmlearn.hmm import GaussianHMM

    class FixedSteps(ConvergenceMonitor):  # type: ignore[misc]
        """The priors let the likelihood fall, which the usual monitor logs as a fault."""

        def report(self, log_prob: float) -> None:
            self.iter += 1

    class Scaled(GaussianHMM):  # type: ignore[misc]
        """The fast forward pass, with each row's likelihoods scaled so that they cannot all underflow."""

        def _compute_likelihood(self, X: Floats) -> Floats:
            return np.exp(np.maximum(_log_emission(self.means_, _variances(self), X), _LEAST_LOG_EMISSION))

    stretches = _stretches(sequences, max(_FITTED_ROWS, _ROWS_PER_STATE * states), rng)
    model = Scaled(
        states,
        "spherical",
        n_iter=_ITERATIONS,
        random_state=int(rng.integers(2**31)),
        init_params="mc",
        implementation="scaling",
        startprob_prior=1 + _PRIOR_WEIGHT,
        transmat_prior=1 + _PRIOR_WEIGHT,
        means_weight=_PRIOR_WEIGHT,
    )
    model.startprob_ = np.full(states, 1 / states)
    model.transmat_ = np.full((states, states), 1 / states)
    model.monitor_ = FixedSteps(0.0, _ITERATIONS, False)
    with warnings.catch_warnings():
        # k-means may find fewer centres than states, which only leaves some states equal.
        warnings.simplefilter("ignore")
        model.fit(np.concatenate(stretches), [len(stretch) for stretch in stretches])
    start, transitions = (np.maximum(each, _LEAST_CHANCE) for each in (model.startprob_, model.transmat_))
    return _Chain(start, transitions, model.means_, _variances(model))


def _variances(model: Any) -> Floats:
    return np.reshape(model._covars_, (model.n_components, -1))[:, 0]


def _log_emission(means: Floats, variances: Floats, points: Floats) -> Floats:
    """Each row's log-likelihood under each state, less the largest."""
    logs = -(cdist(points, means, "sqeuclidean") / variances + points.shape[1] * np.log(variances)) / 2
    return logs - logs.max(axis=1, keepdims=True)


def _stretches(sequences: Sequence[Floats], most_rows: int, rng: np.random.Generator) -> Sequence[Floats]:
    if sum(map(len, sequences)) <= most_rows:
        return sequences
    length = max(_SHORTEST_STRETCH, most_rows // len(sequences))
    chosen = [sequences[i] for i in rng.permutation(len(sequences))[: most_rows // length]]
    starts = [rng.integers(max(1, len(points) - length + 1)) for points in chosen]
    return [points[start : start + length] for points, start in zip(chosen, starts, strict=True)]


def _root_transitions(chain: _Chain, sequences: Sequence[Floats]) -> Floats:
    """The square roots of each sequence's own transition matrix, one flattened matrix a row."""
    return np.sqrt([_transitions(chain, points).ravel() for points in sequences])


def _transitions(chain: _Chain, points: Floats) -> Floats:
    """The sequence's transition posteriors, summed over time, with each row scaled to add up to 1."""
    log_emission = _log_emission(chain.means, chain.variances, points)
    emission = np.exp(log_emission)

    # The forward–backward algorithm (Rabiner, 1989), up to a factor at each step. `forward` is the chance of each state
    # given the earlier rows, and `backward` that of the later rows given each state.
    forward, backward = np.empty((2, *emission.shape))
    forward[0] = chain.start
    backward[-1] = 1.0
    for step in range(1, len(points)):
        filtered = forward[step - 1] * emission[step - 1]
        forward[step] = filtered @ chain.transitions / filtered.sum()
        rest = emission[-step] * backward[-step]
        backward[-step - 1] = chain.transitions @ rest / rest.sum()

    # The rows of states that the sequence never visits count too, so their tiny weights are scaled as logarithms.
    evidence = (forward * emission * backward).sum(axis=1, keepdims=True)
    log_leaving = (np.log(forward) + log_emission - np.log(evidence))[:-1]
    leaving = np.exp(log_leaving - log_leaving.max(axis=0))
    entering = (emission * backward)[1:]
    entering /= entering.sum(axis=1, keepdims=True)
    summed = chain.transitions * (leaving.T @ entering)
    return summed / summed.sum(axis=1, keepdims=True)
