"""The fused formula for KL, Jeffreys and Jensen-Shannon between rows of logits, and for their gradients.

Let p and q be the softmaxes, and d = log q − log p. Each outcome has a term that is never negative, whose derivative
is g in log p and h in log q:

                    term              g                    h
    KL              q − p − p·d       −p·d                 q − p
    Jeffreys        (q − p)·d         −p·d − (q − p)       q·d + (q − p)
    Jensen-Shannon  g + h             p·log(p/m)/2         q·log(q/m)/2       where m = (p + q)/2

The divergence is the sum of the terms, and its gradients in the two rows of logits are g − p·Σg and h − q·Σh.
Written so, an error in a softmax's normaliser matters only squared, and close models keep their digits in float32.

It has two back ends. `logit_kernel` is compiled, for large float32 arrays on the CPU. `logit_arrays` uses NumPy's or
PyTorch's operations, for all others. Both give NaN for a row that holds NaN or +inf, or only −inf.
`benchmarks/logits_speed.py` times them.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from fdiv.theory import branches
from fdiv.theory.divergence import Divergence

# Plain integers, which numba and PyTorch's operators can take.
KL, JEFFREYS, JS = range(3)
# From so many logits, the kernel repays the time that loading numba takes.
_KERNEL_CELLS = 2**20
# The kernel needs rows of at least one vector. This is `lanes.LANES`, whose import would load numba.
_KERNEL_WIDTH = 16


class FusedForm(NamedTuple):
    """A divergence as a multiple of one that the formula covers."""

    kind: int
    factor: float
    swapped: bool = False  # p and q change places


def fused_form(divergence: Divergence) -> FusedForm | None:
    if len(divergence._parts) != 1:
        return None
    (part,) = divergence._parts
    if part.below == branches.Alpha(1):
        return FusedForm(KL, part.factor)
    if part.below == branches.Alpha(0):
        return FusedForm(KL, part.factor, swapped=True)
    if isinstance(part.below, branches.Jeffreys):
        return FusedForm(JEFFREYS, part.factor)
    if isinstance(part.below, branches.JensenShannon):
        return FusedForm(JS, part.factor)
    return None


def suits_kernel(shape: Sequence[int]) -> bool:
    return math.prod(shape) >= _KERNEL_CELLS and shape[-1] >= _KERNEL_WIDTH


def row_blocks(shape: Sequence[int], cells: int) -> list[tuple[Any, ...]]:
    """Indices of about so many cells each, in whole rows. Unlike a reshape they copy nothing, as of logits[:, :-1]."""
    if len(shape) == 1:
        return [(...,)]
    # Slice the outermost axis of which one item fits in a block.
    axis = 0
    while axis < len(shape) - 2 and math.prod(shape[axis + 1 :]) > cells:
        axis += 1
    item_cells = max(1, math.prod(shape[axis + 1 :]))
    step = max(1, cells // item_cells)
    starts = product(*map(range, shape[:axis]), range(0, shape[axis], step))
    return [(*outer, slice(start, start + step)) for *outer, start in starts]
