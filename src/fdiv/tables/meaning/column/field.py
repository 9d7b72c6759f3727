"""What one column means, and how its stored values become numbers under that meaning."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv.tables.meaning.column.aspects import DAY, Aspect
from fdiv.tables.meaning.column.precision import NearTies
from fdiv.tables.values.table import Column, Kind, or_leave_out
from fdiv.tables.values.written import coded_dates

NOUNS = {"numeric": "plain numbers", "date": "dates or times", "text": "text"}
# Reasons to leave a column out after which no result lists it.
EMPTY, DECLARED = "has no values", "was declared"


class Since(NamedTuple):
    """The column of each row's own time, from which another date is counted."""

    index_in_schema: int
    time: "Field"
    counts_days: bool  # the other date has no time of day, so the time's own is left out

    def start(self, times: Floats) -> Floats:
        return np.floor(times / DAY) * DAY if self.counts_days else times


@dataclass(frozen=True)
class Field:
    name: str | int
    kind: Kind = "numeric"
    words: Sequence[str] = ()  # in alphabetical order, so that codes ignore the order of the rows
    declared: bool = False
    spellings: Mapping[float, str] = dataclasses.field(default_factory=dict)  # the word that stands for each number
    origin: int = 0
    date_order: str | None = None
    is_duration: bool = False
    encoding: str | None = None  # if its dates are stored as numbers, how
    near_ties: NearTies | None = None
    left_out: str | None = None  # why it is not compared, in words that follow its name
    since: Since | None = None
    aspect: Aspect | None = None  # what is compared in place of its values
    source: "Field | None" = None  # the meaning of those values

    def by_aspect(self, aspect: Aspect, left_out: str | None = None) -> "Field":
        kind: Kind = "text" if aspect.labels else "numeric"
        return Field(self.name, kind, aspect.labels, left_out=left_out, aspect=aspect, source=self)

    @property
    def is_listed(self) -> bool:
        return self.left_out not in (EMPTY, DECLARED)

    @property
    def measure(self) -> str | None:
        """What its numbers are, if they are not the column's own values."""
        if self.since:
            return f"time since {self.since.time.name}"
        return self.aspect.name if self.aspect else None

    @cached_property
    def codes(self) -> dict[str, int]:
        return {word: code for code, word in enumerate(self.words)}

    def typed(self, column: Column, table: str) -> Floats:
        """A word that no sample had gets the code after the last."""
        if self.aspect and self.source:
            if self.source.kind == "text":
                text = column.as_text()
                return self.aspect.of(text.values, text.words)
            return self.aspect.of(self.source.typed(column, table), ())
        if column.fault and not (self.kind == "text" and column.kind == "text"):
            raise InputError(f"{table}: column {self.name!r} {column.fault}")
        if column.is_empty and not (self.kind == "text" and column.text):
            return column.values
        if self.kind == "text":
            lookup = np.append(self._codes_of_words(text := column.as_text(), column), np.nan)
            lookup = lookup.astype(np.float32 if len(self.words) < 2**24 else float)
            return lookup[np.fmax(text.values, -1).astype(np.intp)]
        if self.encoding and column.kind == "numeric":
            return coded_dates.decoded(column.values.astype(float) + column.origin, self.encoding)
        if column.kind != self.kind:
            raise InputError(
                f"{table}: column {self.name!r} holds {NOUNS[column.kind]}, but should hold {NOUNS[self.kind]}."
            )
        values = column.values
        if column.month_first is not None:
            if self.date_order is None:
                raise InputError(
                    f"{table}: column {self.name!r} holds dates such as {column.as_text().words[0]!r}, in which the "
                    f"day or the month may come first. Write them as 2024-01-31{or_leave_out()}"
                )
            values = column.month_first if self.date_order == "month" else values
        if shift := column.origin - self.origin:
            # In two steps, since the shift may itself be too long for a float.
            values = values + np.float64(shift) + (shift - int(float(shift)))
        return values if self.near_ties is None else self.near_ties.merged(values)

    def _codes_of_words(self, text: Column, column: Column) -> Sequence[int] | np.ndarray:
        if isinstance(text.words, list | tuple) or column.kind == "numeric":
            _, labels = labelled(column, self.declared, self.codes, self.spellings)
            return [self.codes.get(label, len(self.words)) for label in labels]

        import pyarrow as pa
        import pyarrow.compute as pc

        # Many words are in Arrow already.
        words = pa.array(text.words, pa.large_string())
        return pc.index_in(words, self._words_in_arrow).fill_null(len(self.words)).to_numpy()

    @cached_property
    def _words_in_arrow(self) -> Any:
        import pyarrow as pa

        return pa.array(self.words, pa.large_string())


def labelled(
    column: Column, declared: bool, known: Mapping[str, int], spellings: Mapping[float, str]
) -> tuple[Column, Sequence[str]]:
    """A column as text, and the label of each of its words. Where it is all numbers, 1 and 1.0 get the same."""
    text = column.as_text()
    if column.kind != "numeric" or (declared and column.text and not column.declared):
        return text, text.words
    return text, [word if word in known else spellings.get(value_of(word), word) for word in text.words]


def value_of(word: str) -> float:
    """NaN if it spells no number."""
    from fdiv.tables.values.written.numbers import TRUTH, number

    # Long whole numbers stay exact, and still equal their floats.
    if word.isascii() and word.isdigit() and len(word) < 40:
        return int(word)
    return TRUTH.get(word.lower(), number(word, "."))
