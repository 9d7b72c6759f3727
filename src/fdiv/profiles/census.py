"""Every row of a table, counted under a layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import InputError
from fdiv._core.spelling import option, place
from fdiv._runtime.compiler import kernel
from fdiv.profiles.counts import Counts, Parts
from fdiv.profiles.layout.layout import PAIR_CATEGORIES, Layout, typed
from fdiv.profiles.layout.parting import doublings_needed
from fdiv.tables.meaning.missing import check_values
from fdiv.tables.rows import Rows
from fdiv.tables.values.table import Table

PAIR_SIDE = PAIR_CATEGORIES + 1
# A value is summed as if it were at most so many spreads out, so that no square overflows.
_FAR = 1e100


@dataclass(frozen=True, eq=False)
class Census:
    """Two add up, whatever rows each has. Rows count by their weights, but in `rows`, `read` and `missing`."""

    most_parts: int
    doublings: int  # a part is a run of 2 to the power of this many of the layout's cells
    keys: Integers  # each part's place among such runs, in order
    rows: Integers  # in each part
    by_part: Floats  # parts by the bins of the layout's `by_part`, end to end
    in_all: Floats  # the bins of its `in_all`, end to end
    pairs: Floats  # pairs by the coarse bins of one column by those of the other
    sums: Floats  # of each column's values and their squares, in spreads from its centre
    missing: Integers  # in each column
    read: int  # rows, with those that were dropped
    heaviest: float  # of the weights

    @classmethod
    def of(cls, layout: Layout, nan_policy: str, absent: Sequence[str], table: Table) -> "Census":
        """The table need not have the `absent` columns."""
        values = typed([column.field for column in layout.columns], table, absent)
        is_missing = np.isnan(values)
        for each in layout.checked(absent):
            check_values(table, layout.columns[each].field.name, values[:, each], refuse=nan_policy == "raise")
        weights = weights_of(layout, table)
        parting = layout.parting.without(absent)
        keys = parting.keys(table)
        is_kept = np.ones(len(table), bool) if weights is None else weights > 0
        if nan_policy == "omit":
            is_kept &= ~layout.has_gaps(values, absent)
        if not is_kept.all():
            values, keys = np.asfortranarray(values[is_kept]), keys[is_kept]
            weights = None if weights is None else weights[is_kept]

        rows = Rows(values)
        cells = parting.cells(keys)
        doublings = doublings_needed(np.unique(cells), parting.most)
        part_keys = np.unique(cells >> doublings)
        of_rows = part_keys.searchsorted(cells >> doublings)
        parts = Parts(len(part_keys), of_rows, weights)
        in_all = Counts.of_rows(rows, slice(None), layout.in_all, Parts(weights=weights)).counts
        return cls(
            most_parts=layout.parting.most,
            doublings=doublings,
            keys=part_keys,
            rows=np.bincount(of_rows, minlength=parts.size),
            by_part=_by_part(layout, rows, keys, parts),
            in_all=np.concatenate([np.empty(0), *(each[0] for each in in_all)]),
            pairs=_of_pairs(layout, rows, weights),
            sums=_sums(layout, values, weights),
            missing=is_missing.sum(axis=0),
            read=len(table),
            heaviest=1.0 if weights is None else float(weights.max(initial=0)),
        )

    def __add__(self, other: "Census") -> "Census":
        doublings = max(self.doublings, other.doublings)
        both = Census(
            most_parts=self.most_parts,
            doublings=doublings,
            keys=np.concatenate([each.keys >> (doublings - each.doublings) for each in (self, other)]),
            rows=np.concatenate([self.rows, other.rows]),
            by_part=np.vstack([self.by_part, other.by_part]),
            in_all=self.in_all + other.in_all,
            pairs=self.pairs + other.pairs,
            sums=self.sums + other.sums,
            missing=self.missing + other.missing,
            read=self.read + other.read,
            heaviest=max(self.heaviest, other.heaviest),
        )
        return both.doubled(doublings_needed(np.unique(both.keys), self.most_parts))

    def doubled(self, times: int) -> "Census":
        """With neighbouring parts joined in twos, so many times."""
        return replace(self.joined(self.keys >> times), doublings=self.doublings + times)

    def joined(self, keys: Integers) -> "Census":
        """The parts that have the same of these keys become one."""
        distinct, places = np.unique(keys, return_inverse=True)
        by_part = np.zeros((len(distinct), self.by_part.shape[1]))
        for own, counts in zip(places.tolist(), self.by_part, strict=True):
            by_part[own] += counts
        return replace(self, keys=distinct, rows=np.bincount(places, self.rows).astype(np.int64), by_part=by_part)


def weights_of(layout: Layout, table: Table) -> Floats | None:
    if layout.weights is None:
        return None
    weights = typed([layout.weights], table)[:, 0] + layout.weights.origin
    if (faulty := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise InputError(
            f"{table.name} has a missing, infinite or negative value for {option('weights')} "
            f"{place(table.file_rows(faulty)[0])}. Mend it, or drop the row."
        )
    return weights


def _by_part(layout: Layout, rows: Rows, keys: Floats, parts: Parts) -> Floats:
    of_columns = layout.by_part[: len(layout.by_part) - len(layout.relation_bins)]
    counts = Counts.of_rows(rows, slice(None), of_columns, parts).counts
    if layout.relations and layout.fitted_share:
        weights = 1.0 if parts.weights is None else parts.weights
        parts = parts._replace(weights=np.where(layout.is_fitted(rows, keys), 0.0, weights))
    return np.hstack([*counts, *Counts.of_rows(rows, slice(None), layout.relation_bins, parts).counts], dtype=float)


def _of_pairs(layout: Layout, rows: Rows, weights: Floats | None) -> Floats:
    tables = np.zeros((len(layout.pairs), PAIR_SIDE**2))
    if len(tables):
        own = (rows[layout.columns[each].own] for each in layout.plain)
        codes = np.array([coarse[each] for coarse, each in zip(layout.coarse, own, strict=True)])
        _count_pairs(codes, layout.pairs, np.ones(len(rows)) if weights is None else weights, tables)
    return tables.reshape(-1, PAIR_SIDE, PAIR_SIDE)


def _sums(layout: Layout, values: Floats, weights: Floats | None) -> Floats:
    sums = np.zeros((2, len(layout.columns)))
    for column in layout.columns:
        if column.scale and not column.field.aspect:
            with np.errstate(over="ignore"):
                scaled = ((values[:, column.place] - column.scale.centre) / column.scale.spread).clip(-_FAR, _FAR)
            scaled[np.isnan(scaled)] = 0
            weighted = scaled if weights is None else scaled * weights
            sums[:, column.place] = weighted.sum(), (weighted * scaled).sum()
    return sums


@kernel
def _count_pairs(codes: Integers, pairs: Integers, weights: Floats, tables: Floats) -> None:
    for pair in range(len(pairs)):
        first, second, table = codes[pairs[pair, 0]], codes[pairs[pair, 1]], tables[pair]
        for row in range(len(weights)):
            table[first[row] * np.uintp(PAIR_SIDE) + second[row]] += weights[row]
