"""The difference between a column's means, with y's mix.

It is the coefficient of the sample in a partially linear model (Robinson, 1988), whose rows count as they do in y. So
each mean is a weighted one, the weights agree exactly in every function of the basis, and no row is compared with one
of another stratum.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Effect
from fdiv.inference.intervals import noise_of
from fdiv.profiles.effects import Moments, effect_of, from_0_to_1, is_amount
from fdiv.samples.conditional.balanced import Within
from fdiv.samples.conditional.mix.basis import normal_scores
from fdiv.samples.conditional.mix.model import Mix
from fdiv.samples.conditional.mix.overlap import NOTABLE
from fdiv.tables.design.design import Design
from fdiv.tables.meaning.column.field import Field

# The weights must stand for at least so many rows of y.
_FEWEST_ROWS = 1.0


class Effects:
    def __init__(self, mix: Mix) -> None:
        self._mix = mix

    def of(self, field: Field, values: Floats, design: Design) -> Effect | None:
        """None for text, or if too few rows have a value and a like."""
        overlap, is_x = self._mix.overlap, design.is_x
        is_present = ~np.isnan(values)
        counts = is_present & overlap.is_matched
        if field.kind == "text" or field.aspect or min(np.sum(counts & is_x), np.sum(counts & ~is_x)) < 2:
            return None
        mix = self._of_every_row if is_present.all() else self._like_y(counts)
        covariates = Within.of(normal_scores(values), mix).covariates
        contrast = mix.contrast(covariates)
        if (total := contrast @ is_x) < _FEWEST_ROWS:
            return None

        scaled, low, half_range = from_0_to_1(values)
        shares_x, shares_y = contrast * is_x / total, -contrast * ~is_x / total
        means = [float(shares_x @ scaled), float(shares_y @ scaled)]
        centred = scaled - np.where(is_x, *means)
        residuals = mix.residuals(centred[:, None], covariates)[:, 0] / np.sqrt(1 - mix.leverages)
        noise = noise_of(contrast * residuals / total, counts, design).of_at_most(1 / float(shares_x @ shares_x))
        variance = float(np.average(centred**2, weights=mix.information))
        effect = effect_of(field, Moments(means, [variance], low, half_range, is_amount(values)), noise, design)
        if overlap.y.share <= NOTABLE:
            return effect
        notice = Notice("unmatched-rows", f"{overlap.y.sentence}. The effect is that in the other rows.")
        return replace(effect, warnings=(*effect.warnings, notice))

    @cached_property
    def _of_every_row(self) -> Mix:
        return self._like_y(self._mix.overlap.is_matched)

    def _like_y(self, rows: Booleans) -> Mix:
        """A row's information is e (1 - e), and y's mix is 1 - e."""
        n, m = self._mix.fit.pair.sizes
        # No row of x may count for more than the root of their number (Ionides, 2008).
        least = 1 / (1 + m / math.sqrt(n))
        return self._mix.weighted(rows / self._mix.chances.clip(min=least))
