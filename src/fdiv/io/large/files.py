"""Opens a file, a folder or a pipe: as a table if it is small enough to hold, and else as a source."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from fdiv._runtime.memory import check_fits
from fdiv._runtime.threads import thread_count
from fdiv.io import files
from fdiv.io.contents import FileContents, held, is_plain_file, kind_of_file, load, name_of
from fdiv.io.formats.columnar import columnar_file, columnar_folder
from fdiv.io.formats.parts import FORMATS
from fdiv.io.large.arrays import open_large_array
from fdiv.io.large.delimited import LargeDelimited
from fdiv.io.large.records import LargeRecords
from fdiv.io.large.spool import Spool
from fdiv.io.large.streams import chunks_of, count_lines, in_utf8
from fdiv.io.layout.rows import HEAD_ROWS
from fdiv.io.options import ReadOptions
from fdiv.tables.sources import source
from fdiv.tables.sources.source import Source, is_held, may_be_large
from fdiv.tables.values.table import Table


def open_file(path: Path, options: ReadOptions) -> Table | Source:
    if files.is_folder(path):
        return columnar_folder(path, options).opened()
    if not is_plain_file(path):
        with chunks_of(path) as chunks:
            return _open_stream(chunks, path, options)
    contents = load(path)
    # No cell of text takes less than a byte.
    if contents.kind == "text" and len(contents.data) > source.MOST_HELD_CELLS:
        with chunks_of(path) as chunks:
            opened = _open_text(in_utf8(chunks, contents, options.encoding), contents.name, options)
        if not isinstance(opened, list):
            return opened
        del opened
    return _open_contents(contents, options)


def _open_contents(contents: FileContents, options: ReadOptions) -> Table | Source:
    if contents.kind in FORMATS:
        return columnar_file(contents, options).opened()
    large = open_large_array(contents, options) if contents.kind == "arrays" else None
    return files.table_of(contents, options) if large is None else large


def _open_stream(chunks: Iterator[bytes], path: Path, options: ReadOptions) -> Table | Source:
    """Of a pipe or a gzipped file."""
    name = name_of(path)
    first: list[bytes] = []
    size = 0
    while size <= source.MOST_HELD_CELLS and (chunk := next(chunks, b"")):
        first.append(chunk)
        size += len(chunk)
    start = b"".join(first)
    contents = FileContents(start, name, kind_of_file(start, path), None)
    if size <= source.MOST_HELD_CELLS:
        return _open_contents(contents, options)

    chunks = chain(first, chunks)
    if contents.kind in FORMATS:
        return _open_contents(contents._replace(data=Spool(name).copy(chunks)), options)
    if contents.kind != "text":
        return _open_contents(contents._replace(data=held(chunks, name)), options)
    opened = _open_text(in_utf8(chunks, contents, options.encoding), name, options)
    if isinstance(opened, list):
        return files.table_of(contents._replace(data=held(_emptying(opened), name)), replace(options, encoding="utf-8"))
    return opened


def _open_text(chunks: Iterator[bytes], name: str, options: ReadOptions) -> Table | Source | list[bytes]:
    """Or all its chunks, if it ends before it has proved large."""
    seen: list[bytes] = []
    size = lines = commas = objects = 0
    reader: LargeDelimited | LargeRecords | None = None
    for chunk in chunks:
        seen.append(chunk)
        size += len(chunk)
        check_fits(size, f"Reading {name}", "Save it as Parquet, without its columns of long text.")
        lines += count_lines(chunk)
        if reader is None and files.is_json(memoryview(seen[0])):
            reader = LargeRecords(name, options)
        elif reader is None and may_be_large(lines - options.skip - HEAD_ROWS):
            start = b"".join(seen)
            files.check_delimited(memoryview(start), name, options)
            reader = LargeDelimited(start[: 1 + max(start.rfind(b"\n"), start.rfind(b"\r"))], name, options)
            del start

        if isinstance(reader, LargeRecords):
            commas += chunk.count(b",")
            objects += chunk.count(b"}") or chunk.count(b"]")
            is_large = not is_held(objects, 1 + commas // max(1, objects))
        else:
            is_large = reader is not None and not is_held(lines - reader.layout.first_line, reader.layout.width)
        if reader and is_large:
            opened = reader.source(chain(_emptying(seen), chunks))
            # Few of its columns may have been chosen.
            return replace(opened.whole(thread_count(-1)), positions=None) if is_held(*opened.shape) else opened
    return seen


def _emptying(chunks: list[bytes]) -> Iterator[bytes]:
    """Each is let go once it has been used."""
    chunks.reverse()
    while chunks:
        yield chunks.pop()
