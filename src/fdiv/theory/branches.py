"""Extended generators, evaluated without cancellation or needless overflow.

The integrand q·f(p/q) equals p·f*(q/p), where f* is the dual. Taking the larger of p and q as the
factor leaves a ratio t = eˢ of at most 1, so a divergence is two branches on s ≤ 0: that of f, and that of f*.
"""

import math
from dataclasses import dataclass
from typing import Protocol

from fdiv._core.arrays import Array, Namespace

# Within this of s = 0, in units of 1/max(1, |a|), alpha's direct forms cancel and its Taylor series takes over.
_SERIES_RADIUS = 0.25
# The highest power of s that the series needs there.
_FLOAT64_DEGREE, _FLOAT32_DEGREE = 13, 8


class Branch(Protocol):
    @property
    def at_zero(self) -> float:
        """The limit of f(t) as t falls to 0."""

    @property
    def growth(self) -> float:
        """The negative power of t by which f is unbounded, or 0. It is kept apart, for a small factor to absorb."""

    def __call__(self, s: Array, xp: Namespace) -> Array:
        """f(eˢ) / exp(growth · s), for finite s ≤ 0."""


def horner(coefficients: list[Array], x: Array) -> Array:
    """The polynomial with these coefficients, lowest power first."""
    result = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


@dataclass(frozen=True)
class Alpha:
    """f(t) = (tᵃ − 1 − a(t−1)) / (a(a−1)), with its limits at a = 0 and a = 1."""

    a: float

    @property
    def at_zero(self) -> float:
        return 1 / self.a if self.a > 0 else math.inf

    @property
    def growth(self) -> float:
        return min(self.a, 0.0)

    def __call__(self, s: Array, xp: Namespace) -> Array:
        a = self.a
        near = s * max(1.0, abs(a)) > -_SERIES_RADIUS
        small = xp.where(near, s, xp.zeros_like(s))
        degree = _FLOAT64_DEGREE if s.dtype == xp.float64 else _FLOAT32_DEGREE
        # The coefficient of sᵏ is (1 + a + … + aᵏ⁻²)/k!.
        coefficients = [sum(a**j for j in range(k - 1)) / math.factorial(k) for k in range(2, degree + 1)]
        series = small**2 * horner(coefficients, small)
        # Each direct form divides by whichever of a and a − 1 is not small.
        if a < 0:
            series = series * xp.exp(-a * small)
            direct = (_expm1_over(-a, s, xp) - xp.exp(-a * s) * xp.expm1(s)) / (a - 1)
        elif a < 0.5:
            direct = (_expm1_over(a, s, xp) - xp.expm1(s)) / (a - 1)
        else:
            direct = (xp.exp(min(a, 1.0) * s) * _expm1_over(abs(a - 1), s, xp) - xp.expm1(s)) / a
        return xp.where(near, series, direct)


def _expm1_over(rate: float, s: Array, xp: Namespace) -> Array:
    """(exp(rate · s) − 1)/rate, with its limit at a rate of 0."""
    return xp.expm1(rate * s) / rate if rate else s


@dataclass(frozen=True)
class Jeffreys:
    """f(t) = (t − 1) log t."""

    growth = 0.0
    at_zero = math.inf

    def __call__(self, s: Array, xp: Namespace) -> Array:
        return s * xp.expm1(s)


@dataclass(frozen=True)
class JensenShannon:
    """f(t) = (t log t − (1 + t) log((1 + t)/2))/2."""

    growth = 0.0
    at_zero = math.log(2) / 2

    def __call__(self, s: Array, xp: Namespace) -> Array:
        near = s > -1
        small = xp.where(near, s, xp.zeros_like(s))
        ratio = xp.exp(s)
        contrast = xp.tanh(small / 2)
        # The textbook form cancels to second order near t = 1; this one loses a single bit.
        close = (1 + ratio) / 4 * (contrast * small + xp.log1p(-(contrast**2)))
        far = (ratio * s - (1 + ratio) * (xp.log1p(ratio) - math.log(2))) / 2
        return xp.where(near, close, far)


@dataclass(frozen=True)
class WeightedJensenShannon:
    """f(t) = β t log t − m log m, where m = βt + 1 − β. At β = ½ it is `JensenShannon`, which is quicker."""

    beta: float
    rest: float  # 1 − β, which a subtraction would round away when β is next to 1

    growth = 0.0

    @property
    def at_zero(self) -> float:
        return -self.rest * (math.log1p(-self.beta) if self.beta < 0.5 else math.log(self.rest))

    def __call__(self, s: Array, xp: Namespace) -> Array:
        fall = self.beta * xp.expm1(s)  # m − 1
        near = fall > -0.5
        close = xp.log1p(xp.where(near, fall, xp.zeros_like(s)))
        log_m = xp.where(near, close, xp.log(self.rest + self.beta * xp.exp(s)))
        # Each side's KL from the mixture, in extended form, so that neither cancels the other.
        return self.beta * xp.exp(log_m) * Alpha(1)(s - log_m, xp) + self.rest * Alpha(0)(log_m, xp)


@dataclass(frozen=True)
class Triangular:
    """f(t) = (t − 1)²/(t + 1)."""

    growth = 0.0
    at_zero = 1.0

    def __call__(self, s: Array, xp: Namespace) -> Array:
        return xp.expm1(s) ** 2 / (1 + xp.exp(s))


@dataclass(frozen=True)
class TotalVariation:
    """f(t) = |t − 1|/2."""

    growth = 0.0
    at_zero = 0.5

    def __call__(self, s: Array, xp: Namespace) -> Array:
        # The `where` gives the kink its middle subgradient, 0.
        return xp.where(s < 0, -xp.expm1(s), xp.zeros_like(s)) / 2
