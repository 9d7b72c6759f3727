"""Tests whether labelled groups of sets differ, with a set as one observation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from fdiv._core.arrays import Integers, Seed
from fdiv._core.checks import check_count, generator
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import GroupTest
from fdiv._runtime.memory import check_matrix_fits
from fdiv.neighbors import Hardware
from fdiv.sets.sketching.sketches import prepare
from fdiv.sets.sketching.views import Sketched
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.frames import as_table, as_tables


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
    tables, random = as_tables(sets, "sets"), generator(rng)
    if isinstance(sets, Mapping) and hasattr(labels, "keys") and all(key in labels for key in sets):
        labels = [labels[key] for key in sets]
    groups = _groups(labels, len(tables))
    check_matrix_fits(len(tables), len(tables), 9, "Test a random part of the sets.")
    prepared = prepare(tables, nan_policy)
    sizes = np.array([len(sample) for sample in prepared.samples])
    matched = _matched_sizes(sizes, groups, random)
    thinned = [_thinned(sample, size, random) for sample, size in zip(prepared.samples, matched, strict=True)]
    sketched = Sketched.of(
        replace(prepared, samples=thinned), scale, int(random.integers(2**31)), Hardware.of(n_jobs, None)
    )

    deals = np.vstack([groups, random.permuted(np.tile(groups, (n_resamples, 1)), axis=1)])
    counts, scores = np.bincount(groups), []
    for squared in sketched.views(sketched.fitted).values():
        members = ((deals == group).astype(float) for group in range(len(counts)))
        within = np.sum([np.vecdot(each @ squared, each) / n for each, n in zip(members, counts, strict=True)], axis=0)
        scores.append((within.mean() - within) / max(within.std(), 1e-9 * within.mean(), 1e-12))
    clearest = np.max(scores, axis=0)

    notices = prepared.notices + sketched.notices
    # Groups of one size can swap labels and leave the statistic as it is.
    log_deals = gammaln(len(groups) + 1) - gammaln(counts + 1).sum() - gammaln(np.bincount(counts) + 1).sum()
    if log_deals < np.log(20) - 1e-9:
        sentence = f"With so few sets, the p-value cannot fall below about {np.exp(-log_deals):.2g}. Use more sets."
        notices.append(Notice("few-sets", sentence))
    if matched.sum() < sizes.sum() / 4:
        sentence = f"The groups' sets differ so much in size that only {matched.sum() / sizes.sum():.1%} of the rows"
        notices.append(Notice("sizes-matched", f"{sentence} were used. To use more, leave out the smallest sets."))
    return GroupTest(float(clearest[0]), float(np.mean(clearest >= clearest[0] - 1e-6)), tuple(notices))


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
    levels = np.empty(len(sizes))
    for own in members:
        levels[own[np.lexsort([rng.random(len(own)), sizes[own]])]] = (np.arange(len(own)) + 0.5) / len(own)
    return np.min([np.sort(sizes[own])[(levels * len(own)).astype(int)] for own in members], axis=0)


def _thinned(sample: Sample, size: int, rng: np.random.Generator) -> Sample:
    return sample if size == len(sample) else sample.only(rng.permutation(len(sample)) < size)
