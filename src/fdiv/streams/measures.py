"""A few numbers for each column of a batch, and how far they lie from those of a reference's own periods."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.ratio.bins import Binned, bin_column
from fdiv.ratio.relations import relations
from fdiv.ratio.views import Rows
from fdiv.tables.meaning.field import Field

_TAILS = (1 / 24, 1 / 256)
_MOST_LEVELS, _FEW_VALUES, _CHOOSING_ROWS = 12, 30, 4000
# A share's noise on the arcsine scale is taken to be at most this, so that even a seasonal column can raise an alarm.
_MOST_NOISE = 0.1


class _Measures(NamedTuple):
    columns: tuple[int, ...]
    values: Floats  # periods by measures
    noise: Floats  # the standard deviation of each in one row, if rows were independent
    rises_only: Floats  # 1 where a fall is no news


class Profiles:
    def __init__(self, fields: Sequence[Field], typed: Floats, periods: Integers, rng: np.random.Generator) -> None:
        """`typed` has the reference's rows, and `periods` numbers them from 0."""
        by_column, order = (
            [bin_column(field, i, typed[:, i]) for i, field in enumerate(fields)],
            rng.permutation(len(typed)),
        )
        # Relations and the commonest of many values fit the rows that chose them better than any batch, so those rows
        # do not set the limit.
        some = Rows(typed[order[: min(_CHOOSING_ROWS, len(typed) // 5)]])
        many = [
            i
            for i, own in enumerate(by_column)
            if any(not b.is_ordered and b.size + b.counts[-2] > _FEW_VALUES for b in own)
        ]
        for i in many:
            kept = [each for each in by_column[i] if each.is_ordered]
            by_column[i] = kept + [each for each in bin_column(fields[i], i, some.typed[:, i]) if not each.is_ordered]
        self.own = [each[0] for each in by_column]
        broken = relations(self.own, some)
        self.binned = [*(each for own in by_column for each in own if each.role == "value"), *broken]
        self.pairs = _correlated(self.own, Rows(typed[order[:_CHOOSING_ROWS]]))
        if broken or many:
            # Every period keeps a row.
            order = np.union1d(order[len(some) :], np.unique(periods, return_index=True)[1])
        rows, periods = Rows(typed[order]), periods[order]
        self.sizes = np.bincount(periods)
        self._tables = [_tally(rows[each], periods, each.size) for each in self.binned]
        self._ranges = _ranges(rows.typed, periods)
        self._reference = self._measures(rows, periods, own_periods=True)

    def own_scores(self) -> Floats:
        """Periods by features: how odd each period is among the others."""
        count = len(self.sizes)
        sizes = np.median(self.sizes)
        return np.array(
            [self._scores(self._reference, i, np.arange(count) != i, self.sizes[i] / sizes) for i in range(count)]
        )

    def scores(self, typed: Floats) -> Floats:
        """How odd each feature of a batch is, in standard deviations of the periods."""
        measures = self._measures(Rows(typed), np.zeros(len(typed), int), own_periods=False)
        return self._scores(measures, 0, np.ones(len(self.sizes), bool), len(typed) / np.median(self.sizes))

    @property
    def columns(self) -> list[tuple[int, ...]]:
        """Those of each feature."""
        return [each.columns for each in self._reference]

    def _scores(self, measures: list[_Measures], row: int, others: np.ndarray, size: float) -> Floats:
        starts = np.cumsum([0, *(len(each.noise) for each in measures)])[:-1]
        _, values, noise, rises_only = (np.hstack(each) for each in zip(*self._reference, strict=True))
        sizes, values = self.sizes[others].astype(float), values[others]
        # A short period varies more, and so counts for less.
        shares = np.minimum(1, sizes / np.median(self.sizes))
        mean = shares @ values / shares.sum()
        spread = np.sqrt(shares @ (values - mean) ** 2 / (len(values) - 1))
        # A few periods may agree by luck, so no measure is taken to be steadier than its feature's first suggests.
        plain = noise / np.sqrt(np.median(self.sizes))
        dependence = np.repeat(np.maximum(1, spread / plain)[starts], np.diff(starts, append=len(noise)))
        spread = np.maximum(spread, np.maximum(plain, np.minimum(plain * dependence, 2 * _MOST_NOISE * noise)))
        z = (np.concatenate([each.values[row] for each in measures]) - mean) / spread * np.sqrt(min(1.0, size))
        return np.maximum.reduceat(np.where(rises_only == 1, z.clip(min=0), np.abs(z)), starts)

    def _measures(self, rows: Rows, periods: Integers, own_periods: bool) -> list[_Measures]:
        found, sizes = [], np.bincount(periods)
        for binned, reference in zip(self.binned, self._tables, strict=True):
            table = _tally(rows[binned], periods, binned.size)
            # A period is held against the others, as a batch is against them all.
            others = reference.sum(axis=0) - table * own_periods
            if binned.is_ordered and binned.role == "value":
                column, ends = binned.columns[0], self._ranges[:, :, binned.columns[0]]
                low, high = (
                    _extreme(end, own_periods)[periods] * sign for end, sign in zip(ends, (-1, 1), strict=True)
                )
                new = np.bincount(periods, (rows.typed[:, column] < low) | (rows.typed[:, column] > high))
            else:
                new = (table * (others == 0))[:, :-2].sum(axis=1) + table[:, -2] * (not binned.is_ordered)
            found.append(_of_table(binned, table, others, new))
            if any(binned is each for each in self.own):
                found.append(_Measures(binned.columns, _angles(table[:, -1:], sizes), np.array([0.75]), np.zeros(1)))
        for columns in self.pairs:
            a, b = (np.nan_to_num(self.own[i].scores[rows[self.own[i]]]).clip(-2.5, 2.5) for i in columns)
            a, b = (each - (np.bincount(periods, each) / sizes)[periods] for each in (a, b))
            products = [np.bincount(periods, each) for each in (a * b, a * a, b * b)]
            correlation = products[0] / np.sqrt(products[1] * products[2] + 1)
            found.append(_Measures(columns, np.arctanh(0.95 * correlation)[:, None], np.array([1.2]), np.zeros(1)))
        return found


def _of_table(binned: Binned, table: Integers, others: Integers, new: np.ndarray) -> _Measures:
    """Its level or its distance from the others' first, then its shape, and last the share of new values."""
    sizes, present = table.sum(axis=1), table[:, :-1].sum(axis=1, keepdims=True).clip(min=1)
    coarse = np.eye(min(binned.size, 301) if not binned.is_ordered else 17)[
        binned.coarse(16 if binned.is_ordered else 300)
    ]
    p, q = (each @ coarse / each.sum(axis=1, keepdims=True).clip(min=1) for each in (table, others))
    # Hellinger's distance, less what few rows add to it.
    squared = ((np.sqrt(p) - np.sqrt(q)) ** 2).sum(axis=1) - np.minimum(q, 0.25 / sizes[:, None]).sum(axis=1)
    distance = np.sqrt(squared.clip(min=0))[:, None]
    if binned.is_ordered:
        scores, ranks = binned.scores[:-1].clip(-2.5, 2.5), binned.ranks
        level = table[:, :-1] @ scores[:, None] / present
        width = (table[:, :-1] * np.abs(scores - level)).sum(axis=1, keepdims=True) / present
        cells = table[:, :-1] @ np.array([side < tail for side in (ranks, 1 - ranks) for tail in _TAILS]).T
        values, noise, rises = [level, width, distance], [1.0, 0.6, 0.8], [0, 0, 1]
    else:
        cells = table[:, : min(_MOST_LEVELS, binned.size - 2)]
        values, noise, rises = [distance], [np.count_nonzero(q[0]) ** 0.25 / 2], [1]
    values.append(_angles(np.column_stack([cells, new]), sizes))
    noise += [0.5] * (cells.shape[1] + 1)
    return _Measures(binned.columns, np.hstack(values), np.array(noise), np.array([*rises, *[0] * cells.shape[1], 1]))


def _angles(counts: np.ndarray, sizes: Integers) -> Floats:
    """Shares on the scale where their noise is the same at any share."""
    return np.arcsin(np.sqrt((counts / sizes[:, None]).clip(0, 1)))


def _tally(codes: Integers, periods: Integers, size: int) -> Integers:
    return np.bincount(periods * size + codes, minlength=(periods.max() + 1) * size).reshape(-1, size)


def _ranges(typed: Floats, periods: Integers) -> Floats:
    """The greatest of minus each column, then of each column, by period."""
    order = np.argsort(periods, kind="stable")
    starts = np.flatnonzero(np.diff(periods[order], prepend=-1))
    return np.nan_to_num([np.fmax.reduceat(sign * typed[order], starts) for sign in (-1, 1)], nan=-np.inf)


def _extreme(by_period: Floats, own_periods: bool) -> Floats:
    second, first = np.sort(by_period)[-2:]
    return np.where(by_period == first, second, first) if own_periods else np.array([first])


def _correlated(own: Sequence[Binned], rows: Rows) -> list[tuple[int, int]]:
    """The pairs of columns whose ranks go together most, if they clearly do; no more pairs than columns."""
    varied = [each for each in own if each.is_ordered and np.count_nonzero(each.counts[:-1]) > 1][:300]
    scores = np.nan_to_num([each.scores[rows[each]] for each in varied]).reshape(len(varied), len(rows))
    sizes = np.abs(scores @ scores.T / len(rows))
    pairs = sorted(
        (each for each in combinations(range(len(varied)), 2) if sizes[each] > 0.25), key=lambda each: -sizes[each]
    )
    return [(varied[a].columns[0], varied[b].columns[0]) for a, b in pairs[: len(varied)]]
