"""The two ways to search a pair of samples, by trees and by tiles, and the choice between them."""

from abc import ABC, abstractmethod

import numpy as np

from fdiv._core.arrays import Floats, Integers, distinct_rows
from fdiv._runtime.lanes import LANES
from fdiv._runtime.threads import run
from fdiv.neighbors.hardware import Hardware
from fdiv.neighbors.tiles import search
from fdiv.neighbors.tiles.cloud import TIE, Frame, prepare
from fdiv.neighbors.trees import tree, tree_counts, tree_search

# Trees are tried from this many pairs of rows, which repay compiling them, and up to this many columns.
TREE_PAIRS = 2**24
TREE_COLUMNS = 32
# Lists this long settle all but a few runs in a hundred where the samples overlap.
_TILE_LIST = 8
# Packets of queries that are tried in each tree, to foresee its time.
_PROBES = 12
# What keeping its lists costs a query in tiles.
_LIST_NANOSECONDS = 7000
# Tiles are taken to be this many times as fast on an accelerator.
_ACCELERATION = 10

# The position of one copy of each distinct row, and how many copies it has.
_Distinct = tuple[Integers, Integers]


class Search(ABC):
    """Each sample is held as its distinct rows, in an order of the search's choosing. Distances are squared."""

    copies: list[Integers]  # of each sample's distinct rows
    job_rows: int

    @abstractmethod
    def lists(self, side: int, rows: slice, among: int) -> tuple[Floats, Floats]:
        """These rows' nearest distances in a sample, a copy at a time, and how far each list holds every row.

        A row leaves itself out, but not its copies. The list is right at least as far as the search's rank.
        """

    @abstractmethod
    def count(self, side: int, rows: Integers, among: int, radii: Floats, cap: int) -> Integers:
        """A sample's rows nearer than each radius, and those tied with it. A count may stop at `cap`."""


def choose(x: Floats, y: Floats, rank: int, for_runs: bool, hardware: Hardware) -> Search:
    """Whichever is faster. Both give the same results."""
    distinct = run(_distinct, (x, y), hardware.threads, "Finding repeated rows")
    n, m = (len(copies) for _, copies in distinct)
    if n * m >= TREE_PAIRS and x.shape[1] <= TREE_COLUMNS:
        trees = Trees((x, y), distinct, rank, for_runs, hardware.threads)
        if trees.beat_tiles(hardware):
            return trees
        del trees
    return Tiles((x, y), distinct, _TILE_LIST if for_runs else rank, hardware)


def _distinct(points: Floats) -> _Distinct:
    first, identity = distinct_rows(points)
    return first, np.bincount(identity)


