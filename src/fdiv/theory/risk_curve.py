"""The risk of telling two distributions apart, at each prior."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from fdiv._core.arrays import Floats
from fdiv.theory.divergence import Divergence

# The range of priors in García-García, von Luxburg and Santos-Rodríguez (2011). It caps KL at log 999.
DEFAULT_PRIORS = (0.001, 0.999)


@dataclass(frozen=True, eq=False, repr=False)
class RiskCurve(ABC):
    """The risk of telling P from Q, as a function of the prior probability of P.

    Attributes:
        priors: Increasing values between 0 and 1.
        risk: The risk at each prior.
        baseline: What the risk would be if P and Q were the same.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> x, y = rng.normal(0, 1, 1000), rng.normal(1, 1, 1000)
        >>> round(fdiv.risk_curve(x, y).divergence("js"), 1)
        0.1
    """

    priors: Floats
    risk: Floats
    baseline: Floats

    @abstractmethod
    def divergence(self, divergence: str | Divergence = "kl") -> float:
        """The divergence that this curve implies."""

    def __repr__(self) -> str:
        return f"RiskCurve({len(self.priors)} priors from {self.priors[0]:.3g} to {self.priors[-1]:.3g})"
