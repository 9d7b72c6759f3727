"""The search: split each segment that holds a change, place every cut anew, and drop those that no longer hold."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Integers
from fdiv.streams.change_points.cells import Cells, Course
from fdiv.streams.change_points.locating import located
from fdiv.streams.change_points.memory import LONG_MEMORY, NO_MEMORY, SHORT_MEMORY, Prices, memory_within, shows_memory
from fdiv.streams.change_points.scan import FEWEST_CELLS, Finding, Scan

# A test sees a stretch in at most so many cells, and memory is looked for in so many.
_CELLS, _FINE_CELLS = 250, 2000
# Of a stretch's level, its test gets the first share, and each of up to three closer looks the second. The rest allows
# for the error in its memory.
_WHOLE, _CLOSER = 0.7, 0.07
# Segments share the false-alarm rate by their lengths, but each gets at least this, or no short one could be tested.
_LEAST_SHARE = 0.1
# Cells of more units than this can hide a few rows at an end, so both ends get a closer look, a unit to a cell.
_COARSE = 2
# So does a cell that is so many standard deviations out and has so many units, with so many cells on either side.
_GROSS, _LARGE, _AROUND = 6.0, 10, 3
# Memory within the segments must show by so many more standard errors than usual, since steps may have been missed.
# Within stretches of so many cells, before any step is found, it must show by so many more.
_CLEARLY, _BRIEF, _PLAINLY = 1.0, 16, 6.0
# So many cuts are many, and so many rounds without a further one end the search.
_MANY_CUTS, _PATIENCE = 4, 2


class _Found(NamedTuple):
    finding: Finding
    price: float  # the factor on its p-value, for a look that had a smaller share of the level

    @property
    def pvalue(self) -> float:
        return min(1.0, self.price * self.finding.pvalue)


class Search:
    """Cuts and stretches are counted in units."""

    def __init__(self, course: Course, false_alarm_rate: float, rng: np.random.Generator) -> None:
        self._course = course
        self._rate = false_alarm_rate
        self._seed = int(rng.integers(2**63))
        self._whole = Cells.of(course, 0, course.units, _FINE_CELLS)
        self._prices = SHORT_MEMORY if shows_memory(self._whole.levels) else NO_MEMORY
        self._tested: dict[tuple[int, int], _Found | None] = {}
        self._placed: dict[tuple[int, int, int], int] = {}

    def points(self) -> dict[int, float]:
        """Each cut, in order, with the p-value of a change between its neighbours."""
        if self._leaves_memory(np.arange(0, self._whole.values.shape[1], _BRIEF), _PLAINLY):
            self._prices = LONG_MEMORY
        edges = self._edges()
        while len(edges) > 2 and (prices := self._prices_within(edges)) != self._prices:
            self._prices = prices
            self._tested.clear()
            edges = self._edges()
        return {cut: found.pvalue for start, cut, end in _triples(edges) if (found := self._found(start, end))}

    def _prices_within(self, edges: list[int]) -> Prices:
        """For the memory that is left within these segments, if it is longer than was allowed for."""
        firsts = np.unique(self._whole.edges.searchsorted(edges[:-1]).clip(max=len(self._whole.edges) - 2))
        if self._prices == LONG_MEMORY or not self._leaves_memory(firsts, _CLEARLY):
            return self._prices
        # Many cuts hide how long a memory is.
        is_long = len(edges) - 2 >= _MANY_CUTS or self._leaves_memory(firsts, _CLEARLY, beyond_last=True)
        return LONG_MEMORY if is_long else SHORT_MEMORY

    def _leaves_memory(self, firsts: Integers, margin: float, beyond_last: bool = False) -> bool:
        """The levels of a column that persists are known to have memory, and are left out."""
        whole = self._whole
        persists = np.array([each.surprises is not None for each in self._course.columns])
        series = whole.levels[~persists[whole.level_owners]], whole.values[whole.families[1] : whole.families[2]]
        return any(memory_within(each, firsts, margin, beyond_last) for each in series)

    def _edges(self) -> list[int]:
        edges = [0, self._course.units]
        most = idle_rounds = 0
        # A cut may be dropped and found again for ever, so the search ends when their number stops growing.
        while idle_rounds < _PATIENCE:
            cuts = [cut for segment in pairwise(edges) for cut in self._cuts_in(*segment)]
            if not cuts:
                break
            edges = self._pruned(self._replaced(sorted([*edges, *cuts])))
            idle_rounds = 0 if len(edges) > most else idle_rounds + 1
            most = max(most, len(edges))
        # Each cut was last placed before its next neighbour was.
        return self._pruned(self._replaced(edges))

    def _cuts_in(self, start: int, end: int) -> list[int]:
        """The edges of its oddest window, if it holds a change."""
        allowed = np.flatnonzero(self._course.may_cut[start + FEWEST_CELLS : end - FEWEST_CELLS + 1])
        if not allowed.size or (found := self._found(start, end)) is None:
            return []
        allowed += start + FEWEST_CELLS
        # An edge of what was scanned is no edge of the change.
        inner = [edge for edge in found.finding.window if edge not in found.finding.scan.edges[[0, -1]]]
        cuts = [int(allowed[np.abs(allowed - edge).argmin()]) for edge in inner]
        return cuts if cuts[-1] - cuts[0] >= FEWEST_CELLS else cuts[:1]

    def _replaced(self, edges: list[int]) -> list[int]:
        for index in range(1, len(edges) - 1):
            start, cut, end = edges[index - 1 : index + 2]
            if (start, cut, end) not in self._placed:
                best = located(self._course, start, cut, end)
                self._placed[start, cut, end] = self._placed[start, best, end] = best
            edges[index] = self._placed[start, cut, end]
        return edges

    def _pruned(self, edges: list[int]) -> list[int]:
        while idle := [(end - start, cut) for start, cut, end in _triples(edges) if not self._found(start, end)]:
            edges = self._replaced([each for each in edges if each != min(idle)[1]])
        return edges

    def _found(self, start: int, end: int) -> _Found | None:
        """None if the stretch holds no change beyond chance."""
        if (start, end) not in self._tested:
            share = max(_LEAST_SHARE, (end - start) / self._course.units)
            self._tested[start, end] = self._test(start, end, self._rate * share)
        return self._tested[start, end]

    def _test(self, start: int, end: int, level: float) -> _Found | None:
        scan = self._scan(start, end)
        if finding := scan.test(_WHOLE * level, [self._seed, start, end]):
            return _Found(finding, 1.0)
        for part in _parts_to_look_into(scan):
            if finding := self._scan(*part).test(_CLOSER * level, [self._seed, *part]):
                return _Found(finding, _WHOLE / _CLOSER)
        return None

    def _scan(self, start: int, end: int) -> Scan:
        return Scan.of(Cells.of(self._course, start, end, _CELLS), self._prices, self._course.has_trend)


def _parts_to_look_into(scan: Scan) -> list[tuple[int, int]]:
    start, second, end = scan.edges[[0, 1, -1]].tolist()
    if second - start <= _COARSE:
        return []
    parts = [(end - _CELLS, end), (start, start + _CELLS)]
    # Chance makes gross cells of products and of rare values, so only levels count, and only in large cells.
    oddness = (scan.values[: scan.families[:2][-1]] ** 2).max(axis=0, initial=0)
    if second - start >= _LARGE and oddness.max() > _GROSS**2:
        first, last = (oddness.argmax() + np.array([-_AROUND, _AROUND + 1])).clip(0, len(oddness))
        parts.append((int(scan.edges[first]), int(scan.edges[last])))
    return parts


def _triples(edges: list[int]) -> list[tuple[int, int, int]]:
    return list(zip(edges, edges[1:], edges[2:], strict=False))
