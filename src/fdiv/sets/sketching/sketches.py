"""Reduces each set to a sketch of fixed length, in one pass over its rows: counts on shared centres, and moments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.threads import checkpoint, run, single_threaded_blas, single_threaded_openmp
from fdiv.methods.for_sets.codebook import Centres
from fdiv.neighbors import Hardware
from fdiv.sets.sketching import moments
from fdiv.sets.sketching.moments import Moments
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.points.scaling import whitener
from fdiv.tables.points.standardiser import Standardiser, stacked
from fdiv.tables.values.table import Table

_CENTRES = (16, 64, 256)
# The rows that the units and centres are fitted on, and those in hand at one time, whose weights stay in cache.
_POOL_ROWS, _BLOCK_ROWS, _BLOCKS_A_JOB = 12_000, 1024, 32
# The sizes at which the counts' noise is measured.
_PROBED = 2 ** np.arange(11)


class Sketches(NamedTuple):
    counts: list[Floats]  # for each codebook, sets by centres, with rows that sum to 1
    moments: Moments

    @property
    def shares(self) -> Floats:
        """Each set as one distribution over the centres of all the codebooks."""
        return np.hstack(self.counts) / len(self.counts)


@dataclass(frozen=True)
class Sketcher:
    standardiser: Standardiser
    codebooks: list[Centres]  # in standard units, then whitened within sets, if there is a scale
    directions: Floats
    overlaps: Floats  # for each codebook, the log odds of the overlap between two samples of a set, at `_PROBED` rows

    @classmethod
    def fit(cls, prepared: Prepared, scale: str | None, seed: int, threads: int, counts: bool) -> "Sketcher":
        """Without `counts`, the sketches hold only moments."""
        samples, rng = prepared.samples[prepared.first_fitted :], np.random.default_rng(seed)
        sizes = np.array([len(sample) for sample in samples])

        def drawn(chosen: Sequence[Sample], most: int) -> tuple[Floats, Integers]:
            rows = [slice(None) if len(each) <= most else rng.choice(len(each), most, replace=False) for each in chosen]
            return stacked(prepared.schema, list(zip(chosen, rows, strict=True))), np.minimum([*map(len, chosen)], most)

        # Each set has an equal say, as far as its rows go.
        typed, taken = drawn(samples, max(4, _fair_share(sizes, _POOL_ROWS)))
        standardiser = Standardiser.fit(prepared, typed, scale)
        with single_threaded_blas():
            pool = standardiser(typed)
            directions = moments.principal_directions(pool)
            if not counts:
                return cls(standardiser, [], directions, np.empty(0))
            bases: list[Floats] = [np.ones(pool.shape[1])]
            if scale and len(samples) > 2 and pool.shape[1] > 1:
                bases.append(whitener(pool.astype(float), taken, threads))
            pool = _in_fixed_order(pool)

            def fitted(job: tuple[Floats, int]) -> Centres:
                with single_threaded_openmp():
                    return Centres.fit(pool, *job, seed)

            codebooks = run(fitted, list(product(bases, _CENTRES)), threads, "Placing centres")
            probes = np.argsort(sizes, kind="stable")[np.unique(np.linspace(0, len(sizes) - 1, 32).astype(int))]
            typed, taken = drawn([samples[i] for i in probes], 2 * _PROBED[-1])
            sets = [
                rng.permutation(_in_fixed_order(each)) for each in np.split(standardiser(typed), taken.cumsum()[:-1])
            ]
            overlaps = np.array(run(lambda each: _overlaps(each, sets), codebooks, threads, "Measuring noise"))
            return cls(standardiser, codebooks, directions, overlaps)

    def __call__(self, samples: Sequence[Sample], hardware: Hardware, pooled: Floats | None = None) -> Sketches:
        sizes = np.array([len(sample) for sample in samples])
        ends = offsets(np.array([len(each.slopes) for each in self.codebooks]))
        blocks = list(_blocks(sizes))

        def summed(first: int) -> list[Floats]:
            return [
                self._totals([(samples[i], rows) for i, rows in block])
                for block in blocks[first : first + _BLOCKS_A_JOB]
            ]

        totals = np.zeros((len(samples), ends[-1] + 2 * len(self.directions) + self.directions.shape[1] ** 2))
        with single_threaded_blas():
            jobs = hardware.spread(summed, range(0, len(blocks), _BLOCKS_A_JOB), "Counting rows")
            for block, found in zip(blocks, (each for job in jobs for each in job), strict=True):
                totals[[i for i, _ in block]] += found
            *counts, rest = np.split(totals, ends[1:].tolist(), axis=1)
            counts = [each / each.sum(axis=1, keepdims=True) for each in counts]
            return Sketches(counts, Moments.of(rest, sizes, self.directions, pooled))

    def reliability(self, sizes: Integers) -> Floats:
        """For each codebook, the Bhattacharyya overlap to expect between two samples of one set, at each size."""
        within = np.log(sizes.clip(max=_PROBED[-1]))
        log_odds = [np.interp(within, np.log(_PROBED), each) + np.log(sizes) - within for each in self.overlaps]
        return 1 / (1 + np.exp(-np.array(log_odds)))

    def _totals(self, pieces: list[tuple[Sample, slice]]) -> Floats:
        checkpoint()
        points = self.standardiser(stacked(self.standardiser.schema, pieces))
        lengths = [rows.stop - rows.start for _, rows in pieces]
        members = np.repeat(np.eye(len(pieces), dtype=np.float32), lengths, axis=1)
        counts = [members / total @ weights.T for weights, total in (each.weights(points) for each in self.codebooks)]
        sums = [moments.sums(part, self.directions) for part in np.split(points, np.cumsum(lengths)[:-1])]
        return np.hstack([*counts, sums])


def prepare(tables: Sequence[Table], nan_policy: str, first_fitted: int = 0) -> Prepared:
    """Centres cannot tell values that differ by rounding unless a column has no others, which a few rows show."""
    return Prepared.of(tables, nan_policy, first_fitted, stride=1 + sum(map(len, tables)) // 100_000)


def _fair_share(sizes: Integers, total: int) -> int:
    """The most rows to take of any set, so that together they give about `total`."""
    ordered = np.sort(sizes)
    return int(((total - offsets(ordered)[:-1]) // np.arange(len(sizes), 0, -1)).max())


def _in_fixed_order(points: Floats) -> Floats:
    """So that k-means does not depend on the order of the rows, nor, unless their lengths tie, of the columns."""
    return points[np.lexsort([*points.T[:8], np.square(points, dtype=float).sum(axis=1).astype(np.float32)])]


def _overlaps(codebook: Centres, sets: list[Floats]) -> Floats:
    found = np.full((len(sets), len(_PROBED)), np.nan)
    for own, points in zip(found, sets, strict=True):
        shares, reached = np.divide(*codebook.weights(points)), _PROBED[len(points) >= 2 * _PROBED]
        own[: len(reached)] = [np.sqrt(shares[:, :n].mean(1) * shares[:, -n:].mean(1)).sum() for n in reached]
    means = np.nanmean(found[:, ~np.isnan(found).all(axis=0)], axis=0).clip(1e-3, 1 - 1e-6)
    log_odds = np.maximum.accumulate(np.log(means / (1 - means)))
    # Further on, the odds double with the rows (Spearman and Brown).
    return np.r_[log_odds, log_odds[-1] + np.log(2) * np.arange(1, 1 + len(_PROBED) - len(means))]


def _blocks(sizes: Integers) -> Iterator[list[tuple[int, slice]]]:
    """Small sets share a block, and large ones are cut. Where they are cut does not depend on the other sets."""
    block: list[tuple[int, slice]] = []
    held = 0
    for index, size in enumerate(sizes.tolist()):
        for top in range(0, size, _BLOCK_ROWS):
            end = min(size, top + _BLOCK_ROWS)
            if held + end - top > _BLOCK_ROWS:
                yield block
                block, held = [], 0
            block.append((index, slice(top, end)))
            held += end - top
    yield block
