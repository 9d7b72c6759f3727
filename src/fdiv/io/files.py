"""Reads a file or a folder as tables, or as named sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fdiv._columns import Sample
from fdiv._inputs import listing
from fdiv._threads import run
from fdiv.io.table import Column, ReadOptions, Table, samples

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")


class NamedSets(NamedTuple):
    names: list[str]
    samples: list[Sample]
    labels: list[str] | None
    notes: list[str]


def read_table(path: Path, options: ReadOptions) -> Table:
    if path.suffix.lower() == ".npy":
        return _array_table(_load_array(path), str(path))
    from fdiv.io.delimited import read_delimited

    return read_delimited(path, str(path), options)


def read_sets(
    path: Path,
    key: str | None,
    label: str | None,
    only: Sequence[str],
    ignored: Sequence[str],
    options: ReadOptions,
) -> NamedSets:
    """The sets in a folder (one a file), in a table (by the column `key`), or in a 3-D array."""
    if path.is_dir():
        if key:
            raise ValueError(f"{path} is a folder, in which each file is a set; leave out --set.")
        tables = _read_folder(path, options)
    elif key:
        table = read_table(path, options)
        tables = {name: table.rows(f"{path}, set {name!r}", rows) for name, rows in table.groups(key).items()}
    elif path.suffix.lower() == ".npy" and (array := _load_array(path)).ndim == 3:
        tables = {str(i): _array_table(points, f"{path}, set {i}") for i, points in enumerate(array)}
    else:
        columns = listing((column.name for column in read_table(path, options).columns), most=12)
        raise ValueError(f"Pass --set COLUMN to say which set each row of {path} is in. Its columns are {columns}.")
    check_known(ignored, list(tables.values()))
    labels = [_one_label(table, label) for table in tables.values()] if label else None
    data = [table.select(only, [*ignored, *filter(None, (key, label))]) for table in tables.values()]
    notes = list(dict.fromkeys(note for table in data for note in table.notes))
    return NamedSets(list(tables), samples(data), labels, notes)


def check_known(names: Sequence[str], tables: Sequence[Table]) -> None:
    """Refuse a column name that no table has: it is a typing error."""
    for name in names:
        if not any(table.has(name) for table in tables):
            tables[0].column(name)


def _read_folder(folder: Path, options: ReadOptions) -> dict[str, Table]:
    suffixes = (*_TEXT_SUFFIXES, ".npy")
    paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith("."))
    if not paths:
        raise ValueError(f"{folder} holds no file that ends in {', '.join(suffixes)}.")
    distinct_stems = len({path.stem for path in paths}) == len(paths)
    tables = run(lambda path: read_table(path, options), paths, 1, "Reading files")
    return {path.stem if distinct_stems else path.name: table for path, table in zip(paths, tables, strict=True)}


def _one_label(table: Table, label: str) -> str:
    values = list(table.groups(label))
    if len(values) > 1:
        raise ValueError(f"{table.name} has more than one value of {label!r}: {listing(values)}. A set has one label.")
    return values[0]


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