class Trees(Search):
    def __init__(
        self, samples: tuple[Floats, Floats], distinct: list[_Distinct], rank: int, for_runs: bool, threads: int
    ) -> None:
        unit = Frame.of(*samples).unit

        def build(side: int) -> tree.Tree:
            (first, copies) = distinct[side]
            points = samples[side]
            rows = points if len(first) == len(points) else points[first]
            return tree.build(np.multiply(rows, unit, order="C"), copies.copy())

        self.trees = run(build, (0, 1), threads, "Building trees")
        self.copies = [each.leaves.copies[: len(each.points)].astype(np.int64) for each in self.trees]
        self.rank = rank
        # One more place shows whether the nearest is tied.
        self.length = rank + 1 if for_runs else rank
        # A job is small enough that Ctrl-C is prompt, and that each thread gets several.
        packets = min(512, 2**13 // (rank * samples[0].shape[1]), len(self.copies[0]) // (8 * LANES * threads))
        self.job_rows = LANES * max(1, packets)

    def beat_tiles(self, hardware: Hardware) -> bool:
        """Try a few packets. What counts is the data's own dimension, which may be far under the columns'."""
        measured = 0.0
        width = self.trees[0].points.shape[1]
        for side, mine in enumerate(self.trees):
            for start in np.linspace(0, len(mine.points), _PROBES, endpoint=False).astype(int).tolist():
                work = sum(self._nearest(side, slice(start, start + LANES), among)[1] for among in (0, 1))
                measured += work * len(mine.points) / _PROBES
        # Nanoseconds for a unit of a tree's work, counting included, and for a pair in a tile, which serves both.
        in_tree = 0.18 + 0.055 * width
        in_tile = (0.18 + 0.008 * width) / (_ACCELERATION if hardware.is_accelerated else 1)
        count = sum(map(len, self.copies))
        return measured * in_tree < count * (count * in_tile + _LIST_NANOSECONDS)

    def lists(self, side: int, rows: slice, among: int) -> tuple[Floats, Floats]:
        distances, _ = self._nearest(side, rows, among)
        tied = distances[:, self.rank - 1] * (1 + 1.5 * TIE) + np.finfo(float).tiny
        return distances, np.minimum(distances[:, -1], tied)

    def count(self, side: int, rows: Integers, among: int, radii: Floats, cap: int) -> Integers:
        counts = np.empty((len(rows), 2), np.int64)
        tree_counts.count_within(self.trees[side].points.take(rows, axis=0), radii, self.trees[among], cap, counts)
        return counts

    def _nearest(self, side: int, rows: slice, among: int) -> tuple[Floats, int]:
        queries = self.trees[side].points[rows]
        distances = np.empty((len(queries), self.length))
        own_start = rows.start if side == among else -1
        return distances, tree_search.nearest(queries, own_start, self.trees[among], self.rank, distances)


class Tiles(Search):
    def __init__(
        self, samples: tuple[Floats, Floats], distinct: list[_Distinct], length: int, hardware: Hardware
    ) -> None:
        rng = np.random.default_rng(0)
        split = len(distinct[0][0])
        points = np.empty((split + len(distinct[1][0]), samples[0].shape[1]))
        self.sides = (slice(0, split), slice(split, len(points)))
        self.copies = []
        for sample, (first, copies), side in zip(samples, distinct, self.sides, strict=True):
            # In sorted rows, every candidate would beat the last.
            order = rng.permutation(len(first))
            sample.take(first[order], axis=0, out=points[side], mode="clip")
            self.copies.append(copies[order])
        cloud = prepare(points)
        self.length = length
        self.engine = hardware.engine
        self.job_rows = max(256, min(4096, 2**22 // length, len(points) // (8 * hardware.threads)))
        if hardware.device is None:
            self.found = search.nearest_in_both(cloud, split, length, hardware.threads)
        self.on_device = hardware.device is not None
        cloud = hardware.place(cloud)
        self.clouds = [cloud.take(side) for side in self.sides]

    def lists(self, side: int, rows: slice, among: int) -> tuple[Floats, Floats]:
        if self.on_device:
            # Among its own sample, a row finds itself first.
            length = self.length + 1 if side == among else self.length
            distances, indices = self.engine.nearest(self.clouds[side].take(rows), self.clouds[among], length)
            weights = self.copies[among][indices]
            if side == among:
                weights[:, 0] -= 1
        else:
            in_own, in_other = self.found
            found = (in_own if side == among else in_other).take(self.sides[side]).take(rows)
            distances = found.distances
            weights = self.copies[among][(found.indices - self.sides[among].start).clip(min=0)]
            if side == among:
                distances = np.column_stack([np.zeros(len(distances)), distances])
                weights = np.column_stack([self.copies[side][rows] - 1, weights])
        times = np.diff(weights.cumsum(axis=1).clip(max=self.length), prepend=0)
        distances = np.repeat(distances.ravel(), times.ravel()).reshape(-1, self.length)
        return distances, distances[:, -1]

    def count(self, side: int, rows: Integers, among: int, radii: Floats, cap: int) -> Integers:
        return self.engine.count_within(
            self.clouds[side].take(rows), radii, self.clouds[among], self.copies[among], cap
        )
