"""Each column as small whole numbers, blind to which sample a row is from.

Bins are fine in the tails, and a value that repeats gets one of its own, so that a fault in a few rows stays apart.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import kernel
from fdiv.ratio.views import Rows, View
from fdiv.tables.meaning.field import Field

# A step between bins of 1/128 of the rows hides under 1% of the signal in a threshold, and far less of a smooth one.
_BINS = 128
# Each bin of a tail reaches this much further in than the last, so a fault there shares a bin with at most 12% more.
_TAIL_STEP = 1.12
_EVERY_VALUE = 300
_SPIKES = 32
_MOST_LEVELS = 2**16 - 2
# Values that come this often on average are also taken as categories, as postal codes should be.
REPEATS = 4
# Past so many values, a column's words are also grouped by their first letters, their last, and how common they are.
_MANY_WORDS, _AFFIX = 40, 3

Role = Literal["value", "start", "end", "frequency", "relation"]


@dataclass(frozen=True, eq=False)
class Binned:
    """A view whose last code means missing. Among categories, the one before it stands for all that are too rare."""

    view: View
    counts: Integers
    columns: tuple[int, ...]  # those that it is made from
    role: Role = "value"
    lows: Floats = field(default_factory=lambda: np.empty(0))  # the least value in each bin, if they are in order
    highs: Floats = field(default_factory=lambda: np.empty(0))
    labels: Sequence[str | float] = ()  # what the categories stand for

    def __call__(self, rows: Rows) -> Integers:
        return self.view(rows)

    @property
    def size(self) -> int:
        return len(self.counts)

    @property
    def is_ordered(self) -> bool:
        return len(self.lows) > 0

    @cached_property
    def ranks(self) -> Floats:
        """The mid-rank of each bin but the missing one."""
        counts = self.counts[:-1]
        return (np.cumsum(counts) - counts / 2) / max(1, counts.sum())

    @cached_property
    def scores(self) -> Floats:
        """Normal scores, and NaN for missing."""
        return np.append(ndtri(self.ranks), np.nan)

    def coarse(self, count: int) -> Integers:
        """A map to at most `count` + 1 codes: equal shares of the ranks, or the commonest categories."""
        if not self.is_ordered:
            merged = np.argsort(np.argsort(-self.counts[:-1], kind="stable")).clip(max=count - 1)
        elif self.size <= count + 1:
            merged = np.arange(self.size - 1)
        else:
            merged = np.unique(np.rint(self.ranks * count - 0.5), return_inverse=True)[1]
        return np.append(merged, merged.max(initial=0) + 1)


def bin_column(meaning: Field, index: int, values: Floats) -> list[Binned]:
    """The views of one column, its own bins first. `values` holds all its rows."""

    def column(rows: Rows) -> Floats:
        return rows.typed[:, index]

    if meaning.kind == "text":
        return _of_words(meaning.words, column, index, values)
    levels, counts = _tally(values)
    found = [_in_order(column, levels, counts, len(values), (index,), "value")]
    if _EVERY_VALUE < len(levels) <= len(values) / REPEATS:
        edges = levels[:-1] / 2 + levels[1:] / 2
        tally = np.append(counts, [0, len(values) - counts.sum()])
        found.append(categories(lambda rows: _located(column(rows), edges, np.int32), tally, levels, (index,), "value"))
    return found


def in_order(view: View, values: Floats, columns: tuple[int, ...], role: Role) -> Binned:
    return _in_order(view, *_tally(values), len(values), columns, role)


def categories(
    view: View, counts: Integers, labels: Sequence[str] | Floats, columns: tuple[int, ...], role: Role
) -> Binned:
    """`view` gives a label's position, the next for an unknown one, and -1 for missing. `counts` is in that order."""
    common = np.argsort(-counts[:-2], kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(counts[:-2] > 1))]
    lookup = np.full(len(counts), len(common), np.uint16)
    lookup[common], lookup[-1] = np.arange(len(common)), len(common) + 1
    tally = np.bincount(lookup, counts).astype(np.int64)
    return Binned(lambda rows: lookup[rows[view]], tally, columns, role, labels=[labels[i] for i in common.tolist()])


