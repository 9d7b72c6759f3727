"""The partitions of a Dask frame, worked on where they lie."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

from fdiv._runtime import cluster
from fdiv._runtime.threads import Result
from fdiv.tables.sources.blocks import Block
from fdiv.tables.sources.passes import Job, Pass
from fdiv.tables.sources.queries import block_of_frame, changed


@dataclass(frozen=True, eq=False)
class Partitions:
    name: str
    frame: Any
    labels: dict[str, Any]  # the frame's own for each column's name, which need not be text
    lengths: list[int]

    @property
    def rows(self) -> int:
        return sum(self.lengths)

    def each(self, one_pass: Pass[Result], threads: int, stage: str) -> Iterator[Result]:
        return chain.from_iterable(cluster.each(one_pass.results, self._jobs(one_pass), threads, stage))

    def add_up(self, one_pass: Pass[Result], threads: int, stage: str) -> Result:
        return cluster.add_up(one_pass.total, self._jobs(one_pass), threads, stage)

    def _jobs(self, one_pass: Pass[Any]) -> list[Any]:
        from dask import delayed

        parts = self.frame[[self.labels[name] for name in one_pass.names]].to_delayed()
        starts = accumulate(self.lengths, initial=0)
        return [
            delayed(_job)(self.name, part, start, rows)
            for part, start, rows in zip(parts, starts, self.lengths, strict=False)
            if one_pass.wants(start, rows)
        ]


def _job(name: str, partition: Any, start: int, rows: int) -> Job:
    if len(partition) != rows:
        raise changed(name, f"a partition of {len(partition):,} rows, where it had {rows:,}")
    block: Block = block_of_frame(partition, name)
    return Job(start, [block])
