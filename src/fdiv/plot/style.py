"""What all the pictures share."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager

from fdiv._core.notices import InputError
from fdiv._core.text import printable, shortened

# Told apart with any kind of colour vision.
FIRST = "#0072b2"
SECOND = "#d55e00"
QUIET = "#767676"
SIZE = (4.6, 3.5)  # inches
# Ticks for shares fall on multiples of these.
ROUND_STEPS = [1, 2, 2.5, 5, 10]
# Users' text is neither mathtext nor TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
# Matplotlib's own font has no Chinese, Japanese or Korean, and it tries another only if that is named.
_EAST_ASIAN = re.compile(r"Sans CJK|Han Sans|WenQuanYi|PingFang|Hiragino Sans|YaHei|Yu Gothic|Malgun|Arial Unicode")
if _fallbacks := sorted({font.name for font in fontManager.ttflist if _EAST_ASIAN.search(font.name)}):
    PLAIN["fontfamily"] = [*rcParams["font.family"], *_fallbacks]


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
    text = printable(str(name))
    # A Chinese letter takes the room of two.
    wide = sum(east_asian_width(letter) in "WF" for letter in text)
    if wide:
        most = most * len(text) // (len(text) + wide)
    return shortened(text, most)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[object], below: bool = False) -> None:
    """Above the data or below it, where it hides nothing."""
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2}
    if below:
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 3, "fontsize": "small"}
    box = ax.legend(
        handles, ["."] * len(names), frameon=False, handlelength=1.2, columnspacing=1.2, borderaxespad=0.1, **place
    )
    # Set afterwards, since a legend may hide a name that starts with an underscore.
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=label(name, 16 if below else 22), **PLAIN)
