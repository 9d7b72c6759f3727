"""Tells when the draws cannot support the estimate.

Draws from r say nothing of mass that r never visits, and too little of mass that it visits rarely.
Either fault shows in the ratios p/r and q/r, whose means are known to be 1, or in the tail of the terms.
"""

import math
from collections.abc import Callable

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.densities.draws.tally import OF_P, OF_Q, TERM, Tally, tail_length

# Three standard errors, as a level.
_LEVEL = 0.99865
# Models' own normalisers are no more accurate than this in float32.
_ROUNDING = 1e-4
# At 1,000 draws or more, no one draw should hold this share of a ratio's sum.
_LARGEST_SHARE = 0.035


def ratio_fault(tally: Tally, of: str, proposal: str) -> str | None:
    """What is wrong with the ratio of one distribution, "p" or "q", to the proposal."""
    from scipy.special import stdtrit

    row, ratio = OF_P if of == "p" else OF_Q, f"{of}/{proposal}"
    excess, largest = tally.mean(row), 1 + float(tally.largest[row])
    # Fewer draws give each a larger share. This keeps false alarms as rare as they are at 1,000.
    share = _LARGEST_SHARE * max(1.0, 1000 / tally.draws) ** 0.75
    if math.isinf(largest) or largest > share * tally.draws * (1 + excess) > 0:
        held = 1.0 if math.isinf(largest) else largest / (tally.draws * (1 + excess))
        return f"The tail of {ratio} is too heavy: one draw holds {held:.0%} of its sum"
    if abs(excess) > max(_ROUNDING, stdtrit(max(1, tally.units - 1), _LEVEL) * tally.error(row)):
        cause = (
            f"{of.upper()} has mass that the draws miss, as after top-k or top-p sampling"
            if excess < 0
            else f"the draws are not from {proposal.upper()}, or {of} is not normalised"
        )
        return f"The mean of {ratio} is {1 + excess:.4g}, not 1: {cause}"
    return None


def tail_fault(tally: Tally, largest_terms: Callable[[], Floats]) -> str | None:
    """Whether the terms' tail is too heavy for a standard error. It is fitted only if one term stands out."""
    share = float(tally.largest[TERM]) / float(tally.sums[TERM]) if 0 < tally.sums[TERM] < math.inf else 0.0
    # Terms near d²/2 look heavy-tailed in small samples even when all is well.
    if tally.draws < 100 or share < max(0.02, 8 / math.sqrt(tally.draws)):
        return None
    shape = pareto_shape(np.sort(largest_terms())[-tail_length(tally.draws) :])
    if shape <= min(1 - 1 / math.log10(tally.draws), 0.7):
        return None
    return (
        f"The tail of the terms is too heavy (Pareto k = {shape:.2f}): one draw holds {min(share, 1):.0%} of their sum"
    )


def pareto_shape(tail: Floats) -> float:
    """The shape of a generalised Pareto fit to increasing values above the first (Zhang and Stephens, 2009)."""
    excess = tail[tail > tail[0]] - tail[0]
    count = len(excess)
    if count < 5:
        return math.inf
    excess = excess / excess[-1]
    grid = 30 + int(math.sqrt(count))
    rates = 1 + (1 - np.sqrt(grid / (np.arange(grid) + 0.5))) / (3 * max(excess[count // 4], 1e-300))
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    likelihood = count * (np.log(-rates / shapes) - shapes - 1)
    weights = np.exp(likelihood - likelihood.max())
    return float(np.log1p(-(weights @ rates) / weights.sum() * excess).mean())


def infinite_warning(divergence_name: str) -> Notice:
    return Notice(
        "infinite",
        f"{divergence_name} is infinite: a draw is impossible under one of the two, or so unlikely that its term "
        "overflows. js stays finite.",
    )
