"""The operator T_l, which takes the weight of f to that of the (f, l)-divergence (Theorem 4.5).

Let c = −L″ be the curvature of the loss's Bayes risk. A prior λ of log odds x and a ratio t = eˢ give the
posterior η of log odds x + s, and the new generator has f″(eˢ) = ∫ γ(λ) λ³ (1−η)³ c(η) dx. The integrand is
positive, so nothing cancels, and whether it converges shows in the exponents of its two tails.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv.theory.weights import Piece, PowerTails, Weight, legendre, log_prior, prior_of

# This far beyond its last bend, the integrand is an exact exponential.
_MARGIN = 40.0
# Slower decay than this cannot be told from none.
_SLOWEST_DECAY = 1e-6


class Diverges(InputError):
    """T_l's integral is infinite at an end of the priors."""

    def __init__(self, subject: str, end: int) -> None:
        super().__init__(
            f"{subject} is infinite whenever P and Q differ: its integral over the priors diverges at {end}. "
            "Cut the range, for example with priors=(0.001, 0.999)."
        )


def transform(gamma: Weight, curvature: Weight, subject: str) -> Weight:
    pieces, atoms = [], []
    for outer in gamma._pieces:
        pieces += [_convolved(outer, inner, subject) for inner in curvature._pieces]
        for z, mass in curvature._atoms:
            scale = mass * float(prior_of(-z)) ** 2 / float(prior_of(z))
            pieces.append(_from_curvature(_Moved(_times_cube(outer, "a"), z, 1), scale, outer.low - z, outer.high - z))
    for x, mass in gamma._atoms:
        for inner in curvature._pieces:
            scale = mass * float(prior_of(x)) ** 2 / float(prior_of(-x))
            pieces.append(_from_curvature(_Moved(_times_cube(inner, "b"), x, -1), scale, x - inner.high, x - inner.low))
        for z, inner_mass in curvature._atoms:
            atoms.append((x - z, mass * inner_mass * float(prior_of(x) * prior_of(-z) / prior_of(x - z))))
    return Weight(tuple(pieces), tuple(atoms))


def _from_curvature(
    log_curvature: "_Moved | _Convolution | PowerTails", scale: float, low: float, high: float
) -> Piece:
    """γ(μ) = f″/μ³, with log f″ given as a function of μ's log odds, which are −s."""
    return Piece(scale, a=-3, low=low, high=high, log_shape=log_curvature)


def _times_cube(piece: Piece, which: str) -> Piece:
    return replace(piece, a=piece.a + 3) if which == "a" else replace(piece, b=piece.b + 3)


@dataclass(frozen=True)
class _Moved:
    piece: Piece
    offset: float
    sign: int

    def __call__(self, odds: Floats) -> Floats:
        return self.piece.log_density(self.offset + self.sign * odds)


def _convolved(outer: Piece, inner: Piece, subject: str) -> Piece:
    from scipy.interpolate import make_interp_spline

    outer, inner = _times_cube(outer, "a"), _times_cube(inner, "b")
    decays = []
    for end, sign, unbounded in ((0, -1, max(outer.low, inner.low)), (1, 1, min(outer.high, inner.high))):
        far = sign * np.array([1000.0, 1001.0])
        with np.errstate(invalid="ignore"):
            decay = -np.diff(outer.log_density(far) + inner.log_density(far))[0] if math.isinf(unbounded) else np.inf
        if decay < _SLOWEST_DECAY:
            raise Diverges(subject, end)
        decays.append(math.inf if math.isnan(decay) else float(decay))

    exact = _Convolution(outer, inner, *decays)
    low, high = outer.low - inner.high, outer.high - inner.low
    if not any(piece.low == -math.inf and piece.high == math.inf for piece in (outer, inner)):
        return _from_curvature(exact, 1.0, low, high)
    # It is smooth everywhere and costly far out, so it is worked out once, on a grid.
    half = np.r_[np.arange(0.05, 30, 0.1), np.geomspace(30.1, 750, 120)]
    grid = np.r_[-half[::-1], half]
    return _from_curvature(PowerTails(make_interp_spline(grid, exact(grid), k=7), grid[0], grid[-1]), 1.0, low, high)


@dataclass(frozen=True)
class _Convolution:
    """y ↦ log ∫ outer(x) inner(x − y) dx."""

    outer: Piece
    inner: Piece
    left_decay: float
    right_decay: float

    def __call__(self, odds: Floats) -> Floats:
        flat = odds.ravel()
        return np.concatenate([self._some(flat[i : i + 64]) for i in range(0, len(flat) or 1, 64)]).reshape(odds.shape)

    def _some(self, y: Floats) -> Floats:
        from scipy.special import logsumexp

        low, high = np.maximum(self.outer.low, self.inner.low + y), np.minimum(self.outer.high, self.inner.high + y)
        low = np.where(np.isinf(low), np.minimum(np.minimum(y, 0), high) - _MARGIN, low)
        high = np.where(np.isinf(high), np.maximum(np.maximum(y, 0), low) + _MARGIN, high)
        width = np.maximum(high - low, np.finfo(float).tiny)[:, None]
        panels = math.ceil(width.max(initial=1.0) / 2)
        nodes, weights = legendre(10)
        shares = np.r_[((np.arange(panels)[:, None] + nodes) / panels).ravel(), 0, 1]
        # The two ends stand for the exponential tails beyond them.
        tails = np.broadcast_to([1 / self.left_decay, 1 / self.right_decay], (len(y), 2))
        x = low[:, None] + width * shares
        logs = self.outer.log_density(x) + self.inner.log_density(x - y[:, None])
        return logsumexp(logs, b=np.hstack([width * np.tile(weights / panels, panels), tails]), axis=1)


def kernel(curvature: Weight, odds: Floats, other_odds: Floats) -> Floats:
    """The density at the first prior of the weight of the statistical information at the second."""
    posterior = other_odds - odds
    logs = 2 * log_prior(other_odds) - log_prior(-other_odds) + 3 * (log_prior(-posterior) - log_prior(odds))
    return np.exp(logs) * curvature._at(posterior)
