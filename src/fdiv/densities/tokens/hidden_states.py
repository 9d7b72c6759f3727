"""A distillation loss from hidden states and output heads, which never holds the whole logits."""

from typing import Any

from fdiv._core.arrays import Array, is_tensor
from fdiv._core.notices import InputError
from fdiv.densities.vectors.inputs import check_temperature
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence


def from_hidden_states(
    p_hidden: Array,
    p_head: Any,
    q_hidden: Array,
    q_head: Any,
    divergence: str | Divergence = "kl",
    *,
    mask: Any = None,
    temperature: float = 1.0,
) -> Array:
    """The mean D(P‖Q) a position between two models' logits, which are made a chunk at a time.

    Args:
        p_hidden, q_hidden: PyTorch tensors of positions × width, with any batch axes first. The widths may differ.
        p_head, q_head: What turns them into logits: a weight of vocabulary × width, or an `nn.Linear`. Any other
            module or function, such as one that caps the logits, also serves, but runs again in the backward pass.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        mask: True or 1 for the positions to use, such as a tokenizer's attention mask. The others cost nothing.
            If it is one longer than the positions, a position is used where both its token and the next are real.
        temperature: Both sides' logits are divided by this. The loss is not multiplied by its square.

    Returns:
        A scalar in at least float32, with a gradient for whatever requires one. It is 0 if no position is used.

    Examples:
        >>> import torch, fdiv
        >>> teacher, student, head = torch.tensor([[1.0, 0.0]]), torch.tensor([[0.0, 1.0]]), torch.eye(2)
        >>> round(fdiv.from_hidden_states(teacher, head, student, head).item(), 4)
        0.4621
    """
    divergence = catalogue.get(divergence)
    check_temperature(temperature)
    if not (is_tensor(p_hidden) and is_tensor(q_hidden)):
        raise InputError("p_hidden and q_hidden must be PyTorch tensors. For other arrays, give fdiv.exact the logits.")

    from fdiv.densities.tokens.chunked_loss import mean_loss

    return mean_loss(p_hidden, p_head, q_hidden, q_head, divergence, mask, float(temperature))
