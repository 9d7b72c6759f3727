"""Hashes that are the same on every machine and in every version, since saved profiles rest on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers

# SplitMix64's multiplier and increment (Steele, Lea and Flood, 2014).
_MULTIPLIER, _GOLDEN = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x9E3779B97F4A7C15)
# Words are hashed so many at a time, which keeps their bytes in cache.
_WORDS_AT_ONCE = 2**12


def mixed(hashes: Integers | np.uint64, values: Floats) -> Integers:
    """Each row's hash, with one more of its values."""
    # Adding 0.0 turns -0.0 into 0.0, so that equal values have equal bits.
    return _scrambled(hashes ^ np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64))


def chained(hashes: Integers | np.uint64, more: Integers | np.uint64) -> Integers:
    """Each row's hash, with another hash or whole number. Their order matters, and two zeros give zero."""
    return _scrambled(np.asarray(hashes * _GOLDEN ^ more))


def as_fractions(hashes: Integers) -> Floats:
    """Evenly spread from 0 to 1."""
    return (hashes >> np.uint64(11)) * 2.0**-53


def hash_fractions(values: Floats, words: Sequence[str] = ()) -> Floats:
    """A fraction for each value, which is a number or a position in `words`. Missing stays missing."""
    if not len(words):
        return np.where(np.isnan(values), np.nan, as_fractions(mixed(_GOLDEN, values.astype(float))))
    of_words = np.append(as_fractions(hash_words(words)), np.nan)
    return of_words[np.nan_to_num(values, nan=-1).astype(np.intp)]


def hash_words(words: Sequence[str]) -> Integers:
    import pyarrow as pa

    text = pa.array(words, pa.large_string())
    parts = [_of_text(text[top : top + _WORDS_AT_ONCE]) for top in range(0, len(text), _WORDS_AT_ONCE)]
    return np.concatenate([np.empty(0, np.uint64), *parts])


def _of_text(text: Any) -> Integers:
    """The sum of a word's UTF-8 bytes, each times a random number for its place."""
    _, ends, data = text.buffers()
    ends = np.frombuffer(ends, np.int64)[text.offset : text.offset + len(text) + 1]
    lengths = np.diff(ends)
    places = np.arange(ends[0], ends[-1]) - np.repeat(ends[:-1], lengths)
    factors = _scrambled(np.arange(1, lengths.max() + 1, dtype=np.uint64) * _GOLDEN)
    terms = np.frombuffer(data, np.uint8)[ends[0] : ends[-1]] * factors[places]
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
    return _scrambled(np.diff(sums[ends - ends[0]]))


def _scrambled(hashes: Integers) -> Integers:
    for shift in (32, 29):
        hashes = (hashes ^ hashes >> np.uint64(shift)) * _MULTIPLIER
    return hashes
