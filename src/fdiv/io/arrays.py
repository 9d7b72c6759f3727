"""Reads NPY and NPZ files. Nothing is ever unpickled."""

import zipfile
import zlib

import numpy as np

from fdiv._inputs import listing
from fdiv.io.sources import Source
from fdiv.io.table import Column, Table, check_width, vector_columns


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


def as_sets(arrays: dict[str, np.ndarray], name: str) -> dict[str, Table]:
    """The layers of a 3-D array, or several 2-D arrays. Nothing if these are neither."""
    if len(arrays) == 1 and (stack := next(iter(arrays.values()))).ndim == 3:
        arrays = {str(position): points for position, points in enumerate(stack)}
    if len(arrays) < 2 or any(array.ndim != 2 for array in arrays.values()):
        return {}
    return {key: as_table({key: array}, f"{name}, set {key}") for key, array in arrays.items()}


def as_table(arrays: dict[str, np.ndarray], name: str) -> Table:
    """One array, or several side by side, of which one may have many columns."""
    array = next(iter(arrays.values()))
    if len(arrays) == 1 and array.dtype.names:
        arrays = {field: array[field] for field in array.dtype.names}
    elif len(arrays) == 1:
        _check_shape(array, name)
        values = _values(array, name).reshape(len(array), -1)
        return Table(name, tuple(Column(str(i), column) for i, column in enumerate(values.T)), named=False)
    elif len({each.shape[:1] for each in arrays.values()}) > 1 or sum(each.ndim != 1 for each in arrays.values()) > 1:
        shapes = listing(f"{key} {each.shape}" for key, each in arrays.items())
        raise ValueError(f"{name} holds arrays that do not make one table: {shapes}. Choose one with --array NAME.")

    columns = []
    for key, each in arrays.items():
        _check_shape(each, f"{name}: {key!r}")
        values = _values(each, f"{name}: {key!r}")
        columns += (
            vector_columns(key, values) if each.ndim == 2 else [Column(key, values, is_date=each.dtype.kind == "M")]
        )
    return Table(name, tuple(columns))


def _check_shape(array: np.ndarray, where: str) -> None:
    if array.size == 0 or array.ndim not in (1, 2):
        raise ValueError(f"{where} has shape {array.shape}; a table needs rows and columns.")
    check_width(array[0].size, where)


def _values(array: np.ndarray, where: str) -> np.ndarray:
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    if array.dtype.kind == "M":
        return (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if array.dtype.kind not in "US":
        raise ValueError(f"{where} holds {array.dtype} values, not real numbers.")
    return array.astype(str).astype(object)
