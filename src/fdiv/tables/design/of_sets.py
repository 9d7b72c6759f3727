"""The design of many sets. Each set is a unit, and its rows count for fewer if they follow one another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, offsets
from fdiv._core.text import first_few, named
from fdiv.tables.dependence import WEAKEST_EXCESS, centred_within
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample

# Memory is looked for in a set's first so many rows, in at most so many columns, and in so many sets at a time.
_MOST_ROWS, _MOST_COLUMNS, _SETS_AT_ONCE = 512, 16, 500
# A serial correlation takes more rows than this.
_TOO_FEW_ROWS = 4
# No short set can tell a higher one from a trend.
_HIGHEST_CORRELATION = 0.98
# The correlations' mean, or their variance between sets, must be so many standard errors, as every column is tried.
_CLEARLY = 3.5


@dataclass(frozen=True, eq=False, repr=False)
class SetDesign:
    """How many sets were read. Printed, it is one line.

    Attributes:
        set_aside: The reason for each column whose values are not compared.
        rows: How many each set has.
        effective_rows: How many independent rows each set is worth.

    Examples:
        >>> import numpy as np, fdiv
        >>> sets = np.random.default_rng(0).normal(size=(8, 50, 2))
        >>> print(fdiv.group_test(sets, list("aaaabbbb")).design)
        Read the rows of each set as independent.
    """

    set_aside: Mapping[str | int, str]
    rows: np.ndarray
    effective_rows: Floats

    @classmethod
    def of(cls, prepared: Prepared, effective_rows: Floats) -> "SetDesign":
        samples = prepared.samples[prepared.first_fitted :]
        set_aside = {each.name: each.left_out for each in prepared.schema.fields if each.left_out}
        return cls(set_aside, np.array([len(sample) for sample in samples]), effective_rows)

    @property
    def design_effect(self) -> float:
        """How many rows count as one, in the median set."""
        return float(np.median(self.rows / self.effective_rows))

    @property
    def has_memory(self) -> bool:
        return bool((self.effective_rows < self.rows).any())

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, with the printed line as `summary`."""
        return {
            "set_aside": {str(name): reason for name, reason in self.set_aside.items()},
            "rows": self.rows.tolist(),
            "effective_rows": self.effective_rows.tolist(),
            "summary": str(self),
        }

    def __str__(self) -> str:
        read = "Read the rows of each set as independent"
        if self.has_memory:
            most = (self.rows / self.effective_rows).max()
            how_many = f"about {self.design_effect:.3g}" if self.design_effect > 1 else f"up to {most:.3g}"
            read = f"Read the rows as following one another, so that {how_many} count as one"
        reasons = [f"{named(name)} ({reason})" for name, reason in self.set_aside.items()]
        return f"{read}; set aside {first_few(reasons, 4)}." if reasons else f"{read}."

    def __repr__(self) -> str:
        return f"SetDesign({self})"


class SetMemory(NamedTuple):
    """The serial correlation of some columns within sets.

    A short set shows its own poorly, so each is shrunk towards that of all the sets, as far as they agree (empirical
    Bayes, with DerSimonian and Laird's estimate of the variance between them).
    """

    columns: list[int]
    means: Floats
    variances: Floats  # between sets, beyond chance

    @classmethod
    def fit(cls, prepared: Prepared) -> "SetMemory":
        used = prepared.schema.used
        columns = used[:: -(-len(used) // _MOST_COLUMNS)]
        correlations, rows = _serial_correlations(prepared.samples[prepared.first_fitted :], columns)
        total = rows.sum(axis=0).clip(min=1)
        means = (rows * correlations).sum(axis=0) / total

        freedom = (np.count_nonzero(rows, axis=0) - 1).clip(min=1)
        expected = _row_variance(means) * freedom
        excess = (rows * (correlations - means) ** 2).sum(axis=0) - expected
        sets_differ = excess > _CLEARLY * expected * np.sqrt(2 / freedom)
        has_memory = means > _CLEARLY / np.sqrt(total)
        return cls(columns, np.where(has_memory, means, 0.0), np.where(has_memory & sets_differ, excess / total, 0.0))

    def effective_rows(self, samples: Sequence[Sample]) -> Floats:
        """The rows over their correlation time, which is that of an AR(1) series, averaged over the columns."""
        sizes = np.array([len(sample) for sample in samples], float)
        if not self.means.any():
            return sizes
        own, rows = _serial_correlations(samples, self.columns)
        trust = rows * self.variances / (rows * self.variances + _row_variance(self.means))
        correlations = (self.means + trust * (own - self.means)).clip(0, _HIGHEST_CORRELATION)
        times = ((1 + correlations) / (1 - correlations)).mean(axis=1)
        return sizes / np.where(times > WEAKEST_EXCESS, times, 1.0)


def _row_variance(correlations: Floats) -> Floats:
    """The variance of a serial correlation, times the rows (Bartlett, 1946). Short series have more than he gives."""
    return 1 - correlations.clip(0, _HIGHEST_CORRELATION) ** 2 / 2


def _serial_correlations(samples: Sequence[Sample], columns: Sequence[int]) -> tuple[Floats, Floats]:
    """Sets by columns: each one's, and the rows that it rests on, which are none where it cannot be told."""
    batches = [samples[top : top + _SETS_AT_ONCE] for top in range(0, len(samples), _SETS_AT_ONCE)]
    correlations, rows = np.concatenate([_of_batch(batch, columns) for batch in batches], axis=2)
    return correlations.T, rows.T


def _of_batch(samples: Sequence[Sample], columns: Sequence[int]) -> tuple[Floats, Floats]:
    """By von Neumann's (1941) ratio of the squared steps to the variance, as columns by sets."""
    pieces = [sample.matrix(slice(_MOST_ROWS), columns) for sample in samples]
    sizes = np.array([len(piece) for piece in pieces])
    starts = offsets(sizes)[:-1]
    values = _in_unit_range(np.concatenate(pieces).T)
    steps = np.diff(values, axis=1, prepend=0.0)
    steps[:, starts] = 0.0

    squared_steps = np.add.reduceat(steps**2, starts, axis=1)
    squares = np.add.reduceat(centred_within(values, starts) ** 2, starts, axis=1)
    # Rows that were only sorted by a column never turn back in it.
    turns = np.logical_or.reduceat(steps > 0, starts, axis=1) & np.logical_or.reduceat(steps < 0, starts, axis=1)
    is_told = turns & (squares > 0) & (sizes > _TOO_FEW_ROWS)
    seen = 1 - squared_steps / (2 * np.where(is_told, squares, 1.0))
    # Taking out a set's own mean hides about this share of its correlation.
    hidden = np.minimum(_TOO_FEW_ROWS / sizes, 0.5)
    return np.where(is_told, seen / (1 - hidden), 0.0), np.where(is_told, sizes - _TOO_FEW_ROWS, 0.0)


def _in_unit_range(values: Floats) -> Floats:
    """So that squares cannot overflow. A gap takes the column's mean."""
    is_present = np.isfinite(values)
    values = np.where(is_present, values, 0.0)
    values /= np.abs(values).max(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    means = values.sum(axis=1, keepdims=True) / is_present.sum(axis=1, keepdims=True).clip(min=1)
    return np.where(is_present, values, means)
