"""The bytes of a file, a pipe or standard input, gzipped or not."""

import codecs
import gzip
import io
import mmap
import re
import sys
import zlib
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._runtime.memory import check_fits

STANDARD_INPUT = Path("-")
# Standard input has no suffix, so binary formats go by their first bytes.
_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1\x00|FEA1\x00|\xff{4}",
    "arrays": rb"\x93NUMPY|PK\x03\x04.{26}[^\x00]*?\.npy",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_BINARY_SUFFIXES = {".parquet": "parquet", ".feather": "arrow", ".npy": "arrays", ".npz": "arrays"}
# Formats that are not read, by their first bytes, so that nobody is sent looking for an encoding.
_EXPORT = "Export the table as CSV or Parquet"
_OTHER_FORMATS = {
    rb"SQLite format 3\x00": "an SQLite database. Export a table: sqlite3 -csv -header FILE 'SELECT * FROM name'",
    rb".{8}DUCK": "a DuckDB database. Export a table: duckdb FILE \"COPY name TO 'name.parquet'\"",
    rb"\x89HDF\r\n|CDF[\x01\x02\x05]": f"an HDF5 or NetCDF file. {_EXPORT}",
    rb"MATLAB \d": f"a MATLAB file. {_EXPORT}",
    rb"\x80[\x02-\x05]": f"a pickle, which fdiv never opens. {_EXPORT}",
    rb"RD[XA]\d\n|X\n\x00\x00\x00": f"an R data file. {_EXPORT}",
    rb"<stata_dta>": f"a Stata file. {_EXPORT}",
    rb"\$FL[23]": f"an SPSS file. {_EXPORT}",
    rb"Obj\x01": f"an Avro file. {_EXPORT}",
    rb"%PDF-": f"a PDF document. {_EXPORT}",
    rb"BZh[1-9]|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, but not with gzip. Unpack it",
}
# Enough for each signature above.
_SIGNATURE_BYTES = 300
PROFILE_ENTRY = "fdiv-profile.json"
GZIP_SIGNATURE = b"\x1f\x8b"
# A limit on what a pipe or a small gzip file may swell to.
_MOST_UNPACKED = 16 * 10**9
# A larger file is mapped into memory rather than copied there.
_MOST_COPIED = 2**20
_BLOCK_BYTES = 2**24


class FileContents(NamedTuple):
    data: Any  # bytes, a file mapped into memory, or a temporary copy of Parquet or Arrow that has an `open`
    name: str  # for messages
    kind: str  # "text", or a key of _SIGNATURES
    path: Path | None  # if it is a plain file

    def open(self) -> Any:
        """A file is not read through its map, whose pages would count as memory in use."""
        return self.path.open("rb") if self.path else io.BytesIO(self.data)


def is_profile(data: Any) -> bool:
    """Whether these first bytes are those of a ZIP archive whose first entry is a profile's."""
    return _starts_with(rb"PK\x03\x04.{26}" + re.escape(PROFILE_ENTRY.encode()), data)


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def load(path: Path) -> FileContents:
    name = name_of(path)
    is_plain = path != STANDARD_INPUT and path.is_file()
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
        is_large = is_plain and path.stat().st_size > _MOST_COPIED
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else _all_of(file, name)
    if data[:2] == GZIP_SIGNATURE:
        data = _gunzipped(data, name)
        is_plain = False
    return FileContents(data, name, kind_of_file(data, path), path if is_plain else None)


def is_plain_file(path: Path) -> bool:
    """Rather than a pipe or a gzipped file, which can be read only from its start."""
    if path == STANDARD_INPUT or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(GZIP_SIGNATURE)) != GZIP_SIGNATURE


def kind_of_file(start: Any, path: Path) -> str:
    if is_profile(start):
        raise InputError(f"{name_of(path)} is a saved profile, and this needs a table's rows.")
    signed = (kind for kind, signature in _SIGNATURES.items() if _starts_with(signature, start))
    return next(signed, _BINARY_SUFFIXES.get(path.suffix.lower(), "text"))


def as_utf8(contents: FileContents, encoding: str) -> memoryview:
    """Without a byte-order mark."""
    try:
        data = contents.data if encoding.startswith("utf-8") else str(contents.data, encoding).encode()
        # The cast checks that it is UTF-8, and makes no copy.
        one_string(data).cast(pa.large_string())
    except (UnicodeError, pa.ArrowInvalid):
        raise not_text(contents, encoding) from None
    if (nul := data.find(b"\0")) >= 0:
        raise not_text(contents, encoding, nul_line=1 + data[:nul].count(b"\n"))
    start = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
    return memoryview(data)[start:]


def not_text(contents: FileContents, encoding: str, nul_line: int = 0) -> InputError:
    for signature, what in _OTHER_FORMATS.items():
        if _starts_with(signature, contents.data):
            return InputError(f"{contents.name} is {what}.")
    # Text in UTF-16 may pass for UTF-8, but has NULs from its first line on.
    if nul_line > 1:
        return InputError(f"{contents.name}: line {nul_line} has a NUL character, which text never has. Remove it.")
    return InputError(
        f"{contents.name} is not {encoding.removesuffix('-sig')} text. If it is a text file, pass its encoding, "
        f"such as {option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}; for two files that differ, "
        f"{option('encoding', 'cp1252,utf-8')}. "
        "Otherwise it is damaged, or in a format that fdiv does not read: save it as CSV or Parquet."
    )


def one_string(data: Any) -> Any:
    """An Arrow array whose one cell is these bytes, not a copy of them."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)


def _starts_with(signature: bytes, data: Any) -> bool:
    return bool(re.match(signature, data[:_SIGNATURE_BYTES], re.DOTALL))


def _gunzipped(data: Any, name: str) -> bytes:
    try:
        return _all_of(gzip.GzipFile(fileobj=pa.BufferReader(data)), name)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged_gzip(name, error) from None


def damaged_gzip(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is a damaged gzip file: {error}.")


def _all_of(stream: Any, name: str) -> bytes:
    return held(iter(lambda: stream.read(_BLOCK_BYTES), b""), name)


def held(chunks: Iterable[bytes], name: str) -> bytes:
    whole = io.BytesIO()
    for chunk in chunks:
        whole.write(chunk)
        if whole.tell() > _MOST_UNPACKED:
            raise InputError(f"{name} comes to over {_MOST_UNPACKED / 1e9:.0f} GB, the limit. Use a part of it.")
        check_fits(whole.tell(), f"Reading {name}", "Use a part of it.")
    return whole.getvalue()
