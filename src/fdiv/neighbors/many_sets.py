"""The total score of the run lengths between every pair of many sets."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import checkpoint, run
from fdiv.neighbors.blocks.set_blocks import Block, pack
from fdiv.neighbors.blocks.set_scores import Scores, Table, score_runs
from fdiv.neighbors.blocks.set_tiles import Tally, reduce_tiles
from fdiv.neighbors.hardware import Hardware
from fdiv.neighbors.tiles import cloud as tiles
from fdiv.neighbors.tiles.cloud import Frame, prepare

# A job's tallies have at most this many cells, so they stay in cache.
_TALLY_CELLS = 2**17
# A job multiplies at most about this many numbers.
_JOB_PRODUCTS = 2e10
# An accelerator wants jobs this many times as large.
_ACCELERATED = 16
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
    hardware: Hardware,
) -> Floats:
    """The total score of the runs between each set and each other set.

    `scores_for` takes distinct increasing sizes. Entry [i, j] adds up the runs made of set i's points
    in the first channel, and those made of set j's points in the last. With `others=None` the sets
    meet each other, each pair once, and the diagonal is 0.
    """
    collections = [sets] if others is None else [sets, others]
    groups = _pack_groups(collections, hardware)
    row_groups, column_groups = groups[0], groups[-1]
    result = np.zeros((len(sets), len(collections[-1])))

    all_sizes = np.unique([len(points) for collection in collections for points in collection])
    shared = Table.of(scores_for(all_sizes)) if len(all_sizes) * all_sizes.sum() <= _SHARED_SCORE_CELLS else None

    def sums(pair: tuple[int, int]) -> tuple[Floats, Floats]:
        rows, columns = row_groups[pair[0]], column_groups[pair[1]]
        table = shared or Table.of(scores_for(np.union1d(rows.sizes, columns.sizes)))
        of_rows, of_columns = _worth(rows, columns, table, hardware)
        return of_rows[0] + of_columns[-1], of_rows[-1] + of_columns[0]

    pairs = [(i, j) for i in range(len(row_groups)) for j in range(i if others is None else 0, len(column_groups))]
    # The diagonal jobs are half the size, so last they even out the threads' finish.
    pairs.sort(key=lambda pair: row_groups[pair[0]] is column_groups[pair[1]])
    for (i, j), (forward, backward) in zip(pairs, hardware.spread(sums, pairs, "Comparing sets"), strict=True):
        rows, columns = row_groups[i], column_groups[j]
        if rows is columns:
            forward = forward + backward.T
        elif others is None:
            result[np.ix_(columns.members, rows.members)] = backward.T
        result[np.ix_(rows.members, columns.members)] = forward
    return result


def _pack_groups(collections: list[Sequence[Floats]], hardware: Hardware) -> list[list[_Group]]:
    """Each collection as groups of sets of similar size, which share few rows of scores."""
    everything = [points for sets in collections for points in sets]
    count, width, growth = (
        sum(map(len, everything)),
        everything[0].shape[1],
        _ACCELERATED if hardware.is_accelerated else 1,
    )
    most_points = min(
        (growth * _JOB_PRODUCTS / (width + 20)) ** 0.5,
        max(4 * tiles.TILE, count / (5 * min(hardware.threads, 16 // growth) ** 0.5)),
    )

    jobs = []
    for which, sets in enumerate(collections):
        sizes = np.array([len(points) for points in sets])
        order = np.argsort(sizes, kind="stable")
        jobs += [
            (which, order[part], sizes[order[part]])
            for part in _partition(sizes[order], most_points, growth * _TALLY_CELLS)
        ]
    stacks = run(
        lambda job: np.concatenate([collections[job[0]][i] for i in job[1].tolist()]),
        jobs,
        hardware.threads,
        "Packing sets",
    )
    frame = Frame.of(*stacks)

    def pack_group(position: int) -> _Group:
        _, members, sizes = jobs[position]
        block = pack(prepare(np.ascontiguousarray(stacks[position]), frame), sizes, count)
        # Rounding to float32 moves a value by less than this factor does.
        thresholds = (block.nearest * (1 - 2.0**-22)).astype(np.float32).view(np.uint32)
        return _Group(members, sizes, block, thresholds)

    groups = run(pack_group, range(len(jobs)), hardware.threads, "Measuring each set")
    return [
        [group for group, job in zip(groups, jobs, strict=True) if job[0] == which] for which in range(len(collections))
    ]


def _partition(sizes: Integers, most_points: float, most_cells: int) -> list[slice]:
    parts, start, points = [], 0, 0
    for index, size in enumerate(sizes.tolist()):
        points += size
        if index > start and (points > most_points or points * (index + 1 - start) > most_cells):
            parts.append(slice(start, index))
            start, points = index, size
    return [*parts, slice(start, len(sizes))]


def _worth(rows: _Group, columns: _Group, table: Table, hardware: Hardware) -> tuple[Floats, Floats]:
    """The score of the row sets' points, and of the column sets': channels by rows by columns."""
    if hardware.device is None:
        by_row, by_column = reduce_tiles(rows.block, rows.thresholds, columns.block, columns.thresholds)
    else:
        by_row, by_column = (
            hardware.engine.reduce_tiles(group.block, group.thresholds, rivals.block, hardware.device)
            for group, rivals in ((rows, columns), (columns, rows))
        )
    return _totals(rows, columns, by_row, table, later=True), _totals(columns, rows, by_column, table, later=False).mT


def _totals(group: _Group, rivals: _Group, tally: Tally, table: Table, later: bool) -> Floats:
    """Within one group, a set's rivals are those `later` than it, or else those before it."""
    count, rival_count, points = len(group.sizes), len(rivals.sizes), len(group.thresholds)
    spans = np.full((count, 2), [0, rival_count])
    if group is rivals:
        spans[:, 0 if later else 1] = np.arange(count) + later
    totals = np.zeros((len(table.values), count, rival_count))
    own, other = ((each.block, table.sizes.searchsorted(each.sizes)) for each in (group, rivals))
    # At worst every call is close, and costs a pass over a set.
    step = max(1, 2**29 // (rivals.block.transposed.size + group.block.transposed.size))
    for first in range(0, points, step):
        checkpoint()
        score_runs(*own, group.thresholds, *other, tally, spans, first, min(first + step, points), table, totals)
    return totals
