"""The tile search on a PyTorch device. It stands in for `tiles.search`, and for `blocks.set_tiles`.

The rounded points are multiplied in float64, which TF32, autocast and their kin leave alone. The tiles therefore
keep the bounds in `tiles.cloud` whatever PyTorch's settings, and close calls are settled by direct differences.
"""

from collections.abc import Iterator
from functools import wraps
from typing import Any, cast

import numpy as np
import torch

from fdiv._core.arrays import Array, Floats, Integers
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._runtime.compiler import Function
from fdiv._runtime.threads import checkpoint
from fdiv.neighbors.blocks.set_blocks import Block
from fdiv.neighbors.blocks.set_tiles import Tally
from fdiv.neighbors.tiles.cloud import TIE, Cloud, above, behind, below
from fdiv.neighbors.tiles.search import Lists

# The cells of one tile, on an accelerator and on the CPU. With its flags and copies a cell takes about 20 bytes,
# and up to 64 where nearly all are tied.
TILE_CELLS = {True: 2**23, False: 2**21}
# Candidates taken beyond a list's length. More are needed only among ties.
_SPARE = 8


def _within_memory(function: Function) -> Function:
    @wraps(function)
    def guarded(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except torch.cuda.OutOfMemoryError:
            pass  # Raising here would keep the failed call's tensors alive in the traceback.
        raise InputError(
            "The device ran out of memory. It needs 16 bytes for each number in the samples, and about 200 MB a "
            f"thread. Free some, pass {option('n_jobs', 1)}, or leave the device out to use the CPU."
        )

    return cast(Function, guarded)


@_within_memory
def place(cloud: Cloud, device: Any) -> Cloud:
    """There its codes are those of `_factor`."""
    exact, lengths = (torch.as_tensor(each, device=device) for each in (cloud.exact, cloud.lengths))
    return Cloud(exact, _factor(cloud, device), lengths, cloud.shifts, cloud.errors)


@_within_memory
def nearest(queries: Cloud, references: Cloud, length: int) -> Lists:
    count = len(references.exact)
    lists = Lists(np.full((len(queries.exact), length), np.inf), np.zeros((len(queries.exact), length), np.int32))
    kept = min(length, count)
    for rows, tile in _tiles(queries.codes, references.codes):
        values, columns = tile.topk(min(length + _SPARE, count), largest=False)
        lengths = queries.lengths[rows]
        limit = above(behind(values[:, kept - 1], lengths, queries.errors), lengths, queries.errors)[:, None]
        if values.shape[1] < count and (values[:, -1:] <= limit).any():
            columns = tile.topk(int((tile <= limit).count_nonzero(dim=1).max()), largest=False).indices
        owners = torch.arange(len(tile), device=tile.device).repeat_interleave(columns.shape[1])
        exact = _distances(queries.exact[rows], owners, references.exact, columns.ravel())
        distances, order = exact.reshape(columns.shape).topk(kept, largest=False)
        lists.distances[rows, :kept] = distances.cpu()
        lists.indices[rows, :kept] = columns.gather(1, order).cpu()
    return lists


@_within_memory
def count_within(queries: Cloud, radii: Floats, references: Cloud, copies: Integers, cap: int) -> Integers:
    counts = np.zeros((len(radii), 2), np.int64)
    device = references.exact.device
    all_radii, weights = (torch.as_tensor(each, device=device).double() for each in (radii, copies))
    for rows, tile in _tiles(queries.codes, references.codes):
        radius = all_radii[rows]
        low, high = (bound(radius, queries.lengths[rows], queries.errors)[:, None] for bound in (below, above))
        sure = tile < low
        owners, columns = (~sure & (tile <= high)).nonzero().T
        exact = _distances(queries.exact[rows], owners, references.exact, columns)
        nearer, within = (
            (tile.new_zeros(len(tile))).index_add_(0, owners, weights[columns] * flags)
            for flags in (exact < radius[owners] * (1 - TIE), exact <= radius[owners] * (1 + TIE))
        )
        counts[rows] = torch.stack([sure.double() @ weights + nearer, within - nearer], dim=1).long().cpu()
    return counts


@_within_memory
def reduce_tiles(block: Block, others: Block, device: Any) -> Tally:
    """The tally of the block's points by the other block's sets."""
    points, other_points = (_factor(each.cloud, device) for each in (block, others))
    thresholds = block.thresholds[: len(points)]
    limits = torch.as_tensor(thresholds.view(np.float32), device=device)
    starts = torch.as_tensor(others.starts, device=device)
    shape = (len(others.starts) - 1, len(points))
    nearer = np.empty(shape, np.uint32)
    least = np.empty(shape, np.float32)
    for rows, tile in _tiles(points, other_points, transposed=True):
        # The bounds allow for summing in float32, and so for this one rounding.
        values = tile.float()
        sure = values < limits[rows]
        counted = sure.float() if len(other_points) < 2**24 else sure.double()
        nearer[:, rows] = torch.segment_reduce(counted, "sum", offsets=starts, unsafe=True).int().cpu()
        rest = values.masked_fill_(sure, torch.inf)
        least[:, rows] = torch.segment_reduce(rest, "min", offsets=starts, unsafe=True).cpu()
    return Tally(nearer, least.view(np.uint32) - thresholds)


def _factor(cloud: Cloud, device: Any) -> Array:
    """Rows [â, ‖â‖², 1], from the codes."""
    codes = torch.as_tensor(cloud.codes.view(np.int16), device=device)
    steps, norms = codes.view(torch.float32)[:, -2:].double().split(1, dim=1)
    return torch.cat([codes[:, : cloud.exact.shape[1]] * steps, norms, torch.ones_like(norms)], dim=1)


def _tiles(queries: Array, references: Array, transposed: bool = False) -> Iterator[tuple[slice, Array]]:
    """Strips of queries against all the references, from the factors of both."""
    step = max(1, TILE_CELLS[queries.device.type != "cpu"] // len(references))
    for top in range(0, len(queries), step):
        checkpoint()
        right = queries[top : top + step]
        left = torch.cat([-2 * right[:, :-2], right[:, -1:], right[:, -2:-1]], dim=1)
        yield slice(top, top + step), references @ left.T if transposed else left @ references.T


def _distances(first: Array, rows: Array, second: Array, columns: Array) -> Array:
    step = max(1, TILE_CELLS[first.device.type != "cpu"] // (4 * first.shape[1]))
    pairs = zip(rows.split(step), columns.split(step), strict=True)
    return torch.cat([(first[i] - second[j]).square_().sum(dim=1) for i, j in pairs])
