"""Every row of a table, counted under a layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.notices import InputError
from fdiv._core.spelling import option, place
from fdiv._runtime.compiler import kernel
from fdiv.profiles.counts import Counts, Parts
from fdiv.profiles.layout.layout import PAIR_CATEGORIES, Layout, typed
from fdiv.profiles.layout.parting import Parting, doublings_needed
from fdiv.profiles.part_counts import PartCounts
from fdiv.tables.dependence import run_starts
from fdiv.tables.meaning.missing import check_values
from fdiv.tables.rows import Rows
from fdiv.tables.values.table import Table

PAIR_SIDE = PAIR_CATEGORIES + 1
# A value is summed as if it were at most so many spreads out, so that no square overflows.
_FAR = 1e100


@dataclass(frozen=True, eq=False)
class Census(PartCounts):
    """Two add up, whatever rows each has. Rows count by their weights, but in `rows`, `read` and `missing`."""

    in_all: Floats  # the bins of its `in_all`, end to end
    pairs: Floats  # pairs by the coarse bins of one column by those of the other
    sums: Floats  # of each column's values and their squares, in spreads from its centre
    missing: Integers  # in each column
    read: int  # rows, with those that were dropped
    heaviest: float  # of the weights
    if_no_groups: PartCounts | None = None  # in the layout's other parts, if it has them

    @classmethod
    def of(cls, layout: Layout, nan_policy: str, absent: Sequence[str], table: Table) -> "Census":
        """The table need not have the `absent` columns."""
        values = typed([column.field for column in layout.columns], table, absent)
        is_missing = np.isnan(values)
        for each in layout.checked(absent):
            check_values(table, layout.columns[each].field.name, values[:, each], refuse=nan_policy == "raise")
        weights = weights_of(layout, table)
        is_kept = np.ones(len(table), bool) if weights is None else weights > 0
        if nan_policy == "omit":
            is_kept &= ~layout.has_gaps(values, absent)
        kept = slice(None) if is_kept.all() else is_kept
        rows = Rows(np.asfortranarray(values[kept]))
        weights = None if weights is None else weights[kept]

        partings = [each.without(absent) for each in (layout.parting, layout.if_no_groups) if each]
        keys = [parting.keys(table)[kept] for parting in partings]
        is_counted = ~layout.is_fitted(rows, keys[0]) if layout.relations and layout.fitted_share else None
        own, *other = (_in_parts(layout, rows, weights, is_counted, *each) for each in zip(partings, keys, strict=True))
        in_all = Counts.of_rows(rows, slice(None), layout.in_all, Parts(weights=weights)).counts
        return cls(
            **vars(own),
            in_all=np.concatenate([np.empty(0), *(each[0] for each in in_all)]),
            pairs=_of_pairs(layout, rows, weights),
            sums=_sums(layout, rows.typed, weights),
            missing=is_missing.sum(axis=0),
            read=len(table),
            heaviest=1.0 if weights is None else float(weights.max(initial=0)),
            if_no_groups=other[0] if other else None,
        )

    def __add__(self, other: "Census") -> "Census":
        return Census(
            **vars(self.parts.merged(other.parts)),
            in_all=self.in_all + other.in_all,
            pairs=self.pairs + other.pairs,
            sums=self.sums + other.sums,
            missing=self.missing + other.missing,
            read=self.read + other.read,
            heaviest=max(self.heaviest, other.heaviest),
            if_no_groups=self.if_no_groups and other.if_no_groups and self.if_no_groups.merged(other.if_no_groups),
        )

    @property
    def parts(self) -> PartCounts:
        return PartCounts(self.most_parts, self.doublings, self.keys, self.rows, self.by_part)

    def in_parts(self, parts: PartCounts) -> "Census":
        """The same rows, in other parts."""
        return replace(self, **vars(parts))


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


def _in_parts(
    layout: Layout, rows: Rows, weights: Floats | None, is_counted: Booleans | None, parting: Parting, keys: Floats
) -> PartCounts:
    """A relation counts only the rows for which `is_counted` holds."""
    cells = parting.cells(keys)
    # Sorting is ten times as fast as the hashing of NumPy's `unique`.
    ordered = np.sort(cells)
    doublings = doublings_needed(ordered, parting.most)
    part_keys = (ordered >> doublings)[run_starts(ordered >> doublings)]
    of_rows = part_keys.searchsorted(cells >> doublings)
    parts = Parts(len(part_keys), of_rows, weights)
    of_columns = Counts.of_rows(rows, slice(None), [bins for each in layout.columns for bins in each.by_part], parts)
    if is_counted is not None:
        parts = parts._replace(weights=np.where(is_counted, 1.0 if weights is None else weights, 0.0))
    of_relations = Counts.of_rows(rows, slice(None), layout.relation_bins, parts)
    by_part = np.hstack([*of_columns.counts, *of_relations.counts], dtype=float)
    return PartCounts(parting.most, doublings, part_keys, np.bincount(of_rows, minlength=parts.size), by_part)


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
