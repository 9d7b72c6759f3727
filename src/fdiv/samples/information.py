"""Mutual information, as the divergence between paired rows and the same rows paired at random."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Integers, Seed
from fdiv._core.checks import generator, salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._runtime.threads import thread_count
from fdiv.io.opening import open_table
from fdiv.samples.comparison import Comparison
from fdiv.tables.design.design import FOLDS
from fdiv.tables.design.evidence import is_series
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.sampling import held_or_sampled
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.points.scaler import Scaler
from fdiv.tables.values.table import Column, Table
from fdiv.theory.divergence import Divergence

# Rows swap partners only within blocks of so many, which are then independent of one another.
_BLOCK = 4
# A block for each fold.
_FEWEST_ROWS = _BLOCK * FOLDS
# Below so many rows, each is given several false partners.
_FEW_ROWS = 5000
# The comparison's other notices are of how its second sample was made.
_KEPT = ("little-overlap", "still-rising")
_DETERMINED = Notice(
    "little-overlap",
    "a and b determine each other, or nearly, in some of the rows. An unbounded value such as kl's is then only a "
    "lower bound, and may be far too low. js is bounded.",
)
_IN_ORDER = Notice(
    "dependent-rows",
    "Neighbouring rows are alike in both a and b. Unless they were sorted, they are not independent, so chance looks "
    "like information and the interval is too narrow. Keep only rows that lie far enough apart to be unalike.",
)


def mutual_information(
    a: Any, b: Any, divergence: str | Divergence = "kl", *, rng: Seed = None, n_jobs: int | None = -1
) -> Estimate:
    """How much a and b tell of each other: D(joint ‖ product of the marginals), which is 0 if they are independent.

    Args:
        a: One or more columns of any kind that `compare` takes. Missing is a value of its own. Of a table that is
            too large to hold, a random sample is used, and a `subsample` notice says so.
        b: As many rows, paired with a's by position.
        divergence: "kl" gives Shannon's mutual information, in nats. "js" gives a bounded one.
        rng: Seeds the pairings and the folds.
        n_jobs: Threads; -1 is every core.

    Examples:
        >>> import numpy as np, fdiv
        >>> a, noise = np.random.default_rng(0).normal(size=(2, 500))
        >>> round(fdiv.mutual_information(a, a + 0.9 * noise).value, 1)
        0.4
    """
    tables = [open_table(a, "a"), open_table(b, "b")]
    rng = salted(generator(rng))
    in_a, in_b = map(len, tables)
    if in_a != in_b:
        raise InputError(f"a has {in_a:,} rows and b has {in_b:,}. They must be paired, row by row.")
    (first, second), notices = held_or_sampled(tables, rng, thread_count(n_jobs))
    if (count := len(first)) < _FEWEST_ROWS:
        raise InputError(f"a and b have {count} rows, but mutual information needs at least {_FEWEST_ROWS}.")
    sides = [_Side.of(first), _Side.of(second)]

    order = rng.permutation(count)
    # The last block takes the rows that are left over.
    blocks = np.minimum(np.arange(count) // _BLOCK, count // _BLOCK - 1)
    shifts = range(1, _BLOCK if count < _FEW_ROWS else 2)
    false_partners = order[np.concatenate([_shifted_within(blocks, shift) for shift in shifts])]
    true_pairs = _joined("the pairs", sides, [order, order])
    false_pairs = _joined("random pairs", sides, [np.tile(order, len(shifts)), false_partners])
    every_column = [column.name for column in true_pairs.columns]
    declared = Declared(groups=(blocks, np.tile(blocks, len(shifts))), time=False, keep=every_column)
    result = Comparison([true_pairs, false_pairs], declared, _rng=rng, _n_jobs=n_jobs).estimate(divergence)

    notices += [*sides[0].notices, *sides[1].notices]
    notices += [
        _DETERMINED if each.code == "little-overlap" else each for each in result.warnings if each.code in _KEPT
    ]
    if all(side.is_series for side in sides):
        notices.append(_IN_ORDER)
    # How the made-up samples were read is nothing to the user.
    details = {key: value for key, value in result.details.items() if key != "reading"}
    return replace(result, warnings=tuple(notices), details=details)


class _Side(NamedTuple):
    columns: list[Column]  # without any identifiers, which would no longer be unique
    notices: list[Notice]
    is_series: bool

    @classmethod
    def of(cls, table: Table) -> "_Side":
        prepared = Prepared.of([table], "keep")
        kept = [table.columns[index] for index in prepared.schema.used]
        columns = [column._replace(name=f"{table.name}: {column.name}", vector=None) for column in kept]
        typed = prepared.samples[0].matrix(columns=prepared.schema.used)
        is_number = np.array([each.kind == "numeric" for each in prepared.fields])
        numbers = typed[:, is_number & np.isfinite(typed).all(axis=0)]
        if numbers.shape[1] > 1 and np.count_nonzero((scaler := Scaler.fit(numbers)).varies) > 1:
            # It adds no information, but shows the learners a dependence through the rows' overall size.
            columns.append(Column(f"{table.name}'s size", np.log1p(np.hypot.reduce(scaler(numbers), axis=1))))
        return cls(columns, prepared.notices, is_series(prepared))


def _shifted_within(blocks: Integers, shift: int) -> Integers:
    """Each position, moved on by so many places round its own block."""
    starts = _BLOCK * blocks
    places = np.arange(len(blocks)) - starts
    return (starts + (places + shift) % np.bincount(blocks)[blocks]).astype(int)


def _joined(name: str, sides: Sequence[_Side], rows: Sequence[Integers]) -> Table:
    return Table(name, [column.rows(own) for side, own in zip(sides, rows, strict=True) for column in side.columns])
