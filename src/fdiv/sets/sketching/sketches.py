"""Reduces each set to a sketch of fixed length, in one pass over its rows: counts on shared centres, and moments."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._core.checks import generator, salted
from fdiv._runtime.threads import checkpoint, run, single_threaded_blas, single_threaded_openmp
from fdiv.methods.for_sets.codebook import Centres
from fdiv.neighbors import Hardware
from fdiv.sets.sketching import moments
from fdiv.sets.sketching.moments import Moments, Pooled
from fdiv.tables.design.of_sets import SetMemory
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.points.point_map import PointMap, stacked
from fdiv.tables.points.scaling import within_set_whitening
from fdiv.tables.values.table import Table

# The coarse, middling and fine codebook. Coarse counts are the less noisy, and fine ones show more detail.
CODEBOOK_SIZES = (16, 64, 256)
# The rows that the units and centres are fitted on, some 50 for each fine centre, and the fewest drawn from any set.
_POOL_ROWS = 12_000
_LEAST_POOL_ROWS_A_SET = 4
# The rows in hand at one time, whose weights stay in cache.
_BLOCK_ROWS = 1024
_BLOCKS_A_JOB = 32
# About this many rows are enough to show whether a column varies only by rounding.
_INSPECTED_ROWS = 100_000

# Pieces of sets that are counted together: each set's position, and which of its rows.
_Block = list[tuple[int, slice]]


@dataclass(frozen=True)
class Sketches:
    counts: list[Floats]  # for each codebook, sets by centres, with rows that sum to 1
    moments: Moments
    effective_rows: Floats

    def __len__(self) -> int:
        return len(self.effective_rows)

    def at(self, sets: Integers | slice) -> "Sketches":
        return Sketches([each[sets] for each in self.counts], self.moments.at(sets), self.effective_rows[sets])

    @property
    def counts_by_basis(self) -> list[list[Floats]]:
        """The coarse, middling and fine counts in standard units, and then any that are whitened."""
        step = len(CODEBOOK_SIZES)
        return [self.counts[first : first + step] for first in range(0, len(self.counts), step)]

    @property
    def shares(self) -> Floats:
        """Each set as one distribution over the centres of all the codebooks."""
        return np.hstack(self.counts) / len(self.counts)


@dataclass(frozen=True)
class Sketcher:
    point_map: PointMap
    codebooks: list[Centres]  # in standard units, then whitened within sets, if there is a scale
    directions: Floats  # along which covariances are taken
    memory: SetMemory

    @classmethod
    def fit(cls, prepared: Prepared, scale: str | None, seed: int, threads: int, counts: bool) -> "Sketcher":
        """Without `counts`, the sketches hold only moments."""
        rng = salted(generator(seed))
        typed, drawn_sizes = pooled_rows(prepared, rng)
        point_map = PointMap.fit(prepared, typed, scale)
        memory = SetMemory.fit(prepared)
        with single_threaded_blas():
            pool = point_map(typed)
            directions = moments.principal_directions(pool)
            if not counts:
                return cls(point_map, [], directions, memory)
            bases: list[Floats] = [np.ones(pool.shape[1])]
            if scale and len(drawn_sizes) > 2 and pool.shape[1] > 1:
                bases.append(within_set_whitening(pool.astype(float), drawn_sizes, threads))
            codebooks = _fit_codebooks(_in_fixed_order(pool), bases, seed, threads)
            return cls(point_map, codebooks, directions, memory)

    def __call__(self, samples: Sequence[Sample], hardware: Hardware, pooled: Pooled | None = None) -> Sketches:
        sizes = np.array([len(sample) for sample in samples])
        blocks = list(_blocks(sizes))

        def totals_of_job(first: int) -> list[Floats]:
            return [self._totals(samples, block) for block in blocks[first : first + _BLOCKS_A_JOB]]

        # A row of totals holds each codebook's counts, and then the moments' statistics.
        ends = offsets(np.array([len(each.slopes) for each in self.codebooks]))
        width, rank = self.directions.shape
        totals = np.zeros((len(samples), ends[-1] + 2 * width + rank**2))
        with single_threaded_blas():
            jobs = hardware.spread(totals_of_job, range(0, len(blocks), _BLOCKS_A_JOB), "Counting rows")
            for block, block_totals in zip(blocks, chain.from_iterable(jobs), strict=True):
                totals[[index for index, _ in block]] += block_totals
            *counts, statistics = np.split(totals, ends[1:].tolist(), axis=1)
            counts = [each / each.sum(axis=1, keepdims=True) for each in counts]
            of_moments = Moments.of(statistics, sizes, self.directions, pooled)
        return Sketches(counts, of_moments, self.memory.effective_rows(samples))

    def _totals(self, samples: Sequence[Sample], block: _Block) -> Floats:
        checkpoint()
        points = self.point_map(stacked(self.point_map.schema, [(samples[index], rows) for index, rows in block]))
        lengths = [rows.stop - rows.start for _, rows in block]
        membership = np.repeat(np.eye(len(block), dtype=np.float32), lengths, axis=1)
        counts = []
        for codebook in self.codebooks:
            weights, total = codebook.weights(points)
            counts.append(membership / total @ weights.T)
        pieces = np.split(points, np.cumsum(lengths)[:-1])
        return np.hstack([*counts, [moments.sufficient_statistics(piece, self.directions) for piece in pieces]])


def prepare(tables: Sequence[Table], nan_policy: str, first_fitted: int = 0, as_sets: bool = True) -> Prepared:
    """Centres cannot tell values that differ by rounding unless a column has no others, which a few rows show."""
    stride = 1 + sum(map(len, tables)) // _INSPECTED_ROWS
    return Prepared.of(tables, nan_policy, first_fitted, stride, as_sets)


def pooled_rows(prepared: Prepared, rng: np.random.Generator) -> tuple[Floats, Integers]:
    """Typed rows of the fitted sets, stacked, and how many each gave. Each has an equal say, as far as its rows go."""
    samples = prepared.samples[prepared.first_fitted :]
    sizes = np.array([len(sample) for sample in samples])
    return draw_rows(prepared.schema, samples, max(_LEAST_POOL_ROWS_A_SET, fair_share(sizes, _POOL_ROWS)), rng)


def fair_share(sizes: Integers, total: int) -> int:
    """The most rows to take of any set, so that together they give about `total`."""
    ordered = np.sort(sizes)
    return int(((total - offsets(ordered)[:-1]) // np.arange(len(sizes), 0, -1)).max())


def draw_rows(
    schema: Schema, samples: Sequence[Sample], most: int, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """Up to `most` typed rows of each sample, stacked, and how many each gave."""
    pieces: list[tuple[Sample, Integers | slice]] = []
    for sample in samples:
        rows = slice(None) if len(sample) <= most else rng.choice(len(sample), most, replace=False)
        pieces.append((sample, rows))
    return stacked(schema, pieces), np.minimum([len(sample) for sample in samples], most)


def _in_fixed_order(points: Floats) -> Floats:
    """So that k-means does not depend on the order of the rows, nor, unless their lengths tie, of the columns."""
    lengths = np.square(points, dtype=float).sum(axis=1).astype(np.float32)
    tie_breakers = points.T[:8]
    return points[np.lexsort([*tie_breakers, lengths])]


def _fit_codebooks(pool: Floats, bases: list[Floats], seed: int, threads: int) -> list[Centres]:
    def fit(job: tuple[Floats, int]) -> Centres:
        basis, size = job
        with single_threaded_openmp():
            return Centres.fit(pool, basis, size, seed)

    # Rows that differ only by rounding share a centre. Filters are global, so threads must not each set their own.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return run(fit, list(product(bases, CODEBOOK_SIZES)), threads, "Placing centres")


def _blocks(sizes: Integers) -> Iterator[_Block]:
    """Small sets share a block, and large ones are cut. Where they are cut does not depend on the other sets."""
    block: _Block = []
    held = 0
    for index, size in enumerate(sizes.tolist()):
        for top in range(0, size, _BLOCK_ROWS):
            end = min(size, top + _BLOCK_ROWS)
            if held + end - top > _BLOCK_ROWS:
                yield block
                block = []
                held = 0
            block.append((index, slice(top, end)))
            held += end - top
    yield block
