"""The model of the mix: each row's chance of being x's by the given columns, and what they explain of any number.

If nothing differs for the same mix, what the given columns leave unexplained of a number is unrelated to what they
leave unexplained of a row's sample. An error in either model alone does not bias that covariance (Shah and Peters,
2020), however far the mix shifts. With strata alone, its test is that of Cochran, Mantel and Haenszel.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtr

from fdiv._core.arrays import Booleans, Floats, standardised
from fdiv.inference.cross_fitting import Labels, splits_of
from fdiv.methods.classifier import ClassifierFit
from fdiv.ratio.logistic import log_odds
from fdiv.samples.conditional.mix.basis import KNOTS_OF_AN_INDEX, Basis, curve, indicators
from fdiv.samples.conditional.mix.overlap import Overlap
from fdiv.samples.conditional.mix.regression import Regression, by_trees, least_squares
from fdiv.samples.conditional.mix.search import basis_for
from fdiv.tables.design.design import Design

# What is left of a number, if under this share of its variance, is rounding or the error of a curve.
DETERMINED = 1e-4
# A function that was learnt from the other folds can double the variance of its covariance.
_LEARNT_VARIANCE = 2.0
# Trees are fitted to so many of the numbers that may show an error in the mix.
_MOST_PROXIES = 4


class MixTest(NamedTuple):
    """For each of some features, that its mean is the same in both samples for the same mix."""

    t: Floats  # Student's, which is above 0 if the feature is higher in x
    degrees_of_freedom: float

    @property
    def pvalues(self) -> Floats:
        return 2 * stdtr(self.degrees_of_freedom, -np.abs(self.t))


class Mix:
    """Its arrays are for the rows of x, then of y.

    Attributes:
        labels: Which sample a row is from, with its held-out log odds by the given columns as the offset.
        leverages: Each row's part in the level of its own stratum.
        information: How much a row can tell of a difference for the same mix. It is 0 where one sample has no rows.
    """

    def __init__(self, fit: ClassifierFit, proxies: Sequence[Floats] = ()) -> None:
        """`fit` is of the given columns. `proxies` are numbers that depend on them, and so may show what it missed."""
        self.fit = fit
        design = fit.pair.design
        plain = Labels.of(design.is_x.astype(float), design.weights(np.arange(len(design.is_x))))
        self.labels = plain._replace(offsets=fit.held_out + log_odds(plain))
        self.splits = splits_of(fit.ratio.folds)
        self.chances = expit(self.labels.offsets)
        self.information = plain.weights * self.chances * (1 - self.chances)

        self._use(basis_for(fit.pair, plain).with_functions(curve(self.chances, KNOTS_OF_AN_INDEX)))
        if proxies and self._needs_trees:
            evidence = [self.test(each[:, None], design).pvalues[0] for each in proxies]
            leading = np.argsort(evidence, kind="stable")[:_MOST_PROXIES]
            self._use(self.basis.with_functions(np.hstack([self.missed(proxies[place]) for place in leading])))

    @cached_property
    def overlap(self) -> Overlap:
        return Overlap.of(self.fit, self.information, self._label_residuals**2 / self.labels.weights, self.leverages)

    def weighted(self, factors: Floats | Booleans) -> "Mix":
        """In which each row counts so many times as much."""
        part = copy(self)
        part.information = self.information * factors
        part._use(self.basis)
        return part

    def residuals(self, features: Floats, covariates: Floats | None = None) -> Floats:
        """What the given columns leave unexplained, rows by features. `covariates` are further functions of them."""
        left = features - self._regression.fitted(features)
        if covariates is None:
            return left
        return left - least_squares(self.residuals(covariates), left, self.information)

    def contrast(self, covariates: Floats | None = None) -> Floats:
        """What the given columns leave unexplained of each row's label, times its weight.

        One step of Newton's method takes out what the basis explains and the classifier did not. So these add up to 0
        against every function of the basis.
        """
        working = (self.labels.targets - self.chances) / (self.chances * (1 - self.chances))
        return self.information * self.residuals(working[:, None], covariates)[:, 0]

    def missed(self, values: Floats) -> Floats:
        """One more function of the given columns: what trees find of these values that the basis does not."""
        if not self._needs_trees:
            return np.zeros((len(values), 1))
        left = self.residuals(values[:, None])[:, 0]
        points = np.column_stack([self.basis.points, self.fit.held_out, values - left])
        return standardised(by_trees(points, left, self.splits, self.fit.threads))

    def learnt_pvalue(self, scores: Floats, design: Design, covariates: Floats | None = None) -> float:
        """That held-out scores are no higher in x than in y, for the same mix."""
        (t,), freedom = self.test(scores[:, None], design, covariates)
        return float(stdtr(freedom, -t / _LEARNT_VARIANCE**0.5))

    def test(self, features: Floats, design: Design, covariates: Floats | None = None) -> MixTest:
        residuals = self.residuals(features, covariates)
        terms = self._label_residuals[:, None] * residuals
        sums = terms.sum(axis=0)
        # The spread of the terms is right whatever the model of the mix, but is too small where a rare label happens
        # not to occur. The model's own variance is right there.
        squares = terms**2
        of_rows = self.labels.weights * self.information
        variances = np.maximum(1 / (1 - self.leverages) @ squares, of_rows @ residuals**2)
        freedom = float(len(terms))
        if design.row_units is not None:
            # The variance grows as that of the units' sums exceeds that of the rows (Liang and Zeger, 1986).
            units = indicators(design.row_units).T
            shares = units @ self.information / self.information.sum()
            freedom = max(1.0, min(1 / (shares @ shares), design.effective_units.sum()) - 2)
            centred = units @ terms - np.outer(shares, sums)
            variances *= (centred**2).sum(axis=0) * (1 + 2 / freedom) / np.maximum(squares.sum(axis=0), 1e-300)
        # A feature that the mix determines leaves only the error of a curve, which is no evidence.
        floor = DETERMINED * features.var(axis=0) * of_rows.sum()
        return MixTest(np.where(floor > 1e-18, sums / np.sqrt(variances + floor + 1e-300), 0.0), freedom)

    def _use(self, basis: Basis) -> None:
        self.basis = basis
        self._regression = Regression(basis, self.information)
        self.leverages = self._regression.leverages
        self._label_residuals = self.contrast()

    @property
    def _needs_trees(self) -> bool:
        """A curve or the strata already hold every function of one column."""
        return len(self.fit.pair.fields) > 1 and not self.basis.is_complete
