"""Reads a file as a table, whatever its format."""

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from fdiv._core.notices import InputError
from fdiv._runtime.memory import check_fits
from fdiv.io import arrays
from fdiv.io.columnar import read_columnar, read_partitioned
from fdiv.io.delimited import read_delimited
from fdiv.io.options import ReadOptions
from fdiv.io.records import read_json, records_of
from fdiv.io.sources import STANDARD_INPUT, Source, as_utf8, load
from fdiv.io.workbooks import read_workbook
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
    rb"(?i)(\s*%.*\n)*\s*@relation\s": "is in Weka's ARFF format. Save it as CSV, or --skip the lines down to @data",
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
    if (source := load(path)).kind == "text" and _JSON.match((text := _text(source, options))[:1000]):
        records = records_of(str(text, "utf-8"), source.name)
        if any(map(wanted, head := list(islice(records, 20)))):
            return [*head, *records]
    return _table(source, options)


def read_table_or_sets(path: Path, options: ReadOptions) -> Table | dict[str, Table]:
    """Sets if the file holds a 3-D array, or several 2-D ones."""
    if (source := load(path)).kind != "arrays":
        return _table(source, options)
    found = arrays.load_arrays(source, options.array)
    return arrays.as_sets(found, source, options) or arrays.as_table(found, source, options)


def _table(source: Source, options: ReadOptions) -> Table:
    if source.kind == "arrays":
        return arrays.as_table(arrays.load_arrays(source, options.array), source, options)
    if source.kind == "workbook":
        return read_workbook(source, options)
    if source.kind != "text":
        return read_columnar(source, options)
    text = _text(source, options)
    if _JSON.match(text[:1000]):
        return read_json(str(text, "utf-8"), source.name, options)
    for start, fault in _OTHER_TEXT.items():
        if not options.skip and re.match(start, text[:50_000]):
            first = str(text[:1000], "utf-8", "ignore").strip().partition("\n")[0][:40]
            raise InputError(f"{source.name} {fault.format(first=first)}.")
    return read_delimited(text, source.name, options)


def _text(source: Source, options: ReadOptions) -> memoryview:
    check_fits(2 * len(source.data), f"Reading {source.name}", "Use a sample of it, or save it as Parquet.")
    return as_utf8(source, options.encoding)
