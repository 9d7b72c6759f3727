"""The one door for a table argument: a frame or an array, a path, a lazy frame, or a stream."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fdiv._core.notices import InputError
from fdiv._runtime.threads import thread_count
from fdiv.tables.values.frames import as_table, as_tables
from fdiv.tables.values.table import Table

if TYPE_CHECKING:
    from fdiv.io.options import ReadOptions
    from fdiv.io.reading import Reading
    from fdiv.tables.sources.source import Source


def open_table(data: Any, name: str, reading: "Reading | None" = None) -> "Table | Source":
    """A `Source` if it is too large to hold and is not in memory already. A file goes by its own name."""
    if reading is None and isinstance(data, Table | np.ndarray | list | tuple):
        # Those who pass only arrays do not wait for Arrow to load.
        return as_table(data, name)

    from fdiv.io.large.frames import open_frame
    from fdiv.io.reading import options_of, selection_of
    from fdiv.tables.sources.source import Source

    options = options_of(reading)
    opened: Table | Source | None
    if isinstance(data, str | os.PathLike):
        opened = _open_path(Path(data), name, options)
    elif (opened := open_frame(data, name, options)) is None:
        if options.keys:
            raise InputError(f"{name} is no file or data frame, so its columns cannot be read as categories or keys.")
        opened = data if isinstance(data, Source) else as_table(data, name)
    (chosen,) = selection_of(reading).of([opened])
    return chosen


def hold_table(data: Any, name: str) -> Table:
    """For a method that needs every row at once. What cannot fit is refused before it is read."""
    opened = open_table(data, name)
    return opened if isinstance(opened, Table) else opened.whole(thread_count(-1))


def hold_tables(sets: Any, argument: str) -> list[Table]:
    """A sequence of samples, or a mapping from names to samples."""
    return as_tables(sets, argument, hold_table)


def _open_path(path: Path, name: str, options: "ReadOptions") -> "Table | Source":
    from fdiv.io.large.files import open_file

    try:
        return open_file(path, options)
    except OSError as error:
        cause = f"{error.filename or path} cannot be read: {error.strerror or error}"
        raise InputError(f"{name} must be a table, or the path of one, but {cause}.") from None
