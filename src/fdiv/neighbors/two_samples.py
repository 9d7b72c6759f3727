"""Run lengths and k-th neighbour distances for two samples."""

from typing import NamedTuple

import numpy as np

from fdiv._arrays import Floats, Integers, distinct_rows
from fdiv.neighbors.compiler import kernel
from fdiv.neighbors.search import Lists, count_within, nearest_in_both
from fdiv.neighbors.ties import spread_run
from fdiv.neighbors.tiles import TIE, Cloud, prepare

# Lists this long settle all but a few runs in a hundred where the samples overlap.
_LIST_LENGTH = 8


class Runs(NamedTuple):
    """The runs made of one sample's points, as histograms from length 0 to that sample's size."""

    inside: Floats  # how many of its own points have each own run
    outside: Floats  # how many of the other sample's points have each other run


class KthNeighbors(NamedTuple):
    """For each point of a sample: its copies in, and its k-th squared distance to, each sample."""

    own_distance: Floats
    other_distance: Floats
    own_copies: Integers
    other_copies: Integers


class _Pooled(NamedTuple):
    """The distinct rows of x, shuffled, then those of y."""

    cloud: Cloud
    copies: Integers
    split: int


def run_lengths(x: Floats, y: Floats, threads: int) -> tuple[Runs, Runs]:
    """The runs made of x's points, and those made of y's. Ties are averaged exactly."""
    cloud, copies, split = _pool(x, y)
    own, other = nearest_in_both(cloud, split, _LIST_LENGTH, threads)
    radii = np.maximum(np.where(copies > 1, 0.0, own.distances[:, 0]), other.distances[:, 0])
    own_counts, other_counts = _listed_counts(own, copies, radii), _listed_counts(other, copies, radii)
    own_counts[np.arange(len(radii)), (radii == 0).astype(int)] += copies - 1

    sides = (slice(0, split), slice(split, len(copies)))
    for mine, theirs in (sides, sides[::-1]):
        for lists, counts, among in ((own, own_counts, mine), (other, other_counts, theirs)):
            long = mine.start + np.flatnonzero(lists.distances[mine, -1] <= radii[mine] * (1 + TIE))
            counts[long] = count_within(cloud.take(long), radii[long], cloud.take(among), copies[among], threads)
            if among is mine:
                counts[long, (radii[long] == 0).astype(int)] -= 1  # the point itself

    of_x, of_y = (Runs(np.zeros(len(sample) + 1), np.zeros(len(sample) + 1)) for sample in (x, y))
    for side, inside, outside in (
        (sides[0], of_x.inside, of_y.outside),
        (sides[1], of_y.inside, of_x.outside),
    ):
        _tally(inside, copies[side], own_counts[side], other_counts[side])
        _tally(outside, copies[side], other_counts[side], own_counts[side])
    return of_x, of_y


def kth_neighbors(x: Floats, y: Floats, k: int, threads: int) -> tuple[KthNeighbors, KthNeighbors]:
    """The k-th neighbours of x's points and of y's, in no particular order and in a common unit."""
    cloud, copies, split = _pool(x, y)
    own, other = nearest_in_both(cloud, split, k, threads)
    shared = np.where(other.distances[:, 0] == 0, copies[other.indices[:, 0]], 0)
    columns: tuple[np.ndarray, ...] = (
        _kth(own, copies, k - (copies - 1)),
        _kth(other, copies, np.full(len(copies), k)),
        copies - 1,
        shared,
    )
    of_x, of_y = (
        KthNeighbors(*(np.repeat(column[side], copies[side]) for column in columns))
        for side in (slice(split), slice(split, None))
    )
    return of_x, of_y


def _pool(x: Floats, y: Floats) -> _Pooled:
    rng = np.random.default_rng(0)
    rows, copies = [], []
    for sample in (x, y):
        first, identity = distinct_rows(sample)
        order = rng.permutation(len(first))
        rows.append(sample[first[order]])
        copies.append(np.bincount(identity)[order])
    return _Pooled(prepare(np.concatenate(rows)), np.concatenate(copies), len(rows[0]))


def _listed_counts(lists: Lists, copies: Integers, radii: Floats) -> Integers:
    """The listed points nearer than each radius, and those tied with it."""
    weights = copies[lists.indices]
    before = (weights * (lists.distances < radii[:, None] * (1 - TIE))).sum(axis=1)
    within = (weights * (lists.distances <= radii[:, None] * (1 + TIE))).sum(axis=1)
    return np.column_stack([before, within - before])


def _kth(lists: Lists, copies: Integers, ranks: Integers) -> Floats:
    place = (np.cumsum(copies[lists.indices], axis=1) < ranks[:, None]).sum(axis=1)
    return np.where(ranks > 0, lists.distances[np.arange(len(ranks)), place], 0.0)


@kernel
def _tally(histogram: Floats, copies: Integers, counts: Integers, rivals: Integers) -> None:
    for i in range(len(copies)):
        spread_run(histogram, float(copies[i]), counts[i, 0], counts[i, 1], rivals[i, 1], rivals[i, 0])
