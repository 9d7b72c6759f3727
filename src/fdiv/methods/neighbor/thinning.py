"""The 1-NN error at any prior, from run lengths (García-García et al., section 5.1).

Keeping k of one sample's n points, against all m of the other, makes its prior λ = k/(k+m). A run of r of
its points is then removed whole with probability C(n−r, k)/C(n, k), or C(n−1−r, k−1)/C(n−1, k−1) seen from a point
that is itself kept. The error, and so every estimate, is linear in the histograms of the runs.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv.neighbors import Runs, Scores
from fdiv.theory.weights import Weight, interpolation_rule, mirrored, times_variance

# Every k up to here is a node; beyond it the curve is smooth enough for geometric steps.
_EVERY_COUNT_UP_TO = 128
_STEP = 1.03
# A removal less likely than e⁻⁴⁵ counts as impossible, which bounds the runs that matter at each k.
_NEGLIGIBLE_EXPONENT = 45
# Runs are capped where e to minus this is the chance at the lowest prior. That moves an integral by under 1e-12.
_CAP_EXPONENT = 25


@lru_cache(maxsize=4096)
def kept_counts(n: int) -> Integers:
    """The values of k at which a sample of n points is evaluated."""
    if n <= _EVERY_COUNT_UP_TO:
        return np.arange(1, n + 1)
    steps = int(np.ceil(np.log(n / _EVERY_COUNT_UP_TO) / np.log(_STEP)))
    sparse = np.rint(np.geomspace(_EVERY_COUNT_UP_TO, n, steps + 1)).astype(int)
    return np.union1d(np.arange(1, _EVERY_COUNT_UP_TO), sparse)


def reach(n: int, m: int, lowest_prior: float) -> tuple[int, int]:
    """The first of `kept_counts(n)` that priors from this one up need, and the longest run that then matters."""
    counts = kept_counts(n)
    first = max(0, int(np.searchsorted(counts / (counts + m), lowest_prior)) - 1)
    cap = math.ceil(_CAP_EXPONENT * n / max(1, int(counts[first]) - 1))
    return (first, cap) if cap < n else (0, n)


def baseline(k: Integers, m: Integers | int) -> Floats:
    """The expected error when P = Q. Leaving a point out puts it slightly above 2λ(1−λ)."""
    return 2.0 * k * m / ((k + m) * (k + m - 1.0))


def risks(runs: Runs, m: int, first: int) -> Floats:
    """The expected leave-one-out error at the thinned sample's `kept_counts`, from the `first` on."""
    n = len(runs.inside) - 1
    counts = kept_counts(n)
    longest = int(np.flatnonzero(runs.inside + runs.outside)[-1])
    own_error = np.zeros(len(counts))
    other_error = np.zeros(len(counts))
    for rows, inside, outside in _removal_chances(n, longest, first):
        own_error[rows] = inside @ runs.inside[: inside.shape[1]] / n
        other_error[rows] = 1 - outside @ runs.outside[: outside.shape[1]] / m
    return ((counts * own_error + m * other_error) / (counts + m))[first:]


def node_weights(w: Weight, n: int, m: Integers | int) -> Floats:
    """What baseline − risk at each of `kept_counts(n)` adds to ∫ w V. An array of m adds a first axis.

    baseline − risk is 2λ²(1−λ)² V. Between nodes λ(1−λ) V, which lies in [0, 1], is taken as linear.
    """
    k = kept_counts(n)
    m = np.asarray(m)[..., None]
    return interpolation_rule(times_variance(w, -1), np.log(k / m)) * (k + m) ** 2 / (2.0 * k * m)


def run_scores(weights: list[Weight], sizes: Integers) -> Scores:
    """Tables that turn the integral into one look-up a point, with one channel for each weight."""
    starts = offsets(sizes + 1)
    inside, outside = np.empty((2, len(weights), len(sizes), starts[-1]))
    for start, n in zip(starts.tolist(), sizes.tolist(), strict=False):
        for channel, w in enumerate(weights):
            place = channel, slice(None), slice(start, start + n + 1)
            inside[place], outside[place] = _scores_by_length(w, n, sizes, longest=n)
    return Scores(sizes, starts, inside, outside)


def null_variance(w: Weight, n: int, m: int) -> float:
    """The variance of the integral if P = Q and the points' runs were independent."""
    moments = []
    for weight, size, other in ((w, n, m), (mirrored(w), m, n)):
        longest = min(size, _NEGLIGIBLE_EXPONENT * (size + other) // other)
        share = size / (size + other)
        chance = share ** np.arange(longest + 1) * (1 - share)
        inside, outside = _scores_by_length(weight, size, np.array([other]), longest)
        moments.append([np.array([chance @ table[0], chance @ table[0] ** 2]) for table in (inside, outside)])
    (x_inside, x_outside), (y_inside, y_outside) = moments
    per_point = ((n, x_inside + y_outside), (m, y_inside + x_outside))
    variance = sum(count * (square - mean**2) for count, (mean, square) in per_point)
    return float(variance)


def _scores_by_length(w: Weight, n: int, sizes: Integers, longest: int) -> tuple[Floats, Floats]:
    """What an own run and an other run of each length add to the integral, against each of `sizes`."""
    k = kept_counts(n)
    nodes = node_weights(w, n, sizes) / (k + sizes[:, None])
    own, other = np.zeros((2, len(sizes), longest + 1))
    for rows, own_removed, other_removed in _removal_chances(n, longest):
        own[:, : own_removed.shape[1]] -= (nodes[:, rows] * k[rows] / n) @ own_removed
        other[:, : other_removed.shape[1]] += nodes[:, rows] @ other_removed
    return own - own[:, :1], other - other[:, :1]


def extreme_sums(w: Weight, n: int, m: Integers | int) -> tuple[Floats, Floats]:
    """The thinned sample's share of ∫ w V if every run were 0, and if the samples did not overlap."""
    k = kept_counts(n)
    weights = node_weights(w, n, m)
    m = np.asarray(m)[..., None]
    prior = k / (k + m)
    # Apart, the only error is that of a lone point, which has no neighbour of its own.
    risk_apart = np.where(k == 1, prior, 0.0)
    return (weights * (baseline(k, m) - prior)).sum(-1), (weights * (baseline(k, m) - risk_apart)).sum(-1)


def _removal_chances(n: int, longest: int, top: int = 0) -> Iterator[tuple[slice, Floats, Floats]]:
    """Rows of `kept_counts(n)`, and the chances that own and other runs of each length are removed whole."""
    counts = kept_counts(n)
    while top < len(counts):
        length = min(longest, _NEGLIGIBLE_EXPONENT * n // max(1, counts[top] - 1))
        rows = slice(top, top + max(1, 2**16 // (length + 1)))
        left = n - np.arange(length)
        outside = np.ones((len(counts[rows]), length + 1))
        np.cumprod(np.maximum(left - counts[rows, None], 0) / left, axis=1, out=outside[:, 1:])
        inside = outside * (n / np.maximum(n - np.arange(length + 1), 1))
        yield rows, inside, outside
        top = rows.stop
