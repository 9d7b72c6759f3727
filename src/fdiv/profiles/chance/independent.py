"""The noise in counts of independent rows, which is known exactly."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import chdtrc, gammaln, ndtr, rel_entr

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.chance.finding import Finding, beyond_chance, js_terms, split_js
from fdiv.profiles.counts import Parts

# A cell that expects this many rows of the smaller sample behaves as a χ² does. It never holds four times as many.
_AMPLE = 20
# A cell that expects so many rows already feels that the samples' sizes are fixed.
_CONSTRAINED = 3
# A set of rows is not tried if its p-value could not fall below e to the minus this, which is 0.05.
_LEAST_SURPRISE = 3


class IndependentRows:
    parts = Parts()

    def of_table(self, table: Floats) -> Finding:
        """The plug-in value, adjusted for chance, and the G-test."""
        counts = _occupied(table.sum(axis=1))
        sizes = counts.sum(axis=1)
        by_chance, variance = _null_moments(js_terms, counts, _js_of_unit_chi2(sizes))
        js = beyond_chance(js_terms(counts, sizes).sum(), by_chance)
        return Finding(js, variance**0.5, _chi2_tail(*_excess_of_g(counts)))

    def of_pair(self, table: Floats) -> Finding:
        square = table.sum(axis=1)
        excess, variance = _excess_of_g(square.reshape(2, -1))
        of_margins = sum(max(0.0, _excess_of_g(square.sum(axis))[0]) for axis in (1, 2))
        return self.of_table(square.reshape(2, 1, -1))._replace(pvalue=_chi2_tail(excess - of_margins, variance))

    def of_best_split(self, inside: Floats, sizes: Floats) -> Finding:
        inside, sizes = inside.sum(axis=1), sizes.sum(axis=1)
        rows = inside.sum(axis=0)
        most_surprise = np.minimum(rows, sizes.sum() - rows) * np.log(sizes.sum() / sizes.min())
        inside = inside[:, most_surprise > _LEAST_SURPRISE]
        tried = inside.shape[1]
        if not tried:
            return Finding.of_test(1.0)
        best = inside[:, np.argmax(_g_terms(inside, sizes) + _g_terms(sizes[:, None] - inside, sizes))]
        by_chance = _js_of_unit_chi2(sizes)
        js = max(0.0, float(split_js(best[:, None], sizes)[0] - by_chance))
        return Finding(js, by_chance * (1 + np.log(tried)), min(1.0, tried * fisher_pvalue(best, sizes)))

    def split_pvalue(self, inside: Floats, sizes: Floats) -> float:
        return fisher_pvalue(inside.sum(axis=1), sizes.sum(axis=1))

    def mean_pvalue(self, table: Floats, scores: Floats) -> float | None:
        """On mid-ranks, this is Wilcoxon's test with ties. It needs ample rows, and no one cell with most of them."""
        counts = table.sum(axis=1)
        pooled = counts.sum(axis=0)
        n, m = counts.sum(axis=1).astype(float)
        if min(n, m) < _AMPLE or pooled.max() >= (n + m) / 2:
            return None
        centred = scores - pooled @ scores / (n + m)
        variance = n * m / (n + m) / (n + m - 1) * (pooled @ centred**2)
        return 2 * float(ndtr(-abs(counts[0] @ centred) / np.sqrt(variance))) if variance else None


def fisher_pvalue(inside: np.ndarray, sizes: np.ndarray) -> float:
    """That so many of each sample's rows fall in some set: twice the smaller tail of Fisher's exact test.

    SciPy's own would add half a second of imports to every command.
    """
    side = int(np.argmin(inside / sizes))
    own, other = int(sizes[side]), int(sizes[1 - side])
    drawn = int(inside.sum())
    # Further terms are over eight standard deviations beyond the first.
    fewest = max(0, drawn - other, int(inside[side] - 8 * np.sqrt(drawn)) - 8)
    as_few = np.arange(fewest, int(inside[side]) + 1)
    logs = _log_choose(own, as_few) + _log_choose(other, drawn - as_few) - _log_choose(own + other, drawn)
    return min(1.0, 2 * float(np.exp(logs).sum()))


def _log_choose(count: Integers | int, chosen: Integers | int) -> Floats:
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)


def _occupied(counts: np.ndarray) -> Integers:
    return counts[:, counts.sum(axis=0) > 0].astype(np.int64)


def _js_of_unit_chi2(sizes: np.ndarray) -> float:
    """The js that a χ² of 1 stands for."""
    return float((1 / sizes).sum() / 8)


def _g_terms(cells: np.ndarray, sizes: np.ndarray) -> Floats:
    pooled_shares = (cells[0] + cells[1]) / sizes.sum()
    return 2 * (rel_entr(cells[0], pooled_shares * sizes[0]) + rel_entr(cells[1], pooled_shares * sizes[1]))


def _excess_of_g(counts: np.ndarray) -> tuple[float, float]:
    """By how much the G statistic exceeds its mean under chance, and its variance there."""
    counts = _occupied(counts)
    mean, variance = _null_moments(_g_terms, counts, 1.0)
    return float(_g_terms(counts, counts.sum(axis=1)).sum() - mean), variance


def _chi2_tail(excess: float, variance: float) -> float:
    """Of a χ² with that variance, so far above its mean. A narrower one would be too light in its tail."""
    freedom = max(variance / 2, 1.0)
    return float(chdtrc(freedom, max(0.0, freedom + excess)))


def _null_moments(terms: Callable[[Integers, Integers], Floats], counts: Integers, unit: float) -> tuple[float, float]:
    """The mean and the variance of the terms' sum if each row fell in either sample by chance.

    An ample cell's term is `unit` times a χ². Those of the others are summed over the binomial.
    """
    sizes = np.sort(counts.sum(axis=1))
    share = sizes[0] / sizes.sum()
    rows = counts.sum(axis=0)
    totals, cells = np.unique(rows[rows * share < _AMPLE], return_counts=True)
    means, variances = _binomial_moments(terms, tuple(sizes.tolist()), tuple(totals.tolist()))

    # The sizes of the samples are fixed, which takes one degree of freedom from the cells that behave as a χ².
    freedom = len(rows) - cells.sum() - rows[rows * share >= _CONSTRAINED].sum() / rows.sum()
    return float(cells @ means + freedom * unit), max(0.0, float(cells @ variances + 2 * freedom * unit**2))


# Columns that are cut at the same ranks have the same totals.
@lru_cache(maxsize=64)
def _binomial_moments(
    terms: Callable[[Integers, Integers], Floats], sizes: tuple[int, ...], totals: tuple[int, ...]
) -> tuple[Floats, Floats]:
    """The mean and the variance of the term of a cell with each of these totals. The smaller size comes first."""
    share = sizes[0] / sum(sizes)
    total = np.array(totals, int)[:, None]
    in_smaller = np.arange(min(4 * _AMPLE, max(totals, default=0)) + 1)
    in_larger = np.maximum(total - in_smaller, 0)
    logs = _log_choose(in_smaller + in_larger, in_smaller) + in_smaller * np.log(share) + in_larger * np.log1p(-share)
    chances = np.where(in_smaller <= total, np.exp(logs), 0.0)
    values = terms(np.array(np.broadcast_arrays(in_smaller, in_larger)), np.array(sizes))
    means = (chances * values).sum(axis=1)
    return means, (chances * values**2).sum(axis=1) - means**2
