"""Short rules whose rows a model gets most wrong, grown one condition at a time.

A rule's gain is the log likelihood that its rows would gain from a chance of their own, less the log of how many such
rules there were to choose from, as in minimum description length.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from fdiv._core.arrays import Booleans, Floats
from fdiv.profiles.binning.grid import WORTH_TRYING, Grid, Residuals

# A longer rule is hard to read.
_MOST_CONDITIONS = 3
# A further condition must gain so many nats, and a first one that falls so far short of its cost is not grown.
_WORTH_ADDING, _HOPELESS = 1.0, -2.0
# Sets of categories are tried in so many features.
_SET_FEATURES = 3
# Added to a category's variance, it keeps the rare ones from the ends of the order in which sets are tried.
_SHRINKAGE = 2.0


class Condition(NamedTuple):
    feature: int
    holds: Booleans  # for each of its bins
    cost: float


class Rule(NamedTuple):
    conditions: list[Condition]
    gain: float

    @property
    def cost(self) -> float:
        return sum(each.cost for each in self.conditions)


def meets(grid: Grid, conditions: Sequence[Condition]) -> Booleans:
    return np.logical_and.reduce([each.holds.take(grid.codes[each.feature]) for each in conditions])


class RuleSearch:
    def __init__(self, grid: Grid, residuals: Residuals, chance: float | None = None) -> None:
        """If the model gives every row one `chance`, gains are known exactly, which favours a few rows of one label."""
        self._grid = grid
        self._residuals = residuals
        self._chance = chance
        self._total_variance = float(residuals.variances.sum())
        self._costs = np.log(len(grid.features) * grid.sizes)[grid.owners]
        # Being missing is a likelier mark than any one value or threshold.
        has_gaps = np.array([each.counts[-1] > 0 for each in grid.features])
        self._costs[grid.starts[1:][has_gaps] - 1] = np.log(2 * len(grid.features))

    def best(self, sums: Floats) -> Rule:
        """`sums` are those of all the rows."""
        first, gain = self._best_condition(sums)
        # One condition and its opposite are the same split, but they grow into different rules.
        counts = self._grid.features[first.feature].counts
        sides = sorted([first.holds, ~first.holds], key=lambda holds: counts @ holds)
        rules = [Rule([first._replace(holds=holds)], gain) for holds in sides]
        if gain < _HOPELESS:
            return rules[0]
        return max(map(self._grown, rules), key=lambda rule: round(rule.gain, 6))

    def _grown(self, rule: Rule) -> Rule:
        while len(rule.conditions) < _MOST_CONDITIONS:
            longer = self._extended(rule.conditions)
            if longer.gain <= rule.gain + _WORTH_ADDING:
                break
            rule = longer
        # An early threshold was placed without the later conditions, so each is placed again.
        for _ in rule.conditions[1:]:
            first, *others = rule.conditions
            rule = max(Rule([*others, first], rule.gain), self._extended(others), key=lambda each: each.gain)
        return rule

    def _extended(self, given: list[Condition]) -> Rule:
        inside = self._grid.sums(self._residuals, np.flatnonzero(meets(self._grid, given)))
        condition, gain = self._best_condition(inside)
        return Rule([*given, condition], gain - sum(each.cost for each in given))

    def _best_condition(self, sums: Floats) -> tuple[Condition, float]:
        return max([self._best_value_or_threshold(sums), *self._sets_of_categories(sums)], key=lambda each: each[1])

    def _best_value_or_threshold(self, sums: Floats) -> tuple[Condition, float]:
        grid = self._grid
        of_thresholds = [self._gains(each) * grid.is_in_order for each in grid.running_sums(sums)]
        gains = np.array([self._gains(sums), *of_thresholds]) - self._costs
        kind, place = np.unravel_index(np.argmax(gains.round(6)), gains.shape)
        feature = int(grid.owners[place])
        bins = np.arange(grid.sizes[feature])
        own = place - grid.starts[feature]
        holds = (bins == own, bins <= own, (bins > own) & (bins < bins[-1]))[kind]
        return Condition(feature, holds, self._costs[place]), float(gains[kind, place])

    def _sets_of_categories(self, sums: Floats) -> Iterator[tuple[Condition, float]]:
        """The best set is a run of the categories in the order of their mean residuals (Fisher, 1958)."""
        grid = self._grid
        evidence = np.where(grid.is_ordered, 0, grid.level_evidence(sums))
        for feature in np.argsort(-evidence, kind="stable")[:_SET_FEATURES].tolist():
            if evidence[feature] <= WORTH_TRYING:
                return
            own = sums[:, grid.starts[feature] : grid.starts[feature + 1]]
            size = grid.sizes[feature]
            chosen = np.arange(1, size + 1)
            # About the log of the number of sets of each size.
            log_sets = chosen * np.log(size / chosen) - (size - chosen) * np.log1p(-chosen / (size + 1))
            costs = np.log(len(grid.features)) + log_sets
            order = np.argsort(own[0] / (own[1] + _SHRINKAGE), kind="stable")
            for levels in (order, order[::-1]):
                gains = self._gains(np.cumsum(own[:, levels], axis=1)) - costs
                last = int(np.argmax(gains[: size // 2 + 1]))
                holds = np.argsort(levels) <= last
                yield Condition(feature, holds, costs[last]), float(gains[last])

    def _gains(self, inside: Floats) -> Floats:
        residuals, variances = inside
        if self._chance is not None:
            outside = (-residuals, self._total_variance - variances)
            return _binomial_gain(residuals, variances, self._chance) + _binomial_gain(*outside, self._chance)
        # Bernstein's bound, since a few rows of a rare label are far from normal.
        beside_the_rest = np.maximum(variances * (1 - variances / self._total_variance), 0)
        return residuals**2 / (2 * (beside_the_rest + np.abs(residuals) / 3) + 1e-9)


def _binomial_gain(residuals: Floats, variances: Floats, chance: float) -> Floats:
    rows = np.maximum(variances, 0) / (chance * (1 - chance))
    ones = np.clip(residuals + rows * chance, 0, rows)
    return rel_entr(ones, rows * chance) + rel_entr(rows - ones, rows * (1 - chance))
