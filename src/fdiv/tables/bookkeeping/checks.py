"""Checks the columns that were set aside, and brings one back by an aspect in which the samples differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from fdiv._core.arrays import Floats
from fdiv.tables.bookkeeping import shapes
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.meaning.column.aspects import Aspect, Collapse, Era, Gaps, TimeOfDay, aspects_of_text
from fdiv.tables.meaning.column.field import Field

# An aspect joins the comparison, which then judges it like any column, if chance gives its difference this seldom.
_LEVEL = 0.002
# Midnight may fall in one stretch of hourly rows more often than in another. A lost time of day is far grosser.
_LOST_CLOCK = 0.5


def check_aspects(draft: Draft, columns: Sequence[int]) -> None:
    for index in columns:
        field = replace(draft.fields[index], left_out=None)
        values = [np.where(np.isinf(own), np.nan, own) for own in draft.values(index)]
        found = []
        for aspect in _aspects(field, values):
            measured = [aspect.of(own, field.words) for own in values]
            if (size := _difference(measured, is_ordered=not aspect.labels)) > _least_difference(aspect):
                found.append((size, aspect, measured))
        if found:
            # Every aspect shows the gaps, and the first is the plainest.
            _, aspect, measured = max(found, key=lambda each: each[0])
            draft.redefine(index, field.by_aspect(aspect), measured)


def _aspects(field: Field, values: Sequence[Floats]) -> Iterator[Aspect]:
    yield Gaps()
    is_date = field.kind == "date" and not field.is_duration
    if is_date:
        yield Era.of_dates(np.concatenate(values))
    if (overused := shapes.overused(values, may_tie=field.kind == "date")).size:
        yield Collapse(frozenset(field.words[int(each)] if field.words else each for each in overused.tolist()))
    if is_date:
        yield TimeOfDay()
    if field.kind == "text":
        yield from aspects_of_text(values, field.words)


def _least_difference(aspect: Aspect) -> float:
    return _LOST_CLOCK if isinstance(aspect, TimeOfDay) else 0.0


def _difference(measured: Sequence[Floats], is_ordered: bool) -> float:
    """The largest gap between the samples' shares of a code, or of the codes up to one, that is beyond chance."""
    codes = [np.nan_to_num(own + 1).astype(np.intp) for own in measured]
    width = max(int(own.max()) for own in codes) + 1
    counts = np.array([np.bincount(own, minlength=width) for own in codes])
    counts = counts[:, counts.any(axis=0)]
    sizes = counts.sum(axis=1, keepdims=True)
    if is_ordered:
        counts = np.hstack([counts, np.cumsum(counts, axis=1)])
    rarer = np.where(counts.sum(axis=0) <= sizes.sum() / 2, counts, sizes - counts)
    pvalues = 2 * bdtr(rarer, rarer.sum(axis=0), sizes / sizes.sum()).min(axis=0)
    gaps = np.abs(np.subtract(*(counts / sizes)))
    return float(gaps[pvalues * max(1, len(pvalues) - 1) < _LEVEL].max(initial=0))
