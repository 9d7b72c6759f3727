"""Reads NPY and NPZ files. Nothing is ever unpickled."""

import csv
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from fdiv._columns import seconds
from fdiv._inputs import listing
from fdiv._text import fold
from fdiv.io.cells import read_columns
from fdiv.io.database import connected, split_cells
from fdiv.io.sources import Source
from fdiv.io.table import Column, ReadOptions, Table, check_width, list_column, vector_columns


def load_arrays(source: Source, wanted: str | None) -> dict[str, np.ndarray]:
    try:
        with source.path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            names = [""] if isinstance(loaded, np.ndarray) else [name for name in loaded if wanted in (None, name)]
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else {name: loaded[name] for name in names}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        # NumPy's own advice, to allow pickles, does not apply here.
        cause = "it holds Python objects, or is no array at all" if "pickle" in str(error) else error
        raise ValueError(f"{source.name} is not a plain NPY array ({cause}). Save numbers with numpy.save.") from None
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise ValueError(f"{source.name} is a spreadsheet or a zip archive. Save it as CSV, or unpack it.")
    if not arrays:
        raise ValueError(f"{source.name} has no array{f' {wanted!r}, only {listing(loaded)}' if wanted else 's'}.")
    return arrays


def as_sets(arrays: dict[str, np.ndarray], source: Source, options: ReadOptions) -> dict[str, Table]:
    """The layers of a 3-D array, or several 2-D arrays. Nothing if these are neither."""
    if len(arrays) == 1 and (stack := next(iter(arrays.values()))).ndim == 3:
        arrays = {str(position): points for position, points in enumerate(stack)}
    if len(arrays) < 2 or any(array.ndim != 2 for array in arrays.values()):
        return {}
    return {
        key: as_table({key: array}, source._replace(name=f"{source.name}, set {key}"), options)
        for key, array in arrays.items()
    }


def as_table(arrays: dict[str, np.ndarray], source: Source, options: ReadOptions) -> Table:
    """One array, or several side by side, of which one may have many columns."""
    name, array = source.name, next(iter(arrays.values()))
    shapes_fit = len({each.shape[:1] for each in arrays.values()}) == 1 and all(a.ndim < 3 for a in arrays.values())
    wide = sum(each.ndim != 1 for each in arrays.values())
    if len(arrays) == 1 and array.dtype.names:
        arrays = {field: array[field] for field in array.dtype.names}
    elif len(arrays) == 1:
        _check_shape(array, name)
        check_width(array[0].size, name)
        numbered = [Column(str(i), values) for i, values in enumerate(array.reshape(len(array), -1).T)]
        return Table(name, _converted(numbered, source, options), named=False)
    elif not shapes_fit or (wide > 1 and not options.whole_lists):
        shapes = listing(f"{key} {each.shape}" for key, each in arrays.items())
        raise ValueError(f"{name} holds arrays that do not make one table: {shapes}. Choose one with --array NAME.")

    columns = []
    for key, each in arrays.items():
        _check_shape(each, f"{name}: {key!r}")
        if each.ndim == 2 and options.whole_lists and each.dtype.kind in "biuf":
            columns.append(list_column(key, list(each.astype(float))))
        else:
            check_width(each[0].size, f"{name}: {key!r}")
            columns += vector_columns(key, each) if each.ndim == 2 else [Column(key, each)]
    return Table(name, _converted(columns, source, options))


def _check_shape(array: np.ndarray, where: str) -> None:
    if array.size == 0 or array.ndim not in (1, 2):
        raise ValueError(f"{where} has shape {array.shape}; a table needs rows and columns.")
    if array.dtype.kind not in "biufmMUS":
        raise ValueError(f"{where} holds {array.dtype} values, not real numbers.")


def _converted(columns: list[Column], source: Source, options: ReadOptions) -> tuple[Column, ...]:
    """From the arrays' own types. As floats, large whole numbers that name things would merge."""
    keys = set(map(fold, options.keys))
    texts = [
        column
        for column in columns
        if column.values.dtype.kind in "US" or (column.values.dtype.kind in "biuM" and fold(column.name) in keys)
    ]
    read = {column.name: column for column in _as_in_csv(texts, source, options)} if texts else {}
    return tuple(read.get(column.name) or _as_numbers(column) for column in columns)


def _as_numbers(column: Column) -> Column:
    if column.values.dtype.kind in "mM":
        return replace(column, values=seconds(column.values), is_date=True)
    return column if column.holds_lists else replace(column, values=column.values.astype(float, copy=False))


def _as_in_csv(columns: list[Column], source: Source, options: ReadOptions) -> list[Column]:
    with (source.scratch / "cells").open("w", encoding="utf-8", errors="replace", newline="") as file:
        words = (np.strings.decode(c.values) if c.values.dtype.kind == "S" else c.values.astype(str) for c in columns)
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(zip(*words, strict=True))
    with connected(source.scratch) as database:
        split_cells(database, Path(file.name), ",", len(columns)).create("grid")
        cells = database.table("grid")
        read = read_columns(cells, cells.columns, [column.name for column in columns], source.name, options)
    return [replace(each, vector=column.vector) for each, column in zip(read, columns, strict=True)]
