"""Reads JSON Lines, or one JSON array of rows."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv._core.text import normalize_name
from fdiv.io.options import ReadOptions, check_names, check_width
from fdiv.tables.values.stored import Mixed
from fdiv.tables.values.table import Table

_SPACE = re.compile(r"[\s,]*")
_BATCH = 5000
# Past so many cells, at least one in so many must be given.
_MANY_CELLS, _SPARSEST = 10**7, 50
_NUMBERS = pa.list_(pa.float64())


def read_json(text: str, name: str, options: ReadOptions) -> Table:
    columns = _Columns(name)
    records = records_of(text, name)
    while batch := list(islice(records, _BATCH)):
        if len(batch) == 1 and not columns.rows and _is_whole_table(batch[0]):
            raise InputError(
                f"{name} is one JSON object, but a table needs an object for each row. "
                "In pandas, save it with to_json(orient='records', lines=True)."
            )
        columns.add(batch)
        columns.rows += len(batch)
    found = columns.finished()
    if not found:
        raise InputError(f"{name} has no rows.")
    kept = [label for label in found if label != "Unnamed: 0"]
    check_names([label.strip() for label in kept], name, options)
    notes = ["left out the unnamed index column"] * (len(kept) < len(found))
    table = options.table(name, ((label.strip(), _array(found.pop(label))) for label in kept), notes=notes)
    # Lines that are bare lists have no names.
    if kept == ["json"] and table.columns[0].vector:
        return Table(name, np.column_stack([column.values for column in table.columns]), named=False)
    return table


def records_of(text: str, name: str) -> Iterator[dict[str, Any]]:
    def past_space(position: int) -> int:
        return _SPACE.match(text, position).end()  # type: ignore[union-attr]

    decode, opening = json.JSONDecoder().raw_decode, re.match(r"\s*\[(?=\s*[\[{])", text)
    start, stop = (opening.end(), len(text.rstrip()) - 1) if opening else (0, len(text))
    if opening and text[stop] != "]":
        raise InputError(f"{name} starts a JSON array, but does not end it. It may have been cut short.")
    while (start := past_space(start)) < stop:
        try:
            record, end = decode(text, start)
            if not isinstance(record, dict | list):
                raise ValueError("A row must be an object")
        except (ValueError, RecursionError) as error:
            line, cause = text.count("\n", 0, start) + 1, getattr(error, "msg", str(error)).removesuffix(" at")
            raise InputError(f"{name} could not be read as JSON Lines, at line {line}: {cause}. Mend it.") from None
        yield record if isinstance(record, dict) else {"json": record}
        start = end


def _is_whole_table(record: dict[str, Any]) -> bool:
    key, first = next(iter(record.items()), ("", None))
    holds_rows = any(isinstance(value, list) and value and isinstance(value[0], dict) for value in record.values())
    return isinstance(first, dict) or holds_rows or (key in ("columns", "index") and isinstance(first, list))


class _Columns:
    """The values of each key, with nested objects spread out as parent.child."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.cells: dict[str, list[Any]] = {}
        self.parents: set[str] = set()
        self.rows = self.given = 0

    def add(self, records: list[dict[str, Any]], prefix: str = "") -> None:
        keys = dict.fromkeys(chain.from_iterable(records))
        self.given += sum(map(len, records))
        self._check_size(len(self.cells.keys() | {prefix + key for key in keys}), self.rows + len(records))
        for key in keys:
            label, cells = prefix + key, [record.get(key) for record in records]
            if dict in map(type, cells) and label.count(".") < 100:
                self.parents.add(label)
                self.add([cell if isinstance(cell, dict) else {} for cell in cells], f"{label}.")
                cells = [None if isinstance(cell, dict) else cell for cell in cells]
            column = self.cells.setdefault(label, [])
            if len(column) > self.rows:
                check_names([label, label], self.file, ReadOptions())
            column += [None] * (self.rows - len(column)) + cells

    def finished(self) -> dict[str, list[Any]]:
        spellings: dict[str, str] = {}
        for label, column in self.cells.items():
            column += [None] * (self.rows - len(column))
            other = spellings.setdefault(normalize_name(label), label)
            if other != label and all(a is None or b is None for a, b in zip(column, self.cells[other], strict=True)):
                raise InputError(
                    f"{self.file} has the key {other!r} in some rows and {label!r} in others. Spell them alike."
                )
        emptied = {label for label in self.parents if self.cells[label].count(None) == self.rows}
        found = {_valid(label): column for label, column in self.cells.items() if label not in emptied}
        self.cells = {}
        return found

    def _check_size(self, columns: int, rows: int) -> None:
        if columns * rows > max(_MANY_CELLS, _SPARSEST * self.given):
            raise InputError(
                f"{self.file} has {columns:,} different keys in its first {rows:,} rows, and few of them in each. "
                "A key names a column: store names that vary as values."
            )
        check_width(columns, self.file)


def _array(cells: list[Any]) -> Any:
    """Cells of mixed types go as they would be written in a CSV file."""
    kinds = set(map(type, cells)) - {type(None)}
    try:
        if kinds == {list}:
            return pa.array(cells, _NUMBERS)
        if kinds <= {int, float} or kinds in ({str}, {bool}):
            return pa.array(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):
        if kinds == {list}:
            return pa.array([["no number"]] * len(cells))
    text = [cell if cell is None else _valid(cell) if isinstance(cell, str) else json.dumps(cell) for cell in cells]
    numbers = [cell if isinstance(cell, float) else np.nan for cell in cells]
    return Mixed(pa.array(text, pa.string()), np.array(numbers))


def _valid(text: str) -> str:
    """JSON can spell half a letter."""
    return text.encode(errors="backslashreplace").decode()
