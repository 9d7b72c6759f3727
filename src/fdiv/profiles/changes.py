"""Which columns changed, by themselves or in how they go with others, from a profile of each sample."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, affordable_rows
from fdiv._core.results import LEVEL
from fdiv.profiles.binning.binning import Binning, codes_of
from fdiv.profiles.binning.bins import Bins, joint
from fdiv.profiles.binning.grid import Grid, Residuals
from fdiv.profiles.chance.clustered import chance_under
from fdiv.profiles.chance.finding import Chance, Finding, best_of
from fdiv.profiles.effects import mean_effect
from fdiv.profiles.profile import Profile
from fdiv.profiles.statistics import judge
from fdiv.tables.design.design import Design
from fdiv.tables.pair import Pair
from fdiv.tables.rows import Rows

# Columns' own values are measured a little low, so a joint value must exceed their sum by this share of itself.
_BEYOND_OWN = 0.25
# So many pairs of columns are counted in all the rows. They are chosen on at most so many rows and cells of each
# sample, and on no fewer rows than the last.
_MOST_PAIRS, _SCREENED_ROWS, _SCREENED_CELLS, _ENOUGH_ROWS = 12, 20_000, 2_000_000, 1000
# A pair's table has so many bins of a number, and eight times as many of a category. The finer needs so many rows.
_COARSE, _FINE, _CATEGORIES_PER_BIN, _FINE_ROWS = 3, 8, 8, 400
# One pass over the rows fills at most so many counts, which bounds their memory.
_PASS_CELLS = 2**21


class Relation(NamedTuple):
    columns: tuple[int, ...]
    joint: float  # the js of these columns together
    js: float  # the part of it that their own changes do not account for
    pvalue: float


@dataclass(frozen=True)
class Changes:
    """P-values are adjusted by Bonferroni's rule: half the level goes to the columns, and half to their relations."""

    own: Sequence[Finding]  # for each compared column
    relations: Sequence[Relation]
    pvalue: float  # that nothing changed

    def beyond_chance(self, level: float = LEVEL) -> list[Relation]:
        """A column's own change is listed as a relation of one."""
        of_columns = [Relation((place,), each.js, each.js, each.pvalue) for place, each in enumerate(self.own)]
        return [each for each in (*of_columns, *self.relations) if each.pvalue <= level]


def find_changes(pair: Pair, binning: Binning, rng: np.random.Generator, threads: int) -> Changes:
    counter = _Counter(pair, rng, threads)
    width = len(pair.fields)
    of_columns: list[list[Finding]] = [[] for _ in range(width)]
    of_residuals: dict[tuple[int, ...], list[Finding]] = defaultdict(list)
    for bins, table, chance in counter.tables(binning.features):
        findings = of_residuals[bins.columns] if bins.role == "relation" else of_columns[bins.columns[0]]
        findings.append(judge(bins, table, chance))

    # A lone column has no relations to share the level with.
    own = [_adjusted(best_of(each), 2 * width if width > 1 else 1) for each in of_columns]
    own = _with_paired_means(own, pair)
    # The relations' half of the level is halved again, between residuals and joint tables.
    together = [(columns, _adjusted(best_of(each), 4 * len(of_residuals))) for columns, each in of_residuals.items()]
    of_pairs = _of_pairs(counter, _likely_pairs(pair, binning, own, rng), binning)
    # The pairs were chosen on these very rows, so all that might have been are counted.
    together += [(columns, _adjusted(each, 4 * math.comb(width, 2))) for columns, each in of_pairs.items()]

    relations = [
        Relation(columns, each.js, each.js - sum(own[place].js for place in columns), each.pvalue)
        for columns, each in together
    ]
    pvalue = min([each.pvalue for each in own] + [each.pvalue for each in relations])
    return Changes(own, [each for each in relations if each.js > _BEYOND_OWN * each.joint], pvalue)


class _Counter:
    """Counts each feature in the parts that the design of its own columns calls for."""

    def __init__(self, pair: Pair, rng: np.random.Generator, threads: int) -> None:
        self.pair = pair
        self._rng = rng
        self._threads = threads
        self._chances: dict[Design, Chance] = {}

    def tables(self, features: Sequence[Bins]) -> Iterator[tuple[Bins, Floats, Chance]]:
        by_design = defaultdict(list)
        for bins in features:
            by_design[self.pair.design_for(bins.columns)].append(bins)
        for design, own in by_design.items():
            if design not in self._chances:
                self._chances[design] = chance_under(design, self._rng)
            chance = self._chances[design]
            passes = np.cumsum([chance.parts.size * bins.size for bins in own]) // _PASS_CELLS
            for number in np.unique(passes):
                yield from self._one_pass([own[place] for place in np.flatnonzero(passes == number)], chance)

    def _one_pass(self, features: Sequence[Bins], chance: Chance) -> Iterator[tuple[Bins, Floats, Chance]]:
        source = self.pair.source
        x, y = (Profile.of(source, features, chance.parts, rows, threads=self._threads) for rows in self.pair.rows)
        for bins, of_x, of_y in zip(features, x.counts, y.counts, strict=True):
            yield bins, np.array([of_x, of_y]), chance


def _adjusted(finding: Finding, tests: int) -> Finding:
    return finding._replace(pvalue=min(1.0, tests * finding.pvalue))


def _with_paired_means(own: Sequence[Finding], pair: Pair) -> list[Finding]:
    """A few pairs of blocks cannot make any count sure, but their means are long sums, fit for a t-test."""
    found = list(own)
    numbers = [place for place, field in enumerate(pair.fields) if field.kind != "text"]
    for place in numbers:
        if pair.design_for([place]).has_paired_blocks and (effect := mean_effect(pair, place)):
            # The counts and the mean share the column's part of the level.
            of_mean = Finding.of_test(2 * len(own) * effect._pvalue)._replace(statistic="paired_mean")
            found[place] = best_of([own[place], of_mean])
    return found


def _likely_pairs(
    pair: Pair, binning: Binning, own: Sequence[Finding], rng: np.random.Generator
) -> list[tuple[int, int]]:
    """The pairs of columns whose joint table looks most changed in a sample of the rows."""
    most_rows = affordable_rows(len(own), most=_SCREENED_ROWS, cells=_SCREENED_CELLS, fewest=_ENOUGH_ROWS)
    some = rng.permutation(pair.source.sample(most_rows, rng))
    grid = Grid(binning.own, codes_of(binning.own, Rows(pair.source.take(some))))
    residuals = Residuals.of_one_chance(pair.targets(some), pair.design.weights(some))
    return grid.best_pairs(residuals, np.argsort([each.pvalue for each in own], kind="stable"), _MOST_PAIRS)


def _of_pairs(counter: _Counter, pairs: Sequence[tuple[int, int]], binning: Binning) -> dict[tuple[int, ...], Finding]:
    def count_for(bins: Bins, fineness: int) -> int:
        return fineness if bins.is_ordered else _CATEGORIES_PER_BIN * fineness

    shapes = dict(
        joint(first, second, (count_for(first, fineness), count_for(second, fineness)))
        for first, second in ((binning.own[a], binning.own[b]) for a, b in pairs)
        for fineness in ((_COARSE, _FINE) if min(counter.pair.sizes) >= _FINE_ROWS else (_COARSE,))
    )
    found = defaultdict(list)
    for cells, table, chance in counter.tables(list(shapes)):
        finding = chance.of_pair(table.reshape(*table.shape[:2], *shapes[cells]))
        found[cells.columns].append(finding._replace(statistic="joint_table"))
    return {columns: best_of(findings) for columns, findings in found.items()}
