"""The total score of the run lengths between every pair of many sets."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.threads import checkpoint, run
from fdiv.neighbors.blocks.set_blocks import Block, pack
from fdiv.neighbors.blocks.set_scores import Scores, Table, score_runs
from fdiv.neighbors.blocks.set_tiles import PAIR_OVERHEAD, Tally, reduce_tiles
from fdiv.neighbors.hardware import Hardware
from fdiv.neighbors.tiles.cloud import Frame, below, prepare

# A job's tallies have at most this many cells, so they stay in cache.
_TALLY_CELLS = 2**17
# A job multiplies at most about this many numbers.
_JOB_PRODUCTS = 2e10
# A group of fewer points would not repay the hand-over to a thread.
_FEWEST_POINTS = 1024
# An accelerator wants jobs this many times as large.
_ACCELERATED = 16
# Scores for all set sizes are built once if they have at most this many cells, or else job by job.
_SHARED_SCORE_CELLS = 2**22


class _Plan(NamedTuple):
    """The sets that are to make a group."""

    collection: int
    members: Integers
    sizes: Integers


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
    row_groups = groups[0]
    column_groups = groups[-1]
    result = np.zeros((len(sets), len(collections[-1])))

    all_sizes = np.unique([len(points) for collection in collections for points in collection])
    shared = Table.of(scores_for(all_sizes)) if len(all_sizes) * all_sizes.sum() <= _SHARED_SCORE_CELLS else None

    def sums(pair: tuple[int, int]) -> tuple[Floats, Floats]:
        rows = row_groups[pair[0]]
        columns = column_groups[pair[1]]
        table = shared or Table.of(scores_for(np.union1d(rows.sizes, columns.sizes)))
        of_rows, of_columns = _scores_of_pair(rows, columns, table, hardware)
        return of_rows[0] + of_columns[-1], of_rows[-1] + of_columns[0]

    pairs = [(i, j) for i in range(len(row_groups)) for j in range(i if others is None else 0, len(column_groups))]
    # The diagonal jobs are half the size, so last they even out the threads' finish.
    pairs.sort(key=lambda pair: row_groups[pair[0]] is column_groups[pair[1]])
    for (i, j), (forward, backward) in zip(pairs, hardware.spread(sums, pairs, "Comparing sets"), strict=True):
        rows = row_groups[i]
        columns = column_groups[j]
        if rows is columns:
            forward = forward + backward.T
        elif others is None:
            result[np.ix_(columns.members, rows.members)] = backward.T
        result[np.ix_(rows.members, columns.members)] = forward
    return result


def _pack_groups(collections: list[Sequence[Floats]], hardware: Hardware) -> list[list[_Group]]:
    """Each collection as groups of sets of similar size, which share few rows of scores."""
    everything = [points for sets in collections for points in sets]
    count = sum(map(len, everything))
    growth = _ACCELERATED if hardware.is_accelerated else 1
    # Two groups make a job. It must end promptly, and there must be enough jobs to keep the threads busy.
    prompt = (growth * _JOB_PRODUCTS / (everything[0].shape[1] + PAIR_OVERHEAD)) ** 0.5
    balanced = count / (5 * min(hardware.threads, _ACCELERATED // growth) ** 0.5)
    most_points = min(prompt, max(_FEWEST_POINTS, balanced))

    plans = []
    for collection, sets in enumerate(collections):
        sizes = np.array([len(points) for points in sets])
        order = np.argsort(sizes, kind="stable")
        for part in _partition(sizes[order], most_points, growth * _TALLY_CELLS):
            plans.append(_Plan(collection, order[part], sizes[order[part]]))

    def stack(plan: _Plan) -> Floats:
        return np.concatenate([collections[plan.collection][i] for i in plan.members.tolist()])

    stacks = run(stack, plans, hardware.threads, "Packing sets")
    frame = Frame.of(*stacks)

    def pack_group(position: int) -> Block:
        return pack(prepare(np.ascontiguousarray(stacks[position]), frame), plans[position].sizes, count)

    blocks = run(pack_group, range(len(plans)), hardware.threads, "Measuring each set")
    errors = max(block.cloud.errors for block in blocks)
    groups: list[list[_Group]] = [[] for _ in collections]
    for (collection, members, sizes), block in zip(plans, blocks, strict=True):
        cloud = block.cloud._replace(errors=errors)
        thresholds = below(block.nearest, cloud.lengths, errors).clip(min=0).astype(np.float32).view(np.uint32)
        groups[collection].append(_Group(members, sizes, block._replace(cloud=cloud), thresholds))
    return groups


def _partition(sizes: Integers, most_points: float, most_cells: int) -> list[slice]:
    parts = []
    start = 0
    points = 0
    for index, size in enumerate(sizes.tolist()):
        points += size
        if index > start and (points > most_points or points * (index + 1 - start) > most_cells):
            parts.append(slice(start, index))
            start = index
            points = size
    return [*parts, slice(start, len(sizes))]


def _scores_of_pair(rows: _Group, columns: _Group, table: Table, hardware: Hardware) -> tuple[Floats, Floats]:
    """The score of the row sets' points, and of the column sets': channels by rows by columns."""
    if hardware.device is None:
        by_row, by_column = reduce_tiles(rows.block, rows.thresholds, columns.block, columns.thresholds)
    else:
        by_row, by_column = (
            hardware.engine.reduce_tiles(group.block, group.thresholds, others.block, hardware.device)
            for group, others in ((rows, columns), (columns, rows))
        )
    of_rows = _totals(rows, columns, by_row, table, later=True)
    of_columns = _totals(columns, rows, by_column, table, later=False)
    return of_rows, of_columns.mT


def _totals(group: _Group, others: _Group, tally: Tally, table: Table, later: bool) -> Floats:
    """Within one group, a set meets those `later` than it, or else those before it."""
    count = len(group.sizes)
    other_count = len(others.sizes)
    points = len(group.thresholds)
    spans = np.full((count, 2), [0, other_count])
    if group is others:
        if later:
            spans[:, 0] = np.arange(count) + 1
        else:
            spans[:, 1] = np.arange(count)
    totals = np.zeros((len(table.values), count, other_count))
    own, other = ((each.block, table.sizes.searchsorted(each.sizes)) for each in (group, others))
    # At worst every call is close, and costs a pass over a set.
    step = max(1, 2**29 // (others.block.transposed.size + group.block.transposed.size))
    for first in range(0, points, step):
        checkpoint()
        score_runs(*own, group.thresholds, *other, tally, spans, first, min(first + step, points), table, totals)
    return totals
