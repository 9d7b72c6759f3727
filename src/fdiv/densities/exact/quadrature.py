"""Divergences between continuous distributions on the line, by quadrature over their cells.

How the outermost cells' shares fall off tells a tail that can be extrapolated from an integral that diverges.
"""

import math
from collections.abc import Callable

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice, emit
from fdiv.densities.exact.cells import Cells, Tail, cells_of
from fdiv.densities.exact.tails import remainder
from fdiv.densities.models.univariate import NEGLIGIBLE_LOG, Univariate, log_densities
from fdiv.theory.parts import Part, integrand_of_logs
from fdiv.theory.weights import legendre

# The relative error that is aimed at, and that from which there is a notice. Rounding in the log densities moves a
# small divergence by a multiple of its square root, so each has such a floor too.
_AIM, _AIM_FLOOR = 1e-10, 1e-15
_IMPRECISE, _IMPRECISE_FLOOR = 1e-6, 1e-13
# A cell with this share of the integral is lost in float64's rounding.
_NEGLIGIBLE_SHARE = 1e-18
# Orders of Gauss-Legendre rules, and limits on work. They trade time for accuracy.
_FIRST_PASS_ORDER = 15
_MOST_SUBDIVISIONS = 2000
_PANELS, _PANEL_ORDER = 32, 4
_SLIVER_ORDER = 8

# If the mass near an end goes as a power of the distance below this, the cells stop short of much of it.
_SINGULAR_POWER = 0.25
# The sliver's panels, in log distance: the first one's end, their growth, and their reach times the least power.
_FIRST_DEPTH, _DEPTH_GROWTH, _DEPTH_REACH = 0.01, 1.05, 1e3
# If the last of them still holds this share, the integral diverges.
_DIVERGENT_SHARE = 1e-3


def integral(p: Univariate, q: Univariate, parts: tuple[Part, ...]) -> float:
    def terms(x: Floats) -> Floats:
        return integrand_of_logs(parts, *log_densities(p, q, x))

    cells = cells_of(p, q)
    nodes, weights = legendre(_FIRST_PASS_ORDER)
    x = cells.left[:, None] + cells.width[:, None] * nodes
    shares = cells.width * (terms(x) @ weights)
    rests = [_sliver_integral(p, q, tail, parts) or remainder(shares[tail.cells]) for tail in cells.tails]
    rest, rest_error = np.sum(rests, axis=0)
    if math.isinf(shares.sum()):
        emit(_underflow_notices(p, q, x.ravel()), depth=2)
    if math.isinf(rest + shares.sum()) or not shares.any():
        return float(rest + shares.sum())

    inner, inner_error = _refined(terms, cells, shares)
    value = float(inner + rest)
    error = float(inner_error + rest_error)
    if error > _IMPRECISE * value + _IMPRECISE_FLOOR * math.sqrt(value):
        sentence = (
            f"Quadrature reached only about ±{error:.1g}. If a density is infinite at a point, move that point to 0."
        )
        emit([Notice("imprecise", sentence)], depth=2)
    return value


def log_masses(p: Univariate, q: Univariate) -> tuple[Floats, Floats]:
    """Those of two discrete distributions that stand in for these: the densities times a fixed rule's weights."""
    cells = cells_of(p, q)
    nodes, weights = legendre(_PANEL_ORDER)
    fractions = ((np.arange(_PANELS)[:, None] + nodes) / _PANELS).ravel()
    x = (cells.left[:, None] + cells.width[:, None] * fractions).ravel()
    log_weights = np.log(cells.width[:, None] * np.tile(weights / _PANELS, _PANELS)).ravel()
    inner = np.array(log_densities(p, q, x)) + log_weights
    slivers = [_sliver_log_masses(p, q, tail, step=4) for tail in cells.tails]
    log_p, log_q = np.hstack([inner, *(each for each in slivers if each is not None)])
    return log_p, log_q


