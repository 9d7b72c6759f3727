"""Statistics of how alike the rows are that lie near one another, or share a label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammainc

from fdiv._core.arrays import Booleans, Floats, Integers, mid_ranks
from fdiv.tables.meaning.column.field import Field

# A smaller rise in a mean's variance than this takes a test's level from 5% to under 6.2%.
WEAKEST_EXCESS = 1.1
# Stretches of so many rows are too short for a trend, a step or an outage to show in most of them.
_STRETCH = 16
# The standard deviation of one stretch's serial correlation is 1/√16, and a median's is 1.25 times a mean's.
_MEDIAN_NOISE = 1.25 / _STRETCH**0.5
# Within such stretches an AR(0.2) series shows the first, a random walk 0.65, and a smooth curve over the second.
_WEAKEST_LOCAL, _SMOOTH = 0.12, 0.9
# The median of a χ² with one degree of freedom, and the standard deviation of the log of the median of one such.
_MEDIAN_CHI2, _LOG_MEDIAN_NOISE = 0.455, 2.33
# A table is sorted by at most so many columns. A further one shows only among so many ties in the others.
_MOST_SORT_KEYS, _FEWEST_TIES = 4, 10
# Ranks are taken in so many bands, whose edges so many rows place.
_BANDS, _EDGE_ROWS = 32, 2048
# A correlation within stretches must be so many standard errors, since every column is tried.
_CLEARLY = 3.5


class RankScores(NamedTuple):
    """The `rank_scores` of some columns."""

    values: Floats  # scores by rows
    owners: Integers  # each one's position among the columns that they were made from

    @classmethod
    def of(cls, fields: Sequence[Field], rows: Floats) -> "RankScores":
        found = [
            (place, each) for place, field in enumerate(fields) for each in rank_scores(field, rows[:, place]).values()
        ]
        values = np.array([each for _, each in found]).reshape(len(found), len(rows))
        return cls(values, np.array([place for place, _ in found], int))

    def least_by_column(self, pvalues: Floats, columns: int) -> Floats:
        """Bonferroni's p-value for each column, from those of its scores."""
        least = np.ones(columns)
        np.minimum.at(least, self.owners, pvalues * np.bincount(self.owners, minlength=columns)[self.owners])
        return least


def rank_scores(field: Field, values: Floats) -> dict[str, Floats]:
    """A column as bounded numbers with a mean of 0 and a variance of 1: its level, its spread, and its gaps.

    They are the scores of Wilcoxon's and of Ansari and Bradley's tests. Words have no order, so each gets a random one.
    """
    missing = np.isnan(values)
    if field.kind == "text":
        scores = np.random.default_rng(0).random(len(field.words) + 1)
        found = {"level": scores[np.nan_to_num(values, nan=-1).astype(np.intp)], "gaps": missing}
    else:
        ranks = _centred_ranks(values)
        found = {"level": ranks, "spread": np.abs(ranks), "gaps": missing}
    centred = {kind: each - each.mean() for kind, each in found.items()}
    spreads = {kind: np.sqrt(each @ each / len(each)) for kind, each in centred.items()}
    return {kind: centred[kind] / spread for kind, spread in spreads.items() if spread > 1e-9}


