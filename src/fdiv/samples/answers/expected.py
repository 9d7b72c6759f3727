"""What a number that is known for each row of x would average on the rows of y."""

from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv._core.results import Effect
from fdiv._core.spelling import place
from fdiv._core.text import first_few, named
from fdiv._runtime.threads import single_threaded_blas
from fdiv.samples.answers.base import Answers, without_rows
from fdiv.samples.answers.same_mix import SameMix
from fdiv.samples.conditional.expected import mean_on_y
from fdiv.samples.conditional.mix.model import Mix
from fdiv.tables.values.frames import as_table

# The assumption names so many columns.
_LISTED = 4


def expected(answers: Answers, values: Any) -> Effect:
    if (rows := answers.rows) is None:
        raise without_rows("expected")
    numbers = _checked(values, answers.inputs[0].rows)
    if len(sampled := rows.tables[0]) < len(numbers):
        numbers = numbers[sampled.file_rows(np.arange(len(sampled)))]
    with single_threaded_blas():
        fit = answers.fits.of_given if isinstance(answers, SameMix) else rows.ratio
        x, y = fit.pair.samples
        found = mean_on_y(rows.fits.once("mix", lambda: Mix(fit)), x.kept_of(numbers))
    columns = first_few([*dict.fromkeys(named(field.name) for field in fit.pair.fields)], _LISTED)
    assumes = f"The values depend on {columns} in {y.name} as they do in {x.name}. Nothing in these rows can show that."
    return replace(found, assumes=assumes)


def _checked(values: Any, rows: int) -> Floats:
    """One finite number for each of so many rows."""
    table = as_table(values, "values")
    if table.shape != (rows, 1):
        raise InputError(f"values must be one number for each of the {rows:,} rows of x; got {table.shape}.")
    column = table.columns[0]
    if column.kind != "numeric":
        raise InputError(f"values must be numbers; got {column.kind}.")
    numbers = column.values.astype(float) + column.origin
    if not (is_finite := np.isfinite(numbers)).all():
        where = place(int(np.argmin(is_finite)))
        raise InputError(f"values has a missing or infinite number {where}. Mend it, or drop that row of x.")
    return numbers
