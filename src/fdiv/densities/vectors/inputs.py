"""Brings two arrays of outcomes into one shape, and notices when they are only the top of a vocabulary."""

import math
from numbers import Real
from typing import Any

from fdiv._core.arrays import Array, Namespace, gathered, surely
from fdiv._core.checks import check_choice
from fdiv._core.notices import InputError, Notice

# How far from 1 rounding may take a sum of probabilities. bfloat16 errs by up to 0.4% in each one.
_SUM_TOLERANCE = 1e-4
HALF_PRECISION_TOLERANCE = 0.02
# The rows that are looked at for signs of the wrong kind of input.
GLANCE_ROWS = 16

# These limits are conventions, which trade missed top-k inputs against false notices on small vocabularies.
_LEAST_K, _MOST_K = 5, 1024
_MANY_ROWS = 8
_MANY_COLUMNS = 10
_VISIBLE_BEND = 0.01
_LEAST_TOP_MASS = 0.3
# A logit of this size is a mask, which a list of top tokens does not have.
_MASK_SIZE = 1e4
# If so many steps double and so many halve while none changes sign, chance explains it once in about 2³⁰.
_SURELY_SORTED = 15


def aligned(p: Any, q: Any, given: str, axis: int) -> tuple[Namespace, Array, Array, float]:
    """Both as arrays of one shape with the outcomes last, and how far from 1 their sums may be."""
    check_choice("given", given, ("probabilities", "logits", "masses"))
    if all(type(each).__module__.startswith("pandas") for each in (p, q)) and p.ndim == q.ndim:
        # An outcome that only one of them lists is impossible under the other.
        p, q = p.align(q, axis=axis % p.ndim, fill_value=-math.inf if given == "logits" else 0)
    is_half = any("float16" in str(getattr(each, "dtype", "")) for each in (p, q))
    xp, (p, q) = gathered(p=p, q=q)
    given_shapes = tuple(p.shape), tuple(q.shape)

    def mismatch() -> str:
        return f"p has shape {given_shapes[0]} and q has shape {given_shapes[1]}"

    dimensions = max(p.ndim, q.ndim)
    if min(p.ndim, q.ndim) == 0 or not -dimensions <= axis < dimensions:
        raise InputError(f"{mismatch()}, but each needs the outcomes along axis {axis}.")
    p = _outcomes_last(p, dimensions, axis, xp)
    q = _outcomes_last(q, dimensions, axis, xp)
    if p.shape[-1] != q.shape[-1] or p.shape[-1] == 0:
        raise InputError(f"{mismatch()}, but they need the same outcomes, and at least one, along axis {axis}.")
    if any(a != b and a != 1 and b != 1 for a, b in zip(p.shape, q.shape, strict=True)):
        raise InputError(f"{mismatch()}, and their batches do not broadcast.")
    shape = tuple(b if a == 1 else a for a, b in zip(p.shape, q.shape, strict=True))
    tolerance = HALF_PRECISION_TOLERANCE if is_half else _SUM_TOLERANCE
    return xp, xp.broadcast_to(p, shape), xp.broadcast_to(q, shape), tolerance


def _outcomes_last(array: Array, dimensions: int, axis: int, xp: Namespace) -> Array:
    padded = xp.reshape(array, (1,) * (dimensions - array.ndim) + tuple(array.shape))
    # A lone vector lies along the outcomes, wherever they are.
    return padded if array.ndim == 1 else xp.moveaxis(padded, axis, -1)


def check_temperature(temperature: float) -> None:
    if not isinstance(temperature, Real) or not 0 < temperature < math.inf:
        raise InputError(f"temperature must be a positive, finite number; got {temperature!r}.")


def truncation_warnings(p: Array, q: Array, xp: Namespace) -> list[Notice]:
    """Where it is certain that each side has its own top tokens, a refusal instead."""
    if not _seem_truncated(p, q, xp):
        return []
    if _are_sorted_apart(p, q, xp):
        raise InputError(
            f"Every row of p and of q is in falling order, so these are each model's own top {p.shape[-1]}, and a "
            "column is not the same token in both. Pass all the logits, or use fdiv.from_top_log_probs."
        )
    sentence = (
        f"These seem to be only the top {p.shape[-1]} of a larger vocabulary. They were taken as whole distributions "
        "over the same tokens, so the value is wrong. Pass all the logits, or use fdiv.from_top_log_probs."
    )
    return [Notice("top-k", sentence)]


def _seem_truncated(p: Array, q: Array, xp: Namespace) -> bool:
    """The top k of a vocabulary show as logs whose mass is short of 1, or as jagged rows in falling order."""
    width = p.shape[-1]
    if not _LEAST_K <= width <= _MOST_K or 0 in p.shape:
        return False
    first_matrix = (0,) * (p.ndim - 2)
    heads = [xp.reshape(each[first_matrix], (-1, width))[:GLANCE_ROWS, :] for each in (p, q)]
    if not surely(xp.all(xp.abs(xp.stack(heads)) < _MASK_SIZE)):
        return False

    ranked = [_is_ranked(head, xp) for head in heads]
    # Logits are capped at 1, which is already too much for a log-probability, so that none overflows.
    masses = [xp.sum(xp.exp(xp.where(head > 1, xp.ones_like(head), head)), axis=-1) for head in heads]
    many_rows = len(heads[0]) >= _MANY_ROWS and not surely(xp.all(heads[0] == heads[0][:1, :]))
    if all(_is_short(mass, xp) for mass in masses) and (any(ranked) or many_rows):
        return True
    normalised = all(surely(xp.all(xp.abs(mass - 1) < HALF_PRECISION_TOLERANCE)) for mass in masses)
    return not normalised and all(ranked) and (many_rows or width >= _MANY_COLUMNS)


def _are_sorted_apart(p: Array, q: Array, xp: Namespace) -> bool:
    """Whether two models differ too much to have ranked the same tokens alike in every row."""
    falls_p, falls_q = (each[..., :-1] - each[..., 1:] for each in (p, q))
    doubled = xp.sum(falls_q > 2 * falls_p)
    halved = xp.sum(falls_p > 2 * falls_q)
    return surely(xp.all((falls_p >= 0) & (falls_q >= 0)) & (doubled >= _SURELY_SORTED) & (halved >= _SURELY_SORTED))


def _is_ranked(rows: Array, xp: Namespace) -> bool:
    """Falling, and bending both ways. A law that merely falls, such as Zipf's, bends one way."""
    steps = rows[:, 1:] - rows[:, :-1]
    bends = steps[:, 1:] - steps[:, :-1]
    return surely(xp.all(steps <= 0) & xp.any(bends > _VISIBLE_BEND) & xp.any(bends < -_VISIBLE_BEND))


def _is_short(masses: Array, xp: Namespace) -> bool:
    could_be_probabilities = xp.all(masses < 1 + HALF_PRECISION_TOLERANCE) & xp.any(masses > _LEAST_TOP_MASS)
    return surely(could_be_probabilities & xp.any(masses < 1 - HALF_PRECISION_TOLERANCE))
