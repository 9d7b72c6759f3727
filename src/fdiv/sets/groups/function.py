"""Tests whether labels go with the sets' laws, with a set as one observation."""

from functools import partial
from typing import Any

import numpy as np

from fdiv._core.arrays import Seed
from fdiv._core.checks import check_count, generator, salted
from fdiv._core.results import LEVEL
from fdiv._runtime.memory import check_matrix_fits
from fdiv._runtime.threads import single_threaded_blas
from fdiv.inference.resampling import Outcome, Statistic, resampling_test
from fdiv.io.opening import hold_tables
from fdiv.neighbors import Hardware
from fdiv.sets.groups import doubts
from fdiv.sets.groups.candidates import Candidates, CountedRows
from fdiv.sets.groups.contrasts import Contrasts
from fdiv.sets.groups.labels import Given, Labels
from fdiv.sets.groups.regions import RegionFinder, ShareScores
from fdiv.sets.groups.result import GroupTest, Region
from fdiv.sets.groups.thinning import with_matched_sizes
from fdiv.sets.groups.whole_sets import SumOfSquares, linear_views
from fdiv.sets.size_effect import variances_by_size
from fdiv.sets.sketching.sketches import prepare
from fdiv.sets.sketching.views import Sketched
from fdiv.tables.design.of_sets import SetDesign, SetMemory

# The prior weight of each statistic of whole sets, in standard deviations above that of the likeliest region.
_WHOLE_SETS = -0.2
# A p-value from random permutations may be this many times the exact one. Above the second it is not even a lead.
_SAMPLING_SLACK, _HIGHEST_LEAD = 1.5, 0.4


def group_test(
    sets: Any,
    labels: Any,
    *,
    given: Any = None,
    trend: bool | None = None,
    n_resamples: int = 999,
    scale: str | None = "auto",
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
) -> GroupTest:
    """Whether sets with different labels differ by more than sets with the same label do, and in which rows.

    Labels are permuted among whole sets, which must be independent of each other, apart from what is `given`. Their
    rows need not be. Size is not taken as a difference: sets are first thinned until every group has the same sizes.

    Args:
        sets, scale, nan_policy, n_jobs: As for `pairwise`.
        labels: One for each set, of two or more values. If `sets` is a mapping, this may be one with the same keys.
        given: What to allow for: each set's batch, pair or covariate, or a table of several with a row a set.
            Numbers are a covariate if most sets are alone in theirs. Anything else is a batch.
        trend: Whether to test for a trend in the labels. None does so for floats, and for numbers that seldom repeat.
        n_resamples: The permutations. The least p-value is 1 / (n_resamples + 1), or twice that for several groups.
        rng: A seed or a NumPy generator. Without one the result is the same on every call.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in [0] * 10 + [1] * 10]
        >>> fdiv.group_test(sets, ["control"] * 10 + ["treated"] * 10).pvalue < 0.01
        True

    References:
        Anderson (2001), A new method for non-parametric multivariate analysis of variance. Westfall and Young (1993),
        Resampling-based multiple testing.
    """
    check_count("n_resamples", n_resamples)
    tables = hold_tables(sets, "sets")
    check_matrix_fits(len(tables), len(tables), 11, "Test a random part of the sets.")
    of_sets = Labels.of(labels, sets, len(tables), trend)
    allowed_for = Given.of(given, sets, len(tables))
    random = salted(generator(rng))
    hardware = Hardware.of(n_jobs, None)
    whole = prepare(tables, nan_policy)
    design = SetDesign.of(whole, SetMemory.fit(whole).effective_rows(whole.samples))
    thinned = with_matched_sizes(whole, of_sets, allowed_for.strata, design.has_memory, random)
    sketched = Sketched.of(thinned, scale, int(random.integers(2**31)), hardware)
    effective_rows = sketched.fitted.effective_rows

    with single_threaded_blas():
        views = linear_views(sketched.fitted)
        contrasts = Contrasts(of_sets, allowed_for, variances_by_size(views[0], effective_rows))
        of_views = [Statistic(SumOfSquares(view, contrasts), _WHOLE_SETS, is_standard=True) for view in views]
        candidates = Candidates.of(thinned, sketched, random)
        scores = ShareScores(candidates, contrasts, effective_rows) if candidates.found else None
        of_regions = [Statistic(scores, scores.prior_weights, is_standard=True)] if scores else []
        # Among several groups, any labelling that keeps just one of them whole can equal the best region's score. So
        # the views, which need every group, are then tested apart.
        is_apart = scores and len(contrasts.observed) > 1
        families = [of_views, of_regions] if is_apart else [of_views + of_regions]
        outcome = _permutation_test(contrasts, families, n_resamples, random, hardware.threads)

        least_pvalue = min(1.0, len(families) * contrasts.least_pvalue)
        few_sets = doubts.few_sets_notices(least_pvalue, has_given=given is not None)
        level = min(_SAMPLING_SLACK * least_pvalue, _HIGHEST_LEAD) if few_sets else LEVEL
        regions: tuple[Region, ...] = ()
        if scores and outcome.pvalue <= level:
            finder = RegionFinder(candidates, whole.schema, CountedRows.of(whole, random), of_sets, allowed_for)
            regions = finder(contrasts, scores.of_each_contrast(contrasts.observed), outcome, level)

    of_batches = doubts.batch_notices(whole, contrasts) if outcome.pvalue <= level else []
    notices = (*thinned.notices, *sketched.notices, *few_sets, *of_batches, *doubts.label_notices(of_sets, trend))
    return GroupTest(
        outcome.statistic, outcome.pvalue, notices, regions, of_sets.is_trend, allowed_for.readings, design
    )


def _permutation_test(
    contrasts: Contrasts, families: list[list[Statistic]], n_resamples: int, rng: np.random.Generator, threads: int
) -> Outcome:
    """Each family of statistics gets an equal share of the level. The scores are those of the last."""
    test = partial(resampling_test, n_resamples=n_resamples, sharpness=np.inf, threads=threads)
    outcomes = [test(contrasts.observed, contrasts.relabelled, family, rng) for family in families]
    best = min(outcomes, key=lambda each: each.pvalue)
    last = outcomes[-1]
    # Random permutations may miss some of the ties that a few sets have.
    pvalues = np.maximum([best.pvalue, *last.adjusted_pvalues], contrasts.least_pvalue)
    pvalue, *adjusted_pvalues = (len(families) * pvalues).clip(max=1).tolist()
    return Outcome(best.statistic, pvalue, last.scores, adjusted_pvalues)
