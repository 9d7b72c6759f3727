"""A set of one column's bins in words, and a rule of several such."""

from collections.abc import Mapping, Sequence

import numpy as np

from fdiv._core.arrays import Booleans
from fdiv._core.text import first_few, shortened
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.binning.rules import Condition
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.formatting import EXACT, format_value
from fdiv.tables.rows import Rows

_VERBS = {
    "value": ("is", "is not"),
    "start": ("starts with", "does not start with"),
    "end": ("ends with", "does not end with"),
}
_RARE = "any rare value"
_MOST_LISTED = 4

Rule = Mapping[Bins, Booleans]  # the bins in which each feature must lie


def as_rule(conditions: Sequence[Condition], features: Sequence[Bins]) -> dict[Bins, Booleans]:
    """The bins in which each feature must lie."""
    rule: dict[Bins, Booleans] = {}
    for feature, holds, _ in conditions:
        rule[features[feature]] = rule.get(features[feature], True) & holds
    return rule


def meets_rule(rule: Rule, rows: Rows) -> Booleans:
    meets = np.ones(len(rows), bool)
    for bins, holds in rule.items():
        meets &= holds[rows[bins]]
    return meets


def rule_in_words(rule: Rule, fields: Sequence[Field]) -> str:
    return " and ".join(condition_in_words(fields[bins.columns[0]], bins, holds) for bins, holds in rule.items())


def column_in_words(name: str | int) -> str:
    return shortened(name, 40) if isinstance(name, str) else f"column {name}"


def condition_in_words(field: Field, bins: Bins, holds: Booleans) -> str:
    name = column_in_words(field.name)
    if field.measure:
        name = f"{name} ({field.measure})"
    of_values, if_missing = holds[:-1], holds[-1]
    if not of_values.any():
        return f"{name} is missing"
    if of_values.all():
        return f"{name} is not missing"

    has_gaps = bins.counts[-1] > 0
    if bins.is_ordered:
        text = _Range(name, field, bins).in_words(of_values)
    elif _is_shorter_negated(bins, holds):
        text = _categories(name, field, bins, ~of_values, is_negated=True)
        return f"{text} (nor missing)" if has_gaps and not if_missing else text
    else:
        text = _categories(name, field, bins, of_values, is_negated=False)
    return f"({text} or missing)" if has_gaps and if_missing else text


def _is_shorter_negated(bins: Bins, holds: Booleans) -> bool:
    """Or truer, where it holds for the values that no sample had."""
    of_common, of_rare = holds[:-2], holds[-2]
    return bool(2 * of_common.sum() > len(of_common) or (of_rare and of_common.any() and not bins.counts[-2]))


def _categories(name: str, field: Field, bins: Bins, is_listed: Booleans, is_negated: bool) -> str:
    def label(code: int) -> str:
        if code == len(bins.labels):
            return _RARE
        value = bins.labels[code]
        return f"‘{shortened(value, 40)}’" if isinstance(value, str) else format_value(field, value, EXACT)

    words = [label(code) for code in np.flatnonzero(is_listed & (bins.counts[:-1] > 0)).tolist()]
    if words == [_RARE] and bins.role == "value":
        words = ["unique"]
    listed = first_few(words, _MOST_LISTED)
    return f"{name} {_VERBS[bins.role][is_negated]} {f'one of {listed}' if len(words) > 1 else listed}"


class _Range:
    def __init__(self, name: str, field: Field, bins: Bins) -> None:
        self._name = name
        self._field = field
        self._lows = bins.lows
        self._highs = bins.highs

    def in_words(self, holds: Booleans) -> str:
        """Its ends, and then the bins that it leaves out between them."""
        first, last = np.flatnonzero(holds)[[0, -1]].tolist()
        holes = first + np.flatnonzero(~holds[first : last + 1])
        parts = [self._without(hole) for hole in holes.tolist()]
        if first > 0 or last < len(holds) - 1:
            parts.insert(0, self._between(first, last))
        return " and ".join(parts)

    def _between(self, first: int, last: int) -> str:
        if self._lows[first] == self._highs[last]:
            return f"{self._name} {'is' if self._field.spellings else '='} {self._value(first)}"
        if first == 0:
            return f"{self._name} ≤ {self._edge(last)}"
        if last == len(self._lows) - 1:
            return f"{self._name} > {self._edge(first - 1)}"
        return f"{self._edge(first - 1)} < {self._name} ≤ {self._edge(last)}"

    def _without(self, hole: int) -> str:
        if self._lows[hole] == self._highs[hole]:
            return f"{self._name} {'is not' if self._field.spellings else '≠'} {self._value(hole)}"
        return f"({self._name} ≤ {self._edge(hole - 1)} or > {self._edge(hole)})"

    def _value(self, place: int) -> str:
        return format_value(self._field, self._lows[place], EXACT)

    def _edge(self, after: int) -> str:
        """The shortest number from one bin's greatest value up to the next one's least."""
        low, high = self._highs[after], self._lows[after + 1]
        if self._field.kind == "date":
            return format_value(self._field, low)
        rounded = (
            (float(f"{value:.{digits}g}"), digits) for digits in range(1, 18) for value in (low, low / 2 + high / 2)
        )
        value, digits = next((each for each in rounded if low <= each[0] < high), (low, 4))
        return format_value(self._field, value, max(digits, 4))
