"""A picture of one region from `group_test`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fdiv._core.notices import InputError
from fdiv.plot import style

if TYPE_CHECKING:
    from fdiv.sets.groups.result import Region

# With more groups than this, only the region's own is named, beside all the others.
_MOST_GROUPS = 6
# A group's dots are spread over this much of its width, so that they do not hide each other.
_JITTER = 0.4


def region(
    region: "Region", ax: Axes | None = None, *, labels: Sequence[Any], trend: bool = False, label_name: str = ""
) -> Axes:
    """The share of each set's rows that lie in a region, by the sets' `labels`: groups, or with `trend` numbers.

    Examples:
        >>> import fdiv
        >>> sets = [[0] * (90 - extra) + [5] * (10 + extra) for extra in (0, 1, 2, 3, 4, 20, 21, 22, 23, 24)]
        >>> labels = ["well"] * 5 + ["ill"] * 5
        >>> ax = fdiv.plot.region(fdiv.group_test(sets, labels).regions[0], labels=labels)
    """
    labels = list(labels)
    if len(labels) != len(region.shares):
        raise InputError(f"labels needs one entry for each of the {len(region.shares):,} sets; got {len(labels):,}.")
    ax = style.axes(ax)
    size = np.clip(2000 / len(labels), 6, 30)
    if trend:
        ax.scatter(labels, region.shares, s=size, color=style.FIRST, alpha=0.8, linewidths=0, clip_on=False)
    else:
        groups = _groups(labels, region)
        for place, (name, members) in enumerate(groups.items()):
            shares = region.shares[members]
            colour = style.SECOND if name == str(region.label) else style.FIRST
            across = place + _JITTER * ((np.arange(len(shares)) + 0.5) / len(shares) - 0.5)
            ax.scatter(across, shares, s=size, color=colour, alpha=0.8, linewidths=0, clip_on=False)
            ax.hlines(shares.mean(), place - 0.7 * _JITTER, place + 0.7 * _JITTER, color=style.QUIET, linewidth=1)
        ax.set_xticks(range(len(groups)), [style.label(name, 48 // len(groups)) for name in groups], **style.PLAIN)
        ax.set_xlim(-0.6, len(groups) - 0.4)
    ax.set_xlabel(style.label(label_name), **style.PLAIN)
    ax.set_ylabel("Share of the set's rows")
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=style.ROUND_STEPS))
    ax.yaxis.set_major_formatter(style.percent)
    return ax


def _groups(labels: Sequence[Any], region: "Region") -> dict[str, list[int]]:
    """The sets of each, with the baseline first."""
    is_crowded = len(set(labels)) > _MOST_GROUPS
    groups: dict[str, list[int]] = {} if region.baseline is None else {str(region.baseline): []}
    for position, label in enumerate(labels):
        name = "The others" if is_crowded and label != region.label else str(label)
        groups.setdefault(name, []).append(position)
    return {name: members for name, members in groups.items() if members}
