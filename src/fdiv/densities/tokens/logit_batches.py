"""Reads and checks the batches of logits that `compare_logits` is given."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Array, Booleans, Floats, Integers, Namespace, is_tensor, to_numpy
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv.densities.draws.checks import check_mask, looks_like_probabilities
from fdiv.densities.vectors.inputs import GLANCE_ROWS, HALF_PRECISION_TOLERANCE, aligned, truncation_warnings

# PyTorch's label for a position that takes no part in the loss.
_IGNORED = -100
_BATCH_KEYS = ("p", "q", "mask", "tokens")
# The sign test for unshifted tokens takes between so many positions, and asks for so many standard deviations.
_LEAST_POSITIONS, _MOST_POSITIONS = 10, 4096
_DEVIATIONS = 3


class Batch(NamedTuple):
    """Logits on their own device. `used` and `tokens` are NumPy arrays, with an entry for each position."""

    xp: Namespace
    p: Array
    q: Array
    used: Booleans
    tokens: Integers | None


def batches_of(p: Any, q: Any, mask: Any, tokens: Any) -> Iterator[tuple[Any, ...]]:
    """The arguments of `checked`, for each batch."""
    if q is not None:
        # Each of a list of sequences or batches may have its own length.
        is_list_of_arrays = isinstance(p, list | tuple) and len(p) > 0 and len(np.shape(p[0])) > 1
        if is_list_of_arrays or isinstance(p, Iterator):
            return _zipped(p, q, mask, tokens)
        return iter([(p, q, mask, tokens)])
    if isinstance(p, Mapping):
        p = [p]
    if mask is not None or tokens is not None or hasattr(p, "shape") or not isinstance(p, Iterable):
        raise InputError("Pass both p and q, or else one iterable of batches, each with its own mask and tokens.")
    return map(_unpacked, p)


def _unpacked(batch: Any) -> tuple[Any, ...]:
    if isinstance(batch, Mapping) and {"p", "q"} <= batch.keys() <= set(_BATCH_KEYS):
        return tuple(batch.get(key) for key in _BATCH_KEYS)
    if isinstance(batch, tuple | list) and 2 <= len(batch) <= 4:
        return (*batch, None, None)[:4]
    found = f"has the keys {listing(batch)}" if isinstance(batch, Mapping) else f"is a {type(batch).__name__}"
    raise InputError(
        f"Each batch must be (p, q), (p, q, mask), (p, q, mask, tokens) or a dict with those keys, but one "
        f"{found}. For a single batch, pass p and q as two arguments."
    )


def _zipped(*parts: Any) -> Iterator[tuple[Any, ...]]:
    given = [each for each in parts if each is not None]
    for batch in zip_longest(*given):
        if any(each is None for each in batch):
            raise InputError("p, q, and any mask and tokens, must have equally many sequences or batches.")
        items = iter(batch)
        yield tuple(None if each is None else next(items) for each in parts)


def checked(p: Any, q: Any, mask: Any, tokens: Any) -> Batch:
    xp, p, q = _logits(p, q)
    *positions, vocabulary = p.shape
    shape = tuple(positions)
    used = np.ones(shape, bool) if mask is None else _per_position("mask", mask, shape)
    check_mask(used, np)
    used = used != 0
    if tokens is not None:
        tokens = _per_position("tokens", tokens, shape)
        used &= tokens != _IGNORED
        if tokens.dtype.kind not in "iu" or ((tokens < 0) | (tokens >= vocabulary))[used].any():
            raise InputError(f"tokens must be whole numbers from 0 to {vocabulary - 1:,}, or -100 for padding.")
        tokens = np.where(used, tokens, 0).astype(np.int64)
    return Batch(xp, p, q, used, tokens)


def _logits(p: Any, q: Any) -> tuple[Namespace, Array, Array]:
    p, q = (getattr(each, "logits", each) for each in (p, q))  # a Hugging Face model's output
    p, q = (each.detach() if is_tensor(each) else each for each in (p, q))
    if hasattr(p, "shape") and hasattr(q, "shape") and tuple(p.shape) != tuple(q.shape):
        raise InputError(
            f"p has shape {tuple(p.shape)} and q has shape {tuple(q.shape)}. They need the same positions and "
            "vocabulary. If one vocabulary is only padded, cut it to the other's length."
        )
    xp, p, q, _ = aligned(p, q, "logits", -1)
    return (xp, p[None], q[None]) if p.ndim == 1 else (xp, p, q)


def _per_position(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(to_numpy(given))
    if array.shape != shape:
        raise InputError(
            f"{name} has shape {array.shape}, but the logits have {shape} positions. "
            f"Beside logits[:, :-1], pass {name}[:, 1:]."
        )
    return array


def input_notices(batch: Batch) -> list[Notice]:
    """Signs of the wrong kind of input."""
    xp = batch.xp
    first = tuple(np.argwhere(batch.used)[:GLANCE_ROWS].T)
    head_p, head_q = batch.p[first], batch.q[first]
    for name, head in (("p", head_p), ("q", head_q)):
        if looks_like_probabilities(head, xp):
            sums = to_numpy(xp.sum(head, axis=-1))
            if np.allclose(sums, 1, atol=HALF_PRECISION_TOLERANCE):
                raise InputError(f"{name} holds probabilities, not logits: take its logarithm.")
    notices = truncation_warnings(head_p, head_q, xp)
    if batch.tokens is not None and _seem_unshifted(batch.p, batch.used, batch.tokens):
        sentence = (
            "Each position predicts the token after the one that was given for it, so the perplexities are wrong. "
            "Pass tokens[:, 1:] beside logits[:, :-1]."
        )
        notices.append(Notice("unshifted", sentence))
    return notices


def _seem_unshifted(logits: Array, used: Booleans, tokens: Integers) -> bool:
    """A sign test of whether positions favour the next position's token over their own."""
    has_next = used[..., :-1] & used[..., 1:]
    if has_next.sum() < _LEAST_POSITIONS:
        return False
    *sequence, position = np.argwhere(has_next)[:_MOST_POSITIONS].T

    def logits_of(token: Integers) -> Floats:
        return to_numpy(logits[(*sequence, position, token)]).astype(float)

    own = logits_of(tokens[(*sequence, position)])
    following = logits_of(tokens[(*sequence, position + 1)])
    wins = (following > own).sum()
    losses = (following < own).sum()
    return wins - losses > _DEVIATIONS * math.sqrt(wins + losses)
