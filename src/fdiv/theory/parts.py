"""The parts that a divergence is a sum of, and its one primitive: the extended integrand."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Array, Floats, Namespace
from fdiv.theory.branches import Alpha, Branch, Jeffreys
from fdiv.theory.weights import Weight, mirrored

# Above this, eˣ is about to overflow float32.
_LARGE_EXPONENT = 80


@dataclass(frozen=True)
class Part:
    """A positive multiple of one extended generator, with its weights."""

    below: Branch  # f, for p ≤ q
    above: Branch  # the dual of f, for p > q
    gamma: Weight  # see `Divergence.weight`
    w: Weight | None  # see `Divergence.neighbor_weight`
    factor: float = 1.0

    def dual(self) -> "Part":
        w = None if self.w is None else mirrored(self.w)
        return Part(self.above, self.below, mirrored(self.gamma), w, self.factor)

    def times(self, factor: float) -> "Part":
        return replace(self, factor=self.factor * factor)

    def alpha_orders(self) -> tuple[float, ...]:
        """The orders of the alpha divergences that add up to this generator, if any do. Those have closed forms."""
        if isinstance(self.below, Alpha):
            return (self.below.a,)
        return (0.0, 1.0) if isinstance(self.below, Jeffreys) else ()


@dataclass(frozen=True)
class Ratio:
    """Two densities as the larger one and their ratio. Every array is finite, so gradients are too."""

    log_larger: Array
    log_ratio: Array  # log p − log q; 0 where either is 0
    only_p: Array  # where q is 0 and p is not
    only_q: Array
    neither: Array

    @classmethod
    def from_logs(cls, log_p: Array, log_q: Array, xp: Namespace) -> "Ratio":
        no_p, no_q = log_p == -math.inf, log_q == -math.inf
        # A zero takes the other's value before any arithmetic: masking afterwards leaves NaN gradients.
        log_p = xp.where(no_p, xp.where(no_q, xp.zeros_like(log_q), log_q), log_p)
        log_q = xp.where(no_q, log_p, log_q)
        larger = xp.where(log_p > log_q, log_p, log_q)
        return cls(larger, log_p - log_q, only_p=no_q & ~no_p, only_q=no_p & ~no_q, neither=no_p & no_q)

    @property
    def has_zero(self) -> Array:
        return self.only_p | self.only_q | self.neither


def integrand(parts: tuple[Part, ...], ratio: Ratio, xp: Namespace) -> Array:
    """q·f(p/q) for the sum of the parts, with its limits where p or q is 0."""
    zero = xp.zeros_like(ratio.log_ratio)
    p_larger = ratio.log_ratio > 0
    s = xp.where(p_larger, -ratio.log_ratio, ratio.log_ratio)
    total = zero
    with np.errstate(over="ignore", invalid="ignore") if xp is np else nullcontext():
        for part in parts:
            if part.below == part.above:
                values = part.below(s, xp)
            else:
                above = part.above(xp.where(p_larger, s, zero), xp)
                below = part.below(xp.where(p_larger, zero, s), xp)
                values = xp.where(p_larger, above, below)
            exponent = ratio.log_larger
            if part.above.growth or part.below.growth:
                exponent = exponent + xp.where(p_larger, part.above.growth * s, part.below.growth * s)
            # A factor that overflows must not turn a term of 0 into NaN.
            exponent = xp.where((exponent > _LARGE_EXPONENT) & (values == 0), zero, exponent)
            total = total + part.factor * xp.exp(exponent) * values
        for alone, limit in zip((ratio.only_q, ratio.only_p), limits(parts), strict=True):
            mass = xp.exp(xp.where(alone, ratio.log_larger, zero))
            cost = limit * mass if math.isfinite(limit) else zero + math.inf
            total = xp.where(alone, cost, total)
    return xp.where(ratio.neither, zero, total)


def integrand_of_logs(parts: tuple[Part, ...], log_p: Floats, log_q: Floats) -> Floats:
    return integrand(parts, Ratio.from_logs(log_p, log_q, np), np)


def limits(parts: tuple[Part, ...]) -> tuple[float, float]:
    """The cost of unit mass where only Q has any, and where only P has any."""
    return (
        sum(part.factor * part.below.at_zero for part in parts),
        sum(part.factor * part.above.at_zero for part in parts),
    )
