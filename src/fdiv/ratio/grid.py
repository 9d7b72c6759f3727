"""Sums of residuals over bins, and the searches that they serve: for a column, a pair, or a short rule.

A residual is a row's label less its predicted chance, and its variance is that of the label. Where a model is right,
a bin's residuals add up to about 0, with the sum of their variances.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from fdiv._core.arrays import Booleans, Floats, Integers, offsets
from fdiv._runtime.compiler import kernel
from fdiv.ratio.bins import Binned

_MOST_CONDITIONS = 3
# One search for pairs looks at about so many cells, which takes 30 ms, but at no fewer than so many rows.
_PAIR_CELLS, _PAIR_ROWS = 25_000_000, 2000


class Condition(NamedTuple):
    feature: int
    holds: Booleans  # for each of its bins
    cost: float  # the log of how many such conditions there were to choose from


class Grid:
    def __init__(self, features: Sequence[Binned], codes: Integers) -> None:
        """`codes` is features by rows."""
        self.features, self.codes = features, np.ascontiguousarray(codes)
        self.sizes = np.array([each.size for each in features])
        self.starts, self.owners = offsets(self.sizes), np.repeat(np.arange(len(features)), self.sizes)
        self.ordered = np.array([each.is_ordered for each in features])
        self._in_order = self.ordered[self.owners]
        self._in_order[self.starts[1:] - 1] = False
        self._costs = np.log(len(features) * self.sizes)[self.owners]
        # Being missing is a likelier mark than any one value or threshold.
        has_gaps = np.array([each.counts[-1] > 0 for each in features])
        self._costs[self.starts[1:][has_gaps] - 1] = np.log(2 * len(features))

    def sums(self, residuals: Floats, variances: Floats, rows: Integers | None = None) -> Floats:
        """Of both, in every bin of every feature."""
        rows = np.arange(len(residuals)) if rows is None else rows
        sums = np.zeros((self.starts[-1], 2))
        _add_up(self.codes, rows, residuals[rows], variances[rows], self.starts, sums)
        return sums.T

    def level_evidence(self, sums: Floats) -> Floats:
        """For each feature, by how many standard deviations its bins' χ² is too large."""
        chi2 = np.add.reduceat(sums[0] ** 2 / (sums[1] + np.abs(sums[0]) / 3 + 1e-9), self.starts[:-1])
        return normal_equivalent(chi2, np.add.reduceat(sums[1] / (sums[1] + 0.4), self.starts[:-1]) - 1)

    def running(self, sums: Floats) -> tuple[Floats, Floats]:
        """The sums over the bins up to each, and over those after it. Missing values and categories add nothing."""
        total = np.cumsum(sums * self._in_order, axis=1)
        before = np.column_stack([[0, 0], total[:, self.starts[1:-1] - 1]])
        return total - before[:, self.owners], total[:, self.starts[1:] - 1][:, self.owners] - total

    def best_rule(
        self, residuals: Floats, variances: Floats, sums: Floats, chance: float | None = None
    ) -> tuple[list[Condition], float]:
        """Up to three conditions whose rows the model gets most wrong, and the log likelihood to gain, net of cost.

        If the model gives every row one `chance`, that gain is known exactly, which favours a few rows of one label.
        """
        whole = float(variances.sum())

        def best(given: list[Condition]) -> tuple[list[Condition], float]:
            inside = self.sums(residuals, variances, np.flatnonzero(self.meets(given))) if given else sums
            condition, gain = self._best_condition(inside, whole, chance)
            return [*given, condition], gain - sum(each.cost for each in given)

        def grown(rule: list[Condition], gain: float) -> tuple[list[Condition], float]:
            while len(rule) < _MOST_CONDITIONS and (longer := best(rule))[1] > gain + 1:
                rule, gain = longer
            # An early threshold was placed without the later conditions.
            for _ in range(len(rule) - 1):
                rule, gain = max((rule[1:] + rule[:1], gain), best(rule[1:]), key=lambda each: each[1])
            return rule, gain

        (first,), gain = best([])
        # One condition and its opposite are the same split, but they grow into different rules.
        sides = sorted([first.holds, ~first.holds], key=lambda holds: self.features[first.feature].counts @ holds)
        if gain < -2:
            return [first._replace(holds=sides[0])], gain
        return max((grown([first._replace(holds=holds)], gain) for holds in sides), key=lambda each: round(each[1], 6))

    def meets(self, rule: Sequence[Condition]) -> Booleans:
        return np.logical_and.reduce([each.holds[self.codes[each.feature]] for each in rule])

    def best_pairs(self, residuals: Floats, variances: Floats, ranked: Integers, count: int) -> list[tuple[int, int]]:
        """The features whose coarse table departs most from its margins. Of too many, the first of `ranked` play."""
        ranked = ranked[: int((2 * _PAIR_CELLS / min(_PAIR_ROWS, len(residuals))) ** 0.5)]
        if len(ranked) < 2:
            return []
        rows = slice(max(_PAIR_ROWS, 2 * _PAIR_CELLS // len(ranked) ** 2))
        maps = [self.features[i].coarse(3 if self.ordered[i] else 12).astype(np.uint8) for i in ranked.tolist()]
        coarse = np.array([each[self.codes[i, rows]] for i, each in zip(ranked, maps, strict=True)])
        chi2, freedom = np.zeros((2, len(ranked), len(ranked)))
        _pair_tables(
            coarse, np.array([int(each[-1]) + 1 for each in maps]), residuals[rows], variances[rows], chi2, freedom
        )
        first, second = np.triu_indices(len(ranked), 1)
        beyond = [each[first, second] - each[first, first] - each[second, second] for each in (chi2, freedom - 1)]
        evidence = normal_equivalent(*beyond)
        return [
            (int(ranked[first[i]]), int(ranked[second[i]]))
            for i in np.argsort(-evidence, kind="stable")[:count]
            if evidence[i] > 2
        ]

    def _best_condition(self, sums: Floats, whole: float, chance: float | None) -> tuple[Condition, float]:
        def gains(part: Floats) -> Floats:
            if chance is not None:
                rest = np.array([[0], [whole]]) - part
                return _binomial_gain(part, chance) + _binomial_gain(rest, chance)
            # Bernstein's bound, since a few rows of a rare label are far from normal.
            return part[0] ** 2 / (2 * (np.maximum(part[1] * (1 - part[1] / whole), 0) + np.abs(part[0]) / 3) + 1e-9)

        kinds = np.array([gains(sums), *(gains(each) * self._in_order for each in self.running(sums))])
        kind, at = np.unravel_index(np.argmax((kinds - self._costs).round(6)), kinds.shape)
        feature = int(self.owners[at])
        bins, own = np.arange(self.sizes[feature]), at - self.starts[feature]
        holds = (bins == own, bins <= own, (bins > own) & (bins < bins[-1]))[kind]
        found = [(Condition(feature, holds, self._costs[at]), float(kinds[kind, at] - self._costs[at]))]
        evidence = np.where(self.ordered, 0, self.level_evidence(sums))
        for feature in (i for i in np.argsort(-evidence, kind="stable")[:3].tolist() if evidence[i] > 2):
            part, size = sums[:, self.starts[feature] : self.starts[feature + 1]], self.sizes[feature]
            order, chosen = np.argsort(part[0] / (part[1] + 2), kind="stable"), np.arange(1, size + 1)
            costs = (
                np.log(len(self.features))
                + chosen * np.log(size / chosen)
                - (size - chosen) * np.log1p(-chosen / (size + 1))
            )
            for levels in (order, order[::-1]):
                net = gains(np.cumsum(part[:, levels], axis=1)) - costs
                end = int(np.argmax(net[: size // 2 + 1]))
                found.append(
                    (Condition(feature, np.isin(np.arange(size), levels[: end + 1]), costs[end]), float(net[end]))
                )
        return max(found, key=lambda each: each[1])


def _binomial_gain(sums: Floats, chance: float) -> Floats:
    """The log likelihood that rows with these sums of residuals and variances gain from a chance of their own."""
    rows = np.maximum(sums[1], 0) / (chance * (1 - chance))
    ones = np.clip(sums[0] + rows * chance, 0, rows)
    return rel_entr(ones, rows * chance) + rel_entr(rows - ones, rows * (1 - chance))


def residuals_of(targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """And their variances, if the samples do not differ."""
    share = np.average(targets, weights=weights)
    return weights * (targets - share), weights**2 * share * (1 - share)


def normal_equivalent(chi2: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's cube root."""
    freedom = np.maximum(freedom, 1)
    return (np.cbrt(chi2 / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)


@kernel
def _add_up(
    codes: Integers, rows: Integers, residuals: Floats, variances: Floats, starts: Integers, sums: Floats
) -> None:
    for feature in range(len(codes)):
        own, into = codes[feature], sums[starts[feature] :]
        for i in range(len(rows)):
            code = own[np.uintp(rows[i])]
            into[code, 0] += residuals[i]
            into[code, 1] += variances[i]


@kernel
def _pair_tables(
    codes: Integers, sizes: Integers, residuals: Floats, variances: Floats, chi2: Floats, cells: Floats
) -> None:
    sums = np.empty((256, 2))
    for a in range(len(codes)):
        for b in range(a, len(codes)):
            first, second, stride, used = codes[a], codes[b], np.uintp(sizes[b]), sizes[a] * sizes[b]
            for cell in range(used):
                sums[cell, 0] = sums[cell, 1] = 0.0
            for row in range(len(residuals)):
                at = first[row] * stride + second[row]
                sums[at, 0] += residuals[row]
                sums[at, 1] += variances[row]
            for cell in range(used):
                chi2[a, b] += sums[cell, 0] ** 2 / (sums[cell, 1] + 0.4)
                cells[a, b] += sums[cell, 1] / (sums[cell, 1] + 0.4)
