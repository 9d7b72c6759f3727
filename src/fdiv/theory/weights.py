"""Weights over the prior λ: a density plus point masses.

Priors are held as log odds, which tell 1 − 1e-30 from 1 and mirror by a change of sign.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from fdiv._core.arrays import Floats

# A tail is fitted to three points so far apart in log odds: near enough to be in the tail, far enough to see its slope.
_TAIL_STEP = 1.5
# A fitted exponent this close to a whole number of hundredths is taken to be that.
_ROUND_EXPONENT = 2e-4
# Log odds that differ by less than this are one prior, but for rounding.
_SAME_ODDS = 1e-12


def log_odds(prior: ArrayLike) -> Floats:
    prior = np.asarray(prior, dtype=float)
    with np.errstate(divide="ignore"):
        return np.log(prior) - np.log1p(-prior)


def log_prior(odds: ArrayLike) -> Floats:
    """log λ from its log odds. That of 1 − λ is `log_prior(-odds)`."""
    return -np.logaddexp(0.0, -np.asarray(odds, dtype=float))


def prior_of(odds: ArrayLike) -> Floats:
    return np.exp(log_prior(odds))


@cache
def legendre(order: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


@dataclass(frozen=True)
class Piece:
    """The density scale · λᵃ (1−λ)ᵇ · shape, between two log odds.

    `log_shape` takes log odds, times `direction`; the catalogue needs none.
    """

    scale: float
    a: float = 0.0
    b: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    log_shape: Callable[[Floats], Floats] | None = None
    direction: int = 1

    def log_density(self, odds: Floats) -> Floats:
        """The log of the density, ignoring `low` and `high`."""
        result = np.full(np.shape(odds), math.log(self.scale))
        for power, sign in ((self.a, 1), (self.b, -1)):
            if power:
                result = result + power * log_prior(sign * odds)
        return result + self.log_shape(self.direction * odds) if self.log_shape else result

    def nodes(self, low: Floats, high: Floats, order: int) -> tuple[Floats, Floats]:
        """Log odds and weights, along a new last axis, that integrate in dλ over each finite cell."""
        start, stop = np.clip(low, self.low, self.high), np.clip(high, self.low, self.high)
        unit_nodes, unit_weights = legendre(order)
        width = (stop - start)[..., None]
        odds = start[..., None] + width * unit_nodes
        return odds, width * unit_weights * np.exp(self.per_log_odds().log_density(odds))

    def per_log_odds(self) -> "Piece":
        """The density in the log odds, which has a further factor of λ(1−λ)."""
        return replace(self, a=self.a + 1, b=self.b + 1)

    def mirrored(self) -> "Piece":
        direction = -self.direction if self.log_shape else 1
        return Piece(self.scale, self.b, self.a, -self.high, -self.low, self.log_shape, direction)


@dataclass(frozen=True, repr=False)
class Weight:
    """A measure on the priors from 0 to 1. Call it for its density; `masses` holds the rest.

    Examples:
        >>> import fdiv
        >>> round(float(fdiv.divergences.get("triangular").weight(0.3)), 6)
        8.0

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), Eq. 2.
    """

    _pieces: tuple[Piece, ...] = ()
    _atoms: tuple[tuple[float, float], ...] = ()  # (log odds, mass)

    def __call__(self, prior: ArrayLike) -> Floats:
        return self._at(log_odds(prior))

    def _at(self, odds: Floats) -> Floats:
        odds = np.asarray(odds)
        density = np.zeros(odds.shape)
        for piece in self._pieces:
            inside = (odds >= piece.low) & ((odds < piece.high) | (piece.high == math.inf))
            density[inside] += np.exp(piece.log_density(odds[inside]))
        return density[()]

    @property
    def masses(self) -> dict[float, float]:
        """The point masses, by prior."""
        masses: dict[float, float] = {}
        for odds, mass in self._atoms:
            prior = float(f"{float(prior_of(odds)):.15g}")
            masses[prior] = masses.get(prior, 0.0) + mass
        return masses

    def __repr__(self) -> str:
        return f"Weight({'a' if self._pieces else 'no'} density, masses={self.masses})"


@dataclass(frozen=True, eq=False)
class PowerTails:
    """A log density that is known between two log odds, and goes on as a power of λ or 1 − λ beyond them."""

    known: Callable[[Floats], Floats]
    low: float
    high: float

    def __call__(self, odds: Floats) -> Floats:
        inside = np.clip(odds, self.low, self.high)
        slopes, bends = self._tails
        is_left = odds < inside
        slope = np.where(is_left, slopes[0], slopes[1])
        bend = np.where(is_left, bends[0], bends[1])
        beyond = np.abs(odds - inside)
        return self.known(inside) + slope * beyond + bend * np.expm1(-beyond)

    @cached_property
    def _tails(self) -> tuple[Floats, Floats]:
        """For each end, the fit of slope · x + bend · e⁻ˣ in the distance x outwards. The bend is λ's or 1 − λ's."""
        step = min(_TAIL_STEP, (self.high - self.low) / 4)
        values = self.known(np.array([self.low, self.high]) + np.outer([2, 1, 0], [step, -step]))
        with np.errstate(invalid="ignore"):
            inner, outer = np.nan_to_num(np.diff(values, axis=0), posinf=0, neginf=0)
        bend = (outer - inner) / math.expm1(step) ** 2
        slope = (outer + bend * math.expm1(step)) / step
        # Whether an integral converges may turn on an exact exponent, and exponents are mostly round numbers.
        rounded = slope.round(2)
        return np.where(np.abs(slope - rounded) < _ROUND_EXPONENT, rounded, slope), bend


def power_weight(scale: float, a: float = 0.0, b: float = 0.0) -> Weight:
    """The density scale · λᵃ (1−λ)ᵇ."""
    return Weight((Piece(scale, a, b),))


def point_mass(mass: float, prior: float) -> Weight:
    return Weight((), ((float(log_odds(prior)), mass),))


def combined(terms: list[tuple[float, Weight]]) -> Weight:
    """A sum of positive multiples."""
    return Weight(
        tuple(replace(piece, scale=factor * piece.scale) for factor, w in terms for piece in w._pieces),
        tuple((odds, factor * mass) for factor, w in terms for odds, mass in w._atoms),
    )


def mirrored(weight: Weight) -> Weight:
    """The weight with λ and 1 − λ exchanged."""
    return Weight(
        tuple(piece.mirrored() for piece in reversed(weight._pieces)),
        tuple((-odds, mass) for odds, mass in reversed(weight._atoms)),
    )


def restricted(weight: Weight, priors: tuple[float, float]) -> Weight:
    """The part of the weight in a closed range of priors."""
    low, high = map(float, log_odds(priors))
    cut = [replace(piece, low=max(piece.low, low), high=min(piece.high, high)) for piece in weight._pieces]
    return Weight(
        tuple(piece for piece in cut if piece.low < piece.high),
        tuple(atom for atom in weight._atoms if low <= atom[0] <= high),
    )


def times_variance(weight: Weight, power: float) -> Weight:
    """The weight times (λ(1−λ)) to a power. It must have no mass at 0 or 1."""
    pieces = tuple(replace(piece, a=piece.a + power, b=piece.b + power) for piece in weight._pieces)
    atoms = []
    for odds, mass in weight._atoms:
        log_variance = float(log_prior(odds) + log_prior(-odds))
        atoms.append((odds, mass * math.exp(power * log_variance)))
    return Weight(pieces, tuple(atoms))


def end_masses(weight: Weight) -> Weight:
    """Only the masses at 0 and 1."""
    return Weight((), tuple(atom for atom in weight._atoms if math.isinf(atom[0])))


def quadrature_rule(weight: Weight, reach: float = 40.0) -> tuple[Floats, Floats]:
    """Log odds and weights that integrate a smooth function against the weight, out to ± `reach`."""
    atoms = np.array(weight._atoms).reshape(-1, 2)
    rules = [(atoms[:, 0], atoms[:, 1])]
    for piece in weight._pieces:
        low, high = np.clip([piece.low, piece.high], -reach, reach)
        edges = np.linspace(low, high, math.ceil((high - low) / 2) + 1)
        rules.append(piece.nodes(edges[:-1], edges[1:], order=8))
    odds, weights = (np.concatenate([part.ravel() for part in parts]) for parts in zip(*rules, strict=True))
    return odds, weights


def interpolation_rule(weight: Weight, odds: Floats) -> Floats:
    """Weights that integrate a function known at `odds`, and linear in λ between them, against `weight`.

    The log odds increase along the last axis. A point mass on the last one counts half,
    so that two rules that meet there count it once.
    """
    priors = prior_of(odds)
    left, right = priors[..., :-1], priors[..., 1:]
    # Each cell's weight, and its first moment about the cell's left end.
    whole, moment = np.zeros(left.shape), np.zeros(left.shape)
    for piece in weight._pieces:
        nodes, weights = piece.nodes(odds[..., :-1], odds[..., 1:], order=4)
        whole += weights.sum(axis=-1)
        moment += (weights * (prior_of(nodes) - left[..., None])).sum(axis=-1)
    for place, mass in weight._atoms:
        on_node = np.abs(odds - place) < _SAME_ODDS
        passed = (odds < place) | on_node
        held = np.where(passed[..., :-1] & ~passed[..., 1:], float(mass), 0.0)
        held[..., -1] += np.where(on_node[..., -1], mass / 2, 0.0)
        whole += held
        moment += held * (prior_of(place) - left)
    rule = np.zeros(priors.shape)
    rule[..., 1:] = moment / (right - left)
    rule[..., :-1] += whole - rule[..., 1:]
    return rule
