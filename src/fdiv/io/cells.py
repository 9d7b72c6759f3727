"""Turns DuckDB columns of text into numbers, where that is what they hold."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fdiv._text import fold
from fdiv.io.layout import MISSING
from fdiv.io.table import Column, ReadOptions
from fdiv.io.times import time_column

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_UNSPLIT = re.compile(r"[-+\d.,eE]*\d(?P<separator>[;|\t ])\s*[-+.]?\d[-+\d.,eE;|\t ]*")
_LIST = re.compile(r"[\[(]\s*(np\.float\d+\()?[-+]?\d[-+.\deE]*\)?,?\s+[-+\dn][^\]]*[\])]$")
_MEASURE = re.compile(r"[-+]?\d[\d.,]*\s?([^\d\s.,][^\s]{0,7})|([A-Za-z]{2,3})\s[-+]?\d[\d.,]*[.,]\d+")
# Measures such as "5 mg" are categories if there are at most so many among a column's first cells.
_MOST_LEVELS, _GLANCE = 20, 500


def read_columns(
    cells: Any, fields: Sequence[str], names: Sequence[str], file: str, options: ReadOptions
) -> list[Column]:
    """`cells` is a DuckDB relation of trimmed text, and `fields` are its columns."""
    # DuckDB plans a long expression slowly, so one serves all the columns, laid end to end.
    flat = cells.project(f"unnest([{', '.join(fields)}]) AS cell")
    mark = options.decimal or _decimal_mark(flat, file, options.delimiter)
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
        elif (np.isnan(values) & ~absent).any():
            present = f"CASE WHEN lower({field}) NOT IN {MISSING} THEN {field} END"
            text = _text(cells, present)
            columns.append(time_column(name, cells, present, text) or _mixed_column(name, values, text))
        else:
            columns.append(Column(name, values))
    return columns


def _text(cells: Any, expression: str) -> np.ndarray:
    text = cells.project(f"{expression} AS text").fetchnumpy()["text"]
    return np.where(np.ma.getmaskarray(text), None, np.ma.getdata(text))  # type: ignore[call-overload]


def _mixed_column(name: str, values: np.ndarray, text: np.ndarray) -> Column:
    present = np.not_equal(text, None)  # type: ignore[call-overload]
    words = np.flatnonzero(present & np.isnan(values))
    if all(word.casefold() in _TRUTH for word in set(text[present])):
        return Column(name, np.array([_TRUTH[word.casefold()] if word else np.nan for word in text]))
    mostly_numbers = 2 * words.size <= present.sum() or len(np.unique(values)) > 10
    return Column(name, text, _fault(text[words[:_GLANCE]].tolist(), words[0] + 1, mostly_numbers))


def _fault(words: list[str], row: int, mostly_numbers: bool) -> str | None:
    """Why a column is not to be taken for categories. `words` are its first cells that are not numbers."""
    example = f"{words[0][:40]!r} in data row {row}"
    otherwise = "or leave the column out with --ignore. If its values are categories, name it in --categories."
    if mostly_numbers:
        return f"holds numbers, but also {example}. Correct that cell, {otherwise}"
    if _LIST.match(words[0]):
        return f"holds lists written as text, such as {example}. Save the table as Parquet or JSON Lines, {otherwise}"
    if unsplit := _UNSPLIT.fullmatch(words[0]):
        return (
            f"has several numbers in one cell, {example}. If they are separate columns, pass "
            f"--delimiter {unsplit['separator']!r}; if not, leave it out with --ignore."
        )
    measures = [_MEASURE.fullmatch(word) for word in set(words)]
    if len(measures) > _MOST_LEVELS and all(measures) and len({each.groups() for each in measures if each}) == 1:
        return f"holds numbers with a unit, such as {example}. Remove the unit, {otherwise}"
    return None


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


def _decimal_mark(flat: Any, file: str, delimiter: str | None) -> str:
    doubtful = "contains(cell, ',') AND regexp_full_match(cell, '[-+0-9.,eE$€£¥%−\\pZ]+')"
    if delimiter == ";":
        # Where semicolons are usual, so is a point between thousands.
        doubtful += f" OR contains(cell, '.') AND {_number('cell', ',')} IS NOT NULL"
    if not (found := flat.filter(doubtful).limit(1).fetchall()):
        return "."
    example = found[0][0]
    point, comma = flat.aggregate(", ".join(f"count({_number('cell', mark)})" for mark in ".,")).fetchall()[0]
    if point == comma:
        mark = "comma" if "," in example else "point"
        raise ValueError(
            f"{file}: {example!r} may have a decimal {mark} or a {mark} between thousands. "
            "Pass --decimal , or --decimal . to say which."
        )
    return "." if point > comma else ","
