"""Turns a user's array, list or data frame into a `Table`."""

from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any

import numpy as np

from fdiv._core.arrays import to_numpy
from fdiv._core.notices import InputError
from fdiv.tables.table import Table


def as_table(data: Any, name: str) -> Table:
    """One dimension means one column."""
    if isinstance(data, Table):
        return data
    if not isinstance(data, np.ndarray | list | tuple):
        import narwhals as nw

        try:
            frame = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
        except nw.exceptions.DuplicateError:
            raise InputError(f"{name} has more than one column with the same name. Rename them.") from None
        if isinstance(frame, nw.DataFrame):
            return _of_stored(name, [(str(each.name), _stored(each, name)) for each in frame.iter_columns()], True)
        if isinstance(frame, nw.Series):
            return _of_stored(name, [("0", _stored(frame, name))], False)
        if isinstance(data, Mapping):
            raise InputError(f"{name} is a {type(data).__name__}. Pass a data frame, an array or a list of rows.")
        if hasattr(data, "toarray"):
            raise InputError(f"{name} is a sparse matrix; pass {name}.toarray().")
        if hasattr(data, "categories"):
            return _of_stored(name, [("0", _of_objects(data, f"{name}: column 0"))], False)
        data = to_numpy(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths; every row needs the same columns.") from None
    if array.ndim not in (1, 2):
        kind = type(data).__name__
        raise InputError(f"{name} must be a table with one row an observation; got a {kind} of shape {array.shape}.")
    if array.dtype.kind == "U" and not isinstance(data, np.ndarray):
        array = np.array(data, dtype=object)
    array = array[:, None] if array.ndim == 1 else array
    too_long = array.dtype.kind in "iu" and array.size and max(-int(array.min()), int(array.max())) > 2**53
    if array.dtype.kind not in "biuf" or too_long:
        columns = enumerate(array.T)
        stored = [(str(i), c if c.dtype.kind in "iumM" else _of_objects(c, f"{name}: column {i}")) for i, c in columns]
        return _of_stored(name, stored, False)
    values = array if array.dtype == np.float32 else array.astype(float, copy=False)
    if np.ma.is_masked(data):
        values = np.where(np.ma.getmaskarray(data).reshape(values.shape), np.nan, values)
    return Table(name, values, named=False)


def as_tables(sets: Any, argument: str) -> list[Table]:
    """A sequence of samples, or a mapping from names to samples."""
    if type(sets).__name__.endswith("GroupBy"):
        raise InputError(
            f"{argument} is a group-by; pass {{key: table}} with the key's column dropped from each table."
        )
    if hasattr(sets, "columns") or (isinstance(sets, np.ndarray) and sets.ndim == 2):
        raise InputError(
            f"{argument} must be a sequence of samples, but it is one table. Split it into one table a set; "
            f"if each row is a set of single numbers, pass list({argument})."
        )
    if isinstance(sets, str | bytes) or not isinstance(sets, Iterable):
        raise InputError(f"{argument} must be a sequence of samples; got a {type(sets).__name__}.")
    named = sets.items() if isinstance(sets, Mapping) else enumerate(sets)
    tables = [as_table(data, f"{argument}[{key!r}]") for key, data in named]
    if not tables:
        raise InputError(f"{argument} is empty; it needs at least one sample.")
    return tables


def _of_stored(name: str, stored: list[tuple[str, Any]], named: bool) -> Table:
    from fdiv.tables.columns import Notation, read_columns

    if stored and len(stored[0][1]) == 0:
        return Table(name, np.empty((0, len(stored))), named=False)
    return Table(name, read_columns(stored, Notation()), named)


def _stored(series: Any, name: str) -> Any:
    native = series.to_native()
    if not series.implementation.is_pandas_like():
        return _of_objects(native.to_list(), name) if str(series.dtype) == "Object" else series.to_arrow()
    if isinstance(native.dtype, np.dtype) and native.dtype.kind in "biufmM":
        return native.to_numpy()
    return _of_objects(native, f"{name}: column {series.name!r}")


def _of_objects(cells: Any, where: str) -> Any:
    """As an Arrow array. Cells of mixed or unusual types go as they would be written to a file."""
    import pyarrow as pa

    try:
        array = pa.array(cells, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.ExtensionType):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    if any(isinstance(cell, complex | dict | list | set | np.ndarray) for cell in cells):
        raise InputError(f"{where} does not hold real numbers, dates or text.")
    text = pa.array([None if _is_missing(cell) else str(cell) for cell in cells], pa.large_string())
    return text.dictionary_encode() if str(getattr(cells, "dtype", "")) == "category" else text


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in ("NoneType", "NAType", "NaTType") or (isinstance(value, Number) and value != value)
