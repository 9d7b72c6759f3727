"""Array types and helpers that every layer shares."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fdiv._core.notices import InputError

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]
# A NumPy, PyTorch or JAX array, and the array API module that goes with it.
Array: TypeAlias = Any
Namespace: TypeAlias = Any
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | np.random.RandomState | None

# These affect only speed: a first look at a few values, the most keys that a search beats a sort for, and the cells
# that stay in cache.
_FIRST_LOOK = 1024
_PROBES = 4096
_FEW_KEYS = 256
_CELLS_A_BLOCK = 2**16
_LONG_ROW = 512


def all_differ(values: np.ndarray) -> bool:
    # Most repeats show early, which spares a sort of all.
    if len(values) > 4 * _FIRST_LOOK and not all_differ(values[:_FIRST_LOOK]):
        return False
    return bool(np.diff(np.sort(values)).all())


def grouped(keys: np.ndarray) -> tuple[Integers, Integers]:
    """The first position of each distinct key, in the keys' order, and which of those each key equals."""
    distinct = np.unique(keys[:: max(1, len(keys) // _PROBES)])
    # A search among a few is much quicker than a sort of all.
    identity = distinct[:-1].searchsorted(keys) if len(distinct) <= _FEW_KEYS else None
    if identity is None or not np.array_equal(distinct[identity], keys):
        distinct, identity = np.unique(keys, return_inverse=True)
    first = np.full(len(distinct), len(keys))
    np.minimum.at(first, identity, np.arange(len(keys)))
    return first, identity


def renumbered(labels: np.ndarray) -> Integers:
    """From 0, in order of first appearance."""
    first, identity = grouped(labels)
    return np.argsort(np.argsort(first))[identity]


def mid_ranks(counts: Integers) -> Floats:
    """Of values in increasing order that come so often, between 0 and 1."""
    return (np.cumsum(counts) - counts / 2) / max(1, counts.sum())


def distinct_rows(points: Floats) -> tuple[Integers, Integers]:
    """The position of one copy of each distinct row, and which of those each row equals.

    If no row repeats, both count from 0.
    """
    if all_differ(points[:, 0]):
        everyone = np.arange(len(points))
        return everyone, everyone
    count = len(points)
    step = max(1, _CELLS_A_BLOCK // points.shape[1])
    parts = [slice(start, start + step) for start in range(0, count, step)]
    mixers = np.random.default_rng(0).integers(2**64, size=points.shape[1], dtype=np.uint64) | np.uint64(1)

    def bits(part: slice) -> Integers:
        # Adding 0.0 turns -0.0 into 0.0, so that equal rows have equal bits.
        return np.add(points[part], 0.0, dtype=float, order="C").view(np.uint64)

    def hashes(words: Integers) -> Integers:
        words = (words ^ (words >> np.uint64(32))) * mixers
        return (words ^ (words >> np.uint64(29))) @ mixers

    # Hashes sort much faster than rows do.
    first, identity = grouped(np.concatenate([hashes(bits(part)) for part in parts]))
    if not all(np.array_equal(points[first[identity[part]]], points[part]) for part in parts):
        # Two different rows share a hash.
        first, identity = grouped(bits(slice(None)).view(f"V{8 * points.shape[1]}").ravel())
    if len(first) == count:
        first = identity = np.arange(count)
    return first, identity


def column_ranges(points: Floats) -> Floats:
    """Each column's least value, above its greatest."""
    count, width = points.shape
    # NumPy reduces short rows slowly, so many are laid side by side.
    group = min(count, max(1, _LONG_ROW // width))
    parts = [points[: count - count % group].reshape(-1, group * width), points[-group:].reshape(1, -1)]
    ends = np.vstack([end(part, axis=0).reshape(-1, width) for part in parts for end in (np.min, np.max)])
    return np.array([ends.min(axis=0), ends.max(axis=0)])


def affordable_rows(width: int, *, most: int, cells: int, fewest: int) -> int:
    """How many rows of this width to work on: at most so many rows and cells, but no fewer than `fewest`."""
    return max(fewest, min(most, cells // width))


def systematic_sample(weights: Floats, start: float) -> Integers:
    """As many positions as there are weights, each about as often as its own (Madow, 1949). `start` is in [0, 1)."""
    ends = np.cumsum(weights)
    return ends.searchsorted((np.arange(len(weights)) + start) * ends[-1:] / len(weights))


def offsets(sizes: Integers) -> Integers:
    """Where each of several stacked runs starts, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def as_arrays(**named: Array) -> tuple[Namespace, list[Array]]:
    """Floating arrays of one library, device and precision. Half precision is widened to float32."""
    xp, arrays = gathered(**named)
    return xp, widened(xp, arrays)


def widened(xp: Namespace, arrays: list[Array]) -> list[Array]:
    dtype = xp.float64 if any(each.dtype == xp.float64 for each in arrays) else xp.float32
    return [array if array.dtype == dtype else xp.astype(array, dtype) for array in arrays]


def gathered(**named: Array) -> tuple[Namespace, list[Array]]:
    """Floating arrays of one library and device. Those that already are keep their precision."""
    xp, foreign = _library_of(named)
    # A list or a mask beside a tensor takes its precision and its device: some devices have no float64.
    floating = [each for each in foreign if xp.isdtype(each.dtype, "real floating")]
    is_single = bool(floating) and all(each.dtype != xp.float64 for each in floating)
    dtype = xp.float32 if is_single else xp.result_type(xp.float32, xp.float64)
    placement = {"device": _device_of(floating + foreign)} if "torch" in xp.__name__ else {}

    arrays = []
    for name, value in named.items():
        array: Array = value
        if not any(value is other for other in foreign):
            if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
                raise InputError(
                    f"{name} is a masked array. Fill it first, with 0 for a probability or -inf for a logit."
                )
            array = real_numbers(name, value)
            if foreign or array.itemsize > 8:  # long doubles become float64
                array = xp.asarray(array, dtype=dtype, **placement)
        elif xp.isdtype(array.dtype, "complex floating"):
            raise InputError(f"{name} holds complex numbers; it must be real.")
        elif not any(value is other for other in floating):
            array = xp.astype(array, dtype)
        arrays.append(array.to(**placement) if placement else array)
    return xp, arrays


def _device_of(tensors: list[Array]) -> Any:
    """That of the first tensor off the CPU, if there is one."""
    for tensor in tensors:
        if not tensor.is_cpu:
            return tensor.device
    return tensors[0].device


def _library_of(named: dict[str, Array]) -> tuple[Namespace, list[Array]]:
    """The library, and the values that are its arrays. For NumPy none is listed."""
    from array_api_compat import array_namespace, is_array_api_obj, is_numpy_array

    if is_compiling() and (tensors := [each for each in named.values() if is_tensor(each)]):
        # The compiler warns of each cached look-up that it passes through.
        from array_api_compat import torch

        return torch, tensors
    foreign = [value for value in named.values() if is_array_api_obj(value) and not is_numpy_array(value)]
    try:
        return array_namespace(*foreign) if foreign else np, foreign
    except TypeError:
        raise InputError(f"{' and '.join(named)} come from different array libraries: convert one.") from None


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def whole(tensor: Array) -> Array:
    """A `DTensor` is gathered from its shards, so every process must make this call."""
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def to_numpy(array: Array) -> Array:
    """A PyTorch tensor or a JAX array as a NumPy array. Anything else is returned as it is."""
    from array_api_compat import is_jax_array

    if is_tensor(array):
        array = whole(array.detach()).cpu()
        return (array.float() if "bfloat16" in str(array.dtype) else array).numpy()
    if is_jax_array(array):
        return np.asarray(array, dtype=np.float32 if "bfloat16" in str(array.dtype) else None)
    return array


def is_compiling() -> bool:
    """Whether `torch.compile` is tracing the caller."""
    return "torch" in sys.modules and sys.modules["torch"] is not None and sys.modules["torch"].compiler.is_compiling()


def surely(flag: Array) -> bool:
    """Whether a scalar flag is true. Under `jit` or `vmap` it has no value yet, and counts as false."""
    if is_compiling():
        return False
    try:
        return bool(flag)
    except (TypeError, RuntimeError):
        return False


def real_numbers(name: str, value: object) -> Floats:
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise InputError(f"its type is {array.dtype}")
        return array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}.") from None


def standardised(columns: Floats) -> Floats:
    """With a mean of 0 and a variance of 1 down each column. One that does not vary becomes 0."""
    centred = columns - columns.mean(axis=0)
    # Rounding may leave a constant column off 0. Unlike `var`, this makes no array as large as the columns.
    variance = np.einsum("i...,i...->...", centred, centred) / len(centred) - centred.mean(axis=0) ** 2
    centred /= np.sqrt(np.where(variance > 1e-18, variance, np.inf))
    return centred
