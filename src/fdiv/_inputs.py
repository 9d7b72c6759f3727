"""Checks users' arguments, and turns their samples into float64 matrices with matching columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fdiv._arrays import Floats, to_numpy


@dataclass(frozen=True)
class Sample:
    """Rows of numbers, with the name that messages use for them, and column names if they have any."""

    name: str
    values: Floats
    columns: tuple[str, ...] | None = None


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(argument: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{argument} must be a whole number, at least {least}; got {value!r}.")


def check_priors(priors: Any) -> tuple[float, float]:
    try:
        low, high = map(float, priors)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= low < high <= 1:
        raise ValueError(f"priors must be a pair (low, high) with 0 <= low < high <= 1; got {priors!r}.")
    return low, high


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def as_sample(data: Any, name: str) -> Sample:
    """An array, list or data frame as a `Sample`. One dimension means one column."""
    if isinstance(data, Sample):
        return data
    if not isinstance(data, np.ndarray | list | tuple):
        import narwhals as nw

        frame = nw.from_native(data, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return _from_frame(frame, name)
        if hasattr(data, "toarray"):
            raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray().")
        data = to_numpy(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths; every row needs the same columns.") from None
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} must be a table with one row an observation; got a {type(data).__name__} of shape {array.shape}."
        )
    if array.ndim == 1:
        array = array[:, None]
    if array.dtype.kind in "biuf":
        values = array.astype(float, copy=False)
    else:
        values = _stack([_numbers(column, name, index) for index, column in enumerate(array.T)], len(array))
    if np.ma.is_masked(data):
        values = np.where(np.ma.getmaskarray(data).reshape(values.shape), np.nan, values)
    return Sample(name, values)


def as_sets(sets: Any, argument: str) -> list[Sample]:
    """A sequence of samples, or a mapping from names to samples."""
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


def matrices(samples: Sequence[Sample], nan_policy: str = "raise") -> tuple[list[Floats], list[str]]:
    """Finite matrices with the same columns in the same order, and sentences on what was dropped."""
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    reference = next((sample for sample in samples if sample.columns), samples[0])
    results, notes = [], []
    for sample in samples:
        if sample.values.size == 0:
            raise ValueError(f"{sample.name} has no {'columns' if len(sample.values) else 'rows'}.")
    for sample in samples:
        values = _complete_rows(sample, _in_order_of(reference, sample), reference.columns, nan_policy)
        if dropped := len(sample.values) - len(values):
            notes.append(
                f"Dropped {dropped:,} of the {len(sample.values):,} rows of {sample.name} for missing "
                "values. The result describes the complete rows only."
            )
        if len(values) < 2:
            rows = "only one" if len(values) else "no"
            raise ValueError(f"{sample.name} has {rows} {'complete ' * bool(dropped)}row; it needs at least 2.")
        results.append(values)
    return results, notes


def _from_frame(frame: Any, name: str) -> Sample:
    import narwhals as nw

    columns = []
    for series in frame.iter_columns():
        if not (series.dtype.is_numeric() or series.dtype in (nw.Boolean, nw.Object) or frame.is_empty()):
            raise ValueError(
                f"{name}: column {series.name!r} holds {series.dtype} values, not numbers. "
                "Encode it as numbers, or leave it out."
            )
        columns.append(_numbers(series.cast(nw.Float64).to_numpy(), name, series.name))
    return Sample(name, _stack(columns, len(frame)), tuple(map(str, frame.columns)))


def _stack(columns: list[Floats], rows: int) -> Floats:
    return np.column_stack(columns) if columns else np.empty((rows, 0))


def _numbers(column: Any, name: str, label: object) -> Floats:
    try:
        if column.dtype.kind in "cmM":
            raise TypeError(f"its type is {column.dtype}")
        return np.asarray(column, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: column {label!r} does not hold real numbers ({error}).") from None


def _in_order_of(reference: Sample, sample: Sample) -> Floats:
    if sample.columns and reference.columns and sample.columns != reference.columns:
        for has, lacks in ((reference, sample), (sample, reference)):
            present = set(lacks.columns or ())
            if missing := [column for column in has.columns or () if column not in present]:
                raise ValueError(
                    f"{lacks.name} has no column {listing(missing)}, which {has.name} has. Columns are matched by name."
                )
        position = {column: index for index, column in enumerate(sample.columns)}
        return sample.values[:, [position[column] for column in reference.columns]]
    if sample.values.shape[1] != reference.values.shape[1]:
        raise ValueError(
            f"{reference.name} has {reference.values.shape[1]} columns but {sample.name} has "
            f"{sample.values.shape[1]}. Rows are observations, and every sample needs the same columns."
        )
    return sample.values


def _complete_rows(sample: Sample, values: Floats, columns: Sequence[str] | None, nan_policy: str) -> Floats:
    if np.isfinite(values).all():
        return values
    missing = np.isnan(values)
    faults = [(np.isinf(values), "an infinite value", "Replace or remove it.")]
    if nan_policy == "raise":
        faults.append((missing, "a missing value (NaN)", "Fill it in, or drop such rows with nan_policy='omit'."))
    for found, fault, remedy in faults:
        if found.any():
            row, column = map(int, np.argwhere(found)[0])
            label = columns[column] if columns else column
            raise ValueError(f"{sample.name} has {fault} in column {label!r}, at row index {row}. {remedy}")
    return values[~missing.any(axis=1)]
