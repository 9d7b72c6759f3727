"""What a comparison asks of its tables, however it holds them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Change, Estimate, Explanation, Segment, TwoSampleTest
from fdiv._core.spelling import option
from fdiv.neighbors import Hardware
from fdiv.tables.design.design import Design
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.matching import SchemaChange
from fdiv.theory.divergence import Divergence

if TYPE_CHECKING:
    from fdiv.samples.answers.from_rows import FromRows


class Settings(NamedTuple):
    target: Any
    method: Any
    scale: str | None
    nan_policy: str
    rng: np.random.Generator
    hardware: Hardware
    device: Any


class Input(NamedTuple):
    """One of the two tables, as a report tells of it."""

    name: str
    rows: int
    used: list[str]
    kinds: list[str]
    notes: list[str]


class Cited(NamedTuple):
    """Some rows of one table."""

    rows: list[int]  # in its file, from 0
    texts: list[str]  # of the column `show`, if there is one


class RowScores(NamedTuple):
    side: int
    rows: Integers  # in its file, from 0
    log_ratio: Floats  # NaN for a row that was dropped


class Answers(Protocol):
    @property
    def inputs(self) -> Sequence[Input]: ...

    @property
    def fields(self) -> Sequence[Field]:
        """Those that are compared."""

    @property
    def design(self) -> Design: ...

    @property
    def schema_change(self) -> SchemaChange: ...

    @property
    def method_name(self) -> str: ...

    @property
    def rows(self) -> "FromRows | None":
        """All of them, or a sample; None if there are only counts."""

    @property
    def can_explain(self) -> bool: ...

    def estimate(self, divergence: Divergence, method: Any = None) -> Estimate: ...

    def test(self, n_resamples: int) -> TwoSampleTest: ...

    def changes(self) -> dict[str | int, Change]: ...

    def segments(self) -> list[Segment]: ...

    def explain(self, divergence: Divergence) -> Explanation: ...

    def cited(self, explanation: Explanation) -> list[Cited]:
        """The typical rows of x, and of y."""

    def pictured(self, name: str | int) -> tuple[Field, Sequence[Floats]]:
        """Values that show a column in x and in y."""

    def scores(self) -> Iterator[RowScores]:
        """Of every row that is at hand, in order."""

    def importance_weights(self) -> tuple[Floats, list[Notice]]: ...

    def keeping(self, columns: Sequence[str | int]) -> "Answers":
        """With these columns compared too, though they were set aside."""

    def without_series(self) -> "Answers":
        """With rows taken as independent in time."""

    def of_column(self, name: str | int) -> "Answers":
        """One compared column alone, with its rows taken as independent."""


def without_rows(what: str) -> InputError:
    return InputError(f"{what} needs rows, and a profile has none. Make it with {option('keep_rows', ...)}.")
