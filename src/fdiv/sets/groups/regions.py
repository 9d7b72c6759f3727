"""Tests each candidate region's share of the sets' rows, and puts those that differ into words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import PoissonRegressor

from fdiv._core.arrays import Booleans, Floats
from fdiv.inference.resampling import Outcome
from fdiv.io.opening import hold_table
from fdiv.samples.explaining.conditions import Rule, meets_rule, rule_in_words
from fdiv.sets.groups.candidates import Candidates, CountedRows
from fdiv.sets.groups.contrasts import Contrasts
from fdiv.sets.groups.labels import Given, Labels
from fdiv.sets.groups.result import Region
from fdiv.sets.size_effect import fitted_variances, variances_by_size
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.rows import Rows

# More are seldom read. Rules are sought for a few times as many, since some turn out to repeat others.
_MOST_REGIONS, _MOST_TRIED = 8, 24
# Two regions are one finding if they share over this much of the smaller, or if so many rows are in just one.
_SAME_ROWS, _OPPOSITE = 0.5, 0.95
# A share that varies more between sets than others of its size is likelier to have changed. That takes no labels, so
# it may add to the prior weight: so many standard deviations for each factor of e, within one factor either way.
_VARIATION_WEIGHT = 0.5
# In the order of the regions, a standard deviation of prior weight is worth this share of an effect.
_PRIOR_IN_ORDER = 0.15
# Shares that vary by less than this hold only rounding.
_ROUNDING = 1e-7


class ShareScores:
    """For each candidate, a normal score of the labels' effect on its share, up and then down.

    A share's variance has two parts, as in a beta-binomial model: one from the rows that were drawn, and one from how
    sets differ. Their ratio is fitted over all the candidates, and each candidate has its own scale.
    """

    def __init__(self, candidates: Candidates, contrasts: Contrasts, effective_rows: Floats) -> None:
        shares = np.column_stack([each.shares for each in candidates.found])
        residuals = contrasts.residuals(shares)
        self._residuals = residuals * (np.abs(residuals).max(axis=0) > _ROUNDING)
        self._freedom = contrasts.freedom

        mean = np.average(shares, axis=0, weights=contrasts.weights).clip(_ROUNDING, 1 - _ROUNDING)
        binomial = mean * (1 - mean)
        weights = contrasts.weights[:, None]
        terms = np.stack([weights * binomial / effective_rows[:, None], weights * binomial**2], axis=-1)
        squares = self._residuals**2 / contrasts.kept[:, None]
        modelled = fitted_variances(terms.reshape(-1, 2), squares.ravel()).reshape(squares.shape)
        scales = ((self._residuals**2 / modelled).sum(axis=0) / contrasts.freedom).clip(min=_ROUNDING)
        self._variances = scales * modelled

        variation = np.log(scales / np.median(scales)).clip(-1, 1)
        priors = np.array([each.prior_weight for each in candidates.found]) + _VARIATION_WEIGHT * (variation - 1)
        self.prior_weights = np.tile(priors - priors.max(), 2)

    def __call__(self, contrasts: Floats) -> Sequence[Floats]:
        scores = self.of_each_contrast(contrasts)
        return [*scores.max(axis=1).T, *(-scores).max(axis=1).T]

    def of_each_contrast(self, contrasts: Floats) -> Floats:
        """The candidates are the last axis."""
        variances = contrasts**2 @ self._variances
        z = contrasts @ self._residuals / np.sqrt(variances + np.finfo(float).tiny)
        # The variance includes the effect, which bounds z. This is about the normal deviate of Student's t.
        squared_correlation = (z**2 / self._freedom).clip(max=1 - 1e-3)
        return np.sign(z) * np.sqrt(-(self._freedom - 1.5) * np.log1p(-squared_correlation))


@dataclass(frozen=True)
class RegionFinder:
    candidates: Candidates
    schema: Schema
    counted: CountedRows  # of the whole sets, for the shares that are reported
    labels: Labels
    given: Given

    def __call__(self, contrasts: Contrasts, scores: Floats, outcome: Outcome, level: float) -> tuple[Region, ...]:
        """`scores` is contrasts by candidates, and the outcome ends with each candidate up, and then each down."""
        regions: list[Region] = []
        told: list[Booleans] = []
        tried = 0
        pvalues = np.array(outcome.adjusted_pvalues[-2 * len(self.candidates.found) :])
        largest_first = np.argsort(-np.tile(self._effect_sizes(contrasts), 2), kind="stable")
        for place in largest_first[pvalues[largest_first] <= level].tolist():
            if len(regions) == _MOST_REGIONS or tried == _MOST_TRIED:
                break
            is_down, index = divmod(place, len(self.candidates.found))
            candidate = self.candidates.found[index]
            if _repeats(candidate.holds, told):
                continue
            tried += 1
            rule = self.candidates.rule_for(candidate)
            holds = meets_rule(rule, self.candidates.pool)
            contrast = scores[:, index].argmin() if is_down else scores[:, index].argmax()
            # A rule speaks for a population only if it picks out mostly its rows, and they change the same way.
            if (holds & candidate.holds).sum() <= _SAME_ROWS * holds.sum() or _repeats(holds, told):
                continue
            region = self._region(rule, int(contrast), float(pvalues[place]))
            if (region.fold_change < 1) == is_down:
                regions.append(region)
                told.append(holds | candidate.holds)
        return tuple(regions)

    def _effect_sizes(self, contrasts: Contrasts) -> Floats:
        """On the root of each share, as in Hellinger's distance.

        A population then comes before its own pieces, and before the other rows that shrink as it grows. By their
        scores, which are noisier, any of those might come first.
        """
        roots = np.sqrt(np.column_stack([each.shares for each in self.candidates.found]))
        priors = np.array([each.prior_weight for each in self.candidates.found])
        return np.abs(contrasts.observed @ contrasts.residuals(roots)).max(axis=0) * np.exp(_PRIOR_IN_ORDER * priors)

    def _region(self, rule: Rule, contrast: int, pvalue: float) -> Region:
        fields = [self.schema.fields[index] for index in self.schema.used]
        columns = tuple(fields[bins.columns[0]].name for bins in rule)
        shares = self.counted.shares_meeting(rule)
        share, baseline_share = self._adjusted(shares, self.labels.predictors[:, contrast])
        label, baseline = self.labels.sides(contrast)
        return Region(
            rule=rule_in_words(rule, fields),
            columns=columns,
            label=label,
            baseline=baseline,
            share=min(share, 1.0),
            baseline_share=min(baseline_share, 1.0),
            fold_change=share / baseline_share if baseline_share else math.inf,
            pvalue=pvalue,
            shares=shares,
            contains=_Contains(self.schema, rule),
        )

    def _adjusted(self, shares: Floats, predictor: Floats) -> tuple[float, float]:
        """The mean share if the predictor were 1 for every set, and if 0, in a log-linear model with what is given."""
        weights = 1 / variances_by_size(shares[:, None], self.counted.sizes.astype(float))
        has_any = [shares[predictor == side].any() for side in (1, 0)]
        if not (self.labels.is_trend or all(has_any)):
            share, baseline = (np.average(shares, weights=weights * (predictor == side)) for side in (1, 0))
            return float(share), float(baseline)
        # A hundredth of a row keeps the fit finite if some batch has none.
        shares = shares + 0.01 / len(self.counted.rows)
        terms = np.column_stack([predictor, self.given.predictors])
        model = PoissonRegressor(alpha=1e-9, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
        model.fit(terms, shares / shares.mean(), sample_weight=weights)
        baseline = shares.mean() * np.exp(self.given.predictors @ model.coef_[1:]).mean()
        return float(baseline * np.exp(model.coef_[0])), float(baseline)


@dataclass(frozen=True)
class _Contains:
    schema: Schema
    rule: Rule

    def __call__(self, rows: Any) -> Booleans:
        sample = self.schema.sample(hold_table(rows, "rows"))
        return meets_rule(self.rule, Rows(sample.matrix(columns=self.schema.used)))


def _repeats(holds: Booleans, told: Sequence[Booleans]) -> bool:
    """Whether these are mostly the rows of an earlier region, or just all the others."""
    for each in told:
        overlaps = (holds & each).sum() > _SAME_ROWS * min(holds.sum(), each.sum())
        if overlaps or np.mean(holds != each) > _OPPOSITE:
            return True
    return False
