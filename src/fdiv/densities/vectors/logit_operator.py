"""The formula of `logit_formula` as one PyTorch operator, which keeps only its inputs for the backward pass.

It hands a block of rows at a time to one of the two back ends.
"""

from collections.abc import Iterator
from typing import Any

import torch

from fdiv._core.arrays import Array, as_arrays
from fdiv._runtime.threads import thread_count
from fdiv.densities.vectors import general, logit_arrays
from fdiv.densities.vectors.logit_formula import Formula, row_blocks, suits_kernel

# Logits in a block. On the CPU it should stay in cache through many operations; other devices want few calls.
_CPU_BLOCK = 2**17
_DEVICE_BLOCK = 2**22
# The kernel needs blocks only to widen half precision.
_KERNEL_BLOCK = 2**20


def serves(p: Array, q: Array) -> bool:
    """The operator has no rules for `torch.func`, forward mode, tracing or subclasses. The general path needs none."""
    if torch._C._are_functorch_transforms_active() or torch.jit.is_tracing():
        return False
    return all(
        type(each) in (torch.Tensor, torch.nn.Parameter)
        and each.is_floating_point()
        and torch.autograd.forward_ad.unpack_dual(each).tangent is None
        for each in (p, q)
    )


def values(p: Array, q: Array, formula: Formula, n_jobs: int | None) -> Array:
    return torch.ops.fdiv.logit_values(p, q, *formula, 1 if n_jobs is None else n_jobs)


def _empty_values(p: Array, q: Array, *_: Any) -> Array:
    dtype = torch.float64 if torch.float64 in (p.dtype, q.dtype) else torch.float32
    return p.new_empty(p.shape[:-1], dtype=dtype)


def _empty_gradients(p: Array, q: Array, _factors: Array, of_p: bool, of_q: bool, *_: Any) -> tuple[Array, Array]:
    return p.new_empty(p.shape if of_p else 0), q.new_empty(q.shape if of_q else 0)


def _values(p: Array, q: Array, kind: int, beta: float, temperature: float, n_jobs: int) -> Array:
    formula = Formula(kind, beta, temperature)
    found = _empty_values(p, q)
    for at, a, b in _blocks(p, q, found.dtype):
        if _uses_kernel(p, found.dtype):
            from fdiv.densities.vectors import logit_kernel

            found[at] = torch.from_numpy(logit_kernel.values(a.numpy(), b.numpy(), formula, _threads(n_jobs)))
        else:
            found[at] = logit_arrays.values(a, b, formula, torch, _scratch(a))
    return found


def _gradients(
    p: Array, q: Array, factors: Array, of_p: bool, of_q: bool, kind: int, beta: float, temperature: float, n_jobs: int
) -> tuple[Array, Array]:
    """Each row's gradients times its factor, and 0 where that is 0, whatever the row holds. One not wanted is empty."""
    formula = Formula(kind, beta, temperature)
    factors = factors / temperature
    wanted = of_p, of_q
    found = _empty_gradients(p, q, factors, *wanted)
    for at, a, b in _blocks(p, q, factors.dtype):
        outs = [each[at] if is_wanted else None for each, is_wanted in zip(found, wanted, strict=True)]
        if _uses_kernel(p, factors.dtype):
            _fill_by_kernel(a, b, formula, factors[at], outs, _threads(n_jobs))
            continue
        gradients = logit_arrays.gradients(a, b, formula, torch, _scratch(a), wanted)
        column = factors[at][..., None]
        for out, gradient in zip(outs, gradients, strict=True):
            if out is not None:
                torch.mul(gradient.masked_fill_(column == 0, 0), column, out=out)
    return found


def _fill_by_kernel(a: Array, b: Array, formula: Formula, factors: Array, outs: list[Array], threads: int) -> None:
    from fdiv.densities.vectors import logit_kernel

    # The kernel writes float32, so half precision goes through a buffer.
    buffers = [out if out is None or out.dtype == a.dtype else a.new_empty(a.shape) for out in outs]
    of_p, of_q = (None if buffer is None else buffer.numpy() for buffer in buffers)
    logit_kernel.gradients(a.numpy(), b.numpy(), formula, factors.numpy(force=True), of_p, of_q, threads)
    for out, buffer in zip(outs, buffers, strict=True):
        if out is not buffer:
            out.copy_(buffer)


def _uses_kernel(p: Array, dtype: Any) -> bool:
    return p.is_cpu and dtype == torch.float32 and suits_kernel(p.shape)


def _blocks(p: Array, q: Array, dtype: Any) -> Iterator[tuple[Any, Array, Array]]:
    """Each block's index, and its rows of p and q in `dtype`."""
    if not _uses_kernel(p, dtype):
        cells = _CPU_BLOCK if p.is_cpu else _DEVICE_BLOCK
    elif p.dtype == q.dtype == dtype:
        cells = p.numel()
    else:
        cells = _KERNEL_BLOCK
    for at in row_blocks(p.shape, cells):
        yield at, p[at].detach().to(dtype), q[at].detach().to(dtype)


def _scratch(block: Array) -> list[Array]:
    return [block.new_empty(block.shape) for _ in range(3)]


def _threads(n_jobs: int) -> int:
    return min(thread_count(n_jobs), torch.get_num_threads())


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: Array) -> None:
    p, q, *formula, ctx.n_jobs = inputs
    ctx.formula = Formula(*formula)
    ctx.save_for_backward(p, q, output)


def _backward(ctx: Any, factors: Array) -> tuple[Array, ...]:
    p, q, found = ctx.saved_tensors
    wants_p, wants_q = ctx.needs_input_grad[:2]
    if torch.is_grad_enabled():
        # The gradient is itself to be differentiated, which only the general path allows.
        xp, (a, b) = as_arrays(p=p.view_as(p), q=q.view_as(q))
        faulty = found.isnan()[..., None]  # as masked rows may be
        sound_a, sound_b = (general.tempered(each.masked_fill(faulty, 0), ctx.formula.temperature) for each in (a, b))
        found = general.values(sound_a, sound_b, ctx.formula.divergence(), "logits", 0.0, xp)
        inputs = [each for each, is_wanted in ((a, wants_p), (b, wants_q)) if is_wanted]
        gradients = torch.autograd.grad(found, inputs, factors, create_graph=True)
    else:
        gradients = torch.ops.fdiv.logit_gradients(p, q, factors, wants_p, wants_q, *ctx.formula, ctx.n_jobs)
    return gradients[0] if wants_p else None, gradients[-1] if wants_q else None, None, None, None, None


_SETTINGS = "int kind, float beta, float temperature, int jobs"
_library = torch.library.Library("fdiv", "FRAGMENT")
_library.define(f"logit_values(Tensor p, Tensor q, {_SETTINGS}) -> Tensor")
_library.define(
    f"logit_gradients(Tensor p, Tensor q, Tensor factors, bool of_p, bool of_q, {_SETTINGS}) -> (Tensor, Tensor)"
)
_library.impl("logit_values", _values, "CompositeExplicitAutograd")
_library.impl("logit_gradients", _gradients, "CompositeExplicitAutograd")
torch.library.register_fake("fdiv::logit_values", _empty_values, lib=_library)
torch.library.register_fake("fdiv::logit_gradients", _empty_gradients, lib=_library)
torch.library.register_autograd("fdiv::logit_values", _backward, setup_context=_save_inputs, lib=_library)
