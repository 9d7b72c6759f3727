"""Pairs the rows of tables that are too large to hold, in memory that does not grow with them.

A hash of its key puts each row in a bucket, and one pass adds up hashes of each bucket's keys and rows. Where both sums
agree between the tables, nothing happened. The other buckets are read and paired: all of them if they fit, and then the
counts are exact; or else some at random.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.samples.keyed.audit import Coverage, Sampling
from fdiv.samples.keyed.cells import MISSING, Shared, row_hashes
from fdiv.samples.keyed.key import Key, hash_positions
from fdiv.samples.keyed.matching import Matching
from fdiv.tables.design.sampling import Rows, sample_size
from fdiv.tables.values.hashing import chained
from fdiv.tables.values.table import Table

# The sums take 12 MB. With 100 million rows a bucket has about 400, so some 250 faults are still counted exactly.
_BUCKETS = 2**18
_AGREES, _CELLS_DIFFER, _KEYS_DIFFER = range(3)


class _Sums(NamedTuple):
    rows: Integers
    keys: Integers
    cells: Integers
    contents: int  # of all the rows, less their keys


@dataclass(frozen=True, eq=False)
class LargePair:
    sources: Sequence[Rows]
    samples: Sequence[Table]  # they show how batches are read
    threads: int

    def drawn(self, key: Key) -> tuple[Matching, Sampling]:
        x, y = (self._sums(key, side) for side in (0, 1))
        strata = np.select([x.keys != y.keys, x.cells != y.cells], [_KEYS_DIFFER, _CELLS_DIFFER], _AGREES)
        sizes = x.rows + y.rows
        weights = np.zeros(_BUCKETS)
        # Rows that agree are drawn too, for the rules to tell the others from.
        coverage = [self._choose(np.flatnonzero((strata == each) & (sizes > 0)), sizes, weights) for each in range(3)]
        of_keys, of_cells = coverage[_KEYS_DIFFER], coverage[_CELLS_DIFFER]
        of_cells = Coverage(min(of_keys.fraction, of_cells.fraction), of_keys.skipped + of_cells.skipped)
        all_moved = x.contents == y.contents and 2 * sizes[strata != _AGREES].sum() > sizes.sum()
        by_kind = dict.fromkeys(("lost", "added", "repeated"), of_keys) | {"changed": of_cells}
        return self._matching(key, weights), Sampling(by_kind, bool(all_moved))

    def same_keys(self, key: Key) -> Matching:
        """Of a random share of the keys, with no pass for the sums."""
        share = min(sample_size(source) / len(source) for source in self.sources)
        return self._matching(key, (np.arange(_BUCKETS) <= share * _BUCKETS) / share)

    def _choose(self, buckets: Integers, sizes: Integers, weights: Floats) -> Coverage:
        """Gives a weight to as many of these buckets as fit. Their numbers are hashes, so the first are random."""
        room = min(map(sample_size, self.sources))
        # One key that stands in for many others makes a bucket that cannot be held.
        skipped = sizes[buckets][sizes[buckets] > room].sum()
        buckets = buckets[sizes[buckets] <= room]
        chosen = buckets[np.cumsum(sizes[buckets]) <= room]
        fraction = sizes[chosen].sum() / sizes[buckets].sum() if len(buckets) else 1.0
        weights[chosen] = 1 / fraction
        return Coverage(float(fraction), int(skipped))

    def _sums(self, key: Key, side: int) -> _Sums:
        rows = np.zeros(_BUCKETS, np.int64)
        of_keys, of_cells = np.zeros((2, _BUCKETS), np.uint64)
        of_contents = 0
        for _, keys, contents in self._hashes(key, side, needs_contents=True):
            names = _names(keys, contents)
            buckets = _buckets(names)
            np.add.at(rows, buckets, 1)
            np.add.at(of_keys, buckets, names)
            np.add.at(of_cells, buckets, chained(names, contents))
            of_contents += int(contents.sum())
        return _Sums(rows, of_keys, of_cells, of_contents % 2**64)

    def _matching(self, key: Key, of_buckets: Floats) -> Matching:
        tables, keys, weights = [], [], []
        for side, source in enumerate(self.sources):
            parts = []
            for positions, own, contents in self._hashes(key, side, needs_contents=False):
                of_rows = of_buckets[_buckets(_names(own, contents))]
                parts.append([each[of_rows > 0] for each in (positions, own, of_rows)])
            positions, own, of_rows = map(np.concatenate, zip(*parts, strict=True))
            tables.append(source.take(positions, self.threads))
            keys.append(own)
            weights.append(of_rows)
        return Matching(_read_again(key, tables), tables, keys, weights)

    def _hashes(self, key: Key, side: int, needs_contents: bool) -> Iterator[tuple[Integers, Integers, Integers]]:
        """For each batch: its rows' positions, and hashes of their keys and of the rest."""
        source = self.sources[side]
        work = partial(_hash_batch, key, side, needs_contents)
        start = 0
        for keys, contents in source.each(work, self.samples[side], self.threads, f"Pairing {source.name}"):
            positions = start + np.arange(len(keys))
            start += len(keys)
            yield positions, keys if key.columns else hash_positions(positions), contents


def _hash_batch(key: Key, side: int, needs_contents: bool, batch: Table) -> tuple[Integers, Integers]:
    keys = key.hashes(batch, side)
    return keys, row_hashes(key.others if needs_contents or MISSING in keys else [], batch, side)


def _names(keys: Integers, contents: Integers) -> Integers:
    """A row with no key goes by its cells."""
    return np.where(keys == MISSING, chained(contents, np.uint64(1)), keys)


def _buckets(names: Integers) -> Integers:
    return (names // np.uint64(2**64 // _BUCKETS)).astype(np.intp)


def _read_again(key: Key, tables: Sequence[Table]) -> Key:
    """The rows that were drawn are read together, and may show another kind of value than the sample did."""
    if not all(map(len, tables)):
        return key
    x, y = tables
    others = [Shared.of(each.name, [each.column(x, 0), each.column(y, 1)], tables) for each in key.others]
    return replace(key, others=others)
