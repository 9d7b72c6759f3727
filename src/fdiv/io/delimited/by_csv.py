"""Splits any delimited text, by the csv module. It is slower than Arrow, but knows the line of each row."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv.io.delimited.dialects import LINE, Dialect, SplitError
from fdiv.io.layout.rows import Layout, Row
from fdiv.io.options import ReadOptions


class OpenQuote(InputError):
    """In a part of a file, the next part may yet close it."""

    line = 0
    lines: Sequence[str] = ()  # from that one on, as far as they were read


def split_rows(
    text: memoryview, dialect: Dialect, name: str, skip: int, lines_before: int = 0
) -> Iterator[tuple[Row, list[str]]]:
    """Each row, and the lines that it was made from."""
    line_number = lines_before + skip + 1
    consumed = []

    def lines() -> Iterator[str]:
        for line in islice(LINE.finditer(text), skip, None):
            consumed.append(line[0].decode())
            yield consumed[-1]

    try:
        for cells in dialect.split(lines(), strict=True):
            yield Row(line_number, cells), consumed
            line_number += len(consumed)
            consumed.clear()
    except SplitError:
        error = OpenQuote(
            f"{name}: line {line_number} has a quote that opens a cell, but none that ends it. {_quote_remedy()}."
        )
        error.line, error.lines = line_number, consumed
        raise error from None


def checked_rows(
    text: memoryview, dialect: Dialect, layout: Layout, name: str, options: ReadOptions, lines_before: int = 0
) -> Iterator[Row]:
    """The rows, with an error for one that stray quotes seem to have made of several."""
    for row, lines in split_rows(text, dialect, name, options.skip, lines_before):
        is_short = len(row.cells) < layout.width
        if len(lines) > 1 and not options.quotes:
            is_short_data = is_short and row.line >= layout.first_line
            if is_short_data or _look_like_rows(lines, dialect.delimiter, layout):
                raise InputError(
                    f"{name}: line {row.line} has a quote that joins it to line {row.line + len(lines) - 1}, though "
                    f"the lines look like rows. {_quote_remedy()}; if one cell does span these lines, "
                    f"{option('quotes', True)}."
                )
        if is_short and options.delimiter == " ":
            # pandas writes a missing value between spaces as nothing at all.
            cells = lines[0].split(" ")
            if len(cells) == layout.width:
                row = Row(row.line, [cell.strip('"\r\n') for cell in cells])
        yield row


def _look_like_rows(lines: list[str], delimiter: str, layout: Layout) -> bool:
    """Two stray quotes make one valid cell of all the rows between them. Without the quotes, most would fit."""
    rows = _split_ignoring_stray_quotes(lines, delimiter)
    fitting = 0
    for index, row in enumerate(rows):
        has_table_width = len(row) >= layout.width and not any(row[layout.width :])
        # A stray quote in the header joins it to the rows below.
        may_be_header = index == 0 and len(rows) > 2
        if has_table_width and (may_be_header or not layout.has_mismatch(row)):
            fitting += 1
    return fitting > len(rows) / 2


def _split_ignoring_stray_quotes(lines: list[str], delimiter: str) -> list[list[str]]:
    mark = re.escape(delimiter)
    quoted_cell = re.compile(rf'(?<![^{mark}]) *"(?:[^"]|"")*" *(?![^{mark}\r\n])')
    # A cell whose quotes close on its own line must stay one cell.
    lines = [quoted_cell.sub(lambda cell: cell[0].replace(delimiter, ""), line) for line in lines if line.strip()]
    rows = Dialect(delimiter, quotes=False).split(lines)
    return [[cell.replace('"', "").strip() for cell in row] for row in rows]


def _quote_remedy() -> str:
    as_letters = f"If quotes are only letters here, pass {option('quotes', False)}"
    return f'Close the quote, or write it as "" inside a quoted cell. {as_letters}'
