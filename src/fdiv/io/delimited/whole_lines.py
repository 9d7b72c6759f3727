"""The quick way to parse delimited text, by Arrow, for when each line is one whole row."""

import codecs
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fdiv._runtime.threads import run
from fdiv.io.contents import one_string
from fdiv.io.delimited.dialects import LINE, Dialect
from fdiv.tables.values.markers import BLANKS

# A part this small stays in cache, and Arrow's memory for it serves the next.
_PART_BYTES = 2**21


class WholeLines:
    def __init__(self, text: memoryview, dialect: Dialect, width: int) -> None:
        step = _PART_BYTES * (1 + width // 200)
        cuts = [0, *(next(LINE.finditer(text, at)).end() for at in range(step, len(text), step)), len(text)]
        self._parts, self._dialect = [text[start:end] for start, end in pairwise(cuts) if start < end], dialect
        whole: Any = text.obj
        self._has_quotes, self._has_returns = dialect.quotes and whole.find(b'"') >= 0, whole.find(b"\r") >= 0
        self._rows = run(self._count, self._parts, pa.cpu_count(), "Checking lines")

    def parsed(self, types: Sequence[Any], as_floats: Sequence[int]) -> list[Any] | None:
        """Columns of these types, or None if the text does not fit them. Those of `as_floats` come in one piece."""
        if not all(self._rows):
            return None
        fields, tops = {str(position): kind for position, kind in enumerate(types)}, np.cumsum([0, *self._rows])
        floats = {position: np.empty(tops[-1]) for position in as_floats}
        # An empty line becomes a row of empty cells, and so is counted.
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._dialect.delimiter, quote_char=self._dialect.quotes and '"', ignore_empty_lines=False
        )
        converting = pyarrow.csv.ConvertOptions(check_utf8=False, column_types=fields, null_values=BLANKS)

        def parse(index: int) -> list[Any]:
            part = self._parts[index]
            reading = pyarrow.csv.ReadOptions(column_names=list(fields), block_size=len(part) + 1, use_threads=False)
            found = pyarrow.csv.read_csv(pa.BufferReader(pa.py_buffer(part)), reading, parsing, converting)
            if len(found) != self._rows[index]:
                raise pa.ArrowInvalid
            columns = found.columns
            for position, values in floats.items():
                values[tops[index] : tops[index + 1]] = columns[position].cast(pa.float64()).to_numpy()
                columns[position] = None
            return columns

        try:
            by_part = run(parse, range(len(self._parts)), pa.cpu_count(), "Reading lines")
        except pa.ArrowInvalid:
            return None
        return [
            pa.chunked_array([floats[i]] if i in floats else [chunk for part in parts for chunk in part.chunks])
            for i, parts in enumerate(zip(*by_part, strict=True))
        ]

    def _count(self, part: memoryview) -> int:
        """Its lines; or 0 unless every quote that opens a cell closes it on the same line, which Arrow never checks."""
        letters = np.frombuffer(part, np.uint8)
        ends = letters[:-1] == ord("\n")
        if self._has_returns:
            ends |= (letters[:-1] == ord("\r")) & (letters[1:] != ord("\n"))
        is_whole = not self._has_quotes or self._are_paired(letters, ends) or self._are_closed(part)
        return int(np.count_nonzero(ends)) + 1 if is_whole and bytes(part[:3]) != codecs.BOM_UTF8 else 0

    def _are_paired(self, letters: np.ndarray, ends: np.ndarray) -> bool:
        """The usual case, and quick to tell: quotes stand only at both ends of cells, or doubled inside."""
        quotes, is_edge = np.flatnonzero(letters == ord('"')), np.zeros(256, bool)
        is_edge[list(f'"\r\n{self._dialect.delimiter}'.encode())] = True
        outside = letters.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
        before_ends = quotes.searchsorted(np.append(np.flatnonzero(ends), len(letters)))
        return bool(is_edge[outside].all() and not (before_ends % 2).any())

    def _are_closed(self, part: memoryview) -> bool:
        """Here a quote may also be a letter inside a cell, as in 5" disk."""
        mark = rf"\x{ord(self._dialect.delimiter):02x}"
        cell = rf'(?:"(?:[^"\r\n]|"")*"| *(?:[^" {mark}\r\n][^{mark}\r\n]*)?)'
        return pc.match_substring_regex(one_string(part), rf"\A{cell}(?:[{mark}\r\n]{cell})*\z")[0].as_py()
