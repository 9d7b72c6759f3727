"""Whether a table's parts differ more than those of independent rows would. A table is parts by bins."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.profiles.binning.bins import Bins
from fdiv.tables.dependence import WEAKEST_EXCESS

# A variance is judged from at least so many parts.
FEWEST_PARTS = 6
# A bin with fewer rows says too little of how they clump.
_FEWEST_ROWS = 3


class Dispersion(NamedTuple):
    design_effect: float  # the largest that any score shows
    pvalue: float


def score_sums(bins: Bins, table: Floats) -> dict[str, Floats]:
    """Each part's sum of a column's level, spread and gaps. Over the rows, each has a mean of 0 and a variance of 1."""
    is_missing = (np.arange(bins.size) == bins.size - 1).astype(float)
    if bins.is_ordered:
        scores = {"level": bins.ranks_with_missing, "spread": np.abs(bins.ranks_with_missing - 0.5)}
    else:
        scores = {"level": np.random.default_rng(0).random(bins.size)}
    shares = table.sum(axis=0) / max(table.sum(), 1e-300)
    centred = {kind: each - shares @ each for kind, each in (scores | {"gaps": is_missing}).items()}
    variances = {kind: shares @ each**2 for kind, each in centred.items()}
    return {kind: table @ centred[kind] / np.sqrt(each) for kind, each in variances.items() if each > 1e-12}


def dispersion(bins: Bins, table: Floats, rows: Integers, spared: int = 0) -> Dispersion | None:
    """None if there are too few parts. `rows` is each one's number of them, and the `spared` oddest are left out."""
    has_rows = table.sum(axis=1) > 0
    table, rows = table[has_rows], rows[has_rows]
    if len(table) < FEWEST_PARTS + spared:
        return None
    if spared:
        usual = np.argsort(_pearson_terms(table).sum(axis=1))[:-spared]
        table, rows = table[usual], rows[usual]

    # A relation counts only a share of the rows.
    expected = rows * table.sum() / rows.sum()
    freedom = len(table) - 1
    found = [((sums**2 / expected).sum() / freedom, freedom) for sums in score_sums(bins, table).values()]
    # No score shows rare values that come together, but all the bins at once do.
    terms = _pearson_terms(table)[:, table.sum(axis=0) >= _FEWEST_ROWS]
    if cells := freedom * max(0, terms.shape[1] - 1):
        found.append((terms.sum() / cells, cells))
    pvalues = [float(chdtrc(own, ratio * own)) for ratio, own in found if ratio > WEAKEST_EXCESS]
    return Dispersion(max([1.0, *(ratio for ratio, _ in found)]), min([1.0, *(len(found) * each for each in pvalues)]))


def is_even(table: Floats, level: float) -> Booleans:
    """For each bin, whether its rows fall among the parts as chance would have it."""
    return chdtrc(len(table) - 1, _pearson_terms(table).sum(axis=0)) > level


def correlation(first: Floats, second: Floats) -> float:
    """0 if either is constant."""
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / max(np.sqrt((first @ first) * (second @ second)), 1e-300))


def _pearson_terms(table: Floats) -> Floats:
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return (table - expected) ** 2 / expected.clip(min=1e-300)