def _refined(terms: Callable[[Floats], Floats], cells: Cells, shares: Floats) -> tuple[float, float]:
    """The integral over the cells and its error, by adaptive quadrature on those that matter and their neighbours."""
    from scipy.integrate import cubature

    rough = shares.sum()
    matters = shares > _NEGLIGIBLE_SHARE * rough
    matters |= np.roll(matters, 1) | np.roll(matters, -1)
    left, width = cells.left[matters], cells.width[matters]
    # A cell that holds few distinct floats cannot be refined past their spacing.
    float_error = 10 * np.finfo(float).eps * np.abs(left) / width * shares[matters]
    allowed = _AIM * rough + _AIM_FLOOR * math.sqrt(rough) + float_error

    def in_allowed_errors(fraction: Floats) -> Floats:
        return width / allowed * terms(left + fraction * width)

    with np.errstate(invalid="ignore"):
        result = cubature(in_allowed_errors, [0], [1], rtol=0, atol=1, max_subdivisions=_MOST_SUBDIVISIONS)
    return result.estimate @ allowed, result.error @ allowed


def _underflow_notices(p: Univariate, q: Univariate, x: Floats) -> list[Notice]:
    notices = []
    for name, each in (("p", p), ("q", q)):
        low, high = each.support
        logs = each.log_density(x[(x > low) & (x < high)])
        vanishes = np.isinf(logs[:-1]) != np.isinf(logs[1:])
        if (np.maximum(logs[:-1], logs[1:])[vanishes] < NEGLIGIBLE_LOG).any():
            sentence = f"SciPy's density of {name} underflows to 0 in its tail, so the true value may be finite."
            notices.append(Notice("underflow", sentence))
    return notices


def _sliver_log_masses(p: Univariate, q: Univariate, tail: Tail, step: float) -> Floats | None:
    """For the sliver between an end and the last cell, if a density is infinite there.

    Much mass may lie closer to the end than floats resolve. So near, both densities are powers of the distance. The
    powers are read off at the last cut and at `step` times its distance.
    """
    if math.isinf(tail.end):
        return None
    x = tail.end + (tail.last_cut - tail.end) * np.array([1.0, step])
    logs = np.array(log_densities(p, q, x))
    log_distances = np.log(np.abs(x - tail.end))
    if (np.isinf(logs[:, 0]) != np.isinf(logs[:, 1])).any():
        return None
    powers = 1 + np.diff(np.nan_to_num(logs, neginf=0))[:, 0] / np.diff(log_distances)
    if not 0 < powers.min() < _SINGULAR_POWER:
        return None

    # A depth is a fall in log distance from the last cut.
    panels = math.log(_DEPTH_REACH / _FIRST_DEPTH / powers.min(), _DEPTH_GROWTH)
    edges = np.r_[0, _FIRST_DEPTH * _DEPTH_GROWTH ** np.arange(panels)]
    nodes, weights = legendre(_SLIVER_ORDER)
    depths = (edges[:-1, None] + np.diff(edges)[:, None] * nodes).ravel()
    log_weights = np.log(np.outer(np.diff(edges), weights).ravel())
    return logs[:, :1] + log_distances[0] - powers[:, None] * depths + log_weights


def _sliver_integral(p: Univariate, q: Univariate, tail: Tail, parts: tuple[Part, ...]) -> tuple[float, float] | None:
    """The sliver's share of the integral, and its error, which a second reading of the powers shows."""
    near = _sliver_log_masses(p, q, tail, step=4)
    far = _sliver_log_masses(p, q, tail, step=16)
    if near is None or far is None:
        return None
    terms = integrand_of_logs(parts, *near)
    value = float(terms.sum())
    last_panel = float(terms[-_SLIVER_ORDER:].sum())
    if math.isinf(value) or last_panel > _DIVERGENT_SHARE * value:
        return math.inf, 0.0
    second_value = float(integrand_of_logs(parts, *far).sum())
    return value, abs(value - second_value) + last_panel
