"""The bytes of a large file or a pipe, a chunk at a time."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._runtime.memory import check_fits
from fdiv._runtime.threads import progress_listener
from fdiv.io.contents import GZIP_SIGNATURE, STANDARD_INPUT, FileContents, damaged_gzip, name_of, not_text

CHUNK_BYTES = 2**20


@contextmanager
def chunks_of(path: Path) -> Iterator[Iterator[bytes]]:
    """Unpacked, if it is gzipped. Each but the last is full."""
    name = name_of(path)
    size = path.stat().st_size if path != STANDARD_INPUT and path.is_file() else 0
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
        chunks = _read(file, name, size)
        first = next(chunks, b"")
        chunks = chain([first], chunks)
        yield _gunzipped(chunks, name) if first.startswith(GZIP_SIGNATURE) else chunks


def _read(file: Any, name: str, size: int) -> Iterator[bytes]:
    """A pipe's size is 0, so its end is always one chunk away."""
    total = -(-size // CHUNK_BYTES)
    for done, chunk in enumerate(iter(lambda: file.read(CHUNK_BYTES), b""), 1):
        if listener := progress_listener.get():
            listener(f"Reading {name}", done, max(total, done) if size else done + 1)
        yield chunk


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._chunk = io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        if filled := self._chunk.readinto(buffer):
            return filled
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)


def _gunzipped(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    unpacked = gzip.GzipFile(fileobj=_Joined(chunks))
    try:
        yield from iter(lambda: unpacked.read(CHUNK_BYTES), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged_gzip(name, error) from None


def in_utf8(chunks: Iterable[bytes], start: FileContents, encoding: str) -> Iterator[bytes]:
    """Whole letters, with no byte-order mark. `start` has the first bytes, which may show another format."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for index, chunk in enumerate(chunks):
            text = decoder.decode(chunk).encode()
            if (nul := text.find(b"\0")) >= 0:
                raise not_text(start, encoding, nul_line=line + text.count(b"\n", 0, nul))
            line += count_lines(text)
            yield text if index else text.removeprefix(codecs.BOM_UTF8)
        decoder.decode(b"", final=True)
    except UnicodeError:
        raise not_text(start, encoding) from None


def in_whole_lines(chunks: Iterable[bytes], fewest_bytes: int, name: str) -> Iterator[bytes]:
    """The same bytes, cut only at the ends of lines."""
    waiting: list[bytes] = []
    size = 0
    for chunk in chunks:
        size += len(chunk)
        # A return at the very end may be the first half of a line's end.
        end = 1 + max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) if size >= fewest_bytes else 0
        if end:
            yield b"".join([*waiting, chunk[:end]])
            waiting, size = [chunk[end:]], len(chunk) - end
        else:
            waiting.append(chunk)
            check_fits(2 * size, f"Reading one line of {name}", "Write a line for each row.")
    if size:
        yield b"".join(waiting)


def count_lines(text: bytes) -> int:
    """Those that are ended."""
    # NumPy counts ten times as fast as bytes do.
    feeds = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    return feeds + text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else feeds
