"""Chooses how a divergence between arrays is worked out: by the general path, or by the fused formula for logits."""

import math
from typing import Any

import numpy as np

from fdiv._core.arrays import Array, Floats, Namespace, gathered, surely, to_numpy, widened
from fdiv._core.notices import InputError, emit
from fdiv._runtime.threads import run, thread_count
from fdiv.densities.masks import used_positions
from fdiv.densities.vectors import general, logit_arrays
from fdiv.densities.vectors.inputs import aligned, truncation_warnings
from fdiv.densities.vectors.logit_formula import Formula, FusedForm, fused_form, row_blocks, suits_kernel
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi

# NumPy works through this many numbers at a time: few enough to stay in cache, and enough that threads
# seldom wait for the interpreter between passes.
_BLOCK = 2**18
# So many blocks share one scratch array.
_BLOCKS_A_JOB = 8
# Each thread past the second needs so many blocks of input, so that all their scratch stays small beside it.
_BLOCKS_A_THREAD = 20
# Up to so many numbers, the general path is quick enough.
_FEW = 2**15


def between_vectors(
    p: Any, q: Any, divergence: Divergence, given: str, axis: int, mask: Any, temperature: float, n_jobs: int | None
) -> Array:
    xp, p, q, tolerance = aligned(p, q, given, axis)
    if given == "masses" and isinstance(divergence, Renyi):
        raise InputError(f"{divergence.name} is defined for probabilities only. Normalise the masses first.")
    if given == "logits":
        emit(truncation_warnings(p, q, xp), depth=2)
    elif temperature != 1:
        raise InputError("A temperature divides logits. Pass those, with given='logits'.")
    used = None
    if mask is not None:
        _, (_, mask) = gathered(p=p, mask=mask if xp is not np else to_numpy(mask))
        used = used_positions(mask, tuple(p.shape[:-1]), xp)
    return of_aligned(p, q, divergence, given, tolerance, xp, n_jobs, used, temperature)


def of_aligned(
    p: Array,
    q: Array,
    divergence: Divergence,
    given: str,
    tolerance: float,
    xp: Namespace,
    n_jobs: int | None,
    used: Array | None = None,
    temperature: float = 1.0,
) -> Array:
    """For arrays that `aligned` has made. Rows that are not `used` may hold anything, and give 0."""

    def by_general_path(at: Any) -> Array:
        pair = widened(xp, [p[at], q[at]])
        if used is not None:
            # Two uniform rows, whichever kind is given. Masking afterwards would leave NaN gradients.
            pair = [xp.where(used[at][..., None], each, 1 / p.shape[-1]) for each in pair]
        some_p, some_q = (general.tempered(each, temperature) for each in pair)
        return general.values(some_p, some_q, divergence, given, tolerance, xp)

    if math.prod(p.shape) <= _FEW:
        return by_general_path(...)[()]

    form = fused_form(divergence, temperature) if given == "logits" else None
    values = _by_fused_formula(p, q, form, xp, n_jobs) if form else None
    if values is not None:
        if used is not None:
            values = xp.where(used, values, xp.zeros_like(values))
        faulty = xp.isnan(values)
        if surely(xp.any(faulty)):
            general.check(p[faulty], q[faulty], given, tolerance, xp)
        return values[()]
    if xp is not np:
        return by_general_path(...)[()]

    values = np.empty(p.shape[:-1], _precision(p, q))

    def fill(at: Any) -> None:
        values[at] = by_general_path(at)

    run(fill, row_blocks(p.shape, _BLOCK), _threads(p.size, n_jobs), "Summing")
    return values[()]


def _by_fused_formula(p: Array, q: Array, form: FusedForm, xp: Namespace, n_jobs: int | None) -> Array | None:
    """None if it does not serve these arrays."""
    if form.swapped:
        p, q = q, p
    if xp is np:
        return form.factor * _fused_in_numpy(p, q, form.formula, n_jobs)
    if "torch" in xp.__name__:
        from fdiv.densities.vectors import logit_operator

        if logit_operator.serves(p, q):
            return form.factor * logit_operator.values(p, q, form.formula, n_jobs)
    return None


def _fused_in_numpy(p: Floats, q: Floats, formula: Formula, n_jobs: int | None) -> Floats:
    dtype = _precision(p, q)
    if dtype is np.float32 and suits_kernel(p.shape):
        from fdiv.densities.vectors import logit_kernel

        return logit_kernel.values(p, q, formula, thread_count(n_jobs))

    values = np.empty(p.shape[:-1], dtype)
    blocks = row_blocks(p.shape, _BLOCK)

    def fill(first: int) -> None:
        memory = np.empty((3, p[blocks[0]].size), dtype)
        for at in blocks[first : first + _BLOCKS_A_JOB]:
            a, b = np.asarray(p[at], dtype), np.asarray(q[at], dtype)
            scratch = [flat[: a.size].reshape(a.shape) for flat in memory]
            with np.errstate(all="ignore"):
                values[at] = logit_arrays.values(a, b, formula, np, scratch)

    run(fill, range(0, len(blocks), _BLOCKS_A_JOB), _threads(p.size, n_jobs), "Summing")
    return values


def _precision(p: Floats, q: Floats) -> type[np.floating[Any]]:
    return np.float32 if max(p.itemsize, q.itemsize) <= 4 else np.float64


def _threads(cells: int, n_jobs: int | None) -> int:
    return min(thread_count(n_jobs), max(2, cells // (_BLOCKS_A_THREAD * _BLOCK)))
