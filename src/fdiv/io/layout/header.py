"""Finds the header, any title above it and any units below it."""

import re
from collections import Counter
from itertools import zip_longest
from statistics import median_low
from typing import NamedTuple

from fdiv._core.text import count, shortened
from fdiv.io.layout.rows import Layout, Row, is_comment, lower_half, usual_width
from fdiv.tables.values.written.cells import kind_of

_TYPED_KINDS = ("number", "time")


class _Head(NamedTuple):
    """A file's first rows, and what their lower half shows of the data."""

    rows: list[list[str]]
    lines: list[int]
    data: Layout
    delimiter: str | None
    starts_quoted: bool
    usual_cells: int  # that are filled in a row of data
    most_cells: int  # in any row of data, filled or not
    used_columns: int  # in which some row of data has a value

    def adjoins_next(self, index: int) -> bool:
        """Whether the next row follows without an empty line."""
        return index + 1 < len(self.lines) and self.lines[index + 1] == self.lines[index] + 1


class _Merit(NamedTuple):
    """How well a row would do as the header. The fields are compared in turn."""

    columns_named: int
    is_no_wider: bool
    is_no_comment: bool
    adjoins_next: bool
    is_no_sentence: bool


def find_layout(
    first_rows: list[Row], has_header: bool | None, delimiter: str | None = None, starts_quoted: bool = False
) -> Layout:
    """`first_rows` come from `head_of`. `starts_quoted` says that each of their lines starts with a quote."""
    head = _survey(first_rows, delimiter, starts_quoted)
    header = None if has_header is False else _find_header(head, must_exist=bool(has_header))
    if header is None:
        titles = next((index for index, row in enumerate(head.rows) if not _is_title(row, head)), 0)
        return head.data._replace(first_line=head.lines[titles], notes=[*_title_notes(titles), "no header"])

    notes = _title_notes(header)
    names = head.rows[header]
    if _omits_row_names(head, header):
        names = ["", *names]
    if head.data.has_typed_value(names) and not has_header and not is_comment(names):
        notes.append(f"took {_quoted(names)} for the header")

    last_above_data = header
    if _is_units(head, header + 1):
        last_above_data += 1
        notes.append(f"skipped a line under the header, {_quoted(head.rows[last_above_data])}")
    width = max(position for position, name in enumerate(names, 1) if name)
    return Layout(names[:width], width, head.lines[last_above_data] + 1, head.data.kinds, notes, head.lines[header])


def _survey(first_rows: list[Row], delimiter: str | None, starts_quoted: bool) -> _Head:
    rows = [row.cells for row in first_rows]
    body = lower_half(rows)
    columns = list(zip_longest(*body, fillvalue=""))
    kinds = {}
    for position, column in enumerate(columns):
        counts = Counter(map(kind_of, column))
        kind = max(_TYPED_KINDS, key=counts.__getitem__)
        if counts[kind] > counts["word"]:
            kinds[position] = kind
    return _Head(
        rows=rows,
        lines=[row.line for row in first_rows],
        data=Layout(names=None, width=usual_width(body), first_line=0, kinds=kinds, notes=[]),
        delimiter=delimiter,
        starts_quoted=starts_quoted,
        usual_cells=median_low(map(_filled, body)),
        most_cells=len(columns),
        used_columns=sum(map(any, columns)),
    )


def _find_header(head: _Head, must_exist: bool) -> int | None:
    """Its index among the rows."""
    full_rows = [index for index, row in enumerate(head.rows) if _columns_named(row) >= head.usual_cells]
    for index in range(full_rows[0] + 1):
        if _omits_row_names(head, index):
            return index
    if head.data.kinds:
        return _header_of_typed_table(head, full_rows, must_exist)
    return _header_of_text_table(head, full_rows, must_exist)


