"""Gives every group the same sizes of set, so that a set's length cannot pass for a difference in its law."""

from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Integers, mid_ranks
from fdiv._core.notices import Notice
from fdiv.sets.groups.labels import Labels
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample

# A trend's sets are matched in bands of about so many, and at most so many bands.
_SETS_A_BAND, _MOST_BANDS = 6, 4
# Keeping under this share of the rows earns a notice, since the sets' noise has then about doubled.
_LEAST_SHARE_KEPT = 0.25


def with_matched_sizes(
    prepared: Prepared, labels: Labels, strata: Integers, has_memory: bool, rng: np.random.Generator
) -> Prepared:
    """Within each stratum, since labels are exchanged only there."""
    sizes = np.array([len(sample) for sample in prepared.samples])
    groups = _bands(labels.codes) if labels.is_trend else labels.codes
    matched = sizes.copy()
    for stratum in np.unique(strata):
        inside = strata == stratum
        matched[inside] = _matched_sizes(sizes[inside], groups[inside], rng)
    samples = [_thinned(*each, has_memory, rng) for each in zip(prepared.samples, matched.tolist(), strict=True)]
    return replace(prepared, samples=samples, notices=prepared.notices + _notices(matched.sum() / sizes.sum()))


def _bands(codes: Integers) -> Integers:
    count = np.clip(len(codes) // _SETS_A_BAND, 2, _MOST_BANDS)
    return (mid_ranks(np.bincount(codes))[codes] * count).astype(int)


def _matched_sizes(sizes: Integers, groups: Integers, rng: np.random.Generator) -> Integers:
    """Each set gets the least size that any group has at the same quantile."""
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    quantiles = np.empty(len(sizes))
    for own in members:
        tie_breakers = rng.random(len(own))
        by_size = own[np.lexsort([tie_breakers, sizes[own]])]
        quantiles[by_size] = (np.arange(len(own)) + 0.5) / len(own)
    return np.min([np.sort(sizes[own])[(quantiles * len(own)).astype(int)] for own in members], axis=0)


def _thinned(sample: Sample, size: int, has_memory: bool, rng: np.random.Generator) -> Sample:
    """Rows from all along a series would be worth more than a short series is, so one stretch of it is kept.

    That may run from the end round to the start. Every row then has the same chance, which keeps a set's shares
    unbiased even if its rows follow a fixed course.
    """
    if size == len(sample):
        return sample
    places = np.roll(np.arange(len(sample)), rng.integers(len(sample))) if has_memory else rng.permutation(len(sample))
    return sample.only(places < size)


def _notices(share_kept: float) -> list[Notice]:
    if share_kept >= _LEAST_SHARE_KEPT:
        return []
    sentence = f"The groups' sets differ so much in size that only {share_kept:.1%} of the rows were tested."
    return [Notice("sizes-matched", f"{sentence} To use more, leave out the smallest sets.")]
