"""What the methods that work on scaled points share. They serve two samples and many sets alike."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._core.spelling import can_pass, option
from fdiv.methods.base import PairMethod, SetMethod, Setting
from fdiv.methods.neighbor.noise import Splittable, noise_warnings, split_noise
from fdiv.neighbors import Hardware
from fdiv.tables.pair import Pair
from fdiv.tables.points.encoding import encoded
from fdiv.tables.points.scaling import scale_sets
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import estimate_of
from fdiv.theory.weights import Weight


class NeighborMethod(PairMethod, SetMethod, Splittable):
    def _fit(self, pair: Pair, setting: Setting) -> "NeighborFit":
        return NeighborFit.of(self, pair, setting)


@dataclass(frozen=True, eq=False)
class NeighborFit:
    """The two samples as scaled points."""

    method: NeighborMethod
    x: Floats
    y: Floats
    notices: list[Notice]
    rng: np.random.Generator  # never advanced, so that every estimate splits the rows in the same way
    hardware: Hardware

    @classmethod
    def of(cls, method: NeighborMethod, pair: Pair, setting: Setting) -> Self:
        matrices, notices = encoded(pair)
        x, y = scale_sets(matrices, None, setting.scale, setting.hardware.threads)
        return cls(method, x, y, pair.notices + notices, deepcopy(setting.rng), setting.hardware)

    def integral(self, divergence: Divergence) -> tuple[float, list[Notice]]:
        return self.method._pair(self.x, self.y, divergence, self.hardware)

    def estimate(self, divergence: Divergence) -> Estimate:
        method = self.method
        raw, doubts = self.integral(divergence)
        rng = deepcopy(self.rng)
        noise = split_noise(self.x, self.y, method, method._fewest_rows, divergence, rng, self.hardware.threads)
        notices = self.notices + doubts
        # A method's own notice already says why the estimate has not settled.
        if not doubts or noise.groups == 1:
            notices += noise_warnings(raw, noise)
        covers = "the noise of both samples, but not the method's bias"
        details = {"rows": [len(self.x), len(self.y)], "interval_covers": covers}
        return estimate_of(
            divergence, raw, noise.standard_error, noise.degrees_of_freedom, method.name, notices, details
        )


def neighbor_weight(divergence: Divergence, method: str) -> Weight:
    w = divergence.neighbor_weight
    if w is None:
        remedy = "Choose another divergence."
        if can_pass("method", "classifier"):
            remedy = f"For two samples, use {option('method', 'classifier')}."
        raise InputError(
            f"The {method} method cannot estimate {divergence.name}: it is no known mixture of square-loss "
            f"risks. {remedy}"
        )
    return w
