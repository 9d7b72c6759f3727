"""Finds the header, any title above it and any units below it. A row that may be data is data."""

import re
from collections import Counter
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from fdiv._core.text import count, shortened
from fdiv.io.layout.rows import lower, usual_width
from fdiv.tables.values.cells import kind_of

if TYPE_CHECKING:
    from fdiv.io.delimited.dialects import Dialect

_VALUES = ("number", "time")


class Row(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]


class Layout(NamedTuple):
    names: list[str] | None
    width: int
    first_line: int  # no line from here on is a title, the header or units
    kinds: dict[int, str]  # of the columns that hold numbers or times
    notes: list[str]
    header_line: int = 0

    def is_foreign(self, position: int, cell: str) -> bool:
        """Whether a cell is not what its column holds."""
        return position in self.kinds and kind_of(cell) not in (self.kinds[position], "missing")

    def strangers(self, cells: list[str]) -> list[str]:
        return [cell for position, cell in enumerate(cells) if self.is_foreign(position, cell)]

    def fits(self, cells: list[str]) -> bool:
        """Whether some cell is a number or a time, in a column of them."""
        return any(kind_of(cell) == self.kinds.get(position) for position, cell in enumerate(cells))


def find_layout(head: list[Row], has_header: bool | None, dialect: "Dialect") -> Layout:
    """`head` is the first rows that are not empty, with their cells trimmed."""
    rows = [row.cells for row in head]
    body = lower(rows)
    tallies = [Counter(map(kind_of, column)) for column in zip_longest(*body, fillvalue="")]
    kinds = {j: kind for j, n in enumerate(tallies) if n[kind := max(_VALUES, key=n.__getitem__)] > n["word"]}
    table = Layout(None, usual_width(body), 0, kinds, [])
    header = None if has_header is False else _header(head, table, bool(has_header), dialect)
    if header is None:
        titles = next((i for i, row in enumerate(rows) if not _is_title(row, rows, table)), 0)
        return table._replace(first_line=head[titles].line, notes=[*_skipped(rows[:titles]), "no header"])

    names, below, notes = rows[header], rows[header + 1 :], _skipped(rows[:header])
    if _lacks_row_names(rows[header:], table, dialect):
        names = ["", *names]
    is_doubtful = table.fits(names) or (kinds and names is rows[header] and not table.strangers(names))
    if is_doubtful and not has_header and not _is_comment(names):
        notes.append(f"took {_quoted(names)} for the header")
    if is_units := len(below) > 1 and _is_units(below[0], below[1:], table):
        notes.append(f"skipped a line under the header, {_quoted(below[0])}")
    first = header + 1 + is_units
    width = max(position for position, name in enumerate(names, 1) if name)
    return Layout(names[:width], width, head[first - 1].line + 1, kinds, notes, head[header].line)


