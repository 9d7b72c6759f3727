"""The fused formula for the common divergences between rows of logits, and for their gradients.

Let p and q be the softmaxes, and d = log q − log p. Each outcome has a term that is never negative, whose derivative
is g in log p and h in log q:

                      term                 g                h
    KL                q − p − p·d          −p·d             q − p
    Jeffreys          (q − p)·d            −p·d − (q − p)   q·d + (q − p)
    Jensen-Shannon    g + h                β·p·log(p/m)     (1 − β)·q·log(q/m)       m = β·p + (1 − β)·q
    Total variation   |q − p|/2            −sign(d)·p/2     sign(d)·q/2
    Alpha             (q − p + g)/(1 − β)  (p − w)/β        (q − w)/(1 − β)          w = p·exp(β·d)

Alpha's order is 1 − β. For both families p and q change places if need be, so that β ≤ ½.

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

from fdiv.theory import branches, catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi

# Plain integers, which numba and PyTorch's operators can take.
KL, JEFFREYS, JS, TV, ALPHA = range(5)
# From so many logits, the kernel repays the time that loading numba takes.
_KERNEL_CELLS = 2**20
# The kernel needs rows of at least one vector. This is `lanes.LANES`, whose import would load numba.
_KERNEL_WIDTH = 16


class Formula(NamedTuple):
    """A row of the table, for logits that are divided by a temperature."""

    kind: int
    beta: float = 0.0
    temperature: float = 1.0

    def divergence(self) -> Divergence:
        if self.kind == JS:
            return catalogue.js(self.beta)
        if self.kind == ALPHA:
            return catalogue.alpha(self.beta).dual()
        return catalogue.get({KL: "kl", JEFFREYS: "jeffreys", TV: "tv"}[self.kind])


class FusedForm(NamedTuple):
    """A divergence as a multiple of one that the formula covers."""

    formula: Formula
    factor: float
    swapped: bool  # p and q change places


def fused_form(divergence: Divergence, temperature: float = 1.0) -> FusedForm | None:
    if len(divergence._parts) != 1 or isinstance(divergence, Renyi):
        return None
    (part,) = divergence._parts
    below, above = part.below, part.above
    beta, swapped = 0.0, False
    if isinstance(below, branches.Alpha) and isinstance(above, branches.Alpha):
        beta, swapped = min(below.a, above.a), below.a < above.a
        kind = ALPHA if beta else KL
    elif isinstance(below, branches.WeightedJensenShannon):
        beta, swapped = min(below.beta, below.rest), below.beta > below.rest
        kind = JS
    elif isinstance(below, branches.JensenShannon):
        kind, beta = JS, 0.5
    elif isinstance(below, branches.Jeffreys):
        kind = JEFFREYS
    elif isinstance(below, branches.TotalVariation):
        kind = TV
    else:
        return None
    return FusedForm(Formula(kind, float(beta), temperature), part.factor, swapped)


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
