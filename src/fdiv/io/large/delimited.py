"""Copies large delimited text to a spool, a chunk of lines at a time, by the rules of the reader of small files."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv._runtime.threads import streamed
from fdiv.io.delimited import by_arrow, by_csv
from fdiv.io.delimited.reader import find_footer, survey
from fdiv.io.large.spool import Spool, Spooled
from fdiv.io.large.streams import count_lines, in_whole_lines
from fdiv.io.layout.footers import SUMMED_COLUMNS, TOTALS_NOTE, ends_in_totals
from fdiv.io.layout.grid import Grid, first_filled
from fdiv.io.layout.rows import Row
from fdiv.io.options import ReadOptions
from fdiv.tables.sources.blocks import Block
from fdiv.tables.sources.passes import MOST_THREADS, Pieces
from fdiv.tables.sources.source import Source
from fdiv.tables.values.columns import read_columns
from fdiv.tables.values.table import Column

# Each column of a chunk has a cost of its own, so chunks grow by this much for every so many columns.
_CHUNK_BYTES, _CHUNK_COLUMNS = 2**20, 250
# A quote that is still open after so many bytes is taken never to close.
_LONGEST_ROW = 2**25


class _Chunk(NamedTuple):
    text: bytes
    lines_before: int
    is_last: bool


class _Rows(NamedTuple):
    """What a chunk has given."""

    grid: Grid
    piece: Spooled | None
    sums: dict[int, float]  # by position, to tell a last row of totals


class LargeDelimited:
    def __init__(self, start: bytes, name: str, options: ReadOptions) -> None:
        """`start` is whole lines, enough to show the layout."""
        self.name = name
        self.dialect, head, self.layout = survey(memoryview(start), name, options)
        self.options = options
        self.notation = replace(options, delimiter=self.dialect.delimiter).notation
        # With a single row to go by, Arrow reads every column as text.
        self.first_row = [row.cells for row in head if row.line >= self.layout.first_line][:1]
        self.examples = ["" if self.layout.names else "any"] * self.layout.width

    def source(self, chunks: Iterable[bytes]) -> Source:
        """`chunks` are all the text, from its start."""
        names, _ = self._summary().names_and_notes(self._options)
        used = set(self.options.used(list(names.values())))
        self.spooled = {position: name for position, name in names.items() if name in used}
        self.spool = Spool(self.name)
        self.examples = [""] * self.layout.width

        summary = self._summary()
        pieces: list[Spooled] = []
        sums: Counter[int] = Counter()
        last = None
        for rows in self._all_rows(chunks):
            summary.count_in(rows.grid)
            if rows.piece:
                self._look_for_values(rows.grid)
                pieces.append(rows.piece)
                sums.update(last.sums if last else {})
                last = rows
        if last is None:
            raise InputError(f"{self.name} has a header but no rows.")

        summary.columns = self._summary().columns
        names, notes = summary.names_and_notes(self._options)
        if self._ends_in_totals(last.grid, sums):
            notes.append(TOTALS_NOTE)
            pieces[-1] = replace(pieces[-1], rows=pieces[-1].rows - 1)
        read = [name for name in names.values() if name in used]
        unread = tuple(name for name in names.values() if name not in used)
        first = next(pieces[0].read(read, pieces[0].rows, False))
        about = {"named": bool(self.layout.names), "notes": tuple(notes), "unread": unread}
        return Source.of(self.name, Pieces(pieces), read, first, self.notation, **about)

    @property
    def _options(self) -> ReadOptions:
        return replace(self.options, delimiter=self.dialect.delimiter)

    def _summary(self) -> Grid:
        """A grid of one row, with a value in each column that has had any."""
        grid = Grid(self.name, self.layout)
        grid.columns = [pa.array([example]) for example in self.examples]
        return grid

    def _look_for_values(self, grid: Grid) -> None:
        for position, example in enumerate(self.examples):
            if not (example or (self.layout.names and self.layout.names[position])):
                self.examples[position] = first_filled(grid.columns[position]) or ""

    def _all_rows(self, chunks: Iterable[bytes]) -> Iterator[_Rows]:
        """Arrow tries every chunk, side by side. One that it cannot split, or that starts inside a row, goes slowly."""
        unfinished = _Chunk(b"", 0, False)
        for chunk, rows in streamed(self._by_arrow, self._numbered(chunks), min(pa.cpu_count(), MOST_THREADS)):
            if unfinished.text:
                chunk = _Chunk(unfinished.text + chunk.text, unfinished.lines_before, chunk.is_last)
            if unfinished.text or rows is None:
                rows, unfinished = self._by_csv(chunk)
            yield rows

    def _numbered(self, chunks: Iterable[bytes]) -> Iterator[_Chunk]:
        """The last is two in one, so that it has all the notes under the table. It comes without them."""
        texts = in_whole_lines(chunks, _CHUNK_BYTES * (1 + self.layout.width // _CHUNK_COLUMNS), self.name)
        text = next(texts)
        while count_lines(text) < self.layout.first_line and (more := next(texts, b"")):
            text += more
        lines_before = 0
        following = next(texts, b"")
        for later in texts:
            yield _Chunk(text, lines_before, False)
            lines_before += count_lines(text)
            text, following = following, later
        text += following
        layout = self.layout._replace(first_line=1) if lines_before else self.layout
        if footer := find_footer(memoryview(text), self.dialect, layout):
            text = text[: footer.start]
            self.layout.notes.append(footer.note)
        yield _Chunk(text, lines_before, True)

    def _by_arrow(self, chunk: _Chunk) -> tuple[_Chunk, _Rows | None]:
        grid = Grid(self.name, self.layout._replace(first_line=1) if chunk.lines_before else self.layout)
        is_split = not chunk.text.isspace() and by_arrow.fill_grid(
            grid, memoryview(chunk.text), self.dialect, self.first_row, self.notation
        )
        return chunk, self._spooled(grid) if is_split else None

    def _by_csv(self, chunk: _Chunk) -> tuple[_Rows, _Chunk]:
        """Its whole rows, and the start of one that the next chunk goes on with."""
        options = replace(self.options, skip=0) if chunk.lines_before else self.options
        rows = by_csv.checked_rows(
            memoryview(chunk.text), self.dialect, self.layout, self.name, options, chunk.lines_before
        )
        unfinished = _Chunk(b"", 0, False)

        def whole_rows() -> Iterator[Row]:
            nonlocal unfinished
            try:
                yield from rows
            except by_csv.OpenQuote as error:
                unfinished = _Chunk("".join(error.lines).encode(), error.line - 1, False)
                reaches_end = chunk.text.endswith(unfinished.text)
                if chunk.is_last or not reaches_end or len(unfinished.text) > _LONGEST_ROW:
                    raise

        grid = Grid(self.name, self.layout)
        grid.fill_from_rows(whole_rows(), is_aligned=self.dialect.delimiter == " ")
        return self._spooled(grid), unfinished

    def _spooled(self, grid: Grid) -> _Rows:
        if not grid.columns or not len(grid.columns[0]):
            return _Rows(grid, None, {})
        cells = {name: pa.chunked_array(grid.columns[position]) for position, name in self.spooled.items()}
        sums = {int(column.name): float(np.nansum(column.values)) for column in self._numbers(grid)}
        return _Rows(grid, self.spool.add(Block(len(grid.columns[0]), cells)), sums)

    def _numbers(self, grid: Grid) -> list[Column]:
        """The columns that a row of totals would add up, named by their positions."""
        kinds = self.layout.kinds
        positions = (at for at in range(min(self.layout.width, SUMMED_COLUMNS)) if kinds.get(at) == "number")
        columns = read_columns(((str(at), grid.columns[at]) for at in positions), self.notation._replace(categories=()))
        return [column for column in columns if column.kind == "numeric"]

    def _ends_in_totals(self, grid: Grid, sums: Counter[int]) -> bool:
        """One more row stands for all those of the earlier chunks."""
        columns = [
            column._replace(values=np.insert(column.values, -1, sums[int(column.name)]))
            for column in self._numbers(grid)
        ]
        last_row = [str(column[-1]) for column in grid.columns]
        return ends_in_totals(columns, last_row, self.layout)
