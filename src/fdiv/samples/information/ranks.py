"""Shannon's information from ranks alone, where a side has one column. Each row gets a term, and their mean is it.

A Gaussian copula's is the least that the correlations allow (Ince et al., 2017), and has little noise. Counts of
neighbours see any shape, with more (the second estimator of Kraskov, Stögbauer and Grassberger, 2004).
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma, ndtri

from fdiv._core.arrays import Floats, Integers, standardised

# Up to so many neighbours are near, and up to so many far. `benchmarks/information.py one_column` shows the errors.
_NEAR, _FAR = 3, 10
# So many rows find their neighbours at a time, which bounds the memory.
_CHUNK = 2**16
# Keeps the farthest neighbour within its own reach.
_ROUNDING = 1e-6


def untied_ranks(columns: Floats, rng: np.random.Generator) -> Integers:
    """From 0, with missing as the largest value. Ties are broken at random, which changes no information."""
    ranks = np.empty(columns.shape, int)
    for place, column in enumerate(columns.T):
        ranks[np.lexsort([rng.random(len(column)), column]), place] = np.arange(len(column))
    return ranks


def untied_scores(columns: Floats, rng: np.random.Generator) -> Floats:
    """The normal scores of those ranks."""
    return ndtri((untied_ranks(columns, rng) + 0.5) / len(columns))


def copula_terms(one: Floats, others: Floats, effective_rows: float, rng: np.random.Generator) -> Floats:
    """Both are rows by columns. The rows are worth so many independent ones."""
    target = standardised(untied_scores(one, rng))[:, 0]
    scores = untied_scores(others, rng)
    residuals = target - scores @ np.linalg.lstsq(scores, target)[0]
    # The rows cannot show more than the log of their number.
    unexplained = residuals.var() + len(target) ** -2.0
    # Wishart's law says how much the slopes flatter the rows that they were fitted to.
    flattery = digamma((effective_rows - 1) / 2) - digamma((effective_rows - 1 - scores.shape[1]) / 2)
    influences = target**2 - residuals**2 / unexplained
    return (influences - influences.mean() - np.log(unexplained) - flattery) / 2


def neighbour_terms(columns: Floats, rng: np.random.Generator, threads: int) -> tuple[Floats, Floats]:
    """Of two columns: by the near neighbours, and by the far ones."""
    count = len(columns)
    # Whole numbers would tie in their distances.
    points = untied_ranks(columns, rng) + rng.random(columns.shape)
    tree = KDTree(points)
    digammas = digamma(np.arange(count + 1).clip(min=1))
    sizes = np.arange(1, min(_FAR, count // 4) + 1)
    terms = np.tile(digammas[count] + digammas[sizes] - 1 / sizes, (count, 1))
    sorted_columns = np.sort(points.T)
    for top in range(0, count, _CHUNK):
        rows = slice(top, top + _CHUNK)
        nearest = tree.query(points[rows], len(sizes) + 1, p=np.inf, workers=threads)[1][:, 1:]
        for column, in_order in zip(points.T, sorted_columns, strict=True):
            own = column[rows, None]
            reach = np.maximum.accumulate(np.abs(column[nearest] - own), axis=1) + _ROUNDING
            terms[rows] -= digammas[_count_below(own + reach, in_order) - _count_below(own - reach, in_order) - 1]
    # A term's variance falls as its neighbours grow in number.
    near, far = (np.average(terms, axis=1, weights=sizes * own) for own in (sizes <= _NEAR, sizes > _NEAR))
    return near, far


def _count_below(limits: Floats, in_order: Floats) -> Integers:
    """One value lies between each whole number and the next, which spares a search."""
    whole = limits.astype(int).clip(0, len(in_order) - 1)
    return whole + (in_order[whole] < limits)
