"""Checks a user's generator, and finds its extended form and its weight numerically."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv.theory.numerical.piecewise import REACH, Function, Table, tabulate
from fdiv.theory.parts import Part
from fdiv.theory.weights import Piece, PowerTails, Weight, combined, log_prior, mirrored, prior_of

_ROUNDING = 16 * np.finfo(float).eps
# Curvature is measured out to this log ratio, and trusted where it is at least this share of the value.
_CURVATURE_REACH = 24.0
_VISIBLE = 1e-7
# Splines keep this clear of corners, whose places are not known exactly.
_MARGIN = 2e-4


class NotConvex(InputError):
    def __init__(self, t: float) -> None:
        super().__init__(f"The generator is not convex near t = {t:.3g}, so it could give negative values.")
        self.t = t


def part_from_generator(f: Function, reach: float = REACH) -> tuple[Part, float]:
    """The extended generator, and the slope f′(1) that was taken off it. f is evaluated for |log t| ≤ reach."""
    f = elementwise(f)
    # The generator's scale, which some take on only far from 1.
    sizes = [float(abs(f(np.array(1 / t))) + abs(f(np.array(t))) / t) for t in (2.0, 30.0, 1e3, 1e6)]
    size = next((each for each in sizes if each > 1e-9), sizes[-1])
    _check(f, size, reach)
    left, right = _slope_at_one(f, -1), _slope_at_one(f, 1)
    kinked = right - left > 1e-6 * size
    slope = (left + right) / 2 if kinked else _slope_at_one(f, 0)
    slope = round(slope, 6) if abs(slope - round(slope, 6)) < 1e-11 * size else slope

    def below(s: Floats) -> Floats:
        return f(np.exp(s)) - slope * np.expm1(s)

    def above(s: Floats) -> Floats:
        return np.exp(s) * f(np.exp(-s)) + slope * np.expm1(s)

    noise = _ROUNDING * (size + abs(slope))
    tables = [tabulate(branch, 1 if kinked else 2, noise=noise, reach=reach) for branch in (below, above)]
    upper, lower = (_weight_above_half(*pair, size) for pair in zip((below, above), tables, strict=True))
    at_one = Weight((), ((0.0, 2 * (right - left)),) if kinked else ())
    gamma = combined([(1.0, upper), (1.0, at_one), (1.0, mirrored(lower))])
    if gamma == Weight():
        raise InputError("The generator is a straight line, so its divergence is always 0.")
    return Part(tables[0], tables[1], gamma, None), slope


def elementwise(function: Callable[..., Floats]) -> Callable[..., Floats]:
    """A user's function of arrays or of single numbers, as one of arrays in which overflow is infinite."""

    def one(*values: float) -> float:
        try:
            return float(function(*values))
        except OverflowError:
            return math.inf

    def apply(*arguments: Floats) -> Floats:
        with np.errstate(all="ignore"):
            try:
                return np.broadcast_to(np.asarray(function(*arguments), dtype=float), np.broadcast(*arguments).shape)
            except (TypeError, ValueError):
                return np.vectorize(one, otypes=[float])(*arguments)

    return apply


def _check(f: Function, size: float, reach: float) -> None:
    t = np.exp(min(1.0, reach / 28) * np.sinh(np.linspace(-4, 4, 4001)))
    values = f(t)
    if not np.isfinite(values[np.abs(np.log(t)) < 5]).all():
        raise InputError(
            f"The generator must be finite for every t > 0; it is not at {t[~np.isfinite(values)][0]:.3g}."
        )
    t, values = t[np.isfinite(values)], values[np.isfinite(values)]
    if abs(at_one := f(np.ones(1))[0]) > 1e-12 * size:
        raise InputError(f"The generator must be 0 at t = 1, but it is {at_one:.6g}. Subtract that from it.")
    for step in (1, 30):
        share = (t[step:-step] - t[: -2 * step]) / (t[2 * step :] - t[: -2 * step])
        chord = (1 - share) * values[: -2 * step] + share * values[2 * step :]
        excess = values[step:-step] - chord - 1e-12 * (np.abs(chord) + size * (1 + t[step:-step]))
        if (excess > 0).any():
            faults = t[step:-step][excess > 0]
            raise NotConvex(faults[np.abs(np.log(faults)).argmin()])


def _slope_at_one(f: Function, side: int) -> float:
    from scipy.differentiate import derivative

    attempts = [derivative(f, 1.0, initial_step=step, step_direction=side, maxiter=2) for step in (0.05, 5e-3, 5e-4)]
    return float(min(attempts, key=lambda attempt: attempt.error).df)


def _weight_above_half(branch: Function, table: Table, size: float) -> Weight:
    """The weight on the priors above ½, whose log odds are −s."""
    from scipy.interpolate import make_interp_spline

    reach = min(_CURVATURE_REACH, -table.edges[0])
    edges = [0.0, *sorted(-s for s in table.corners() if 1e-3 < -s < reach - 1), reach]
    grids = [np.linspace(a + _MARGIN, b - _MARGIN, max(16, int((b - a) / 0.04))) for a, b in pairwise(edges)]
    splines = [make_interp_spline(odds, branch(-odds), k=7) for odds in grids]

    atoms = []
    for i, (before, after) in enumerate(pairwise(splines), start=1):
        slope_jump, curvature_jump = (float(after(edges[i], nu) - before(edges[i], nu)) for nu in (1, 2))
        if abs(slope_jump) < _MARGIN * abs(curvature_jump):
            # Only the curvature jumps, and it does so where the two slopes meet.
            edges[i] -= slope_jump / curvature_jump
        elif slope_jump > 1e-7 * size * math.exp(-edges[i]):
            atoms.append((edges[i], slope_jump / float(prior_of(-edges[i]))))

    pieces = []
    for (low, high), odds, spline in zip(pairwise(edges), grids, splines, strict=True):
        shape = _Curvature(spline)
        visible = odds[shape.bend(odds) > _VISIBLE * (size + spline(odds))]
        if visible.size > 4 and high == reach:
            pieces.append(Piece(1.0, low=low, log_shape=PowerTails(shape, low, visible[-1])))
        elif visible.size > 4:
            pieces.append(Piece(1.0, low=low, high=high, log_shape=shape))
    return Weight(tuple(pieces), tuple(atoms))


@dataclass(frozen=True, eq=False)
class _Curvature:
    """log γ, from a spline of f(e⁻ˣ) in the log odds x."""

    spline: Callable[..., Floats]

    def bend(self, odds: Floats) -> Floats:
        """t² f″(t)."""
        return self.spline(odds, 2) + self.spline(odds, 1)

    def __call__(self, odds: Floats) -> Floats:
        return np.log(np.maximum(self.bend(odds), np.finfo(float).tiny)) + 2 * odds - 3 * log_prior(odds)
