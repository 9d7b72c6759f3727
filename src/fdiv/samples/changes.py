"""What happened to each column: a change of its own, or in how it goes with others. Every row is counted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.results import Change
from fdiv._core.text import named
from fdiv.ratio.bins import Binned
from fdiv.ratio.features import Features
from fdiv.ratio.grid import Grid, residuals_of
from fdiv.ratio.views import Rows
from fdiv.samples import counts, sentences
from fdiv.samples.clustered import Clusters
from fdiv.samples.counts import Finding
from fdiv.samples.effects import mean_effect
from fdiv.tables.design.design import Design

LEVEL = 0.05
# A change is measured again by itself only if chance gives it this seldom, so that choosing it adds next to no bias.
_SURE = 0.005
UNCHANGED = "no change beyond chance"
_MOST_PAIRS, _SCREENED_ROWS = 12, 20_000
# Columns' own values are measured a little low, so a joint value must exceed their sum by this share of itself.
_BEYOND_OWN = 0.25


class Relation(NamedTuple):
    columns: tuple[int, ...]
    joint: float  # the js of these columns together
    js: float  # the part of it that their own changes do not account for
    pvalue: float


class Changes:
    """P-values are adjusted by Bonferroni's rule: half the level goes to the columns, and half to their relations."""

    def __init__(self, features: Features, rng: np.random.Generator) -> None:
        self.features, width = features, len(features.own)
        self._judges: dict[Design, Clusters | None] = {}
        self._rng = rng
        found: list[list[Finding]] = [[] for _ in range(width)]
        residuals: dict[tuple[int, ...], list[Finding]] = {}
        for binned, (judge, table) in zip(features.binned, self._tallied(features.binned), strict=True):
            kept = residuals.setdefault(binned.columns, []) if binned.role == "relation" else found[binned.columns[0]]
            kept.append(judge.of_feature(binned, table))
        own = [counts.best_of(each) if each else Finding(0.0, 0.0, 1.0) for each in found]
        self.own = [each._replace(pvalue=min(1.0, each.pvalue * width * (1 + (width > 1)))) for each in own]
        self._judge_paired_means()
        joint = [(columns, counts.best_of(each), len(residuals)) for columns, each in residuals.items()]
        joint += [(columns, each, width * (width - 1) // 2) for columns, each in self._of_pairs(rng)]
        relations = (
            Relation(columns, each.js, each.js - sum(own[i].js for i in columns), min(1.0, 4 * tried * each.pvalue))
            for columns, each, tried in joint
        )
        self.relations = [each for each in relations if each.js > _BEYOND_OWN * each.joint]
        self.pvalue = min(
            [*(each.pvalue for each in self.own), *(min(1.0, 4 * n * each.pvalue) for _, each, n in joint)]
        )

    def by_column(self) -> dict[str | int, Change]:
        pair, found = self.features.pair, []
        names = [field.name for field in pair.fields]
        for index, own in enumerate(self.own):
            relations = [each for each in self.relations if index in each.columns]
            clear = [each for each in relations if each.pvalue <= LEVEL]
            best = max(clear, key=lambda each: each.js, default=None)
            partner = None if best is None else names[next(i for i in best.columns if i != index)]
            said = (
                sentences.own_change(pair.fields[index], *self._in_order(index), own.js) if own.pvalue <= LEVEL else []
            )
            if best:
                said.insert(0 if best.js > own.js else len(said), f"its relation to {named(partner)} changed")
            pvalue = min([own.pvalue, *(each.pvalue for each in relations)])
            # Chance alone gives a column of many values a js that would rank it above a real but rare fault.
            value = own.js if own.pvalue <= LEVEL else max(0.0, own.js - 2 * own.noise)
            summary = "; ".join(said) or UNCHANGED
            change = Change(value, best.js if best else 0.0, partner, pvalue, summary, mean_effect(pair, index))
            # Partners tie, and then the likelier culprit is the one that changed itself, or broke more relations.
            blame = value + sum(each.js for each in clear)
            found.append((-max(value, change.relation), -blame, index, change))
        return {names[index]: change for *_, index, change in sorted(found)}

    def surely_changed(self) -> list[int]:
        """The columns of the largest sure change, and of the others whose blocks are no longer than its own."""
        own = [Relation((place,), each.js, each.js, each.pvalue) for place, each in enumerate(self.own)]
        sure = sorted((each for each in (*own, *self.relations) if each.pvalue <= _SURE), key=lambda each: -each.js)
        units = [sum(self.features.pair.design_for(each.columns).units) for each in sure]
        return sorted({i for each, count in zip(sure, units, strict=True) if count >= units[0] for i in each.columns})

    def _judge_paired_means(self) -> None:
        """A few pairs of blocks cannot make any count sure, but their means are long sums, fit for a t-test."""
        pair = self.features.pair
        numbers = [place for place, field in enumerate(pair.fields) if field.kind != "text"]
        for place in numbers:
            if pair.design_for([place]).has_paired_blocks and (effect := mean_effect(pair, place)):
                pvalue = min(self.own[place].pvalue, 2 * len(numbers) * effect._pvalue)
                self.own[place] = self.own[place]._replace(pvalue=pvalue)

    def _tallied(self, binned: Sequence[Binned]) -> list[tuple[Any, np.ndarray]]:
        """Each one's table, and what judges it. That follows the units of its own columns."""
        designs = [self.features.pair.design_for(each.columns) for each in binned]
        found: dict[int, tuple[Any, np.ndarray]] = {}
        for design in dict.fromkeys(designs):
            if design not in self._judges:
                self._judges[design] = None if design.is_plain else Clusters(design, self._rng)
            clusters = self._judges[design]
            places = [place for place, each in enumerate(designs) if each is design]
            parts = (clusters.parts, clusters.count) if clusters else ()
            tables = self.features.tally([binned[place] for place in places], *parts)
            found |= {place: (clusters or counts, table) for place, table in zip(places, tables, strict=True)}
        return [found[place] for place in range(len(binned))]

    def _in_order(self, place: int) -> tuple[Floats, Floats]:
        """A column's values in x and in y, sorted, each about as often as its weight."""
        pair, found = self.features.pair, []
        for values, rows in zip(
            *(np.split(each, pair.sizes[:1]) for each in (pair.column(place), np.arange(sum(pair.sizes)))), strict=True
        ):
            if pair.design.is_weighted:
                ends = np.cumsum(pair.design.weights(rows)[order := np.argsort(values)])
                values = values[order[ends.searchsorted((np.arange(len(rows)) + 0.5) * ends[-1] / len(rows))]]
            found.append(np.sort(values))
        return found[0], found[1]

    def _of_pairs(self, rng: np.random.Generator) -> list[tuple[tuple[int, ...], Finding]]:
        """The pairs of columns whose joint table looks most changed, each tested for more than its margins' changes."""
        features, pair = self.features, self.features.pair
        some = rng.permutation(pair.subsample(max(1000, min(_SCREENED_ROWS, 2_000_000 // len(features.own))), rng))
        rows, targets = Rows(pair.matrix(some)), pair.targets(some)
        grid = Grid(features.own, np.array([rows[each] for each in features.own]))
        ranked = np.argsort([each.pvalue for each in self.own], kind="stable")
        pairs = grid.best_pairs(*residuals_of(targets, pair.design.weights(some)), ranked, _MOST_PAIRS)
        fineness = (3, 8) if min(pair.sizes) >= 400 else (3,)
        maps = {
            (columns, count): [features.own[i].coarse(count if grid.ordered[i] else 8 * count) for i in columns]
            for columns in pairs
            for count in fineness
        }

        def cells(columns: tuple[int, int], first: Integers, second: Integers) -> Binned:
            def view(new: Rows) -> Integers:
                return first[new[features.own[columns[0]]]] * (second[-1] + 1) + second[new[features.own[columns[1]]]]

            return Binned(view, np.zeros((first[-1] + 1) * (second[-1] + 1), int), columns)

        found: dict[tuple[int, ...], list[Finding]] = {}
        tables = self._tallied([cells(columns, *both) for (columns, _), both in maps.items()])
        for ((columns, _), (first, _)), (judge, table) in zip(maps.items(), tables, strict=True):
            square = table.reshape(*table.shape[:-1], first[-1] + 1, -1)
            found.setdefault(columns, []).append(judge.of_pair(square))
        return [(columns, counts.best_of(each)) for columns, each in found.items()]
