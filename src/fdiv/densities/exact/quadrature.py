"""Divergences between one-dimensional distributions, by quadrature or summation.

The line is cut into cells at both distributions' quantiles, then into cells that double in width out to
infinity and halve towards each end of a support. How the outermost cells' shares fall off tells a tail
that can be extrapolated from an integral that diverges.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice, emit
from fdiv.densities.models.univariate import Univariate
from fdiv.theory.parts import Part, Ratio, integrand
from fdiv.theory.weights import legendre

_LEVELS = np.r_[1e-6, 1e-4, 1e-3, np.linspace(0.01, 0.99, 29), 1 - 1e-3, 1 - 1e-4, 1 - 1e-6]
_DOUBLINGS = 900
# Where SciPy's density underflows inside its support, the other's must be under e to this power to be ignored.
_NEGLIGIBLE_LOG = -60.0
_MOST_TERMS = 2**23
_TOLERANCE = 1e-10


def integral(p: Univariate, q: Univariate, parts: tuple[Part, ...]) -> float:
    """For two continuous distributions, or two discrete ones."""

    def terms(x: Floats) -> Floats:
        return integrand(parts, Ratio.from_logs(*_log_densities(p, q, x), np), np)

    if p.discrete:
        _, shares, last_blocks = _summed(p, q, terms)
        return float(shares.sum() + sum(_beyond(sums)[0] for sums in last_blocks))
    from scipy.integrate import cubature

    left, width, tails, edges = _cells(p, q)
    nodes, weights = legendre(15)
    x = left[:, None] + width[:, None] * nodes
    shares = width * (terms(x) @ weights)
    rests = [_at_edge(p, q, edge, parts) or _beyond(shares[tail]) for tail, edge in zip(tails, edges, strict=True)]
    rest, rest_error = np.sum(rests, axis=0)
    if math.isinf(shares.sum()):
        _warn_of_underflow(p, q, x.ravel())
    if math.isinf(rest + shares.sum()) or not shares.any():
        return float(rest + shares.sum())

    live = shares > 1e-18 * shares.sum()
    live |= np.roll(live, 1) | np.roll(live, -1)
    # A cell that holds few distinct floats cannot be refined past their spacing.
    grain = (10 * np.finfo(float).eps * np.abs(left) / width * shares)[live]
    left, width = left[live], width[live]
    allowed = _TOLERANCE * shares.sum() + 1e-15 * math.sqrt(shares.sum()) + grain
    with np.errstate(invalid="ignore"):
        result = cubature(
            lambda share: width / allowed * terms(left + share * width), [0], [1], rtol=0, atol=1, max_subdivisions=2000
        )
    value, error = float(result.estimate @ allowed + rest), float(result.error @ allowed + rest_error)
    if error > 1e-6 * value + 1e-13 * math.sqrt(value):
        emit(
            [
                Notice(
                    "imprecise",
                    f"Quadrature reached only about ±{error:.1g}. If a density is infinite at a point, move that point "
                    "to 0.",
                )
            ],
            depth=3,
        )
    return value


def _warn_of_underflow(p: Univariate, q: Univariate, x: Floats) -> None:
    for name, each in (("p", p), ("q", q)):
        logs = each.log_density(x[(x > each.support[0]) & (x < each.support[1])])
        vanishes = np.isinf(logs[:-1]) != np.isinf(logs[1:])
        if (np.maximum(logs[:-1], logs[1:])[vanishes] < _NEGLIGIBLE_LOG).any():
            emit(
                [
                    Notice(
                        "underflow",
                        f"SciPy's density of {name} underflows to 0 in its tail, so the true value may be finite.",
                    )
                ],
                depth=3,
            )


def discretised(p: Univariate, q: Univariate) -> tuple[Floats, Floats]:
    """The log masses of two discrete distributions that stand in for these."""
    if p.discrete != q.discrete:
        return np.array([0.0, -np.inf]), np.array([-np.inf, 0.0])
    if p.discrete:
        points, _, _ = _summed(p, q, lambda x: np.exp(np.logaddexp(*_log_densities(p, q, x))))
        return _log_densities(p, q, points)
    left, width, _, edges = _cells(p, q)
    nodes, weights = legendre(4)
    shares = ((np.arange(32)[:, None] + nodes) / 32).ravel()
    log_weights = np.log(width[:, None] * np.tile(weights / 32, 32)).ravel()
    log_p, log_q = _log_densities(p, q, (left[:, None] + width[:, None] * shares).ravel())
    slivers = [_power_laws(p, q, edge, 1) for edge in edges]
    log_p, log_q = np.hstack([[log_p + log_weights, log_q + log_weights], *(s for s in slivers if s is not None)])
    return log_p, log_q


def _power_laws(p: Univariate, q: Univariate, edge: tuple[float, float], stride: int) -> Floats | None:
    """Log masses for the sliver between an end and the last cell, if a density is infinite there.

    Much mass may lie closer to the end than floats resolve. So near, both densities are powers of the distance.
    """
    end, last = edge
    if math.isinf(end):
        return None
    x = end + (last - end) * 4.0 ** (stride * np.arange(2))
    logs, distances = np.array(_log_densities(p, q, x)), np.log(np.abs(x - end))
    if (np.isinf(logs[:, 0]) != np.isinf(logs[:, 1])).any():
        return None
    powers = 1 + np.diff(np.nan_to_num(logs, neginf=0))[:, 0] / np.diff(distances)
    if not 0 < powers.min() < 0.25:
        return None
    bounds = np.r_[0, 0.01 * 1.05 ** np.arange(math.log(1e5 / powers.min(), 1.05))]
    nodes, weights = legendre(8)
    depths = (bounds[:-1, None] + np.diff(bounds)[:, None] * nodes).ravel()
    return logs[:, :1] + distances[0] - powers[:, None] * depths + np.log(np.outer(np.diff(bounds), weights).ravel())


def _at_edge(
    p: Univariate, q: Univariate, edge: tuple[float, float], parts: tuple[Part, ...]
) -> tuple[float, float] | None:
    """The sliver's share of the integral, and the error in that."""
    near, far = (_power_laws(p, q, edge, stride) for stride in (1, 2))
    if near is None or far is None:
        return None
    terms, check = (integrand(parts, Ratio.from_logs(a, b, np), np) for a, b in (near, far))
    if math.isinf(value := float(terms.sum())) or terms[-8:].sum() > 1e-3 * value:
        return math.inf, 0.0
    return value, abs(value - float(check.sum())) + float(terms[-8:].sum())


