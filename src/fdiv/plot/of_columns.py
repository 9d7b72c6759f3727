"""Pictures of one column's values in two samples."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FixedLocator, MaxNLocator

from fdiv._core.arrays import Floats
from fdiv._core.text import SECONDS_A_DAY, duration_unit, shortened
from fdiv.plot import style
from fdiv.tables.meaning.column.field import Field

_MOST_CATEGORIES = 8
_FEWEST_BARS = 10
_MOST_BARS = 40
# This share of the values at either end is moved to the end bars, or they would squeeze the rest into one.
_TAIL = 0.002
# So few distinct values each get a tick.
_MOST_TICKED_LEVELS = 3


def column_values(field: Field, samples: Sequence[Floats], names: Sequence[str], ax: Axes) -> Axes:
    ax = style.axes(ax)
    title = f"column {field.name}" if isinstance(field.name, int) else shortened(field.name, 40)
    if field.measure:
        title += f": {field.measure}"
    if field.kind == "text":
        _category_bars(ax, field.words, samples, names)
        ax.set_xlabel(f"Share of rows, by {style.label(title)}", **style.PLAIN)
        return ax

    samples = [values.astype(float) for values in samples]
    if field.is_duration:
        unit, seconds = duration_unit(float(np.nanmean(np.abs(np.concatenate(samples)))))
        histograms(ax, [values / seconds for values in samples], names)
        title += f" ({unit})"
    elif field.kind == "date":
        # Matplotlib counts days from 1970.
        histograms(ax, [values / SECONDS_A_DAY for values in samples], names)
        locator = AutoDateLocator(maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        histograms(ax, samples, names)
    ax.set_xlabel(style.label(title, 56), **style.PLAIN)
    return ax


def histograms(ax: Axes, samples: Sequence[Floats], names: Sequence[str]) -> None:
    samples = [values[np.isfinite(values)] for values in samples]
    pooled = np.concatenate(samples)
    low, high = np.quantile(pooled, [_TAIL, 1 - _TAIL], method="nearest") if pooled.size else (0.0, 0.0)
    levels = np.unique(pooled.clip(low, high))
    edges = _bar_edges(levels, low, high, len(pooled))
    outlines = []
    for values, colour in zip(samples, (style.FIRST, style.SECOND), strict=True):
        shares = np.histogram(values.clip(low, high), edges)[0] / max(1, len(values))
        ax.stairs(shares, edges, color=colour, fill=True, alpha=0.25)
        outlines.append(ax.stairs(shares, edges, color=colour, linewidth=1.3))
    if 0 < len(levels) <= _MOST_TICKED_LEVELS:
        ax.xaxis.set_major_locator(FixedLocator(levels.tolist()))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.set_ylabel("Share of rows")
    ax.yaxis.set_major_formatter(style.percent)
    style.legend(ax, outlines, names)


def _bar_edges(levels: Floats, low: float, high: float, rows: int) -> Floats:
    """About √rows bars, each a whole number of the data's own steps wide, or rounded values would make a comb."""
    step = np.diff(levels).min() if len(levels) > 1 else max(1.0, abs(low) / 1e3)
    wanted = np.clip(rows**0.5, _FEWEST_BARS, _MOST_BARS)
    width = step * np.ceil(max(1.0, (high - low) / step / wanted))
    bars = int((high - low + step / 2) / width) + 1
    return low - step / 2 + width * np.arange(bars + 1)


def _category_bars(ax: Axes, words: Sequence[str], samples: Sequence[Floats], names: Sequence[str]) -> None:
    """The categories whose shares differ most."""
    labels = [*words, "(missing)"]
    codes = [np.nan_to_num(values, nan=len(words)).astype(int) for values in samples]
    first, second = (np.bincount(own, minlength=len(labels)) / len(own) for own in codes)
    present = np.flatnonzero(first + second)
    shown = present[np.argsort(-np.abs(first - second)[present], kind="stable")][:_MOST_CATEGORIES]
    rows = np.arange(len(shown))
    upper = ax.barh(rows - 0.19, first[shown], 0.36, color=style.FIRST)
    lower = ax.barh(rows + 0.19, second[shown], 0.36, color=style.SECOND)
    ax.set_yticks(rows, [style.label(labels[code], 22) for code in shown], **style.PLAIN)
    ax.invert_yaxis()
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=style.ROUND_STEPS))
    ax.xaxis.set_major_formatter(style.percent)
    style.legend(ax, [upper, lower], names)
