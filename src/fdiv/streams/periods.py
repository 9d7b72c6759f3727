"""Cuts a table into periods."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.dependence import sort_keys
from fdiv.tables.design.roles import Roles
from fdiv.tables.meaning.field import Field

# So many rows show whether a table is sorted, and so many whether a column follows the periods.
_ORDER_ROWS, _MARKER_ROWS = 10_000, 50_000
# A column is a time if, in its order, this share of rows are in the period of the row before.
_IN_RUNS = 0.8
# A column labels groups if this share of its values are repeats, and this share of those stay in one period.
_REPEATED, _WITHIN_PERIOD = 1 / 3, 0.95


def places(typed: Floats, fields: Sequence[Field], roles: Roles, rng: np.random.Generator) -> Integers:
    """Each row's place in the order from which periods are cut. Rows that must stay together share one."""
    order = np.arange(float(len(typed)))
    if roles.time:
        order = roles.time[0]
    elif (keys := sort_keys(typed[:: 1 + len(typed) // _ORDER_ROWS])) and fields[keys[0]].kind != "date":
        # The pieces of a sorted table would differ so much that no batch could raise an alarm.
        order = rng.random(len(typed))
    if roles.groups:
        groups = np.unique(roles.groups[0], return_inverse=True)[1]
        mean_order = np.bincount(groups, order) / np.bincount(groups)
        order = rankdata(mean_order, "ordinal")[groups]
    return np.sort(order).searchsorted(order)


def cut(places: Integers, count: int) -> Integers:
    """Each row's period, of about `count` with equally many rows."""
    return np.unique(places * count // len(places), return_inverse=True)[1]


def markers(typed: Floats, fields: Sequence[Field], periods: Integers, rng: np.random.Generator) -> dict[int, str]:
    """The columns that only say which period a row is from, each with its role: "time" or "groups"."""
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
