"""The columns of draws as samplers give them: a mapping of arrays, or an object of xarray or ArviZ."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import to_numpy
from fdiv._core.notices import InputError

_CHAIN, _DRAW = "chain", "draw"
# Arrays that all start with so few rows, of so many values each, are chains by draws. No table of use has that shape.
_MOST_CHAINS, _FEWEST_DRAWS = 16, 100


class Columns(NamedTuple):
    stored: list[tuple[str, Any]]
    are_chains: bool  # the rows are each chain's draws in order, one chain after another


def of_xarray(data: Any, name: str) -> Columns | None:
    """None unless it has a dimension called draw. Of an `InferenceData` or a `DataTree`, the posterior is taken."""
    if type(data).__module__.split(".")[0] not in ("xarray", "arviz"):
        return None
    data = getattr(data, "posterior", data)
    if _DRAW not in getattr(data, "dims", ()):
        return None
    variables = data.data_vars if hasattr(data, "data_vars") else {data.name or "value": data}
    leading = [each for each in (_CHAIN, _DRAW) if each in data.dims]
    stored = []
    for key, variable in variables.items():
        if not set(leading) <= set(variable.dims):
            continue
        variable = variable.transpose(*leading, ...)
        labels = [variable[dimension].to_numpy().tolist() for dimension in variable.dims[len(leading) :]]
        values = variable.to_numpy()
        stored += _flattened(str(key), values.reshape(-1, *values.shape[len(leading) :]), labels)
    if not stored:
        raise InputError(f"{name} has no variable with a value for each draw.")
    return Columns(stored, are_chains=True)


def of_mapping(data: Mapping[Any, Any], name: str) -> Columns:
    """An array of more than one dimension gives a column for each of its places, such as theta[0]."""
    if any(hasattr(values, "columns") for values in data.values()):
        raise InputError(f"{name} is a mapping of tables. Pass one table, or a mapping of its columns.")
    arrays = {str(key): _as_array(values) for key, values in data.items()}
    if not arrays or not all(each.ndim for each in arrays.values()):
        raise InputError(
            f"{name} is a mapping, so it needs a column of values for each key. For counts use from_counts."
        )
    starts = {each.shape[:2] for each in arrays.values()}
    first = next(iter(starts))
    are_chains = len(starts) == 1 and len(first) == 2 and first[0] <= _MOST_CHAINS and first[1] >= _FEWEST_DRAWS
    if are_chains:
        arrays = {key: each.reshape(-1, *each.shape[2:]) for key, each in arrays.items()}
    lengths = {len(each) for each in arrays.values()}
    if len(lengths) > 1:
        raise InputError(f"{name} has columns of {min(lengths):,} and of {max(lengths):,} rows. They need one length.")
    flattened = (_flattened(key, each, [list(range(size)) for size in each.shape[1:]]) for key, each in arrays.items())
    return Columns([column for columns in flattened for column in columns], are_chains)


def _as_array(values: Any) -> np.ndarray:
    array = np.asanyarray(to_numpy(values))
    # NumPy makes text of any numbers beside words.
    return np.array(values, dtype=object) if array.dtype.kind == "U" and isinstance(values, list | tuple) else array


def _flattened(key: str, values: np.ndarray, labels: list[list[Any]]) -> list[tuple[str, Any]]:
    if not labels:
        return [(key, values)]
    names = [f"{key}[{', '.join(map(str, place))}]" for place in product(*labels)]
    return list(zip(names, values.reshape(len(values), -1).T, strict=True))
