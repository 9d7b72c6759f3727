"""What one gate says of one pair of samples."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from fdiv._core.spelling import can_pass, option

# A verdict names so many columns.
LISTED = 4


class Outcome(IntEnum):
    """The worst of several stands for them all."""

    PASSED = 0
    UNSETTLED = 1  # the data allow either answer, so it must not pass
    FAILED = 2


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str  # one or more sentences, of which the first follows a colon
    value: float | None = None  # what was held against the limit

    def __str__(self) -> str:
        return f"{self.outcome.name.capitalize()}: {self.reason}"


def how_to_ignore(columns: Sequence[str]) -> str:
    """The remedy for columns that could not be compared."""
    if not can_pass("ignore"):
        return "To judge the other columns alone, drop such columns."
    if len(columns) > 2 * LISTED or any("," in name for name in columns):
        return f"To judge the other columns alone, name such columns in {option('ignore')}."
    return f"To judge the other columns alone, pass {option('ignore', ','.join(columns))}."
