"""Mutual information, as the divergence between paired rows and the same rows paired at random."""

from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Seed
from fdiv._core.checks import generator, salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv.samples.comparison import Comparison
from fdiv.tables.design.evidence import is_series
from fdiv.tables.design.reading import Declared
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.points.scaler import centre_and_spread, varying_columns
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Column, Table
from fdiv.theory.divergence import Divergence

# Rows swap partners only within blocks of so many, which are then independent of one another.
_BLOCK, _FEWEST_ROWS = 4, 20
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
        a: One or more columns of any kind that `compare` takes. Missing is a value of its own.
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
    first, second, rng = as_table(a, "a"), as_table(b, "b"), salted(generator(rng))
    if len(first) != len(second):
        raise InputError(f"a has {len(first):,} rows and b has {len(second):,}. They must be paired, row by row.")
    if (count := len(first)) < _FEWEST_ROWS:
        raise InputError(f"a and b have {count} rows, but mutual information needs at least {_FEWEST_ROWS}.")
    parts, notices, in_order = zip(*map(_usable, (first, second)), strict=True)
    order, blocks = rng.permutation(count), np.minimum(np.arange(count) // _BLOCK, count // _BLOCK - 1)
    starts, sizes, shifts = _BLOCK * blocks, np.bincount(blocks)[blocks], range(1, _BLOCK if count < _FEW_ROWS else 2)
    partners = np.concatenate([order[starts + (np.arange(count) - starts + shift) % sizes] for shift in shifts])

    def joined(name: str, *rows: np.ndarray) -> Table:
        return Table(name, [column.rows(own) for part, own in zip(parts, rows, strict=True) for column in part.columns])

    tables = [joined("the pairs", order, order), joined("random pairs", np.tile(order, len(shifts)), partners)]
    groups = (blocks, np.tile(blocks, len(shifts)))
    declared = Declared(groups, time=False, keep=[column.name for column in tables[0].columns])
    found = Comparison(tables, declared, _rng=rng, _n_jobs=n_jobs)
    result = found.estimate(divergence)
    said = [
        *notices[0],
        *notices[1],
        *(_DETERMINED if n.code == "little-overlap" else n for n in result.warnings if n.code in _KEPT),
    ]
    return replace(result, warnings=(*said, *[_IN_ORDER] * all(in_order)))


def _usable(table: Table) -> tuple[Table, list[Notice], bool]:
    """It loses any identifiers, which would no longer be unique. Last comes whether its rows seem to be a series."""
    prepared = Prepared.of([table], "keep")
    kept = [table.columns[index] for index in prepared.schema.used]
    named = [column._replace(name=f"{table.name}: {column.name}", vector=None) for column in kept]
    typed = prepared.samples[0].matrix(columns=prepared.schema.used)
    is_number = np.array([each.kind == "numeric" for each in prepared.fields])
    if (numbers := typed[:, is_number & np.isfinite(typed).all(axis=0) & varying_columns(typed)]).shape[1] > 1:
        # It adds no information, but shows the learners a dependence through the rows' overall size.
        centre, spread = centre_and_spread(numbers)
        named.append(Column(f"{table.name}'s size", np.log1p(np.hypot.reduce((numbers - centre) / spread, axis=1))))
    return Table(table.name, named), prepared.notices, is_series(prepared)
