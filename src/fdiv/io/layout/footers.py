"""Finds the notes and the totals under a table. A row that may be data is data."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fdiv._core.text import count, shortened
from fdiv.io.layout.rows import Layout
from fdiv.tables.values.table import Column
from fdiv.tables.values.written.cells import kind_of

# Notes are looked for among so many last rows, which is about a printed page.
TAIL_ROWS = 60
# How a note starts: a label, a footnote's mark, or the count that a database's client prints.
_LABEL = re.compile(
    r"(data |foot)?(sources?|notes?)( \w+)? ?:|([*†‡©]+|\(\w\)|\[\w\]) ?\w|\(\d+ rows?\b", re.IGNORECASE
)
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
TOTALS_NOTE = "left out a last row of totals"
# So many columns show whether the last row adds them up, and so many rows whether a column varies.
SUMMED_COLUMNS, _FIRST_ROWS = 100, 100
# Relative tolerances. A sum is exact but for floating point; one that says it is a total may be of numbers that were
# rounded for print.
_EXACT = 1e-6
_ROUNDED = 1e-3


def notes_start(tail: Sequence[list[str]], layout: Layout) -> int | None:
    """Where the notes start among the last rows under the header, whose cells are trimmed. An empty row has none."""
    start = None
    for position in range(len(tail) - 1, 0, -1):
        row = tail[position]
        if not row:
            continue
        above = [each for each in tail[:position] if each]
        follows_gap = not tail[position - 1]
        if above and _is_note(row, follows_gap, layout) and not _starts_like_data(row, above):
            start = position
        elif _may_be_data(row, layout):
            break
    return start


def skipped_notes(rows: Sequence[list[str]]) -> str:
    lines = count(sum(map(bool, rows)), "line")
    return f"skipped {lines} of notes under the table, from {shortened(' '.join(rows[0]).strip(), 30)!r}"


def _is_note(row: list[str], follows_gap: bool, layout: Layout) -> bool:
    first = row[0]
    # Comments are counted by themselves, wherever they are.
    if kind_of(first) != "word" or first.startswith("#"):
        return False
    is_labelled = bool(_LABEL.match(" ".join(row)))
    is_prose = " " in first or first.endswith(":")
    is_mismatch = layout.is_mismatch(0, first)
    is_alone = layout.width > 1 and not any(row[1:])
    may_be_data = _may_be_data(row, layout)
    if not follows_gap:
        return not may_be_data and (is_labelled or (is_alone and is_mismatch and is_prose))

    # Below an empty line, less is needed.
    if is_labelled and (":" in first or is_mismatch or not may_be_data):
        return True
    if layout.has_typed_value(row):
        return False
    if is_mismatch:
        return is_prose or layout.width > 1
    return is_prose and is_alone


def _may_be_data(row: list[str], layout: Layout) -> bool:
    if layout.has_typed_value(row):
        return len(row) >= layout.width or not layout.has_mismatch(row)
    is_lone_word = layout.width > 1 and kind_of(row[0]) == "word" and not any(row[1:])
    return not (is_lone_word or layout.has_mismatch(row))


def _starts_like_data(row: list[str], above: Sequence[list[str]]) -> bool:
    return any(other[0] == row[0] and any(other[1:]) for other in above)


def ends_in_totals(columns: Sequence[Column], last: Sequence[str], layout: Layout) -> bool:
    """Whether the last row, whose cells are given as written, adds up the rest.

    It must do so in most of the columns that vary, and in two unless it also says so. The word Total in a column of
    dates or numbers is enough.
    """
    if any(TOTAL.fullmatch(cell.strip()) for position, cell in enumerate(last) if position in layout.kinds):
        return True
    numeric = (column.values for column in columns[:SUMMED_COLUMNS] if column.kind == "numeric")
    varied = [values for values in numeric if _varies(values[:-1])]
    if any("total" in cell.casefold() for cell in last):
        return any(_ends_in_sum(values, _ROUNDED) for values in varied)
    sums = sum(_ends_in_sum(values, _EXACT) for values in varied)
    return sums >= max(2, len(varied) / 2)


def _varies(values: np.ndarray) -> bool:
    """A column of 0 and 1 ends in its sum too easily."""
    return len(set(values[:_FIRST_ROWS].tolist())) > 2


def _ends_in_sum(values: np.ndarray, tolerance: float) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        total = values[:-1].sum()
        if np.isnan(total):
            # Only now, since it takes a copy.
            total = np.nansum(values[:-1])
    return bool(values[-1]) and math.isclose(values[-1], total, rel_tol=tolerance)
