"""Draws a table from a model, in the form of the sample that it is to be compared with."""

from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Floats, to_numpy
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv.densities.models.adapters import Adapted
from fdiv.tables.meaning.rounding import step_of
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Column, Table

# With so many draws for each row, their noise adds a tenth to the sample's own variance.
_DRAWS_A_ROW = 10
# A small sample gets so many draws in any case. A larger one stops at the second number, which the test can permute.
_FEWEST_DRAWS, QUICK_DRAWS = 500, 10_000
# Past that there are only so many for each row, up to so many cells, and never fewer than the rows.
_COSTLY_DRAWS_A_ROW, _MOST_CELLS = 4, 1_000_000
# Rounding to so many decimals takes the residue off a multiple of a step, such as 3 × 0.1.
_DECIMALS = 10
# Rounding is pointed out if its step is over this share of the draws' spread, since it may then hide a difference.
_COARSE = 0.25


def draw_count(rows: int, columns: int) -> int:
    quick = int(np.clip(_DRAWS_A_ROW * rows, _FEWEST_DRAWS, QUICK_DRAWS))
    return max(quick, rows, min(_COSTLY_DRAWS_A_ROW * rows, _MOST_CELLS // columns))


def drawn(model: Adapted, size: int, rng: np.random.Generator) -> Table:
    if model.sampler is None:
        raise InputError(f"{model.name} can score but not sample. Give it a sample(n, rng) method, or pass its draws.")
    draws = model.sample(size, rng)
    if len(getattr(draws, "shape", ())) > 2:
        draws = to_numpy(draws).reshape(size, -1)
    return replace(as_table(draws, model.name), notes=("drawn from the model",))


def like_sample(draws: Table, sample: Table) -> tuple[Table, Floats]:
    """Under the sample's names, and rounded as it is. Also the step to which each column was rounded, or 0."""
    columns, steps = [], np.zeros(draws.shape[1])
    for place, (column, own) in enumerate(zip(draws.columns, _counterparts(draws, sample), strict=True)):
        if own is not None and sample.named:
            column = column._replace(name=own.name)
        if own is not None and column.kind == own.kind == "numeric" and not step_of(column.values):
            steps[place] = step_of(own.values)
        if steps[place]:
            column = column._replace(values=(np.round(column.values / steps[place]) * steps[place]).round(_DECIMALS))
        columns.append(column)
    notes = (*draws.notes, f"rounded as {sample.name} is") if steps.any() else draws.notes
    return replace(draws, contents=columns, named=draws.named or sample.named, notes=notes), steps


def rounding_notices(draws: Table, steps: Floats, name: str) -> list[Notice]:
    for column, step in zip(draws.columns, steps, strict=True):
        if step and step > _COARSE * column.values.std():
            sentence = (
                f"Column {column.name!r} of {name} is rounded to {step:g}, so the model's draws were rounded alike. "
                "Finer detail is not compared."
            )
            return [Notice("rounding", sentence)]
    return []


def _counterparts(draws: Table, sample: Table) -> list[Column | None]:
    """The sample's column for each of the model's."""
    if draws.named and sample.named:
        return [next(iter(sample.matching(column.name)), None) for column in draws.columns]
    if draws.shape[1] == sample.shape[1]:
        return list(sample.columns)
    names = f": {listing(each.name for each in sample.columns)}" if sample.named else ""
    raise InputError(
        f"The model draws {count(draws.shape[1], 'column')}, but {sample.name} has {sample.shape[1]:,}{names}. Pass "
        f"just the model's, in its order, and any that {option('groups')}, {option('time')} or {option('weights')} "
        "names."
    )