def _log_densities(p: Univariate, q: Univariate, x: Floats) -> tuple[Floats, Floats]:
    log_p, log_q = p.log_density(x), q.log_density(x)
    underflow = np.zeros(x.shape, bool)
    for of, own, other in ((p, log_p, log_q), (q, log_q, log_p)):
        underflow |= (own == -np.inf) & (other < _NEGLIGIBLE_LOG) & (x >= of.support[0]) & (x <= of.support[1])
    return np.where(underflow, -np.inf, log_p), np.where(underflow, -np.inf, log_q)


def _beyond(last: Floats) -> tuple[float, float]:
    """What follows the last shares of a tail, and the error in that.

    Next to a singular density the shares are a geometric series times a logarithm, or a sum of two such series.
    A two-term recurrence holds both. The fit from one step earlier gives the error's order.
    """
    if last[-1] < 1e-300:
        return 0.0, 0.0
    if math.isinf(last.sum()):
        return math.inf, 0.0
    if last[-1] >= (1 - 1e-4) * last[-2] and (len(last) < 5 or last[-1] / last[-2] >= last[-2] / last[-3] - 1e-5):
        return math.inf, 0.0

    def continued(shares: Floats) -> float:
        a, b, c, d = np.r_[0.0, 0.0, shares / shares[-1]][-4:]
        if a and abs(b * b - a * c) > 1e-7 * b * b:
            u, v = (b * c - a * d) / (b * b - a * c), (b * d - c * c) / (b * b - a * c)
            if np.abs(np.roots([1, -u, -v])).max() < 1:
                return float(shares[-1] * ((u + v) * d + v * c) / (1 - u - v))
        return float(shares[-1] / (c - 1)) if c > 1 else math.inf

    rest = continued(last)
    return rest, 10 * abs(continued(last[:-1]) - last[-1] - rest) if len(last) > 4 and rest < math.inf else 0.0


