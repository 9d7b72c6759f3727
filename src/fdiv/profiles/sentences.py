"""Says what happened to a column, from x to y, in the column's own values."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.text import count, named, percent
from fdiv.profiles.chance.finding import js_terms, split_js
from fdiv.profiles.chance.independent import fisher_pvalue
from fdiv.profiles.tally import Tally
from fdiv.tables.meaning.column.aspects import Buckets, Collapse, Gaps
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.formatting import format_value

# The column is known to have changed. A detail is preferred if it would come about by chance less often than this.
_DETAIL_LEVEL = 0.002
# A second detail is told if it holds this share of what the first does.
_MOST_DETAILS, _WORTH_TELLING = 2, 0.3
# Where several details fit, one that points to a cause is more use than one that only describes, so its js is
# multiplied.
_PREFERENCE = {
    "missing": 2.0,
    "spread": 1.9,
    "outside": 1.8,
    "new": 1.6,
    "vanished": 1.5,
    "median": 1.2,
    "distinct": 0.9,
    "threshold": 1 / 3,
}
# If the best detail holds under this share of a text's js, or of a number's, the change is spread over many values.
_SPREAD_OUT_TEXT, _SPREAD_OUT_NUMBERS = 0.2, 0.05
# A column that has this share of its values left seems to have lost most kinds of value too.
_NEARLY_EMPTY = 0.05
# Values that one sample lacks are news if they are so many times as common as chance makes them: for categories, and
# for numbers, which bring new values whenever they move.
_NEW_CATEGORIES, _NEW_NUMBERS = 2, 8
# An aspect with more kinds than this stands for people, and is told like any text.
_MOST_KINDS = 20
# Numbers have moved, as into another unit, if a threshold parts the samples by this js.
_MOVED = 0.02
# The spread changed if the middle half parts the samples nearly as well as any threshold, and so many times as well as
# the median. Otherwise they shifted, if the median holds this share of what the best threshold does.
_NEARLY, _BEYOND_MEDIAN, _SHIFTED = 0.8, 2, 1 / 3


class _Detail(NamedTuple):
    size: float
    text: str


def own_change(field: Field, tally: Tally, js: float = 0.0) -> list[str]:
    """The details that hold most of a column's change, whose size is `js`."""
    columns = _Columns(field, tally)
    details = [columns.missing(), *columns.details()]
    largest = max(each.size for each in details)
    spread_out = _SPREAD_OUT_TEXT if field.kind == "text" else _SPREAD_OUT_NUMBERS
    if not largest or (largest < spread_out * js and not field.aspect):
        distinct = int(np.count_nonzero(tally.at_values.sum(axis=0)))
        values = "values" if tally.unlisted.any() else count(distinct, "value")
        details.insert(0, _Detail(largest or 1.0, f"the mix of its {values} changed"))
    details.sort(key=lambda each: -each.size)
    first, *rest = (text for size, text in details[:_MOST_DETAILS] if size >= _WORTH_TELLING * details[0].size)
    is_measured = field.measure and not isinstance(field.aspect, Buckets)
    return [f"{field.measure}: {first}" if is_measured else first, *rest]


def relation_change(partner: str | int) -> str:
    return f"its relation to {named(partner)} changed"


