"""Splits delimited text quickly, by Arrow, where each line is one row with as many cells as the first."""

import codecs
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fdiv._core.arrays import Booleans
from fdiv._runtime.threads import run
from fdiv.io.contents import one_string
from fdiv.io.delimited.dialects import LINE, Dialect, line_start
from fdiv.io.layout.grid import Grid
from fdiv.io.layout.rows import HEAD_ROWS, Layout
from fdiv.tables.values.stored import Notation
from fdiv.tables.values.written.cells import kind_of, likely_type
from fdiv.tables.values.written.markers import BLANKS

# The text is parsed in parts. One this small stays in cache, and Arrow's memory for it serves the next.
_PART_BYTES = 2**21
# Arrow spends time and memory on each column of each part. So parts grow with the width, and a wide table of a few
# rows is left to the csv module.
_PART_COLUMNS = 200
_WIDE_COLUMNS = 1000
_FEW_BYTES_A_COLUMN = 500
# A float holds every whole number of fewer digits.
_LONG_DIGITS = 15
# Empty lines at the end are looked for in so many bytes.
_END_BYTES = 1000


def fill_grid(grid: Grid, text: memoryview, dialect: Dialect, head: list[list[str]], notation: Notation) -> bool:
    """Whether Arrow could fill it. `head` is the first rows of data."""
    layout = grid.layout
    if not head or len(head[0]) < layout.width or not _suits_arrow(text, dialect, layout.width):
        return False
    end = bytes(text[-_END_BYTES:])
    last_breaks = end.removeprefix(end.rstrip(b"\r\n"))
    data = text[line_start(text, layout.first_line) : len(text) - len(last_breaks)]
    lines = _Lines(data, dialect, layout.width)

    for types in _types_to_try(head, layout, notation):
        columns = lines.parse(types, _float_positions(types, head))
        if columns is None:
            continue
        beyond_header = columns[layout.width :]
        if any(pc.max(pc.binary_length(column)).as_py() for column in beyond_header):
            return False
        if grid.fill_from_columns(columns[: layout.width]):
            grid.skipped.update("empty row" for _ in last_breaks.splitlines()[1:])
            return True
    return False


def _suits_arrow(text: memoryview, dialect: Dialect, width: int) -> bool:
    is_wide_and_short = width > _WIDE_COLUMNS and len(text) < _FEW_BYTES_A_COLUMN * width
    return not is_wide_and_short and dialect.delimiter != " " and dialect.delimiter.isascii()


def _types_to_try(head: list[list[str]], layout: Layout, notation: Notation) -> list[list[Any]]:
    """Those that the first rows suggest, if there are enough rows to go by; and then text, which always fits."""
    all_text = [pa.string()] * len(head[0])
    if len(head) < HEAD_ROWS // 2:
        return [all_text]
    names = layout.names or map(str, range(layout.width))
    columns = zip(names, zip_longest(*head, fillvalue=""), strict=False)
    likely = [likely_type(name, cells, notation) for name, cells in columns]
    # A copy of the header is found by its first cell, as text.
    if layout.names and kind_of(layout.names[0]) != "word":
        likely[0] = pa.string()
    return [likely + all_text[len(likely) :], all_text]


def _float_positions(types: list[Any], head: list[list[str]]) -> list[int]:
    """The columns of numbers, less those of long identifiers, which floats would round."""
    positions = []
    for position, kind in enumerate(types):
        cells = (row[position] for row in head if position < len(row))
        if kind == pa.float64() or (kind == pa.int64() and max(map(len, cells)) < _LONG_DIGITS):
            positions.append(position)
    return positions


