"""Each point's nearest rows, by brute force, for callers that want their positions.

scikit-learn's `NearestNeighbors` does the same, but on 400 rows of up to 100 columns it takes several times as long,
and with 120 neighbours it is slower at 4,000 rows too.
"""

import numpy as np

from fdiv._core.arrays import Floats, Integers

# Distances in hand at one time, which stay in cache. Fewer rows than this would make BLAS slow.
_STRIP_CELLS = 2**17
_FEWEST_STRIP_ROWS = 128
# Up to this many neighbours, one pass for each is quicker than a partition.
_FEW_NEIGHBORS = 4


def squared_distances(first: Floats, second: Floats) -> Floats:
    """Between each row of `first` and each of `second`. The error is about 1e-16 of their squared norms."""
    return _from_products(first, -2 * second.T, np.vecdot(second, second))


def nearest_rows(points: Floats, references: Floats, count: int) -> Integers:
    """The positions of each point's `count` nearest references, or of all if there are fewer, nearest first.

    Ties go to the earlier reference. Rows should be roughly centred: distances that differ by less than about 1e-8 of
    the rows' norms count as ties, or come in either order.
    """
    references = np.asarray(references, dtype=float)
    count = min(count, len(references))
    factor = -2 * references.T
    norms = np.vecdot(references, references)
    select = _smallest_by_passes if count <= _FEW_NEIGHBORS else _smallest_by_partition
    nearest = np.empty((len(points), count), np.int32)
    step = max(_FEWEST_STRIP_ROWS, _STRIP_CELLS // len(references))
    for top in range(0, len(points), step):
        strip = np.asarray(points[top : top + step], dtype=float)
        nearest[top : top + step] = select(_from_products(strip, factor, norms), count)
    return nearest


def _from_products(points: Floats, factor: Floats, norms: Floats) -> Floats:
    """‖a‖² − 2a·b + ‖b‖², given the columns −2b and the norms ‖b‖²."""
    distances = points @ factor
    distances += np.vecdot(points, points)[:, None]
    distances += norms
    return np.maximum(distances, 0, out=distances)


def _smallest_by_passes(distances: Floats, count: int) -> Integers:
    """Overwrites `distances`."""
    rows = np.arange(len(distances))
    smallest = np.empty((len(distances), count), np.intp)
    for rank in range(count):
        smallest[:, rank] = distances.argmin(axis=1)
        distances[rows, smallest[:, rank]] = np.inf
    return smallest


def _smallest_by_partition(distances: Floats, count: int) -> Integers:
    """Overwrites `distances`.

    Floats that are not negative sort as their bits do. With each one's position in its lowest bits, a plain partition
    of integers does the job of the much slower `argpartition`, and breaks ties by position.
    """
    width = distances.shape[1]
    position_bits = (1 << width.bit_length()) - 1
    keys = distances.view(np.int64)
    keys &= ~position_bits
    keys |= np.arange(width)
    keys.partition(count - 1)
    return np.sort(keys[:, :count]) & position_bits
