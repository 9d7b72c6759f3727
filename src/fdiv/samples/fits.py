"""What is fitted to one pair of samples. Each thing is fitted when it is first needed, and kept."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fdiv._core.checks import salted
from fdiv._core.results import Estimate
from fdiv._runtime.threads import single_threaded_blas
from fdiv.methods import registry
from fdiv.methods.base import PairMethod, Setting
from fdiv.neighbors import Hardware
from fdiv.profiles.changes import Changes, find_changes
from fdiv.profiles.held import HeldPair
from fdiv.ratio.training import BinnedPair
from fdiv.tables.pair import Pair
from fdiv.theory.divergence import Divergence

Answer = TypeVar("Answer")

# A change is measured again by itself only if chance gives it this seldom, so that choosing it adds next to no bias.
_SURE = 0.005


class Fits:
    def __init__(self, pair: Pair, scale: str | None, rng: np.random.Generator, hardware: Hardware) -> None:
        self.pair = pair
        self.hardware = hardware
        self._scale = scale
        # Every fit starts from a copy of this state, so none depends on what was fitted before it.
        self._rng = deepcopy(rng)
        # The caller's generator moves on, as if it had been used.
        rng.random(1021)
        self.binned = BinnedPair(pair, self.rng(), hardware.threads)
        self._kept: dict[object, Any] = {}

    def of_pair(self, pair: Pair) -> "Fits":
        """For another pair, with the same settings."""
        return Fits(pair, self._scale, deepcopy(self._rng), self.hardware)

    def rng(self) -> np.random.Generator:
        return salted(deepcopy(self._rng))

    def once(self, key: object, work: Callable[[], Answer]) -> Answer:
        if key not in self._kept:
            with single_threaded_blas():
                self._kept[key] = work()
        return self._kept[key]

    @property
    def changes(self) -> Changes:
        return self.once("changes", lambda: find_changes(self.counted))

    @property
    def counted(self) -> HeldPair:
        return self.once("counted", lambda: HeldPair(self.pair, self.binned.binning, self.rng(), self.hardware.threads))

    def of(self, method: PairMethod) -> Any:
        setting = Setting(self._scale, deepcopy(self._rng), self.hardware, self.binned)
        return self.once(key_of(method), lambda: method._fit(self.pair, setting))

    def estimate(self, method: PairMethod, divergence: Divergence) -> Estimate:
        method._check(divergence)
        return self.once((key_of(method), divergence, divergence.name), lambda: self._estimate(method, divergence))

    def _estimate(self, method: PairMethod, divergence: Divergence) -> Estimate:
        found = self.of(method).estimate(divergence)
        if method._takes_design and (part := self.once("changed part", self._changed_part)):
            found = at_least(found, part.of(method).estimate(divergence))
        design = self.pair.design
        if design.set_aside or not design.is_plain:
            found = replace(found, details=found.details | {"reading": str(design)})
        return replace(found, warnings=(*found.warnings, *registry.design_notices(method, design)))

    def _changed_part(self) -> "Fits | None":
        """The columns that surely changed, if they can have shorter blocks than the table's slowest column needs."""
        pair = self.pair
        if pair.design.timeline is None or not (sure := self.changes.beyond_chance(_SURE)):
            return None
        # A smaller change in a slower column must not take the short blocks from the largest.
        needed = sum(pair.design_for(max(sure, key=lambda each: each.js).columns).units)
        places = sorted(
            {i for each in sure if sum(pair.design_for(each.columns).units) >= needed for i in each.columns}
        )
        design = pair.design_for(places)
        return None if design is pair.design else self.of_pair(pair.only(places, design))


def key_of(method: PairMethod) -> object:
    """A user's classifier may have had its parameters set anew since it was last fitted."""
    estimator = getattr(method, "estimator", None)
    return method if estimator is None else (method, repr(estimator.get_params()))


def at_least(whole: Estimate, part: Estimate) -> Estimate:
    """Columns together differ at least as much as some of them do, by the data-processing inequality."""
    if part.value <= whole.value:
        return whole
    warnings = tuple(dict.fromkeys(whole.warnings + part.warnings))
    return replace(part, warnings=warnings, _interval=partial(_up_to_either, whole, part))


def _up_to_either(whole: Estimate, part: Estimate, level: float) -> tuple[float, float]:
    low, high = part.confidence_interval(level)
    return low, max(high, whole.confidence_interval(level)[1])
