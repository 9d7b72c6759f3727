"""Running sums over draws, from which come a mean, its standard error and the checks on it.

Draws are grouped in independent units: a sequence of tokens, or one draw by itself.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from fdiv._core.arrays import Floats, Integers

# The rows of a tally: the terms, and p/r − 1 and q/r − 1, whose means should be 0.
TERM, OF_P, OF_Q = range(3)
# A lone sequence is cut into about this many stretches, which are then taken as independent.
STRETCHES = 20


@dataclass(frozen=True)
class Tally:
    units: int = 0
    draws: float = 0.0
    draws_squared: float = 0.0
    sums: Floats = field(default_factory=lambda: np.zeros(3))
    squares: Floats = field(default_factory=lambda: np.zeros(3))
    products: Floats = field(default_factory=lambda: np.zeros(3))  # of each unit's sum and its number of draws
    largest: Floats = field(default_factory=lambda: np.full(3, -np.inf))  # among single draws

    @classmethod
    def of_draws(cls, values: Floats) -> "Tally":
        """From three rows, in which each column is a unit."""
        return cls.of_units(np.ones(values.shape[1]), values, values.max(axis=1, initial=-np.inf))

    @classmethod
    def of_units(cls, sizes: Floats, sums: Floats, largest: Floats) -> "Tally":
        with np.errstate(over="ignore", invalid="ignore"):
            moments = sums.sum(axis=1), (sums * sums).sum(axis=1), (sums * sizes).sum(axis=1)
        return cls(int(np.count_nonzero(sizes)), float(sizes.sum()), float((sizes * sizes).sum()), *moments, largest)

    def __add__(self, other: "Tally") -> "Tally":
        with np.errstate(over="ignore", invalid="ignore"):
            return Tally(
                self.units + other.units,
                self.draws + other.draws,
                self.draws_squared + other.draws_squared,
                self.sums + other.sums,
                self.squares + other.squares,
                self.products + other.products,
                np.maximum(self.largest, other.largest),
            )

    def mean(self, row: int) -> float:
        return float(self.sums[row] / self.draws)

    def error(self, row: int) -> float:
        """The standard error of the mean over draws, as a ratio of two sums over units."""
        mean = self.mean(row)
        return self._error(
            float(self.squares[row]) - 2 * mean * float(self.products[row]) + mean * mean * self.draws_squared,
            self.draws,
        )

    def unit_mean_and_error(self) -> tuple[float, float]:
        """The mean of the units' summed terms."""
        mean = float(self.sums[TERM]) / self.units
        return mean, self._error(float(self.squares[TERM]) - self.units * mean * mean, self.units)

    def _error(self, scatter: float, count: float) -> float:
        if self.units < 2 or not math.isfinite(scatter):
            return math.inf
        return math.sqrt(max(scatter, 0.0) * self.units / (self.units - 1)) / count


def mean_by_sequence(values: Floats, lengths: Integers) -> tuple[float, float, int]:
    """The mean over positions, its standard error and its degrees of freedom. The sequences lie end to end."""
    sizes = lengths[lengths > 0]
    if len(sizes) == 1:
        sizes = np.bincount(np.arange(len(values)) * min(STRETCHES, len(values)) // len(values))
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes, dtype=float)
    tally = Tally.of_units(sizes.astype(float), sums[None], np.zeros(1))
    return tally.mean(TERM), tally.error(TERM), max(1, tally.units - 1)


def draw_values(terms: Floats, log_p: Floats, log_q: Floats, log_r: Floats) -> Floats:
    """A tally's three rows."""
    with np.errstate(over="ignore"):
        return np.stack([terms, np.expm1(log_p - log_r), np.expm1(log_q - log_r)])


def tail_length(draws: float) -> int:
    """How many of the largest terms describe the tail (Vehtari et al., 2024)."""
    return int(min(draws / 5, 3 * math.sqrt(draws))) + 1


def top(values: Floats, count: int) -> Floats:
    return values if len(values) <= count else np.partition(values, -count)[-count:].copy()
