"""Cuts the line into cells, on each of which two continuous densities are smooth.

The cuts are at both distributions' quantiles and wherever the densities cross. Further cells double in width out to
infinity, and halve towards each end of a support. The counts here trade time for reach.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.densities.exact.tails import TAIL_TERMS
from fdiv.densities.models.univariate import Univariate

_LEVELS = np.r_[1e-6, 1e-4, 1e-3, np.linspace(0.01, 0.99, 29), 1 - 1e-3, 1 - 1e-4, 1 - 1e-6]
# Multiples of each distribution's interquartile range, and of the outermost cut, and fractions of the way to an end.
_SPREADS = 2.0 ** np.arange(60)
_OUTWARDS = 2.0 ** np.arange(1, 201)
_INWARDS = 0.5 ** np.arange(1, 901)
# Cells stop this far from an end, relatively or absolutely, before float64 runs out of distinct points.
_RELATIVE_GAP, _ABSOLUTE_GAP = 1e-9, 1e-290
# Ends, and log densities, that agree so closely differ only by rounding.
_SAME_END = 1e-13
_SAME_DECIMALS = 9
_MOST_CROSSINGS = 50


class Tail(NamedTuple):
    """What the cells leave out, between `last_cut` and `end`."""

    end: float
    last_cut: float
    cells: list[int]  # the last few, going towards the end


class Cells(NamedTuple):
    left: Floats
    width: Floats
    tails: list[Tail]


def cells_of(p: Univariate, q: Univariate) -> Cells:
    ends = sorted({*p.support, *q.support})
    ends = [ends[0], *(b for a, b in pairwise(ends) if not math.isclose(a, b, rel_tol=_SAME_END))]
    marks = np.concatenate([_marks(p), _marks(q)])

    lefts, widths, tails = [], [], []
    first = 0
    for low, high in pairwise(ends):
        cuts = _cuts(low, high, marks)
        cuts = np.union1d(cuts, _crossings(p, q, cuts[TAIL_TERMS:-TAIL_TERMS]))
        lefts.append(cuts[:-1])
        widths.append(np.diff(cuts))
        indices = list(range(first, first + len(cuts) - 1))
        tails.append(Tail(low, cuts[0], indices[:TAIL_TERMS][::-1]))
        tails.append(Tail(high, cuts[-1], indices[-TAIL_TERMS:]))
        first += len(indices)
    return Cells(np.concatenate(lefts), np.concatenate(widths), tails)


def _marks(distribution: Univariate) -> Floats:
    quantiles = [quantile(_LEVELS) for quantile in (distribution.quantile, *distribution.components)]
    low, median, high = distribution.quantile(np.array([0.25, 0.5, 0.75]))
    distances = (high - low) * _SPREADS
    marks = np.concatenate([*quantiles, median - distances, median + distances])
    return marks[np.isfinite(marks)]


def _cuts(low: float, high: float, marks: Floats) -> Floats:
    """Between two neighbouring ends of the supports."""
    inside = marks[(marks > low) & (marks < high)]
    anchors = np.r_[inside, [end for end in (low, high) if math.isfinite(end)]]
    towards_ends = []
    for end, inwards in ((low, 1), (high, -1)):
        if math.isinf(end):
            towards_ends.append(-inwards * np.abs(anchors).max() * _OUTWARDS)
            continue
        distances = np.abs(anchors - end).max() * _INWARDS
        count = np.count_nonzero(distances > _RELATIVE_GAP * abs(end) + _ABSOLUTE_GAP)
        cuts = end + inwards * distances[: max(TAIL_TERMS + 2, count)]
        towards_ends.append(cuts)
        # No mark may split the last cells, whose widths must halve for the extrapolation.
        inside = inside[inwards * (inside - cuts[-TAIL_TERMS - 1]) > 0]
    return np.unique(np.concatenate([inside, *towards_ends]))


def _crossings(p: Univariate, q: Univariate, cuts: Floats) -> list[float]:
    """Total variation and its like have a corner wherever the densities cross."""
    from scipy.optimize import brentq

    def contrast(x: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(p.log_density(x) - q.log_density(x)).clip(-1, 1)

    signs = np.sign(contrast(cuts).round(_SAME_DECIMALS))
    brackets = np.flatnonzero(signs[:-1] * signs[1:] < 0)[:_MOST_CROSSINGS]
    return [brentq(contrast, cuts[i], cuts[i + 1], disp=False) for i in brackets]
