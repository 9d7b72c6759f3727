"""How long each column stays alike, and blocks of time that are long enough to be independent."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.tables import dependence
from fdiv.tables.dependence import centred_within, run_starts, run_sums
from fdiv.tables.design.evidence import Evidence
from fdiv.tables.design.series import Series, numbered
from fdiv.tables.meaning.prepared import Prepared

# Blocks of so many correlation times hide about 12% of a variance, and a gap of half of one between them leaves 4%.
_BLOCK_TIMES, FEWEST_BLOCKS = 4, 4
# Days whose correlation time is below this are hard to tell from independent ones, and up to so many stay single.
_SHORT_MEMORY, _SINGLE_STEPS = 1.5, 24
# Blocks are paired if the samples' difference has a memory so many times shorter than their own, and there is then room
# for so many pairs. Fewer could not reach a p-value of 0.02.
_SHARED_COURSE, _FEWEST_PAIRS = 4, 7

StepScores = dict[str, Floats]


class Blocks(NamedTuple):
    """For the rows of x, then of y."""

    units: Integers  # numbered in time order
    edges: Booleans  # the rows near their ends


class Memory(NamedTuple):
    """What blocks must be long enough for."""

    steps: float  # so many count as one; 0 if the rows have no memory
    is_paired: bool = False


@dataclass(frozen=True, eq=False)
class Timeline:
    """Both samples in order, and the correlation time of each column, by its place in the schema.

    Two summers, or two random parts of one ordered table, take the same course. That cancels between blocks that lie
    equally far along each, so those can be paired, and then only the memory of their difference counts.
    """

    series: Sequence[Series]
    of_samples: Mapping[int, float]
    of_difference: Mapping[int, float]

    @classmethod
    def of(cls, pair: Prepared, series: Sequence[Series], evidence: Evidence) -> "Timeline":
        keys = {index for each in series for index in each.keys if not each.is_finely_sorted}
        of_samples = dict.fromkeys((index for index in evidence.columns if index not in keys), 0.0)
        of_difference = dict(of_samples)
        for index in of_samples.keys() & np.compress(~evidence.is_free, evidence.columns).tolist():
            x, y = (_step_scores(pair, side, index, each) for side, each in enumerate(series))
            of_samples[index], of_difference[index] = memories(x, y, series)
        return cls(series, of_samples, of_difference)

    @property
    def longest(self) -> Memory:
        found = self.memory(self.of_samples.keys())
        return found._replace(steps=max(1.0, found.steps))

    def memory(self, columns: Collection[int]) -> Memory:
        apart, paired = (max((each[i] for i in columns), default=0.0) for each in (self.of_samples, self.of_difference))
        if 0 < _SHARED_COURSE * paired <= apart and self.block_count(paired) >= _FEWEST_PAIRS:
            return Memory(paired, is_paired=True)
        return Memory(apart)

    def block_count(self, steps: float) -> float:
        """That the shorter sample has room for, with a memory of so many steps."""
        return self._shortest / self._block_steps(steps)

    def blocks(self, memory: Memory) -> Blocks:
        units, edges, first = [], [], 0
        for each in self.series:
            steps = self._shortest if memory.is_paired else each.step_count
            count = max(FEWEST_BLOCKS, round(steps / self._block_steps(memory.steps)))
            blocks = _cut(each, count, by_steps=memory.is_paired or count >= steps)
            ends = np.cumsum(sizes := np.bincount(blocks))
            places = np.arange(len(blocks))
            inside = np.minimum(places - (ends - sizes)[blocks], ends[blocks] - 1 - places)
            margin = memory.steps * len(blocks) / steps // 4 if memory.steps >= _SHORT_MEMORY else 0
            in_file = np.argsort(each.rows)
            units.append(first + blocks[in_file])
            edges.append((inside < np.minimum(margin, sizes[blocks] // 8))[in_file])
            first += 0 if memory.is_paired else len(sizes)
        return Blocks(np.concatenate(units), np.concatenate(edges))

    @property
    def _shortest(self) -> int:
        return min(each.step_count for each in self.series)

    def _block_steps(self, memory: float) -> float:
        # Longer series can afford longer blocks, which hide less (Carlstein, 1986).
        length = memory * max(_BLOCK_TIMES, (self._shortest / memory) ** (1 / 3))
        is_coarse = any(2 * each.step_count <= len(each.rows) for each in self.series)
        if is_coarse and memory < _SHORT_MEMORY:
            return min(length, max(1.0, self._shortest / _SINGLE_STEPS))
        return length


def memories(x: StepScores, y: StepScores, series: Sequence[Series]) -> tuple[float, float]:
    """One column's correlation time, in the samples and in their difference."""
    kinds = x.keys() | y.keys()
    of_samples = _longest([[each[kind] for each in (x, y) if kind in each] for kind in kinds])
    return of_samples, _longest([_difference(x.get(kind), y.get(kind), series) for kind in kinds])


def _cut(series: Series, count: int, by_steps: bool) -> Integers:
    """Each row's block, which never parts a step. Blocks have equally many steps, or else equally many rows."""
    if by_steps:
        return numbered(series.steps * count // series.step_count)
    return numbered((run_starts(series.steps) * count // len(series.rows))[series.steps])


def _step_scores(pair: Prepared, side: int, index: int, series: Series) -> StepScores:
    """Of one column in one sample, summed over each step."""
    scores = dependence.rank_scores(pair.schema.fields[index], pair.samples[side].columns[index][series.rows])
    strata = np.zeros(1, int) if series.is_finely_sorted else run_starts(series.strata)
    starts = run_starts(series.steps)
    return {kind: run_sums(centred_within(each, strata), starts) for kind, each in scores.items()}


def _difference(x: Floats | None, y: Floats | None, series: Sequence[Series]) -> list[Floats]:
    """Between the samples' scores at equal shares of their lengths, in as many cells as the shorter has steps."""
    cells = min(each.step_count for each in series)
    difference = np.zeros(cells)
    for sign, sums, own in ((1, x, series[0]), (-1, y, series[1])):
        if sums is not None:
            difference += sign * np.bincount(np.arange(len(sums)) * cells // len(sums), sums) / len(own.rows) * cells
    return [difference]


def _longest(by_kind: Sequence[Sequence[Floats]]) -> float:
    """The longest correlation time of any kind of score, each of which has a series for one sample or both."""
    standardised = ([each / spread for each in kind if (spread := each.std()) > 1e-6] for kind in by_kind)
    return max((dependence.correlation_time(kind) for kind in standardised if kind), default=1.0)
