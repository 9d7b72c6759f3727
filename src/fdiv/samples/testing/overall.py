"""One p-value from all the evidence, by Bonferroni's rule with unequal shares of the level."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.results import TwoSampleTest
from fdiv.methods.base import PairMethod
from fdiv.ratio.functionals import held_out_pvalue
from fdiv.samples.fits import Fits
from fdiv.samples.testing.permutation import permutation_test, rows_permuted
from fdiv.tables.design.design import Design


class _Shares(NamedTuple):
    """Of the level. They add up to 1."""

    permutations: float
    counts: float
    scores: float = 0.0


# Counts are far surer of a fault in a few rows, and need little of the level to show it.
_USUAL = _Shares(0.98, 0.02)
# With weights, the permutations leave out the statistics on bins.
_WEIGHTED = _Shares(0.8, 0.2)
# Rows that are too many to permute count through their bins and their held-out scores.
_MANY_ROWS = _Shares(0.5, 0.25, 0.25)


def overall_test(
    fits: Fits,
    classifier: PairMethod | None,
    n_resamples: int,
    of_all_rows: float | None = None,
    log_density: Floats | None = None,
) -> TwoSampleTest:
    """If the rows are a sample, `of_all_rows` is the p-value of all the rows' counts, which stand for the sample's.

    If one side was drawn from a model, `log_density` is that model's, at the rows of both.
    """
    pair = fits.pair
    shares = _WEIGHTED if pair.design.is_weighted else _USUAL
    if max(pair.sizes) > rows_permuted(pair) or of_all_rows is not None:
        shares = _MANY_ROWS
    step = 1 / (n_resamples + 1)
    of_counts = (fits.changes.pvalue if of_all_rows is None else of_all_rows) / shares.counts
    if of_counts <= step:
        # The p-value can be no smaller, whatever the permutations would give.
        return from_pvalue(of_counts, n_resamples, pair.notices, pair.design)

    rng = fits.rng()
    statistic, of_permutations, *_ = permutation_test(fits.binned, n_resamples, rng, log_density)
    # A p-value comes in steps, of which a share of the level would lose a whole one. Placed at random within its step
    # it is uniform, and rounding up at the end keeps the level.
    pvalue = min(of_counts, (of_permutations - step * rng.random()) / shares.permutations)
    if pvalue > step and shares.scores and classifier and pair.design.is_plain:
        pvalue = min(pvalue, held_out_pvalue(fits.of(classifier).scores) / shares.scores)
    return TwoSampleTest(statistic, on_grid(pvalue, n_resamples), tuple(pair.notices), str(pair.design))


def from_pvalue(pvalue: float, n_resamples: int, notices: Sequence[Notice], design: Design) -> TwoSampleTest:
    """For a test that draws nothing. Its statistic is the p-value's normal score."""
    statistic = abs(float(ndtri(np.clip(pvalue, 1e-300, 0.5))))
    return TwoSampleTest(statistic, on_grid(pvalue, n_resamples), tuple(notices), str(design))


def on_grid(pvalue: float, n_resamples: int) -> float:
    """Rounded up to one that so many resamples can give."""
    step = 1 / (n_resamples + 1)
    return min(max(1, math.ceil(pvalue / step)), n_resamples + 1) / (n_resamples + 1)
