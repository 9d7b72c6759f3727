"""What every method of estimation provides, and the checks that several share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from fdiv._arrays import Floats, Integers
from fdiv.neighbors.hardware import Hardware
from fdiv.theory.divergence import Divergence
from fdiv.theory.weights import Weight

# The paper's range of priors. It caps KL at log 999.
DEFAULT_PRIORS = (0.001, 0.999)
# Past these shares of its cap, an estimate means that the samples hardly overlap, or is likely to be too low.
APART = 0.97
SATURATED = 0.5
# Neither noise nor a copied set takes an estimate this share of its cap below 0.
_FAR_BELOW = 0.75


class OutOfReach(ValueError):
    """The samples are too small for what was asked."""


class SetMethod(ABC):
    """Methods receive scaled, finite matrices, and return the integral unclipped, with warnings."""

    name: ClassVar[str]
    _takes_device: ClassVar[bool] = False

    @abstractmethod
    def _check(self, divergence: Divergence) -> None:
        """Refuse a divergence that this method cannot estimate."""

    @abstractmethod
    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[str]]:
        """D(sets[i]‖others[j]), or among the sets themselves, where the diagonal is ignored."""

    @property
    def _fewest_rows(self) -> int:
        return 2

    @property
    def _is_even_handed(self) -> bool:
        """Whether swapping the samples leaves the estimate of a symmetric divergence as it is."""
        return abs(sum(getattr(self, "priors", DEFAULT_PRIORS)) - 1) < 1e-15


class Method(SetMethod):
    """One that also serves two samples."""

    @abstractmethod
    def _pair(self, x: Floats, y: Floats, divergence: Divergence, hardware: Hardware) -> tuple[float, list[str]]:
        """D(x‖y)."""

    def _ample_rows(self, width: int) -> int:
        """A sample size from which `_variance_scale` can be extrapolated far."""
        return 1000

    def _variance_scale(self, n: int, m: int, divergence: Divergence) -> float:
        """How the variance depends on the sample sizes, up to a factor."""
        return 1 / n + 1 / m


def neighbor_weight(divergence: Divergence, method: str) -> Weight:
    w = divergence.neighbor_weight
    if w is None:
        raise ValueError(
            f"The {method} method cannot estimate {divergence.name}: it is no known mixture of square-loss "
            "risks. For two samples, use method='classifier'."
        )
    return w


def cap_warnings(raw: float, cap: float, divergence: Divergence) -> list[str]:
    """Say when an estimate is close to the most that the method can report."""
    bounded = np.isfinite(divergence._ceiling)
    most = f"{float(divergence._transform(cap)):.3g}, the most that this method can report for them"
    remedy = "" if bounded else " Read it as a lower bound, or use js, which is bounded."
    if raw >= APART * cap:
        return [f"The samples do not overlap, or barely: the estimate is at its cap of {most}.{remedy}"]
    if raw >= SATURATED * cap and not bounded:
        return [f"The samples overlap so little that the estimate is nearing its cap of {most}.{remedy}"]
    return []


def says_little_overlap(warning: str) -> bool:
    """Whether it is any method's warning that the samples are too far apart for it."""
    return any(f"The samples {words}" in warning for words in ("do not overlap", "barely overlap", "overlap so little"))


def matrix_cap_warnings(raw: Floats, caps: Floats, kinds: Integers, among_themselves: bool) -> list[str]:
    """Say when most entries are at their cap, and so say nothing of which sets are nearer, or are far below 0.

    Row i has the caps in row `kinds[i]`.
    """
    if among_themselves:
        np.fill_diagonal(raw, 0.0)
    pairs, capped, lost = raw.size - among_themselves * len(raw), 0, 0
    for top in range(0, len(raw), 256):
        shares = raw[top : top + 256] / caps[kinds[top : top + 256]]
        capped, lost = (
            capped + int(np.count_nonzero(shares >= APART)),
            lost + int(np.count_nonzero(shares < -_FAR_BELOW)),
        )
    if lost > 0.02 * pairs:
        return [
            f"In {lost / pairs:.0%} of the pairs the estimate is far below 0 before clipping, as when sets differ in "
            "spread over many columns. Those entries are 0 though the sets differ. Try method='knn', or fewer columns."
        ]
    if capped <= 0.95 * pairs:
        return []
    return [
        f"In {capped / pairs:.0%} of the pairs the sets do not overlap, so those entries are at the cap "
        "for their sizes and do not say which sets are nearer. Look for a column that identifies the set, "
        "or use method='knn', which has no cap."
    ]
