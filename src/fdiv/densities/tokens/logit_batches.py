"""Reads and checks the batches of logits that `compare_logits` is given."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Array, Booleans, Floats, Integers, Namespace, is_tensor, to_numpy, whole
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv.densities.draws.checks import looks_like_probabilities
from fdiv.densities.masks import is_one_longer, used_positions
from fdiv.densities.tokens import padding
from fdiv.densities.vectors.inputs import GLANCE_ROWS, HALF_PRECISION_TOLERANCE, aligned, truncation_warnings

_BATCH_KEYS = ("p", "q", "mask", "tokens")
# The sign test for unshifted tokens takes between so many positions, and asks for so many standard deviations.
_LEAST_POSITIONS, _MOST_POSITIONS = 10, 4096
_DEVIATIONS = 3
# So many logits are looked at for signs of the wrong kind of input.
_GLANCE_CELLS = 2**18
_SHIFTED = (
    "Each position predicts the token after the one that was given for it, so the tokens were moved by one, "
    "and the last position left out. To say so yourself, pass logits[:, :-1]."
)


class Batch(NamedTuple):
    """Logits on their own device. `used` and `tokens` are NumPy arrays, with an entry for each position."""

    xp: Namespace
    p: Array
    q: Array
    used: Booleans
    tokens: Integers | None
    notices: list[Notice]


def batches_of(p: Any, q: Any, mask: Any, tokens: Any) -> Iterator[tuple[Any, ...]]:
    """The arguments of `Reader.read`, for each batch."""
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


@dataclass
class Reader:
    """Checks batches. The first that has a position in use settles how all are read."""

    has_begun: bool = False
    is_unshifted: bool = False  # the logits are whole, and each position's token is the one that it reads

    def read(self, p: Any, q: Any, mask: Any, tokens: Any) -> Batch:
        xp, p, q = _logits(p, q)
        mask, tokens = (None if each is None else np.asarray(to_numpy(each)) for each in (mask, tokens))
        notices = []
        if not self.has_begun:
            used, predicted = _by_position(p.shape, mask, tokens)
            self.has_begun = bool(used.any())
            if self.has_begun:
                notices += _wrong_kind(p, q, used, xp)
            if tokens is not None and tokens.shape == used.shape:
                self.is_unshifted = _seem_unshifted(p, used, predicted)
        if self.is_unshifted:
            p, q = p[..., :-1, :], q[..., :-1, :]
            notices.append(Notice("unshifted", _SHIFTED))

        used, predicted = _by_position(p.shape, mask, tokens)
        if mask is None and tokens is not None:
            notices += padding.unmasked(tokens)
        if mask is None or mask.shape == used.shape:
            padding.check_starts(p, used, None if tokens is None else tokens[..., -used.shape[-1] :])
        return Batch(xp, p, q, used, predicted, notices)


def _by_position(shape: tuple[int, ...], mask: Array, tokens: Array) -> tuple[Booleans, Array]:
    """For logits of this shape: whether each position is used, and any token that it predicts."""
    positions, vocabulary = tuple(shape[:-1]), shape[-1]
    used = np.ones(positions, bool) if mask is None else used_positions(mask, positions, np)
    if tokens is None:
        return used, None
    if is_one_longer(tokens, positions):
        tokens = tokens[..., 1:]
    if tokens.shape != positions:
        raise InputError(
            f"tokens has shape {tokens.shape}, but the logits have {positions} positions. "
            "Beside logits[:, :-1], pass the tokenizer's input_ids."
        )
    used &= tokens != padding.IGNORED
    if tokens.dtype.kind not in "iu" or ((tokens < 0) | (tokens >= vocabulary))[used].any():
        raise InputError(f"tokens must be whole numbers from 0 to {vocabulary - 1:,}, or -100 for padding.")
    return used, np.where(used, tokens, 0).astype(np.int64)


def _logits(p: Any, q: Any) -> tuple[Namespace, Array, Array]:
    p, q = (getattr(each, "logits", each) for each in (p, q))  # a Hugging Face model's output
    p, q = (whole(each.detach()) if is_tensor(each) else each for each in (p, q))
    if hasattr(p, "shape") and hasattr(q, "shape") and tuple(p.shape) != tuple(q.shape):
        raise InputError(
            f"p has shape {tuple(p.shape)} and q has shape {tuple(q.shape)}. They need the same positions and "
            "vocabulary. If one vocabulary is only padded, cut it to the other's length."
        )
    xp, p, q, _ = aligned(p, q, "logits", -1)
    return (xp, p[None], q[None]) if p.ndim == 1 else (xp, p, q)


def _wrong_kind(p: Array, q: Array, used: Booleans, xp: Namespace) -> list[Notice]:
    first = tuple(np.argwhere(used)[: max(GLANCE_ROWS, _GLANCE_CELLS // p.shape[-1])].T)
    head_p, head_q = p[first], q[first]
    for name, head in (("p", head_p), ("q", head_q)):
        if looks_like_probabilities(head, xp):
            sums = to_numpy(xp.sum(head, axis=-1))
            if np.allclose(sums, 1, atol=HALF_PRECISION_TOLERANCE):
                raise InputError(f"{name} holds probabilities, not logits: take its logarithm.")
    return truncation_warnings(head_p, head_q, xp)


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
