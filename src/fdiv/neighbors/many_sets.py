"""The total worth of the run lengths between every pair of many sets."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fdiv._arrays import Floats, Integers, offsets
from fdiv._threads import run
from fdiv.neighbors import tiles
from fdiv.neighbors.set_blocks import Block, pack
from fdiv.neighbors.set_kernels import Scores, empty_tally, reduce_tiles, score_runs
from fdiv.neighbors.tiles import prepare

# A job's tallies have at most this many cells, so they stay in cache.
_TALLY_CELLS = 2**18
# A job multiplies at most about this many numbers, which keeps Ctrl-C prompt.
_JOB_PRODUCTS = 2e10
# Scores for all set sizes are built once if they have at most this many cells, or else job by job.
_SHARED_SCORE_CELLS = 2**22


class _Group(NamedTuple):
    members: Integers  # positions among the caller's sets
    sizes: Integers
    block: Block
    thresholds: Integers  # float32 bits of what is surely nearer than each point's own nearest


def pair_sums(
    sets: Sequence[Floats],
    others: Sequence[Floats] | None,
    scores_for: Callable[[Integers], Scores],
    threads: int,
) -> Floats:
    """The total worth of the runs between each set and each other set.

    `scores_for` takes distinct increasing sizes. Entry [i, j] adds up the runs made of set i's points
    in the first channel, and those made of set j's points in the last. With `others=None` the sets
    meet each other, each pair once, and the diagonal is 0.
    """
    collections = [sets] if others is None else [sets, others]
    groups = _pack_groups(collections, threads)
    row_groups, column_groups = groups[0], groups[-1]
    result = np.zeros((len(sets), len(collections[-1])))

    all_sizes = np.unique([len(points) for collection in collections for points in collection])
    shared = scores_for(all_sizes) if len(all_sizes) * all_sizes.sum() <= _SHARED_SCORE_CELLS else None

    def fill(pair: tuple[_Group, _Group]) -> None:
        rows, columns = pair
        scores = shared or scores_for(np.union1d(rows.sizes, columns.sizes))
        of_rows, of_columns = _worth(rows, columns, scores)
        forward, backward = of_rows[0] + of_columns[-1], of_rows[-1] + of_columns[0]
        if rows is columns:
            forward += backward.T
        elif others is None:
            result[np.ix_(columns.members, rows.members)] = backward.T
        result[np.ix_(rows.members, columns.members)] = forward

    pairs = [
        (rows, columns) for i, rows in enumerate(row_groups) for columns in column_groups[i if others is None else 0 :]
    ]
    # The diagonal jobs are half the size, so last they even out the threads' finish.
    run(fill, sorted(pairs, key=lambda pair: pair[0] is pair[1]), threads, "Comparing sets")
    return result


def _pack_groups(collections: list[Sequence[Floats]], threads: int) -> list[list[_Group]]:
    """Each collection as groups of sets of similar size, which share few rows of scores."""
    orders = [np.argsort([len(points) for points in sets], kind="stable") for sets in collections]
    ordered = [[sets[i] for i in order] for sets, order in zip(collections, orders, strict=True)]
    cloud = prepare(np.concatenate([points for sets in ordered for points in sets]))
    count, width = cloud.exact.shape
    most_points = min((_JOB_PRODUCTS / (width + 20)) ** 0.5, max(4 * tiles.TILE, count / (4 * threads**0.5)))

    def pack_group(job: tuple[Integers, Integers, int]) -> _Group:
        members, sizes, first = job
        block = pack(cloud.take(slice(first, first + sizes.sum())), sizes.tolist())
        # Rounding to float32 moves a value by less than this factor does.
        thresholds = (block.own[:, 0] * (1 - 2.0**-22)).astype(np.float32).view(np.uint32)
        return _Group(members, sizes, block, thresholds)

    groups, first = [], 0
    for order, sets in zip(orders, ordered, strict=True):
        sizes = np.array([len(points) for points in sets])
        starts = first + offsets(sizes)
        jobs = [(order[part], sizes[part], int(starts[part.start])) for part in _partition(sizes, most_points)]
        groups.append(run(pack_group, jobs, threads, "Measuring each set"))
        first = starts[-1]
    return groups


def _partition(sizes: Integers, most_points: float) -> list[slice]:
    parts, start, points = [], 0, 0
    for index, size in enumerate(sizes.tolist()):
        points += size
        if index > start and (points > most_points or points * (index + 1 - start) > _TALLY_CELLS):
            parts.append(slice(start, index))
            start, points = index, size
    return [*parts, slice(start, len(sizes))]


def _worth(rows: _Group, columns: _Group, scores: Scores) -> tuple[Floats, Floats]:
    """The worth of the runs made of the row sets' points, and of the column sets': channels by rows by columns."""
    by_row = empty_tally((len(rows.thresholds), len(columns.sizes)))
    by_column = empty_tally((len(rows.sizes), len(columns.thresholds)))
    reduce_tiles(
        *(rows.block, rows.thresholds, by_row),
        *(columns.block, columns.thresholds, by_column),
        *(rows is columns, tiles.TILE),
    )

    def totals(group: _Group, rivals: _Group, nearer: Integers, gap: Integers, later: bool) -> Floats:
        count, rival_count = len(group.sizes), len(rivals.sizes)
        spans = np.tile([0, rival_count], (count, 1))
        if group is rivals:
            spans[:, 0 if later else 1] = np.arange(count) + later
        least = np.add(gap, group.thresholds[:, None], order="C")
        least = np.minimum(least, np.float32(np.inf).view(np.uint32), out=least).view(np.float32)
        result = np.zeros((2, len(scores.inside), count, rival_count))
        classes, rival_classes = (np.searchsorted(scores.sizes, each.sizes) for each in (group, rivals))
        nearer = np.ascontiguousarray(nearer)
        score_runs(group.block, classes, rivals.block, rival_classes, nearer, least, spans, scores, result)
        return result

    row_inside, row_outside = totals(rows, columns, *by_row, later=True)
    column_inside, column_outside = totals(columns, rows, by_column.nearer.T, by_column.gap.T, later=False).mT
    return row_inside + column_outside, column_inside + row_outside
