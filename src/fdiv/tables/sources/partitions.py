"""The partitions of a Dask frame, worked on where they lie."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import Any

from fdiv._runtime import cluster
from fdiv._runtime.threads import Result
from fdiv.tables.sources.passes import Job, Pass
from fdiv.tables.sources.queries import block_of_frame, changed


@dataclass(frozen=True, eq=False)
class Partitions:
    name: str
    frame: Any
    labels: dict[str, Any]  # the frame's own for each column's name, which need not be text
    rows: int
    _by_columns: dict[tuple[str, ...], list[tuple[Any, int]]] = field(default_factory=dict)

    def each(self, one_pass: Pass[Result], threads: int, stage: str) -> Iterator[Result]:
        return chain.from_iterable(cluster.each(one_pass.results, self._jobs(one_pass), threads, stage))

    def add_up(self, one_pass: Pass[Result], threads: int, stage: str) -> Result:
        return cluster.add_up(one_pass.total, self._jobs(one_pass), threads, stage)

    def head(self, names: Sequence[str], rows: int) -> Any:
        return next(part for part, length in self._parts(names) if length).head(rows).compute()

    def _parts(self, names: Sequence[str]) -> list[tuple[Any, int]]:
        """Each delayed partition, and its length. Dask partitions a frame anew for each choice of columns."""
        import dask

        if tuple(names) not in self._by_columns:
            parts = self.frame[[self.labels[name] for name in names]].to_delayed()
            lengths = dask.compute(*map(dask.delayed(len), parts))
            if sum(lengths) != self.rows:
                raise changed(self.name, f"{sum(lengths):,} rows, where it had {self.rows:,}")
            self._by_columns[tuple(names)] = list(zip(parts, lengths, strict=True))
        return self._by_columns[tuple(names)]

    def _jobs(self, one_pass: Pass[Any]) -> list[Any]:
        from dask import delayed

        parts = self._parts(one_pass.names)
        starts = accumulate((rows for _, rows in parts), initial=0)
        return [
            delayed(_job)(self.name, part, start, rows)
            for (part, rows), start in zip(parts, starts, strict=False)
            if one_pass.wants(start, rows)
        ]


def _job(name: str, partition: Any, start: int, rows: int) -> Job:
    if len(partition) != rows:
        raise changed(name, f"a partition of {len(partition):,} rows, where it had {rows:,}")
    return Job(start, [block_of_frame(partition, name)])