def _centred_ranks(values: Floats) -> Floats:
    """Mid-ranks among a few quantiles, which spares a sort of all. The median and missing values get 0."""
    some = np.sort(values[:: 1 + len(values) // _EDGE_ROWS])
    quantiles = some[~np.isnan(some)][len(some) // (2 * _BANDS) :: 1 + len(some) // _BANDS]
    if not len(quantiles):
        return np.zeros(len(values))
    edges, ties = np.unique(quantiles, return_counts=True)
    # Cells lie below the first edge, at it, between it and the next, and so on.
    counts = np.zeros(2 * len(edges) + 1, int)
    counts[1::2] = ties
    ranks = mid_ranks(counts) - 0.5
    below = edges.searchsorted(values)
    cells = 2 * below + (np.append(edges, np.nan)[below] == values)
    return np.where(np.isnan(values), 0.0, ranks[cells])


def run_starts(labels: np.ndarray) -> Integers:
    """Where each run of equal labels begins."""
    return np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])


def run_sums(values: Floats, starts: Integers) -> Floats:
    """Over each run of the last axis."""
    return values if len(starts) == values.shape[-1] else np.add.reduceat(values, starts, axis=-1)


def centred_within(values: Floats, strata: Integers) -> Floats:
    """Less the mean of each run of the last axis that begins at one of `strata`."""
    sizes = np.diff(strata, append=values.shape[-1])
    return values - np.repeat(np.add.reduceat(values, strata, axis=-1) / sizes, sizes, axis=-1)


def excess_variance_pvalue(centred: Floats, units: Integers, strata: Integers) -> Floats:
    """For each score, whether its sums over units vary more than sums of independent rows would.

    `units` and `strata` say where each begins, and no unit spans two strata. The ratio of the variances is Kish's
    design effect. It is held against the χ² that has its variance under random signs (Satterthwaite, 1946).
    """
    rows = centred.shape[1]
    sizes = np.diff(units, append=rows)
    in_stratum = np.diff(strata, append=rows)[strata.searchsorted(units, "right") - 1]
    # Centring makes the rows of a stratum a little unlike one another.
    finite_population = (in_stratum - sizes) / np.maximum(in_stratum - 1, 1)
    squares = centred**2
    by_unit = np.add.reduceat(squares, units, axis=1)
    expected = by_unit @ finite_population + 1e-9
    ratio = (np.add.reduceat(centred, units, axis=1) ** 2).sum(axis=1) / expected
    cross_products = (by_unit**2 - np.add.reduceat(squares**2, units, axis=1)) @ finite_population
    freedom = expected**2 / np.maximum(cross_products, 1e-9)
    return np.where(ratio > WEAKEST_EXCESS, chdtrc(freedom, ratio * freedom), 1.0)


def clumping_pvalue(values: Floats, units: Integers) -> float:
    """Whether equal values share a unit more often than in shuffled rows, among those too rare for one to a unit."""
    distinct, counts = np.unique(values, return_counts=True)
    is_rare = (counts > 1) & (counts <= units[-1] + 1)
    if not is_rare.any():
        return 1.0
    levels = distinct.searchsorted(values)
    rows = is_rare[levels]
    together = np.unique(levels[rows] * (units[-1] + 1) + units[rows], return_counts=True)[1]
    sizes = np.bincount(units)
    chance = (sizes * (sizes - 1)).sum() / (len(units) * (len(units) - 1))
    pairs = (together * (together - 1)).sum() / 2
    expected = chance * (counts[is_rare] * (counts[is_rare] - 1)).sum() / 2
    # Three of a kind make three pairs, so pairs vary up to three times as much as a Poisson count.
    return float(gammainc(pairs / 3, expected / 3)) if pairs > 1.5 * expected else 1.0


def is_autocorrelated(values: Floats, strata: Integers) -> bool:
    """Whether neighbours are alike in most short stretches, as in a series, by von Neumann's (1941) ratio.

    A table that was sorted or stacked has a trend or steps, but is independent within most such stretches.
    """
    # Gaps are closed up, since few stretches would be free of them.
    present = np.flatnonzero(np.isfinite(values))
    values, strata = values[present], present.searchsorted(strata)
    starts = np.arange(0, len(values) - _STRETCH + 1, _STRETCH)
    starts = starts[strata.searchsorted(starts, "right") == strata.searchsorted(starts + _STRETCH - 1, "right")]
    stretches = values[starts[:, None] + np.arange(_STRETCH)] / 2
    stretches = stretches[np.ptp(stretches, axis=1) > 0]
    if 2 * len(stretches) <= len(starts):
        return False
    stretches = (stretches - stretches[:, :1]) / np.ptp(stretches, axis=1, keepdims=True)
    steps = np.diff(stretches, axis=1)
    if np.median(np.abs(np.sign(steps).sum(axis=1)) == np.abs(np.sign(steps)).sum(axis=1)):
        return False
    correlation = np.median(1 - (steps**2).mean(axis=1) / (2 * stretches.var(axis=1, ddof=1)))
    return bool(max(_WEAKEST_LOCAL, _CLEARLY * _MEDIAN_NOISE / np.sqrt(len(stretches))) < correlation < _SMOOTH)


class Means(NamedTuple):
    """Of scores over runs of rows."""

    values: Floats  # scores by runs
    variances: Floats  # that each would have if its rows were independent

    @classmethod
    def of(cls, scores: Floats, starts: Integers) -> "Means":
        sizes = np.diff(starts, append=scores.shape[1])
        within = (centred_within(scores, starts) ** 2).sum(axis=1) / max(1, scores.shape[1] - len(starts))
        return cls(np.add.reduceat(scores, starts, axis=1) / sizes, (within[:, None] + 1e-9) / sizes)

    def at(self, runs: Integers | slice) -> "Means":
        return Means(self.values[:, runs], self.variances[:, runs])

    def mostly_differ_from(self, others: "Means") -> Booleans:
        """For each score, whether most of these means are far from their partners, and not just a few."""
        differences = self.values - others.values
        differences -= np.median(differences, axis=1, keepdims=True)
        median = np.median(differences**2 / (self.variances + others.variances), axis=1)
        return median > _MEDIAN_CHI2 * max(2.0, np.exp(3 * _LOG_MEDIAN_NOISE / np.sqrt(differences.shape[1])))


def correlation_time(series: Sequence[Floats]) -> float:
    """The rows that count as one in a mean, by Geyer's (1992) initial monotone sequence. Each has a variance of 1.

    The longer of two series shows a memory that they share best. But the shorter brings more of the noise in their
    difference, and may have a memory of its own, as a chain beside independent draws does.
    """
    step = 1 + max(map(len, series)) // 2**15
    means = [each[: len(each) // step * step].reshape(-1, step).mean(axis=1) for each in series if len(each) >= step]
    lengths = np.array([len(each) for each in means])
    size = 2 * lengths.max()
    by_series = [np.fft.irfft(np.abs(np.fft.rfft(each, 2 * size)) ** 2)[:size] / len(each) for each in means]

    def time_of(weights: Floats) -> float:
        covariances = np.average(by_series, axis=0, weights=weights)
        pairs = np.minimum.accumulate(covariances[::2] + covariances[1::2]).clip(min=0)
        return step * float(2 * pairs.sum() - covariances[0])

    return max(1.0, time_of(lengths), time_of(1 / lengths))


def sort_keys(rows: Floats) -> list[int]:
    """The columns that the rows are sorted by, the first one first."""
    keys: list[int] = []
    steps = np.nan_to_num(np.sign(np.diff(rows / 2, axis=0)))
    tied = np.ones(len(rows) - 1, bool)
    while len(keys) < _MOST_SORT_KEYS and tied.sum() >= _FEWEST_TIES:
        ups, downs = (steps[tied] > 0).sum(axis=0), (steps[tied] < 0).sum(axis=0)
        # A column is also sorted if each of its values comes in one run, but with many it may as well be an id.
        few = [0 < n < 5 and len(np.unique(column)) == n + 1 for n, column in zip(ups + downs, rows.T, strict=True)]
        if not (found := np.flatnonzero(((ups == 0) != (downs == 0)) | few)).size:
            break
        keys.append(int(found[np.argmin((ups + downs)[found])]))
        tied &= steps[:, keys[-1]] == 0
    return keys
