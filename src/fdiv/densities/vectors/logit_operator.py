"""Divergences of PyTorch logits as one operator, which keeps nothing for its backward pass but its inputs.

It works a block of rows at a time, by the compiled kernel on the CPU and by tensor operations elsewhere.
`logit_kernel` has the formulas.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch

from fdiv._core.arrays import Array, as_arrays
from fdiv._runtime.threads import thread_count
from fdiv.densities.vectors.general import ratio_of, total
from fdiv.densities.vectors.logit_formula import JEFFREYS, JS, KERNEL_CELLS, KERNEL_WIDTH, row_blocks
from fdiv.theory import catalogue

_NAMES = ("kl", "jeffreys", "js")
# The CPU wants a block that stays in cache, through the kernel or many tensor operations; other devices, few calls.
_SMALL_BLOCK, _KERNEL_BLOCK, _LARGE_BLOCK = 2**17, 2**20, 2**22

_library = torch.library.Library("fdiv", "FRAGMENT")
_library.define("logit_values(Tensor p, Tensor q, int kind, int jobs) -> Tensor")
_library.define(
    "logit_gradients(Tensor p, Tensor q, int kind, int jobs, Tensor factors, bool of_p, bool of_q) -> (Tensor, Tensor)"
)


def serves(p: Array, q: Array) -> bool:
    """The operator has no rules for `torch.func`, forward mode, tracing or subclasses. The plain path needs none."""
    if torch._C._are_functorch_transforms_active() or torch.jit.is_tracing():
        return False
    return all(
        type(each) in (torch.Tensor, torch.nn.Parameter)
        and each.is_floating_point()
        and torch.autograd.forward_ad.unpack_dual(each).tangent is None
        for each in (p, q)
    )


def values(p: Array, q: Array, kind: int, n_jobs: int | None) -> Array:
    """NaN where a row holds NaN or +inf, or only −inf."""
    return torch.ops.fdiv.logit_values(p, q, kind, 1 if n_jobs is None else n_jobs)


def _empty_values(p: Array, q: Array, *_: Any) -> Array:
    return p.new_empty(p.shape[:-1], dtype=torch.float64 if torch.float64 in (p.dtype, q.dtype) else torch.float32)


def _empty_gradients(p: Array, q: Array, _kind: int, _jobs: int, _factors: Array, *wanted: bool) -> tuple[Array, ...]:
    return tuple(each.new_empty(each.shape if is_wanted else 0) for each, is_wanted in zip((p, q), wanted, strict=True))


def _values(p: Array, q: Array, kind: int, n_jobs: int) -> Array:
    found = _empty_values(p, q)
    for at, a, b, kernel in _blocks(p, q, found.dtype):
        if kernel:
            found[at] = torch.from_numpy(kernel.values(a.numpy(), b.numpy(), kind, _threads(n_jobs)))
        else:
            found[at] = _terms(a, b, kind, slopes=False)[0]
    return found


def _gradients(p: Array, q: Array, kind: int, n_jobs: int, factors: Array, *wanted: bool) -> tuple[Array, ...]:
    found = _empty_gradients(p, q, kind, n_jobs, factors, *wanted)
    for at, a, b, kernel in _blocks(p, q, factors.dtype):
        outs = [each[at] if is_wanted else None for each, is_wanted in zip(found, wanted, strict=True)]
        if kernel:
            made = [out if out is None or out.dtype == a.dtype else a.new_empty(a.shape) for out in outs]
            arrays = (None if each is None else each.numpy() for each in made)
            kernel.gradients(a.numpy(), b.numpy(), kind, factors[at].numpy(force=True), *arrays, _threads(n_jobs))
        else:
            made = [each.mul_(factors[at][..., None]) for each in _terms(a, b, kind, slopes=True)]
        for out, result in zip(outs, made, strict=True):
            if out is not None and out is not result:
                out.copy_(result)
    return found


def _blocks(p: Array, q: Array, dtype: Any) -> Iterator[tuple[Any, Array, Array, Any]]:
    kernel: Any = None
    if p.is_cpu and dtype == torch.float32 and p.numel() >= KERNEL_CELLS and p.shape[-1] >= KERNEL_WIDTH:
        from fdiv.densities.vectors import logit_kernel as kernel
    cells = _KERNEL_BLOCK if kernel else _SMALL_BLOCK if p.is_cpu else _LARGE_BLOCK
    for at in row_blocks(p.shape, p.numel() if kernel and p.dtype == q.dtype == dtype else cells):
        yield at, p[at].detach().to(dtype), q[at].detach().to(dtype), kernel


def _threads(n_jobs: int) -> int:
    return min(thread_count(n_jobs), torch.get_num_threads())


def _terms(a: Array, b: Array, kind: int, slopes: bool) -> tuple[Array, ...]:
    """The rows' values, or else their gradients in a and in b."""
    top_a, top_b = a.amax(-1, True), b.amax(-1, True)
    p, q = (a - top_a).exp_(), (b - top_b).exp_()
    sum_p, sum_q = p.sum(-1, True), q.sum(-1, True)
    p, q = p.div_(sum_p), q.div_(sum_q)
    # Close logits subtract exactly, once any large offset is off the larger ones.
    offset = (top_b - top_a).round_()
    offset *= offset.abs() > 4
    off_b = offset * (top_b.abs() > top_a.abs())
    shift = (top_b - off_b) - (top_a + (offset - off_b)) + (sum_q / sum_p).log_()
    d = (b - off_b).sub_(a + (offset - off_b)).sub_(shift)
    infinite = None if kind == JS else d.isinf() if kind == JEFFREYS else d.isneginf()
    d.nan_to_num_(0.0)
    smaller_share = d.abs().neg_().expm1_()
    gap = torch.maximum(p, q).mul_(smaller_share).copysign_(d)  # q − p, without cancelling

    if kind == JS:
        larger = smaller_share.mul_(0.5).log1p_().neg_()
        g, h = (larger - d.clamp(min=0)).mul_(p).mul_(0.5), larger.add_(d.clamp(max=0)).mul_(q).mul_(0.5)
    elif slopes:
        g, h = (-(p * d + gap), q * d + gap) if kind == JEFFREYS else (-(p * d), gap)
        g, h = g.masked_fill_(infinite, 0.0), h.masked_fill_(infinite, 0.0)
    if slopes:
        return g.addcmul_(p, g.sum(-1, True), value=-1), h.addcmul_(q, h.sum(-1, True), value=-1)

    if kind == JEFFREYS:
        terms = gap.mul_(d)
    elif kind == JS:
        close = (gap * d).add_(d.mul(0.5).tanh_().square_().neg_().log1p_().mul_(p + q)).mul_(0.25)
        terms = torch.where(d.abs() < 1, close, g.add_(h))
    else:
        degree = 13 if d.dtype == torch.float64 else 7
        series = d / math.factorial(degree)
        for k in range(degree - 1, 1, -1):
            series.add_(1 / math.factorial(k)).mul_(d)
        terms = torch.where(d.abs() < 0.25, series.mul_(d).mul_(p), gap.addcmul_(p, d, value=-1))
    sums = (terms if infinite is None else terms.masked_fill_(infinite, math.inf)).sum(-1)
    return (sums + 0 * shift[..., 0],)  # NaN if the row is at fault


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Array) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.settings = inputs[2:]


