"""Works out the dialect from a file's first lines.

`csv.Sniffer` cannot stand in for this. On 708 small tables laid out as pandas, R and NumPy write them, some with titles
and notes, it found the delimiter of 59%, and these rules of 94%. Nor does it say when a file is ambiguous.

The shares below are conventions: lower ones would split more columns of prose at their spaces.
"""

import re
from collections import Counter

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv.io.delimited.dialects import Dialect
from fdiv.io.layout.rows import lower_half, usual_width
from fdiv.io.options import ReadOptions
from fdiv.tables.values.written.cells import kind_of

_PUNCTUATION = (",", ";", "\t", "|")
# Spaces are a delimiter only if they give this share of the lines one number of cells. Names on top lower the bar.
_LEAST_REGULARITY = 0.75
_LEAST_REGULARITY_UNDER_NAMES = 0.5
# If more than this share of those columns hold numbers, no further sign is needed.
_MOSTLY_NUMERIC = 0.7


def find_dialect(lines: list[str], file: str, options: ReadOptions) -> Dialect:
    quotes = options.quotes is not False
    delimiter = _find_delimiter(lines, file, quotes) if options.delimiter is None else _checked(options.delimiter)
    return Dialect(delimiter, quotes, is_padded=delimiter == " " and _is_padded(lines, quotes))


def _checked(given: str) -> str:
    delimiter = given.replace("\\t", "\t")
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"{option('delimiter')} must be one character, and no quote; got {given!r}.")
    return delimiter


def _find_delimiter(lines: list[str], file: str, quotes: bool) -> str:
    # R starts each line with a quoted name and a space.
    if all(re.match(r'"[^"]*" +[^\s,;|]', line) for line in lower_half(lines)):
        return " "
    delimiter, rows = _most_regular_punctuation(lines, quotes)
    lines = [line.strip() for line in lines]
    if _is_doubtful(delimiter, rows, lines) and _is_aligned(lines, quotes):
        delimiter = " "
    # Ragged columns are an error to report, not one column of text.
    if not _regularity(rows) and (_mostly_have_gaps(lower_half(lines)) or _mostly_have_gaps(lines)):
        delimiter = " "

    if _may_be_one_column(delimiter, lines):
        raise InputError(
            f"{file} may be one column with decimal commas or grouped thousands, or several columns. "
            f"Pass {option('delimiter', ';')} for the first, or {option('delimiter', delimiter)} for the second."
        )
    return delimiter


def _most_regular_punctuation(lines: list[str], quotes: bool) -> tuple[str, list[list[str]]]:
    """The delimiter that gives most lines the same number of cells, and the rows that it makes."""
    text = "".join(lines)
    if quotes:
        text = re.sub(r'"[^"\r\n]*"', "", text)
    rows = {each: list(Dialect(each, quotes).split(lines)) for each in _PUNCTUATION if each in text}

    def merit(delimiter: str) -> tuple[float, bool]:
        regularity = _regularity(rows[delimiter])
        # The comma loses a tie, since it may be a decimal mark. It is the default if nothing makes columns.
        wins_tie = delimiter != "," if regularity else delimiter == ","
        return regularity, wins_tie

    best = max(rows, key=merit, default=",")
    return best, rows.get(best, [[]])


def _regularity(rows: list[list[str]]) -> float:
    """The share of the rows that have the usual number of cells, or 0 if that is one cell."""
    width = usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0


def _is_doubtful(delimiter: str, rows: list[list[str]], lines: list[str]) -> bool:
    """Whether spaces deserve a try."""
    if _regularity(lower_half(rows)) < 1:
        return True
    if delimiter == ",":
        # As in "1,5 2,5".
        return all(map(_is_spaced_numbers, lower_half(lines)))
    if delimiter == "\t":
        # A tab may be only one of the gaps between aligned columns.
        return all(any("  " in cell.strip() and _is_spaced_numbers(cell) for cell in row) for row in rows)
    return False


def _is_aligned(lines: list[str], quotes: bool) -> bool:
    """A stray quote must not hide the columns, so they are also sought with quotes as letters."""
    return any(_spaces_make_columns(lines, Dialect(" ", each)) for each in (quotes, False))


