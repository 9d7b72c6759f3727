"""Notices padding that a batch of logits would count as text."""

import math

import numpy as np

from fdiv._core.arrays import Array, Booleans, Integers, to_numpy
from fdiv._core.notices import InputError, Notice
from fdiv.densities.masks import at_either_end, leading

# PyTorch's label for a position that takes no part in the loss.
IGNORED = -100
# Conventions. So many repeats of one token, all at the sequences' ends, are taken for padding; and surely, if this
# share of the sequences has some.
_PADDING_REPEATS = 8
_PADDED_SHARE = 0.2
# Two positions read the same token if their logits differ by less than this share of how much the next one's do.
_SAME_TOKEN = 0.01
_SEQUENCES_LOOKED_AT = 16
_REMEDY = "Pass the attention mask to the models, and here as `mask`, as the tokenizer gives it and without [:, 1:]."


def unmasked(tokens: Integers) -> list[Notice]:
    """For a batch with no mask: whether one token is repeated at the ends of the sequences, and nowhere else."""
    rows = tokens.reshape(math.prod(tokens.shape[:-1]), tokens.shape[-1])
    repeats = (rows[:, 1:] == rows[:, :-1]) & (rows[:, 1:] != IGNORED)
    at_ends = at_either_end(repeats)
    if not at_ends.any():
        return []
    candidates, counts = np.unique(rows[:, 1:][at_ends], return_counts=True)
    token = candidates[counts.argmax()]
    own = repeats & (rows[:, 1:] == token)
    if counts.max() < _PADDING_REPEATS or (own & ~at_ends).any():
        return []
    padded = own.any(axis=1)
    if padded.sum() > 1 and padded.mean() >= _PADDED_SHARE:
        raise InputError(
            f"{padded.sum()} of {len(rows)} sequences are padded with the token {token}, and there is no mask. "
            f"{_REMEDY} If that token is text, pass a mask of ones."
        )
    return [Notice("padding", f"A sequence seems to be padded with the token {token}, which was counted. {_REMEDY}")]


def check_starts(logits: Array, used: Booleans, tokens: Integers | None) -> None:
    """Refuse a left-padded attention mask that was cut to [:, 1:], which keeps the position that reads the last pad.

    That cannot be mended here: a sequence with one pad no longer shows it, and the models may have attended to all.
    """
    skipped = leading(~used) & used.any(axis=-1, keepdims=True)
    if skipped.any() and (_are_pads(tokens, skipped) or _first_reads_a_pad(logits, used, skipped)):
        raise InputError(
            "The sequences are padded on the left, and the first position in use is predicted from padding. " + _REMEDY
        )


def _are_pads(tokens: Integers | None, skipped: Booleans) -> bool:
    """A prompt that is skipped has many different tokens. Padding has one, over and over."""
    if tokens is None or skipped.sum(axis=-1).max() < 2 or skipped.sum() < 3:
        return False
    distinct = np.unique(tokens[skipped])
    return len(distinct) == 1 and distinct[0] != IGNORED


def _first_reads_a_pad(logits: Array, used: Booleans, skipped: Booleans) -> bool:
    """A model gives much the same logits at each of a run of pads, and others at a real token."""
    is_first = skipped[..., :-2] & used[..., 1:-1] & used[..., 2:]
    if not is_first.any():
        return False
    *sequence, position = np.argwhere(is_first)[:_SEQUENCES_LOOKED_AT].T
    before, first, second = (to_numpy(logits[(*sequence, position + step)]).astype(float) for step in range(3))
    with np.errstate(invalid="ignore"):
        from_before, to_second = (np.median(np.abs(first - other), axis=-1) for other in (before, second))
    return bool((from_before < _SAME_TOKEN * to_second).all())