def _backward(ctx: Any, factors: Array) -> tuple[Array, ...]:
    (p, q), wanted = ctx.saved_tensors, ctx.needs_input_grad[:2]
    if not torch.is_grad_enabled():
        found = torch.ops.fdiv.logit_gradients(p, q, *ctx.settings, factors, *wanted)
        return *(each if is_wanted else None for each, is_wanted in zip(found, wanted, strict=True)), None, None
    # The gradient is itself to be differentiated.
    xp, (a, b) = as_arrays(p=p.view_as(p), q=q.view_as(q))
    plain = total(ratio_of(a, b, "logits", 0.0, xp), catalogue.get(_NAMES[ctx.settings[0]]), xp)
    inputs = [each for each, is_wanted in zip((a, b), wanted, strict=True) if is_wanted]
    slopes = iter(torch.autograd.grad(plain, inputs, factors, create_graph=True))
    return *(next(slopes) if is_wanted else None for is_wanted in wanted), None, None


for _name, _real, _fake in (
    ("logit_values", _values, _empty_values),
    ("logit_gradients", _gradients, _empty_gradients),
):
    _library.impl(_name, _real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"fdiv::{_name}", _fake, lib=_library)
torch.library.register_autograd("fdiv::logit_values", _backward, setup_context=_remember, lib=_library)