def _header_of_text_table(head: _Head, full_rows: list[int], must_exist: bool) -> int | None:
    """The first full row, unless its values come again below."""

    def may_be_header(index: int) -> bool:
        row = head.rows[index]
        return not is_comment(row) and (head.adjoins_next(index) or len(row) <= head.most_cells)

    first = next(filter(may_be_header, full_rows), full_rows[0])
    if must_exist or not _repeats_below(head.rows[first], head.rows[first + 1 :]):
        return first
    # NumPy writes the names as a comment.
    above = first - 1
    return above if above in full_rows and is_comment(head.rows[above]) else None


def _header_of_typed_table(head: _Head, full_rows: list[int], must_exist: bool) -> int | None:
    """The best of the rows above the data that have a word over a column of numbers or times."""
    first_data = _first_data_row(head, full_rows)
    merits = {index: _merit(head, index) for index in range(first_data) if _may_be_names(head.rows[index], head)}
    if merits:
        best = max(merits.values())
        tied = [index for index, merit in merits.items() if merit == best]
        # Units come after the names, and comments and sentences before them.
        return tied[0] if best.is_no_comment and best.is_no_sentence else tied[-1]
    if must_exist:
        return full_rows[0]
    if first_data > 0 and _heads_index_and_text(head, first_data - 1):
        return first_data - 1
    if first_data == full_rows[0] and _has_numbers_as_names(head.rows[first_data], head.rows[first_data + 1 :]):
        return first_data
    return None


def _first_data_row(head: _Head, full_rows: list[int]) -> int:
    first_alone = None
    for index in full_rows:
        row = head.rows[index]
        if head.data.has_mismatch(row) or not head.data.has_typed_value(row):
            continue
        # A line such as "Rows, 200" above a gap belongs to the title.
        if head.adjoins_next(index):
            return index
        if first_alone is None:
            first_alone = index
    return len(head.rows) if first_alone is None else first_alone


def _may_be_names(row: list[str], head: _Head) -> bool:
    may_be_split_prose = head.delimiter == " " or is_comment(row)
    if may_be_split_prose and _filled(row) > head.most_cells:
        return False
    return _columns_named(row) > head.usual_cells / 2 and _has_word_over_values(row, head)


def _merit(head: _Head, index: int) -> _Merit:
    row = head.rows[index]
    return _Merit(
        columns_named=min(_columns_named(row), head.used_columns),
        is_no_wider=len(row) <= head.most_cells,
        is_no_comment=not is_comment(row),
        adjoins_next=head.adjoins_next(index),
        is_no_sentence=head.used_columns > 1 or " " not in row[0],
    )


def _has_word_over_values(row: list[str], head: _Head) -> bool:
    """A word that comes again in its column is a value, unless the whole row does, as where files were joined."""
    others = [other for other in head.rows if other != row]
    unique = [j for j, cell in enumerate(row) if all(other[j : j + 1] != [cell] for other in others)]
    if not any(head.data.is_mismatch(j, row[j]) for j in unique):
        return False
    return head.rows.count(row) == 1 or len(unique) == len(row) > 1


def _repeats_below(row: list[str], below: list[list[str]]) -> bool:
    """Whether most of its cells come again in their columns, of the columns that repeat anything."""
    if all(kind_of(cell) == "missing" for cell in row):
        return True
    columns = zip(row, zip_longest(*below, fillvalue=""), strict=False)
    comes_again = [cell in column for cell, column in columns if cell and len(set(column)) < len(column)]
    return sum(comes_again) > len(comes_again) / 2


def _heads_index_and_text(head: _Head, index: int) -> bool:
    """pandas writes row numbers under an empty name. If all else is text, no name stands over numbers."""
    row, *below = head.rows[index:]
    if set(head.data.kinds) != {0} or row[0] or not all(row[1:]):
        return False
    labels = [other[0] for other in below]
    are_row_numbers = all(map(str.isdigit, labels)) and len(set(labels)) == len(labels)
    return are_row_numbers and not _repeats_below(row, below)


