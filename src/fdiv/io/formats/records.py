"""Reads JSON Lines, or one JSON array of rows."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv._core.text import normalize_name
from fdiv.io.options import INDEX_NOTE, PANDAS_INDEX, NoRows, ReadOptions, check_names, check_width
from fdiv.tables.values.stored import Mixed
from fdiv.tables.values.table import Table

_SPACE = re.compile(r"[\s,]*")
# Objects take far more room than columns, so only so many are held at a time.
_BATCH_ROWS = 5000
# Keys that vary from row to row make a huge, empty table. Past so many cells, at least one in so many must be given.
_MANY_CELLS = 10**7
_SPARSEST = 50
# Deeper objects stay whole, which keeps within Python's limit on recursion.
_DEEPEST = 100
# In a text that comes in chunks, a row that has not ended after so many letters is taken for damaged.
_LONGEST_RECORD = 2**25
# The key that is given to a line which is a bare list.
BARE_LIST = "json"
_NUMBERS = pa.list_(pa.float64())


def read_records(records: Iterator[dict[str, Any]], name: str, options: ReadOptions) -> Table:
    columns = Columns(name)
    while batch := list(islice(records, _BATCH_ROWS)):
        if len(batch) == 1 and not columns.rows and _is_whole_table(batch[0]):
            raise InputError(
                f"{name} is one JSON object, but a table needs an object for each row. "
                "In pandas, save it with to_json(orient='records', lines=True)."
            )
        columns.add(batch)
        columns.rows += len(batch)
    found = columns.finished()
    if not found:
        raise NoRows(f"{name} has no rows.")
    kept = [label for label in found if options.keep_index or label != PANDAS_INDEX]
    check_names([label.strip() for label in kept], name, options)
    notes = [INDEX_NOTE] if len(kept) < len(found) else []
    table = options.table(name, ((label.strip(), as_array(found.pop(label))) for label in kept), notes=notes)
    # Lines that are bare lists have no names.
    if kept == [BARE_LIST] and table.columns[0].vector:
        return Table(name, np.column_stack([column.values for column in table.columns]), named=False)
    return replace(table, omits_empty=True)


def records_of(chunks: Iterable[str], name: str) -> Iterator[dict[str, Any]]:
    return (record for _, record in numbered_records(chunks, name))


def numbered_records(chunks: Iterable[str], name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with the line that it begins on. The text may be cut anywhere."""
    decode = json.JSONDecoder().raw_decode
    text, start = "", 0
    line, counted = 1, 0  # the line at that place in the text
    is_array = None
    for chunk, following in pairwise(chain(chunks, [None])):
        line += text.count("\n", counted, start)
        text = text[start:] + (chunk or "")
        start, counted, stop = 0, 0, len(text)
        if is_array is None:
            opening = re.match(r"\s*\[(?=\s*[\[{])", text)
            is_array, start = bool(opening), opening.end() if opening else 0
        if is_array and following is None:
            stop = len(text.rstrip()) - 1
            if text[stop : stop + 1] != "]":
                raise InputError(f"{name} starts a JSON array, but does not end it. It may have been cut short.")
        while (start := _SPACE.match(text, start).end()) < stop:  # type: ignore[union-attr]
            line += text.count("\n", counted, start)
            counted = start
            try:
                record, start_of_next = decode(text, start)
                if not isinstance(record, dict | list):
                    raise ValueError("A row must be an object")
            except (ValueError, RecursionError) as error:
                if following is not None and stop - start < _LONGEST_RECORD:
                    break
                cause = getattr(error, "msg", str(error)).removesuffix(" at")
                raise InputError(f"{name} could not be read as JSON Lines, at line {line}: {cause}. Mend it.") from None
            yield line, record if isinstance(record, dict) else {BARE_LIST: record}
            start = start_of_next


def spelt_two_ways(file: str, first: str, second: str) -> InputError:
    return InputError(f"{file} has the key {first!r} in some rows and {second!r} in others. Spell them alike.")


def _is_whole_table(record: dict[str, Any]) -> bool:
    """As pandas' to_json writes one, unless told otherwise."""
    key, first = next(iter(record.items()), ("", None))
    holds_rows = any(isinstance(value, list) and value and isinstance(value[0], dict) for value in record.values())
    return isinstance(first, dict) or holds_rows or (key in ("columns", "index") and isinstance(first, list))


class Columns:
    """The values of each key, with nested objects spread out as parent.child."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.cells: dict[str, list[Any]] = {}
        self.parents: set[str] = set()
        self.rows = 0
        self.given = 0  # cells that the file has, rather than lacks

    def add(self, records: list[dict[str, Any]], prefix: str = "") -> None:
        keys = dict.fromkeys(chain.from_iterable(records))
        self.given += sum(map(len, records))
        self._check_size(len(self.cells.keys() | {prefix + key for key in keys}), self.rows + len(records))
        for key in keys:
            label = prefix + key
            cells = [record.get(key) for record in records]
            if dict in map(type, cells) and label.count(".") < _DEEPEST:
                self.parents.add(label)
                self.add([cell if isinstance(cell, dict) else {} for cell in cells], f"{label}.")
                cells = [None if isinstance(cell, dict) else cell for cell in cells]
            column = self.cells.setdefault(label, [])
            if len(column) > self.rows:
                # Both "a.b" and a "b" inside "a" have given this name, which is an error.
                check_names([label, label], self.file, ReadOptions())
            column += [None] * (self.rows - len(column)) + cells

    def finished(self) -> dict[str, list[Any]]:
        spellings: dict[str, str] = {}
        for label, column in self.cells.items():
            column += [None] * (self.rows - len(column))
            other = spellings.setdefault(normalize_name(label), label)
            if other != label and all(a is None or b is None for a, b in zip(column, self.cells[other], strict=True)):
                raise spelt_two_ways(self.file, other, label)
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


def as_array(cells: list[Any]) -> Any:
    """Cells of mixed types go as they would be written in a CSV file."""
    kinds = set(map(type, cells)) - {type(None)}
    try:
        if kinds == {list}:
            return pa.array(cells, _NUMBERS)
        if kinds <= {int, float} or kinds in ({str}, {bool}):
            return pa.array(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):
        if kinds == {list}:
            # `read_columns` reports lists of anything but numbers, if the column is used.
            return pa.array([["no number"]] * len(cells))
    text = [None if cell is None else _written(cell) for cell in cells]
    numbers = [cell if isinstance(cell, float) else np.nan for cell in cells]
    return Mixed(pa.array(text, pa.string()), np.array(numbers))


def _written(cell: Any) -> str:
    return _valid(cell) if isinstance(cell, str) else json.dumps(cell)


def _valid(text: str) -> str:
    """JSON can escape half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()