def _header(head: list[Row], table: Layout, is_certain: bool, dialect: "Dialect") -> int | None:
    rows = [row.cells for row in head]
    body = lower(rows)
    usual = sorted(map(_filled, body))[(len(body) - 1) // 2]
    used, longest = sum(map(any, zip_longest(*body))), max(map(len, body))
    full = [i for i, row in enumerate(rows) if _filled(row) + (not row[0]) >= usual]

    def is_joined(i: int) -> bool:
        return i + 1 < len(head) and head[i + 1].line == head[i].line + 1

    if (short := next((i for i in range(full[0] + 1) if _lacks_row_names(rows[i:], table, dialect)), None)) is not None:
        return short
    if not table.kinds:
        first = next(
            (i for i in full if not _is_comment(rows[i]) and (is_joined(i) or len(rows[i]) <= longest)), full[0]
        )
        if _repeats_below(rows[first], rows[first + 1 :]) and not is_certain:
            return first - 1 if first and _is_comment(rows[first - 1]) and first - 1 in full else None
        return first

    def is_data(row: list[str]) -> bool:
        return not table.strangers(row) and table.fits(row)

    def may_name(i: int) -> bool:
        row = rows[i]
        fits = _filled(row) <= longest or not (dialect.delimiter == " " or _is_comment(row))
        return fits and 2 * (_filled(row) + (not row[0])) > usual and _has_names(row, rows, table)

    def merit(i: int) -> tuple[int, ...]:
        row = rows[i]
        size = min(_filled(row) + (not row[0]), used)
        return size, len(row) <= longest, not _is_comment(row), is_joined(i), used > 1 or " " not in row[0]

    # A line such as "Rows, 200" above a gap belongs to the title.
    data = next(
        chain(
            (i for i in full if is_joined(i) and is_data(rows[i])), (i for i in full if is_data(rows[i])), [len(rows)]
        )
    )
    if candidates := list(filter(may_name, range(data))):
        best = max(map(merit, candidates))
        equals = [i for i in candidates if merit(i) == best]
        # Comments and sentences come before the names, and units after them.
        return equals[0 if best[2] and best[4] else -1]
    if is_certain:
        return full[0]
    return data if data == full[0] and _numbers_as_names(rows[data], rows[data + 1 :]) else None


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and (len(row) == 1 or row[0][1:2].isspace() or row[0][1:2] == "#")


def _has_names(row: list[str], rows: list[list[str]], table: Layout) -> bool:
    """Whether it has a word above numbers. One that comes again in its column is a value, unless files were joined."""
    others = [other for other in rows if other != row]
    own = [j for j, cell in enumerate(row) if all(other[j : j + 1] != [cell] for other in others)]
    return any(table.is_foreign(j, row[j]) for j in own) and (rows.count(row) == 1 or len(own) == len(row) > 1)


def _is_wordy(row: list[str]) -> bool:
    return not any(kind_of(cell) in _VALUES for cell in row)


def _is_title(row: list[str], rows: list[list[str]], table: Layout) -> bool:
    is_lone = len(row) == 1 < table.width and kind_of(row[0]) == "word"
    is_comment = _is_comment(row) and not (len(row) == table.width and table.fits(row))
    return is_lone or is_comment or (_is_wordy(row) and _has_names(row, rows, table))


def _repeats_below(row: list[str], below: list[list[str]]) -> bool:
    """In a table of text, names are not among their columns' values."""
    columns = zip(row, zip_longest(*below, fillvalue=""), strict=False)
    found = [cell in column for cell, column in columns if cell and len(set(column)) < len(column)]
    return 2 * sum(found) > len(found) or all(kind_of(cell) == "missing" for cell in row)


def _numbers_as_names(row: list[str], below: list[list[str]]) -> bool:
    """Years; or 0, 1, 2, as pandas names columns unless told otherwise."""

    def is_year(cell: str) -> bool:
        return bool(re.fullmatch(r"(19|20)\d\d", cell))

    numbers = {j: cell for j, cell in enumerate(row) if kind_of(cell) == "number"}
    labels, under = list(numbers.values()), [cell for each in below for j, cell in enumerate(each) if j in numbers]
    if labels == [str(i) for i in range(len(labels))]:
        return len(labels) > 2 or any(map(_is_fraction, under))
    return len(set(labels)) == len(labels) > 1 and all(map(is_year, labels)) and not any(map(is_year, under))


def _is_fraction(cell: str) -> bool:
    return kind_of(cell) == "number" and ("." in cell or "," in cell)


def _lacks_row_names(rows: list[list[str]], table: Layout, dialect: "Dialect") -> bool:
    """R's write.table starts each row with its name, and leaves that column out of the header, the first row here."""
    names, *below = rows
    if not all(names) or not all(len(row) == len(names) + 1 for row in below) or not any(row[-1] for row in below):
        return False
    first = [row[0] for row in below]
    if not len(set(first)) == len(first) > 1 or any(map(_is_fraction, first)) or _is_comment(names):
        return False
    is_counted = any(first == [str(start + i) for i in range(len(below))] for start in (0, 1))
    # An unquoted decimal comma also makes one cell too many.
    pairs = range(is_counted, len(names)) if dialect.delimiter == "," and not dialect.is_labelled else ()
    if any(all(re.fullmatch(r"-?\d+,\d+", ",".join(row[j : j + 2])) for row in below) for j in pairs):
        return False
    # A title may also be one cell short, and a short row of data too.
    is_named = (
        bool(table.strangers(["", *names])) or set(table.kinds) <= {0} or (dialect.is_labelled and first[0] == "1")
    )
    is_data = not table.strangers(below[0]) if table.kinds else _repeats_below(below[0], below[1:])
    return is_named and (is_counted or (is_data and _is_wordy(names) and (dialect.is_labelled or len(names) > 1)))


def _is_units(row: list[str], below: list[list[str]], table: Layout) -> bool:
    if not _is_wordy(row) or row in below or any(map(table.strangers, below)):
        return False
    if all(re.fullmatch(r"[-=:+]*", cell) for cell in row):
        return bool(table.kinds) or (all(len(cell) != 1 for cell in row) and not row[0])
    units = set(table.strangers(row))
    # A name beside "absent" is a row of data, and so is "<5".
    words = [cell for j, cell in enumerate(row) if j not in table.kinds and re.match(r"\w", cell)]
    return len(units) > bool(words) and not any(re.match(r"\W*\d+(?![\d/])", unit) for unit in units)


def _skipped(titles: list[list[str]]) -> list[str]:
    return [f"skipped {count(len(titles), 'title line')}"] if titles else []


def _quoted(row: list[str]) -> str:
    return repr(shortened(", ".join(filter(None, row)), 30))