class _Lines:
    """The data's text, cut into parts at the ends of lines."""

    def __init__(self, text: memoryview, dialect: Dialect, width: int) -> None:
        step = _PART_BYTES * (1 + width // _PART_COLUMNS)
        cuts = [next(LINE.finditer(text, at)).end() for at in range(step, len(text), step)]
        self._parts = [text[start:end] for start, end in pairwise([0, *cuts, len(text)]) if start < end]
        self._dialect = dialect
        whole_file: Any = text.obj
        self._has_quotes = dialect.quotes and whole_file.find(b'"') >= 0
        self._has_returns = whole_file.find(b"\r") >= 0
        self._row_counts = run(self._count_rows, self._parts, pa.cpu_count(), "Checking lines")

    def parse(self, types: Sequence[Any], float_positions: Sequence[int]) -> list[Any] | None:
        """Columns of these types, or None if the text does not fit them."""
        if not all(self._row_counts):
            return None
        first_rows = np.cumsum([0, *self._row_counts])
        # Each part's numbers go straight to their place, so that they are never held twice.
        floats = {position: np.empty(first_rows[-1]) for position in float_positions}
        fields = {str(position): kind for position, kind in enumerate(types)}
        # An empty line becomes a row of empty cells, and so is counted.
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._dialect.delimiter,
            quote_char='"' if self._dialect.quotes else False,
            ignore_empty_lines=False,
        )
        converting = pyarrow.csv.ConvertOptions(check_utf8=False, column_types=fields, null_values=BLANKS)

        def parse_part(index: int) -> list[Any]:
            part = self._parts[index]
            reading = pyarrow.csv.ReadOptions(column_names=list(fields), block_size=len(part) + 1, use_threads=False)
            table = pyarrow.csv.read_csv(pa.BufferReader(pa.py_buffer(part)), reading, parsing, converting)
            if len(table) != self._row_counts[index]:
                raise pa.ArrowInvalid
            columns = table.columns
            for position, values in floats.items():
                values[first_rows[index] : first_rows[index + 1]] = columns[position].cast(pa.float64()).to_numpy()
                columns[position] = None
            return columns

        try:
            by_part = run(parse_part, range(len(self._parts)), pa.cpu_count(), "Reading lines")
        except pa.ArrowInvalid:
            return None
        columns = []
        for position, parts in enumerate(zip(*by_part, strict=True)):
            chunks = [floats[position]] if position in floats else [chunk for part in parts for chunk in part.chunks]
            columns.append(pa.chunked_array(chunks))
        return columns

    def _count_rows(self, part: memoryview) -> int:
        """Its lines, or 0 if Arrow might misread it. Arrow drops a byte-order mark, and never checks quotes."""
        if bytes(part[:3]) == codecs.BOM_UTF8:
            return 0
        letters = np.frombuffer(part, np.uint8)
        ends_line = letters[:-1] == ord("\n")
        if self._has_returns:
            ends_line |= (letters[:-1] == ord("\r")) & (letters[1:] != ord("\n"))
        if self._has_quotes and not (self._quotes_are_paired(letters, ends_line) or self._cells_are_closed(part)):
            return 0
        return int(np.count_nonzero(ends_line)) + 1

    def _quotes_are_paired(self, letters: np.ndarray, ends_line: Booleans) -> bool:
        """The usual case, and quick to tell: quotes stand only at both ends of cells, or doubled inside."""
        quotes = np.flatnonzero(letters == ord('"'))
        may_adjoin_quote = np.zeros(256, bool)
        may_adjoin_quote[list(f'"\r\n{self._dialect.delimiter}'.encode())] = True
        before_opening = letters.take(quotes[::2] - 1, mode="clip")
        after_closing = letters.take(quotes[1::2] + 1, mode="clip")
        if not (may_adjoin_quote[before_opening].all() and may_adjoin_quote[after_closing].all()):
            return False
        line_ends = np.append(np.flatnonzero(ends_line), len(letters))
        quotes_so_far = quotes.searchsorted(line_ends)
        return not (quotes_so_far % 2).any()

    def _cells_are_closed(self, part: memoryview) -> bool:
        """Slower, but here a quote may also be a letter inside a cell, as in 5" disk."""
        mark = rf"\x{ord(self._dialect.delimiter):02x}"
        quoted = r'"(?:[^"\r\n]|"")*"'
        unquoted = rf' *(?:[^" {mark}\r\n][^{mark}\r\n]*)?'
        cell = f"(?:{quoted}|{unquoted})"
        return pc.match_substring_regex(one_string(part), rf"\A{cell}(?:[{mark}\r\n]{cell})*\z")[0].as_py()
