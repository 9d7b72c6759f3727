"""A sample's groups, time and weights, beside draws that have none."""

from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import Roles, is_name, is_switch, take_roles
from fdiv.tables.values.table import Table


def without_roles(sample: Table, side: int, declared: Declared) -> tuple[Table, Roles]:
    """The sample less the columns that were named, and the values of each role that was given."""
    given = {role: _of_one_table(getattr(declared, role), side) for role in Roles._fields}
    if given["time"] is None and sample.is_in_time:
        given["time"] = True
    (rest,), roles = take_roles([sample], **given)
    return rest, roles


def with_draws(declared: Declared, roles: Roles, side: int, draws: int) -> Declared:
    """With a pair of arrays for each role. Draws count alike, and each has a group and a time of its own."""
    pairs: dict[str, Any] = {}
    for role, values in roles._asdict().items():
        if values:
            of_draws = np.ones(draws) if role == "weights" else _beyond(values[0], draws)
            pairs[role] = (of_draws, values[0]) if side else (values[0], of_draws)
    return declared._replace(**pairs)


def _beyond(values: Floats, count: int) -> Floats:
    return 2 * np.abs(values).max() + 1 + np.arange(count)


def _of_one_table(value: Any, side: int) -> Any:
    """An array may come alone, or in a pair whose other part is None."""
    if value is None or is_name(value) or is_switch(value):
        return value
    is_pair = isinstance(value, tuple | list) and len(value) == 2 and value[1 - side] is None
    return [value[side] if is_pair else value]
