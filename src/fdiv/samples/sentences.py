"""Says what happened to a column, from x to y, in the column's own values."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.text import count, duration_unit, percent, shortened
from fdiv.samples.counts import split_js, split_pvalue
from fdiv.tables.meaning.aspects import Collapse
from fdiv.tables.meaning.field import Field

# The column is known to have changed. A detail is told if it would come about by chance less often than this.
_DETAIL_LEVEL = 0.002
_MOST_DETAILS, _MOST_KINDS, _MOST_LEVELS = 2, 20, 100_000
# The seconds from 1970 to the start of year 1 and to the end of 9999, between which Python has dates.
_FIRST_DATE, _LAST_DATE = -62_135_596_800, 253_402_300_799


def spelt(field: Field, value: float, digits: int = 4) -> str:
    if field.kind == "text" or value in field.spellings:
        return f"‘{shortened(field.words[int(value)] if field.words else field.spellings[value], 40)}’"
    if field.origin:
        return str(field.origin + round(value))
    if field.kind == "date" and not field.is_duration and _FIRST_DATE <= value <= _LAST_DATE:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(value))
        return moment.isoformat(" ").removesuffix(":00").removesuffix(" 00:00")
    if field.kind == "date":
        unit, seconds = duration_unit(value)
        return f"{value / seconds:.{digits}g} {unit}"
    text = f"{value:.{digits}g}"
    if 1e3 <= abs(value) < 1e15 and (float(value).is_integer() or "e" in text):
        # Four digits may be a year, and an exact value a postal code.
        text = f"{value:{',' if abs(value) >= 1e4 and digits < 12 else ''}.0f}"
    return text


def effect_in_words(effect: Mapping[str, Any], is_time: bool) -> tuple[str, str]:
    """The size and the interval of an `Effect.to_dict`."""
    unit, length = duration_unit(effect["value"]) if is_time else ("", 1)
    value, low, high = (_signed(each / length) for each in (effect["value"], *effect["interval"]))
    share = "" if effect["relative"] is None else f"({_signed(100 * effect['relative'], 2)}%)"
    return f"{value} {unit or share}".strip(), f"{low} to {high} {unit}".strip()


def _signed(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:+,.0f}" if 100 <= abs(rounded) < 1e15 else f"{rounded:+.{digits}g}"


def own_change(field: Field, x: Floats, y: Floats, js: float = 0.0) -> list[str]:
    """The details that hold most of the change between two sorted columns, whose size is `js`."""
    sizes, x, y = np.array([len(x), len(y)]), x[~np.isnan(x)], y[~np.isnan(y)]
    details: list[tuple[float, str]] = []

    def tell(inside: Sequence[Any] | Integers, text: str, tried: int = 1, favour: float = 1.0) -> None:
        """`inside` counts the rows of each sample that it is about."""
        rows = np.array(inside, np.int64)
        clear = tried * split_pvalue(rows, sizes) <= _DETAIL_LEVEL
        size = favour * float(split_js(rows[:, None], sizes)[0]) * (1 if clear else 1e-6)
        details.append((size, text.replace("\0", " → ".join(map(percent, rows / sizes)))))

    tell(sizes - [len(x), len(y)], "missing \0", favour=2)
    if field.aspect and 1 < len(field.words) <= _MOST_KINDS:
        # The kinds of an aspect are few and ours, so a list says more than that some are new.
        for code in range(len(field.words)):
            if not (isinstance(field.aspect, Collapse) and code == 0):
                tell([np.count_nonzero(each == code) for each in (x, y)], f"{spelt(field, code)} in \0 of rows")
        return _leading(field, details)
    # Of millions of numbers it is enough to try those in the tails, and an even spread, which holds any common one.
    step = 1 if field.kind == "text" else 1 + max(len(x), len(y)) // _MOST_LEVELS
    levels = np.unique(np.concatenate([part for each in (x, y) for part in (each[:step], each[::step], each[-step:])]))
    # A column that has nearly emptied seems to have lost most of its values too.
    if min(present := np.array([len(x), len(y)]) / sizes) > 0.05 * max(present):
        up_to = np.array([each.searchsorted(levels, "right") for each in (x, y)])
        table = up_to - [each.searchsorted(levels) for each in (x, y)]
        ranged = field.kind != "text" and len(levels) > 2
        has_own_values = False
        for side, (own, other) in enumerate(((x, y), (y, x))):
            own_side = np.arange(2) == side
            ends = (("above", own[own > other[-1]], other[-1]), ("below", own[own < other[0]], other[0])) * ranged
            for word, outside, end in (each for each in ends if len(each[1])):
                span = " to ".join(dict.fromkeys(spelt(field, each) for each in outside[[0, -1]]))
                tell(own_side * len(outside), f"{word} {spelt(field, end)} in \0 of rows ({span})", favour=1.8)
            # Good and Turing: the share of rows whose values are unknown is about that of values seen once.
            once = np.count_nonzero((steps := np.r_[True, other[1:] != other[:-1], True])[:-1] & steps[1:])
            expected = once / len(other) * len(own)
            only = (
                own[other[other.searchsorted(own).clip(max=len(other) - 1)] != own] if 3 * once < len(other) else x[:0]
            )
            rows = len(only)
            # Numbers that have merely moved bring new values too.
            within, factor = rows - sum(len(outside) for _, outside, _ in ends), 8 if ranged else 2
            if within > max(rows / 2, factor * expected + 3 * expected**0.5):
                has_own_values = True
                noun = "new value" if side else "vanished value"
                what = count(len(np.unique(only)), noun) if only[0] < only[-1] else f"{noun} {spelt(field, only[0])}"
                if not side and 2 * len(np.unique(only)) > rows > 50:
                    # Values that come only once never come again in any case.
                    what = " → ".join(f"{len(np.unique(each)):,}" for each in (x, y))
                    tell(own_side * rows, f"distinct values {what}", favour=0.9)
                    continue
                tell(own_side * rows, f"{what} in {percent(rows / sizes[side])} of rows", favour=1.5 + side / 10)
        best = int(np.argmax(split_js(table, sizes) + 1e-15 * (levels == 1)))
        if len(levels) > 1 and (table[:, best].all() or not (ranged or has_own_values)):
            value = spelt(field, levels[best])
            tell(table[:, best], f"{'value ' * (value[0] != '‘')}{value} in \0 of rows", len(levels))
        if ranged:
            size, text = _of_order(field, x, y, levels, up_to, sizes)
            # Numbers in another unit are all new, but how far they moved says more than that.
            details.append((max(each for each, _ in details) * 1.01 if has_own_values and size > 0.02 else size, text))
    largest = max(size for size, _ in details)
    if largest < js / (5 if field.kind == "text" else 20) or not largest:
        mix = f"the mix of its {count(len(np.union1d(x, y)), 'value')} changed"
        details = [(largest or 1.0, mix), *details]
    return _leading(field, details)


def _leading(field: Field, details: list[tuple[float, str]]) -> list[str]:
    details = sorted(details, key=lambda each: -each[0])
    first, *rest = (text for size, text in details[:_MOST_DETAILS] if size >= 0.3 * details[0][0])
    return [f"{field.measure}: {first}" if field.measure else first, *rest]


def _of_order(
    field: Field, x: Floats, y: Floats, levels: Floats, up_to: Integers, sizes: Integers
) -> tuple[float, str]:
    """A shift, a change of spread, or else a change on one side of some value."""
    present = np.array([len(x), len(y)])
    quartiles = np.array([each[(len(each) * np.array([0.25, 0.5, 0.75])).astype(int)] for each in (x, y)])
    low, middle, high = levels.searchsorted(quartiles[0] / 2 + quartiles[1] / 2).clip(max=len(levels) - 1)
    by_threshold = split_js(up_to, present)
    spread = float(split_js(up_to[:, [high]] - up_to[:, [max(low - 1, 0)]], present)[0])
    best, weight = int(np.argmax(by_threshold)), float((present / sizes).min())

    def both(values: Floats) -> list[str]:
        digits = next((n for n in range(3, 17) if spelt(field, values[0], n) != spelt(field, values[1], n)), 3)
        return [spelt(field, each, digits) for each in values]

    if spread > max(by_threshold[best] * 0.8, by_threshold[middle] * 2) and np.ptp(quartiles[:, ::2], axis=0).any():
        ranges = (" to ".join(both(each[[0, 2]])) for each in quartiles)
        return weight * max(spread, by_threshold[best]), f"middle half {' → '.join(ranges)}"
    if by_threshold[middle] > by_threshold[best] / 3 and quartiles[0, 1] != quartiles[1, 1]:
        return weight * 1.2 * by_threshold[best], f"median {' → '.join(both(quartiles[:, 1]))}"
    above = up_to[:, best].sum() > present.sum() / 2
    shares = " → ".join(map(percent, (present - up_to[:, best] if above else up_to[:, best]) / sizes))
    text = f"{'above' if above else 'at most'} {spelt(field, levels[best])} in {shares} of rows"
    # It may only restate another detail, so it counts for less.
    return weight * by_threshold[best] / 3, text