def _spaces_make_columns(lines: list[str], dialect: Dialect) -> bool:
    """Spaces also lie inside values, as in New York, 5 mg, 1 200 and Jun 12 1998, so regular rows are not enough."""
    rows = [row for row in dialect.split(lines) if row and not row[0].startswith("#")]
    if not rows or any(cell.endswith((",", ";", "|")) for row in lower_half(rows) for cell in row):
        return False
    sample = max(lower_half(rows), rows, key=_regularity)
    width = usual_width(sample)
    full_rows = [row for row in rows if len(row) == width]
    has_names = all(kind_of(cell) == "word" for cell in full_rows[0])
    if _regularity(sample) < (_LEAST_REGULARITY_UNDER_NAMES if has_names else _LEAST_REGULARITY):
        return False

    # The last row may have been cut off.
    is_rectangle = all(len(row) == width for row in rows[:-1])
    body = lower_half(lines)
    each_line_is_one_value = all(kind_of(line) != "word" for line in body)
    if each_line_is_one_value:
        return (is_rectangle or has_names) and all(map(_is_spaced_numbers, body))

    has_clear_gap = [bool(re.search(r'\s\s|\t|" | "', line)) for line in body]
    if all(has_clear_gap) or (is_rectangle and any(has_clear_gap)):
        return True

    numeric = _numeric_columns(full_rows[1:] if has_names else full_rows)
    if numeric > max(1, _MOSTLY_NUMERIC * width):
        return True
    # A lone column of text in which nothing repeats could not be compared.
    never_repeats = len(rows[0]) > 1 and len(set(lines)) == len(lines)
    return numeric > 0 and (is_rectangle or has_names or never_repeats)


def _numeric_columns(rows: list[list[str]]) -> int:
    counts = (Counter(map(kind_of, column)) for column in zip(*rows, strict=True))
    return sum(kinds["number"] > 2 * kinds["word"] for kinds in counts)


def _is_spaced_numbers(text: str) -> bool:
    """Whether spaces split it into nothing but numbers and missing values."""
    return all(kind_of(cell) in ("number", "missing") and cell.strip(",") == cell for cell in text.split())


def _mostly_have_gaps(lines: list[str]) -> bool:
    return sum(map(_has_gaps, lines)) > len(lines) / 2


def _has_gaps(line: str) -> bool:
    if kind_of(line) != "word":
        return False
    is_range = " - " in line
    return "  " in line or (_is_spaced_numbers(line) and not is_range)


def _may_be_one_column(delimiter: str, lines: list[str]) -> bool:
    """Whether the delimiter may instead be a decimal mark, or stand between thousands."""
    if delimiter == " ":
        return all(kind_of(line) == "number" for line in lines)
    first, *rest = lines
    with_commas = [line for line in rest if "," in line]
    if delimiter != "," or not with_commas or any('"' in line for line in with_commas):
        return False

    # In a single column, pandas writes a missing value as two quotes.
    each_line_is_one_value = all(kind_of(line) != "word" or line == '""' for line in rest)
    if "," in first:
        # No whole number starts with a zero, so 62,03 is not two of them.
        has_leading_zero = any(re.search(r",0\d", line) for line in lines)
        return each_line_is_one_value and kind_of(first) != "word" and has_leading_zero
    # As in "Under $25,000".
    only_between_thousands = not any(re.search(r"(?<!\d),|,(?!\d{3}\b(?![.,]))", line) for line in with_commas)
    return each_line_is_one_value or only_between_thousands


def _is_padded(lines: list[str], quotes: bool) -> bool:
    """Whether wide gaps make more regular rows than single spaces do, and join no two numbers."""
    at_wide_gaps = list(Dialect(" ", quotes, is_padded=True).split(lines))
    if any(" " in cell and _is_spaced_numbers(cell) for row in lower_half(at_wide_gaps) for cell in row):
        return False
    at_every_space = list(Dialect(" ", quotes).split(lines))
    return _regularity(at_wide_gaps) > _regularity(at_every_space)
