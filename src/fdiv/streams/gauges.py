"""A watch's statistics, by name and as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.streams.check import Bands
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.statistics import Statistic, measures, name_of, shown
from fdiv.streams.measuring.watch import Watch

# A period's numbers have five rows: each statistic's size and value, then what was expected and the band's two ends.
SIZE, VALUE = 0, 1
MEASURED, EXPECTED = slice(0, 2), slice(2, 5)


@dataclass(frozen=True, eq=False)
class Gauges:
    watch: Watch

    @cached_property
    def statistics(self) -> list[Statistic]:
        found = (each.statistic for each in measures(self.watch, Counts.of_no_rows(self.watch)))
        return [each._replace(columns=tuple(self.watch.field(place).name for place in each.places)) for each in found]

    @cached_property
    def positions(self) -> dict[str, int]:
        """By name, in order. Two that would read the same are numbered."""
        found: dict[str, int] = {}
        for position, statistic in enumerate(self.statistics):
            name = name_of(self.watch, statistic)
            found[f"{name} ({position})" if name in found else name] = position
        return found

    def read(self, counts: Counts, absent: Sequence[str] = ()) -> Floats:
        """A period's numbers, with no forecast yet."""
        numbers = np.full((5, len(self.statistics)), np.nan, np.float32)
        numbers[MEASURED] = np.transpose([(each.size, each.value) for each in measures(self.watch, counts)])
        if absent:
            numbers[VALUE, [bool(self._columns(each) & set(absent)) for each in self.statistics]] = np.nan
        return numbers

    def shown(self, position: int, values: Floats) -> Floats:
        return shown(self.watch, self.statistics[position], values)

    def bands(self, numbers: Floats | None) -> Bands | None:
        return None if numbers is None else Bands(self.positions, numbers[VALUE:], self.shown)

    def _columns(self, statistic: Statistic) -> set[str]:
        fields = [self.watch.field(place) for place in statistic.places]
        return {str(each.name) for each in fields} | {str(each.since.time.name) for each in fields if each.since}
