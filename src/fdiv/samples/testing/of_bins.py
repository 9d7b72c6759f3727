"""The test's statistics on bins: the largest χ² of one feature, and the largest deviation of one value or tail."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from fdiv._core.arrays import Floats
from fdiv.inference.resampling import Statistic
from fdiv.profiles.binning.bins import REPEATS, Bins
from fdiv.profiles.binning.grid import normal_equivalent
from fdiv.samples.testing.mean_differences import as_normal
from fdiv.tables.design.relabelling import Labelling
from fdiv.tables.rows import Rows

# Tails of a sixteenth of the rows, and each half of the last.
_TAILS = 0.5 ** np.arange(4, 10)
# A relation's residual is taken in so many bands of its ranks.
_BANDS = 6


def of_bins(features: Sequence[Bins], rows: Rows, labelling: Labelling) -> list[Statistic]:
    tables, tails = _cells(features, rows)
    # Each cell is a set of rows, and those of the tables come first.
    cells = vstack([*tables, *tails], "csr")
    owners = np.repeat(np.arange(len(tables) + len(tails)), [each.shape[0] for each in (*tables, *tails)])
    sizes = cells.sum(axis=1)
    kept = np.flatnonzero((sizes > 1) & (sizes < len(rows) - 1))
    if not kept.size:
        return []
    cells = cells[kept].astype(labelling.precision)
    variances = labelling.variances(cells.T)[:, None]
    in_table = np.flatnonzero(owners[kept] < len(tables))
    by_table = csr_array((np.ones(len(in_table)), (owners[kept][in_table], in_table)), (len(tables), len(kept)))
    freedoms = by_table.sum(axis=1)[:, None] - 1

    def statistic(labellings: Floats) -> list[Floats]:
        squares = (np.square(cells @ np.ascontiguousarray(labellings.T), dtype=float) / variances).round(9)
        found = [as_normal(squares.max(axis=0))]
        if in_table.size:
            found.append(normal_equivalent(by_table @ squares, freedoms).max(axis=0))
        return found

    return [Statistic(statistic)]


def _cells(features: Sequence[Bins], rows: Rows) -> tuple[list[Any], list[Any]]:
    """As sparse matrices of cells by rows: those that part the rows into a table, and the tails of numbers."""
    tables, tails = [], []
    for bins in features:
        every_bin = np.arange(bins.size)
        members = csr_array(
            (np.ones(len(rows), np.float32), (rows[bins], np.arange(len(rows)))), (bins.size, len(rows))
        )
        if not bins.is_ordered:
            tables.append(members)
            continue
        ranks = bins.ranks_with_missing
        outer = [from_end < share for from_end in (ranks, 1 - ranks) for share in _TAILS]
        is_missing = every_bin == every_bin[-1]
        tails.append(csr_array(np.array([*outer, is_missing], np.float32)) @ members)
        if bins.role == "relation":
            tables.append(csr_array((np.ones(bins.size, np.float32), (bins.coarse(_BANDS), every_bin))) @ members)
        elif bins.size > 3 and REPEATS * bins.size <= len(rows):
            # With two values and missing, the table is no more than one cell.
            tables.append(members)
    return tables, tails
