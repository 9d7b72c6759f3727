"""The statistics by which a column, or a relation's residual, is judged.

Each takes the feature's bins, its table of counts (samples by parts by bins, with missing last) and the design's
`Chance`, and yields its findings. To add one, write it here and list it in `STATISTICS`: the level is shared among all,
so each further one costs the others a little power. For a linear rank statistic, follow `mean_rank` with other scores.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.profiles.binning.bins import REPEATS, Bins
from fdiv.profiles.chance.finding import NOTHING, Chance, Finding, best_of

# Quartiles show a broad change with few degrees of freedom, and sixteenths a finer one.
_BANDS = (4, 16)


def every_value(bins: Bins, table: Floats, chance: Chance) -> Iterator[Finding]:
    """For categories, and for numbers that repeat."""
    if not bins.is_ordered or REPEATS * bins.size <= table.sum():
        yield chance.of_table(table)


def bands_of_ranks(bins: Bins, table: Floats, chance: Chance) -> Iterator[Finding]:
    for count in _BANDS:
        if bins.is_ordered and bins.size > count + 1:
            yield chance.of_table(table @ np.eye(count + 1)[bins.coarse(count)])


def mean_rank(bins: Bins, table: Floats, chance: Chance) -> Iterator[Finding]:
    """The surest sign of a small shift."""
    if bins.is_ordered and (pvalue := chance.mean_pvalue(table, bins.ranks_with_missing)) is not None:
        yield Finding.of_test(pvalue)


def one_value_or_threshold(bins: Bins, table: Floats, chance: Chance) -> Iterator[Finding]:
    """The surest sign of a fault in a few rows."""
    sets = [table]
    if bins.is_ordered:
        sets.append(np.cumsum(table[..., :-2], axis=2))
        # Without missing values, the rows above a threshold are only the opposite of those below it.
        if table[..., -1].any():
            sets.append(np.cumsum(table[..., -2:0:-1], axis=2))
    yield chance.of_best_split(np.concatenate(sets, axis=2), table.sum(axis=2))


STATISTICS: list[Callable[[Bins, Floats, Chance], Iterator[Finding]]] = [
    every_value,
    bands_of_ranks,
    mean_rank,
    one_value_or_threshold,
]


def judge(bins: Bins, table: Floats, chance: Chance) -> Finding:
    if np.count_nonzero(table.sum(axis=(0, 1))) < 2:
        return NOTHING
    findings = [
        finding._replace(statistic=statistic.__name__)
        for statistic in STATISTICS
        for finding in statistic(bins, table, chance)
    ]
    return best_of(findings)
