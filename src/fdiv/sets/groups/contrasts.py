"""Labels as contrasts between sets, and the other labellings that chance might as well have made.

A contrast has a number for each set. Its product with a weighted feature is the labels' effect on that feature, in a
regression on them and on what is given. Labels are permuted within strata and then adjusted again. That is exact for
batches and pairs, and holds in large samples for covariates. Winkler et al. (2014) compare such schemes.
"""

from collections import Counter

import numpy as np
from scipy.linalg import orth
from scipy.special import gammaln

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv.sets.groups.labels import Given, Labels

# What is left of a predictor, or of a set's own weight, is rounding if it is under this.
_ROUNDING = 1e-8
# Each of so many steps leaves about the leverage of the bias before it.
_CORRECTIONS = 4


class Contrasts:
    def __init__(self, labels: Labels, given: Given, variances: Floats) -> None:
        """A set weighs in inverse proportion to its variance."""
        self._labels = labels
        self._strata = given.strata
        self._predictors = labels.predictors
        self.weights = variances.min() / variances
        self._roots = np.sqrt(self.weights)[:, None]
        self._basis = orth(self._roots * given.predictors, rcond=_ROUNDING)
        # One less the leverage: the share of a set's variance that its residual keeps.
        self.kept = (1 - (self._basis**2).sum(axis=1)).clip(min=_ROUNDING)
        self._mixing = (np.eye(len(variances)) - self._basis @ self._basis.T) ** 2
        self.freedom = len(variances) - self._basis.shape[1]
        self.observed = self._of(self._predictors[None])[0]
        if not self.observed.any() or self.freedom < 2:
            raise InputError(
                f"The labels follow from what {option('given')} holds, or leave no set to spare, so no test can tell "
                "their effect from its own. Some batches must hold sets with different labels."
            )

    def residuals(self, features: Floats) -> Floats:
        """Weighted, and less what is given. The sets are the last axis but one."""
        weighted = self._roots * features
        return weighted - self._basis @ (self._basis.T @ weighted)

    def variances(self, squares: Floats) -> Floats:
        """Each set's own, from its squared residual, which also holds a little of every other's variance."""
        variances = squares / self.kept
        for _ in range(_CORRECTIONS):
            variances = variances + (squares - self._mixing @ variances) / self.kept
        return variances

    def relabelled(self, count: int, rng: np.random.Generator) -> Floats:
        """Labellings by contrasts by sets."""
        by_stratum = np.argsort(self._strata, kind="stable")
        orders = np.empty((count, len(by_stratum)), int)
        orders[:, by_stratum] = np.argsort(self._strata + rng.random(orders.shape), axis=1)
        return self._of(self._predictors[orders])

    @property
    def least_pvalue(self) -> float:
        """One over the number of labellings that differ by more than the groups' names."""
        table = np.zeros((self._strata.max() + 1, len(self._labels.levels)))
        np.add.at(table, (self._strata, self._labels.codes), 1)
        table = table[np.count_nonzero(table, axis=1) > 1]
        log_labellings = gammaln(table.sum(axis=1) + 1).sum() - gammaln(table + 1).sum()
        # Groups with the same counts in every stratum can swap names, and a trend may do as well backwards.
        alike = Counter(tuple(counts) for counts in table.T if counts.any())
        log_swaps = np.log(2) if self._labels.is_trend else gammaln(np.array([*alike.values()]) + 1.0).sum()
        return float(np.exp(min(0.0, log_swaps - log_labellings)))

    def _of(self, predictors: Floats) -> Floats:
        """Each at unit length, or 0 if nothing is left of it."""
        residuals = self.residuals(predictors).mT
        lengths = np.linalg.norm(residuals, axis=-1, keepdims=True)
        return residuals / np.where(lengths > _ROUNDING, lengths, np.inf)
