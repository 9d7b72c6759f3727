"""Tells an id, whose rows belong together, from a category, whose values are part of what is compared."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.tables.bookkeeping import shapes
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.dependence import Means, RankScores, excess_variance_pvalue, run_starts
from fdiv.tables.meaning.column.identifiers import IDENTIFIER, is_identifier, is_whole
from fdiv.tables.meaning.column.names import Hint, hint

GROUPS = "names the groups"
# With fewer groups than the first no test can reach 1%. With the second, taking a category for groups costs little.
_FEW_LEVELS, _MANY_LEVELS = 5, 20
# A column whose name says nothing needs so many values in each sample before it is taken for an id.
_UNNAMED_LEVELS = 8
# Of a sample's rows, at most these shares have values that the other has too, if ids are its own wholly, or in part.
_OWN, _PARTLY_OWN = 0.1, 0.7
# Values that come less often than this on average cannot be learnt as categories.
_SPARSE = 4
# Fewer rows in groups than this share make no practical difference.
_NOTABLE_SHARE = 0.02
_LEVEL = 0.001
# No value of a key comes over so many times as often as the mean, and it leaves this share of a column's variance.
_UNEVEN, _FIXED = 4, 0.01
# Whether rows are alike is judged in at most so many columns and rows.
_MOST_COLUMNS, _MOST_ROWS = 30, 50_000
# A wider table is an embedding or an image, where only a name can mark an id.
_WIDEST_SEARCHED = 300


class Groups(NamedTuple):
    column: int
    labels: list[Floats]  # for each sample; a row with no usable id has a label of its own


def set_aside_identifiers(draft: Draft) -> None:
    """Those that never repeat, though they may have collapsed to a few values in one sample."""
    for index in draft.undecided_labels:
        field, values = draft.fields[index], draft.values(index)
        in_one = (is_identifier(field, [own]) for own in values)
        if is_identifier(field, values) or (any(in_one) and shapes.overused(values).size):
            draft.set_aside(index, IDENTIFIER)


def find_groups(draft: Draft, is_wanted: bool) -> Groups | None:
    """Sets aside every id that repeats. If groups are wanted, they come from the one whose rows are most alike."""
    labels = [_Label(draft, index) for index in draft.undecided_labels if _may_be_id(draft, index)]
    named = [each for each in labels if each.is_id_by_name]
    for each in named:
        draft.set_aside(each.index, IDENTIFIER, "groups" if each.is_doubtful else None)
    if not is_wanted:
        return None
    candidates = [each for each in named if each.repeats]
    candidates += [each for each in labels if each not in named and each.is_id_by_rows]
    if not candidates:
        return None
    best = max(candidates, key=lambda each: each.merit) if len(candidates) > 1 else candidates[0]
    for each in candidates:
        # Other whole numbers that go with the groups may be measurements of them.
        if each is not best and each not in named and each.is_name_or_count:
            draft.set_aside(each.index, IDENTIFIER, "groups" if each.is_doubtful else None)
    draft.set_aside(best.index, GROUPS, "groups" if best.is_doubtful and best not in named else None)
    return Groups(best.index, best.unit_labels)


def likely_groups(draft: Draft) -> int | None:
    """In the halves of one shuffled table, the column that would name the groups if another table lacked its values."""
    likely = []
    for index in draft.undecided_labels if len(draft.fields) <= _WIDEST_SEARCHED else []:
        field = draft.fields[index]
        suggested = hint(field.name)
        if suggested in (Hint.ATTRIBUTE, Hint.BIRTH, Hint.TIME) or field.aspect:
            continue
        if not all(map(is_whole, draft.values(index))):
            continue
        label = _Label(draft, index)
        if label.fewest < _UNNAMED_LEVELS or not label.repeats:
            continue
        is_numbered = field.kind == "text" and all(map(_is_numbered, field.words[:100]))
        if suggested is Hint.ID or (label.is_clustered if suggested is not Hint.NONE or is_numbered else label.is_key):
            likely.append(label)
    return max(likely, key=lambda each: each.merit).index if likely else None


def thinned_groups(draft: Draft, declared: int | None) -> int | None:
    """In random rows of large tables, a column that may name groups of which only a row or two were drawn."""
    if declared is not None:
        return declared if _Label(draft, declared).rows_per_level < _SPARSE else None
    labels = [_Label(draft, index) for index in draft.undecided_labels if _may_be_id(draft, index)]
    thinned = [each for each in labels if 1 < each.rows_per_level < _SPARSE]
    thinned = [each for each in thinned if each.hint is not Hint.NONE or each.shared <= _OWN]
    return max(thinned, key=lambda each: (each.is_id_by_name, each.rows_per_level)).index if thinned else None


def _is_numbered(word: str) -> bool:
    """As P007 is, and the grade A1 is not."""
    return sum(map(str.isdigit, word)) >= 3


def _may_be_id(draft: Draft, index: int) -> bool:
    suggested = hint(draft.fields[index].name)
    values = draft.values(index)
    if suggested in (Hint.ATTRIBUTE, Hint.BIRTH, Hint.TIME) or min(map(len, values)) < 2 * _FEW_LEVELS:
        return False
    if suggested is Hint.NONE:
        x, y = map(shapes.head, values)
        is_mixed = np.isin(x[:1000], y).mean() > _OWN if len(x) else True
        is_planned = len(values[0]) == len(values[1]) <= _MOST_ROWS or all(map(shapes.comes_in_runs, values))
        if len(draft.fields) > _WIDEST_SEARCHED or (is_mixed and not is_planned):
            return False
    return all(map(is_whole, values))


class _Label:
    """A column of text or whole numbers, and the evidence that it is an id."""

    def __init__(self, draft: Draft, index: int) -> None:
        self.draft, self.index, self.field = draft, index, draft.fields[index]
        self.hint = hint(self.field.name)
        self.values = draft.values(index)
        tallies = [np.unique(own[np.isfinite(own)], return_counts=True) for own in self.values]
        self.levels = [levels for levels, _ in tallies]
        self.counts = [counts for _, counts in tallies]
        self.fewest, self.most = sorted(map(len, self.levels))
        sides = zip(tallies, self.levels[::-1], strict=True)
        self.shared = max(counts[np.isin(own, other)].sum() / max(1, counts.sum()) for (own, counts), other in sides)
        self.rows_per_level = min(counts.sum() / max(1, len(counts)) for counts in self.counts)

    @cached_property
    def is_id_by_name(self) -> bool:
        if self.hint not in (Hint.PERSON, Hint.ID) or (self.fewest < 2 and not self._stand_ins.size):
            return False
        if self.most >= _MANY_LEVELS:
            return self.hint is Hint.PERSON or self.shared < _PARTLY_OWN or self.rows_per_level < _SPARSE
        return self.shared <= _OWN and (self.hint is Hint.PERSON or self.fewest >= _FEW_LEVELS)

    @property
    def is_id_by_rows(self) -> bool:
        if self.fewest < (_UNNAMED_LEVELS if self.hint is Hint.NONE else _FEW_LEVELS) or self.rows_per_level < 1.5:
            return False
        if self.shared > _OWN:
            return self._is_planned and self._levels_changed_at_random
        if self._counts_up:
            return True
        return self._is_written_like_ids and self.is_clustered and (self._is_dealt or not self._levels_correspond)

    @property
    def is_doubtful(self) -> bool:
        if self.hint is Hint.PERSON:
            return False
        return self.hint is Hint.NONE or self.most < _MANY_LEVELS or not (self.is_id_by_name or self.shared <= _OWN)

    @property
    def is_name_or_count(self) -> bool:
        return self.shared <= _OWN and (self.field.kind == "text" or self._is_dense)

    @property
    def repeats(self) -> bool:
        tallies = (np.unique(own, return_counts=True)[1] for own in self.unit_labels)
        return any(counts[counts > 1].sum() > _NOTABLE_SHARE * counts.sum() for counts in tallies)

    @property
    def merit(self) -> tuple[float, float]:
        """The log of the largest design effect, in steps that chance does not reach; then the size of its groups."""
        effects = [
            ((means.values * sizes) ** 2).sum(axis=1).max(initial=0) / sizes.sum() for means, sizes in self._means
        ]
        bonus_for_name = 0.5 if self.is_id_by_name else 0.0
        return round(np.log2(max(1.5, *effects)) + bonus_for_name, 1), self.rows_per_level

    @cached_property
    def unit_labels(self) -> list[Floats]:
        pooled = np.concatenate(self.values, dtype=float)
        is_lone = ~np.isfinite(pooled) | np.isin(pooled, self._stand_ins)
        labels = np.unique(pooled, return_inverse=True)[1].astype(float)
        labels[is_lone] = -1.0 - np.arange(np.count_nonzero(is_lone))
        return np.split(labels, [len(self.values[0])])

    @cached_property
    def _stand_ins(self) -> Floats:
        return shapes.overused(self.values)

    @property
    def _is_dense(self) -> bool:
        """Whether it uses most of the whole numbers in its range."""
        return all(np.ptp(own) < 2 * len(own) for own in self.levels) or (
            np.ptp(pooled := np.concatenate(self.levels)) < 2 * len(pooled)
        )

    @property
    def _is_planned(self) -> bool:
        """Whether the rows were gathered value by value, rather than drawn with whatever value came."""
        has_same_counts = all(np.array_equal(*each) for each in (self.levels, self.counts))
        runs = (len(run_starts(own[np.isfinite(own)])) for own in self.values)
        return has_same_counts or all(count == len(own) for count, own in zip(runs, self.levels, strict=True))

    @property
    def _counts_up(self) -> bool:
        """As the numbers of orders do, which each have a few lines."""
        is_sorted = all(shapes.sortedness(own) == 1 and shapes.is_even(own) for own in self.values)
        is_brief = self.fewest >= 5 * _MANY_LEVELS and self.rows_per_level < 2 * _SPARSE
        return self.field.kind == "numeric" and is_sorted and is_brief and self._is_dense

    @property
    def _is_dealt(self) -> bool:
        """Whether one run of numbers fell to the samples at random, by Wald and Wolfowitz's (1940) runs test."""
        n, m = map(len, self.levels)
        runs = len(run_starts(np.argsort(np.concatenate(self.levels)) < n))
        mean = 1 + 2 * n * m / (n + m)
        z = (runs - mean) / np.sqrt((mean - 1) * (mean - 2) / (n + m - 1))
        return bool(self.field.kind == "numeric" and self._is_dense and 2 * ndtr(-abs(z)) > _LEVEL)

    @property
    def _is_written_like_ids(self) -> bool:
        """Ids are dealt out in a row, or to both samples alike. A measurement in another unit has moved instead."""
        if self.field.kind == "text" or self.hint is not Hint.NONE or self._is_dense:
            return True
        n, m = map(len, self.levels)
        mann_whitney = self.levels[1].searchsorted(self.levels[0]).sum()
        return bool(2 * ndtr(-abs(mann_whitney - n * m / 2) / np.sqrt(n * m * (n + m + 1) / 12)) > _LEVEL)

    @cached_property
    def _by_level(self) -> list[tuple[RankScores, Floats]]:
        """For each sample, the other columns' scores in rows that are sorted by this one, and its values there."""
        others = [index for index in self.draft.compared if index != self.index]
        others = others[:: 1 + len(others) // _MOST_COLUMNS]
        fields = [self.draft.fields[index] for index in others]
        orders = [np.argsort(own, kind="stable")[: min(counts.sum(), _MOST_ROWS)] for own, counts in self._sides]
        rows = [sample.matrix(order, others) for sample, order in zip(self.draft.samples, orders, strict=True)]
        if not others:
            rows = [np.empty((len(order), 0)) for order in orders]
        pooled = RankScores.of(fields, np.vstack(rows))
        parts = np.split(pooled.values, [len(orders[0])], axis=1)
        return [
            (pooled._replace(values=part - part.mean(axis=1, keepdims=True)), own[order])
            for part, own, order in zip(parts, self.values, orders, strict=True)
        ]

    @property
    def _sides(self) -> Sequence[tuple[Floats, Integers]]:
        return list(zip(self.values, self.counts, strict=True))

    @cached_property
    def _means(self) -> list[tuple[Means, Integers]]:
        """For each sample, by level, with the levels' sizes."""
        starts = [run_starts(labels) for _, labels in self._by_level]
        return [
            (Means.of(scores.values, own), np.diff(own, append=len(labels)))
            for (scores, labels), own in zip(self._by_level, starts, strict=True)
        ]

    @cached_property
    def _clustered_scores(self) -> Booleans:
        pvalues = [
            excess_variance_pvalue(scores.values, run_starts(labels), np.zeros(1, int))
            for scores, labels in self._by_level
        ]
        return np.max(pvalues, axis=0) ** 2 < _LEVEL / max(1, len(pvalues[0])) / 10

    @property
    def is_clustered(self) -> bool:
        """Copies of a row agree in every column, which makes no id of any."""
        vary = [(means.variances > 1e-8).any() for means, _ in self._means]
        return bool(self._clustered_scores.any() and all(vary))

    @property
    def is_key(self) -> bool:
        """Whether its many values come about equally often, and each fixes another column, as a person does a sex."""
        are_even = all(counts.max() <= _UNEVEN * max(counts.mean(), 2) for counts in self.counts)
        if self.fewest < _MANY_LEVELS or not are_even or not self.is_clustered:
            return False
        x, y = ((means.variances * sizes).max(axis=1) < _FIXED for means, sizes in self._means)
        return bool((x & y & self._clustered_scores).any())

    @property
    def _levels_correspond(self) -> bool:
        """Whether, in their order, x's levels are like y's: then they are the same values, shifted or renamed."""
        places = (np.arange(2 * self.most) + 0.5) / (2 * self.most)
        x, y = (
            means.values[self._clustered_scores][:, np.cumsum(sizes).searchsorted(places * sizes.sum())]
            for means, sizes in self._means
        )
        correlation = (x * y).sum() / np.sqrt((x * x).sum() * (y * y).sum())
        return bool(correlation > max(0.4, 2.5 / np.sqrt(self.fewest)))

    @property
    def _levels_changed_at_random(self) -> bool:
        """Whether most levels differ between the samples, each in its own way, as if they named other things."""
        x, y = (labels[run_starts(labels)] for _, labels in self._by_level)
        _, in_x, in_y = np.intersect1d(x, y, return_indices=True)
        (of_x, _), (of_y, _) = self._means
        return len(in_x) >= _UNNAMED_LEVELS and bool(of_x.at(in_x).mostly_differ_from(of_y.at(in_y)).any())
