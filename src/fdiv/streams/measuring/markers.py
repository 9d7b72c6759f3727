"""Finds the columns that only say which period a row is from. Every batch would be new there."""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.meaning.column.field import Field

# So many rows show whether a column follows the periods.
_MARKER_ROWS = 50_000
# A column is a time if, in its order, this share of rows are in the period of the row before.
_IN_RUNS = 0.8
# A column labels groups if this share of its values are repeats, and this share of those stay in one period.
_REPEATED, _WITHIN_PERIOD = 1 / 3, 0.95


def markers(typed: Floats, fields: Sequence[Field], periods: Integers, rng: np.random.Generator) -> dict[int, str]:
    """By their places, each with its role: "time" or "groups"."""
    some = rng.permutation(len(typed))[:_MARKER_ROWS]
    roles = {place: _role(field, typed[some, place], periods[some]) for place, field in enumerate(fields)}
    found = {place: role for place, role in roles.items() if role}
    return found if len(found) < len(fields) else {}


def _role(field: Field, values: Floats, periods: Integers) -> str | None:
    order = np.argsort(values, kind="stable")
    order = order[~np.isnan(values[order])]
    if 2 * len(order) < len(values) or np.ptp(periods[order]) == 0:
        return None
    values = values[order]
    periods = periods[order]
    same_period = np.diff(periods) == 0
    is_repeat = np.diff(values) == 0
    rises_with_periods = np.abs(periods - np.sort(periods)).mean() < 0.5
    if field.kind != "text" and same_period.mean() > _IN_RUNS and (field.kind == "date" or rises_with_periods):
        return "time"
    is_label = is_repeat.sum() > _REPEATED * len(values) and not (values % 1).any()
    return "groups" if is_label and same_period[is_repeat].mean() > _WITHIN_PERIOD else None
