"""What a method of estimation provides: a fit to two samples, a matrix for many sets, or both."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._core.spelling import option
from fdiv.neighbors import Hardware
from fdiv.ratio.training import BinnedPair
from fdiv.tables.pair import Pair
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.risk_curve import DEFAULT_PRIORS


class Setting(NamedTuple):
    scale: str | None
    rng: np.random.Generator
    hardware: Hardware
    binned: BinnedPair


class Fit(Protocol):
    """What a method keeps of two samples, which serves every divergence."""

    def estimate(self, divergence: Divergence) -> Estimate: ...


class Method:
    name: ClassVar[str]
    _takes_device: ClassVar[bool] = False
    _takes_design: ClassVar[bool] = False  # groups, time and weights

    def _check(self, divergence: Divergence) -> None:
        """Refuse a divergence that this method cannot estimate."""

    @property
    def _fewest_rows(self) -> int:
        return 2


class PairMethod(Method, ABC):
    @abstractmethod
    def _fit(self, pair: Pair, setting: Setting) -> Fit: ...


class SetMethod(Method, ABC):
    @abstractmethod
    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[Notice]]:
        """The unclipped D(sets[i]‖others[j]) of scaled, finite rows. Among the sets, the diagonal is ignored."""

    @property
    def _is_symmetric(self) -> bool:
        """Whether swapping the samples leaves the estimate of a symmetric divergence as it is."""
        return abs(sum(getattr(self, "priors", DEFAULT_PRIORS)) - 1) < 1e-15


class Distance(SetMethod):
    """A method that measures a symmetric distance of its own, and so goes only with the default divergence."""

    def _check(self, divergence: Divergence) -> None:
        if divergence != catalogue.get("jeffreys"):
            raise InputError(
                f"The {self.name} method is a distance of its own, and cannot estimate {divergence.name}. "
                f"Leave the divergence at its default, or use {option('method', 'nn-risk')}."
            )
