"""Names a value that a profile does not list, from rows that are at hand."""

from collections.abc import Collection

import numpy as np

from fdiv._core.text import shortened
from fdiv.profiles.layout.columns import ColumnLayout
from fdiv.profiles.layout.layout import Layout, typed
from fdiv.tables.meaning.column.formatting import format_value
from fdiv.tables.rows import Rows
from fdiv.tables.values.table import Table

# float32 holds so many.
_DIGITS = 7


def new_values(layout: Layout, sample: Table, compared: Collection[str]) -> dict[int, str]:
    """By each column's place, its commonest such value, if that comes more than once."""
    absent = [name for name in layout.kinds if name not in compared or not sample.matching(name)]
    rows = Rows(typed([column.field for column in layout.columns], sample, absent))
    found = {place: _commonest(layout.columns[place], rows, sample) for place in layout.checked(absent)}
    return {place: value for place, value in found.items() if value}


def _commonest(column: ColumnLayout, rows: Rows, sample: Table) -> str | None:
    listed = (column.in_all or column.by_part)[-1]
    is_new = rows[listed] == listed.size - 2
    if not is_new.any():
        return None
    text = sample.column(str(column.field.name)).as_text() if column.scale is None else None
    values, counts = np.unique((text.values if text else rows.typed[:, column.place])[is_new], return_counts=True)
    if counts.max() < 2:
        return None
    value = float(values[counts.argmax()])
    return f"‘{shortened(text.words[int(value)], 40)}’" if text else format_value(column.field, value, _DIGITS)
