"""Adds terms one at a time, each only when the evidence for it outweighs the search that found it.

Where nothing differs no term is added, so a fault in a handful of rows is not lost in the noise of fitting the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._runtime.threads import checkpoint
from fdiv.inference.cross_fitting import Labels
from fdiv.profiles.binning.binning import codes_of
from fdiv.profiles.binning.bins import REPEATS, Bins
from fdiv.profiles.binning.grid import WORTH_TRYING, Grid, Residuals
from fdiv.profiles.binning.rules import RuleSearch
from fdiv.ratio.terms.fitting import MOST_JOINT_LEVELS, TermFit
from fdiv.ratio.terms.term import Factor, Term, TermModel
from fdiv.tables.rows import Rows

# The search ends after so many terms, or once one would add less than this share of what the model has gained.
_MOST_TERMS, _NEGLIGIBLE = 30, 0.004
# Each step works out the evidence for so many terms of each kind, which quicker statistics put first.
_SHORTLIST = 2
# Anderson and Darling's statistic exceeds the first by chance one time in six, and the second one time in 100.
_CURVE_WORTH_TRYING, _CLEARLY_BROKEN = 1.5, 4.0
# Beside the log of the number of features, a term costs so many nats for the choice of its kind and its variance.
_KIND_COST = 2.0
# A curve has so many knots alone, and so many in a product.
_KNOTS, _PRODUCT_KNOTS = 12, 6
# A category in a product has at most so many levels beside a curve, or beside another category.
_LEVELS_BESIDE_CURVE, _LEVELS_BESIDE_LEVELS = 36, 1000
# A number with no more bins than this, the missing one among them, gets a value for each.
_FEW_BINS = 4
# A relation among no more columns than this can also be fitted as a sum of their curves.
_FEW_COLUMNS = 3


class _Offer(NamedTuple):
    terms: list[Term]
    cost: float  # of the search that found them, in nats


@dataclass(frozen=True, eq=False)
class TermLearner:
    features: Sequence[Bins]
    name = "terms"
    is_smooth = True

    def fit(self, rows: Rows, labels: Labels) -> TermModel:
        """The rows are in random order, and count as their weights say."""
        grid = Grid(self.features, codes_of(self.features, rows))
        fit = TermFit(grid.codes, labels)
        gained = 0.0
        for _ in range(_MOST_TERMS if 0 < labels.targets.mean() < 1 else 0):
            checkpoint()
            residuals = fit.residuals()
            offers = _offers(grid, residuals, fit.terms)
            gains = [fit.log_evidence(offer.terms, residuals) - offer.cost for offer in offers]
            if not offers or max(gains) <= _NEGLIGIBLE * gained:
                break
            fit.add(offers[int(np.argmax(gains))].terms)
            gained += max(gains)
        return TermModel(self.features, fit.terms, fit.intercept)


def _offers(grid: Grid, residuals: Residuals, known: Sequence[Term]) -> list[_Offer]:
    sums = grid.sums(residuals)
    keys = {term.key for term in known}
    fresh = (
        _Offer([term for term in offer.terms if term.key not in keys], offer.cost)
        for offer in _curves_and_levels(grid, residuals, sums)
    )
    offers = [offer for offer in fresh if offer.terms]
    rule = RuleSearch(grid, residuals).best(sums)
    if rule.gain > 0:
        offers.append(_Offer([Term.of(*map(Factor.of_condition, rule.conditions))], rule.cost))
    return offers


def _curves_and_levels(grid: Grid, residuals: Residuals, sums: Floats) -> Iterator[_Offer]:
    features = grid.features
    cost = np.log(len(features)) + _KIND_COST
    for_curve = grid.anderson_darling(sums)
    for_levels = grid.level_evidence(sums)
    repeats = [not each.is_ordered or REPEATS * each.size <= each.counts.sum() for each in features]
    # For each column, the feature that has its own values.
    own = {each.columns[0]: i for i, each in reversed(list(enumerate(features))) if each.role == "value"}

    for i in _leading(for_curve, _CURVE_WORTH_TRYING):
        yield _Offer([Term.of(Factor.of_curve(features[i], i, _KNOTS))], cost)
    for i in _leading(np.where(repeats, for_levels, 0), WORTH_TRYING):
        yield _Offer([Term.of(Factor.of_levels(features[i], i))], cost)
    for i in _leading(for_curve, _CLEARLY_BROKEN):
        if features[i].role == "relation" and len(features[i].columns) <= _FEW_COLUMNS:
            # A residual is one difference of curves in its columns. Another may fit better.
            factors = [_factor(grid, own[column], _KNOTS, MOST_JOINT_LEVELS) for column in features[i].columns]
            yield _Offer([Term.of(each) for each in factors], cost)
            break

    columns = np.array(sorted(own.values()))
    in_deviations = np.maximum(np.sqrt(2 * for_curve), for_levels)[columns]
    for pair in grid.best_pairs(residuals, columns[np.argsort(-in_deviations, kind="stable")], _SHORTLIST):
        levels = _LEVELS_BESIDE_CURVE if any(_is_curved(features[i]) for i in pair) else _LEVELS_BESIDE_LEVELS
        product = Term.of(*(_factor(grid, i, _PRODUCT_KNOTS, levels) for i in sorted(pair)))
        yield _Offer([product], 2 * cost - _KIND_COST)


def _leading(evidence: Floats, least: float) -> list[int]:
    return [i for i in np.argsort(-evidence, kind="stable")[:_SHORTLIST].tolist() if evidence[i] > least]


def _is_curved(bins: Bins) -> bool:
    return bins.is_ordered and bins.size > _FEW_BINS


def _factor(grid: Grid, feature: int, knots: int, most_levels: int) -> Factor:
    bins = grid.features[feature]
    return Factor.of_curve(bins, feature, knots) if _is_curved(bins) else Factor.of_levels(bins, feature, most_levels)
