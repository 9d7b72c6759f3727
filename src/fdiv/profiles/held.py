"""Counts two samples whose rows are all in memory. Each feature gets the parts that its own columns call for."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fdiv._core.arrays import Floats, affordable_rows, systematic_sample
from fdiv._core.results import Effect
from fdiv.profiles.binning.binning import Binning, codes_of
from fdiv.profiles.binning.bins import Bins, joint
from fdiv.profiles.binning.grid import Grid, Residuals
from fdiv.profiles.chance.clustered import chance_under
from fdiv.profiles.chance.finding import Chance, Finding
from fdiv.profiles.changes import JointTables
from fdiv.profiles.counts import Counts
from fdiv.profiles.effects import mean_effect
from fdiv.profiles.tally import Tally
from fdiv.tables.design.design import Design
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.pair import Pair
from fdiv.tables.rows import Rows

# So many pairs of columns are counted in all the rows. They are chosen on at most so many rows and cells of each
# sample, and on no fewer rows than the last.
_MOST_PAIRS, _SCREENED_ROWS, _SCREENED_CELLS, _ENOUGH_ROWS = 12, 20_000, 2_000_000, 1000
# A pair's table has so many bins of a number, and eight times as many of a category. The finer needs so many rows.
_COARSE, _FINE, _CATEGORIES_PER_BIN, _FINE_ROWS = 3, 8, 8, 400
# One pass over the rows fills at most so many counts, which bounds their memory.
_PASS_CELLS = 2**21


class HeldPair:
    def __init__(self, pair: Pair, binning: Binning, rng: np.random.Generator, threads: int) -> None:
        self._pair = pair
        self._binning = binning
        self._rng = rng
        self._threads = threads
        self._chances: dict[Design, Chance] = {}

    @property
    def fields(self) -> Mapping[int, Field]:
        return dict(enumerate(self._pair.fields))

    def tables(self) -> Iterator[tuple[Bins, Floats, Chance]]:
        return self._tables(self._binning.features)

    def joint_tables(self, own: Mapping[int, Finding]) -> JointTables:
        def count_for(bins: Bins, fineness: int) -> int:
            return fineness if bins.is_ordered else _CATEGORIES_PER_BIN * fineness

        by_column = self._binning.own
        shapes = dict(
            joint(first, second, (count_for(first, fineness), count_for(second, fineness)))
            for first, second in ((by_column[a], by_column[b]) for a, b in self._likely_pairs(own))
            for fineness in ((_COARSE, _FINE) if min(self._pair.sizes) >= _FINE_ROWS else (_COARSE,))
        )
        tables = [
            (cells.columns, table.reshape(*table.shape[:2], *shapes[cells]), chance)
            for cells, table, chance in self._tables(list(shapes))
        ]
        # The pairs were chosen on these very rows, so all that might have been are counted.
        return JointTables(tables, tried=math.comb(len(by_column), 2))

    def has_paired_blocks(self, place: int) -> bool:
        return self._pair.design_for([place]).has_paired_blocks

    def upper(self, place: int, finding: Finding) -> float:
        unseen = 0.0
        if self._pair.fields[place].kind == "text":
            # Good and Turing's estimate of the mass of categories that were never seen: the share of those seen once.
            codes = self._pair.typed.column(place)
            unseen = np.count_nonzero(np.bincount(codes[~np.isnan(codes)].astype(np.intp)) == 1) / len(codes)
        return finding.upper(self._pair.design_for([place]).effective_rows, unseen)

    def missing(self, place: int) -> tuple[float, float]:
        return self._pair.design.missing[self._pair.fields[place].name]

    def effect(self, place: int) -> Effect | None:
        return mean_effect(self._pair, place)

    def tally(self, place: int) -> Tally:
        pair = self._pair
        column = pair.typed.column(place)
        found = []
        for rows in pair.rows:
            values = column[rows]
            if pair.design.is_weighted:
                order = np.argsort(values)
                values = values[order[systematic_sample(pair.design.weights(rows)[order], 0.5)]]
            found.append(values)
        return Tally.of_values(found[0], found[1], is_text=pair.fields[place].kind == "text")

    def _tables(self, features: Sequence[Bins]) -> Iterator[tuple[Bins, Floats, Chance]]:
        by_design = defaultdict(list)
        for bins in features:
            by_design[self._pair.design_for(bins.columns)].append(bins)
        for design, own in by_design.items():
            if design not in self._chances:
                self._chances[design] = chance_under(design, self._rng)
            chance = self._chances[design]
            passes = np.cumsum([chance.parts.size * bins.size for bins in own]) // _PASS_CELLS
            for number in np.unique(passes):
                yield from self._one_pass([own[place] for place in np.flatnonzero(passes == number)], chance)

    def _one_pass(self, features: Sequence[Bins], chance: Chance) -> Iterator[tuple[Bins, Floats, Chance]]:
        typed = self._pair.typed
        x, y = (Counts.of(typed, features, chance.parts, rows, threads=self._threads) for rows in self._pair.rows)
        for bins, of_x, of_y in zip(features, x.counts, y.counts, strict=True):
            yield bins, np.array([of_x, of_y]), chance

    def _likely_pairs(self, own: Mapping[int, Finding]) -> list[tuple[int, int]]:
        """The pairs of columns whose joint table looks most changed in a sample of the rows."""
        pair, by_column = self._pair, self._binning.own
        most_rows = affordable_rows(len(own), most=_SCREENED_ROWS, cells=_SCREENED_CELLS, fewest=_ENOUGH_ROWS)
        some = self._rng.permutation(pair.typed.sample(most_rows, self._rng))
        grid = Grid(by_column, codes_of(by_column, Rows(pair.typed.take(some))))
        residuals = Residuals.of_one_chance(pair.targets(some), pair.design.weights(some))
        surest_first = np.argsort([each.pvalue for each in own.values()], kind="stable")
        return grid.best_pairs(residuals, surest_first, _MOST_PAIRS)