def _cells(p: Univariate, q: Univariate) -> tuple[Floats, Floats, list[list[int]], list[tuple[float, float]]]:
    """Left edges and widths; and for each tail its last few cells, and its end with the point where they stop."""
    from scipy.optimize import brentq

    ends = sorted({*p.support, *q.support})
    # Ends that differ only by rounding are one end.
    ends = [ends[0], *(b for a, b in pairwise(ends) if not math.isclose(a, b, rel_tol=1e-13))]
    marks = np.concatenate([quantile(_LEVELS) for each in (p, q) for quantile in (each.quantile, *each.components)])
    steps = 2.0 ** np.arange(_DOUBLINGS)
    for each in (p, q):
        low, middle, high = each.quantile(np.array([0.25, 0.5, 0.75]))
        marks = np.r_[marks, middle - (high - low) * steps[:60], middle + (high - low) * steps[:60]]
    marks = marks[np.isfinite(marks)]

    edges: list[Floats] = []
    tails, stops = [], []
    for low, high in pairwise(ends):
        inside = marks[(marks > low) & (marks < high)]
        anchors = np.r_[inside, [end for end in (low, high) if math.isfinite(end)]]
        ladders = []
        for end, sign in ((low, 1), (high, -1)):
            if math.isinf(end):
                ladder = -sign * np.abs(anchors).max() * 2 * steps[:200]
            else:
                # Next to an end that is not 0, float64 soon runs out of distinct points.
                room = np.abs(anchors - end).max() / 2 / steps
                ladder = end + sign * room[: max(7, np.count_nonzero(room > 1e-9 * abs(end) + 1e-290))]
                inside = inside[sign * (inside - ladder[-6]) > 0]
            ladders.append(ladder)
        points = np.unique(np.concatenate([inside, *ladders]))

        # Total variation and its like have a corner wherever the densities cross.
        def contrast(x: Floats) -> Floats:
            with np.errstate(invalid="ignore"):
                return np.nan_to_num(p.log_density(x) - q.log_density(x)).clip(-1, 1)

        signs = np.sign(contrast(points[5:-5]).round(9))
        brackets = 5 + np.flatnonzero(signs[:-1] * signs[1:] < 0)[:50]
        points = np.union1d(points, [brentq(contrast, points[i], points[i + 1], disp=False) for i in brackets])
        first = sum(len(part) - 1 for part in edges)
        tails += [[*range(first + 4, first - 1, -1)], [*range(first + len(points) - 6, first + len(points) - 1)]]
        stops += [(low, points[0]), (high, points[-1])]
        edges.append(points)
    return (
        np.concatenate([part[:-1] for part in edges]),
        np.concatenate([np.diff(part) for part in edges]),
        tails,
        stops,
    )


def _summed(p: Univariate, q: Univariate, terms: Callable[[Floats], Floats]) -> tuple[Floats, Floats, list[Floats]]:
    """The outcomes that matter, their terms, and the last two blocks' sums of each tail that was cut short."""
    points = [each.points for each in (p, q) if each.points is not None]
    lattices = [each for each in (p, q) if each.points is None]
    tails = []
    phases = {float(each.quantile(np.array(0.5))) % 1 for each in lattices}
    for phase in phases:
        members = [each for each in lattices if float(each.quantile(np.array(0.5))) % 1 == phase]
        start, stop = np.sort(np.concatenate([each.quantile(np.array([0.25, 0.75])) for each in members]))[[0, -1]]
        if stop - start > _MOST_TERMS / 8:
            raise InputError(
                f"p and q spread over more than {_MOST_TERMS // 8:,} outcomes, too many to sum. Use fdiv.monte_carlo."
            )
        points.append(np.arange(start, stop + 1))
        for origin, sign, end in (
            (start, -1, min(each.support[0] for each in members)),
            (stop, 1, max(each.support[1] for each in members)),
        ):
            done, sums = 0, []
            while done < sign * (end - origin):
                block = origin + sign * np.arange(
                    done + 1, min(max(2 * done, 1024, stop - start), sign * (end - origin)) + 1
                )
                points.append(block)
                sums.append(terms(block).sum())
                done += len(block)
                mass = max(each.log_density(block).max() for each in members)
                if math.isinf(sums[-1]) or (sums[-1] <= 1e-17 * sum(sums) and mass < _NEGLIGIBLE_LOG):
                    break
                if done >= _MOST_TERMS / 4 and math.isinf(end):
                    tails.append(np.array(sums[-2:]))
                    break
                if done >= _MOST_TERMS:
                    raise InputError(f"p and q have more than {_MOST_TERMS:,} outcomes to sum. Use fdiv.monte_carlo.")
    outcomes = np.unique(np.concatenate(points))
    return outcomes, terms(outcomes), tails
