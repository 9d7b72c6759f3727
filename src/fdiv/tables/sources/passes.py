"""One pass over a large table: which jobs there are, and where they run."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, chain
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._runtime import cluster
from fdiv._runtime.threads import Result, checkpoint, reported, streamed
from fdiv.tables.sources.blocks import Block, in_batches

# A piece of more batches is read by one thread, which hands them to the others. Shorter ones are read side by side.
_MOST_BATCHES_A_JOB = 8
# Each thread takes about 70 MB for its batch and its reader, and memory must not grow with the machine.
MOST_THREADS = 4


class Piece(Protocol):
    """Consecutive rows that can be read without the others, such as a row group."""

    @property
    def rows(self) -> int: ...

    def read(self, names: Sequence[str], batch_rows: int, in_threads: bool) -> Iterator[Block]:
        """In blocks of any length, but best of `batch_rows`."""


class Job(NamedTuple):
    start: int  # the position of its first row
    pieces: Sequence[Piece]

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)


@dataclass(frozen=True, eq=False)
class Pass(Generic[Result]):
    """What is done with each batch. It is all that a worker needs, besides its job."""

    visit: Callable[[Block], Result]  # gets a batch, which knows its positions
    names: Sequence[str]
    batch_rows: int
    wanted: Integers | None = None  # the positions of the only rows to visit, in order

    def wants(self, start: int, rows: int) -> bool:
        if self.wanted is None:
            return rows > 0
        first, last = self.wanted.searchsorted([start, start + rows])
        return bool(first < last)

    def batches(self, job: Job, in_threads: bool = False) -> Iterator[tuple[Block, int]]:
        blocks = chain.from_iterable(piece.read(self.names, self.batch_rows, in_threads) for piece in job.pieces)
        start = job.start
        for batch in in_batches(blocks, self.batch_rows):
            checkpoint()
            if self.wants(start, batch.rows):
                yield batch, start
            start += batch.rows

    def results(self, job: Job) -> list[Result]:
        return list(self._visited(job))

    def total(self, job: Job) -> Result:
        return reduce(operator.add, self._visited(job))

    def _visited(self, job: Job) -> Iterator[Result]:
        for batch, start in self.batches(job):
            batch = replace(batch, positions=np.arange(start, start + batch.rows))
            if self.wanted is not None:
                first, last = self.wanted.searchsorted([start, start + batch.rows])
                batch = batch.take(self.wanted[first:last] - start)
            yield self.visit(batch)


class Store(Protocol):
    """Where a large table's cells lie."""

    @property
    def rows(self) -> int: ...

    def each(self, one_pass: Pass[Result], threads: int, stage: str) -> Iterator[Result]: ...

    def add_up(self, one_pass: Pass[Result], threads: int, stage: str) -> Result: ...


@dataclass(frozen=True, eq=False)
class Pieces:
    """A store that this process reads, or a cluster's workers if there is one and they can."""

    pieces: Sequence[Piece]
    are_files: bool = False  # and so can be read by another process

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def each(self, one_pass: Pass[Result], threads: int, stage: str) -> Iterator[Result]:
        jobs = self._jobs(one_pass)
        if self.are_files and cluster.current_client():
            return chain.from_iterable(cluster.each(one_pass.results, jobs, threads, stage))
        threads = min(threads, MOST_THREADS)
        results = streamed(one_pass.results, _short_jobs(jobs, one_pass, threads), threads)
        batches = sum(-(-job.rows // one_pass.batch_rows) for job in jobs)
        return reported(chain.from_iterable(results), batches, stage, is_estimate=True)

    def add_up(self, one_pass: Pass[Result], threads: int, stage: str) -> Result:
        if self.are_files and cluster.current_client():
            return cluster.add_up(one_pass.total, self._jobs(one_pass), threads, stage)
        return reduce(operator.add, self.each(one_pass, threads, stage))

    def _jobs(self, one_pass: Pass[Any]) -> list[Job]:
        """Neighbouring pieces share a job until they fill a batch."""
        jobs: list[Job] = []
        shared: list[Piece] = []
        end = -1
        for start, piece in zip(accumulate((each.rows for each in self.pieces), initial=0), self.pieces, strict=False):
            if not one_pass.wants(start, piece.rows):
                continue
            if start != end or start + piece.rows - jobs[-1].start > one_pass.batch_rows:
                shared = []
                jobs.append(Job(start, shared))
            shared.append(piece)
            end = start + piece.rows
        return jobs


def _short_jobs(jobs: Iterable[Job], one_pass: Pass[Any], threads: int) -> Iterator[Job]:
    for job in jobs:
        if job.rows <= _MOST_BATCHES_A_JOB * one_pass.batch_rows:
            yield job
        else:
            yield from (Job(start, [batch]) for batch, start in one_pass.batches(job, in_threads=threads > 1))
