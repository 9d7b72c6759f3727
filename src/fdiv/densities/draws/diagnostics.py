"""Tells when the draws cannot support the estimate.

Draws from r say nothing of mass that r never visits, and too little of mass that it visits rarely.
Either fault shows in the ratios p/r and q/r, whose means are known to be 1, or in the tail of the terms.

The tail's test is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), Pareto smoothed importance sampling. The
other limits trade false alarms against misses; `benchmarks/monte_carlo_coverage.py` measures both.
"""

import math
from collections.abc import Callable

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv.densities.draws.tally import OF_P, OF_Q, TERM, Tally, tail_length

# Three standard errors, as a level.
_LEVEL = 0.99865
# A mean that is low by chance misleads the other terms by just as much, so turning to them takes so many errors.
_SURELY = 5.0
# Models' own normalisers are no more accurate than this in float32.
_ROUNDING = 1e-4
# From so many draws on, no one draw should hold this share of a ratio's sum.
_MANY_DRAWS = 1000
_LARGEST_SHARE = 0.035
# Fewer draws give each a larger share. The limit grows by this power, which keeps false alarms as rare.
_SHARE_GROWTH = 0.75
# Terms near d²/2 look heavy-tailed in small samples even when all is well. So a tail is fitted only from so many
# draws, and only if one term holds both this share of the sum and this many times 1/√draws.
_TAIL_DRAWS = 100
_TAIL_SHARE = 0.02
_TAIL_SHARE_ROOT_DRAWS = 8
# Vehtari et al.'s limit on Pareto k, beyond which no practical number of draws is enough.
_LARGEST_SHAPE = 0.7
_LEAST_TAIL = 5


def ratio_fault(tally: Tally, of: str, proposal: str) -> str | None:
    """What is wrong with the ratio of one distribution, "p" or "q", to the proposal."""
    ratio = f"{of}/{proposal}"
    if share := outsized_share(tally, of):
        return f"The tail of {ratio} is too heavy: one draw holds {share:.0%} of its sum"
    if excess := clear_excess(tally, of):
        if excess < 0:
            cause = f"{of.upper()} has mass that the draws miss, as after top-k or top-p sampling"
        else:
            cause = f"the draws are not from {proposal.upper()}, or {of} is not normalised"
        return f"The mean of {ratio} is {1 + excess:.4g}, not 1: {cause}"
    return None


def surely_misses(tally: Tally, of: str) -> bool:
    """Whether the draws miss some of a distribution's mass so plainly that other terms should be used."""
    excess = clear_excess(tally, of)
    is_far_too_low = excess < -_SURELY * tally.error(OF_P if of == "p" else OF_Q)
    return is_far_too_low or (excess <= 0 and outsized_share(tally, of) > 0)


def outsized_share(tally: Tally, of: str) -> float:
    """The share of a ratio's sum that one draw holds, if that is too much; otherwise 0."""
    row = OF_P if of == "p" else OF_Q
    largest = 1 + float(tally.largest[row])
    total = tally.draws * (1 + tally.mean(row))
    allowed_share = _LARGEST_SHARE * max(1.0, _MANY_DRAWS / tally.draws) ** _SHARE_GROWTH
    if math.isinf(largest):
        return 1.0
    return largest / total if largest > allowed_share * total > 0 else 0.0


def clear_excess(tally: Tally, of: str) -> float:
    """By how much a ratio's mean exceeds 1, if that is beyond its noise; otherwise 0."""
    from scipy.special import stdtrit

    row = OF_P if of == "p" else OF_Q
    noise = stdtrit(max(1, tally.units - 1), _LEVEL) * tally.error(row)
    return tally.mean(row) if abs(tally.mean(row)) > max(_ROUNDING, noise) else 0.0


def tail_fault(tally: Tally, largest_terms: Callable[[], Floats]) -> str | None:
    """Whether the terms' tail is too heavy for a standard error. It is fitted only if one term stands out."""
    if tally.draws < _TAIL_DRAWS or not 0 < tally.sums[TERM] < math.inf:
        return None
    share = float(tally.largest[TERM]) / float(tally.sums[TERM])
    if share < max(_TAIL_SHARE, _TAIL_SHARE_ROOT_DRAWS / math.sqrt(tally.draws)):
        return None
    shape = pareto_shape(np.sort(largest_terms())[-tail_length(tally.draws) :])
    if shape <= min(1 - 1 / math.log10(tally.draws), _LARGEST_SHAPE):
        return None
    return (
        f"The tail of the terms is too heavy (Pareto k = {shape:.2f}): one draw holds {min(share, 1):.0%} of their sum"
    )


def pareto_shape(tail: Floats) -> float:
    """The shape k of a generalised Pareto fit to increasing values above the first.

    It is the estimator of Zhang and Stephens (2009): the posterior mean of θ = −k/σ over a grid, whose 3 is theirs.
    """
    excess = tail[tail > tail[0]] - tail[0]
    count = len(excess)
    if count < _LEAST_TAIL:
        return math.inf
    excess = excess / excess[-1]
    quartile = max(excess[count // 4], 1e-300)
    grid_size = 30 + int(math.sqrt(count))
    thetas = 1 + (1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-thetas[:, None] * excess).mean(axis=1)
    log_likelihood = count * (np.log(-thetas / shapes) - shapes - 1)
    weights = np.exp(log_likelihood - log_likelihood.max())
    theta = (weights @ thetas) / weights.sum()
    return float(np.log1p(-theta * excess).mean())


def check_has_value(mean: float) -> None:
    if math.isnan(mean):
        raise InputError(f"The naive terms overflow in both directions. Use {option('estimator', 'extended')}.")


def infinite_warning(divergence_name: str) -> Notice:
    return Notice(
        "infinite",
        f"{divergence_name} is infinite: a draw is impossible under one of the two, or so unlikely that its term "
        "overflows. js stays finite.",
    )
