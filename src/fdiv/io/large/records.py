"""Copies large JSON Lines, or a large JSON array, to a spool."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv._core.notices import InputError
from fdiv._core.text import normalize_name
from fdiv.io.formats import records
from fdiv.io.large.spool import Spool
from fdiv.io.options import INDEX_NOTE, PANDAS_INDEX, ReadOptions, check_names, check_width
from fdiv.tables.sources.blocks import Block, plain_chunks
from fdiv.tables.sources.passes import Pieces
from fdiv.tables.sources.source import Source
from fdiv.tables.values.arrow_types import is_list
from fdiv.tables.values.stored import Mixed

# Python's objects take some hundred bytes a cell, so only about so many cells are held at a time.
_BLOCK_CELLS = 2**17


class LargeRecords:
    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options
        self.labels: dict[str, None] = {}
        self.parents: set[str] = set()
        self.filled: set[str] = set()
        self.coexisting: set[str] = set()  # names, as they are matched, that some block has in two spellings
        self.named = True

    def source(self, chunks: Iterable[bytes]) -> Source:
        found = records.records_of((chunk.decode() for chunk in chunks), self.name)
        pieces = Spool(self.name).add_all(self._blocks(found))
        labels = [label for label in self.labels if label in self.filled or label not in self.parents]
        if not labels:
            raise InputError(f"{self.name} has no rows.")
        spellings: dict[str, str] = {}
        for label in labels:
            other = spellings.setdefault(normalize_name(label), label)
            if other != label and normalize_name(label) not in self.coexisting:
                raise records.spelt_two_ways(self.name, other, label)

        kept = [label for label in labels if label != PANDAS_INDEX]
        check_names(kept, self.name, self.options)
        names = self.options.used(kept)
        unread = tuple(label for label in kept if label not in names)
        about = {"named": self.named, "notes": (INDEX_NOTE,) if PANDAS_INDEX in labels else (), "unread": unread}
        first = next(pieces[0].read(names, pieces[0].rows, False))
        return Source.of(self.name, Pieces(pieces), names, first, self.options.notation, omits_empty=True, **about)

    def _blocks(self, found: Iterator[dict[str, Any]]) -> Iterator[Block]:
        rows = 2
        while batch := list(islice(found, rows)):
            columns = records.Columns(self.name)
            columns.add(batch)
            columns.rows = len(batch)
            self.parents |= columns.parents
            block = Block(len(batch), self._cells(columns.finished(), is_first=not self.labels))
            self.labels |= dict.fromkeys(block.cells)
            check_width(len(self.labels), self.name)
            # The first two rows show how many a block can have.
            rows = 2 + _BLOCK_CELLS // max(1, block.width)
            unused = self.options.unused(list(block.cells))
            yield Block(block.rows, {name: cells for name, cells in block.cells.items() if name not in unused})

    def _cells(self, columns: dict[str, list[Any]], is_first: bool) -> dict[str, Any]:
        cells = {}
        matched: set[str] = set()
        for label, values in columns.items():
            array = records.as_array(values)
            cells[label.strip()] = array if isinstance(array, Mixed) else plain_chunks(array)
            if values.count(None) < len(values):
                self.filled.add(label.strip())
            (self.coexisting if normalize_name(label) in matched else matched).add(normalize_name(label))
        if list(cells) == [records.BARE_LIST] and (is_first or not self.named):
            return self._spread(cells[records.BARE_LIST])
        return cells

    def _spread(self, lists: Any) -> dict[str, Any]:
        """Lines that are bare lists of numbers have no names."""
        if is_list(getattr(lists, "type", pa.null())) and lists.type.value_type == pa.float64():
            lengths = np.unique(pc.list_value_length(lists).fill_null(0))
            if len(lengths) == 1 and lengths[0] and len(self.labels) in (0, lengths[0]):
                self.named = False
                matrix = pc.list_flatten(lists).to_numpy().reshape(len(lists), -1)
                return {str(position): values for position, values in enumerate(matrix.T)}
        if not self.named:
            raise InputError(f"{self.name} has lists of {len(self.labels):,} numbers, and then others. Mend it.")
        return {records.BARE_LIST: lists}
