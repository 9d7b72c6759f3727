"""From an estimate of a divergence's integral to what is reported. They differ for Rényi's, and out of range."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from fdiv._core.arrays import Array, Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Estimate
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import integrand_of_logs, limits
from fdiv.theory.renyi import Renyi

# Rows of q in hand at one time, where there is no matrix product to use.
_ROWS_A_BLOCK = 64


def integral_of(divergence: Divergence) -> Divergence:
    """The f-divergence that is integrated: itself, or the alpha divergence of a Rényi one."""
    return Divergence(divergence.name, divergence._parts)


def unbounded_sides(divergence: Divergence) -> list[bool]:
    """Whether mass of Q where P has none makes the integral infinite, and whether mass of P where Q has none does."""
    return [math.isinf(limit) for limit in limits(divergence._parts)]


def is_in_nats(divergence: Divergence) -> bool:
    return divergence._in_nats


def between_rows(divergence: Divergence, p: Floats, q: Floats) -> Floats:
    """The integral between each row of p and each of q, which are positive and sum to 1. It errs by about 1e-15."""
    log_p, log_q = np.log(p), np.log(q)

    def alpha(a: float) -> Floats:
        if a == 1:
            return np.vecdot(p, log_p)[:, None] - p @ log_q.T
        if a == 0:
            return np.vecdot(q, log_q) - log_p @ q.T
        return (p**a @ q.T ** (1 - a) - 1) / (a * (a - 1))

    total = np.zeros((len(p), len(q)))
    for part in divergence._parts:
        if orders := part.alpha_orders():
            for order in orders:
                total += part.factor * alpha(order)
            continue
        for row, start in product(range(len(p)), range(0, len(q), _ROWS_A_BLOCK)):
            block = slice(start, start + _ROWS_A_BLOCK)
            total[row, block] += integrand_of_logs((part,), log_p[row], log_q[block]).sum(axis=1)
    return total


def reported(divergence: Divergence, raw: Array) -> Array:
    """An estimate of the integral, cut to its range and transformed."""
    return divergence._transform(np.minimum(np.where(raw > 0, raw, 0.0), divergence._ceiling))


def estimate_of(
    divergence: Divergence,
    raw: float,
    error: float,
    degrees_of_freedom: float,
    method: str,
    notices: Iterable[Notice],
    details: dict[str, Any],
    detection_limit: float = 0.0,
    unseen: float = 0.0,
    lift: float = 0.0,
) -> Estimate:
    """`unseen` is added to the interval's upper end, for what the method may have missed, and `lift` to its lower."""
    notices = tuple(notices)
    if any(unbounded_sides(divergence)) and any(each.code == "little-overlap" for each in notices):
        unseen = math.inf
    raw = float(raw)
    error = float(error) if math.isfinite(raw) and math.isfinite(error) else math.inf
    renyi = divergence if isinstance(divergence, Renyi) else None
    interval = StudentInterval(
        raw, error, degrees_of_freedom, divergence._ceiling, renyi, detection_limit, unseen, lift
    )
    value = float(reported(divergence, raw))
    unclipped, standard_error = divergence._transform_with_error(raw, error)
    return Estimate(value, unclipped, standard_error, method, divergence.name, notices, interval, details)


@dataclass(frozen=True)
class StudentInterval:
    """A t interval for an f-divergence, cut to its range. It keeps no function of the user's, so it always pickles."""

    centre: float
    standard_error: float
    degrees_of_freedom: float
    ceiling: float
    renyi: Renyi | None  # if the ends are to be reported as its values
    detection_limit: float = 0.0  # so much could go unnoticed, so the upper end is never lower
    unseen: float = 0.0
    lift: float = 0.0

    def __call__(self, level: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        margin = float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)) * self.standard_error
        low = self.centre - margin + min(self.lift, margin / 2) if math.isfinite(margin) else 0.0
        high = max(max(self.centre, 0.0) + margin + self.unseen, self.detection_limit)
        return self._reported(low), self._reported(high)

    def _reported(self, end: float) -> float:
        end = min(max(end, 0.0), self.ceiling)
        return float(end if self.renyi is None else self.renyi._transform(end))
