"""What all the pictures share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from fdiv._core.notices import InputError
from fdiv._core.text import printable, shortened

# Told apart with any kind of colour vision.
FIRST, SECOND, QUIET = "#0072b2", "#d55e00", "#767676"
SIZE = (4.6, 3.5)
# Users' text is neither mathtext nor TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes; got a {type(ax).__name__}. Pass other arguments by name.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def percent(value: float, _position: float) -> str:
    return f"{100 * value:.4g}%"


def label(name: object, most: int = 24) -> str:
    return shortened(printable(str(name)), most)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[object], below: bool = False) -> None:
    """Above the data or below it, where it hides nothing."""
    place: dict[str, Any] = (
        {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 3, "fontsize": "small"}
        if below
        else {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2}
    )
    box = ax.legend(
        handles, ["."] * len(names), frameon=False, handlelength=1.2, columnspacing=1.2, borderaxespad=0.1, **place
    )
    # Set afterwards, since a legend may hide a name that starts with an underscore.
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=label(name, 16 if below else 22), **PLAIN)
