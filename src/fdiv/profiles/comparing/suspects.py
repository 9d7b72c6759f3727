"""Settles, from two profiles, whether a column that one table left in doubt is data."""

from collections.abc import Sequence

import numpy as np

from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.comparing.dispersion import correlation
from fdiv.profiles.comparing.tables import Tables
from fdiv.profiles.layout.columns import ColumnLayout
from fdiv.tables.bookkeeping.dates import TIME
from fdiv.tables.bookkeeping.ids import GROUPS
from fdiv.tables.meaning.column.aspects import Buckets
from fdiv.tables.meaning.column.names import Hint, hint

# The samples follow one another in a time if at most this share of either lies among the other's rows.
_OVERLAP = 0.1
# Two tables with the same values fill the same buckets, and the correlation is about the share that they share.
# Below the first they are the table's own. A column that is named as an id needs the second to pass for a category.
_OWN, _PARTLY_OWN = 0.35, 0.7
# Values are no new groups if they have collapsed to a quarter as many, and to a quarter of the second number.
_COLLAPSED, _MANY_GROUPS = 4, 20
# Fifty ids a side that were dealt at random leave this gap between their distribution functions once in 200 times.
_MOVED = 0.35


def set_aside_suspects(tables: Tables, names: Sequence[str | int]) -> dict[str | int, str]:
    """The reason for each that has values of its own in each sample."""
    found = {}
    for name in names:
        columns = [column for column in tables.layout.columns if column.field.name == name]
        if tables.layout.suspects[name].role == "time":
            if any(_overlap(tables, bins) <= _OVERLAP for bins in columns[0].by_part):
                found[name] = TIME
        elif _has_own_values(tables, columns) and not _has_moved(tables, columns[0]):
            found[name] = GROUPS
    return found


def _overlap(tables: Tables, bins: Bins) -> float:
    counts = tables.totals(bins)[:, :-1]
    return float((counts / counts.sum(axis=1, keepdims=True)).min(axis=0).sum()) if counts.any(axis=1).all() else 1.0


def _has_own_values(tables: Tables, columns: Sequence[ColumnLayout]) -> bool:
    buckets = next(column for column in columns if isinstance(column.field.aspect, Buckets))
    filled = tables.totals(buckets.own)[:, :-2]
    filled = np.sqrt(np.pad(filled, ((0, 0), (0, len(buckets.field.words) - filled.shape[1]))))
    in_x, in_y = np.count_nonzero(filled, axis=1).tolist()
    if _COLLAPSED * min(in_x, in_y) < min(max(in_x, in_y), _MANY_GROUPS):
        return False
    is_named = hint(buckets.field.name) in (Hint.ID, Hint.PERSON)
    return correlation(filled[0], filled[1]) < (_PARTLY_OWN if is_named else _OWN)


def _has_moved(tables: Tables, column: ColumnLayout) -> bool:
    """A measurement in another unit is all new too. But ids are dealt out in a row, or to both samples alike."""
    if column.scale is None or hint(column.field.name) is not Hint.NONE:
        return False
    counts = tables.totals(column.own)[:, :-1]
    below = np.cumsum(counts, axis=1) / counts.sum(axis=1, keepdims=True)
    return bool(_MOVED < np.ptp(below, axis=0).max() < 1 - _OVERLAP / 2)
