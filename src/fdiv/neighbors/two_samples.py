"""Run lengths and k-th neighbour distances for two samples."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import kernel
from fdiv._runtime.threads import Result, stream
from fdiv.neighbors.hardware import Hardware
from fdiv.neighbors.searches import Search, choose
from fdiv.neighbors.ties import spread_run
from fdiv.neighbors.tiles.cloud import TIE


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


def run_lengths(x: Floats, y: Floats, caps: tuple[int, int], hardware: Hardware) -> tuple[Runs, Runs]:
    """The runs made of x's points, and those made of y's. Ties are averaged exactly.

    A run that has as many points as its sample's cap for certain counts as of that length.
    """
    search = choose(x, y, 1, True, hardware)

    def measure(side: int, rows: slice) -> list[Integers]:
        """For each sample, the points nearer than the one that ends each row's run, and those tied with it."""
        lists = [search.lists(side, rows, among) for among in (0, 1)]
        radii = np.maximum(lists[0][0][:, 0], lists[1][0][:, 0])
        result = []
        for among, (distances, complete_below) in enumerate(lists):
            counts = _listed_counts(distances, radii)
            long = np.flatnonzero(radii * (1 + TIE) >= complete_below)
            if long.size:
                found = search.count(side, rows.start + long, among, radii[long], caps[among] + 1)
                if among == side:  # less the point itself
                    found[:, 0] -= radii[long] > 0
                    found[:, 1] -= radii[long] == 0
                counts[long] = found
            result.append(counts)
        return result

    runs = [Runs(np.zeros(len(sample) + 1), np.zeros(len(sample) + 1)) for sample in (x, y)]
    for side, rows, counts in _in_jobs(measure, search, hardware):
        for among in (0, 1):
            histogram = runs[among].inside if among == side else runs[among].outside
            _tally(histogram, search.copies[side][rows], counts[among], counts[1 - among], caps[among])
    return runs[0], runs[1]


def kth_neighbors(x: Floats, y: Floats, k: int, hardware: Hardware) -> tuple[KthNeighbors, KthNeighbors]:
    """The k-th neighbours of x's points and of y's, in no particular order and in a common unit."""
    search = choose(x, y, k, False, hardware)

    def measure(side: int, rows: slice) -> list[np.ndarray]:
        own, other = (search.lists(side, rows, among)[0] for among in (side, 1 - side))
        copies = search.copies[side][rows]
        shared = (other == 0).sum(axis=1)
        # A list that holds only copies may have missed some.
        full = np.flatnonzero(shared == k)
        if full.size:
            shared[full] = search.count(side, rows.start + full, 1 - side, np.zeros(full.size), 1)[:, 1]
        return [np.repeat(column, copies) for column in (own[:, -1], other[:, -1], copies - 1, shared)]

    parts: tuple[list[list[np.ndarray]], ...] = ([], [])
    for side, _, columns in _in_jobs(measure, search, hardware):
        parts[side].append(columns)
    of_x, of_y = (KthNeighbors._make(map(np.concatenate, zip(*part, strict=True))) for part in parts)
    return of_x, of_y


def _in_jobs(
    work: Callable[[int, slice], Result], search: Search, hardware: Hardware
) -> Iterator[tuple[int, slice, Result]]:
    step = search.job_rows
    jobs = [(side, slice(top, top + step)) for side in (0, 1) for top in range(0, len(search.copies[side]), step)]
    threads = hardware.threads if len(jobs) > 2 else 1
    return stream(lambda job: (*job, work(*job)), [jobs], threads, "Measuring each row")


@kernel
def _listed_counts(distances: Floats, radii: Floats) -> Integers:
    counts = np.empty((len(radii), 2), np.int64)
    for row in range(len(radii)):
        nearer = 0
        within = 0
        for place in range(distances.shape[1]):
            nearer += distances[row, place] < radii[row] * (1 - TIE)
            within += distances[row, place] <= radii[row] * (1 + TIE)
        counts[row, 0] = nearer
        counts[row, 1] = within - nearer
    return counts


@kernel
def _tally(histogram: Floats, copies: Integers, counts: Integers, opposite: Integers, cap: int) -> None:
    for i in range(len(copies)):
        if counts[i, 0] >= cap:
            histogram[cap] += copies[i]
        else:
            spread_run(histogram, float(copies[i]), counts[i, 0], counts[i, 1], opposite[i, 1], opposite[i, 0])
