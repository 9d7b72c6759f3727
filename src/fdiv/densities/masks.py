"""Masks: which positions or draws count."""

import numpy as np

from fdiv._core.arrays import Array, Booleans, Namespace, surely
from fdiv._core.notices import InputError


def check_mask(mask: Array, xp: Namespace) -> None:
    if mask.dtype != xp.bool and surely(xp.any((mask != 0) & (mask != 1))):
        raise InputError("mask must hold 1 or True for the draws to use, and 0 or False for the rest.")


def is_one_longer(array: Array, positions: tuple[int, ...]) -> bool:
    """As a tokenizer's output is beside logits[:, :-1], which has a position for each token but the first."""
    return len(positions) > 0 and tuple(array.shape) == (*positions[:-1], positions[-1] + 1)


def between_real_tokens(attention_mask: Array) -> Array:
    """A position reads one token and predicts the next, and counts if neither is padding."""
    return (attention_mask[..., :-1] != 0) & (attention_mask[..., 1:] != 0)


def leading(flags: Booleans) -> Booleans:
    """The run of true flags that each row begins with."""
    return np.logical_and.accumulate(flags, axis=-1)


def at_either_end(flags: Booleans) -> Booleans:
    """The runs of true flags that each row begins and ends with, where padding lies."""
    return leading(flags) | leading(flags[..., ::-1])[..., ::-1]


def used_positions(mask: Array, positions: tuple[int, ...], xp: Namespace) -> Array:
    """From a mask with an entry for each position, or an attention mask that is one longer."""
    check_mask(mask, xp)
    if is_one_longer(mask, positions):
        return between_real_tokens(mask)
    if tuple(mask.shape) != positions:
        raise InputError(
            f"mask has shape {tuple(mask.shape)}, but the positions have shape {positions}. It needs an entry for "
            "each, or may be a tokenizer's attention mask, which is one longer than logits[:, :-1]."
        )
    return mask != 0
