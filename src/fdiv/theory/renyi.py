"""Rényi divergences, which are no f-divergences but increasing functions of the alpha family."""

import math
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from fdiv._core.arrays import Array, as_arrays
from fdiv._core.notices import InputError
from fdiv.theory.divergence import Divergence


@dataclass(frozen=True, repr=False)
class Renyi(Divergence):
    """log(1 + a(a−1)·alpha(a)) / (a−1). It has a value, but no generator of its own."""

    order: float = 2.0

    def _transform(self, value: Array) -> Array:
        xp, (value,) = as_arrays(value=value)
        excess = self.order * (self.order - 1) * value
        vanished = excess <= 4 * xp.finfo(value.dtype).eps - 1
        logs = xp.log1p(xp.where(vanished, xp.zeros_like(excess), excess)) / (self.order - 1)
        return xp.where(vanished, xp.full_like(logs, math.inf), xp.abs(logs))[()]

    def _transform_with_error(self, raw: float, error: float) -> tuple[float, float]:
        """By the delta method."""
        excess = self.order * (self.order - 1) * raw
        if not 0 < 1 + excess < math.inf:
            return float(self._transform(min(max(raw, 0.0), self._ceiling))), math.inf
        return float(np.log1p(excess)) / (self.order - 1), self.order * error / (1 + excess)

    def _require_generator(self) -> NoReturn:
        raise InputError(
            f"{self.name} is a function of an f-divergence's value, with no generator or terms of its own. "
            f"Use fdiv.divergences.alpha({self.order:g}) here."
        )