class _Columns:
    """One column in both samples, and each detail that might be told of it."""

    def __init__(self, field: Field, tally: Tally) -> None:
        self._field = field
        self._tally = tally
        self._sizes = tally.sizes
        self._present = tally.present
        self._is_ordered = field.kind != "text" and np.count_nonzero(tally.in_stretches.sum(axis=0)) > 2

    def missing(self) -> _Detail:
        return self._of_rows(self._sizes - self._present, "missing {shares}", _PREFERENCE["missing"])

    def details(self) -> list[_Detail]:
        if isinstance(self._field.aspect, Gaps):
            return []
        if isinstance(self._field.aspect, Buckets):
            # Its codes stand for nothing that a reader knows.
            return [self._all_buckets()]
        if self._field.aspect and 0 < len(self._field.words) <= _MOST_KINDS:
            return list(self._kinds())
        filled = self._present / self._sizes
        if filled.min() <= _NEARLY_EMPTY * filled.max():
            return []
        of_range = [detail for side in (0, 1) for detail in self._outside_range(side)]
        of_values = [detail for side in (0, 1) for detail in self._unshared_values(side)]
        of_values += self._unlisted_values()
        details = [*of_range, *of_values]
        if len(self._tally.values) > (0 if self._tally.unlisted.any() else 1):
            details += self._one_value(may_be_unshared=not of_values)
        if self._is_ordered:
            moved = self._shift_or_spread()
            if of_values and moved.size > _MOVED:
                # Numbers in another unit are all new, but how far they moved says more than that.
                moved = moved._replace(size=1.01 * max(each.size for each in [self.missing(), *details]))
            details.append(moved)
        return details

    def _of_rows(self, rows: Sequence[int] | Integers, text: str, preference: float = 1.0, tried: int = 1) -> _Detail:
        """`rows` counts those of each sample that it is about. Their shares take the place of the last {shares}."""
        inside = np.array(rows, np.int64)
        size = preference * float(split_js(inside[:, None], self._sizes)[0])
        if tried * fisher_pvalue(inside, self._sizes) > _DETAIL_LEVEL:
            # It is told only if nothing surer can be.
            size *= 1e-6
        start, mark, end = text.rpartition("{shares}")
        return _Detail(size, start + self._shares(inside) + end if mark else text)

    def _shares(self, rows: Integers) -> str:
        return " → ".join(map(percent, rows / self._sizes))

    def _format(self, value: float, digits: int = 4) -> str:
        return format_value(self._field, value, digits)

    def _all_buckets(self) -> _Detail:
        js = js_terms(self._tally.at_values, self._sizes).sum()
        return _Detail(float(js), "the mix of its values changed")

    def _kinds(self) -> Iterator[_Detail]:
        """The kinds of an aspect are few, and ours, so a share says more than that one is new."""
        for level, rows in zip(self._tally.values, self._tally.at_values.T, strict=True):
            if rows.any() and not (isinstance(self._field.aspect, Collapse) and level == 0):
                yield self._of_rows(rows, f"{self._format(level)} in {{shares}} of rows")

    def _beyond(self, side: int) -> dict[str, tuple[Integers, float]]:
        """The stretches that one sample has past each end of the other, and that end."""
        if not self._is_ordered:
            return {}
        own, other = (np.flatnonzero(self._tally.in_stretches[each]) for each in (side, 1 - side))
        return {
            "above": (own[own > other[-1]], self._tally.highs[other[-1]]),
            "below": (own[own < other[0]], self._tally.lows[other[0]]),
        }

    def _outside_range(self, side: int) -> Iterator[_Detail]:
        tally = self._tally
        for word, (outside, end) in self._beyond(side).items():
            if len(outside):
                span = " to ".join(dict.fromkeys(map(self._format, (tally.lows[outside[0]], tally.highs[outside[-1]]))))
                text = f"{word} {self._format(end)} in {{shares}} of rows ({span})"
                rows = tally.in_stretches[side, outside].sum()
                yield self._of_rows(_in_one(side, rows), text, _PREFERENCE["outside"])

    def _is_news(self, side: int, rows: int) -> bool:
        """Whether so many rows, whose values the other sample lacks, are more than chance and their range give."""
        tally = self._tally
        seen_once = np.count_nonzero(tally.at_values[1 - side] == 1) + tally.unlisted[1 - side]
        if 3 * seen_once >= self._present[1 - side]:
            # Where so many values never repeat, a new one is no news.
            return False
        outside = sum(tally.in_stretches[side, stretches].sum() for stretches, _ in self._beyond(side).values())
        # Good (1953): the share of rows whose values are unknown is about that of the values seen once.
        expected = seen_once / self._present[1 - side] * self._present[side]
        factor = _NEW_NUMBERS if self._is_ordered else _NEW_CATEGORIES
        return bool(rows - outside > max(rows / 2, factor * expected + 3 * expected**0.5))

    def _unshared_values(self, side: int) -> Iterator[_Detail]:
        tally = self._tally
        is_unshared = (tally.at_values[side] > 0) & (tally.at_values[1 - side] == 0)
        rows = int(tally.at_values[side, is_unshared].sum())
        if not self._is_news(side, rows):
            return
        values = tally.values[is_unshared]
        kind = ("vanished", "new")[side]
        if kind == "vanished" and 2 * len(values) > rows > 50:
            # Values that come only once never come again in any case.
            distinct = " → ".join(f"{each:,}" for each in np.count_nonzero(tally.at_values, axis=1))
            yield self._of_rows(_in_one(side, rows), f"distinct values {distinct}", _PREFERENCE["distinct"])
            return
        what = count(len(values), f"{kind} value") if len(values) > 1 else f"{kind} value {self._format(values[0])}"
        text = f"{what} in {percent(rows / self._sizes[side])} of rows"
        yield self._of_rows(_in_one(side, rows), "", _PREFERENCE[kind])._replace(text=text)

    def _unlisted_values(self) -> Iterator[_Detail]:
        """A profile lists only the values that were common where its bins were made."""
        tally = self._tally
        in_x, in_y = tally.unlisted
        if self._is_ordered and not self._is_news(1, in_y):
            return
        example = f", such as {tally.example}," if tally.example else ""
        if in_x:
            rising = example if in_y / self._sizes[1] > in_x / self._sizes[0] else ""
            yield self._of_rows(tally.unlisted, f"rare or new values{rising} in {{shares}} of rows")
        elif in_y:
            text = f"new values{example} in {percent(in_y / self._sizes[1])} of rows"
            yield self._of_rows(tally.unlisted, "", _PREFERENCE["new"])._replace(text=text)

    def _one_value(self, may_be_unshared: bool) -> Iterator[_Detail]:
        values, at_values = self._tally.values, self._tally.at_values
        # Of true and false, which tie, true is told.
        best = int(np.argmax(split_js(at_values, self._sizes) + 1e-15 * (values == 1)))
        if self._is_ordered and may_be_unshared:
            # One beyond the other sample's range is told as that.
            ranges = [np.flatnonzero(each)[[0, -1]] for each in self._tally.in_stretches]
            may_be_unshared = all(self._tally.lows[i] < values[best] < self._tally.highs[j] for i, j in ranges)
        # A number that was only listed has no stretch of its own to be new in.
        if may_be_unshared or at_values[:, best].all() or self._tally.unlisted.any():
            value = self._format(values[best])
            subject = value if value.startswith("‘") else f"value {value}"
            yield self._of_rows(at_values[:, best], f"{subject} in {{shares}} of rows", tried=len(values))

    def _shift_or_spread(self) -> _Detail:
        """Or else a change on one side of some value."""
        highs = self._tally.highs
        up_to = np.cumsum(self._tally.in_stretches, axis=1)
        quartiles = np.array([self._tally.quantiles(side, np.array([0.25, 0.5, 0.75])) for side in (0, 1)])
        low, middle, high = highs.searchsorted(quartiles[0] / 2 + quartiles[1] / 2).clip(max=len(highs) - 1)
        by_threshold = split_js(up_to, self._present)
        best = int(np.argmax(by_threshold))
        of_middle_half = float(split_js(up_to[:, [high]] - up_to[:, [max(low - 1, 0)]], self._present)[0])
        filled = float((self._present / self._sizes).min())

        is_spread = of_middle_half > max(_NEARLY * by_threshold[best], _BEYOND_MEDIAN * by_threshold[middle])
        if is_spread and np.ptp(quartiles[:, ::2], axis=0).any():
            ranges = " → ".join(self._range(*own[::2]) for own in quartiles)
            size = max(of_middle_half, by_threshold[best])
            return _Detail(filled * _PREFERENCE["spread"] * size, f"middle half {ranges}")
        if by_threshold[middle] > _SHIFTED * by_threshold[best] and quartiles[0, 1] != quartiles[1, 1]:
            told = zip(quartiles[:, 1], self._told_apart(*quartiles[:, 1]), strict=True)
            medians = " → ".join(self._roughly(median) or text for median, text in told)
            return _Detail(filled * _PREFERENCE["median"] * by_threshold[best], f"median {medians}")
        # The smaller side is told.
        is_above = up_to[:, best].sum() > self._present.sum() / 2
        rows = self._present - up_to[:, best] if is_above else up_to[:, best]
        text = f"{'above' if is_above else 'at most'} {self._format(highs[best])} in {self._shares(rows)} of rows"
        return _Detail(filled * _PREFERENCE["threshold"] * by_threshold[best], text)

    def _range(self, low: float, high: float) -> str:
        return self._roughly(low, high) or " to ".join(self._told_apart(low, high))

    def _roughly(self, *quantiles: float) -> str | None:
        """If they come from wide bins, with no more digits than those give."""
        if self._field.kind == "date" or not self._tally.is_rough(np.array(quantiles)):
            return None
        return "about " + " to ".join(dict.fromkeys(self._format(float(f"{each:.2g}")) for each in quantiles))

    def _told_apart(self, first: float, second: float) -> list[str]:
        """With as few digits as that takes."""
        digits = next((n for n in range(3, 17) if self._format(first, n) != self._format(second, n)), 3)
        return [self._format(first, digits), self._format(second, digits)]


def _in_one(side: int, rows: int) -> list[int]:
    return [0, rows] if side else [rows, 0]
