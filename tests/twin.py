"""Slow, plainly right versions of the neighbour search and the risk curve, in float64."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise
from math import comb

import numpy as np
from scipy.spatial.distance import cdist

TIE = 1e-12


def run_histograms(x, y):
    """Histograms of the own runs and the other runs of x's points."""
    own_runs, other_runs = np.zeros(len(x) + 1), np.zeros(len(y) + 1)
    own, other = cdist(x, x), cdist(x, y)
    np.fill_diagonal(own, np.inf)
    radii = np.maximum(own.min(axis=1), other.min(axis=1))[:, None]
    nearer = np.column_stack([(each < radii * (1 - TIE)).sum(axis=1) for each in (own, other)])
    within = np.column_stack([(each <= radii * (1 + TIE)).sum(axis=1) for each in (own, other)])
    cases = Counter(zip(map(tuple, nearer.tolist()), map(tuple, (within - nearer).tolist()), strict=True))
    for (before, tied), points in cases.items():
        for histogram, me, rival in ((own_runs, 0, 1), (other_runs, 1, 0)):
            if before[rival]:
                histogram[0] += points
                continue
            at_least = [comb(tied[me], j) / comb(sum(tied), j) for j in range(tied[me] + 1)]
            for extra, (reached, passed) in enumerate(pairwise([*at_least, 0])):
                histogram[before[me] + extra] += points * (reached - passed)
    return own_runs, other_runs


def enumerated_risks(x, y):
    """{prior: mean leave-one-out 1-NN error over every subsample with that prior}."""
    risks = {}
    for k in range(1, len(x) + 1):
        errors = [leave_one_out_error(x[list(kept)], y) for kept in combinations(range(len(x)), k)]
        risks[Fraction(k, k + len(y))] = np.mean(errors)
    for k in range(1, len(y)):
        errors = [leave_one_out_error(x, y[list(kept)]) for kept in combinations(range(len(y)), k)]
        risks[Fraction(len(x), len(x) + k)] = np.mean(errors)
    return dict(sorted(risks.items()))


def leave_one_out_error(x, y):
    points, labels = np.vstack([x, y]), np.arange(len(x) + len(y)) < len(x)
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    nearest = distances <= distances.min(axis=1, keepdims=True) * (1 + TIE)
    return np.mean((nearest & (labels[:, None] != labels)).sum(axis=1) / nearest.sum(axis=1))


def wang(x, y, k):
    rho = np.sort(cdist(x, x), axis=1)[:, k]
    nu = np.sort(cdist(x, y), axis=1)[:, k - 1]
    return x.shape[1] * np.mean(np.log(nu / rho)) + np.log(len(y) / (len(x) - 1))


def awkward_sets(kind, sizes, seed=0):
    """Sets that each strain the float32 path in one way."""
    rng = np.random.default_rng(seed)
    makers = {
        "normal": lambda n, i: rng.normal(size=(n, 7)) + 0.3 * i,
        "line": lambda n, i: np.sort(rng.normal(size=(n, 1)), axis=0),
        "lattice": lambda n, i: rng.integers(0, 4 + i, size=(n, 3)).astype(float),
        "two values": lambda n, i: rng.integers(0, 2, size=(n, 1)).astype(float),
        "rounded": lambda n, i: np.round(rng.normal(size=(n, 2)) + i / 2, 1),
        "apart": lambda n, i: rng.normal(size=(n, 5)) + 2.5 * i,
        "offset64": lambda n, i: rng.normal(size=(n, 4)) + 1e8,
        "offset32": lambda n, i: (rng.normal(size=(n, 4)) + 1e4).astype(np.float32).astype(float),
        "tight clumps": lambda n, i: 1e3 * rng.integers(0, 2, size=(n, 3)) + 1e-4 * rng.normal(size=(n, 3)),
        "outliers": lambda n, i: rng.normal(size=(n, 3)) * np.where(rng.random((n, 1)) < 0.05, 1e30, 1),
        "nested": lambda n, i: rng.normal(size=(n, 30)) * 0.3**i,
        "near ties": lambda n, i: rng.integers(0, 3, size=(n, 4)) + 1e-8 * rng.normal(size=(n, 4)),
        "tiny": lambda n, i: 1e-120 * rng.normal(size=(n, 3)),
    }
    return [makers[kind](n, i) for i, n in enumerate(sizes)]


AWKWARD_KINDS = [
    *("normal", "line", "lattice", "two values", "rounded", "apart", "offset64", "offset32"),
    *("tight clumps", "outliers", "nested", "near ties", "tiny"),
]
