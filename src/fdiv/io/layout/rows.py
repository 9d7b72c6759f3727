"""Rows of cells, and the `Layout` that says where the data are among them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from fdiv._core.notices import InputError
from fdiv.io.options import check_width
from fdiv.tables.values.written.cells import kind_of

# The layout is worked out from so many rows that are not empty, or from fewer if they hold too many cells.
# More rows would allow a longer title, and would slow the reading of every small file.
HEAD_ROWS = 100
_HEAD_CELLS = 200_000
# Spaces, a Markdown fence, or a drawn rule.
_BLANK = re.compile(r"[\s\x1a]*|```\w*\s*|(?=.*(---|===))[-=:+|\s]*")

Line = TypeVar("Line")


class Row(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]


class Layout(NamedTuple):
    names: list[str] | None
    width: int
    first_line: int  # no line from here on is a title, the header or units
    kinds: dict[int, str]  # "number" or "time", by position, for the typed columns: those that hold no text
    notes: list[str]
    header_line: int = 0

    def is_mismatch(self, position: int, cell: str) -> bool:
        """Whether a cell is not what its typed column holds, as a word is among numbers."""
        return position in self.kinds and kind_of(cell) not in (self.kinds[position], "missing")

    def has_mismatch(self, cells: Sequence[str]) -> bool:
        return any(self.is_mismatch(position, cell) for position, cell in enumerate(cells))

    def has_typed_value(self, cells: Sequence[str]) -> bool:
        """Whether some cell is a number or a time, in a column of them."""
        return any(kind_of(cell) == self.kinds.get(position) for position, cell in enumerate(cells))


def head_of(rows: Iterable[Row], file: str) -> list[Row]:
    """The first rows that are not empty, with their cells trimmed."""
    head = []
    cell_count = 0
    for row in islice((row for row in rows if not is_blank(row.cells)), HEAD_ROWS):
        check_width(len(row.cells), file)
        head.append(Row(row.line, [cell.strip() for cell in row.cells]))
        cell_count += len(row.cells)
        if cell_count > _HEAD_CELLS:
            break
    if not head:
        raise InputError(f"{file} is empty.")
    return head


def lower_half(rows: list[Line]) -> list[Line]:
    """Of a file's first rows, these are taken to be data, since titles and headers are short."""
    return rows[len(rows) // 2 :]


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """The commonest number of cells; of equally common ones, the largest."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def is_blank(cells: Sequence[str]) -> bool:
    if cells and cells[0][:1].isalnum():
        return False
    return bool(_BLANK.fullmatch(" ".join(cells)))


def trimmed(cells: Sequence[str]) -> list[str]:
    """No cells at all for an empty row."""
    return [] if is_blank(cells) else [cell.strip() for cell in cells]


def is_comment(cells: Sequence[str]) -> bool:
    """Rather than a row of data that starts with #3 or #N/A."""
    if not cells[0].startswith("#"):
        return False
    after_mark = cells[0][1:2]
    return len(cells) == 1 or after_mark.isspace() or after_mark == "#"
