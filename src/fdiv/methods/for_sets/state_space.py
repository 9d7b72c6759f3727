"""The state-space distance: how differently sequences move through one shared hidden Markov model."""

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

_MOST_STATES = 40
_ROWS_PER_STATE = 25
# A model is fitted on at most about this many rows, taken as stretches of the sequences.
_FITTED_ROWS = 10_000
_ITERATIONS = 10
# Every transition stays this likely, so that a sequence unlike those fitted still has a path.
_LEAST_CHANCE = 1e-12


class _Chain(NamedTuple):
    """A hidden Markov model with spherical Gaussian emissions."""

    start: Floats
    moves: Floats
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
        centre, unit = pool.mean(axis=0), float(np.sqrt(pool.var(axis=0).mean())) or 1.0
        rows = [(points - centre) / unit for points in sets]
        columns = [(points - centre) / unit for points in others] if others else rows
        distinct = len(distinct_rows(pool)[0])
        if (self.n_states or 0) > distinct:
            raise InputError(f"n_states is {self.n_states:,}, but the sets have only {distinct:,} distinct rows.")
        states = self.n_states or min(max(2, len(pool) // _ROWS_PER_STATE), _MOST_STATES, distinct)

        def distances(rng: np.random.Generator) -> Floats:
            chain = _fit(columns, states, rng)
            of_rows = _root_transitions(chain, rows)
            affinity = of_rows @ (_root_transitions(chain, columns) if others else of_rows).T / states
            return np.where(affinity < 1 - 1e-12, -np.log(np.maximum(affinity, _LEAST_CHANCE)), 0.0)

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
            return np.exp(np.maximum(_log_emission(self.means_, _variances(self), X), -200.0))

    stretches = _stretches(sequences, max(_FITTED_ROWS, _ROWS_PER_STATE * states), rng)
    model = Scaled(
        states,
        "spherical",
        n_iter=_ITERATIONS,
        random_state=int(rng.integers(2**31)),
        init_params="mc",
        implementation="scaling",
        # Slight priors keep a state that loses all its rows from turning into NaN.
        startprob_prior=1 + 1e-6,
        transmat_prior=1 + 1e-6,
        means_weight=1e-6,
    )
    model.startprob_, model.transmat_ = np.full(states, 1 / states), np.full((states, states), 1 / states)
    model.monitor_ = FixedSteps(0.0, _ITERATIONS, False)
    with warnings.catch_warnings():
        # k-means may find fewer centres than states, which only leaves some states alike.
        warnings.simplefilter("ignore")
        model.fit(np.concatenate(stretches), [len(stretch) for stretch in stretches])
    start, moves = (np.maximum(each, _LEAST_CHANCE) for each in (model.startprob_, model.transmat_))
    return _Chain(start, moves, model.means_, _variances(model))


def _variances(model: Any) -> Floats:
    return np.reshape(model._covars_, (model.n_components, -1))[:, 0]


def _log_emission(means: Floats, variances: Floats, points: Floats) -> Floats:
    """Each row's log-likelihood under each state, less the largest."""
    logs = -(cdist(points, means, "sqeuclidean") / variances + points.shape[1] * np.log(variances)) / 2
    return logs - logs.max(axis=1, keepdims=True)


def _stretches(sequences: Sequence[Floats], most_rows: int, rng: np.random.Generator) -> Sequence[Floats]:
    if sum(map(len, sequences)) <= most_rows:
        return sequences
    length = max(20, most_rows // len(sequences))
    chosen = [sequences[i] for i in rng.permutation(len(sequences))[: most_rows // length]]
    return [points[rng.integers(max(1, len(points) - length + 1)) :][:length] for points in chosen]


def _root_transitions(chain: _Chain, sequences: Sequence[Floats]) -> Floats:
    """The square roots of each sequence's own transition matrix, one flattened matrix a row."""
    return np.sqrt([_transitions(chain, points).ravel() for points in sequences])


def _transitions(chain: _Chain, points: Floats) -> Floats:
    """The sequence's transition posteriors, summed over time, with each row scaled to add up to 1."""
    log_emission = _log_emission(chain.means, chain.variances, points)
    emission = np.exp(log_emission)

    # The chance of each state given the past, and of the rest given each state, both up to a factor at each step.
    prior, future = np.empty((2, *emission.shape))
    prior[0], future[-1] = chain.start, 1.0
    for step in range(1, len(points)):
        reached = prior[step - 1] * emission[step - 1]
        prior[step] = reached @ chain.moves / reached.sum()
        rest = emission[-step] * future[-step]
        future[-step - 1] = chain.moves @ rest / rest.sum()

    # The rows of states that the sequence never visits count too, so their tiny weights are scaled as logarithms.
    log_weight = (np.log(prior) + log_emission - np.log((prior * emission * future).sum(axis=1, keepdims=True)))[:-1]
    rest = (emission * future)[1:]
    summed = chain.moves * (np.exp(log_weight - log_weight.max(axis=0)).T @ (rest / rest.sum(axis=1, keepdims=True)))
    return summed / summed.sum(axis=1, keepdims=True)
