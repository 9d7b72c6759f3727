"""The binned features of two samples, which are blind to the labels, and passes over all their rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import Result, run, stream
from fdiv.ratio.bins import Binned, bin_column
from fdiv.ratio.relations import relations
from fdiv.ratio.views import Rows
from fdiv.tables.pair import Pair

# The rows that place a residual's bins.
_RELATION_ROWS = 40_000
# A pass takes about so many cells at a time, and no fewer than so many rows.
_CHUNK_CELLS, _CHUNK_ROWS = 2**19, 2048
_TALLY_CELLS = 2**21
# Terms and rules are found among at most so many pooled rows and cells, which take seconds, and no fewer than so many.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 400_000, 16_000_000, 4000
# Past this many times the smaller sample's rows, more of the larger one lower a fit's variance by under 5%.
_IMBALANCE = 20


class Chosen(NamedTuple):
    """The rows to learn from."""

    rows: Integers
    plain: int  # so many at the start are a plain random sample, in random order
    odds: float  # the log odds of x among them, where p = q

    @classmethod
    def plainly(cls, pair: Pair, each_side: int, rng: np.random.Generator) -> "Chosen":
        n, m = np.minimum(pair.sizes, each_side)
        return cls(rng.permutation(pair.subsample(each_side, rng)), int(n + m), float(np.log(n / m)))


class Features:
    def __init__(self, pair: Pair, rng: np.random.Generator, threads: int) -> None:
        self.pair, self.threads, count = pair, threads, sum(pair.sizes)
        self._rng = rng
        fields, parallel = pair.fields, threads if count > 50_000 else 1
        by_column = run(
            lambda i: bin_column(fields[i], i, pair.column(i)), range(len(fields)), parallel, "Sorting columns"
        )
        self.own = [each[0] for each in by_column]
        some = rng.choice(count, min(count, _RELATION_ROWS, max(2000, 4_000_000 // len(fields))), replace=False)
        made = (*(binned for each in by_column for binned in each), *relations(self.own, Rows(pair.matrix(some))))
        self.binned = [each for each in made if np.count_nonzero(each.counts) > 1] or self.own[:1]

    def codes(self, rows: Rows) -> Integers:
        """Features by rows."""
        return np.array([rows[each] for each in self.binned])

    def over(self, rows: Integers, work: Callable[[Rows, Integers], Result], stage: str) -> Iterator[Result]:
        """The result for each chunk of these rows, which `work` is given with their numbers."""
        step = min(2**15, max(_CHUNK_ROWS, _CHUNK_CELLS // len(self.own)))
        chunks = [rows[top : top + step] for top in range(0, len(rows), step)]
        return stream(lambda chunk: work(Rows(self.pair.matrix(chunk)), chunk), [chunks], self.threads, stage)

    def tally(self, binned: Sequence[Binned], parts: Integers | None = None, count: int = 1) -> Iterator[np.ndarray]:
        """For each of these, its counts by sample and bin. With `count` parts a sample, by sample, part and bin."""
        every = np.arange(sum(self.pair.sizes))

        def tally(some: Sequence[Binned], rows: Rows, numbers: Integers) -> np.ndarray:
            own = (numbers >= self.pair.sizes[0]) * 1 if parts is None else parts[numbers]
            weights = None if parts is None else self.pair.design.weights(numbers)
            tables = (np.bincount(own * each.size + rows[each], weights, 2 * count * each.size) for each in some)
            return np.hstack([table.reshape(2 * count, -1) for table in tables])

        batches = np.cumsum([count * each.size for each in binned]) // _TALLY_CELLS
        for batch in np.unique(batches):
            some = [binned[i] for i in np.flatnonzero(batches == batch).tolist()]
            total = reduce(np.add, self.over(every, partial(tally, some), "Counting rows"))
            shape = (2, -1) if parts is None else (2, count, -1)
            yield from np.split(total.reshape(shape), np.cumsum([each.size for each in some])[:-1], axis=-1)

    @cached_property
    def chosen(self) -> Chosen:
        """All the rows or, of too many, a part that favours rare bins. That leaves each row's odds as they were."""
        pair, rng = self.pair, self._rng
        half = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // len(self.own))) // 2
        rows, _, odds = Chosen.plainly(pair, max(_IMBALANCE * min(pair.sizes), half), rng)
        if len(rows) <= 2 * half:
            return Chosen(rows, len(rows), odds)
        tables = [(each.counts.sum() / each.size / each.counts.clip(min=1)).astype(np.float32) for each in self.binned]

        def rarity(chunk: Rows, _: Integers) -> Floats:
            return np.sum([table[chunk[each]] for each, table in zip(self.binned, tables, strict=True)], axis=0)

        # Priority sampling (Duffield, Lund and Thorup, 2007).
        rest = np.sort(rows[half:])
        priority = np.concatenate(list(self.over(rest, rarity, "Finding rare rows")))
        priority /= 1 - rng.random(len(rest), np.float32)
        return Chosen(np.concatenate([rows[:half], rest[np.argpartition(-priority, half)[:half]]]), half, odds)
