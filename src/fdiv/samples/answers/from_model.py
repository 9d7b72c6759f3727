"""The answers for a sample against a model, or for two models. A model's draws stand in for it."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate, TwoSampleTest
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv.densities.draws.monte_carlo import monte_carlo
from fdiv.densities.models.adapters import adapt, is_model
from fdiv.profiles.profile import Profile
from fdiv.samples.against_model.drawing import QUICK_DRAWS, draw_count, drawn, like_sample, rounding_notices
from fdiv.samples.against_model.far_rows import FarRows
from fdiv.samples.against_model.known import KnownDensity
from fdiv.samples.against_model.roles import with_draws, without_roles
from fdiv.samples.answers.base import Settings
from fdiv.samples.answers.from_rows import FromRows
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import is_name, is_off
from fdiv.tables.design.sampling import held_or_sampled
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import estimate_of, unbounded_sides


def model_answers(sides: Sequence[Any], declared: Declared, settings: Settings) -> FromRows:
    if declared.key or not (settings.target is None or is_name(settings.target)):
        raise InputError(f"A model's draws have no {option('key')}, and their {option('target')} must be a column.")
    if any(isinstance(each, Profile) for each in sides):
        raise InputError("A model is compared with rows. To compare it with a profile, pass its draws as a table.")
    # Every column is the model's, so none names groups unless the user says so.
    declared = declared._replace(key=False, groups=False if declared.groups is None else declared.groups)
    return (FromModels if all(map(is_model, sides)) else FromModel)(sides, declared, settings)


class FromModels(FromRows):
    def __init__(self, sides: Sequence[Any], declared: Declared, settings: Settings) -> None:
        if not all(each is None or is_off(each) for each in (declared.groups, declared.time, declared.weights)):
            raise InputError("Two models have no groups, time or weights.")
        self._p, self._q = sides
        rng = salted(deepcopy(settings.rng))
        x, y = (drawn(adapt(model, name), QUICK_DRAWS, rng) for model, name in zip(sides, "xy", strict=True))
        super().__init__([x, y], declared._replace(time=False, keep=[each.name for each in x.columns]), settings)

    def estimate(self, divergence: Divergence, method: Any = None) -> Estimate:
        if self.chosen(method) != self.classifier or len(self.fields) < self.tables[0].shape[1]:
            return super().estimate(divergence, method)
        return monte_carlo(self._p, self._q, divergence, rng=self.fits.rng())


class FromModel(FromRows):
    def __init__(self, sides: Sequence[Any], declared: Declared, settings: Settings) -> None:
        self._side = side = int(is_model(sides[0]))  # the sample's
        model = sides[1 - side]
        rng = salted(deepcopy(settings.rng))
        (whole,), notices = held_or_sampled([sides[side]], rng, settings.hardware.threads)
        sample, roles = without_roles(whole, side, declared)
        if 0 in sample.shape:
            raise InputError(f"{sample.name} has no {'columns' if len(sample) else 'rows'}.")
        draws, steps = like_sample(drawn(adapt(model, "yx"[side]), draw_count(*sample.shape), rng), sample)
        notices += rounding_notices(draws, steps, sample.name)
        self._density = KnownDensity.of(model, sample, draws, steps)

        kept = [column.name for column in draws.columns if sample.matching(column.name) or not sample.named]
        tables = [draws, sample] if side else [sample, draws]
        super().__init__(tables, with_draws(declared, roles, side, len(draws))._replace(keep=kept), settings)

        design = self.design
        groups = declared.groups if is_name(declared.groups) else design.groups
        time = declared.time if is_name(declared.time) else design.time
        design = replace(design, groups=groups, time=time)
        self.fits = self.fits.of_pair(replace(self.pair, design=design, notices=[*notices, *self.pair.notices]))

    def estimate(self, divergence: Divergence, method: Any = None) -> Estimate:
        found = super().estimate(divergence, method)
        if (impossible := self._impossible_rows()) and unbounded_sides(divergence)[1 - self._side]:
            notice = Notice("infinite", f"{impossible}, so {divergence.name} is infinite. js stays finite.")
            notices = [*self.pair.notices, notice]
            return estimate_of(divergence, math.inf, math.inf, 1, found.method, notices, found.details)
        if self.chosen(method) != self.classifier or (far := self.fits.once("far rows", self._far_rows)) is None:
            return found
        return far.estimate(self.ratio, divergence, found)

    def test(self, n_resamples: int, of_all_rows: float | None = None) -> TwoSampleTest:
        found = super().test(n_resamples, of_all_rows)
        if impossible := self._impossible_rows():
            notice = Notice("infinite", f"{impossible}, which refutes it.")
            return replace(found, pvalue=1 / (n_resamples + 1), warnings=(*found.warnings, notice))
        return found

    def _log_density(self) -> Floats | None:
        """It is not known for only some of the model's columns."""
        density, samples = self._density, self.pair.samples
        if density is None or len(self.fields) < len(density.steps):
            return None
        logs = self.fits.once("log density", lambda: density(np.vstack([each.matrix() for each in samples])))
        return None if np.isnan(logs[self.pair.rows[self._side]]).all() else logs

    def _far_rows(self) -> FarRows | None:
        if self._density is None or (log_density := self._log_density()) is None:
            return None
        return FarRows.of(self.ratio, self._side, self._density, log_density, self.fits.rng())

    def _impossible_rows(self) -> str | None:
        """In words, if the sample has rows that the model cannot give. If it says so of its draws, it is wrong."""
        if (log_density := self._log_density()) is None:
            return None
        counts = [int(np.isneginf(log_density[rows]).sum()) for rows in self.pair.rows]
        if counts[1 - self._side] or not counts[self._side]:
            return None
        return f"The model gives no chance to {count(counts[self._side], 'row')} of {self.tables[self._side].name}"
