"""Finds the delimiter, and the header below any title, from a table's first rows."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv.tables.columns import MISSING_NUMBERS

Row = tuple[str | None, ...]
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?\s*")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


class Layout(NamedTuple):
    header: int | None  # its position among the rows
    first_data_row: int


def find_delimiter(lines: list[str], file: str, given: str | None) -> tuple[str, int]:
    """The delimiter that gives most lines the same number of cells, and the most cells in a line."""
    choices = ";\t|," if given is None else [given.replace("\\t", "\t")]
    if len(choices[0]) != 1:
        raise InputError(f"--delimiter must be one character; got {given!r}.")
    widths = {
        choice: [len(row) for row in csv.reader(lines, delimiter=choice, skipinitialspace=choice != " ")]
        for choice in choices
    }

    def regularity(choice: str) -> tuple[int, int]:
        usual, count = Counter(widths[choice]).most_common(1)[0]
        return (count, choice != ",") if usual > 1 else (0, 0)

    # The comma loses a tie, since it may be a decimal mark. In one column it may only be that.
    best = max(choices, key=regularity)
    if best == "," and not given and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])) and _may_be_one_column(lines):
        raise InputError(
            f"{file} may be one column with decimal commas, or two columns of whole numbers. "
            "Pass --delimiter ';' for the first, or --delimiter , for the second."
        )
    return best, max(widths[best])


def spaced_numbers(lines: list[str]) -> int | None:
    """How many columns there are, if they hold numbers set apart by spaces, as numpy.savetxt writes them."""
    rows = [line.split() for line in lines if not line.startswith("#")]
    widths, below = {len(row) for row in rows}, [cell for row in rows[1:] for cell in row]
    if len(widths) > 1 or any("\t" in line for line in lines) or not all(map(_PLAIN_NUMBER.fullmatch, below)):
        return None
    # 1 200.5 may be one number, but no number has a space after its point.
    named = len(rows[0]) > 1 and all(cell.isalpha() for cell in rows[0]) and len(rows) > 1
    return widths.pop() if named or any("." in cell for row in rows[1:] for cell in row[:-1]) else None


def _may_be_one_column(lines: list[str]) -> bool:
    """Whether the first line is one cell, or a later one has a leading zero after its comma."""
    return any("," in line for line in lines[1:]) and (
        "," not in lines[0] or any(re.search(r",0\d", line) for line in lines)
    )


def find_layout(rows: list[Row], has_header: bool | None) -> Layout:
    filled = [sum(cell is not None for cell in row) for row in rows]
    numbers = [sum(bool(cell and _NUMBER.fullmatch(cell)) for cell in row) for row in rows]
    width, usual_numbers = (sorted(counts)[len(counts) // 2] for counts in (filled, numbers))
    # A title fills fewer cells than the table does. A header may leave only the index column's cell empty.
    full = [filled[i] + (row[0] is None) >= width for i, row in enumerate(rows)]
    first_full = full.index(True)
    if usual_numbers == 0:
        return Layout(None, first_full) if has_header is False else Layout(first_full, first_full + 1)

    data = next(i for i, count in enumerate(numbers) if count and (full[i] or 2 * count > usual_numbers))
    above = [i for i in range(data) if full[i]] or [i for i in range(data) if 2 * filled[i] > width]
    if has_header is False:
        return Layout(None, data)
    if above:
        # Of two full rows with nothing but data below, the second gives units.
        return Layout(
            above[-2] if above[-2:] == [data - 2, data - 1] and filled[data - 2] == filled[data - 1] > 1 else above[-1],
            above[-1] + 1,
        )
    if has_header or _is_header(rows[data], rows[data + 1 :]):
        return Layout(data, data + 1)
    return Layout(None, data)


def _is_header(row: Row, below: list[Row]) -> bool:
    """Whether a row with numbers in it names the columns all the same."""
    cells = [cell for cell in row if cell is not None]
    # pandas names columns 0, 1, 2 unless told otherwise.
    counts_up = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if counts_up == [str(i) for i in range(len(counts_up))]:
        fractional = any(cell and not cell.isdigit() and _NUMBER.fullmatch(cell) for r in below for cell in r)
        if len(counts_up) > 2 or fractional:
            return True
    return any(
        cell and not _NUMBER.fullmatch(cell) and below and all(r[i] and _NUMBER.fullmatch(r[i] or "") for r in below)
        for i, cell in enumerate(row)
        if cell and cell.casefold() not in MISSING_NUMBERS
    )


def check_unique(names: list[str], file: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{file} has more than one column named {listing(repeated)}. Rename them.")
