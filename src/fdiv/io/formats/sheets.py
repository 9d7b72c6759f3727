"""The cells of a sheet as its reader sees them, where that differs from what is stored."""

import datetime as dt
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from fdiv.io.contents import FileContents

# The first and last cell of a range, each as a row and a column from 0.
Merge = tuple[tuple[int, int], tuple[int, int]]
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# Excel counts a 29 February 1900 that never was, so from March on its day 0 seems one earlier.
_DAY_0 = dt.datetime(1899, 12, 31)
_DAY_0_FROM_MARCH = dt.datetime(1899, 12, 30)
_MARCH = dt.datetime(1900, 3, 1)
_DAY_0_ON_MAC = dt.datetime(1904, 1, 1)


def merges_of(sheet: Any, contents: FileContents) -> list[Merge]:
    """Calamine does not report those of an OpenDocument file, and refuses to be asked."""
    content = b""
    with contents.open() as file:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                content = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    if not content:
        return sheet.merged_cell_ranges or []
    return list(_open_document_merges(content, sheet.name)) if b"number-rows-spanned" in content else []


def _open_document_merges(content: bytes, name: str) -> Iterator[Merge]:
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    top = 0
    for row in next(each for each in tables if each.get(f"{_TABLE}name") == name).iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                yield (top, left), (top + height - 1, left)
            left += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        top += int(row.get(f"{_TABLE}number-rows-repeated", 1))


def fill_merged(rows: list[list[Any]], corner: tuple[int, int], merges: list[Merge]) -> None:
    """A cell that is merged downwards holds for each of its rows. `corner` is where these rows start in the sheet."""
    for (top, left), (bottom, _) in merges:
        first, column = top - corner[0], left - corner[1]
        if 0 <= first < len(rows) and 0 <= column < len(rows[first]):
            for row in rows[first + 1 : bottom - corner[0] + 1]:
                if any(cell != "" for cell in row):
                    row[column] = rows[first][column]


def mend_durations(rows: list[list[Any]]) -> None:
    """In the format h:mm, a duration of a day or more comes as a date in the calendar's first year."""
    for position, column in enumerate(zip(*rows, strict=True)):
        kinds = set(map(type, column))
        if not kinds & {dt.date, dt.datetime}:
            continue
        dates = {row: _as_datetime(cell) for row, cell in enumerate(column) if isinstance(cell, dt.date)}
        years = {date.year for date in dates.values()}
        if kinds & {dt.time, dt.timedelta}:
            are_durations = years in ({_MARCH.year}, {_DAY_0_ON_MAC.year})
        else:
            are_durations = dt.datetime in kinds and years == {_MARCH.year} and max(dates.values()) < _MARCH
        if are_durations:
            for row, date in dates.items():
                rows[row][position] = date - _day_0(date)


def _as_datetime(date: dt.date) -> dt.datetime:
    return date if isinstance(date, dt.datetime) else dt.datetime.combine(date, dt.time())


def _day_0(date: dt.datetime) -> dt.datetime:
    if date >= _DAY_0_ON_MAC:
        return _DAY_0_ON_MAC
    return _DAY_0 if date < _MARCH else _DAY_0_FROM_MARCH
