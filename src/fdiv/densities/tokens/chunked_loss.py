"""The loss of `from_hidden_states`, in PyTorch.

With linear heads, each chunk's gradients are taken while its logits are at hand, so no product is made twice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from array_api_compat import torch as xp
from torch.utils.checkpoint import checkpoint

from fdiv._core.arrays import Array
from fdiv._core.notices import InputError
from fdiv.densities.masks import used_positions
from fdiv.densities.vectors.dispatch import of_aligned
from fdiv.densities.vectors.logit_formula import fused_form
from fdiv.theory.divergence import Divergence

# A chunk reads the heads once and adds to their gradients once, which takes so many positions to be worth while.
_CPU_POSITIONS = 256
_DEVICE_POSITIONS = 512
# The general path keeps dozens of arrays for its gradient, so it takes only so many logits at a time.
_CPU_GENERAL_CELLS = 2**19
_DEVICE_GENERAL_CELLS = 2**22


class _Linear(NamedTuple):
    """One model's hidden states, as rows, and its head; or the gradients in those."""

    hidden: Array
    weight: Array
    bias: Array


@dataclass(frozen=True)
class _Loss:
    divergence: Divergence
    temperature: float

    def total(self, p: Array, q: Array) -> Array:
        """Over rows of logits."""
        if p.shape != q.shape:
            raise InputError(
                f"p_head gives {p.shape[-1]:,} logits and q_head {q.shape[-1]:,}. They need the same vocabulary. "
                "If one is only padded, cut it to the other's length, as with weight[:size]."
            )
        values = of_aligned(p.to(q.device), q, self.divergence, "logits", 0.0, xp, -1, temperature=self.temperature)
        return values.sum()

    def rows_at_a_time(self, logits: Array) -> int:
        if fused_form(self.divergence):
            return max(1, len(logits))
        return max(1, (_CPU_GENERAL_CELLS if logits.is_cpu else _DEVICE_GENERAL_CELLS) // logits.shape[-1])


@torch.compiler.disable  # type: ignore[untyped-decorator]
def mean_loss(
    p_hidden: Array, p_head: Any, q_hidden: Array, q_head: Any, divergence: Divergence, mask: Any, temperature: float
) -> Array:
    # Only the caller knows whether the processes' gradients in a gathered tensor are to be summed.
    if any(hasattr(each, "full_tensor") for each in (p_hidden, p_head, q_hidden, q_head)):
        raise InputError("from_hidden_states takes no DTensor. Pass its full_tensor(), or a head as its module.")
    p_rows, q_rows = _used_rows(p_hidden, q_hidden, mask)
    loss = _Loss(divergence, temperature)
    p, q = _linear(p_rows, p_head, "p"), _linear(q_rows, q_head, "q")
    if p is None or q is None:
        total = _by_checkpoints(loss, _logits_of(p_rows, p_head, p), _logits_of(q_rows, q_head, q), _chunks(q_rows))
    elif torch.is_grad_enabled():
        total = _WithGradients.apply(loss, *p, *q)
    else:
        total, _ = _total_and_gradients(loss, p, q, (False,) * 6)
    return total / max(1, len(q_rows))


def _used_rows(p_hidden: Array, q_hidden: Array, mask: Any) -> list[Array]:
    positions = tuple(q_hidden.shape[:-1])
    if tuple(p_hidden.shape[:-1]) != positions or min(p_hidden.ndim, q_hidden.ndim) == 0:
        raise InputError(
            f"p_hidden has shape {tuple(p_hidden.shape)} and q_hidden has shape {tuple(q_hidden.shape)}. "
            "They need the same positions, with the width last."
        )
    if mask is None:
        return [each.reshape(-1, each.shape[-1]) for each in (p_hidden, q_hidden)]
    used = used_positions(torch.as_tensor(mask), positions, xp)
    return [each[used.to(each.device)] for each in (p_hidden, q_hidden)]


def _chunks(rows: Array) -> list[slice]:
    """At least one, so that even a loss over no positions has gradients."""
    step = _CPU_POSITIONS if rows.is_cpu else _DEVICE_POSITIONS
    return [slice(start, start + step) for start in range(0, max(1, len(rows)), step)]


def _linear(hidden: Array, head: Any, name: str) -> _Linear | None:
    """In the precision that the product is made in. None if the head must be called."""
    if isinstance(head, torch.Tensor):
        weight, bias = head, None
    elif type(head) is torch.nn.Embedding or _is_plain_linear(head):
        weight, bias = head.weight, getattr(head, "bias", None)
    elif callable(head):
        return None
    else:
        raise InputError(f"{name}_head must be a PyTorch weight, a module or a function; got a {type(head).__name__}.")
    if weight.ndim != 2 or weight.shape[1] != hidden.shape[1]:
        raise InputError(
            f"{name}_head has shape {tuple(weight.shape)}, but must be vocabulary × width, as in nn.Linear, "
            f"and {name}_hidden has a width of {hidden.shape[1]:,}."
        )
    dtype = torch.promote_types(hidden.dtype, weight.dtype)
    device = weight.device.type
    if dtype != torch.float64 and torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
    return _Linear(hidden.to(weight.device, dtype), weight.to(dtype), None if bias is None else bias.to(dtype))


def _is_plain_linear(head: Any) -> bool:
    """Adapters, offloading and sharding work through subclasses, hooks or a replaced `forward`."""
    if type(head) is not torch.nn.Linear or "forward" in vars(head):
        return False
    return type(head.weight) is torch.nn.Parameter and not (head._forward_hooks or head._forward_pre_hooks)


def _logits_of(hidden: Array, head: Any, linear: _Linear | None) -> Callable[[slice], Array]:
    return lambda chunk: head(hidden[chunk]) if linear is None else _logits(linear, chunk)


def _logits(side: _Linear, chunk: slice) -> Array:
    return torch.nn.functional.linear(side.hidden[chunk], side.weight, side.bias)


def _by_checkpoints(
    loss: _Loss, p_logits: Callable[[slice], Array], q_logits: Callable[[slice], Array], chunks: list[slice]
) -> Array:
    def of_chunk(chunk: slice) -> Array:
        p, q = p_logits(chunk), q_logits(chunk)
        step = loss.rows_at_a_time(q)
        if step >= len(q):
            return loss.total(p, q)
        blocks = zip(p.split(step), q.split(step), strict=True)
        return sum(checkpoint(loss.total, *pair, use_reentrant=False) for pair in blocks)

    return sum(checkpoint(of_chunk, chunk, use_reentrant=False) for chunk in chunks)


class _WithGradients(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, loss: _Loss, *tensors: Array) -> Array:
        ctx.loss = loss
        ctx.save_for_backward(*tensors)
        total, ctx.gradients = _total_and_gradients(loss, *_sides(tensors), ctx.needs_input_grad[1:])
        return total

    @staticmethod
    def backward(ctx: Any, factor: Array) -> tuple[Array, ...]:
        if torch.is_grad_enabled():
            raise InputError(
                "With linear heads there is no second derivative. Pass one as a function: lambda h: head(h)."
            )
        # The gradients are scaled in place and handed over, so a second backward pass works them out again.
        gradients, ctx.gradients = ctx.gradients, None
        if gradients is None:
            _, gradients = _total_and_gradients(ctx.loss, *_sides(ctx.saved_tensors), ctx.needs_input_grad[1:])
        return None, *(None if each is None else each.mul_(factor.to(each.device)) for each in gradients)


def _sides(tensors: Any) -> tuple[_Linear, _Linear]:
    return _Linear(*tensors[:3]), _Linear(*tensors[3:])


def _total_and_gradients(loss: _Loss, p: _Linear, q: _Linear, wanted: tuple[bool, ...]) -> tuple[Array, list[Array]]:
    """The sum over positions, and its gradient in each of the six tensors, or None for one that is not wanted."""
    gradients = [_zeros_to_add_to(each) if wants else None for each, wants in zip((*p, *q), wanted, strict=True)]
    sides = list(zip((p, q), _sides(gradients), strict=True))
    learning = any(wanted[:3]), any(wanted[3:])

    def of_chunk(chunk: slice) -> Array:
        logits = [_logits(side, chunk) for side, _ in sides]
        total = _replace_by_gradients(loss, logits, learning)
        for (side, sums), of_logits, learns in zip(sides, logits, learning, strict=True):
            if learns:
                _add_chunk(sums, side, chunk, of_logits)
        return total

    return sum(map(of_chunk, _chunks(q.hidden))), gradients


def _zeros_to_add_to(tensor: Array) -> Array:
    """Half precision would round at each chunk."""
    return tensor.new_zeros(tensor.shape, dtype=torch.promote_types(tensor.dtype, torch.float32))


def _replace_by_gradients(loss: _Loss, logits: list[Array], learning: tuple[bool, bool]) -> Array:
    """The total of a chunk. The logits of a side that is learning are overwritten with its gradient in them."""
    step = loss.rows_at_a_time(logits[1])
    total = 0
    for blocks in zip(*(each.split(step) for each in logits), strict=True):
        leaves = [block.detach().requires_grad_(learns) for block, learns in zip(blocks, learning, strict=True)]
        # This graph ends here, so an outer checkpoint or offloading must not take its tensors.
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda kept: kept):
            part = loss.total(*leaves)
        if any(learning):
            part.backward()
        for block, leaf in zip(blocks, leaves, strict=True):
            if leaf.requires_grad:
                block.copy_(leaf.grad)
        total += part.detach()
    return total


def _add_chunk(sums: _Linear, side: _Linear, chunk: slice, of_logits: Array) -> None:
    """The chain rule through a linear head."""
    if sums.hidden is not None:
        sums.hidden[chunk] = of_logits @ side.weight
    if sums.weight is not None and sums.weight.dtype == of_logits.dtype:
        sums.weight.addmm_(of_logits.T, side.hidden[chunk])
    elif sums.weight is not None:
        sums.weight.add_(of_logits.T @ side.hidden[chunk])
    if sums.bias is not None:
        sums.bias.add_(of_logits.sum(dim=0, dtype=sums.bias.dtype))
