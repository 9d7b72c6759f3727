"""Settles, from two profiles, whether a column that one table left in doubt is data."""

from collections.abc import Sequence

import numpy as np

from fdiv.profiles.comparing.dispersion import correlation
from fdiv.profiles.comparing.tables import Tables
from fdiv.tables.bookkeeping.dates import TIME
from fdiv.tables.bookkeeping.ids import GROUPS
from fdiv.tables.meaning.aspects import Buckets
from fdiv.tables.meaning.names import Hint, hint

# The samples follow one another in a time if at most this share of either lies among the other's rows.
_OVERLAP = 0.1
# Two tables with the same values fill the same buckets, and the correlation is about the share that they share.
# Below the first they are the table's own. A column that is named as an id needs the second to pass for a category.
_OWN, _PARTLY_OWN = 0.35, 0.7
# Values are no new groups if they have collapsed to a quarter as many, and to a quarter of the second number.
_COLLAPSED, _MANY_GROUPS = 4, 20


def set_aside_suspects(tables: Tables, names: Sequence[str | int]) -> dict[str | int, str]:
    """The reason for each that has values of its own in each sample."""
    found = {}
    for name in names:
        suspect = tables.layout.suspects[name]
        columns = [column for column in tables.layout.columns if column.field.name == name]
        if suspect.role == "time":
            counts = tables.totals(columns[0].own)[:, :-1]
            shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
            if counts.any(axis=1).all() and shares.min(axis=0).sum() <= _OVERLAP:
                found[name] = TIME
            continue
        buckets = next(column for column in columns if isinstance(column.field.aspect, Buckets))
        filled = tables.totals(buckets.own)[:, :-2]
        filled = np.sqrt(np.pad(filled, ((0, 0), (0, len(buckets.field.words) - filled.shape[1]))))
        least = _PARTLY_OWN if hint(name) in (Hint.ID, Hint.PERSON) else _OWN
        in_x, in_y = np.count_nonzero(filled, axis=1).tolist()
        has_collapsed = _COLLAPSED * in_y < min(in_x, _MANY_GROUPS)
        if not has_collapsed and correlation(filled[0], filled[1]) < least:
            found[name] = GROUPS
    return found
