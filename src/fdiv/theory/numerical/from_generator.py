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
from fdiv.theory.weights import Piece, PowerTails, Weight, combined, log_prior, mirrored, point_mass, prior_of

# The tolerances are relative to the generator's size. Each lies above the error of the numerical step that it follows,
# so that this error is not taken for a feature of the generator.
_ROUNDING = 16 * np.finfo(float).eps
_LEAST_SIZE = 1e-9
_VALUE_TOLERANCE = 1e-12
_SLOPE_TOLERANCE = 1e-11
_LEAST_KINK_AT_ONE = 1e-6
_LEAST_KINK = 1e-7
# Curvature is measured out to this log ratio, and trusted where it is at least this share of the value.
_CURVATURE_REACH = 24.0
_VISIBLE = 1e-7
# Splines keep this clear of corners, whose places are not known exactly. A corner nearer to t = 1 than the second is
# the kink there.
_MARGIN = 2e-4
_NEAREST_CORNER = 1e-3
# A high degree on a fine grid keeps a spline's second derivative accurate.
_SPLINE_DEGREE, _SPLINE_STEP, _LEAST_KNOTS = 7, 0.04, 16


class NotConvex(InputError):
    def __init__(self, t: float) -> None:
        super().__init__(f"The generator is not convex near t = {t:.3g}, so it could give negative values.")
        self.t = t


def part_from_generator(f: Function, reach: float = REACH) -> tuple[Part, float]:
    """The extended generator, and the slope f′(1) that was taken off it. f is evaluated for |log t| ≤ reach."""
    f = elementwise(f)
    # The generator's scale, which some take on only far from 1.
    sizes = [float(abs(f(np.array(1 / t))) + abs(f(np.array(t))) / t) for t in (2.0, 30.0, 1e3, 1e6)]
    size = next((each for each in sizes if each > _LEAST_SIZE), sizes[-1])
    _check(f, size, reach)
    left, right = _slope_at_one(f, -1), _slope_at_one(f, 1)
    kinked = right - left > _LEAST_KINK_AT_ONE * size
    slope = (left + right) / 2 if kinked else _slope_at_one(f, 0)
    if abs(slope - round(slope, 6)) < _SLOPE_TOLERANCE * size:
        slope = round(slope, 6)

    def below(s: Floats) -> Floats:
        return f(np.exp(s)) - slope * np.expm1(s)

    def above(s: Floats) -> Floats:
        return np.exp(s) * f(np.exp(-s)) + slope * np.expm1(s)

    noise = _ROUNDING * (size + abs(slope))
    order = 1 if kinked else 2
    table_below = tabulate(below, order, noise=noise, reach=reach)
    table_above = tabulate(above, order, noise=noise, reach=reach)
    upper = _weight_above_half(below, table_below, size)
    lower = mirrored(_weight_above_half(above, table_above, size))
    at_half = point_mass(2 * (right - left), prior=0.5) if kinked else Weight()
    gamma = combined([(1.0, upper), (1.0, at_half), (1.0, lower)])
    if gamma == Weight():
        raise InputError("The generator is a straight line, so its divergence is always 0.")
    return Part(table_below, table_above, gamma, None), slope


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
    # Densest near t = 1. As sinh 4 is under 28, it stays within reach.
    t = np.exp(min(1.0, reach / 28) * np.sinh(np.linspace(-4, 4, 4001)))
    values = f(t)
    if not np.isfinite(values[np.abs(np.log(t)) < 5]).all():
        raise InputError(
            f"The generator must be finite for every t > 0; it is not at {t[~np.isfinite(values)][0]:.3g}."
        )
    t, values = t[np.isfinite(values)], values[np.isfinite(values)]
    at_one = f(np.ones(1))[0]
    if abs(at_one) > _VALUE_TOLERANCE * size:
        raise InputError(f"The generator must be 0 at t = 1, but it is {at_one:.6g}. Subtract that from it.")
    # Short chords show sharp faults, and long ones gentle faults that rounding would hide.
    for step in (1, 30):
        left, middle, right = slice(-2 * step), slice(step, -step), slice(2 * step, None)
        share = (t[middle] - t[left]) / (t[right] - t[left])
        chord = (1 - share) * values[left] + share * values[right]
        rounding = _VALUE_TOLERANCE * (np.abs(chord) + size * (1 + t[middle]))
        faults = t[middle][values[middle] - chord > rounding]
        if faults.size:
            raise NotConvex(faults[np.abs(np.log(faults)).argmin()])


def _slope_at_one(f: Function, side: int) -> float:
    """From the left for a side of −1, from the right for 1, or from both for 0."""
    from scipy.differentiate import derivative

    attempts = [derivative(f, 1.0, initial_step=step, step_direction=side, maxiter=2) for step in (0.05, 5e-3, 5e-4)]
    return float(min(attempts, key=lambda attempt: attempt.error).df)


def _weight_above_half(branch: Function, table: Table, size: float) -> Weight:
    """The weight on the priors above ½, whose log odds are −s."""
    from scipy.interpolate import make_interp_spline

    reach = min(_CURVATURE_REACH, -table.edges[0])
    corners = sorted(-s for s in table.corners() if _NEAREST_CORNER < -s < reach - 1)
    edges = [0.0, *corners, reach]
    grids = []
    for low, high in pairwise(edges):
        knots = max(_LEAST_KNOTS, int((high - low) / _SPLINE_STEP))
        grids.append(np.linspace(low + _MARGIN, high - _MARGIN, knots))
    splines = [make_interp_spline(odds, branch(-odds), k=_SPLINE_DEGREE) for odds in grids]

    # A jump in the slope is a point mass.
    atoms = []
    for i, (before, after) in enumerate(pairwise(splines), start=1):
        slope_jump, curvature_jump = (float(after(edges[i], nu) - before(edges[i], nu)) for nu in (1, 2))
        if abs(slope_jump) < _MARGIN * abs(curvature_jump):
            # Only the curvature jumps, and it does so where the two slopes meet.
            edges[i] -= slope_jump / curvature_jump
        elif slope_jump > _LEAST_KINK * size * math.exp(-edges[i]):
            atoms.append((edges[i], slope_jump / float(prior_of(-edges[i]))))

    pieces = []
    for (low, high), odds, spline in zip(pairwise(edges), grids, splines, strict=True):
        shape = _Curvature(spline)
        visible = odds[shape.scaled(odds) > _VISIBLE * (size + spline(odds))]
        if visible.size <= 4:  # a straight stretch
            continue
        if high == reach:
            pieces.append(Piece(1.0, low=low, log_shape=PowerTails(shape, low, visible[-1])))
        else:
            pieces.append(Piece(1.0, low=low, high=high, log_shape=shape))
    return Weight(tuple(pieces), tuple(atoms))


@dataclass(frozen=True, eq=False)
class _Curvature:
    """log γ, from a spline of f(e⁻ˣ) in the log odds x."""

    spline: Callable[..., Floats]

    def scaled(self, odds: Floats) -> Floats:
        """t² f″(t)."""
        return self.spline(odds, 2) + self.spline(odds, 1)

    def __call__(self, odds: Floats) -> Floats:
        return np.log(np.maximum(self.scaled(odds), np.finfo(float).tiny)) + 2 * odds - 3 * log_prior(odds)
