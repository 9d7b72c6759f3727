"""Reads a file as a table, whatever its format."""

import re
import shutil
from pathlib import Path

from fdiv._core.notices import InputError
from fdiv.io import arrays
from fdiv.io.database import connected
from fdiv.io.options import ReadOptions
from fdiv.io.sources import Source, opened
from fdiv.tables.table import Table

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
SUFFIXES = (*_TEXT_SUFFIXES, *(f"{suffix}.gz" for suffix in _TEXT_SUFFIXES), ".parquet", ".npy", ".npz")
_JSON_START = re.compile(r"""\s*(\[\s*)?(\{\s*["'}]|\[\s*-?\d[-+.\deE]*\s*[,\]])""")
_JSON_BELOW = re.compile(r'\s*\S.*\n\s*\{\s*"[^"]+"\s*:')


def read_table(path: Path, options: ReadOptions) -> Table:
    with opened(path) as source:
        return _table(source, options)


def read_table_or_sets(path: Path, options: ReadOptions) -> Table | dict[str, Table]:
    """Sets if the file holds a 3-D array, or several 2-D ones."""
    with opened(path) as source:
        if source.kind != "arrays":
            return _table(source, options)
        found = arrays.load_arrays(source, options.array)
        return arrays.as_sets(found, source, options) or arrays.as_table(found, source, options)


def _table(source: Source, options: ReadOptions) -> Table:
    if source.kind == "arrays":
        return arrays.as_table(arrays.load_arrays(source, options.array), source, options)
    from fdiv.io.delimited import read_delimited
    from fdiv.io.records import read_json, read_parquet

    if source.kind == "parquet":
        return read_parquet(source.path, source.name, options)
    with connected(source.scratch) as database:
        text = _as_utf8(source, options.encoding)
        with text.open(encoding="utf-8") as file:
            head = file.read(1000)
        if not _JSON_START.match(head) and _JSON_BELOW.match(head):
            raise InputError(
                f"{source.name} has {head.split()[0][:40]!r} above its JSON Lines. Remove what is not JSON."
            )
        return (read_json if _JSON_START.match(head) else read_delimited)(database, text, source.name, options)


def _as_utf8(source: Source, encoding: str) -> Path:
    """A copy with one encoding and one kind of line end, and a name that DuckDB cannot take for a pattern."""
    copy = source.scratch / "text"
    try:
        with source.path.open(encoding=encoding) as original, copy.open("w", encoding="utf-8") as target:
            shutil.copyfileobj(original, target)
    except UnicodeError:
        raise InputError(
            f"{source.name} is not {encoding.removesuffix('-sig')} text. If it is a text file, pass its encoding, "
            "such as --encoding cp1252 or --encoding utf-16; for two files that differ, --encoding cp1252,utf-8. "
            "Save a spreadsheet as CSV first, and unpack an archive."
        ) from None
    return copy
