"""Reads and converts the parameters of PyTorch's distributions."""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import distributions as families

# Stands for an infinite logit in the families that multiply their logits by 0.
HUGE_LOGIT = 1e30


def keeping_zeros(model: Any) -> Any:
    """A copy in which a probability of 0 stays impossible. PyTorch raises it to its float type's epsilon."""
    return converted(model, lambda tensor: tensor)


def devices_of(model: Any) -> list[torch.device]:
    """Those that hold its parameters, other than the CPU."""
    devices = set()
    seen = set()
    waiting = [model]
    while waiting:
        item = waiting.pop()
        if isinstance(item, torch.Tensor):
            devices.add(item.device)
        elif id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, families.Distribution | families.Transform | torch.nn.Module):
                waiting += vars(item).values()
            elif isinstance(item, dict):
                waiting += item.values()
            elif isinstance(item, list | tuple):
                waiting += item
    return [device for device in devices if device.type != "cpu"]


def converted(model: Any, convert: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """A copy with each floating parameter converted, in which a probability of 0 stays impossible."""
    result = copy.copy(model)
    for key, value in vars(model).items():
        if isinstance(value, families.Distribution):
            vars(result)[key] = converted(value, convert)
        elif isinstance(value, torch.Tensor) and value.is_floating_point():
            vars(result)[key] = convert(value)

    if has_given_probabilities(model) and isinstance(model, families.Categorical):
        result.logits = safe_log(result.probs)
        result._param = result.probs
    elif has_given_probabilities(model) and isinstance(model, families.Bernoulli | families.Binomial):
        log_odds = safe_log(result.probs) - safe_log(1 - result.probs)
        result.logits = log_odds.clamp(-HUGE_LOGIT, HUGE_LOGIT)
        result._param = result.probs
    elif "_param" in vars(result) and "logits" in vars(result) and model._param is model.logits:
        result._param = result.logits
    return result


def has_given_probabilities(model: Any) -> bool:
    """Whether it was made from `probs`, not from `logits`."""
    return "probs" in vars(model) and getattr(model, "_param", None) is model.probs


def safe_log(probabilities: torch.Tensor) -> torch.Tensor:
    """The log, with a gradient of 0 at 0."""
    is_zero = probabilities == 0
    return torch.where(is_zero, -math.inf, torch.where(is_zero, 1, probabilities).log())
