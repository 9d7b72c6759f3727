"""Pictures of a monitor's checks."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import StrMethodFormatter

from fdiv._core.arrays import Floats
from fdiv.plot import style

_MOST_COLUMNS = 14
_MOST_NAMES = 7
# More periods get smaller marks.
_FEW_PERIODS = 70
# Values of over so many times the limit are drawn on a log scale.
_WIDE_RANGE = 12
_BAND, _EPISODE = "#d5e5f0", "#fbe3d0"
# Blues up to the limit, in the middle of the scale, and oranges above it.
_COLOUR_STOPS = [(0, "#eef3f7"), (0.5, "#9fc3da"), (0.5, "#f3b27e"), (1, style.SECOND)]


def timeline(batches: Sequence[dict[str, Any]], episodes: Sequence[tuple[int, int]], ax: Axes) -> None:
    """Each batch's value against its limit. An episode is the positions of its first and last batch."""
    ax = style.axes(ax)
    positions = np.arange(len(batches))
    values = np.array([batch["value"] for batch in batches])
    limits = np.array([batch["limit"] for batch in batches])
    refused = np.isinf(values)
    over = ~refused & (values > limits)
    size = _marker_size(len(batches))
    for first, last in episodes:
        ax.axvspan(first - 0.5, last + 0.5, color=_EPISODE, linewidth=0)
    ax.plot(positions, np.where(refused, np.nan, values), ".-", color=style.FIRST, linewidth=size / 6, markersize=size)
    limit = ax.stairs(limits, np.arange(len(batches) + 1) - 0.5, baseline=None, color=style.QUIET, linestyle="--")
    (alarms,) = ax.plot(positions[over], values[over], "o", color=style.SECOND, markersize=size)
    ax.plot(positions[refused], limits[refused], "x", color=style.SECOND, markersize=8, markeredgewidth=2)
    ax.margins(y=0.1)
    if values[~refused].max(initial=0) > _WIDE_RANGE * limits.max() > 0:
        # One gross fault would flatten all the rest.
        ax.set_yscale("symlog", linthresh=10, linscale=1.5)
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.set_ylim(top=2 * values[~refused].max())
    ax.set(ylabel="Value", ylim=(0, None))
    style.legend(ax, [limit, alarms], ["Limit", "Alarm"])
    _name_batches(ax, [batch["name"] for batch in batches])


def band(series: Mapping[str, Sequence[float]], alarms: Collection[str], statistic: str, ax: Axes) -> None:
    """A statistic against its forecast. Each period has its value, what was expected, and the band's two ends."""
    ax = style.axes(ax)
    numbers = np.array(list(series.values()), float)
    values, expected, low, high = np.where(np.isfinite(numbers), numbers, np.nan).T
    positions = np.arange(len(series))
    edges = np.arange(len(series) + 1) - 0.5
    size = _marker_size(len(series))
    is_alarm = np.array([name in alarms for name in series])
    ends = np.repeat(edges, 2)[1:-1]
    usual = ax.fill_between(ends, np.repeat(low, 2), np.repeat(high, 2), color=_BAND, linewidth=0)
    ax.plot(ends, np.repeat(expected, 2), color=style.QUIET, linewidth=0.6)
    ax.plot(positions, values, ".-", color=style.FIRST, linewidth=size / 6, markersize=size)
    (marked,) = ax.plot(positions[is_alarm], values[is_alarm], "o", color=style.SECOND, markersize=size)
    _fit_to_values(ax, np.append(values, expected), low, high)
    if re.search(r"(^|: )share ", statistic):
        ax.yaxis.set_major_formatter(style.percent)
    style.legend(ax, [usual, marked], ["Expected", "Alarm"])
    _name_batches(ax, list(series))


def _fit_to_values(ax: Axes, values: Floats, low: Floats, high: Floats) -> None:
    """A period of few rows has a very wide band, which may run off the picture."""
    usual_ends = [np.nanmedian(each) for each in (low, high) if np.isfinite(each).any()]
    shown = np.append(values[np.isfinite(values)], usual_ends)
    if len(shown) and np.ptp(shown):
        margin = 0.12 * np.ptp(shown)
        ax.set_ylim(shown.min() - margin, shown.max() + margin)


def _marker_size(periods: int) -> float:
    return 6 if periods <= _FEW_PERIODS else 3


def column_map(batches: Sequence[dict[str, Any]], ax: Axes) -> None:
    """Each column's value in each batch, as a multiple of the limit."""
    names = list(dict.fromkeys(name for batch in batches for name in batch["columns"]))
    values = np.array([[batch["columns"].get(name, np.nan) for batch in batches] for name in names])
    # The limit of a constant reference is 0.
    ratios = values / np.maximum([batch["limit"] for batch in batches], 1e-9)
    shown = np.argsort(-np.nanmax(ratios, axis=1), kind="stable")[:_MOST_COLUMNS]
    colours = LinearSegmentedColormap.from_list("", _COLOUR_STOPS)
    image = ax.imshow(ratios[shown], colours, vmin=0, vmax=2, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Value ÷ limit", ticks=[0, 1, 2], extend="max")
    ax.set_yticks(range(len(shown)), [style.label(names[i], 14) for i in shown], **style.PLAIN)
    _name_batches(ax, [batch["name"] for batch in batches])


def _name_batches(ax: Axes, batches: Sequence[str]) -> None:
    """Counted back from the latest, which is always named."""
    places = range(len(batches) - 1, -1, -math.ceil(len(batches) / _MOST_NAMES))
    names = [style.label(batches[i], 14) for i in places]
    ax.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor", fontsize="small", **style.PLAIN)
