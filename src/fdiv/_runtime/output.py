"""Writes files whole or not at all."""

import csv
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import uuid4

import numpy as np

from fdiv._core.arrays import Floats

_NUMBER = re.compile(r"-\d+(\.\d+)?")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends well."""
    if path.exists() and not path.is_file():
        # A device or a pipe has no contents to keep, and must not be replaced.
        yield path
        return
    path = path.resolve()
    # On Windows a file made by tempfile, or in one of its folders, is for its owner alone, and stays so when moved.
    draft = path.with_name(f".fdiv-{uuid4().hex}{path.suffix}")
    try:
        draft.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_array(path: Path, array: Floats) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.save(file, array)


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write_rows(file, rows, "\t" if path.suffix.lower() == ".tsv" else ",", "\r\n")


def write_rows(file: IO[str], rows: Iterable[Sequence[object]], delimiter: str, line_end: str) -> None:
    cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(file, delimiter=delimiter, lineterminator=line_end).writerows(cells)


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text.

    A cell that has such apostrophes already gets one more, so that `from_text` can tell the two apart.
    """
    bare = cell.lstrip("'")
    return f"'{cell}" if bare.startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(bare) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell
