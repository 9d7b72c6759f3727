"""Rows of cells."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

Line = TypeVar("Line")


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def lower(rows: list[Line]) -> list[Line]:
    """Those below any title."""
    return rows[len(rows) // 2 :]
