"""Two peers for the two-sample test, written after their authors' code and with its default kernels and widths.

MMDAgg is by Schrab, Kim, Albert, Laurent, Guedj and Gretton (2023), and MMD-FUSE by Biggs, Schrab and Gretton (2023).
Here both take samples of one size, and one set of 999 permutations. MMDAgg's smallest p-value is ranked among those
permutations, where its authors draw a second set.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import rankdata

PERMUTATIONS, WIDTHS = 999, 10


def mmd_fuse(x, y, rng):
    """The p-value of a soft maximum over kernels, each normalised by its own size."""
    n, signs, statistics = len(x), _labellings(len(x), rng), []
    for metric, power, factor in (("cityblock", 1, np.sqrt(2)), ("euclidean", 2, 0.5)):
        distances = _distances(x, y, metric)
        low, high = np.quantile(distances[distances > 0], [0.05, 0.95])
        for width in np.linspace(low / 2, 2 * high, WIDTHS):
            kernel = _kernel(factor * (distances / width) ** power)
            statistics.append(_squared_mmd(kernel, signs) * (n * (n - 1)) ** 1.5 / np.linalg.norm(kernel))
    fused = logsumexp(statistics, axis=0)
    return np.mean(fused >= fused[0])


def mmd_agg(x, y, rng):
    """The p-value of the smallest of the kernels' own p-values."""
    n, signs, statistics = len(x), _labellings(len(x), rng), []
    for metric, power in (("cityblock", 1), ("euclidean", 2)):
        distances = _distances(x, y, metric)
        across = distances[:n, n:]
        low = across.min() if across.min() >= 0.1 else max(np.quantile(across, 0.05), 0.1)
        for width in np.geomspace(low / 2, 2 * max(across.max(), 0.3), WIDTHS):
            statistics.append(_squared_mmd(_kernel((distances / width) ** power), signs))
    smallest = rankdata(-np.array(statistics), method="max", axis=1).min(axis=0)
    return np.mean(smallest <= smallest[0])


def _labellings(n, rng):
    """Rows by labellings, as ±1. The first is the true one."""
    labels = np.repeat(np.float32([1, -1]), n)
    return np.column_stack([labels, *(rng.permutation(labels) for _ in range(PERMUTATIONS))])


def _distances(x, y, metric):
    pooled = np.vstack([x, y])
    return cdist(pooled, pooled, metric)


def _kernel(exponent):
    # Values that float32 holds only as subnormal numbers would slow the products down, and add nothing.
    kernel = np.exp(-np.minimum(exponent, 60)).astype(np.float32)
    np.fill_diagonal(kernel, 0)
    return kernel


def _squared_mmd(kernel, signs):
    """Unbiased, for each labelling."""
    n = len(signs) // 2
    total, signed = kernel.sum(dtype=float), np.sum(signs * (kernel @ signs), axis=0, dtype=float)
    within, between = (total + signed) / 2, (total - signed) / 2
    return within / (n * (n - 1)) - between / n**2
