"""The mean that a number of x's rows would have with y's mix (Robins, Rotnitzky and Zhao, 1994).

A regression on x predicts the number at y's rows, and the weighted mean of its errors on x corrects it. The result is
right if either the regression or the weights are.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, standardised
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Effect
from fdiv._core.spelling import option
from fdiv.inference.cross_fitting import Split
from fdiv.inference.intervals import Noise, noise_of
from fdiv.profiles.effects import Moments, effect_of, from_0_to_1, is_amount
from fdiv.ratio.features.maps import with_intercept
from fdiv.samples.conditional.mix.basis import KNOTS_OF_AN_INDEX, curve, normal_scores
from fdiv.samples.conditional.mix.model import Mix
from fdiv.samples.conditional.mix.overlap import NOTABLE
from fdiv.samples.conditional.mix.regression import Regression, by_trees, least_squares
from fdiv.tables.design.design import FOLDS, Design
from fdiv.tables.meaning.field import Field

# A light and a heavy penalty, in rows, between which the blend chooses.
_RIDGES = (0.3, 30.0)
# The blend gets a curve if x has so many independent rows for each of its knots.
_ROWS_PER_KNOT = 30
# Past this share of y with no like in x, `expected` has no answer.
_TOO_MUCH = 0.05
# With fewer rows of x in effect, the spread of their errors is itself too uncertain for the interval.
_FEWEST_EFFECTIVE = 50


class _Adjusted(NamedTuple):
    """x's mean with y's mix, of values from 0 to 1."""

    mean: float
    predictions: Floats  # held out, for all the rows
    influence: Floats  # of x's rows on the mean; 0 for y's
    effective: float  # how many of x's rows the weights leave in effect

    def capped(self, noise: Noise) -> Noise:
        """A few heavy rows give few degrees of freedom."""
        return noise._replace(degrees_of_freedom=max(1.0, min(noise.degrees_of_freedom, self.effective - 1)))


class Means:
    def __init__(self, mix: Mix) -> None:
        self._mix = mix
        self._is_x = mix.fit.pair.design.is_x
        self._weights = mix.labels.weights

    def effect(self, field: Field, values: Floats, design: Design) -> Effect | None:
        """y's mean, less that of x with y's mix. None for text, or if too few rows have a value and a like."""
        beyond = self._mix.overlap.y
        is_present = ~np.isnan(values)
        in_x = is_present & self._is_x
        in_y = is_present & ~self._is_x & ~beyond.rows
        if field.kind == "text" or field.aspect or not self._can_learn(in_x) or in_y.sum() < 2:
            return None
        scaled, low, half_range = from_0_to_1(values)
        adjusted = self._adjusted(scaled, in_x, in_y, has_trees=False)
        shares = self._shares(in_y)
        errors = scaled - adjusted.predictions
        noise = noise_of(shares * (errors - shares @ errors) - adjusted.influence, in_x | in_y, design)
        mean = float(shares @ scaled)
        variances = [float(shares @ (scaled - mean) ** 2)]
        moments = Moments([adjusted.mean, mean], variances, low, half_range, is_amount(values))
        effect = effect_of(field, moments, adjusted.capped(noise), design)
        if beyond.share <= NOTABLE:
            return effect
        notice = Notice("unmatched-rows", f"{beyond.sentence}. The effect is that in the other rows.")
        return replace(effect, warnings=(*effect.warnings, notice))

    def expected(self, values: Floats) -> Effect:
        """`values` are those of x's rows, with none missing."""
        design, beyond = self._mix.fit.pair.design, self._mix.overlap.y
        if beyond.share > _TOO_MUCH:
            raise InputError(
                f"{beyond.sentence}, so the mean there could be anything. Leave those rows out, or name the columns "
                f"that the values depend on in {option('given')}."
            )
        if not self._can_learn(self._is_x):
            raise InputError(f"expected needs at least {2 * FOLDS} rows of x, in two or more independent groups.")
        scaled, low, half_range = from_0_to_1(np.append(values, np.full(design.sizes[1], np.nan)))
        adjusted = self._adjusted(scaled, self._is_x, ~self._is_x, has_trees=True)
        in_x, in_y = self._shares(self._is_x), self._shares(~self._is_x)
        own_mean = float(in_x @ scaled)
        spread = math.sqrt(in_x @ (scaled - own_mean) ** 2)
        of_predictions = in_y * (adjusted.predictions - in_y @ adjusted.predictions)
        noise = noise_of(adjusted.influence + of_predictions, np.ones(len(scaled), bool), design)
        # y's own values will scatter about their predictions as x's do, in units that are as large as y's.
        scatter = noise_of(adjusted.influence, self._is_x, design).variance * adjusted.effective / design.sizes[1]
        # A row with no like in x may be off by as much as the values vary.
        variance = noise.variance + scatter * np.mean(self._weights[~self._is_x] ** 2) + (beyond.share * spread) ** 2

        mean = float(np.clip(adjusted.mean, 0, 1))
        moments = Moments([own_mean, mean], [spread**2], low, half_range, is_amount=low >= 0)
        change = effect_of(Field("values"), moments, adjusted.capped(noise._replace(variance=variance)), design)
        notices = list(change.warnings)
        if beyond.share > NOTABLE:
            sentence = f"{beyond.sentence}. Their values were extrapolated, and the interval widened for that."
            notices.append(Notice("unmatched-rows", sentence))
        if adjusted.effective < min(_FEWEST_EFFECTIVE, design.sizes[0] / 2):
            sentence = f"In effect only {adjusted.effective:.0f} rows of x are like y's, so the interval is rough."
            notices.append(Notice("few-rows", sentence))
        return replace(change, value=low + mean * half_range * 2, warnings=tuple(notices))

    def _adjusted(self, values: Floats, in_x: Booleans, in_y: Booleans, has_trees: bool) -> _Adjusted:
        mix = self._mix
        weights = self._weights * in_x
        # The number itself often bends with a sum that is straight in its normal score, as a price does.
        targets = np.column_stack([values, normal_scores(np.where(in_x, values, np.nan))])
        held_out = np.empty((len(values), len(_RIDGES), 2))
        fits = self._of_every_row if np.array_equal(in_x, self._is_x) else self._regressions(weights)
        for split, regressions in zip(mix.splits, fits, strict=True):
            held_out[split.held_out] = np.stack([each.fitted(targets)[split.held_out] for each in regressions], axis=1)
        features = standardised(held_out[..., 0])
        if weights.sum() / mix.fit.pair.design.design_effect >= _ROWS_PER_KNOT * KNOTS_OF_AN_INDEX:
            features = np.hstack([features, curve(held_out[:, 0, 1], KNOTS_OF_AN_INDEX).toarray()])
        if has_trees:
            splits = [Split(train[in_x[train]], rows) for train, rows in mix.splits]
            points = np.column_stack([mix.basis.points, mix.fit.held_out, held_out[:, -1, 0]])
            features = np.hstack([features, standardised(by_trees(points, values, splits, mix.fit.threads))])
        predictions = least_squares(with_intercept(features), values, weights)

        ratios = np.exp(-mix.fit.held_out) * weights
        # No one row may outweigh the root of their number (Ionides, 2008).
        ratios = np.minimum(ratios, ratios.sum() / math.sqrt(in_x.sum()))
        ratios /= ratios.sum()
        errors = values - predictions
        correction = float(ratios @ errors)
        mean = float(self._shares(in_y) @ predictions) + correction
        return _Adjusted(mean, predictions, ratios * (errors - correction), float(1 / (ratios @ ratios)))

    @cached_property
    def _of_every_row(self) -> list[Sequence[Regression]]:
        return self._regressions(self._weights * self._is_x)

    def _regressions(self, weights: Floats) -> list[Sequence[Regression]]:
        """For each fold, those that never saw it."""
        folds = self._mix.fit.ratio.folds
        return [
            [Regression(self._mix.basis, weights * (folds != fold), ridge) for ridge in _RIDGES]
            for fold in np.unique(folds)
        ]

    def _can_learn(self, in_x: Booleans) -> bool:
        return in_x.sum() >= 2 * FOLDS and len(np.unique(self._mix.fit.ratio.folds[in_x])) > 1

    def _shares(self, rows: Booleans) -> Floats:
        return self._weights * rows / (self._weights @ rows)
