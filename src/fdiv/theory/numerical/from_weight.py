"""The generator that a weight implies (García-García, von Luxburg and Santos-Rodríguez, 2011, Eq. 2).

For t ≤ 1, f(t) = ∫ (1 − λ − λt) γ(dλ) over the priors from ½ to 1/(1+t), and f′(t) = −∫ λ γ(dλ) there.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv.theory.numerical.from_generator import elementwise
from fdiv.theory.numerical.piecewise import Table, tabulate
from fdiv.theory.parts import Part
from fdiv.theory.weights import Piece, PowerTails, Weight, log_odds, log_prior, mirrored, prior_of, restricted

# Beyond these log odds a prior is too close to 1 for float64 to hand to a user's function.
_USER_REACH = 16.0
# Weights that were found numerically are no smoother than this.
_ACCURACY = 1e-8
# Jumps are looked for in so many cells, each halved until it is about 1e-12 wide. A smooth density then changes across
# it by far less than this share.
_JUMP_CELLS, _HALVINGS, _LEAST_JUMP = 1000, 36, 1e-5


def user_weight(
    density: Callable[[Floats], Floats] | None, masses: Mapping[float, float], priors: tuple[float, float]
) -> Weight:
    if not all(0 < prior < 1 and 0 < mass < math.inf for prior, mass in masses.items()):
        raise InputError(f"masses must map priors strictly between 0 and 1 to positive masses; got {masses!r}.")
    pieces: tuple[Piece, ...] = ()
    if density is not None:
        shape = PowerTails(_LogOf(density), -_USER_REACH, _USER_REACH)
        edges = [-math.inf, *_jumps(shape).tolist(), math.inf]
        grid = np.linspace(-_USER_REACH - 1, _USER_REACH + 1, 4001)
        occupied = grid[shape(grid) > -np.inf]
        pieces = tuple(
            Piece(1.0, low=low, high=high, log_shape=shape)
            for low, high in pairwise(edges)
            if ((occupied > low) & (occupied < high)).any()
        )
    atoms = tuple((float(log_odds(prior)), mass) for prior, mass in masses.items())
    weight = restricted(Weight(pieces, atoms), priors)
    if weight == Weight():
        raise InputError("The weight is 0 everywhere in the range of priors; give a density or a point mass.")
    return weight


def _jumps(log_density: Callable[[Floats], Floats]) -> Floats:
    """The log odds at which a density jumps: a step stays as high however narrowly it is bracketed."""
    grid = np.linspace(-_USER_REACH, _USER_REACH, _JUMP_CELLS)
    left, right = grid[:-1], grid[1:]
    for _ in range(_HALVINGS):
        middle = (left + right) / 2
        steps = np.abs(np.diff(np.exp(log_density(np.stack([left, middle, right]))), axis=0))
        left, right = np.where(steps[0] > steps[1], [left, middle], [middle, right])
    level = np.exp(log_density(grid))
    return right[steps.max(axis=0) > _LEAST_JUMP * (level[:-1] + level[1:])]


@dataclass(frozen=True, eq=False)
class _LogOf:
    """A user's density of priors, as a log density of log odds."""

    density: Callable[[Floats], Floats]

    def __call__(self, odds: Floats) -> Floats:
        values = elementwise(self.density)(prior_of(odds))
        sound = (values >= 0) & np.isfinite(values)
        if not sound.all():
            raise InputError(
                f"A weight must be finite and not negative, or its generator is not convex; it is "
                f"{values[~sound].flat[0]:.3g} at the prior {prior_of(odds)[~sound].flat[0]:.3g}."
            )
        with np.errstate(divide="ignore"):
            return np.log(values)


def part_from_weight(gamma: Weight, w: Weight | None = None) -> Part:
    def branch(weight: Weight) -> Table:
        def generator(s: Floats) -> Floats:
            of_rest, of_prior = _log_moments(weight, -s)
            with np.errstate(over="ignore", invalid="ignore"):
                return np.where(of_rest > -np.inf, np.exp(of_rest) * -np.expm1(s + of_prior - of_rest), 0.0)

        return tabulate(generator, _order(weight), _corners(weight), tolerance=_ACCURACY / 10)

    return Part(branch(gamma), branch(mirrored(gamma)), gamma, w)


def tangent_part(gamma: Weight) -> Part:
    """The integrand (p − q) f′(p/q), which is never below that of f. It need not be convex, so it has no weight."""

    def branch(weight: Weight, moment: int) -> Table:
        def function(s: Floats) -> Floats:
            with np.errstate(over="ignore"):
                return -np.expm1(s) * np.exp(_log_moments(weight, -s)[moment])

        return tabulate(function, _order(weight), _corners(weight), tolerance=_ACCURACY / 10)

    return Part(branch(gamma, moment=1), branch(mirrored(gamma), moment=0), Weight(), None)


def _order(weight: Weight) -> int:
    """The power of s as which the generator vanishes at t = 1. A point mass at ½ is a kink there."""
    return 1 if any(odds == 0 for odds, _ in weight._atoms) else 2


def _corners(weight: Weight) -> list[float]:
    """The values of s at which the generator is not smooth."""
    ends = [end for piece in weight._pieces for end in (piece.low, piece.high)]
    return [-odds for odds in [*ends, *(odds for odds, _ in weight._atoms)]]


def _log_moments(weight: Weight, stops: Floats) -> Floats:
    """The logs of ∫ (1−λ) γ(dλ) and ∫ λ γ(dλ), from log odds of 0 to each of `stops`."""
    corners = [-s for s in _corners(weight) if 0 < -s < stops.max()]
    edges = np.unique(np.concatenate([np.arange(0, stops.max(), 2.0), stops, corners]))
    cells = np.full((2, len(edges)), -np.inf)
    for piece in weight._pieces:
        inside = 1 + np.flatnonzero((edges[:-1] >= piece.low) & (edges[1:] <= piece.high))
        if inside.size:
            cells[:, inside] = np.logaddexp(cells[:, inside], _log_integrals(piece, edges[inside - 1], edges[inside]))
    for odds, mass in weight._atoms:
        if 0 <= odds < stops.max():
            # A kink at t = 1 is shared between the two branches: the middle subgradient.
            moments = math.log(mass / 2 if odds == 0 else mass) + log_prior([-odds, odds])
            after = np.searchsorted(edges, odds, side="right")
            cells[:, after] = np.logaddexp(cells[:, after], moments)
    return np.logaddexp.accumulate(cells, axis=1)[:, np.searchsorted(edges, stops)]


def _log_integrals(piece: Piece, left: Floats, right: Floats) -> Floats:
    from scipy.integrate import cubature

    per_log_odds = piece.per_log_odds()

    def logs(share: Floats) -> Floats:
        odds = left + share * (right - left)
        return per_log_odds.log_density(odds)[:, None] + np.stack([log_prior(-odds), log_prior(odds)], axis=1)

    # Each cell is scaled by the largest so far, so that none overflows and every running sum is accurate.
    peaks = logs(np.linspace(0, 1, 9)[:, None]).max(axis=0)
    level = np.nan_to_num(np.maximum.accumulate(peaks, axis=-1), neginf=0)
    result = cubature(
        lambda share: np.exp(logs(share) - level), [0], [1], rtol=_ACCURACY, atol=_ACCURACY / 10, max_subdivisions=100
    )
    with np.errstate(divide="ignore"):
        return level + np.log(result.estimate * (right - left))
