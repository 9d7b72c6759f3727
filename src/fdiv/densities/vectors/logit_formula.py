"""What the fast paths for logits share: the divergences that they serve, and how a batch is cut into blocks."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from fdiv.theory import branches
from fdiv.theory.divergence import Divergence

KL, JEFFREYS, JS = range(3)
# From so many values the compiled kernel is worth loading. It needs rows of at least one vector.
KERNEL_CELLS, KERNEL_WIDTH = 2**20, 16


def fused_form(divergence: Divergence) -> tuple[int, bool, float] | None:
    """The kind, whether p and q change places, and a factor."""
    if len(divergence._parts) != 1:
        return None
    part = divergence._parts[0]
    if isinstance(part.below, branches.Alpha):
        return (KL, part.below.a == 0, part.factor) if part.below.a in (0, 1) else None
    if isinstance(part.below, branches.Jeffreys):
        return JEFFREYS, False, part.factor
    return (JS, False, part.factor) if isinstance(part.below, branches.JensenShannon) else None


def row_blocks(shape: Sequence[int], cells: int) -> list[tuple[Any, ...]]:
    """Indices of about so many cells each, in whole rows. Unlike a reshape they copy nothing, as of logits[:, :-1]."""
    if len(shape) == 1:
        return [(...,)]
    axis = next((i for i in range(len(shape) - 1) if math.prod(shape[i + 1 :]) <= cells), len(shape) - 2)
    step = max(1, cells // max(1, math.prod(shape[axis + 1 :])))
    starts = product(*map(range, shape[:axis]), range(0, shape[axis], step))
    return [(*outer, slice(start, start + step)) for *outer, start in starts]
