"""Reads a file as a table, whatever its format."""

import re
from collections.abc import Callable
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._runtime.memory import check_fits
from fdiv.io.contents import STANDARD_INPUT, FileContents, as_utf8, load
from fdiv.io.delimited.reader import read_delimited
from fdiv.io.formats import arrays
from fdiv.io.formats.columnar import columnar_file, columnar_folder
from fdiv.io.formats.records import numbered_records, read_records, records_of
from fdiv.io.formats.workbooks import read_workbook
from fdiv.io.options import ReadOptions
from fdiv.tables.values.table import Table

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
SUFFIXES: tuple[str, ...] = (
    *_TEXT_SUFFIXES,
    *(f"{suffix}.gz" for suffix in _TEXT_SUFFIXES),
    *(".parquet", ".npy", ".npz", ".feather", ".arrow"),
)
# A kind of their own, since one workbook among other tables is more likely a summary than a set.
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# How JSON starts: an object or a list of numbers, perhaps inside an array.
_JSON = re.compile(rb"""\s*(\[\s*)?(\{\s*["'}]|\[\s*-?\d[-+.\deE]*\s*[,\]])""")
# Text that could be split into cells, but not rightly.
_OTHER_TEXT = {
    rb'\s*\S.*\n\s*\{\s*"[^"]+"\s*:': "has {first!r} above its JSON Lines. Remove what is not JSON",
    rb"(?i)(\s*%.*\n)*\s*@relation\s": "is in Weka's ARFF format. Save it as CSV, or {skip} the lines down to @data",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "is XML or HTML. Save the table as CSV",
    rb"(\S+( +(qid|\d+):[-+.\deE]+){2,} *\r?\n){2}": "is in LIBSVM's sparse format. Save it as CSV or NPY",
    rb"version https://git-lfs": "is only a pointer to a file in Git LFS. Fetch that with git lfs pull",
}
# So many first bytes are matched against those patterns. An ARFF file may start with a long comment.
_JSON_HEAD_BYTES = 1000
_OTHER_HEAD_BYTES = 50_000
# So many first objects are shown to the caller who may want them as they are.
_HEAD_RECORDS = 20


def read_table(path: Path, options: ReadOptions) -> Table:
    """A folder is one table, in parts."""
    return columnar_folder(path, options).table() if is_folder(path) else table_of(load(path), options)


def read_table_or_records(
    path: Path, options: ReadOptions, wanted: Callable[[dict[str, Any]], bool], check: Callable[[int, Any], Any]
) -> Table | list[tuple[int, dict[str, Any]]]:
    """The objects of JSON Lines as they are, each after its line's number, if one of the first few is wanted so.

    Otherwise each goes through `check` with that number, which returns it, on its way into the table.
    """
    if is_folder(path):
        return columnar_folder(path, options).table()
    contents = load(path)
    if contents.kind != "text":
        return table_of(contents, options)
    text = _text(contents, options)
    if not is_json(text):
        return _delimited_table(text, contents.name, options)
    records = numbered_records([str(text, "utf-8")], contents.name)
    head = list(islice(records, _HEAD_RECORDS))
    records = chain(head, records)
    if any(wanted(record) for _, record in head):
        return list(records)
    return read_records(starmap(check, records), contents.name, options)


def read_table_or_sets(path: Path, options: ReadOptions) -> Table | dict[str, Table]:
    """Sets if the file holds a 3-D array, or several 2-D ones."""
    contents = load(path)
    if contents.kind != "arrays":
        return table_of(contents, options)
    found = arrays.load_arrays(contents, options.array)
    return arrays.as_sets(found, contents, options) or arrays.as_table(found, contents, options)


def is_folder(path: Path) -> bool:
    return path != STANDARD_INPUT and path.is_dir()


def table_of(contents: FileContents, options: ReadOptions) -> Table:
    if contents.kind == "arrays":
        return arrays.as_table(arrays.load_arrays(contents, options.array), contents, options)
    if contents.kind == "workbook":
        return read_workbook(contents, options)
    if contents.kind != "text":
        return columnar_file(contents, options).table()
    text = _text(contents, options)
    if is_json(text):
        return read_records(records_of([str(text, "utf-8")], contents.name), contents.name, options)
    return _delimited_table(text, contents.name, options)


def is_json(text: memoryview) -> bool:
    return bool(_JSON.match(text[:_JSON_HEAD_BYTES]))


def _delimited_table(text: memoryview, name: str, options: ReadOptions) -> Table:
    check_delimited(text, name, options)
    return read_delimited(text, name, options)


def check_delimited(text: memoryview, name: str, options: ReadOptions) -> None:
    for start, fault in _OTHER_TEXT.items():
        if not options.skip and re.match(start, text[:_OTHER_HEAD_BYTES]):
            first_line = str(text[:1000], "utf-8", "ignore").strip().partition("\n")[0]
            raise InputError(f"{name} {fault.format(skip=option('skip'), first=first_line[:40])}.")


def _text(contents: FileContents, options: ReadOptions) -> memoryview:
    check_fits(2 * len(contents.data), f"Reading {contents.name}", "Use a part of it, or save it as Parquet.")
    return as_utf8(contents, options.encoding)
