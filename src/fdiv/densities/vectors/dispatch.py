"""Divergences between vectors of probabilities, logits or masses, in any array library."""

import math
from typing import Any

import numpy as np

from fdiv._core.arrays import Array, Namespace, gathered, surely, widened
from fdiv._core.checks import check_choice
from fdiv._core.notices import InputError, Notice, emit
from fdiv._runtime.threads import run, thread_count
from fdiv.densities.vectors.general import ratio_of, total
from fdiv.densities.vectors.logit_formula import KERNEL_CELLS, KERNEL_WIDTH, KL, fused_form, row_blocks
from fdiv.densities.vectors.logit_numpy import fill_with_kl
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi

# NumPy works through this many numbers at a time: few enough to stay in cache, and enough that threads
# seldom wait for the interpreter between passes.
_BLOCK = 2**18
# Up to so many, the plain path is quick enough.
_FEW = 2**15


def aligned(p: Any, q: Any, given: str, axis: int) -> tuple[Namespace, Array, Array, float]:
    """Both as arrays of one shape with the outcomes last, and how far from 1 their sums may be."""
    check_choice("given", given, ("probabilities", "logits", "masses"))
    if all(type(each).__module__.startswith("pandas") for each in (p, q)) and p.ndim == q.ndim:
        # An outcome that only one of them lists is impossible under the other.
        p, q = p.align(q, axis=axis % p.ndim, fill_value=-math.inf if given == "logits" else 0)
    half = any("float16" in str(getattr(each, "dtype", "")) for each in (p, q))
    xp, (p, q) = gathered(p=p, q=q)
    given_shapes = tuple(p.shape), tuple(q.shape)

    def mismatch() -> str:
        return f"p has shape {given_shapes[0]} and q has shape {given_shapes[1]}"

    dimensions = max(p.ndim, q.ndim)
    if min(p.ndim, q.ndim) == 0 or not -dimensions <= axis < dimensions:
        raise InputError(f"{mismatch()}, but each needs the outcomes along axis {axis}.")
    if (p.ndim == 1) != (q.ndim == 1):
        # A lone vector lies along the outcomes, wherever they are.
        p, q = (each if each.ndim == 1 else xp.moveaxis(each, axis, -1) for each in (p, q))
    else:
        p, q = (xp.moveaxis(xp.reshape(a, (1,) * (dimensions - a.ndim) + tuple(a.shape)), axis, -1) for a in (p, q))
    if p.shape[-1] != q.shape[-1] or p.shape[-1] == 0:
        raise InputError(f"{mismatch()}, but they need the same outcomes, and at least one, along axis {axis}.")
    shapes = [(1,) * (dimensions - each.ndim) + tuple(each.shape) for each in (p, q)]
    if any(a != b and a != 1 and b != 1 for a, b in zip(*shapes, strict=True)):
        raise InputError(f"{mismatch()}, and their batches do not broadcast.")
    shape = tuple(b if a == 1 else a for a, b in zip(*shapes, strict=True))
    return xp, xp.broadcast_to(p, shape), xp.broadcast_to(q, shape), 2e-2 if half else 1e-4


def between_vectors(
    p: Any, q: Any, divergence: Divergence, given: str, axis: int, n_jobs: int | None, whole: bool = False
) -> Array:
    """`whole` if the outcomes are known to be all that there are."""
    xp, p, q, slack = aligned(p, q, given, axis)
    if given == "masses" and isinstance(divergence, Renyi):
        raise InputError(f"{divergence.name} is defined for probabilities only. Normalise the masses first.")
    if given == "logits" and not whole:
        emit(truncation_warnings(p, q, xp), depth=2)
    return of_aligned(p, q, divergence, given, slack, xp, n_jobs)


def of_aligned(
    p: Array, q: Array, divergence: Divergence, given: str, slack: float, xp: Namespace, n_jobs: int | None
) -> Array:
    def plain(some_p: Array, some_q: Array) -> Array:
        wide_p, wide_q = widened(xp, [some_p, some_q])
        return total(ratio_of(wide_p, wide_q, given, slack, xp), divergence, xp)

    if math.prod(p.shape) <= _FEW:
        return plain(p, q)[()]
    form = fused_form(divergence) if given == "logits" else None
    kind, swaps, factor = form or (None, False, 1.0)
    first, second = (q, p) if swaps else (p, q)
    if xp is not np:
        if kind is not None and "torch" in xp.__name__:
            from fdiv.densities.vectors import logit_operator as logit_loss

            if logit_loss.serves(p, q):
                values = logit_loss.values(first, second, kind, n_jobs)
                if surely(xp.any(faulty := xp.isnan(values))):
                    plain(p[faulty], q[faulty])  # names the fault
                return factor * values
        return plain(p, q)[()]

    dtype = np.float32 if all(each.dtype.itemsize <= 4 for each in (p, q)) else np.float64
    # However many cores there are, the threads' scratch stays small beside the input.
    threads = min(thread_count(n_jobs), max(2, p.size // (20 * _BLOCK)))
    if kind is not None and dtype is np.float32 and p.size >= KERNEL_CELLS and p.shape[-1] >= KERNEL_WIDTH:
        from fdiv.densities.vectors import logit_kernel

        values = logit_kernel.values(first, second, kind, thread_count(n_jobs))
        values *= factor
    else:
        values = np.full(p.shape[:-1], np.nan, dtype)
        if kind == KL:
            fill_with_kl(values, first, second, row_blocks(p.shape, _BLOCK), threads)
            values *= factor

    def finish(at: Any) -> None:
        if (left := np.isnan(values[at])).any():
            values[at][left] = plain(p[at][left], q[at][left])

    if np.isnan(values).any():
        run(finish, row_blocks(p.shape, _BLOCK), threads, "Summing")
    return values[()]


def truncation_warnings(p: Array, q: Array, xp: Namespace) -> list[Notice]:
    """The top k of a vocabulary show as logs whose mass is short of 1, or as jagged rows in falling order."""
    if not 5 <= p.shape[-1] <= 1024 or 0 in p.shape:
        return []
    heads = [xp.reshape(each[(0,) * (p.ndim - 2)], (-1, p.shape[-1]))[:16, :] for each in (p, q)]
    if not surely(xp.all(xp.abs(xp.stack(heads)) < 1e4)):  # masked
        return []
    steps = [each[:, 1:] - each[:, :-1] for each in heads]
    bends = [each[:, 1:] - each[:, :-1] for each in steps]
    ranked = [surely(xp.all(s <= 0) & xp.any(b > 1e-2) & xp.any(b < -1e-2)) for s, b in zip(steps, bends, strict=True)]
    masses = [xp.sum(xp.exp(xp.where(each > 1, xp.ones_like(each), each)), axis=-1) for each in heads]
    short = all(surely(xp.all(each < 1.02) & xp.any(each < 0.98) & xp.any(each > 0.3)) for each in masses)
    whole = all(surely(xp.all(xp.abs(each - 1) < 0.02)) for each in masses)
    many = len(heads[0]) >= 8 and not surely(xp.all(heads[0] == heads[0][:1, :]))
    if not ((short and (any(ranked) or many)) or (not whole and all(ranked) and (many or p.shape[-1] >= 10))):
        return []
    sentence = (
        f"These seem to be only the top {p.shape[-1]} of a larger vocabulary. They were taken as whole distributions "
        "over the same tokens, so the value is wrong. Pass all the logits, or use fdiv.from_top_log_probs."
    )
    return [Notice("top-k", sentence)]
