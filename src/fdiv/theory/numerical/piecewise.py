"""Branches held as piecewise polynomials.

A user's generator is a NumPy function, and one made from a weight is an integral. As a table, either
runs on any array library, has gradients, and keeps its relative accuracy as t nears 1.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from array_api_compat import device
from numpy.polynomial import chebyshev

from fdiv._core.arrays import Array, Floats, Namespace
from fdiv._core.notices import InputError
from fdiv.theory.branches import horner

# A higher degree needs fewer panels, but costs more to evaluate and loses digits as a sum of powers.
_DEGREE = 12
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_TO_POWERS = np.column_stack(
    [np.pad(chebyshev.cheb2poly(np.eye(k + 1)[k]), (0, _DEGREE - k)) for k in range(_DEGREE + 1)]
)
# The ends are checked too, since a kink may hide between the last node and the edge.
_CHECKS = np.array([-1 + 1e-9, -0.37, 0.05, 0.61, 1 - 1e-9])
# Halving stops at this relative width, which only a corner reaches. So many panels mean that the function is noise.
_NARROWEST = 1e-10
_MOST_PANELS = 4000
# Panels narrower than this mark a corner, and those this close together mark the same one.
_CORNER_WIDTH, _CORNER_GAP = 1e-3, 5e-3
# Close to t = 1 a function is a small difference of larger terms, with this relative error over |s|.
_CANCELLATION = 1e-14
# The tail is read where the function is still this far from overflow.
_LARGEST_VALUE = 1e290
# The tail is flat if a step is under this share of the value, and converges if its steps shrink by this factor.
# Otherwise it grows: exponentially from this rate on, and as a line below it.
_FLAT, _SHRINKING, _LEAST_RATE = 1e-11, 0.9, 0.01
# e⁻⁷⁰⁰ is about the smallest ratio that float64 holds.
REACH = 700.0

Function = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Table:
    """f(eˢ) = polynomial · (1 − eˢ)^order · exp(growth · s) on each panel. Left of the first it is a line."""

    edges: Floats
    coefficients: Floats  # powers by panels, the line first; in x, which runs from −1 to 1 across a panel
    order: int
    growth: float
    at_zero: float

    def __call__(self, s: Array, xp: Namespace) -> Array:
        place = {"device": device(s)} if "torch" in xp.__name__ else {}

        def constants(values: Floats) -> Array:
            return xp.asarray(np.ascontiguousarray(values), dtype=s.dtype, **place)

        flat = xp.reshape(s, (-1,))
        panel = xp.searchsorted(constants(self.edges[:-1]), flat, side="right")
        middles = np.r_[self.edges[0], (self.edges[1:] + self.edges[:-1]) / 2]
        half_widths = np.r_[1.0, np.diff(self.edges) / 2]
        x = (flat - constants(middles)[panel]) / constants(half_widths)[panel]
        value = xp.reshape(horner([constants(row)[panel] for row in self.coefficients], x), s.shape)
        return xp.where(value < 0, xp.zeros_like(value), value) * (-xp.expm1(s)) ** self.order

    def corners(self) -> Floats:
        """Where the function is not smooth, as the fit's ever narrower panels show."""
        widths = np.diff(self.edges)
        narrow = np.flatnonzero(widths < _CORNER_WIDTH)
        groups = np.split(narrow, np.flatnonzero(np.diff(self.edges[narrow]) > _CORNER_GAP) + 1)
        return np.array([self.edges[group[widths[group].argmin()]] for group in groups if group.size])


def tabulate(
    function: Function,
    order: int,
    breaks: Iterable[float] = (),
    tolerance: float = 1e-10,
    noise: float = 0.0,
    reach: float = REACH,
) -> Table:
    """The table of `function(s)`, which is f(eˢ) and vanishes like s to the power `order` at 0.

    `breaks` are known corners, and `noise` is the function's own absolute error.
    """
    reach, growth, at_zero = _tail(function, reach)

    def envelope(s: Floats) -> Floats:
        return (-np.expm1(s)) ** order * np.exp(growth * s)

    # Panels start at powers of two and at the breaks, and are halved until a Chebyshev fit passes its checks.
    cuts = [s for s in (*-(2.0 ** np.arange(-1, 10)), *breaks) if -reach < s < 0]
    edges = np.unique([-reach, 0, *cuts])
    pending = np.column_stack([edges[:-1], edges[1:]])
    done: list[tuple[float, Floats]] = []
    at_nodes, at_checks = slice(len(_NODES)), slice(len(_NODES), None)
    while len(pending):
        middle = pending.mean(axis=1)
        half_width = np.diff(pending)[:, 0] / 2
        s = middle + half_width * np.r_[_NODES, _CHECKS][:, None]
        values = function(s.ravel()).reshape(s.shape) / envelope(s)
        if not np.isfinite(values).all() or len(done) > _MOST_PANELS:
            raise InputError("The generator must be finite and smooth, apart from a few corners, for every t > 0.")
        fit = chebyshev.chebfit(_NODES, values[at_nodes], _DEGREE)
        errors = np.abs(chebyshev.chebval(_CHECKS, fit).T - values[at_checks])
        own_error = noise / envelope(s) + _CANCELLATION * np.abs(values / s)
        allowed = tolerance * np.abs(values[at_checks]) + own_error[at_checks] + own_error[at_nodes].max(axis=0)
        allowed += tolerance / 100 * np.abs(fit[0])  # for a panel in which the function reaches 0
        good = (errors <= allowed).all(axis=0) | (half_width < _NARROWEST * (1 - middle))
        done += list(zip(pending[good, 0], fit.T[good], strict=True))
        halves = [np.column_stack([pending[:, 0], middle]), np.column_stack([middle, pending[:, 1]])]
        pending = np.concatenate([part[~good] for part in halves])

    done.sort(key=lambda panel: panel[0])
    edges = np.array([*(left for left, _ in done), 0.0])
    coefficients = np.zeros((_DEGREE + 1, len(edges)))
    coefficients[:, 1:] = _TO_POWERS @ np.column_stack([fit for _, fit in done])
    start, end = chebyshev.chebval([-1, 1], done[0][1])
    coefficients[0, 0] = start
    if math.isinf(at_zero) and not growth:
        coefficients[1, 0] = (end - start) / (edges[1] - edges[0])
    return Table(edges, coefficients, order, growth, at_zero)


def _tail(function: Function, reach: float) -> tuple[float, float, float]:
    """How far the function can be evaluated, its exponential rate out there, and its limit."""
    fractions = np.array([0.5, 0.75, 1.0])
    values = function(-reach * fractions)
    while not (values < _LARGEST_VALUE).all():
        reach *= 0.75
        if reach < 1:
            raise InputError("The generator must be finite for every t > 0.")
        values = function(-reach * fractions)

    first, second = np.diff(values)
    if second <= _FLAT * values[-1]:
        return reach, 0.0, float(values[-1])
    if second < _SHRINKING * first:
        # Aitken's extrapolation.
        return reach, 0.0, float(values[-1] + second**2 / (first - second))
    rate = math.log(second / first) / (reach / 4) if first > 0 else 0.0
    growth = -round(rate, 9) if rate > _LEAST_RATE else 0.0
    return reach, growth, math.inf
