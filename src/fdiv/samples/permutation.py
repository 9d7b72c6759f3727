"""A permutation test of whether two samples come from one distribution.

Every feature and neighbour list is worked out blind to the labels, once. A statistic is then a quadratic form
in the labels, so permuting them needs no refitting, and the p-value is exact. Permuting cross-fitted scores
would not be, since each depends on the other rows' labels.
"""

import numpy as np
from scipy.special import logsumexp

from fdiv._core.arrays import Floats, standardised
from fdiv._runtime.threads import run
from fdiv.ratio.features import Features
from fdiv.ratio.views import Views
from fdiv.samples.relabelling import Labels, Scheme
from fdiv.samples.statistics import of_bins, of_moments, of_shapes
from fdiv.tables.pair import Pair

RESAMPLES = 999
_MOST_ROWS, _MOST_CELLS = 10_000, 4_000_000
_BATCH = 128


def permutation_test(features: Features, n_resamples: int, rng: np.random.Generator) -> tuple[float, float]:
    """The statistic and its p-value."""
    pair, threads = features.pair, features.threads
    # Shuffled, the rows' positions cannot tell their labels to whatever breaks a tie.
    order = rng.permutation(pair.subsample(rows_permuted(pair), rng))
    order = order[pair.design.is_inner(order)]
    views, labels = Views(pair.fields, pair.matrix(order), indicators=12), Labels(pair, order)
    statistics = [*of_moments(views, labels), *of_shapes(views, labels)]
    if not pair.design.is_weighted:
        # A thin bin may lack the one heavy row that would balance it, and no relabelling shows that chance.
        statistics += of_bins(features.binned, views.rows, labels)

    def of_batch(job: tuple[Scheme, int, int]) -> list[list[Floats]]:
        scheme, start, seed = job
        batch = scheme(min(_BATCH, n_resamples + 1 - start), np.random.default_rng(seed))
        if start == 0:
            batch[0] = labels.observed
        return [statistic.values(batch) for statistic in statistics]

    found = []
    for scheme in labels.schemes:
        jobs = [(scheme, start, int(rng.integers(2**63))) for start in range(0, n_resamples + 1, _BATCH)]
        # The observed labels are standardised along with the others, which keeps all exchangeable.
        by_statistic = zip(statistics, *run(of_batch, jobs, threads, "Permuting"), strict=True)
        scores = [standardised(np.hstack(batches).T) + each.head_start for each, *batches in by_statistic]
        combined = logsumexp(2 * np.hstack(scores), axis=1) / 2
        found.append((float(combined[0]), float(np.mean(combined >= combined[0] - 1e-7))))
    return max(found, key=lambda each: each[1])


def rows_permuted(pair: Pair) -> int:
    """At most so many of each sample."""
    return max(1000, min(_MOST_ROWS, _MOST_CELLS // len(pair.fields)))
