"""How the cells of a line are set apart, worked out from a file's first lines."""

import csv
import importlib.util
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv.io.layout.rows import lower, usual_width
from fdiv.io.options import ReadOptions
from fdiv.tables.values.cells import kind_of

LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")


def _own_parser() -> Any:
    """The csv module's parser, loaded afresh. Its limit on a cell's length is then ours, not the process's."""
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    # An open quote may run on for any length, and that is reported by its line.
    parser.field_size_limit(2**31 - 1)
    return parser


_PARSER = _own_parser()
SplitError: type[Exception] = _PARSER.Error


class Dialect(NamedTuple):
    delimiter: str  # a space stands for any run of spaces and tabs
    quotes: bool = True
    is_labelled: bool = False  # every line starts with a quote, as where R has written row names
    is_padded: bool = False  # only two spaces or more part cells, so one may lie inside a value

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        tidy, delimiter = map(self._tidy, lines), "\t" if self.is_padded else self.delimiter
        return _PARSER.reader(tidy, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)

    def _tidy(self, line: str) -> str:
        if self.is_padded:
            return re.sub(r"[ \t]{2,}", "\t", line.strip()) + "\n"
        if self.delimiter == " ":
            # The mark of a comment is no cell.
            return re.sub(r"^# +", "#\u00a0", line.replace("\t", " ").strip(" \r\n")) + "\n"
        return re.sub(rf'" +(?={re.escape(self.delimiter)}|\r|$)', '"', line) if '" ' in line else line


def find_dialect(lines: list[str], file: str, options: ReadOptions) -> Dialect:
    quotes = options.quotes is not False
    if options.delimiter is None:
        delimiter = _delimiter(lines, file, quotes)
    elif len(delimiter := options.delimiter.replace("\\t", "\t")) != 1 or delimiter in '"\r\n':
        raise InputError(f"{option('delimiter')} must be one character, and no quote; got {options.delimiter!r}.")
    dialect = Dialect(delimiter, quotes, all(line.startswith('"') for line in lines))
    return dialect._replace(is_padded=delimiter == " " and _is_padded(lines, dialect))


def _is_padded(lines: list[str], dialect: Dialect) -> bool:
    """Whether wide gaps make more regular rows than single spaces do, and join no two numbers."""
    rows = list(dialect._replace(is_padded=True).split(lines))
    joins = any(" " in cell and _is_numbers(cell) for row in lower(rows) for cell in row)
    return not joins and _regularity(rows) > _regularity(list(dialect.split(lines)))


def _delimiter(lines: list[str], file: str, quotes: bool) -> str:
    """The one that gives most lines the same number of cells."""
    if all(re.match(r'"[^"]*" +[^\s,;|]', line) for line in lower(lines)):
        return " "
    bare = re.sub(r'"[^"\r\n]*"', "", "".join(lines)) if quotes else "".join(lines)
    rows = {each: list(Dialect(each, quotes).split(lines)) for each in ",;\t|" if each in bare}
    # The comma loses a tie, since it may be a decimal mark.
    best = max(rows, key=lambda each: (share := _regularity(rows[each]), bool(share) == (each != ",")), default=",")
    split, lines = rows.get(best, [[]]), [line.strip() for line in lines]
    if (
        _regularity(lower(split)) < 1
        or (best == "," and all(map(_is_numbers, lower(lines))))
        or (best == "\t" and all(any("  " in cell.strip() and _is_numbers(cell) for cell in row) for row in split))
    ) and any(_is_aligned(lines, list(Dialect(" ", each).split(lines))) for each in (quotes, False)):
        best = " "
    # Ragged columns are an error to report, not one column of text.
    if not _regularity(split) and any(2 * sum(map(_has_gaps, part)) > len(part) for part in (lower(lines), lines)):
        best = " "
    if (best == "," and _may_be_one_column(lines)) or (
        best == " " and all(kind_of(line) == "number" for line in lines)
    ):
        raise InputError(
            f"{file} may be one column with decimal commas or grouped thousands, or several columns. "
            f"Pass {option('delimiter', ';')} for the first, or {option('delimiter', best)} for the second."
        )
    return best


def _regularity(rows: list[list[str]]) -> float:
    width = usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0


def _is_numbers(line: str) -> bool:
    return all(kind_of(cell) in ("number", "missing") and cell.strip(",") == cell for cell in line.split())


def _has_gaps(line: str) -> bool:
    return kind_of(line) == "word" and ("  " in line or (_is_numbers(line) and " - " not in line))


def _is_aligned(lines: list[str], rows: list[list[str]]) -> bool:
    """Spaces also lie inside values, as in New York, 5 mg, 1 200 and Jun 12 1998, so they need more to show."""
    rows = [row for row in rows if row and not row[0].startswith("#")] or [[]]
    sample, body = max(lower(rows), rows, key=_regularity), lower(lines)
    width = usual_width(sample)
    full = [row for row in rows if len(row) == width]
    # The last row may have been cut off.
    is_whole = all(len(row) == width for row in rows[:-1])
    is_headed = set(map(kind_of, full[0])) == {"word"}
    if _regularity(sample) < (0.5 if is_headed else 0.75) or any(
        c[-1:] in tuple(",;|") for r in lower(rows) for c in r
    ):
        return False
    if all(kind_of(line) != "word" for line in body):
        return (is_whole or is_headed) and all(map(_is_numbers, body))
    if (any if is_whole else all)(re.search(r'\s\s|\t|" | "', line) for line in body):
        return True
    tallies = (Counter(map(kind_of, column)) for column in zip(*full[is_headed:], strict=True))
    numeric = sum(tally["number"] > 2 * tally["word"] for tally in tallies)
    # A lone column of text in which nothing repeats could not be compared.
    is_varied = len(rows[0]) > 1 and len(set(lines)) == len(lines)
    return numeric > max(1, 0.7 * width) or (numeric > 0 and (is_whole or is_headed or is_varied))


def _may_be_one_column(lines: list[str]) -> bool:
    below = [line for line in lines[1:] if "," in line]
    if not below or any('"' in line for line in below):
        return False
    if all(kind_of(line) != "word" for line in lines[1:]):
        # No whole number starts with a zero.
        return "," not in lines[0] or (kind_of(lines[0]) != "word" and any(re.search(r",0\d", line) for line in lines))
    return "," not in lines[0] and not any(re.search(r"(?<!\d),|,(?!\d{3}\b(?![.,]))", line) for line in below)
