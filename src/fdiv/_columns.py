"""Turns a user's array, list or data frame into a `Sample`: numbers, with text held as category codes."""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np

from fdiv._arrays import Floats, to_numpy

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_MISSING_TYPES = ("NoneType", "NAType", "NaTType")


@dataclass(frozen=True)
class Sample:
    """Rows of numbers, with the name that messages use for them, and column names if they have any."""

    name: str
    values: Floats  # NaN for missing; seconds for a date
    columns: tuple[str, ...] | None = None
    categories: Mapping[int, Sequence[str]] = field(default_factory=dict)  # what each text column's codes stand for

    @classmethod
    def of_columns(cls, name: str, columns: Iterable[Any], labels: Sequence[str] | None, rows: int) -> "Sample":
        """From NumPy columns of any type. A tuple holds one that is categorical whatever it looks like."""
        parts: list[Floats] = [np.empty((rows, 0))]
        categories = {}
        for index, column in enumerate(columns):
            where = f"{name}: column {labels[index] if labels else index!r}"
            numbers = None if isinstance(column, tuple) else _as_numbers(column, where)
            if numbers is None:
                numbers, categories[index] = _as_codes(column[0] if isinstance(column, tuple) else column)
            parts.append(numbers[:, None])
        return cls(name, np.hstack(parts), tuple(labels) if labels else None, categories)


def as_sample(data: Any, name: str) -> Sample:
    """One dimension means one column."""
    if isinstance(data, Sample):
        return data
    if not isinstance(data, np.ndarray | list | tuple):
        import narwhals as nw

        frame = nw.from_native(data, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return Sample.of_columns(
                name, map(_of_series, frame.iter_columns()), [*map(str, frame.columns)], len(frame)
            )
        if hasattr(data, "toarray"):
            raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray().")
        data = to_numpy(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths; every row needs the same columns.") from None
    if array.ndim not in (1, 2):
        kind = type(data).__name__
        raise ValueError(f"{name} must be a table with one row an observation; got a {kind} of shape {array.shape}.")
    if array.dtype.kind == "U" and not isinstance(data, np.ndarray):
        array = np.array(data, dtype=object)
    if array.ndim == 1:
        array = array[:, None]
    if array.dtype.kind not in "biuf":
        return Sample.of_columns(name, array.T, None, len(array))
    values = array.astype(float, copy=False)
    if np.ma.is_masked(data):
        values = np.where(np.ma.getmaskarray(data).reshape(values.shape), np.nan, values)
    return Sample(name, values)


def as_sets(sets: Any, argument: str) -> list[Sample]:
    """A sequence of samples, or a mapping from names to samples."""
    if type(sets).__name__.endswith("GroupBy"):
        raise ValueError(
            f"{argument} is a group-by; pass {{key: table}} with the key's column dropped from each table."
        )
    if hasattr(sets, "columns") or (isinstance(sets, np.ndarray) and sets.ndim == 2):
        raise ValueError(
            f"{argument} must be a sequence of samples, but it is one table. Split it into one table a set; "
            f"if each row is a set of single numbers, pass list({argument})."
        )
    if isinstance(sets, str | bytes) or not isinstance(sets, Iterable):
        raise ValueError(f"{argument} must be a sequence of samples; got a {type(sets).__name__}.")
    named = sets.items() if isinstance(sets, Mapping) else enumerate(sets)
    samples = [as_sample(data, f"{argument}[{key!r}]") for key, data in named]
    if not samples:
        raise ValueError(f"{argument} is empty; it needs at least one sample.")
    return samples


def seconds(times: np.ndarray) -> Floats:
    """NumPy's dates since 1970, or its durations."""
    return (times - np.datetime64(0, "s") if times.dtype.kind == "M" else times) / np.timedelta64(1, "s")


def _of_series(series: Any) -> Any:
    import narwhals as nw

    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return series.cast(nw.Float64).to_numpy()
    if series.dtype == nw.Datetime:
        return np.where(series.is_null().to_numpy(), np.nan, series.dt.timestamp("us").fill_null(0).to_numpy() / 1e6)
    values = np.fromiter(series.to_list(), object, len(series))
    return (values,) if series.dtype in (nw.Categorical, nw.Enum) else values


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in _MISSING_TYPES or (isinstance(value, Number) and value != value)


def _as_numbers(column: np.ndarray, where: str) -> Floats | None:
    """None for a column of text."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    if column.dtype.kind in "mM":
        return seconds(column)
    cells = column.tolist()
    try:
        numbers = {cell: np.nan if _is_missing(cell) else _number(cell) for cell in set(cells)}
    except TypeError as error:
        raise ValueError(f"{where} does not hold real numbers, dates or text ({error}).") from None
    words = [cell for cell, number in numbers.items() if number is None]
    if not words:
        return np.array([numbers[cell] for cell in cells], dtype=float)
    if len(numbers) - len(words) > max(10, len(words)):
        raise ValueError(f"{where} holds numbers or dates, but also {min(map(str, words))[:40]!r}. Correct that value.")
    return None


def _number(cell: Any) -> float | None:
    if isinstance(cell, str | bytes):
        try:
            if not (isinstance(cell, str) and _ISO_DATE.fullmatch(cell)):
                return float(cell)
            cell = datetime.datetime.fromisoformat(cell)
        except ValueError:
            return None
    if isinstance(cell, datetime.datetime):
        return cell.replace(tzinfo=cell.tzinfo or datetime.UTC).timestamp()
    if isinstance(cell, datetime.date):
        cell = cell - datetime.date(1970, 1, 1)
    elif isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell.replace(tzinfo=None)) - datetime.datetime.min
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else float(cell)


def _as_codes(column: np.ndarray) -> tuple[Floats, list[str]]:
    codes: dict[str, int] = {}
    cells = [None if _is_missing(cell) else str(cell) for cell in column.tolist()]
    # An accent may be stored in its letter or after it.
    known = {
        cell: np.nan if cell is None else codes.setdefault(unicodedata.normalize("NFC", cell), len(codes))
        for cell in dict.fromkeys(cells)
    }
    return np.array([known[cell] for cell in cells], dtype=float), list(codes)
