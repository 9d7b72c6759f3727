"""Divergences between discrete distributions on the line, summed outwards from their quartiles."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv.densities.exact.tails import remainder
from fdiv.densities.models.univariate import NEGLIGIBLE_LOG, Univariate, log_densities
from fdiv.theory.parts import Part, integrand_of_logs

# These bound the time and the memory. So many outcomes may lie between the quartiles, or in a finite tail;
# an endless tail is extrapolated from so many.
_MOST_CENTRAL = 2**20
_MOST_IN_TAIL = 2**23
_EXTRAPOLATE_FROM = 2**21
_FIRST_BLOCK = 1024
# A block with this share of its tail's sum is lost in float64's rounding.
_NEGLIGIBLE_SHARE = 1e-17

Terms = Callable[[Floats], Floats]


class _Outcomes(NamedTuple):
    points: Floats
    beyond: float  # the extrapolated sum over all others


def total(p: Univariate, q: Univariate, parts: tuple[Part, ...]) -> float:
    def terms(x: Floats) -> Floats:
        return integrand_of_logs(parts, *log_densities(p, q, x))

    points, beyond = _outcomes(p, q, terms)
    return float(terms(points).sum() + beyond)


def log_masses(p: Univariate, q: Univariate) -> tuple[Floats, Floats]:
    """At every outcome that holds any mass to speak of."""

    def masses(x: Floats) -> Floats:
        return np.exp(np.logaddexp(*log_densities(p, q, x)))

    return log_densities(p, q, _outcomes(p, q, masses).points)


def _outcomes(p: Univariate, q: Univariate, terms: Terms) -> _Outcomes:
    """Those whose terms matter."""
    found = []
    # Two distributions share a lattice if their medians differ by a whole number.
    lattices: dict[float, list[Univariate]] = {}
    for each in (p, q):
        if each.points is None:
            lattices.setdefault(float(each.quantile(np.array(0.5))) % 1, []).append(each)
        else:
            found.append(_Outcomes(each.points, 0.0))

    for members in lattices.values():
        quartiles = np.concatenate([each.quantile(np.array([0.25, 0.75])) for each in members])
        start, stop = quartiles.min(), quartiles.max()
        if stop - start > _MOST_CENTRAL:
            raise InputError(
                f"p and q spread over more than {_MOST_CENTRAL:,} outcomes, too many to sum. Use fdiv.monte_carlo."
            )
        first_block = max(_FIRST_BLOCK, stop - start)
        found.append(_Outcomes(np.arange(start, stop + 1), 0.0))
        found.append(_tail(members, start, min(each.support[0] for each in members), first_block, terms))
        found.append(_tail(members, stop, max(each.support[1] for each in members), first_block, terms))
    return _Outcomes(np.unique(np.concatenate([each.points for each in found])), sum(each.beyond for each in found))


def _tail(members: list[Univariate], origin: float, end: float, first_block: float, terms: Terms) -> _Outcomes:
    """From `origin` towards `end`, in blocks that double the distance."""
    direction = np.sign(end - origin)
    length = abs(end - origin)
    blocks = [np.empty(0)]
    sums = []
    done = 0
    while done < length:
        distance = min(max(2 * done, first_block), length)
        block = origin + direction * np.arange(done + 1, distance + 1)
        blocks.append(block)
        sums.append(terms(block).sum())
        done += len(block)
        log_mass = max(each.log_density(block).max() for each in members)
        if math.isinf(sums[-1]) or (sums[-1] <= _NEGLIGIBLE_SHARE * sum(sums) and log_mass < NEGLIGIBLE_LOG):
            break
        if done >= _EXTRAPOLATE_FROM and math.isinf(end):
            beyond, _ = remainder(np.array(sums[-2:]))
            return _Outcomes(np.concatenate(blocks), beyond)
        if done >= _MOST_IN_TAIL:
            raise InputError(f"p and q have more than {_MOST_IN_TAIL:,} outcomes to sum. Use fdiv.monte_carlo.")
    return _Outcomes(np.concatenate(blocks), 0.0)
