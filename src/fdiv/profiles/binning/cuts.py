"""Where a column of numbers is cut into bins.

Bins are fine in the tails, and a value that repeats gets one of its own, so that a fault in a few rows stays apart.
"""

from functools import lru_cache

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import kernel

# A column with no more values than this has a bin for each, which is about as many bins as it would get anyway.
EVERY_VALUE = 300
# A step between bins of 1/128 of the rows hides under 1% of the signal in a threshold, and far less of a smooth one.
_BINS = 128
# Fewer rows than this in a bin can show nothing by themselves.
_FEWEST_ROWS = 8
# Each bin of a tail reaches this much further in than the last, so a fault there shares a bin with at most 12% more.
_TAIL_STEP = 1.12
# The outermost bin has so many rows, and the tails reach at most this share of the way in.
_TAIL_START, _TAIL_END = 3, 0.4
# A value is a spike if it comes so many times as often as the median value does. So many get bins of their own.
_SPIKE_FACTOR, _MOST_SPIKES = 4, 32
# So many values are located at a time, which stay in cache. It affects only speed.
_SEARCHES = 256


def bin_starts(levels: Floats, counts: Integers) -> Integers:
    """The position of each bin's first value, among a column's distinct values with these counts."""
    if len(levels) <= EVERY_VALUE:
        return np.arange(len(levels))
    # Both halves are cut from their own end, so that a column's sign changes nothing.
    from_below = _starts_in_lower_half(levels, counts)
    from_above = len(levels) - _starts_in_lower_half(levels[::-1], counts[::-1])
    spikes = _spikes(counts)
    is_start = np.zeros(len(levels) + 1, bool)
    is_start[np.concatenate([[0], from_below, from_above, spikes, spikes + 1])] = True
    return np.flatnonzero(is_start[:-1])


def located(values: Floats, edges: Floats, missing: int) -> Integers:
    """How many edges lie below each value."""
    codes = np.zeros(len(values), np.int32)
    _locate(np.ascontiguousarray(values, float), edges, missing, codes)
    return codes


def _starts_in_lower_half(levels: Floats, counts: Integers) -> Integers:
    tail_ends, in_middle = _untied_ends(len(counts)) if counts.max() == 1 else _ends(counts)
    # A cut goes in the widest gap, which is where a fault begins.
    in_tail = _widest_gaps(levels[: tail_ends[-1] + 1] / 2, tail_ends)
    return np.concatenate([in_tail, in_middle]) + 1


def _ends(counts: Integers) -> tuple[Integers, Integers]:
    """The last value of each bin of the lower tail, roughly, and of each bin from the median down to that tail."""
    rows_up_to = np.cumsum(counts)
    total = rows_up_to[-1]
    step = max(_FEWEST_ROWS, total / _BINS)
    last = len(counts) - 2

    # The tail's bins grow geometrically, until they are as wide as those of the middle.
    tail_bins = int(np.log(step * _TAIL_START) / np.log(_TAIL_STEP))
    tail_rows = np.unique(np.rint(np.geomspace(_TAIL_START, step / (_TAIL_STEP - 1), tail_bins)))
    tail_ends = rows_up_to.searchsorted(tail_rows[tail_rows < _TAIL_END * total]).clip(max=last)
    return tail_ends, rows_up_to.searchsorted(np.arange(total / 2, rows_up_to[tail_ends[-1]], -step)).clip(max=last)


@lru_cache(maxsize=4)
def _untied_ends(rows: int) -> tuple[Integers, Integers]:
    """They are the same for all of a table's columns that have no ties."""
    return _ends(np.ones(rows, int))


def _widest_gaps(levels: Floats, ends: Integers) -> Integers:
    """The position of the first widest gap up to each end, from the end before it, if there are any between."""
    gaps = np.abs(levels[1:] - levels[:-1])
    firsts = np.concatenate([[0], ends[:-1]])
    starts, sizes = firsts[firsts < ends], (ends - firsts)[firsts < ends]
    widest = np.flatnonzero(gaps == np.maximum.reduceat(gaps, starts).repeat(sizes))
    return widest[widest.searchsorted(starts)]


def _spikes(counts: Integers) -> Integers:
    if counts.max() < _FEWEST_ROWS:
        return np.empty(0, int)
    spikes = np.flatnonzero(counts >= max(_FEWEST_ROWS, _SPIKE_FACTOR * np.median(counts)))
    # Ties at the limit are all left out, since a choice among them would depend on the column's sign.
    too_small = np.sort(np.append(counts[spikes], 0))[-_MOST_SPIKES:][0]
    return spikes[counts[spikes] > too_small]


@kernel
def _locate(values: Floats, edges: Floats, missing: int, codes: Integers) -> None:
    """Binary searches in step, with no branch to mispredict, which makes them many times as fast as NumPy's."""
    for top in range(0, len(values), _SEARCHES):
        own_values = values[top : top + _SEARCHES]
        lows = codes[top : top + _SEARCHES]
        left = len(edges) + 1
        while left > 1:
            half = left // 2
            for row in range(len(lows)):
                lows[row] += half * (edges[np.uintp(lows[row] + half - 1)] < own_values[row])
            left -= half
        for row in range(len(lows)):
            if np.isnan(own_values[row]):
                lows[row] = missing
