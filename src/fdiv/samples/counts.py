"""The divergence in a table of counts, x's above y's, and how surely it is more than chance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaln, ndtr, rel_entr

from fdiv._core.arrays import Floats, Integers
from fdiv.ratio.bins import REPEATS, Binned

# A cell that expects this many rows of the smaller sample behaves as a χ² does. It never holds four times as many.
_AMPLE = 20


class Finding(NamedTuple):
    js: float
    noise: float  # how far chance alone moves it
    pvalue: float


def of_feature(binned: Binned, table: Integers) -> Finding:
    """Looks at a feature's bins coarsely, finely, one at a time and as two sides of a threshold."""
    if np.count_nonzero(table.sum(axis=0)) < 2:
        return Finding(0.0, 0.0, 1.0)
    found, parts = [], [table]
    if not binned.is_ordered or REPEATS * binned.size <= table.sum():
        found.append(of_table(table))
    if binned.is_ordered:
        found += [of_table(merged(table, binned.coarse(count))) for count in (4, 16) if binned.size > count + 1]
        parts += [np.cumsum(table[:, :-2], axis=1), np.cumsum(table[:, -2:0:-1], axis=1)]
        if table.sum(axis=1).min() >= _AMPLE and table.sum(axis=0).max() < table.sum() / 2:
            found.append(Finding(0.0, np.inf, _rank_pvalue(table, np.append(binned.ranks, 0.5))))
    return best_of([*found, _best_split(np.hstack(parts), table.sum(axis=1))])


def best_of(found: list[Finding]) -> Finding:
    """The steadiest value that no noisier one clearly exceeds, and Bonferroni's p-value."""
    best, *noisier = sorted(found, key=lambda each: each.noise)
    for each in noisier:
        best = each if each.js - 3 * each.noise > best.js else best
    return best._replace(pvalue=min(1.0, len(found) * min(each.pvalue for each in found)))


def merged(table: Integers, into: Integers) -> Integers:
    return np.array([np.bincount(into, side) for side in table]).astype(np.int64)


def of_table(table: Integers) -> Finding:
    """The plug-in value, adjusted for chance as mutual information is (Vinh, Epps and Bailey, 2010), and the G-test."""
    table, sizes = table[:, table.sum(axis=0) > 0], table.sum(axis=1)
    unit = (1 / sizes).sum() / 8
    by_chance, variance = _null_moments(js_terms, table, unit)
    js = (js_terms(table, sizes).sum() - by_chance) / max(1 - by_chance / np.log(2), 0.05)
    return Finding(max(0.0, float(js)), variance**0.5, tail(*excess(table)))


def of_pair(square: Integers) -> Finding:
    """Two columns' joint table. The test is of what it shows beyond its margins."""
    beyond, variance = excess(square.reshape(2, -1))
    beyond -= sum(max(0.0, excess(square.sum(axis))[0]) for axis in (1, 2))
    return of_table(square.reshape(2, -1))._replace(pvalue=tail(beyond, variance))


def excess(table: Integers) -> tuple[float, float]:
    """By how much the G statistic exceeds its mean under chance, and its variance there."""
    table = table[:, table.sum(axis=0) > 0]
    mean, variance = _null_moments(_g_terms, table, 1.0)
    return float(_g_terms(table, table.sum(axis=1)).sum() - mean), variance


def tail(beyond: float, variance: float) -> float:
    """Of a χ² with that variance, so far above its mean. A narrower one would be too light in its tail."""
    freedom = max(variance / 2, 1.0)
    return float(chdtrc(freedom, max(0.0, freedom + beyond)))


def split_pvalue(inside: Integers, sizes: Integers) -> float:
    """That so many of each sample's rows fall in some part: twice the smaller tail of Fisher's exact test."""
    side = int(np.argmin(inside / sizes))
    own, other, drawn = int(sizes[side]), int(sizes[1 - side]), int(inside.sum())
    # Further terms are over eight standard deviations beyond the first.
    fewest = max(0, drawn - other, int(inside[side] - 8 * np.sqrt(drawn)) - 8)
    as_few = np.arange(fewest, inside[side] + 1)
    logs = _log_choose(own, as_few) + _log_choose(other, drawn - as_few) - _log_choose(own + other, drawn)
    return min(1.0, 2 * float(np.exp(logs).sum()))


def _log_choose(count: int, chosen: Integers | int) -> Floats:
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)


def split_js(inside: np.ndarray, sizes: np.ndarray) -> Floats:
    return js_terms(inside, sizes) + js_terms(sizes[:, None] - inside, sizes)


def _best_split(parts: Integers, sizes: Integers) -> Finding:
    # A part of very few rows could never be significant, so it need not be paid for.
    rows = parts.sum(axis=0)
    parts = parts[:, np.minimum(rows, sizes.sum() - rows) * np.log(sizes.sum() / sizes.min()) > 3]
    if not parts.size:
        return Finding(0.0, np.inf, 1.0)
    best = parts[:, np.argmax(_g_terms(parts, sizes) + _g_terms(sizes[:, None] - parts, sizes))]
    unit, tried = (1 / sizes).sum() / 8, parts.shape[1]
    js = max(0.0, float(split_js(best[:, None], sizes)[0] - unit))
    return Finding(js, unit * (1 + np.log(tried)), min(1.0, tried * split_pvalue(best, sizes)))


def _rank_pvalue(table: Integers, ranks: Floats) -> float:
    """Wilcoxon's, with ties."""
    (n, m), pooled = table.sum(axis=1).astype(float), table.sum(axis=0)
    centred = ranks - pooled @ ranks / (n + m)
    return 2 * float(ndtr(-abs(table[0] @ centred) / np.sqrt(n * m / (n + m) / (n + m - 1) * (pooled @ centred**2))))


def js_terms(cells: np.ndarray, sizes: np.ndarray) -> Floats:
    p, q = cells[0] / sizes[0], cells[1] / sizes[1]
    return (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)) / 2


def _g_terms(cells: Integers, sizes: Integers) -> Floats:
    rows = (cells[0] + cells[1]) / sizes.sum()
    return 2 * (rel_entr(cells[0], rows * sizes[0]) + rel_entr(cells[1], rows * sizes[1]))


def _null_moments(terms: Callable[[Integers, Integers], Floats], table: Integers, unit: float) -> tuple[float, float]:
    """Of the terms' sum if each row fell in either sample by chance. An ample cell's term is `unit` times a χ²."""
    sizes, rows = np.sort(table.sum(axis=1)), table.sum(axis=0)
    share = sizes[0] / sizes.sum()
    totals, cells = np.unique(rows[rows * share < _AMPLE], return_counts=True)
    total, few = totals[:, None], np.arange(min(4 * _AMPLE, totals.max(initial=0)) + 1)
    rest = np.maximum(total - few, 0)
    logs = gammaln(total + 1) - gammaln(few + 1) - gammaln(rest + 1) + few * np.log(share) + rest * np.log1p(-share)
    chances, values = np.exp(logs) * (few <= total), terms(np.array(np.broadcast_arrays(few, rest)), sizes)
    means, ample = (chances * values).sum(axis=1), len(rows) - cells.sum()
    variances = (chances * values**2).sum(axis=1) - means**2
    # The sizes of the samples are fixed, which takes one degree of freedom from the cells that behave as a χ².
    freedom = ample - rows[rows * share >= 3].sum() / rows.sum()
    return float(cells @ means + freedom * unit), max(0.0, float(cells @ variances + 2 * freedom * unit**2))
