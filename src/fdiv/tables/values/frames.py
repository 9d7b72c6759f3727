"""Turns a user's array, list or data frame into a `Table`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np

from fdiv._core.arrays import to_numpy
from fdiv._core.notices import InputError
from fdiv.tables.values import draws
from fdiv.tables.values.stored import Mixed, Notation, row_count
from fdiv.tables.values.table import EXACT_IN_FLOAT, Table, in_native_order

# What pandas and Dask call an index with no name when they store it as a column.
STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def as_table(data: Any, name: str) -> Table:
    """One dimension means one column. Whatever names its columns keeps those names."""
    if isinstance(data, Table):
        return data
    if not isinstance(data, np.ndarray | list | tuple):
        if (columns := draws.of_xarray(data, name)) is not None:
            return _of_columns(columns, name)
        if hasattr(type(data), "__dask_graph__"):
            data = data.compute()
        if (table := _of_frame(data, name)) is not None:
            return table
        if isinstance(data, Mapping):
            return _of_columns(draws.of_mapping(data, name), name)
        if hasattr(data, "toarray"):
            raise InputError(f"{name} is a sparse matrix; pass {name}.toarray().")
        if hasattr(data, "categories"):
            return _of_column(name, _of_objects(data, f"{name}: column 0"))
        data = to_numpy(data)
    if isinstance(data, list | tuple) and _are_records(data):
        return _of_records(data, name)
    return _of_array_like(data, name)


def _of_columns(columns: draws.Columns, name: str) -> Table:
    stored = [(key, _of_array(cells, f"{name}: column {key!r}")) for key, cells in columns.stored]
    return replace(_of_named(name, stored), is_in_time=columns.are_chains)


def _of_array_like(data: Any, name: str) -> Table:
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths; every row needs the same columns.") from None
    if array.ndim == 1 and array.dtype == object and _are_records(array):
        return _of_records(array, name)
    if array.ndim == 1 and array.dtype.names:
        fields = data if np.ma.isMaskedArray(data) else array
        return _of_named(name, [(key, _of_array(fields[key], f"{name}: column {key!r}")) for key in array.dtype.names])
    keys = list(map(str, getattr(data, "columns", ())))
    if array.ndim == 2 and keys and len(keys) == array.shape[1]:
        columns = zip(keys, array.T, strict=True)
        return _of_named(name, [(key, _of_array(cells, f"{name}: column {key!r}")) for key, cells in columns])
    if array.ndim not in (1, 2):
        kind = type(data).__name__
        raise InputError(f"{name} must be a table with one row an observation; got a {kind} of shape {array.shape}.")
    if array.dtype.kind == "U" and not isinstance(data, np.ndarray):
        # NumPy has made text of any numbers beside the words.
        array = np.array(data, dtype=object)
    if array.ndim == 1:
        array = array[:, None]
    if not _fits_floats(array):
        stored = [(str(i), _of_array(cells, f"{name}: column {i}")) for i, cells in enumerate(array.T)]
        return of_stored(name, stored, named=False)
    array = in_native_order(array)
    values = array if array.dtype == np.float32 else array.astype(float, copy=False)
    if np.ma.is_masked(data):
        values = np.where(np.ma.getmaskarray(data).reshape(values.shape), np.nan, values)
    return Table(name, values, named=False)


def _fits_floats(array: np.ndarray) -> bool:
    if array.dtype.kind in "iu" and array.size:
        return max(-int(array.min()), int(array.max())) <= EXACT_IN_FLOAT
    return array.dtype.kind in "biuf"


def as_tables(sets: Any, argument: str, read: Callable[[Any, str], Table] = as_table) -> list[Table]:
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
    tables = [read(data, f"{argument}[{key!r}]") for key, data in named]
    if not tables:
        raise InputError(f"{argument} is empty; it needs at least one sample.")
    return tables


def stored_columns(data: Any, name: str) -> list[tuple[str, Any]] | None:
    """The names and cells of a frame, which is collected if it is lazy. None for anything else."""
    import narwhals as nw
    import pyarrow as pa

    try:
        frame = nw.from_native(pa.table(data) if isinstance(data, pa.RecordBatch) else data, pass_through=True)
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    except nw.exceptions.DuplicateError:
        raise repeated_name(name) from None
    if not isinstance(frame, nw.DataFrame):
        return None
    return [(str(each.name), _stored(each, name)) for each in frame.iter_columns()]


def _of_frame(data: Any, name: str) -> Table | None:
    """Of a frame, lazy or not, a series, or anything that gives Arrow data."""
    import narwhals as nw

    if (stored := stored_columns(data, name)) is not None:
        return _of_named(name, stored)
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return _of_column(name, _stored(frame, name))
    if not (hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")):
        return None
    import pyarrow as pa

    return _of_column(name, pa.chunked_array(data) if hasattr(data, "__arrow_c_stream__") else pa.array(data))


def _of_column(name: str, cells: Any) -> Table:
    """A column of structs is how Arrow passes a whole table."""
    import pyarrow as pa

    if isinstance(cells, pa.Array | pa.ChunkedArray) and pa.types.is_struct(cells.type):
        return _of_named(name, [(field.name, part) for field, part in zip(cells.type, cells.flatten(), strict=True)])
    return of_stored(name, [("0", cells)], named=False)


def _are_records(rows: Sequence[Any] | np.ndarray) -> bool:
    return len(rows) > 0 and all(isinstance(row, Mapping) or hasattr(row, "_asdict") for row in rows)


def _of_records(rows: Iterable[Any], name: str) -> Table:
    """Rows that are dictionaries or named tuples."""
    records = [row if isinstance(row, Mapping) else row._asdict() for row in rows]
    keys = dict.fromkeys(key for record in records for key in record)
    columns = {key: [record.get(key) for record in records] for key in keys}
    return _of_named(name, [(str(key), _of_objects(columns[key], f"{name}: column {key!r}")) for key in keys])


def _of_named(name: str, stored: list[tuple[str, Any]]) -> Table:
    if len({key for key, _ in stored}) < len(stored):
        raise repeated_name(name)
    return of_stored(name, [(key, cells) for key, cells in stored if not STORED_INDEX.fullmatch(key)], named=True)


def repeated_name(name: str) -> InputError:
    return InputError(f"{name} has more than one column with the same name. Rename them.")


def of_stored(name: str, stored: list[tuple[str, Any]], named: bool, notation: Notation | None = None) -> Table:
    from fdiv.tables.values.columns import read_columns

    if stored and row_count(stored[0][1]) == 0:
        return Table(name, np.empty((0, len(stored))), named=False)
    return Table(name, read_columns(stored, notation or Notation()), named)


def _stored(series: Any, name: str) -> Any:
    native = series.to_native()
    if not series.implementation.is_pandas_like():
        return _of_arrow_series(series, name)
    if isinstance(native.dtype, np.dtype) and native.dtype.kind in "biufmM":
        return native.to_numpy()
    return _of_objects(native, f"{name}: column {series.name!r}")


def _of_arrow_series(series: Any, name: str) -> Any:
    import narwhals as nw

    if series.dtype == nw.Object:
        return _of_objects(series.to_native().to_list(), name)
    if series.dtype in (nw.Int128, nw.UInt128):
        # Arrow has no integers so wide.
        series = series.cast(nw.String)
    return series.to_arrow()


def _of_array(cells: np.ndarray, where: str) -> Any:
    """One column, or a field of a structured array, which may be masked or hold a vector in each row."""
    if cells.ndim == 1 and cells.dtype.kind in "biufmM" and not np.ma.is_masked(cells):
        return np.asarray(cells)
    if cells.ndim > 1 or np.ma.isMaskedArray(cells):
        return _of_objects(cells.tolist(), where)
    return _of_objects(cells, where)


def _of_objects(cells: Any, where: str) -> Any:
    """As an Arrow array. Cells of mixed or unusual types go as they would be written to a file."""
    import pyarrow as pa

    try:
        array = pa.array(cells, from_pandas=True)
        is_period = getattr(array.type, "extension_name", None) == "pandas.period"
        value_type = getattr(array.type, "value_type", array.type)
        if is_period or not isinstance(value_type, pa.ExtensionType):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    if any(isinstance(cell, complex | dict | list | set | np.ndarray) for cell in cells):
        raise InputError(f"{where} does not hold real numbers, dates or text.")
    text = pa.array([None if _is_missing(cell) else str(cell) for cell in cells], pa.large_string())
    if str(getattr(cells, "dtype", "")) == "category":
        return text.dictionary_encode()
    numbers = [cell if isinstance(cell, float | np.floating) else np.nan for cell in cells]
    return Mixed(text, np.array(numbers, float))


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in ("NoneType", "NAType", "NaTType") or (isinstance(value, Number) and value != value)
