"""From an estimate of a divergence's integral to what is reported. They differ for Rényi's, and out of range."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from fdiv._core.arrays import Array, Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Estimate
from fdiv.theory import branches
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand, limits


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
    log_p, log_q, total = np.log(p), np.log(q), np.zeros((len(p), len(q)))

    def alpha(a: float) -> Floats:
        if a == 1:
            return np.vecdot(p, log_p)[:, None] - p @ log_q.T
        return np.vecdot(q, log_q) - log_p @ q.T if a == 0 else (p**a @ q.T ** (1 - a) - 1) / (a * (a - 1))

    for part in divergence._parts:
        if isinstance(part.below, branches.Alpha):
            total += part.factor * alpha(part.below.a)
        elif isinstance(part.below, branches.Jeffreys):
            total += part.factor * (alpha(0) + alpha(1))
        else:
            for row, left in product(range(len(p)), range(0, len(q), 64)):
                ratio = Ratio.from_logs(log_p[row], log_q[left : left + 64], np)
                total[row, left : left + 64] += integrand((part,), ratio, np).sum(axis=1)
    return total


def reported(divergence: Divergence, raw: Array) -> Array:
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
    raw, error = float(raw), float(error) if math.isfinite(raw) and math.isfinite(error) else math.inf
    interval = StudentInterval(
        raw, error, degrees_of_freedom, divergence._ceiling, divergence._transform, detection_limit, unseen, lift
    )
    value, unclipped = float(reported(divergence, raw)), divergence._transform_with_error(raw, error)
    return Estimate(value, *unclipped, method, divergence.name, tuple(notices), interval, details)


@dataclass(frozen=True)
class StudentInterval:
    """A t interval for an f-divergence, cut to its range, then passed through an increasing map."""

    centre: float
    standard_error: float
    degrees_of_freedom: float
    ceiling: float
    transform: Callable[[float], float]
    detection_limit: float = 0.0  # so much could go unnoticed, so the upper end is never lower
    unseen: float = 0.0
    lift: float = 0.0

    def __call__(self, level: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        reach = float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)) * self.standard_error
        low = self.centre - reach + min(self.lift, reach / 2) if math.isfinite(reach) else 0.0
        high = max(max(self.centre, 0.0) + reach + self.unseen, self.detection_limit)
        low, high = (float(self.transform(min(max(end, 0.0), self.ceiling))) for end in (low, high))
        return low, high
