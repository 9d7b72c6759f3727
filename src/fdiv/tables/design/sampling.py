"""Draws the rows that models learn from, out of tables that are too large to hold.

Rows are drawn at random from all of a table, and stay in order. A large group then keeps many of its rows, but a small
one would be cut to a row or two and no longer look like a group. So small groups are drawn whole, by a hash of the id.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Booleans, affordable_rows
from fdiv._core.notices import InputError, Notice
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.bookkeeping.ids import thinned_groups
from fdiv.tables.design.reading import Declared, read
from fdiv.tables.design.roles import is_name
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.meaning.shared import shared_columns
from fdiv.tables.sources.held import HeldRows
from fdiv.tables.sources.source import Source
from fdiv.tables.values.hashing import hash_fractions
from fdiv.tables.values.table import Column, Table

# A sample has at most so many rows and cells, but no fewer rows than the last. The models would use no more, and a js
# is then known to about 1% of itself, or to 0.00001 if it is near 0.
SAMPLED_ROWS, _SAMPLED_CELLS, _FEWEST_SAMPLED = 400_000, 4_000_000, 5000
# Groups are drawn whole only if none would fill over this share of the sample.
_LARGEST_GROUP = 0.1
# However small the groups, one of them has so many rows in the sample by chance.
_BY_CHANCE = 3

Rows = Source | HeldRows


def rows_of(table: Table | Source) -> Rows:
    return table if isinstance(table, Source) else Source.of_table(table)


def sample_size(source: Rows) -> int:
    fewest = min(_FEWEST_SAMPLED, SAMPLED_ROWS)
    return affordable_rows(source.shape[1], most=SAMPLED_ROWS, cells=_SAMPLED_CELLS, fewest=fewest)


def random_rows(source: Rows, count: int, rng: np.random.Generator, threads: int) -> Table:
    """The same rows come however the source is partitioned."""
    if 0 in source.shape:
        raise InputError(f"{source.name} has no {'columns' if len(source) else 'rows'}.")
    positions = np.arange(len(source)) if len(source) <= count else rng.choice(len(source), count, replace=False)
    return source.take(np.sort(positions), threads)


def held_or_sampled(
    tables: Sequence[Table | Source], rng: np.random.Generator, threads: int, most_rows: int | None = None
) -> tuple[list[Table], list[Notice]]:
    """Tables of one length as they are; or, if any is too large to hold, the same random rows of each."""
    held = [table for table in tables if isinstance(table, Table)]
    if len(held) == len(tables):
        return held, []
    sources = list(map(rows_of, tables))
    rows = len(sources[0])
    count = min(rows, most_rows or rows, *map(sample_size, sources))
    positions = np.sort(rng.choice(rows, count, replace=False))
    names = " and ".join(source.name for source in sources)
    notice = Notice("subsample", f"Used a random {count:,} of the {rows:,} rows of {names}: too many to hold.")
    return [source.take(positions, threads) for source in sources], [notice] if count < rows else []


def halves(table: Table) -> list[Table]:
    """One table is read as two, the second after the first."""
    return [table.rows(table.name, rows) for rows in np.array_split(np.arange(len(table)), 2)]


def draw_samples(
    sources: Sequence[Rows], counts: Sequence[int], declared: Declared, rng: np.random.Generator, threads: int
) -> list[Table]:
    """Of about so many rows, from each of one or two sources."""
    samples = [random_rows(source, count, rng, threads) for source, count in zip(sources, counts, strict=True)]
    shares = [len(sample) / len(source) for sample, source in zip(samples, sources, strict=True)]
    if min(shares) == 1 or declared.groups is False:
        return samples
    name = _thinned(samples, declared)
    if name is None or any(
        _has_large_group(sample, name, share) for sample, share in zip(samples, shares, strict=True)
    ):
        return samples
    whole = [
        sample if share == 1 else source.where(name, _InHashedShare(share), threads)
        for source, sample, share in zip(sources, samples, shares, strict=True)
    ]
    # A number whose values only happen to repeat is better left out of the draw.
    return whole if str(read(_as_pair(whole), declared).design.groups) == name else samples


@dataclass(frozen=True)
class _InHashedShare:
    share: float

    def __call__(self, ids: Column) -> Booleans:
        fractions = hash_fractions(ids.values, ids.words)
        is_lone = np.isnan(fractions)
        fractions[is_lone] = np.random.default_rng(len(fractions)).random(np.count_nonzero(is_lone))
        # The parts of a profile go by a hash's first digits, and a sample should reach them all.
        return fractions * 2**20 % 1 < self.share


def _as_pair(samples: Sequence[Table]) -> Sequence[Table]:
    return halves(samples[0]) if len(samples) == 1 else shared_columns(samples)[0]


def _thinned(samples: Sequence[Table], declared: Declared) -> str | None:
    tables = _as_pair(samples)
    schema, typed = Schema.of(tables)
    names = [str(field.name) for field in schema.fields]
    kept = {column.name for name in declared.keep for column in tables[0].matching(str(name))}
    wanted = names.index(tables[0].column(str(declared.groups)).name) if is_name(declared.groups) else None
    found = thinned_groups(Draft(schema, typed, [i for i, name in enumerate(names) if name in kept]), wanted)
    return None if found is None else names[found]


def _has_large_group(sample: Table, name: str, share: float) -> bool:
    values = sample.column(name).values
    largest = np.unique(values[~np.isnan(values)], return_counts=True)[1].max(initial=0)
    return bool(share < 1 and (largest - _BY_CHANCE) / share > _LARGEST_GROUP * len(sample))
