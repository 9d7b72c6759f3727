"""Tests whether labelled groups of sets differ, with a set as one observation."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaln

from fdiv._core.arrays import Floats, Integers, Seed
from fdiv._core.checks import check_count, generator, salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import GroupTest
from fdiv._runtime.memory import check_matrix_fits
from fdiv.inference.resampling import Statistic, permutations_of, resampling_test
from fdiv.io.opening import hold_tables
from fdiv.neighbors import Hardware
from fdiv.sets.sketching.sketches import prepare
from fdiv.sets.sketching.views import Sketched
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.frames import as_table

# With fewer distinct labellings than this, the p-value cannot reach 0.05.
_FEWEST_LABELLINGS = 20
# Keeping under this share of the rows earns a notice, since the sets' noise has then about doubled.
_LEAST_SHARE_KEPT = 0.25
# A view's sums of squares are shares of its total, or of this if that is less, so that rounding is not magnified.
_LEAST_TOTAL = 1e-3


def group_test(
    sets: Any,
    labels: Any,
    *,
    n_resamples: int = 999,
    scale: str | None = "auto",
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
) -> GroupTest:
    """Whether sets with different labels differ by more than sets with the same label do.

    Labels are permuted among whole sets, which must be independent of each other. Size is not taken as a difference:
    sets are first thinned until every group has the same sizes.

    Args:
        sets, scale, nan_policy, n_jobs: As for `pairwise`.
        labels: One for each set, of two or more values. If `sets` is a mapping, this may be one with the same keys.
        n_resamples: The permutations. The least p-value is 1 / (n_resamples + 1).
        rng: A seed or a NumPy generator. Without one the result is the same on every call.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in [0] * 10 + [1] * 10]
        >>> fdiv.group_test(sets, ["control"] * 10 + ["treated"] * 10).pvalue < 0.01
        True

    References:
        Anderson (2001), A new method for non-parametric multivariate analysis of variance.
    """
    check_count("n_resamples", n_resamples)
    tables = hold_tables(sets, "sets")
    random = salted(generator(rng))
    if isinstance(sets, Mapping) and hasattr(labels, "keys") and all(key in labels for key in sets):
        labels = [labels[key] for key in sets]
    groups = _groups(labels, len(tables))
    check_matrix_fits(len(tables), len(tables), 9, "Test a random part of the sets.")

    prepared = prepare(tables, nan_policy)
    sizes = np.array([len(sample) for sample in prepared.samples])
    matched = _matched_sizes(sizes, groups, random)
    thinned = [_thinned(sample, size, random) for sample, size in zip(prepared.samples, matched, strict=True)]
    hardware = Hardware.of(n_jobs, None)
    sketched = Sketched.of(replace(prepared, samples=thinned), scale, int(random.integers(2**31)), hardware)

    statistics = [Statistic(partial(_tightness, view)) for view in sketched.views(sketched.fitted).values()]
    statistic, pvalue = resampling_test(
        groups,
        permutations_of(groups),
        statistics,
        random,
        n_resamples=n_resamples,
        sharpness=np.inf,
        threads=hardware.threads,
    )
    notices = (*prepared.notices, *sketched.notices, *_few_sets_notices(groups), *_thinning_notices(sizes, matched))
    return GroupTest(statistic, pvalue, notices)


def _tightness(squared: Floats, labellings: Integers) -> list[Floats]:
    """Minus the share of the sum of squares that lies within groups. It orders labellings as PERMANOVA's F does."""
    within = np.zeros(len(labellings))
    for group, size in enumerate(np.bincount(labellings[0])):
        members = (labellings == group).astype(float)
        within += np.vecdot(members @ squared, members) / size
    total = squared.sum() / len(squared)
    return [-within / max(total, _LEAST_TOTAL)]


def _few_sets_notices(groups: Integers) -> list[Notice]:
    sizes = np.bincount(groups)
    log_arrangements = gammaln(len(groups) + 1) - gammaln(sizes + 1).sum()
    # Groups of one size can swap labels and leave the statistic as it is.
    log_swaps = gammaln(np.bincount(sizes) + 1).sum()
    least_pvalue = np.exp(log_swaps - log_arrangements)
    if least_pvalue <= 1 / _FEWEST_LABELLINGS + 1e-9:
        return []
    sentence = f"With so few sets, the p-value cannot fall below about {least_pvalue:.2g}. Use more sets."
    return [Notice("few-sets", sentence)]


def _thinning_notices(sizes: Integers, matched: Integers) -> list[Notice]:
    share = matched.sum() / sizes.sum()
    if share >= _LEAST_SHARE_KEPT:
        return []
    sentence = f"The groups' sets differ so much in size that only {share:.1%} of the rows were used."
    return [Notice("sizes-matched", f"{sentence} To use more, leave out the smallest sets.")]


def _groups(labels: Any, count: int) -> Integers:
    table = as_table(labels, "labels")
    if table.shape != (count, 1):
        raise InputError(f"labels needs one value for each of the {count:,} sets; got shape {table.shape}.")
    values = table.columns[0].as_text().values
    if np.isnan(values).any():
        raise InputError(f"labels has no value for set {np.isnan(values).argmax()}. Leave that set out, or label it.")
    groups = np.unique(values, return_inverse=True)[1]
    if not 0 < groups.max() < count - 1:
        raise InputError("labels needs two or more values, and some value must be shared by two or more sets.")
    return groups


def _matched_sizes(sizes: Integers, groups: Integers, rng: np.random.Generator) -> Integers:
    """Each set gets the least size that any group has at the same quantile."""
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    quantiles = np.empty(len(sizes))
    for own in members:
        tie_breakers = rng.random(len(own))
        by_size = own[np.lexsort([tie_breakers, sizes[own]])]
        quantiles[by_size] = (np.arange(len(own)) + 0.5) / len(own)
    return np.min([np.sort(sizes[own])[(quantiles * len(own)).astype(int)] for own in members], axis=0)


def _thinned(sample: Sample, size: int, rng: np.random.Generator) -> Sample:
    return sample if size == len(sample) else sample.only(rng.permutation(len(sample)) < size)
