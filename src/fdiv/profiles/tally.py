"""One column in two samples, as the sentences on it need it."""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers

# Of millions of different numbers it is enough to tell so many stretches apart, and the values that repeat.
_MOST_LEVELS = 100_000
# A stretch that spans this share of a value does not give even its second digit.
_WIDE = 0.15


class Tally(NamedTuple):
    """The first axis of each count is the sample. Weighted rows are counted about as often as their weights."""

    sizes: Integers  # with the rows that have no value
    # Stretches of the number line, in order. One whose ends are equal holds just that value.
    lows: Floats
    highs: Floats
    in_stretches: Integers
    # Single values, or the codes of words. They need not be all that there are.
    values: Floats
    at_values: Integers
    example: str | None = None  # a value of y that is not among those, in words

    @classmethod
    def of_values(cls, x: Floats, y: Floats, is_text: bool) -> "Tally":
        present = [np.sort(own[~np.isnan(own)]) for own in (x, y)]
        pooled = np.sort(np.concatenate(present))
        levels, totals = np.unique(pooled, return_counts=True)
        step = 1 if is_text else 1 + len(levels) // _MOST_LEVELS
        places = np.arange(len(levels))
        # The tails keep every value, and each sample's range ends where a stretch does.
        ends_stretch = (places % step == 0) | (places < step) | (places >= len(levels) - step)
        for own in filter(len, present):
            lowest, highest = levels.searchsorted(own[[0, -1]])
            ends_stretch[[max(lowest - 1, 0), lowest, max(highest - 1, 0), highest]] = True
        highs = levels[ends_stretch]
        lows = levels[np.roll(ends_stretch, 1)]
        values = levels if step == 1 else levels[totals > 1]
        sizes = np.array([len(x), len(y)])
        return cls(sizes, lows, highs, _between(present, lows, highs), values, _between(present, values, values))

    @property
    def present(self) -> Integers:
        return self.in_stretches.sum(axis=1)

    @property
    def unlisted(self) -> Integers:
        """The rows that have some other value than `values`."""
        return (self.present - self.at_values.sum(axis=1)).clip(min=0)

    def quantiles(self, side: int, shares: Floats) -> Floats:
        """Rows are taken to lie evenly within a stretch."""
        counts = self.in_stretches[side]
        ranks = (counts.sum() * shares).astype(int)
        rows_up_to = np.cumsum(counts)
        places = rows_up_to.searchsorted(ranks, "right")
        along = 1 - (rows_up_to[places] - ranks - 0.5) / counts[places]
        lows, highs = self.lows[places], self.highs[places]
        return np.where(lows == highs, lows, (1 - along) * lows + along * highs)

    def is_rough(self, quantiles: Floats) -> bool:
        """Whether any of these lies in a stretch that is wide beside it."""
        places = self.highs.searchsorted(quantiles).clip(max=len(self.highs) - 1)
        return bool((self.highs[places] - self.lows[places] > _WIDE * np.abs(quantiles).max()).any())


def _between(ordered: list[Floats], lows: Floats, highs: Floats) -> Integers:
    return np.array([own.searchsorted(highs, "right") - own.searchsorted(lows) for own in ordered])
