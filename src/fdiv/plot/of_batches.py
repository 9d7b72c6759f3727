"""Pictures of a monitor's checks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from fdiv.plot import style

_MOST_COLUMNS = 14
_MOST_NAMES = 7
# Blues up to the limit, in the middle of the scale, and oranges above it.
_COLOUR_STOPS = [(0, "#eef3f7"), (0.5, "#9fc3da"), (0.5, "#f3b27e"), (1, style.SECOND)]


def timeline(batches: Sequence[dict[str, Any]], ax: Axes) -> None:
    """Each batch's value against its limit."""
    ax = style.axes(ax)
    positions = np.arange(len(batches))
    values = np.array([batch["value"] for batch in batches])
    limits = np.array([batch["limit"] for batch in batches])
    refused = np.isinf(values)
    over = ~refused & (values > limits)
    ax.plot(positions, np.where(refused, np.nan, values), ".-", color=style.FIRST, linewidth=1)
    limit = ax.stairs(limits, np.arange(len(batches) + 1) - 0.5, baseline=None, color=style.QUIET, linestyle="--")
    (alarms,) = ax.plot(positions[over], values[over], "o", color=style.SECOND)
    ax.plot(positions[refused], limits[refused], "x", color=style.SECOND, markersize=8, markeredgewidth=2)
    ax.set(ylabel="Value", ylim=(0, None))
    style.legend(ax, [limit, alarms], ["Limit", "Alarm"])
    _name_batches(ax, batches)


def column_map(batches: Sequence[dict[str, Any]], ax: Axes) -> None:
    """Each column's value in each batch, as a multiple of the limit."""
    names = list(next(batch["columns"] for batch in batches if batch["columns"]))
    values = np.array([[batch["columns"].get(name, np.nan) for batch in batches] for name in names])
    # The limit of a constant reference is 0.
    ratios = values / np.maximum([batch["limit"] for batch in batches], 1e-9)
    shown = np.argsort(-np.nanmax(ratios, axis=1), kind="stable")[:_MOST_COLUMNS]
    colours = LinearSegmentedColormap.from_list("", _COLOUR_STOPS)
    image = ax.imshow(ratios[shown], colours, vmin=0, vmax=2, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Value ÷ limit", ticks=[0, 1, 2], extend="max")
    ax.set_yticks(range(len(shown)), [style.label(names[i], 14) for i in shown], **style.PLAIN)
    _name_batches(ax, batches)


def _name_batches(ax: Axes, batches: Sequence[dict[str, Any]]) -> None:
    places = range(0, len(batches), math.ceil(len(batches) / _MOST_NAMES))
    names = [style.label(batches[i]["name"], 14) for i in places]
    ax.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor", fontsize="small", **style.PLAIN)
