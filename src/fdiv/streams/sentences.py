"""What a monitor says of a batch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv.profiles.sentences import own_change, relation_change
from fdiv.profiles.tally import Tally
from fdiv.streams.limits import Limit
from fdiv.streams.reference import Reference
from fdiv.tables.values.table import Table

USUAL = "within the reference's own variation"
# So many changes are put in words, with figures from so many of the reference's rows.
_MOST_TOLD, _SENTENCE_ROWS = 3, 50_000
# A column's own change moves its relations too. One is told as well only if its score is this many times greater.
_BEYOND_OWN = 2
# A batch with under this share of a period's rows can show little.
_FAR_SMALLER = 0.1


class Score(NamedTuple):
    value: float
    columns: tuple[int, ...]


def describe(reference: Reference, batch: Table, scores: Sequence[Score], limit: Limit) -> tuple[str, list[Notice]]:
    """The summary and the doubts. `scores` has the largest first."""
    fields = reference.prepared.fields
    alarming = [each for each in scores if each.value > limit.value]
    changed = _distinct_changes(alarming)
    said = [_in_words(reference, batch, columns) for columns in changed[:_MOST_TOLD]]
    if len(changed) > _MOST_TOLD:
        said.append(f"and {count(len(changed) - _MOST_TOLD, 'other change')}")
    notices = [*reference.prepared.notices, *limit.notices]
    if len(batch) < _FAR_SMALLER * np.median(limit.baseline.sizes):
        said = said or ["too few rows to show much"]
        notices.append(Notice("few-rows", "A batch is far smaller than the periods, so only a gross change can show."))
    if dates := dict.fromkeys(fields[i].name for each in alarming for i in each.columns if fields[i].kind == "date"):
        remedy = f"If they move on with every batch, name the column as {option('time')}, or leave it out."
        notices.append(Notice("separating-column", f"Dates in {listing(dates)} raised an alarm. {remedy}"))
    if extra := reference.extra_columns(batch):
        said.append(f"new column {listing(extra)}")
        notices.append(Notice("new-column", f"The reference has no column {listing(extra)}, so that was not compared."))
    return " | ".join(said) or USUAL, notices


def _distinct_changes(alarming: Sequence[Score]) -> list[tuple[int, ...]]:
    """Without the relations that follow from a change that is told already."""
    own = {columns[0]: value for value, columns in reversed(alarming) if len(columns) == 1}
    changed: list[tuple[int, ...]] = []
    for value, columns in alarming:
        told = {i for each in changed for i in each}
        follows = len(columns) > 1 and any(i in told or value < _BEYOND_OWN * own.get(i, 0) for i in columns)
        if columns not in changed and not follows:
            changed.append(columns)
    return changed


def _in_words(reference: Reference, batch: Table, columns: tuple[int, ...]) -> str:
    place, *partners = columns
    fields = reference.prepared.fields
    field = fields[place]
    if partners:
        return f"{field.name}: {relation_change(fields[partners[0]].name)}"
    column = reference.column(batch, place)
    if field.kind == "text" and not field.aspect:
        field = replace(field, words=list(dict.fromkeys([*field.words, *column.as_text().words])))
    usual = reference.typed[:: 1 + len(reference.typed) // _SENTENCE_ROWS, place]
    new = field.typed(column, batch.name).astype(float)
    return f"{field.name}: " + "; ".join(own_change(field, Tally.of_values(usual, new, field.kind == "text")))
