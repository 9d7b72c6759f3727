"""The total score of the run lengths between every pair of many sets."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.lanes import LANES
from fdiv._runtime.threads import run
from fdiv.neighbors.blocks.set_blocks import Block, pack, with_errors
from fdiv.neighbors.blocks.set_scores import Scores, Table, score_runs
from fdiv.neighbors.blocks.set_tiles import PAIR_OVERHEAD, reduce_tiles
from fdiv.neighbors.hardware import Hardware
from fdiv.neighbors.tiles.cloud import Frame, prepare

# A job's tallies have at most this many cells, so they stay in cache.
_TALLY_CELLS = 2**17
# A job multiplies at most about this many numbers.
_JOB_PRODUCTS = 2e10
# A group of fewer points would not repay the hand-over to a thread.
_FEWEST_POINTS = 1024
# Nor would sets whose own distances take fewer products than this in all.
_THREADED_PRODUCTS = 2**23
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
        of_rows, of_columns = _scores_of_pair(rows.block, columns.block, table, hardware)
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
    busy = min(hardware.threads, _ACCELERATED // growth)
    balanced = count / (busy * math.ceil(5 / busy**0.5))
    most_points = min(prompt, max(_FEWEST_POINTS, balanced))

    plans = []
    for collection, sets in enumerate(collections):
        sizes = np.array([len(points) for points in sets])
        order = np.argsort(sizes, kind="stable")
        for part in _partition(sizes[order], most_points, growth * _TALLY_CELLS):
            plans.append(_Plan(collection, order[part], sizes[order[part]]))

    def stack(plan: _Plan) -> Floats:
        return np.concatenate([collections[plan.collection][i] for i in plan.members.tolist()])

    threads = hardware.threads if sum(len(points) * points.size for points in everything) > _THREADED_PRODUCTS else 1
    stacks = run(stack, plans, threads, "Packing sets")
    frame = Frame.of(*stacks)

    def pack_group(position: int) -> Block:
        return pack(prepare(np.ascontiguousarray(stacks[position]), frame), plans[position].sizes, count)

    blocks = run(pack_group, range(len(plans)), threads, "Measuring each set")
    errors = max(block.cloud.errors for block in blocks)
    groups: list[list[_Group]] = [[] for _ in collections]
    for (collection, members, sizes), block in zip(plans, blocks, strict=True):
        groups[collection].append(_Group(members, sizes, with_errors(block, errors)))
    return groups


def _partition(sizes: Integers, most_points: float, most_cells: int) -> list[slice]:
    parts = []
    start = 0
    points = 0
    for index, size in enumerate(sizes.tolist()):
        points += size
        count = index + 1 - start
        # Scores are looked up for a vector of sets at once, so it pays to fill one.
        if (count > 1 and points - size / 2 > most_points) or (count > LANES and points * count > most_cells):
            parts.append(slice(start, index))
            start = index
            points = size
    return [*parts, slice(start, len(sizes))]


def _scores_of_pair(rows: Block, columns: Block, table: Table, hardware: Hardware) -> tuple[Floats, Floats]:
    """The score of the row sets' points, and of the column sets': channels by rows by columns."""
    if hardware.device is None:
        by_row, by_column = reduce_tiles(rows, columns)
    else:
        by_row = hardware.engine.reduce_tiles(rows, columns, hardware.device)
        by_column = hardware.engine.reduce_tiles(columns, rows, hardware.device)
    row_count, column_count = len(by_column.gap), len(by_row.gap)
    row_spans = np.full((row_count, 2), [0, column_count])
    column_spans = np.full((column_count, 2), [0, row_count])
    if rows is columns:
        # A set meets those after it as a row, and those before it as a column.
        row_spans[:, 0] = np.arange(row_count) + 1
        column_spans[:, 1] = np.arange(row_count)
    of_rows = score_runs(rows, columns, by_row, row_spans, table)
    return of_rows, score_runs(columns, rows, by_column, column_spans, table).mT
