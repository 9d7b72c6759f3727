"""Reads NPY and NPZ files. Nothing is ever unpickled."""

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
            names = [""] if isinstance(loaded, np.ndarray) else [name for name in loaded if wanted in (None, name)]
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else {name: loaded[name] for name in names}
        except ValueError as error:
            # NumPy's own advice, to allow pickles, does not apply here.
            cause = "it holds Python objects, or is no array at all" if "pickle" in str(error) else error
            raise InputError(f"{contents.name} is not a plain NPY array ({cause}). {remedy}") from None
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise InputError(f"{contents.name} is a zip archive. Unpack it.")
    if not arrays:
        raise InputError(f"{contents.name} has no array{f' {wanted!r}, only {listing(loaded)}' if wanted else 's'}.")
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
    name, array = contents.name, next(iter(arrays.values()))
    shapes_fit = len({each.shape[:1] for each in arrays.values()}) == 1 and all(a.ndim < 3 for a in arrays.values())
    wide = sum(each.ndim != 1 for each in arrays.values())
    if len(arrays) == 1 and array.dtype.names:
        arrays = {field: array[field] for field in array.dtype.names}
    elif len(arrays) == 1:
        _check_shape(array, name)
        check_width(array[0].size, name)
        matrix = array.reshape(len(array), -1)
        if array.dtype.kind == "f" and not options.keys:
            return Table(name, matrix, named=False)
        return options.table(name, ((str(i), _stored(values)) for i, values in enumerate(matrix.T)), named=False)
    elif not shapes_fit or (wide > 1 and not options.whole_lists):
        shapes = listing(f"{key} {each.shape}" for key, each in arrays.items())
        raise InputError(
            f"{name} holds arrays that do not make one table: {shapes}. Choose one with {option('array', ...)}."
        )

    for key, each in arrays.items():
        _check_shape(each, f"{name}: {key!r}")
        check_width(0 if options.whole_lists else each[0].size, f"{name}: {key!r}")
    return options.table(name, ((key, _stored(each)) for key, each in arrays.items()))


def _check_shape(array: np.ndarray, where: str) -> None:
    if array.size == 0 or array.ndim not in (1, 2):
        raise InputError(f"{where} has shape {array.shape}; a table needs rows and columns.")
    if array.dtype.kind not in "biufmMUS":
        raise InputError(f"{where} holds {array.dtype} values, not real numbers.")


def _stored(array: np.ndarray) -> Any:
    if array.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), array.shape[1])
    return pa.array(array) if array.dtype.kind in "US" else array
