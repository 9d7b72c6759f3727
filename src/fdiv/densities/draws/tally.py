"""Running sums over draws, from which come a mean, its standard error and the checks on it.

Draws are grouped in independent units: a sequence of tokens, or one draw by itself.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from fdiv._core.arrays import Floats, Integers

# The rows of a tally: the terms, and p/r − 1 and q/r − 1, whose means should be 0.
TERM, OF_P, OF_Q = range(3)
# A lone sequence is cut into this many stretches, which are then taken as independent (the method of batch means).
# More would be shorter, and so more alike; fewer would widen Student's interval.
_STRETCHES = 20


@dataclass(frozen=True)
class Tally:
    """Each array has an entry for TERM, OF_P and OF_Q."""

    units: int = 0
    draws: float = 0.0
    draws_squared: float = 0.0  # the sum over units of their squared numbers of draws
    sums: Floats = field(default_factory=lambda: np.zeros(3))
    squares: Floats = field(default_factory=lambda: np.zeros(3))  # of each unit's sum
    products: Floats = field(default_factory=lambda: np.zeros(3))  # of each unit's sum and its number of draws
    largest: Floats = field(default_factory=lambda: np.full(3, -np.inf))  # among single draws

    @classmethod
    def of_draws(cls, values: Floats) -> "Tally":
        """From three rows, in which each column is a unit."""
        return cls.of_units(np.ones(values.shape[1]), values, values.max(axis=1, initial=-np.inf))

    @classmethod
    def of_units(cls, sizes: Floats, sums: Floats, largest: Floats) -> "Tally":
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(
                units=int(np.count_nonzero(sizes)),
                draws=float(sizes.sum()),
                draws_squared=float((sizes * sizes).sum()),
                sums=sums.sum(axis=1),
                squares=(sums * sums).sum(axis=1),
                products=(sums * sizes).sum(axis=1),
                largest=largest,
            )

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
        """The cluster-robust standard error of the mean over draws, with the units as clusters."""
        mean = self.mean(row)
        # Σ (a unit's sum − mean × its draws)²
        scatter = float(self.squares[row]) - 2 * mean * float(self.products[row]) + mean * mean * self.draws_squared
        return self._error(scatter, self.draws)

    def unit_mean_and_error(self) -> tuple[float, float]:
        """The mean of the units' summed terms."""
        mean = float(self.sums[TERM]) / self.units
        return mean, self._error(float(self.squares[TERM]) - self.units * mean * mean, self.units)

    def _error(self, scatter: float, count: float) -> float:
        if self.units < 2 or not math.isfinite(scatter):
            return math.inf
        return math.sqrt(max(scatter, 0.0) * self.units / (self.units - 1)) / count


def stretch_sizes(length: int) -> Integers:
    """The lengths of the nearly equal stretches into which a lone sequence is cut."""
    count = min(_STRETCHES, length)
    ends = np.ceil(np.arange(count + 1) * length / count).astype(np.int64)
    return np.diff(ends)


def mean_by_sequence(values: Floats, lengths: Integers) -> tuple[float, float, int]:
    """The mean over positions, its standard error and its degrees of freedom. The sequences lie end to end."""
    sizes = lengths[lengths > 0]
    if len(sizes) == 1:
        sizes = stretch_sizes(len(values))
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes, dtype=float)
    tally = Tally.of_units(sizes.astype(float), sums[None], np.zeros(1))
    return tally.mean(TERM), tally.error(TERM), max(1, tally.units - 1)


def draw_values(terms: Floats, log_p: Floats, log_q: Floats, log_r: Floats) -> Floats:
    """A tally's three rows."""
    with np.errstate(over="ignore"):
        return np.stack([terms, np.expm1(log_p - log_r), np.expm1(log_q - log_r)])


def tail_length(draws: float) -> int:
    """How many of the largest terms describe the tail (Vehtari et al., 2024, Pareto smoothed importance sampling)."""
    return int(min(draws / 5, 3 * math.sqrt(draws))) + 1


def top(values: Floats, count: int) -> Floats:
    """The largest, in no order."""
    return values if len(values) <= count else np.partition(values, -count)[-count:].copy()
