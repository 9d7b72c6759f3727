"""A table's columns along its time, with its change points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from fdiv._core.arrays import Floats
from fdiv.plot import style

# With more points than this, their numbers would overlap.
_MOST_NUMBERED = 15


class Strip(NamedTuple):
    """One column, over short stretches of rows."""

    name: str
    value: str  # whose share of the rows is shown, if any is
    middle: Floats
    low: Floats | None = None
    high: Floats | None = None


def timeline(places: np.ndarray, strips: Sequence[Strip], points: np.ndarray, label: str, ax: Axes) -> None:
    """`places` and `points` are numbers or dates."""
    figure = ax.figure
    ax.remove()
    axes = figure.subplots(len(strips), sharex=True, squeeze=False)[:, 0]
    for own, strip in zip(map(style.axes, axes), strips, strict=True):
        own.plot(places, strip.middle, color=style.FIRST, linewidth=1)
        if strip.low is None or strip.high is None:
            own.yaxis.set_major_formatter(style.percent)
        else:
            own.fill_between(places, strip.low, strip.high, color=style.FIRST, alpha=0.18, linewidth=0)
        for point in points:
            own.axvline(point, color=style.SECOND, linewidth=1.2)
        lines = [style.label(each, 44 // len(strips)) for each in (strip.name, strip.value) if each]
        own.set_ylabel("\n".join(lines), fontsize="small", **style.PLAIN)
        own.yaxis.set_major_locator(MaxNLocator(3))
        own.tick_params(labelsize="x-small")
        own.margins(x=0.01)
    figure.align_ylabels(axes)
    if len(points) <= _MOST_NUMBERED:
        for number, point in enumerate(points, 1):
            above = axes[0].get_xaxis_transform()
            axes[0].text(point, 1.03, str(number), transform=above, ha="center", color=style.SECOND, fontsize="small")
    if places.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=8)
        axes[-1].xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    axes[-1].set_xlabel(style.label(label, 40), fontsize="small", **style.PLAIN)
