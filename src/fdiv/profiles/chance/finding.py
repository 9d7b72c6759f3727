"""What a table of counts says, and what every model of its noise has to offer.

A table is samples by parts by cells, with x first. Parts are independent of each other.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import rel_entr

from fdiv._core.arrays import Floats
from fdiv.profiles.counts import Parts

# A noisier value is preferred only if it is larger by so many times its own noise.
_CLEARLY = 3
# However many cells there are, the correction for chance multiplies a value by at most twenty.
_LEAST_ROOM = 0.05
# The normal quantile of a one-sided 95% bound.
_UPPER_Z = 1.645


class Finding(NamedTuple):
    js: float
    noise: float  # how far chance alone moves it
    pvalue: float
    statistic: str | None = None  # the name of the one that gave the p-value

    @classmethod
    def of_test(cls, pvalue: float) -> "Finding":
        """From a test that measures no divergence."""
        return cls(0.0, np.inf, pvalue)

    def upper(self, effective_rows: Floats, unseen_share: float = 0.0) -> float:
        """The largest js that could have given this one, from so many independent rows in each sample.

        A js is nearly a multiple of a noncentral χ², whose root has a constant spread. Its other cells add `noise`.
        Categories that were never seen may differ wholly.
        """
        spread = np.sqrt((1 / effective_rows).sum() / 8)
        root = np.sqrt(self.js + _UPPER_Z * self.noise) + _UPPER_Z * spread
        return float(min(root**2 + unseen_share * np.log(2), np.log(2)))


NOTHING = Finding(0.0, 0.0, 1.0)


class Chance(Protocol):
    """How the samples' counts would differ if the samples did not."""

    @property
    def parts(self) -> Parts:
        """Those in which it needs the rows counted."""

    def of_table(self, table: Floats) -> Finding:
        """For all the cells together."""

    def of_pair(self, table: Floats) -> Finding:
        """For two columns' joint table, in the last two axes. The test is of what it shows beyond its margins."""

    def of_best_split(self, inside: Floats, sizes: Floats) -> Finding:
        """For the clearest of many sets of rows, which may overlap. `sizes` is samples by parts."""

    def split_pvalue(self, inside: Floats, sizes: Floats) -> float:
        """For one set of rows. Both are samples by parts."""

    def mean_pvalue(self, table: Floats, scores: Floats) -> float | None:
        """For the mean of a score that each cell has; None if it cannot be judged."""


def best_of(findings: Sequence[Finding]) -> Finding:
    """The steadiest value that no noisier one clearly exceeds, and Bonferroni's p-value."""
    if not findings:
        return NOTHING
    best, *noisier = sorted(findings, key=lambda each: each.noise)
    for each in noisier:
        if each.js - _CLEARLY * each.noise > best.js:
            best = each
    surest = min(findings, key=lambda each: each.pvalue)
    return best._replace(pvalue=min(1.0, len(findings) * surest.pvalue), statistic=surest.statistic)


def js_terms(cells: np.ndarray, sizes: np.ndarray) -> Floats:
    """Each cell's part of the Jensen-Shannon divergence. The first axis of both is the sample."""
    p, q = cells[0] / sizes[0], cells[1] / sizes[1]
    mixture = (p + q) / 2
    return (rel_entr(p, mixture) + rel_entr(q, mixture)) / 2


def split_js(inside: np.ndarray, sizes: np.ndarray) -> Floats:
    """Between the shares of each of some sets of rows. `inside` is samples by sets."""
    return js_terms(inside, sizes) + js_terms(sizes[:, None] - inside, sizes)


def beyond_chance(js: float, by_chance: float) -> float:
    """A plug-in value, adjusted as mutual information is (Vinh, Epps and Bailey, 2010)."""
    return max(0.0, float(js - by_chance) / max(1 - by_chance / np.log(2), _LEAST_ROOM))
