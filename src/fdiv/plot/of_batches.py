"""Pictures of a monitor's checks."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from fdiv._core.page import Picture
from fdiv.plot import style

_MOST_COLUMNS, _MOST_NAMES = 14, 7


def batch_pictures(batches: Sequence[dict[str, Any]]) -> list[Picture]:
    timeline = Picture("Timeline", "A cross marks a batch that could not be compared.", partial(_timeline, batches))
    caption = "Orange is above the limit, and blank was not compared. The oddest columns come first."
    return [
        timeline,
        *[Picture("Columns by batches", caption, partial(_map, batches))] * any(b["columns"] for b in batches),
    ]


def _timeline(batches: Sequence[dict[str, Any]], ax: Axes) -> None:
    ax, places = style.axes(ax), np.arange(len(batches))
    values, limits = (np.array([each[key] for each in batches]) for key in ("value", "limit"))
    bad = np.isinf(values)
    ax.plot(places, np.where(bad, np.nan, values), ".-", color=style.FIRST, linewidth=1)
    limit = ax.stairs(limits, np.arange(len(batches) + 1) - 0.5, baseline=None, color=style.QUIET, linestyle="--")
    (alarms,) = ax.plot(places[~bad & (values > limits)], values[~bad & (values > limits)], "o", color=style.SECOND)
    ax.plot(places[bad], limits[bad], "x", color=style.SECOND, markersize=8, markeredgewidth=2)
    ax.set(ylabel="Value", ylim=(0, None))
    style.legend(ax, [limit, alarms], ["Limit", "Alarm"])
    _name_batches(ax, batches)


def _map(batches: Sequence[dict[str, Any]], ax: Axes) -> None:
    names = list(next(each["columns"] for each in batches if each["columns"]))
    ratios = np.array([[b["columns"].get(name, np.nan) / max(b["limit"], 1e-9) for b in batches] for name in names])
    shown = np.argsort(-np.nanmax(ratios, axis=1), kind="stable")[:_MOST_COLUMNS]
    stops = [(0, "#eef3f7"), (0.5, "#9fc3da"), (0.5, "#f3b27e"), (1, style.SECOND)]
    colours = LinearSegmentedColormap.from_list("", stops)
    image = ax.imshow(ratios[shown], colours, vmin=0, vmax=2, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Value over the limit", ticks=[0, 1, 2], extend="max")
    ax.set_yticks(range(len(shown)), [style.label(names[i], 14) for i in shown], **style.PLAIN)
    _name_batches(ax, batches)


def _name_batches(ax: Axes, batches: Sequence[dict[str, Any]]) -> None:
    places = range(0, len(batches), -(-len(batches) // _MOST_NAMES))
    names = [style.label(batches[i]["name"], 14) for i in places]
    ax.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor", fontsize="small", **style.PLAIN)
