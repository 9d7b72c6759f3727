"""Many words, kept in Arrow. A column of ids has one in each row, and Python is too slow to look at them all."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv._core.arrays import Integers

# Any large odd number spreads a word's first bytes over the key.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Words(Sequence[str]):
    """Python's strings are made only if they are asked for, and `pa.array(words, pa.large_string())` is free."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __arrow_array__(self, type: Any = None) -> Any:
        return self._array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        return self._array[index].to_pylist() if isinstance(index, slice) else self._array[index].as_py()

    def __iter__(self) -> Iterator[str]:
        return iter(self._strings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._strings == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Words, (self._array,)

    @cached_property
    def _strings(self) -> list[str]:
        return self._array.to_pylist()


def letters_of(text: Any) -> tuple[np.ndarray, Integers]:
    """The bytes of an array of large strings, and where each string starts in them, with the end last. No copy."""
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    letters = np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]
    return letters, starts - starts[0] if starts[0] else starts


def from_letters(letters: Any, starts: Integers) -> Any:
    return pa.Array.from_buffers(pa.large_string(), len(starts) - 1, [None, *map(pa.py_buffer, (starts, letters))])


def surely_differ(text: Any) -> bool:
    """Whether no two strings have the same first and last eight bytes. Sorting those is quicker than hashing all."""
    letters, starts = letters_of(text)
    lengths = np.diff(starts)
    padded = np.concatenate([letters, np.zeros(8, np.uint8)])
    eight_from = np.ndarray(len(letters) + 1, "<u8", padded, strides=(1,))
    keys = eight_from[starts[:-1]]
    if lengths.min() < 8:
        # What follows a short string is shifted out.
        keys <<= (8 * np.maximum(8 - lengths, 0)).astype(np.uint64)
    keys *= _SPREAD
    keys += eight_from[np.maximum(starts[1:] - 8, 0)] * (lengths > 8)
    keys.sort()
    return not (keys[1:] == keys[:-1]).any()
