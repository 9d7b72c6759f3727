"""Reads NPY and NPZ files. Nothing is ever unpickled."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv.io.contents import FileContents
from fdiv.io.options import ReadOptions, check_width, unreadable
from fdiv.tables.values.table import Table, in_native_order


def load_arrays(contents: FileContents, wanted: str | None) -> dict[str, np.ndarray]:
    remedy = "Save numbers with numpy.save."
    with unreadable(contents.name, "NPY", remedy), contents.open() as file:
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                arrays = {"": loaded}
            else:
                arrays = {name: loaded[name] for name in loaded if wanted in (None, name)}
        except ValueError as error:
            # NumPy's own advice, to allow pickles, does not apply here.
            cause = "it holds Python objects, or is no array at all" if "pickle" in str(error) else error
            raise InputError(f"{contents.name} is not a plain NPY array ({cause}). {remedy}") from None
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise InputError(f"{contents.name} is a zip archive. Unpack it.")
    if not arrays:
        lack = f"no array {wanted!r}, only {listing(loaded)}" if wanted else "no arrays"
        raise InputError(f"{contents.name} has {lack}.")
    return {name: in_native_order(array) for name, array in arrays.items()}


def as_sets(arrays: dict[str, np.ndarray], contents: FileContents, options: ReadOptions) -> dict[str, Table]:
    """The layers of a 3-D array, or several 2-D arrays. Nothing if these are neither."""
    if len(arrays) == 1 and (stack := next(iter(arrays.values()))).ndim == 3:
        arrays = {str(position): points for position, points in enumerate(stack)}
    if len(arrays) < 2 or any(array.ndim != 2 for array in arrays.values()):
        return {}
    return {
        key: as_table({key: array}, contents._replace(name=f"{contents.name}, set {key}"), options)
        for key, array in arrays.items()
    }


def as_table(arrays: dict[str, np.ndarray], contents: FileContents, options: ReadOptions) -> Table:
    """One array, or several side by side, of which one may have many columns."""
    name = contents.name
    if len(arrays) == 1:
        (array,) = arrays.values()
        if not array.dtype.names:
            return _of_one_array(array, name, options)
        arrays = {field: array[field] for field in array.dtype.names}
    elif not _fit_side_by_side(arrays.values(), options.whole_lists):
        shapes = listing(f"{key} {each.shape}" for key, each in arrays.items())
        raise InputError(
            f"{name} holds arrays that do not make one table: {shapes}. Choose one with {option('array', ...)}."
        )

    for key, each in arrays.items():
        _check_shape(each, f"{name}: {key!r}")
        if not options.whole_lists:
            check_width(each[0].size, f"{name}: {key!r}")
    return options.table(name, ((key, as_stored(each)) for key, each in arrays.items()))


def _of_one_array(array: np.ndarray, name: str, options: ReadOptions) -> Table:
    _check_shape(array, name)
    check_width(array[0].size, name)
    matrix = array.reshape(len(array), -1)
    if array.dtype.kind == "f" and not options.keys:
        return Table(name, matrix, named=False)
    return options.table(name, ((str(i), as_stored(values)) for i, values in enumerate(matrix.T)), named=False)


def _fit_side_by_side(arrays: Collection[np.ndarray], whole_lists: bool) -> bool:
    lengths = {array.shape[:1] for array in arrays}
    if len(lengths) > 1 or any(array.ndim > 2 for array in arrays):
        return False
    # Several matrices are more likely several samples.
    return whole_lists or sum(array.ndim != 1 for array in arrays) <= 1


def _check_shape(array: np.ndarray, where: str) -> None:
    if array.size == 0 or array.ndim not in (1, 2):
        raise InputError(f"{where} has shape {array.shape}; a table needs rows and columns.")
    if array.dtype.kind not in "biufmMUS":
        raise InputError(f"{where} holds {array.dtype} values, not real numbers.")


def as_stored(array: np.ndarray) -> Any:
    if array.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), array.shape[1])
    return pa.array(array) if array.dtype.kind in "US" else array
