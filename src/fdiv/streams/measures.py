"""A few numbers for each feature of a period or a batch, read from its profile."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.binning.bins import Bins
from fdiv.tables.rows import Rows

# The shares of rows beyond these quantiles are watched, at both ends.
_TAILS = (1 / 24, 1 / 256)
# So many of the commonest categories are watched one by one.
_MOST_LEVELS = 12
# The distance between two histograms is over so many bins of a number, or so many categories.
_ORDERED_BINS, _CATEGORY_BINS = 16, 300
# Normal scores are cut off here, so that a few wild rows do not move a mean.
_MOST_SCORE = 2.5
# The standard deviation of each measure in one row, if rows are independent. That of a share is exact on the arcsine
# scale; the others are rounded up from normal data, and the share missing is given more since gaps come in runs.
_LEVEL_NOISE, _WIDTH_NOISE, _DISTANCE_NOISE, _CORRELATION_NOISE = 1.0, 0.6, 0.8, 1.2
_SHARE_NOISE, _MISSING_NOISE = 0.5, 0.75
# A correlation is watched if it is at least this in the reference, among the first so many columns.
_CLEAR_CORRELATION, _MOST_CORRELATED = 0.25, 300
# A correlation is shrunk by this before Fisher's transform, which is infinite at 1.
_SHRINKAGE = 0.95


class Measure(NamedTuple):
    values: Floats  # one for each period
    noise: float  # the standard deviation in one row, if rows were independent
    rises_only: bool = False  # a fall is no news


class Feature(NamedTuple):
    columns: tuple[int, ...]
    measures: list[Measure]  # the broadest first


def of_counts(bins: Bins, counts: Integers, others: Integers, new: np.ndarray) -> Feature:
    """`counts` is periods by bins, `others` has what each is held against, and `new` counts values never seen."""
    sizes = counts.sum(axis=1)
    distance, occupied = _hellinger(bins, counts, others)
    if bins.is_ordered:
        measures = [*_level_and_width(bins, counts[:, :-1]), Measure(distance, _DISTANCE_NOISE, rises_only=True)]
        watched = [counts[:, :-1] @ (side < tail) for side in (bins.ranks, 1 - bins.ranks) for tail in _TAILS]
    else:
        measures = [Measure(distance, occupied**0.25 / 2, rises_only=True)]
        watched = list(counts.T[: min(_MOST_LEVELS, bins.size - 2)])
    measures += [Measure(_arcsine(each / sizes), _SHARE_NOISE) for each in watched]
    return Feature(bins.columns, [*measures, Measure(_arcsine(new / sizes), _SHARE_NOISE, rises_only=True)])


def of_missing(bins: Bins, counts: Integers) -> Feature:
    return Feature(bins.columns, [Measure(_arcsine(counts[:, -1] / counts.sum(axis=1)), _MISSING_NOISE)])


def of_correlation(first: Bins, second: Bins, rows: Rows, periods: Integers) -> Feature:
    """Fisher's transform of the correlation of two columns' normal scores."""
    sizes = np.bincount(periods)
    scores = [np.nan_to_num(bins.normal_scores[rows[bins]]).clip(-_MOST_SCORE, _MOST_SCORE) for bins in (first, second)]
    a, b = (each - (np.bincount(periods, each) / sizes)[periods] for each in scores)
    # The 1 keeps a period in which a column is constant at 0.
    correlation = np.bincount(periods, a * b) / np.sqrt(np.bincount(periods, a * a) * np.bincount(periods, b * b) + 1)
    measure = Measure(np.arctanh(_SHRINKAGE * correlation), _CORRELATION_NOISE)
    return Feature((*first.columns, *second.columns), [measure])


def correlated(own: Sequence[Bins], rows: Rows) -> list[tuple[Bins, Bins]]:
    """The pairs of columns whose ranks go together most, if they clearly do; no more pairs than columns."""
    varied = [each for each in own if each.is_ordered and np.count_nonzero(each.counts[:-1]) > 1][:_MOST_CORRELATED]
    scores = np.nan_to_num([each.normal_scores[rows[each]] for each in varied]).reshape(len(varied), len(rows))
    strength = np.abs(scores @ scores.T / len(rows))
    pairs = [each for each in combinations(range(len(varied)), 2) if strength[each] > _CLEAR_CORRELATION]
    pairs.sort(key=lambda each: -strength[each])
    return [(varied[a], varied[b]) for a, b in pairs[: len(varied)]]


def _level_and_width(bins: Bins, counts: Integers) -> list[Measure]:
    """The mean normal score, and the mean distance from it."""
    present = counts.sum(axis=1).clip(min=1)
    scores = bins.normal_scores[:-1].clip(-_MOST_SCORE, _MOST_SCORE)
    level = counts @ scores / present
    width = (counts * np.abs(scores - level[:, None])).sum(axis=1) / present
    return [Measure(level, _LEVEL_NOISE), Measure(width, _WIDTH_NOISE)]


def _hellinger(bins: Bins, counts: Integers, others: Integers) -> tuple[Floats, int]:
    """Hellinger's distance, less what few rows add to it, and the number of bins in use."""
    coarse = bins.coarse(_ORDERED_BINS if bins.is_ordered else _CATEGORY_BINS)
    merge = np.eye(coarse[-1] + 1)[coarse]
    p, q = (each @ merge / each.sum(axis=1, keepdims=True).clip(min=1) for each in (counts, others))
    squared = ((np.sqrt(p) - np.sqrt(q)) ** 2).sum(axis=1)
    bias = np.minimum(q, _SHARE_NOISE**2 / counts.sum(axis=1, keepdims=True)).sum(axis=1)
    return np.sqrt((squared - bias).clip(min=0)), int(np.count_nonzero(q[0]))


def _arcsine(shares: Floats) -> Floats:
    """The scale on which a share's noise is the same at any share."""
    return np.arcsin(np.sqrt(shares.clip(0, 1)))
