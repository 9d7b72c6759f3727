"""Strata: rows that agree in some of the given columns share a number, and so a level of their own."""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats, Integers

# Each stratum uses up one row's evidence. With so many rows for each, that costs under a tenth.
_ROWS_PER_STRATUM = 15


def by_frequency(values: Floats) -> Integers:
    """The commonest value becomes 0, the next 1, and so on. Missing is a value."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable"))[places]


def joined(first: Integers, second: Integers) -> Integers:
    """Rows share a number if they do in both."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def strata_of(levels: Sequence[Integers], is_code: Sequence[bool], rows: float) -> tuple[Integers, list[int]]:
    """The joint values of as many columns as so many rows can bear, and the places of the other columns.

    The code with most values comes first, however many it has, since no curve can stand for it.
    """
    strata = np.zeros(len(levels[0]), int)
    left_out = []
    for place in sorted(range(len(levels)), key=lambda i: -levels[i].max() if is_code[i] else levels[i].max()):
        finer = joined(strata, levels[place])
        if finer.max() <= max(rows / _ROWS_PER_STRATUM, strata.max()) or (is_code[place] and not strata.any()):
            strata = finer
        else:
            left_out.append(place)
    return strata, left_out
