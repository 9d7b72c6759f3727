"""Says which rows a fault is in, by the rule search that finds segments."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.text import percent
from fdiv.profiles.binning.binning import codes_of
from fdiv.profiles.binning.bins import bin_column
from fdiv.profiles.binning.grid import Grid, Residuals
from fdiv.profiles.binning.rules import Condition, RuleSearch, meets
from fdiv.samples.explaining.conditions import as_rule, rule_in_words
from fdiv.samples.keyed.cells import Shared
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.rows import Rows
from fdiv.tables.values.table import Table

# Rules are sought among at most so many rows with the fault and so many without, and in so many columns.
_MOST_ROWS, _MOST_COLUMNS = 20_000, 100
# More rules are seldom read.
_MOST_RULES = 3
# A rule's gain has paid for the search, so chance gives one of so many nats under once in a hundred.
_LEAST_GAIN = 5.0
# Rules hold "all" of a fault from the first share, since bins are coarser than values, and "most" from the second.
_ALL, _MOST = 0.98, 0.6
# Fewer faulty rows get a rule only if it holds no others.
_FEWEST_LOOSE = 10
# A further rule must hold this share of the fault.
_NOTABLE_SHARE = 0.05


class Locator:
    """Over the rows of one table. It puts only these `columns` in words."""

    def __init__(self, columns: Sequence[Shared], table: Table, side: int, weights: Floats) -> None:
        self._columns = [(each, each.column(table, side)) for each in columns[:_MOST_COLUMNS]]
        self._weights = weights

    def where(self, faulty: Integers, sound: Integers) -> str | None:
        """Such as "where origin is ‘JFK’", if any rule tells the faulty rows from the sound ones."""
        if not (len(faulty) and len(sound) and self._columns):
            return None
        rng = np.random.default_rng(0)
        drawn = [rng.choice(rows, min(len(rows), _MOST_ROWS), replace=False) for rows in (faulty, sound)]
        sides = zip(drawn, (faulty, sound), strict=True)
        weights = np.concatenate([self._weights[some] * len(whole) / len(some) for some, whole in sides])
        is_faulty = np.repeat([True, False], list(map(len, drawn)))
        fields, typed = self._typed(np.concatenate(drawn))
        by_column = (bin_column(field, place, typed[:, place]) for place, field in enumerate(fields))
        features = [bins for each in by_column for bins in each if bins.role == "value"]
        grid = Grid(features, codes_of(features, Rows(typed)))

        rules, inside = _covering(grid, is_faulty, weights)
        held = weights[inside & is_faulty].sum()
        recall = held / weights[is_faulty].sum()
        precision = held / weights[inside].sum() if rules else 0.0
        if recall < _MOST or (len(faulty) < _FEWEST_LOOSE and precision < _ALL):
            return None
        text = ", or ".join(rule_in_words(as_rule(rule, features), fields) for rule in rules)
        how_many = "" if precision >= _ALL else f"in {percent(precision)} of the rows "
        return f"{'' if recall >= _ALL else 'mostly '}{how_many}where {text}"

    def _typed(self, rows: Integers) -> tuple[list[Field], Floats]:
        fields, values = [], []
        for shared, whole in self._columns:
            column = whole.rows(rows)
            if shared.field is None:
                text = column.as_text()
                fields.append(Field(shared.name, "text", text.words))
                values.append(text.values)
            else:
                fields.append(replace(shared.field, name=shared.name))
                values.append(shared.numbers(column))
        typed = np.array(values, float).T
        return fields, np.where(np.isinf(typed), np.nan, typed)


def _covering(grid: Grid, is_faulty: Booleans, weights: Floats) -> tuple[list[list[Condition]], Booleans]:
    """Rules, each the best among the rows that the earlier ones left; and the rows that meet any."""
    rules: list[list[Condition]] = []
    inside = np.zeros(len(is_faulty), bool)
    while len(rules) < _MOST_RULES and len(np.unique(is_faulty[~inside])) == 2:
        left = Grid(grid.features, grid.codes[:, ~inside])
        targets = is_faulty[~inside].astype(float)
        residuals = Residuals.of_one_chance(targets, np.ones(len(targets)))
        conditions, gain = RuleSearch(left, residuals, float(targets.mean())).best(left.sums(residuals))
        if gain < _LEAST_GAIN:
            break
        found = [conditions]
        if residuals.values[meets(left, conditions)].sum() < 0:
            # The rule holds the sound rows, so the faulty ones break one of its conditions.
            found = [[each._replace(holds=~each.holds)] for each in conditions]
        added = np.logical_or.reduce([meets(grid, rule) for rule in found]) & ~inside
        if weights[added & is_faulty].sum() < _NOTABLE_SHARE * weights[is_faulty].sum():
            break
        rules += found
        inside |= added
    return rules, inside
