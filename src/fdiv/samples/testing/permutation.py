"""A permutation test of whether two samples come from one distribution.

Every feature and neighbour list is worked out blind to the labels, once. A statistic is then a quadratic form
in the labels, so permuting them needs no refitting, and the p-value is exact. Permuting cross-fitted scores
would not be, since each depends on the other rows' labels.
"""

import numpy as np

from fdiv._core.arrays import Floats, affordable_rows
from fdiv._runtime.threads import both
from fdiv.inference.resampling import RESAMPLES, Outcome, resampling_test
from fdiv.ratio.features.space import FeatureSpace
from fdiv.ratio.training import BinnedPair
from fdiv.samples.testing.of_bins import of_bins
from fdiv.samples.testing.of_model import of_model
from fdiv.samples.testing.of_moments import of_moments
from fdiv.samples.testing.of_shapes import are_mostly_tied, of_shapes
from fdiv.tables.design.relabelling import Labelling
from fdiv.tables.pair import Pair

# At most so many rows and cells of each sample are permuted, which takes seconds, and no fewer rows than the last.
_MOST_ROWS, _MOST_CELLS, _ENOUGH_ROWS = 10_000, 4_000_000, 1000
# A text column gets indicators for so many of its commonest values. The statistics on bins tell them all apart.
_INDICATORS = 12
# Products in float32 take half the time, but their rounding would break ties between labellings. With so many
# independent rows a side, most of them distinct, there are no such ties.
_ROWS_WITHOUT_TIES = 200


def permutation_test(
    binned: BinnedPair, n_resamples: int, rng: np.random.Generator, log_density: Floats | None = None
) -> Outcome:
    """If the design allows two ways to relabel, the larger p-value stands. `log_density` is a model's, at each row."""
    pair = binned.pair
    # Shuffled, the rows' positions cannot tell their labels to whatever breaks a tie.
    rows = rng.permutation(pair.typed.sample(rows_permuted(pair), rng))
    rows = rows[pair.design.is_inner(rows)]
    space = FeatureSpace(pair.fields, pair.typed.take(rows), _INDICATORS)
    may_tie = not pair.design.is_plain or min(pair.sizes) < _ROWS_WITHOUT_TIES or are_mostly_tied(space[space.plain])
    labelling = Labelling(pair.design, rows, np.float64 if may_tie else np.float32)
    moments, shapes = both(
        lambda: [*of_moments(space, labelling)], lambda: [*of_shapes(space, labelling)], binned.threads
    )
    statistics = moments + shapes
    if log_density is not None:
        statistics += of_model(space, log_density[rows], labelling, is_series=pair.design.timeline is not None)
    if not pair.design.is_weighted:
        # A thin bin may lack the one heavy row that would balance it, and no relabelling shows that chance.
        statistics += of_bins(binned.binning.features, space.rows, labelling)
    # Whoever asks for more resamples wants a finer p-value, large or small.
    may_stop = n_resamples <= RESAMPLES
    outcomes = [
        resampling_test(
            labelling.observed,
            each,
            statistics,
            rng,
            n_resamples=n_resamples,
            may_stop_early=may_stop,
            threads=binned.threads,
        )
        for each in labelling.relabellings
    ]
    return max(outcomes, key=lambda outcome: outcome.pvalue)


def rows_permuted(pair: Pair) -> int:
    """At most so many of each sample."""
    return affordable_rows(len(pair.fields), most=_MOST_ROWS, cells=_MOST_CELLS, fewest=_ENOUGH_ROWS)
