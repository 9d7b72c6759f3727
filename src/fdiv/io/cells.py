"""Turns DuckDB columns of text into numbers, where that is what they hold."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fdiv.io.layout import MISSING
from fdiv.io.table import Column, ReadOptions, fold

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_DATE_LIKE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?(\b|T)|\d\d?([-/.])\d\d?\3(\d\d){1,2}\b"
    r"|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d\d|[A-Z][a-z]{2,8} \d\d?, \d{4}"
)
_NAMED_MONTHS = ("%d/%b/%y", "%d/%b/%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
# Day first, then month first. Two-digit years are tried first, or they would be read as years of antiquity.
_DATE_ORDERS = [(f"{order}/%y", f"{order}/%Y", "%Y/%m/%d", *_NAMED_MONTHS) for order in ("%d/%m", "%m/%d")]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_UNSPLIT = re.compile(r"[-+\d.,eE]*\d(?P<separator>[;|\t ])\s*[-+.]?\d[-+\d.,eE;|\t ]*")


def read_columns(
    cells: Any, fields: Sequence[str], names: Sequence[str], file: str, options: ReadOptions
) -> list[Column]:
    """`cells` is a DuckDB relation of trimmed text, and `fields` are its columns."""
    # DuckDB plans a long expression slowly, so one serves all the columns, laid end to end.
    flat = cells.project(f"unnest([{', '.join(fields)}]) AS cell")
    mark = options.decimal or _decimal_mark(flat, file)
    found = flat.project(
        f"{_number('cell', mark)} AS number, coalesce(lower(cell) IN {MISSING}, true) AS missing"
    ).fetchnumpy()
    numbers, missing = (
        each.reshape(-1, len(fields)).T for each in (np.ma.filled(found["number"], np.nan), found["missing"])
    )
    keys = set(map(fold, options.keys))
    columns = []
    for field, name, values, absent in zip(fields, names, numbers, missing, strict=True):
        if fold(name) in keys:
            columns.append(Column(name, _text(cells, field)))
        elif absent.all():
            columns.append(Column(name, values, "is empty. Leave it out with --ignore."))
        elif (np.isnan(values) & ~absent).any():
            present = f"CASE WHEN lower({field}) NOT IN {MISSING} THEN {field} END"
            text = _text(cells, present)
            columns.append(_date_column(name, cells, present, text) or _mixed_column(name, values, text))
        else:
            columns.append(Column(name, values))
    return columns


def _text(cells: Any, expression: str) -> np.ndarray:
    text = cells.project(f"{expression} AS text").fetchnumpy()["text"]
    return np.where(np.ma.getmaskarray(text), None, np.ma.getdata(text))  # type: ignore[call-overload]


def _date_column(name: str, cells: Any, expression: str, text: np.ndarray) -> Column | None:
    words = [word for word in text[:200] if word]
    if 2 * sum(bool(_DATE_LIKE.match(word)) for word in words) <= len(words):
        return None
    present, readings = np.not_equal(text, None), []  # type: ignore[call-overload]
    for spellings in _DATE_ORDERS:
        formats = [day.replace("/", mark) + time for day in spellings for mark in "/.-" for time in _TIMES]
        parsed = f"coalesce(try_strptime({expression}, {formats}), TRY_CAST({expression} AS TIMESTAMP))"
        readings.append(np.ma.filled(cells.project(f"epoch({parsed}) AS s").fetchnumpy()["s"], np.nan))
    whole = [seconds for seconds in readings if not np.isnan(seconds[present]).any()]
    if not whole:
        row = np.flatnonzero(present & np.isnan(min(readings, key=lambda seconds: np.isnan(seconds).sum())))[0]
        fault = f"seems to hold dates, but {text[row][:40]!r} in data row {row + 1} cannot be read as one"
    elif not np.array_equal(whole[0], whole[-1], equal_nan=True):
        fault = f"holds dates such as {words[0]!r}, in which the day or the month may come first"
    else:
        return Column(name, whole[0], is_date=True)
    return Column(name, text, f"{fault}. Write them as 2024-01-31, or leave the column out with --ignore.")


def _mixed_column(name: str, values: np.ndarray, text: np.ndarray) -> Column:
    present = np.not_equal(text, None)  # type: ignore[call-overload]
    words = np.flatnonzero(present & np.isnan(values))
    if all(word.casefold() in _TRUTH for word in set(text[present])):
        return Column(name, np.array([_TRUTH[word.casefold()] if word else np.nan for word in text]))
    word, where = text[words[0]], f"in data row {words[0] + 1}"
    if 2 * words.size <= present.sum() or len(np.unique(values)) > 10:
        fault = (
            f"holds numbers, but also {word[:40]!r} {where}. Correct that cell, or leave the column out with --ignore."
        )
        return Column(name, text, fault)
    if unsplit := _UNSPLIT.fullmatch(word):
        fault = (
            f"has several numbers in one cell, {word[:40]!r} {where}. If they are separate columns, pass "
            f"--delimiter {unsplit['separator']!r}; if not, leave it out with --ignore."
        )
        return Column(name, text, fault)
    return Column(name, text)


def _number(field: str, mark: str) -> str:
    """SQL for a cell's value under a decimal mark. The other mark, or a space, may only group thousands."""
    other = "," if mark == "." else "."
    bare = f"replace(trim({field}, '$€£¥% ' || chr(160)), '−', '-')"
    separator = rf"[{other} ''’\x{{a0}}\x{{202f}}]"
    grouped = rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?"
    formatted = (
        f"CASE WHEN regexp_full_match({bare}, '{grouped}') THEN regexp_replace({bare}, '{separator}', '', 'g') "
        f"WHEN NOT contains({field}, '{other}') THEN {bare} END"
    )
    plain = field if mark == "." else f"CASE WHEN NOT contains({field}, '.') THEN {field} END"
    percent = f"CASE WHEN suffix({field}, '%') THEN 100 ELSE 1 END"
    return f"coalesce(TRY_CAST({plain} AS DOUBLE), TRY_CAST(replace({formatted}, ',', '.') AS DOUBLE) / {percent})"


def _decimal_mark(flat: Any, file: str) -> str:
    with_comma = flat.filter("contains(cell, ',') AND regexp_full_match(cell, '[-+0-9.,eE$€£¥%−\\pZ]+')")
    if not (found := with_comma.limit(1).fetchall()):
        return "."
    example = found[0][0]
    point, comma = flat.aggregate(", ".join(f"count({_number('cell', mark)})" for mark in ".,")).fetchall()[0]
    if point == comma:
        raise ValueError(
            f"{file}: {example!r} may have a decimal comma or a comma between thousands. "
            "Pass --decimal , or --decimal . to say which."
        )
    return "." if point > comma else ","
