"""What the library returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fdiv._arrays import Floats, Integers

if TYPE_CHECKING:
    from fdiv.theory.divergence import Divergence


@dataclass(frozen=True, repr=False)
class Estimate:
    """An estimated divergence, its noise, and any reason to doubt it.

    Attributes:
        value: The estimate, in nats where it is logarithmic. Never negative, never NaN.
        raw: The estimate before it was clipped at 0. Average this, not `value`, over repeated runs.
        standard_error: The sampling noise. It leaves out the method's bias.
        method: The method that was used.
        divergence: The name of what was estimated.
        warnings: Sentences that say what is doubtful and what to do.
        details: What the method did, such as the number of `draws`.
    """

    value: float
    raw: float
    standard_error: float
    method: str
    divergence: str
    warnings: tuple[str, ...]
    _interval: Callable[[float], tuple[float, float]] = field(compare=False)
    details: dict[str, Any] = field(default_factory=dict, compare=False)

    def confidence_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The lower and upper end of an interval for the sampling noise."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
        return self._interval(level)

    def to_dict(self) -> dict[str, Any]:
        """The attributes and the 95% `interval`, as plain Python values."""
        return {
            "divergence": self.divergence,
            "method": self.method,
            "value": self.value,
            "raw": self.raw,
            "standard_error": self.standard_error,
            "interval": list(self.confidence_interval()),
            "warnings": list(self.warnings),
            "details": dict(self.details),
        }

    def __float__(self) -> float:
        return self.value

    def __format__(self, specification: str) -> str:
        return format(self.value, specification) if specification else repr(self)

    def __repr__(self) -> str:
        low, high = self.confidence_interval()
        headline = (
            f"Estimate({self.divergence} = {self.value:.4g}, "
            f"95% interval {low:.4g} to {high:.4g}, method {self.method})"
        )
        return "\n".join([headline, *(f"  Warning: {sentence}" for sentence in self.warnings)])


@dataclass(frozen=True)
class StudentInterval:
    """A t interval for an f-divergence, cut to its range, then passed through an increasing map."""

    centre: float
    standard_error: float
    degrees_of_freedom: float
    ceiling: float
    transform: Callable[[float], float]
    unseen: float = 0.0  # so much could go unnoticed, so the upper end is never lower

    def __call__(self, level: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        reach = float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)) * self.standard_error
        low = self.centre - reach if math.isfinite(reach) else 0.0
        high = max(max(self.centre, 0.0) + reach, self.unseen)
        low, high = (float(self.transform(min(max(end, 0.0), self.ceiling))) for end in (low, high))
        return low, high


@dataclass(frozen=True, eq=False, repr=False)
class RiskCurve(ABC):
    """The risk of telling P from Q, as a function of the prior probability of P.

    Attributes:
        priors: Increasing values between 0 and 1.
        risk: The risk at each prior.
        baseline: What the risk would be if P and Q were the same.
    """

    priors: Floats
    risk: Floats
    baseline: Floats

    @abstractmethod
    def divergence(self, divergence: "str | Divergence" = "kl") -> float:
        """The divergence that this curve implies."""

    def __repr__(self) -> str:
        return f"RiskCurve({len(self.priors)} priors from {self.priors[0]:.3g} to {self.priors[-1]:.3g})"


@dataclass(frozen=True)
class TwoSampleTest:
    """The result of `two_sample_test`.

    Attributes:
        statistic: Roughly, by how many standard deviations the clearest difference exceeds what permutations give.
        pvalue: The chance of so large a statistic if both samples came from one distribution.
        warnings: Sentences that say what is doubtful and what to do.
    """

    statistic: float
    pvalue: float
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Where two samples differ.

    Attributes:
        estimate: The divergence, with its interval and warnings.
        shares: Each column's share of the divergence, largest first. Columns without names are numbered from 0.
        log_ratio_x, log_ratio_y: The estimate of log p/q at each row, or NaN at one that was not used.
        typical_x, typical_y: The positions of up to ten rows that most mark their own sample, clearest first.
    """

    estimate: Estimate
    shares: dict[str | int, float]
    log_ratio_x: Floats
    log_ratio_y: Floats
    typical_x: Integers
    typical_y: Integers

    @property
    def total(self) -> float:
        return self.estimate.value

    @property
    def columns(self) -> dict[str | int, float]:
        """Each column's part of the total."""
        return {name: share and share * self.total for name, share in self.shares.items()}

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.estimate.warnings

    def __repr__(self) -> str:
        leading = [f"  {name!r}: {part:.3g}" for name, part in list(self.columns.items())[:8] if part]
        return "\n".join([f"Explanation of {self.estimate!r}", *leading])
