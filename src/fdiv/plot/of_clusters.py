"""Pictures of a fitted `SetClustering`. With landmarks, they show the landmark sets."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import InputError
from fdiv.plot import style

if TYPE_CHECKING:
    from fdiv.sets.clusters.clustering import SetClustering

_MOST_NAMES = 24
_MOST_IN_LEGEND = 12
# Once the ten colours are used up, the marker changes.
_MARKERS = "os^Dv"
# A cluster with a smaller share of the sets is too narrow for its number.
_NUMBERED_SHARE = 1 / 25
# If the last cluster's eigenvalue is below this, the drop after it would not show on a linear scale.
_SMALL_EIGENVALUE = 0.3


def matrix(model: "SetClustering", ax: Axes | None = None, *, names: Sequence[object] | None = None) -> Axes:
    """The distances, with the sets ordered by cluster. Up to 24 sets are marked with their `names`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> ax = fdiv.plot.matrix(fdiv.SetClustering(2).fit(sets))
    """
    clusters = _clusters(model)
    shown = None if names is None else _of_landmarks(model, "names", names)
    ax = style.axes(ax)
    bottom, top = _colour_range(model.distances_)
    distances = model.distances_.clip(max=top)
    # Within a cluster, the most central sets come first.
    order = np.lexsort((np.mean(distances, axis=1, where=clusters[:, None] == clusters), clusters))
    image = ax.imshow(distances[order][:, order], cmap="viridis", vmin=bottom, vmax=top, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Distance")
    sizes = np.bincount(clusters)
    starts = sizes.cumsum() - sizes - 0.5
    for start, size in zip(starts, sizes, strict=True):
        ax.add_patch(Rectangle((start, start), size, size, fill=False, edgecolor="white", linewidth=1))

    wide = np.flatnonzero(sizes >= _NUMBERED_SHARE * len(clusters))
    middles = (starts + sizes / 2)[wide]
    numbers = [str(cluster) for cluster in wide]
    ax.set_xticks(middles, numbers)
    ax.set_xlabel("Cluster")
    if shown and len(shown) <= _MOST_NAMES:
        ax.set_yticks(range(len(order)), [style.label(shown[i], 14) for i in order], fontsize="small", **style.PLAIN)
    else:
        ax.set_yticks(middles, numbers)
    ax.spines[:].set_visible(False)
    return ax


def embedding(model: "SetClustering", ax: Axes | None = None, *, labels: Sequence[object] | None = None) -> Axes:
    """The sets as points, as far apart as two dimensions can show, coloured by cluster or by your own `labels`.

    Odd sets are ringed.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> ax = fdiv.plot.embedding(fdiv.SetClustering(2).fit(sets))
    """
    clusters = _clusters(model)
    groups = clusters.tolist() if labels is None else _of_landmarks(model, "labels", labels)
    ax = style.axes(ax)
    points = model.points_

    distinct = {group: position for position, group in enumerate(dict.fromkeys(groups))}
    positions = np.array([distinct[group] for group in groups])
    handles = [
        ax.scatter(
            points[positions == position, 0],
            points[positions == position, 1],
            s=np.clip(4000 / len(points), 6, 40),
            color=colormaps["tab10"](position % 10),
            marker=_MARKERS[position // 10 % len(_MARKERS)],
            alpha=0.75,
            linewidths=0,
        )
        for position in distinct.values()
    ]
    odd = points[np.isin(model.landmarks_, model.odd_sets_)]
    ax.scatter(odd[:, 0], odd[:, 1], s=140, facecolor="none", edgecolor="black")
    badge = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": style.QUIET, "alpha": 0.8}
    for cluster in range(model.n_clusters_):
        place = tuple(np.median(points[clusters == cluster], axis=0))
        ax.annotate(str(cluster), place, (9, 9), textcoords="offset points", weight="bold", bbox=badge)
    if labels is not None and len(distinct) <= _MOST_IN_LEGEND:
        style.legend(ax, handles, list(distinct), below=True)
    ax.margins(0.1)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", "datalim")
    ax.spines[:].set_visible(False)
    return ax


def eigenvalues(model: "SetClustering", ax: Axes | None = None) -> Axes:
    """The normalised affinity's leading eigenvalues. Clear clusters give one large value each, then a drop.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> ax = fdiv.plot.eigenvalues(fdiv.SetClustering(2).fit(sets))
    """
    _clusters(model)
    ax = style.axes(ax)
    count = model.n_clusters_
    values = model.eigenvalues_[: max(12, 2 * count)]
    places = np.arange(1, len(values) + 1)
    ax.plot(places, values, color=style.QUIET, linewidth=0.8)
    used = ax.scatter(places[:count], values[:count], color=style.FIRST, zorder=3)
    rest = ax.scatter(places[count:], values[count:], facecolor="white", edgecolor=style.QUIET, zorder=3)
    last = model.eigenvalues_[count - 1]
    if last < _SMALL_EIGENVALUE:
        # The first is always 1, and what matters is each one's ratio to the next.
        decade_below = 10 ** np.floor(np.log10(max(last, 1e-6) / 3))
        ax.set_yscale("symlog", linthresh=decade_below, linscale=0.5)
        ax.yaxis.set_major_formatter("{x:g}")
        ax.set_ylim(top=1.5)
    ax.set(xlabel="Rank", ylabel="Eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend(ax, [used, rest], ["One for each cluster", "The rest"])
    return ax


def _colour_range(distances: Floats) -> tuple[float, float]:
    """That of the distances between different sets, which may all be far from 0, less a few at either end."""
    finite = distances[np.isfinite(distances) & ~np.eye(len(distances), dtype=bool)]
    if not finite.size:
        return 0.0, 1.0
    bottom, top = np.quantile(finite, [0.005, 0.99])
    return (bottom, top) if bottom < top else (0.0, finite.max() or 1.0)


def _clusters(model: "SetClustering") -> Integers:
    if not hasattr(model, "landmarks_"):
        raise InputError(f"model must be a fitted fdiv.SetClustering; got {type(model).__name__}, not fitted as one.")
    return model.labels_[model.landmarks_]


def _of_landmarks(model: "SetClustering", argument: str, values: Sequence[object]) -> list[object]:
    given = list(values)
    if len(given) != len(model.labels_):
        raise InputError(f"{argument} needs one entry for each of the {len(model.labels_):,} sets; got {len(given):,}.")
    return [given[i] for i in model.landmarks_]
