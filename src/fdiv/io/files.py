"""Reads a file as a table, whatever its format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fdiv.io.table import Column, ReadOptions, Table

SUFFIXES = (".csv", ".tsv", ".txt", ".npy")


def read_table(path: Path, options: ReadOptions) -> Table:
    if path.suffix.lower() == ".npy":
        return _array_table(_load_array(path), str(path))
    from fdiv.io.delimited import read_delimited

    return read_delimited(path, str(path), options)


def read_stacked(path: Path) -> dict[str, Table]:
    """The sets in a 3-D array, or nothing for any other file."""
    if path.suffix.lower() == ".npy" and (array := _load_array(path)).ndim == 3:
        return {str(i): _array_table(points, f"{path}, set {i}") for i, points in enumerate(array)}
    return {}


def check_known(names: Sequence[str], tables: Sequence[Table]) -> None:
    """Refuse a column name that no table has: it is a typing error."""
    for name in names:
        if not any(table.has(name) for table in tables):
            tables[0].column(name)


def _load_array(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is not a plain NPY array ({error}). Save numbers with numpy.save.") from None


def _array_table(array: np.ndarray, name: str) -> Table:
    if array.size == 0 or array.ndim not in ((1,) if array.dtype.names else (1, 2)):
        raise ValueError(f"{name} has shape {array.shape}; a table needs rows and columns.")
    fields = array.dtype.names
    parts = {f: array[f] for f in fields} if fields else dict(enumerate(array.reshape(len(array), -1).T))
    columns = []
    for label, values in parts.items():
        if values.ndim != 1 or values.dtype.kind not in "biufUS":
            raise ValueError(f"{name}: column {label!r} holds {values.dtype} values, not real numbers.")
        numeric = values.dtype.kind in "biuf"
        columns.append(Column(str(label), values.astype(float) if numeric else values.astype(str).astype(object)))
    return Table(name, tuple(columns), named=bool(fields))
