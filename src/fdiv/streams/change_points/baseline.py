"""Takes a column's smooth trend and its seasons out of its values, where they would hide a change or fake one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from fdiv._core.arrays import Floats, Integers, standardised
from fdiv.streams.change_points.cells import cell_edges
from fdiv.streams.change_points.memory import NO_MEMORY, SHORT_MEMORY, Memory, polynomials, shows_memory
from fdiv.tables.dependence import centred_within

# The trend and the memory are judged in at most so many cells.
_CELLS = 500
# Outliers are drawn in to half this range beyond its ends.
_BULK = (0.025, 0.975)
# Quantiles and ranks are taken among so many rows.
_SOME_ROWS = 10_000
# A season comes round at least so often. Fewer rounds may as well be changes.
_FEWEST_ROUNDS = 6
# So many waves are taken out, which is enough for a day and a week with a few harmonics each.
_MOST_WAVES = 8
# A wave's power is held against the median of so many frequencies on each side. Chance reaches this multiple of
# log(frequencies) + 5 in under one series of 100.
_NEIGHBOURS, _SALIENCE = 20, 2.0
# A wave is placed among so many times the Fourier frequencies, which leaves under 0.1% of its variance.
_PADDING = 32
# A trend is a staircase of changes unless this share of it is left within the segments.
_WITHIN = 0.5
# A column wanders if a departure takes this share of the table to fade.
_WANDERS = 0.2


class Habits(NamedTuple):
    """What a column does that is no change at any one point."""

    trend: bool = False
    season: bool = False
    wandering: bool = False


def baseline(values: Floats, starts: Integers, cuts: Sequence[int] = ()) -> tuple[Floats, Habits]:
    """The values less their trend and seasons.

    `starts` says where each unit begins, and the last ends. A trend must also show between the `cuts`.
    """
    rest, habits = _on_one_scale(values, starts, cuts)
    if (habits.trend or habits.season) and np.nanmin(values) > 0:
        # Growth and seasons often multiply.
        of_logs = _on_one_scale(np.log(values), starts, cuts)
        return min((rest, habits), of_logs, key=lambda each: _likeness(each[0]) + _likeness(np.abs(_ranks(each[0]))))
    return rest, habits


def _on_one_scale(values: Floats, starts: Integers, cuts: Sequence[int]) -> tuple[Floats, Habits]:
    some = values[:: 1 + len(values) // _SOME_ROWS]
    some = some[~np.isnan(some)]
    low, middle, high = np.quantile(some / 4, [_BULK[0], 0.5, _BULK[1]]) if len(some) else np.zeros(3)
    if high == low:
        return values, Habits()
    scaled = (values / 4 - middle) / (high - low)
    bounds = (np.array([low, high]) - middle) / (high - low) + [-0.5, 0.5]
    sizes = np.diff(starts)
    means = np.add.reduceat(np.nan_to_num(scaled).clip(*bounds), starts[:-1]) / sizes
    ranks = np.add.reduceat(_ranks(scaled), starts[:-1]) / sizes

    season = _season(means)
    edges = cell_edges(0, len(means), _CELLS)
    cells = np.add.reduceat(np.array([means - season, ranks]), edges[:-1], axis=1) / np.diff(edges)
    series = np.ascontiguousarray(standardised(cells.T).T)
    prices = SHORT_MEMORY if shows_memory(series[1:]) else NO_MEMORY
    memory = Memory.of(series, np.zeros(2, bool), prices, may_curve=True, jumps=np.zeros(0, int))
    trend = np.zeros(len(means))
    # A few large values can fake a trend in the means, but not in the ranks. A season can hide one there.
    if memory.trend[0].any() and (memory.trend[1].any() or season.any()):
        places = (np.arange(len(means)) + 0.5) / (edges[1] * (len(edges) - 1))
        curve = cells[0].std() * memory.trend[0] @ polynomials(places)
        within = centred_within(curve, np.array([0, *cuts]))
        trend = curve if within @ (means - season) >= _WITHIN * (within @ within) else trend

    habits = Habits(bool(trend.any()), bool(season.any()), bool(memory.reach[0] > _WANDERS * len(edges)))
    if habits.trend or habits.season:
        rest = scaled - np.repeat(trend + season, sizes)
        # Values that are tied, or crowd at a bound, would come apart in time order.
        if _likeness(rest) <= _likeness(scaled):
            return rest, habits
    return values, habits._replace(season=False)


def _ranks(values: Floats) -> Floats:
    """From -1 to 1, among some of the values. A missing one gets 0."""
    some = np.sort(values[:: 1 + len(values) // _SOME_ROWS])
    some = some[~np.isnan(some)]
    twice_below = some.searchsorted(values) + some.searchsorted(values, "right")
    return np.where(np.isnan(values), 0, twice_below / len(some) - 1)


def _likeness(values: Floats) -> float:
    """Of neighbouring rows, as the size of their ranks' correlation."""
    ranks = _ranks(values)
    ranks -= ranks.mean()
    return float(abs(ranks[1:] @ ranks[:-1]) / (ranks @ ranks + 1e-9))


def _season(means: Floats) -> Floats:
    """The sum of the waves that stand out of the periodogram."""
    count = len(means)
    season = np.zeros(count)
    if count < 4 * _FEWEST_ROUNDS:
        return season
    taper = np.hanning(count)
    for _ in range(_MOST_WAVES):
        left = means - season
        tapered = (left - left.mean()) * taper
        power = np.abs(fft.rfft(tapered)) ** 2
        peak = _salient(power)
        if peak is None:
            break
        frequency = _refined(tapered, peak)
        angles = 2 * np.pi * frequency * np.arange(count) / count
        waves = np.array([np.cos(angles), np.sin(angles)])
        season += np.linalg.lstsq((waves * taper) @ waves.T, waves @ tapered, rcond=1e-6)[0] @ waves
    return season


def _salient(power: Floats) -> int | None:
    """The strongest frequency that stands well above those on both sides of it."""
    threshold = _SALIENCE * (np.log(len(power)) + 5)
    # Weaker ones cannot matter beside the noise.
    strong = np.flatnonzero(power > threshold * np.median(power) + 1e-12)
    strong = strong[strong >= _FEWEST_ROUNDS]
    for peak in strong[np.argsort(-power[strong])][: 10 * _NEIGHBOURS].tolist():
        below, above = power[max(1, peak - _NEIGHBOURS) : peak - 1], power[peak + 2 : peak + _NEIGHBOURS]
        if power[peak] > threshold * max(np.median(side) for side in (below, above) if len(side)):
            return peak
    return None


def _refined(tapered: Floats, peak: int) -> float:
    """The frequency within one of `peak` that has the most power."""
    from scipy.signal import zoom_fft

    frequencies = np.linspace(peak - 1, peak + 1, 2 * _PADDING + 1)
    spectrum = zoom_fft(tapered, [peak - 1, peak + 1], len(frequencies), fs=len(tapered), endpoint=True)
    return float(frequencies[np.abs(spectrum).argmax()])
