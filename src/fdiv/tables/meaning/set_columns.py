"""The columns of many sets that say nothing of their rows: those that describe a whole set, and clocks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema

DESCRIPTOR, CLOCK = "describes the set", "counts or dates the rows"
# Measurements seldom rise in this many equal steps by chance, in every set.
_FEWEST_STEPS = 8
# Times that were written with few digits have steps that differ by up to this share.
_UNEVEN = 0.25


def without_set_columns(schema: Schema, samples: Sequence[Sample]) -> Schema:
    """Such a column would part sets by their site, their date or their length, whatever their rows are like.

    They all stay if no other column varies within a set.
    """
    constants = [index for index in schema.used if _in_every_set(_is_constant, index, samples)]
    others = [index for index in schema.used if index not in constants]
    clocks = [index for index in others if _is_clock(schema.fields[index], index, samples)]
    if len(clocks) == len(others):
        return schema

    # A clock that reads the same in every set parts none, and may be the axis of a curve.
    constants = [index for index in constants if _differs_between(index, samples)]
    clocks = [index for index in clocks if _differs_between(index, samples)]
    notices = []
    if constants:
        names = listing(schema.fields[index].name for index in constants)
        sentence = f"Left out {names}: it never varies within a set, so it describes the set and not its rows."
        notices.append(Notice("describes-sets", sentence))
    if clocks:
        names = listing(schema.fields[index].name for index in clocks)
        sentence = (
            f"Left out {names}: it counts or dates the rows, so it would part sets by their length or their time."
        )
        notices.append(Notice("identifier", sentence))
    schema = schema.without(constants, DESCRIPTOR).without(clocks, CLOCK)
    return replace(schema, notices=[*notices, *schema.notices])


def descriptors(schema: Schema, samples: Sequence[Sample]) -> list[tuple[Field, Floats]]:
    """The columns that were set aside as describing the sets, each with its value for each set."""
    return [
        (field, np.array([sample.columns[index][0] for sample in samples], float))
        for index, field in enumerate(schema.fields)
        if field.left_out == DESCRIPTOR
    ]


def _in_every_set(holds: Callable[[Floats], bool], index: int, samples: Sequence[Sample]) -> bool:
    return all(holds(sample.columns[index]) for sample in samples)


def _is_constant(values: Floats) -> bool:
    return bool((values == values[0]).all() or np.isnan(values).all())


def _is_clock(field: Field, index: int, samples: Sequence[Sample]) -> bool:
    if field.kind == "text":
        return False
    is_date = field.kind == "date" and not field.is_duration
    if not _in_every_set(_never_falls if is_date else _rises_evenly, index, samples):
        return False
    return sum(len(sample) - 1 for sample in samples) >= _FEWEST_STEPS


def _never_falls(values: Floats) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def _rises_evenly(values: Floats) -> bool:
    """Most steps are equal, though some rows may have been dropped."""
    if not (values[1:] > values[:-1]).all():
        return False
    steps = np.diff(values / 2)
    return len(steps) == 0 or bool(np.quantile(steps, 0.75, method="lower") <= (1 + _UNEVEN) * steps.min())


def _differs_between(index: int, samples: Sequence[Sample]) -> bool:
    ends = np.array([sample.columns[index][[0, -1]] for sample in samples])
    return not (_is_constant(ends[:, 0]) and _is_constant(ends[:, 1]))
