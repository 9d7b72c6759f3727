"""Turns a file, a pipe or standard input, gzipped or not, into a plain file of a known kind."""

import gzip
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fdiv._core.notices import InputError

STANDARD_INPUT = Path("-")
# Standard input has no suffix, so binary formats go by their first bytes.
_SIGNATURES = {b"\x1f\x8b": "gzip", b"PAR1": "parquet", b"\x93NUMPY": "arrays", b"PK\x03\x04": "arrays"}
_BINARY_SUFFIXES = {".parquet": "parquet", ".npy": "arrays", ".npz": "arrays"}
_MOST_UNPACKED = 16 * 10**9


class Source(NamedTuple):
    path: Path
    name: str  # for messages
    kind: str  # "text", "parquet" or "arrays"
    scratch: Path  # a folder that lasts as long as this does


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    name = name_of(path)
    with TemporaryDirectory() as folder:
        if path == STANDARD_INPUT or not path.is_file():
            with Path(folder, "piped").open("wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb"), copy)
            path = Path(copy.name)
        if _kind(path) == "gzip":
            path = _unpacked(path, Path(folder, "unpacked"), name)
        yield Source(path, name, _kind(path), Path(folder))


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8)
    signed = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
    return next(signed, _BINARY_SUFFIXES.get(path.suffix.lower(), "text"))


def _unpacked(path: Path, target: Path, name: str) -> Path:
    try:
        with gzip.open(path) as packed, target.open("wb") as plain:
            while block := packed.read(2**24):
                if plain.write(block) and plain.tell() > _MOST_UNPACKED:
                    raise InputError(
                        f"{name} unpacks to over {_MOST_UNPACKED / 1e9:.0f} GB, the limit. Use a sample of it."
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}.") from None
    return target
