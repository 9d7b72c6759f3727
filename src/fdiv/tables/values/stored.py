"""What a reader knows of its cells, beyond their Arrow types."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fdiv._core.arrays import Floats, Integers
from fdiv._core.spelling import place


class Notation(NamedTuple):
    """What is known of how a table was written."""

    in_file: bool = False
    has_types: bool = True  # its columns were stored with types, as in a frame or in Parquet
    partition_keys: Sequence[str] = ()  # but for these, which come from the names of folders
    decimal: str | None = None
    semicolons: bool = False  # where they separate cells, a point may well group thousands
    categories: Sequence[str] = ()  # columns that name things, and so stay as they are written
    whole_lists: bool = False  # keep a list in its cell, rather than spread it over columns
    positions: Integers | None = None  # of the rows in the whole table, if they are only some

    def place(self, row: int) -> str:
        """Where one of the rows is, for a message."""
        return place(row if self.positions is None else int(self.positions[row]))

    @property
    def decimal_marks(self) -> str:
        """Those that numbers may have."""
        return self.decimal or ".,"


class Packed(NamedTuple):
    """Text that is in an Arrow dictionary only to save memory, and so is not declared as categories."""

    cells: Any


class Mixed(NamedTuple):
    """Cells of which some were stored as numbers, and so have no decimal mark to be in doubt about."""

    cells: Any  # all of them, as text
    numbers: Floats  # NaN where the cell is not a stored number


def row_count(cells: Any) -> int:
    return len(cells.cells if isinstance(cells, Packed | Mixed) else cells)
