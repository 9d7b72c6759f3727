"""Reads a file as a table, whatever its format."""

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._runtime.memory import check_fits
from fdiv.io.contents import STANDARD_INPUT, FileContents, as_utf8, load
from fdiv.io.delimited.reader import read_delimited
from fdiv.io.formats import arrays
from fdiv.io.formats.columnar import read_columnar, read_partitioned
from fdiv.io.formats.records import read_json, records_of
from fdiv.io.formats.workbooks import read_workbook
from fdiv.io.options import ReadOptions
from fdiv.tables.values.table import Table

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
SUFFIXES: tuple[str, ...] = (
    *_TEXT_SUFFIXES,
    *(f"{suffix}.gz" for suffix in _TEXT_SUFFIXES),
    ".parquet",
    ".npy",
    ".npz",
)
SUFFIXES += (".feather", ".arrow")
# A kind of their own, since one workbook among other tables is more likely a summary than a set.
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = re.compile(rb"""\s*(\[\s*)?(\{\s*["'}]|\[\s*-?\d[-+.\deE]*\s*[,\]])""")
# Text that could be split into cells, but not rightly.
_OTHER_TEXT = {
    rb'\s*\S.*\n\s*\{\s*"[^"]+"\s*:': "has {first!r} above its JSON Lines. Remove what is not JSON",
    rb"(?i)(\s*%.*\n)*\s*@relation\s": "is in Weka's ARFF format. Save it as CSV, or {skip} the lines down to @data",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "is XML or HTML. Save the table as CSV",
    rb"(\S+( +(qid|\d+):[-+.\deE]+){2,} *\r?\n){2}": "is in LIBSVM's sparse format. Save it as CSV or NPY",
    rb"version https://git-lfs": "is only a pointer to a file in Git LFS. Fetch that with git lfs pull",
}


def read_table(path: Path, options: ReadOptions) -> Table:
    """A folder is one table, in parts."""
    return read_partitioned(path, options) if path != STANDARD_INPUT and path.is_dir() else _table(load(path), options)


def read_table_or_records(
    path: Path, options: ReadOptions, wanted: Callable[[dict[str, Any]], bool]
) -> Table | list[dict[str, Any]]:
    """The objects of JSON Lines as they are, if one of the first few is wanted so."""
    if path != STANDARD_INPUT and path.is_dir():
        return read_partitioned(path, options)
    if (contents := load(path)).kind == "text" and _JSON.match((text := _text(contents, options))[:1000]):
        records = records_of(str(text, "utf-8"), contents.name)
        if any(map(wanted, head := list(islice(records, 20)))):
            return [*head, *records]
    return _table(contents, options)


def read_table_or_sets(path: Path, options: ReadOptions) -> Table | dict[str, Table]:
    """Sets if the file holds a 3-D array, or several 2-D ones."""
    if (contents := load(path)).kind != "arrays":
        return _table(contents, options)
    found = arrays.load_arrays(contents, options.array)
    return arrays.as_sets(found, contents, options) or arrays.as_table(found, contents, options)


def _table(contents: FileContents, options: ReadOptions) -> Table:
    if contents.kind == "arrays":
        return arrays.as_table(arrays.load_arrays(contents, options.array), contents, options)
    if contents.kind == "workbook":
        return read_workbook(contents, options)
    if contents.kind != "text":
        return read_columnar(contents, options)
    text = _text(contents, options)
    if _JSON.match(text[:1000]):
        return read_json(str(text, "utf-8"), contents.name, options)
    for start, fault in _OTHER_TEXT.items():
        if not options.skip and re.match(start, text[:50_000]):
            first = str(text[:1000], "utf-8", "ignore").strip().partition("\n")[0][:40]
            raise InputError(f"{contents.name} {fault.format(skip=option('skip'), first=first)}.")
    return read_delimited(text, contents.name, options)


def _text(contents: FileContents, options: ReadOptions) -> memoryview:
    check_fits(2 * len(contents.data), f"Reading {contents.name}", "Use a sample of it, or save it as Parquet.")
    return as_utf8(contents, options.encoding)