def _of_words(words: Sequence[str], column: View, index: int, values: Floats) -> list[Binned]:
    def codes(rows: Rows) -> Integers:
        return np.nan_to_num(column(rows), nan=-1).astype(np.intp)

    counts = np.bincount(np.nan_to_num(values, nan=len(words) + 1).astype(np.intp), minlength=len(words) + 2)
    found = [categories(codes, counts, words, (index,), "value")]
    if len(words) <= _MANY_WORDS:
        return found

    def grouped(role: Role, label: Callable[[str], str]) -> Binned:
        """A value that is too rare to learn from may still be written like the other new ones."""
        known: dict[str, int] = {}
        lookup = np.array([*(known.setdefault(label(word), len(known)) for word in words), len(known), -1])
        tally = np.bincount(lookup % (len(known) + 2), counts).astype(np.int64)
        return categories(lambda rows: lookup[rows[codes]], tally, list(known), (index,), role)

    affixes = (grouped("start", lambda word: word[:_AFFIX]), grouped("end", lambda word: word[-_AFFIX:]))
    frequency = np.append(counts[:-1].clip(min=1), np.nan)
    by_frequency = in_order(lambda rows: frequency[rows[codes]], np.repeat(frequency, counts), (index,), "frequency")
    return [*found, *(each for each in affixes if 4 * each.size < 3 * found[0].size), by_frequency]


def _tally(values: Floats) -> tuple[Floats, Integers]:
    levels, counts = np.unique(values, return_counts=True)
    return levels[~np.isnan(levels)].astype(float), counts[~np.isnan(levels)]


def _in_order(view: View, levels: Floats, counts: Integers, rows: int, columns: tuple[int, ...], role: Role) -> Binned:
    if not len(levels):
        levels, counts = np.zeros(1), np.ones(1, int)
    firsts = np.arange(len(levels)) if len(levels) <= _EVERY_VALUE else _first_levels(levels, counts)
    lows, highs = levels[firsts], levels[np.append(firsts[1:], len(levels)) - 1]
    edges, tally = (
        highs[:-1] / 2 + lows[1:] / 2,
        np.append(np.add.reduceat(counts, firsts), max(0, rows - counts.sum())),
    )
    return Binned(lambda new: _located(view(new), edges, np.uint16), tally, columns, role, lows, highs)


def _first_levels(levels: Floats, counts: Integers) -> Integers:
    """Where each bin starts. Both halves are cut from their own end, so that a column's sign changes nothing."""

    def half(levels: Floats, counts: Integers) -> list[int]:
        below, total = np.cumsum(counts), counts.sum()
        step = max(8.0, total / _BINS)
        tail = np.unique(np.rint(np.geomspace(3, step / (_TAIL_STEP - 1), int(np.log(step * 3) / np.log(_TAIL_STEP)))))
        ends = np.unique(np.searchsorted(below, tail[tail < total / 2.5])).clip(max=len(levels) - 2).tolist()
        # A cut goes in the widest gap, which is where a fault begins.
        cuts = [
            a + int(np.argmax(np.abs(np.diff(levels[a : b + 1] / 2)).astype(float)))
            for a, b in pairwise([0, *ends])
            if a < b
        ]
        middle = np.searchsorted(below, np.arange(total / 2, below[ends[-1]], -step)).clip(max=len(levels) - 2)
        return [cut + 1 for cut in (*cuts, *middle.tolist())]

    spikes = np.flatnonzero(counts >= max(8, 4 * np.median(counts)))
    spikes = spikes[counts[spikes] > np.sort(np.append(counts[spikes], 0))[-_SPIKES:][0]]
    from_above = len(levels) - np.array(half(levels[::-1], counts[::-1]))
    firsts = np.unique(np.concatenate([[0], half(levels, counts), from_above, spikes, spikes + 1])).astype(int)
    return firsts[firsts < len(levels)]


def _located(values: Floats, edges: Floats, kind: type[np.integer]) -> Integers:
    """Missing is the code after the last, or -1 in a signed type."""
    codes = np.empty(len(values), np.int32)
    _locate(np.ascontiguousarray(values, float), edges, len(edges) + 1 if kind is np.uint16 else -1, codes)
    return codes.astype(kind, copy=False)


@kernel
def _locate(values: Floats, edges: Floats, missing: int, codes: Integers) -> None:
    """A binary search with no branch to mispredict, which makes it several times as fast as NumPy's."""
    for row in range(len(values)):
        value, low, left = values[row], 0, len(edges) + 1
        while left > 1:
            low += (left // 2) * (edges[low + left // 2 - 1] < value)
            left -= left // 2
        codes[row] = low if value == value else missing
