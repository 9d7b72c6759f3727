"""Finds the notes and the totals under a table. A row that may be data is data."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fdiv._core.text import count, shortened
from fdiv.io.layout.header import Layout
from fdiv.tables.values.cells import kind_of
from fdiv.tables.values.table import Table

# Notes are looked for among so many last rows, which is about a printed page.
TAIL_ROWS = 60
# How a note starts: a label, a footnote's mark, or the count that a database's client prints.
_LABEL = re.compile(
    r"(data |foot)?(sources?|notes?)( \w+)? ?:|([*†‡©]+|\(\w\)|\[\w\]) ?\w|\(\d+ rows?\b", re.IGNORECASE
)
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
# So many columns and rows show which columns vary, and whether the last row adds them up.
_GLANCE = 100
# A sum is exact but for floating point. One that says it is a total may be of numbers that were rounded for print.
_EXACT, _ROUNDED = 1e-6, 1e-3


def notes_start(tail: Sequence[list[str]], layout: Layout) -> int | None:
    """Where the notes start among the last rows under the header, whose cells are trimmed. An empty row has none."""
    start = None
    for position in range(len(tail) - 1, 0, -1):
        row = tail[position]
        if not row:
            continue
        above = [each for each in tail[:position] if each]
        is_set_off = not tail[position - 1]
        if above and _is_note(row, is_set_off, layout) and not _is_usual(row, above):
            start = position
        elif _may_be_data(row, layout):
            break
    return start


def skipped_notes(rows: Sequence[list[str]]) -> str:
    lines = count(sum(map(bool, rows)), "line")
    return f"skipped {lines} of notes under the table, from {shortened(' '.join(rows[0]).strip(), 30)!r}"


def _is_note(row: list[str], is_set_off: bool, layout: Layout) -> bool:
    first = row[0]
    # Comments are counted by themselves, wherever they are.
    if kind_of(first) != "word" or first.startswith("#"):
        return False
    is_labelled = bool(_LABEL.match(" ".join(row)))
    is_prose = " " in first or first.endswith(":")
    is_foreign = layout.is_foreign(0, first)
    is_lone = layout.width > 1 and not any(row[1:])
    if not is_set_off:
        return not _may_be_data(row, layout) and (is_labelled or (is_lone and is_foreign and is_prose))
    if is_labelled and (is_foreign or ":" in first or not _may_be_data(row, layout)):
        return True
    return not layout.fits(row) and ((is_lone and is_prose) or (is_foreign and (is_prose or layout.width > 1)))


def _may_be_data(row: list[str], layout: Layout) -> bool:
    if layout.fits(row):
        return len(row) >= layout.width or not layout.strangers(row)
    return not layout.strangers(row) and (kind_of(row[0]) != "word" or any(row[1:]) or layout.width == 1)


def _is_usual(row: list[str], above: Sequence[list[str]]) -> bool:
    """Whether rows of data start so too."""
    return any(other[0] == row[0] and any(other[1:]) for other in above)


def ends_in_totals(table: Table, last: Sequence[str], layout: Layout) -> bool:
    """Whether the last row, whose cells are given as written, adds up the rest.

    It must do so in most of the columns that vary, and in two unless it also says so. The word Total in a column of
    dates or numbers is enough.
    """
    if len(table) < 2:
        return False
    if any(_TOTAL.fullmatch(cell.strip()) for position, cell in enumerate(last) if position in layout.kinds):
        return True
    numeric = (column.values for column in table.columns[:_GLANCE] if column.kind == "numeric")
    varied = [values for values in numeric if len(set(values[:-1][:_GLANCE].tolist())) > 2]
    says_so = any("total" in cell.casefold() for cell in last)
    sums = sum(_ends_in_sum(values, _ROUNDED if says_so else _EXACT) for values in varied)
    return sums > 0 if says_so else sums > 1 and 2 * sums >= len(varied)


def _ends_in_sum(values: np.ndarray, tolerance: float) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        total = values[:-1].sum()
        # Leaving out the gaps takes a copy.
        total = np.nansum(values[:-1]) if np.isnan(total) else total
    return bool(values[-1]) and math.isclose(values[-1], total, rel_tol=tolerance)
