"""A term: a smooth curve in one column, a value for each category, the product of two such, or a short rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.binning.rules import Condition
from fdiv.tables.rows import Rows

# Knots reach to this normal score, beyond which one row in 400 lies.
_OUTER_SCORE = 2.8
# In a product's prior, this much of a constant lets each factor also act alone.
_ALONE = 0.3


class Factor(NamedTuple):
    """A basis over one feature's bins. Each bin has weight on at most two of its functions, in so many slots."""

    feature: int
    functions: Integers  # slots by bins
    weights: Floats
    size: int
    prior: Floats | None = None  # the coefficients' covariance, up to a factor; None if they are independent

    @classmethod
    def of_levels(cls, bins: Bins, feature: int, most: int = 2**16) -> "Factor":
        levels = bins.coarse(most) if bins.size > most else np.arange(bins.size)
        return cls(feature, levels[None].astype(np.int32), np.ones((1, bins.size), np.float32), int(levels[-1]) + 1)

    @classmethod
    def of_condition(cls, condition: Condition) -> "Factor":
        holds = condition.holds[None]
        return cls(condition.feature, np.zeros(holds.shape, np.int32), holds.astype(np.float32), 1)

    @classmethod
    @lru_cache(maxsize=256)  # every step of every fold asks for much the same curves
    def of_curve(cls, bins: Bins, feature: int, count: int) -> "Factor":
        """Straight lines between knots at even steps of the normal score, and a coefficient for missing values."""
        scores = bins.normal_scores[:-1]
        knots = _knots(scores, count)
        centres = bins.lows / 2 + bins.highs / 2
        # The bins' values, from 0 at the first knot to 1 at the last.
        span = centres[knots[-1]] - centres[knots[0]] or 1.0
        values = (centres.clip(centres[knots[0]], centres[knots[-1]]) - centres[knots[0]]) / span

        places = np.interp(values, values[knots], np.arange(len(knots)))
        left = np.minimum(places.astype(np.int32), len(knots) - 2)
        functions = np.column_stack([[left, left + 1], [len(knots), len(knots)]]).astype(np.int32)
        weights = np.column_stack([[left + 1 - places, places - left], [1, 0]]).astype(np.float32)
        prior = block_diagonal(_curve_prior(scores[knots], values[knots]), np.eye(1))
        return cls(feature, functions, weights, len(knots) + 1, prior)


class Basis(NamedTuple):
    """A term's sparse design matrix: each row's coefficients and their weights, as slots by rows."""

    coefficients: Integers
    weights: Floats


@dataclass(eq=False)
class Term:
    factors: Sequence[Factor]
    coefficients: Floats
    variance: float = 1.0  # the factor on its prior

    @classmethod
    def of(cls, *factors: Factor) -> "Term":
        return cls(factors, np.zeros(int(np.prod([each.size for each in factors]))))

    @property
    def size(self) -> int:
        return len(self.coefficients)

    @property
    def key(self) -> tuple[tuple[int, int, bool], ...]:
        """Equal for terms that are the same but for their coefficients."""
        return tuple((each.feature, each.size, each.prior is None) for each in self.factors)

    @property
    def prior(self) -> Floats:
        own = [np.eye(each.size) if each.prior is None else each.prior for each in self.factors]
        if len(own) == 1:
            return own[0]
        return reduce(np.kron, [each + _ALONE if len(each) > 1 else each for each in own])

    def basis(self, codes: Mapping[int, Integers] | Integers) -> Basis:
        """`codes` has those of each feature."""
        first, *rest = self.factors
        coefficients = first.functions.take(codes[first.feature], 1)
        weights = first.weights.take(codes[first.feature], 1)
        for each in rest:
            own = codes[each.feature]
            coefficients = (coefficients[:, None] * each.size + each.functions.take(own, 1)).reshape(-1, len(own))
            weights = (weights[:, None] * each.weights.take(own, 1)).reshape(-1, len(own))
        return Basis(coefficients, weights)

    def values(self, basis: Basis) -> Floats:
        return (self.coefficients[basis.coefficients] * basis.weights).sum(axis=0)


@dataclass(frozen=True, eq=False)
class TermModel:
    features: Sequence[Bins]
    terms: Sequence[Term]
    intercept: float

    def __call__(self, rows: Rows) -> Floats:
        codes = {each.feature: rows[self.features[each.feature]] for term in self.terms for each in term.factors}
        scores = np.full(len(rows), self.intercept)
        for term in self.terms:
            scores += term.values(term.basis(codes))
        return scores[:, None]


def block_diagonal(*blocks: Floats) -> Floats:
    """Of square blocks. SciPy's `block_diag` takes ten times as long on small ones, and a fit needs hundreds."""
    starts = offsets(np.array([len(block) for block in blocks])).tolist()
    matrix = np.zeros((starts[-1], starts[-1]))
    for start, block in zip(starts, blocks, strict=False):
        matrix[start : start + len(block), start : start + len(block)] = block
    return matrix


def _knots(scores: Floats, count: int) -> Integers:
    """The bins nearest to even steps of the score, and the first at or past the last step."""
    wanted = np.linspace(max(scores[0], -_OUTER_SCORE), min(scores[-1], _OUTER_SCORE), count)
    nearest = np.abs(scores[:, None] - wanted).argmin(axis=0)
    knots = np.union1d(nearest, [scores[1:].searchsorted(wanted[-1])])
    return knots if len(knots) > 1 else np.array([0, len(scores) - 1])


def _curve_prior(scores: Floats, values: Floats) -> Floats:
    """A curve is as likely to be straight in the score, straight in the value itself, or otherwise smooth."""
    # Centred at the median, and stretched to somewhat less than the scores' range, since its tails are longer.
    straight = (values - np.interp(0, scores, values)) * np.ptp(scores) / 1.5
    smooth = np.exp(-((scores[:, None] - scores) ** 2) / 2) + 0.01 * np.eye(len(scores))
    return (np.outer(scores, scores) + np.outer(straight, straight) + smooth) / 3
