"""The columns of many sets that say nothing of their rows: those that describe a whole set, and clocks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.names import Hint, hint, words_in
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema

DESCRIPTOR, CLOCK = "describes the set", "counts or dates the rows"
# Measurements seldom move in this many equal steps by chance, in every set.
_FEWEST_STEPS = 8
# Times that were written with few digits have steps that differ by up to this share.
_UNEVEN = 0.25
# A counter may skip, repeat or start again, so only this share of its steps must be equal. Of an irregular clock's
# steps, the second share must go one way.
_MOST_STEPS, _NEARLY_ALL = 0.75, 0.95
# A measurement that rises through every set of at least so many rows is worth a doubt.
_LONG = 20
# In a name such as acquisition_time. They count only where the values are in order too.
_CLOCK_WORDS = frozenset({"time", "timestamp", "elapsed", "seconds", "frame", "event"})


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
    kept = [index for index in others if index not in clocks]
    if suspects := [index for index in kept if len(kept) > 1 and _may_be_clock(index, samples)]:
        names = listing(schema.fields[index].name for index in suspects)
        sentence = f"Column {names} rises or falls all through every set. If it is a time or a running number, drop it."
        notices.append(Notice("possible-clock", sentence))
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
    """A counter shows itself. Irregular steps may be those of a sorted measurement, unless its type or name tells."""
    if field.kind == "text" or sum(len(sample) - 1 for sample in samples) < _FEWEST_STEPS:
        return False
    is_date = field.kind == "date" and not field.is_duration
    is_named = hint(field.name) in (Hint.TIME, Hint.ID) or bool(_CLOCK_WORDS.intersection(words_in(field.name)))
    if (is_date or is_named) and _in_every_set(_is_in_order, index, samples):
        return True
    return _in_every_set(_has_even_steps, index, samples)


def _may_be_clock(index: int, samples: Sequence[Sample]) -> bool:
    def is_strictly_in_order(values: Floats) -> bool:
        steps = _steps(values)
        return len(values) >= _LONG and abs(np.sign(steps).sum()) >= _NEARLY_ALL * len(steps) > 0

    return _in_every_set(is_strictly_in_order, index, samples) and _differs_between(index, samples)


def _steps(values: Floats) -> Floats:
    """Halved, so that they cannot overflow."""
    return np.diff(values[np.isfinite(values)] / 2)


def _is_in_order(values: Floats) -> bool:
    steps = _steps(values)
    return bool(max(np.sum(steps >= 0), np.sum(steps <= 0)) >= _NEARLY_ALL * len(steps))


def _has_even_steps(values: Floats) -> bool:
    steps = _steps(values)
    if len(steps) == 0:
        return True
    usual = np.sort(steps)[len(steps) // 2]
    return bool(usual != 0 and np.mean(np.abs(steps - usual) <= _UNEVEN * abs(usual)) >= _MOST_STEPS)


def _differs_between(index: int, samples: Sequence[Sample]) -> bool:
    ends = np.array([sample.columns[index][[0, -1]] for sample in samples])
    return not (_is_constant(ends[:, 0]) and _is_constant(ends[:, 1]))