def _has_numbers_as_names(row: list[str], below: list[list[str]]) -> bool:
    """Years; or 0, 1, 2, as pandas names columns unless told otherwise."""
    numbers = {position: cell for position, cell in enumerate(row) if kind_of(cell) == "number"}
    names = list(numbers.values())
    values = [cell for other in below for position, cell in enumerate(other) if position in numbers]
    if _counts_from(0, names):
        # Among whole numbers, 0, 1 is too likely a row of data.
        return len(names) > 2 or any(map(_is_fraction, values))
    are_distinct = len(set(names)) == len(names) > 1
    return are_distinct and all(map(_is_year, names)) and not any(map(_is_year, values))


def _omits_row_names(head: _Head, index: int) -> bool:
    """Whether this is a header from R's write.table, which starts each row with a name but gives that column none."""
    names, *below = head.rows[index:]
    is_one_short = all(len(row) == len(names) + 1 for row in below) and any(row[-1] for row in below)
    if not is_one_short or not all(names) or is_comment(names):
        return False
    row_names = [row[0] for row in below]
    are_distinct = len(set(row_names)) == len(row_names) > 1
    if not are_distinct or any(map(_is_fraction, row_names)):
        return False
    are_row_numbers = _counts_from(0, row_names) or _counts_from(1, row_names)
    if head.delimiter == "," and not head.starts_quoted:
        values = [row[1:] for row in below] if are_row_numbers else below
        if _may_have_decimal_commas(values):
            return False
    if are_row_numbers:
        return head.starts_quoted or _has_no_values(names) or head.data.has_mismatch(["", *names])

    # A title may be one cell short too, but then the header follows it, or it is a single cell.
    data_follows = not head.data.has_mismatch(below[0]) if head.data.kinds else _repeats_below(below[0], below[1:])
    return data_follows and _has_no_values(names) and (head.starts_quoted or len(names) > 1)


def _may_have_decimal_commas(rows: list[list[str]]) -> bool:
    """Unquoted, they also make one cell too many."""
    for position in range(len(rows[0]) - 1):
        rejoined = (f"{row[position]},{row[position + 1]}" for row in rows)
        if all(re.fullmatch(r"-?\d+,\d+", cell) for cell in rejoined):
            return True
    return False


def _is_units(head: _Head, index: int) -> bool:
    """Or a rule drawn under the header."""
    if index + 1 >= len(head.rows):
        return False
    row, *below = head.rows[index:]
    if not _has_no_values(row) or row in below or any(map(head.data.has_mismatch, below)):
        return False
    if all(re.fullmatch(r"[-=:+]*", cell) for cell in row):
        # In a table of text, - and + are values.
        is_markdown_rule = not row[0] and all(len(cell) != 1 for cell in row)
        return bool(head.data.kinds) or is_markdown_rule

    units = {cell for position, cell in enumerate(row) if head.data.is_mismatch(position, cell)}
    # "<5" is data, and so is a name beside "absent".
    if any(re.match(r"\W*\d+(?![\d/])", unit) for unit in units):
        return False
    has_text = any(re.match(r"\w", cell) for position, cell in enumerate(row) if position not in head.data.kinds)
    return len(units) >= (2 if has_text else 1)


def _is_title(row: list[str], head: _Head) -> bool:
    """In a file with no header."""
    if len(row) == 1 < head.data.width and kind_of(row[0]) == "word":
        return True
    may_be_data = len(row) == head.data.width and head.data.has_typed_value(row)
    if is_comment(row) and not may_be_data:
        return True
    return _has_no_values(row) and _has_word_over_values(row, head)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _columns_named(row: list[str]) -> int:
    """An empty first cell counts, since an index column has no name."""
    return _filled(row) if row[0] else _filled(row) + 1


def _has_no_values(row: list[str]) -> bool:
    return not any(kind_of(cell) in _TYPED_KINDS for cell in row)


def _counts_from(start: int, cells: list[str]) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, start))


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", cell))


def _is_fraction(cell: str) -> bool:
    return kind_of(cell) == "number" and ("." in cell or "," in cell)


def _title_notes(titles: int) -> list[str]:
    return [f"skipped {count(titles, 'title line')}"] if titles else []


def _quoted(row: list[str]) -> str:
    return repr(shortened(", ".join(filter(None, row)), 30))
