"""The operator T_l, which takes the weight of f to that of the (f, l)-divergence.

It is Theorem 4.5 of García-García, von Luxburg and Santos-Rodríguez (2011).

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
# A tail's rate of decay is read between these log odds, far past any bend.
_FAR_ODDS = np.array([1000.0, 1001.0])
# Where a smooth result is splined: finely near 0, then ever more coarsely out to where float64's ratios end.
_HALF_GRID = np.r_[np.arange(0.05, 30, 0.1), np.geomspace(30.1, 750, 120)]
_GRID = np.r_[-_HALF_GRID[::-1], _HALF_GRID]
# Gauss-Legendre panels in log odds, and the points that are worked out at one time. They trade time for accuracy.
_PANEL_WIDTH, _PANEL_ORDER = 2, 10
_POINTS_A_BLOCK = 64


class Diverges(InputError):
    """T_l's integral is infinite at an end of the priors."""

    def __init__(self, subject: str, end: int) -> None:
        super().__init__(
            f"{subject} is infinite whenever P and Q differ: its integral over the priors diverges at {end}. "
            "Cut the range, for example with priors=(0.001, 0.999)."
        )


def transform(gamma: Weight, curvature: Weight, subject: str) -> Weight:
    """Each of γ's pieces and point masses meets each of the curvature's. Only two point masses give a point mass."""
    # The integrand's factors λ³ and (1−η)³ go with the densities.
    outers = [replace(piece, a=piece.a + 3) for piece in gamma._pieces]
    inners = [replace(piece, b=piece.b + 3) for piece in curvature._pieces]
    pieces, atoms = [], []
    for outer in outers:
        pieces += [_convolved(outer, inner, subject) for inner in inners]
        for z, mass in curvature._atoms:
            scale = mass * float(prior_of(-z)) ** 2 / float(prior_of(z))
            pieces.append(_from_curvature(_Shifted(outer, z, 1), scale, outer.low - z, outer.high - z))
    for x, mass in gamma._atoms:
        for inner in inners:
            scale = mass * float(prior_of(x)) ** 2 / float(prior_of(-x))
            pieces.append(_from_curvature(_Shifted(inner, x, -1), scale, x - inner.high, x - inner.low))
        for z, inner_mass in curvature._atoms:
            atoms.append((x - z, mass * inner_mass * float(prior_of(x) * prior_of(-z) / prior_of(x - z))))
    return Weight(tuple(pieces), tuple(atoms))


def _from_curvature(
    log_curvature: "_Shifted | _Convolution | PowerTails", scale: float, low: float, high: float
) -> Piece:
    """γ(μ) = f″/μ³, with log f″ given as a function of μ's log odds, which are −s."""
    return Piece(scale, a=-3, low=low, high=high, log_shape=log_curvature)


@dataclass(frozen=True)
class _Shifted:
    """y ↦ log piece(offset + sign · y)."""

    piece: Piece
    offset: float
    sign: int

    def __call__(self, odds: Floats) -> Floats:
        return self.piece.log_density(self.offset + self.sign * odds)


def _convolved(outer: Piece, inner: Piece, subject: str) -> Piece:
    from scipy.interpolate import make_interp_spline

    left_decay = _decay(outer, inner, end=0, subject=subject)
    right_decay = _decay(outer, inner, end=1, subject=subject)
    exact = _Convolution(outer, inner, left_decay, right_decay)
    low = outer.low - inner.high
    high = outer.high - inner.low
    if not any(piece.low == -math.inf and piece.high == math.inf for piece in (outer, inner)):
        return _from_curvature(exact, 1.0, low, high)
    # It is smooth everywhere and costly far out, so it is worked out once, on a grid.
    spline = make_interp_spline(_GRID, exact(_GRID), k=7)
    return _from_curvature(PowerTails(spline, _GRID[0], _GRID[-1]), 1.0, low, high)


def _decay(outer: Piece, inner: Piece, end: int, subject: str) -> float:
    """The integrand's exponential rate of decay towards the prior 0 or 1. It is infinite if the integrand stops."""
    limit = max(outer.low, inner.low) if end == 0 else min(outer.high, inner.high)
    if math.isfinite(limit):
        return math.inf
    far = -_FAR_ODDS if end == 0 else _FAR_ODDS
    with np.errstate(invalid="ignore"):
        decay = -float(np.diff(outer.log_density(far) + inner.log_density(far))[0])
    if decay < _SLOWEST_DECAY:
        raise Diverges(subject, end)
    return math.inf if math.isnan(decay) else decay


@dataclass(frozen=True)
class _Convolution:
    """y ↦ log ∫ outer(x) inner(x − y) dx."""

    outer: Piece
    inner: Piece
    left_decay: float
    right_decay: float

    def __call__(self, odds: Floats) -> Floats:
        flat = odds.ravel()
        starts = range(0, max(1, len(flat)), _POINTS_A_BLOCK)
        blocks = [self._of_block(flat[start : start + _POINTS_A_BLOCK]) for start in starts]
        return np.concatenate(blocks).reshape(odds.shape)

    def _of_block(self, y: Floats) -> Floats:
        from scipy.special import logsumexp

        low = np.maximum(self.outer.low, self.inner.low + y)
        high = np.minimum(self.outer.high, self.inner.high + y)
        low = np.where(np.isinf(low), np.minimum(np.minimum(y, 0), high) - _MARGIN, low)
        high = np.where(np.isinf(high), np.maximum(np.maximum(y, 0), low) + _MARGIN, high)
        width = np.maximum(high - low, np.finfo(float).tiny)[:, None]
        panels = math.ceil(width.max(initial=1.0) / _PANEL_WIDTH)
        nodes, weights = legendre(_PANEL_ORDER)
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
