"""The maximum mean discrepancy under a Gaussian kernel (Gretton et al., 2007)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import check_width
from fdiv._core.notices import Notice
from fdiv._runtime.cluster import spread
from fdiv._runtime.threads import checkpoint, run
from fdiv.methods.base import Distance
from fdiv.neighbors import Hardware
from fdiv.theory.divergence import Divergence

# The median distance is taken among at most this many rows.
_MEDIAN_ROWS = 2000
# The side of a tile of kernel values, which stays in cache.
_TILE = 512
# Past this squared norm, in widths, a product's rounding would show in the kernel.
_FAR = 1e4
# Kernel values stop at the exponential of this, clear of subnormal numbers, which are slow.
_LEAST_EXPONENT = -600.0
# Equal sets give 0 as a difference of sums. That leaves a trace under this share, which the root would magnify.
_ROUNDING = 1e-13


class _Tile(NamedTuple):
    """A run of the stacked rows."""

    points: Floats
    members: Integers  # the sets that it reaches into
    starts: Integers  # where each of those begins


@dataclass(frozen=True)
class MMD(Distance):
    width: float | None = None
    name = "mmd"

    def __post_init__(self) -> None:
        check_width(self.width)

    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[Notice]]:
        pool = np.concatenate(others or sets)
        centre = np.median(pool, axis=0)
        width = self.width or _median_distance(pool - centre)
        rows = [(points - centre) / width for points in sets]
        if others is None:
            between = _mean_kernels(rows, rows, hardware.threads)
            of_rows = of_columns = between.diagonal()
        else:
            columns = [(points - centre) / width for points in others]
            between = _mean_kernels(rows, columns, hardware.threads)
            of_rows, of_columns = (_own_means(each, hardware.threads) for each in (rows, columns))
        own = np.add.outer(of_rows, of_columns)
        squares = own - 2 * between
        return np.sqrt(np.where(squares > _ROUNDING * own, squares, 0.0)), []


def _median_distance(points: Floats) -> float:
    if len(points) > _MEDIAN_ROWS:
        # Sorted, so that the order of rows and sets does not matter.
        order = np.lexsort(points.T)
        points = points[order[np.random.default_rng(0).choice(len(points), _MEDIAN_ROWS, replace=False)]]
    unit = np.abs(points).max() or 1.0
    distances = pdist(points / unit)
    return float(unit * (np.median(distances[distances > 0]) if distances.any() else 1.0))


def _own_means(sets: Sequence[Floats], threads: int) -> Floats:
    def own_mean(points: Floats) -> float:
        single = [points]
        return _mean_kernels(single, single, 1).item()

    return np.array(run(own_mean, sets, threads, "Measuring each set"))


def _mean_kernels(sets: Sequence[Floats], others: Sequence[Floats], threads: int) -> Floats:
    """The mean of exp(−‖x − y‖²/2) over each pair of sets."""
    rows = _tiles(sets)
    columns = _tiles(others)

    def strip(top: int) -> Floats:
        row = rows[top]
        sums = np.zeros((len(row.members), len(others)))
        # Among themselves, only the upper triangle is summed, with half of the diagonal.
        for position in range(top if others is sets else 0, len(columns)):
            checkpoint()
            column = columns[position]
            by_column_set = np.add.reduceat(_kernel(row.points, column.points), column.starts, axis=1)
            part = np.add.reduceat(by_column_set, row.starts)
            sums[:, column.members] += part / 2 if others is sets and position == top else part
        return sums

    totals = np.zeros((len(sets), len(others)))
    for row, sums in zip(rows, spread(strip, range(len(rows)), threads, "Comparing sets"), strict=True):
        totals[row.members] += sums
    if others is sets:
        totals = totals + totals.T
    return totals / np.outer([*map(len, sets)], [*map(len, others)])


def _tiles(sets: Sequence[Floats]) -> list[_Tile]:
    points = np.concatenate(sets)
    owners = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
    parts = [slice(top, top + _TILE) for top in range(0, len(points), _TILE)]
    return [_Tile(points[part], *np.unique(owners[part], return_index=True)) for part in parts]


def _kernel(first: Floats, second: Floats) -> Floats:
    norms = [np.einsum("ij,ij->i", points, points) for points in (first, second)]
    if max(norms[0].max(), norms[1].max()) > _FAR:
        exponents = cdist(first, second, "sqeuclidean") / -2
    else:
        exponents = first @ second.T
        exponents -= norms[0][:, None] / 2
        exponents -= norms[1] / 2
    return np.exp(exponents.clip(_LEAST_EXPONENT, 0.0, out=exponents), out=exponents)
