"""Logistic regression on a few terms, each added only when the evidence for it outweighs the search that found it.

A term is a smooth curve in one column, a value for each category, the product of two such, or a short rule. Where
nothing differs no term is added, so a fault in a handful of rows is not lost in the noise of fitting the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import expit, log_expit, softmax

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.compiler import kernel
from fdiv._runtime.threads import checkpoint
from fdiv.ratio.bins import REPEATS, Binned
from fdiv.ratio.grid import Grid
from fdiv.ratio.logistic import log_loss
from fdiv.ratio.views import Rows

_MOST_TERMS = 30
# The search ends once a term would add less than this share of what the model has gained.
_NEGLIGIBLE = 0.004
# One step of Newton's method refits the latest terms that fit in so many products and coefficients.
_PRODUCTS, _COEFFICIENTS = 100_000_000, 400
# A term with more values is fitted once, a value at a time.
_MOST_JOINT_LEVELS = 256
_VARIANCES = np.geomspace(1e-5, 1e2, 29)
_EFFECTS = np.sinh(np.linspace(-2.8, 2.8, 31))


class _Factor(NamedTuple):
    """A basis over one feature's bins. Each bin has weight on at most two of its functions."""

    feature: int
    slots: Integers  # their positions, as slots by bins
    weight: Floats
    size: int
    prior: Floats | None = None  # the coefficients' covariance, up to a factor; None if they are independent


class _Term:
    def __init__(self, *factors: _Factor) -> None:
        self.factors, self.size = factors, int(np.prod([each.size for each in factors]))
        self.coefficients: Floats = np.zeros(self.size)
        self.variance = 1.0
        self.key = tuple((each.feature, each.size, each.prior is None) for each in factors)

    def design(self, codes: Mapping[int, Integers] | Integers) -> tuple[Integers, Floats]:
        """Each row's coefficients and their weights, as slots by rows."""
        first, *rest = self.factors
        index, weight = first.slots.take(codes[first.feature], 1), first.weight.take(codes[first.feature], 1)
        for each in rest:
            own = codes[each.feature]
            index = (index[:, None] * each.size + each.slots.take(own, 1)).reshape(-1, len(own))
            weight = (weight[:, None] * each.weight.take(own, 1)).reshape(-1, len(own))
        return index, weight

    def values(self, index: Integers, weight: Floats) -> Floats:
        return (self.coefficients[index] * weight).sum(axis=0)

    @property
    def prior(self) -> Floats:
        own = [np.eye(each.size) if each.prior is None else each.prior for each in self.factors]
        # In a product, the constant lets each factor also act alone.
        return own[0] if len(own) == 1 else reduce(np.kron, [each + 0.3 * (len(each) > 1) for each in own])


def fit_terms(features: Sequence[Binned], codes: Integers, targets: Floats, counts: Floats) -> "TermModel":
    """`codes` is features by rows, which are in random order. `counts` is how much each row counts."""
    search, gained = _Search(Grid(features, codes), targets, counts), 0.0
    for _ in range(_MOST_TERMS if 0 < targets.mean() < 1 else 0):
        checkpoint()
        terms, gain = search.best_terms()
        if gain <= _NEGLIGIBLE * gained:
            break
        search.add(terms)
        gained += gain
    return TermModel(features, search.terms, search.intercept)


@dataclass(frozen=True)
class TermModel:
    features: Sequence[Binned]
    terms: list[_Term]
    intercept: float

    def __call__(self, rows: Rows) -> list[Floats]:
        codes = {each.feature: rows[self.features[each.feature]] for term in self.terms for each in term.factors}
        return [sum((term.values(*term.design(codes)) for term in self.terms), np.full(len(rows), self.intercept))]


class _Search:
    def __init__(self, grid: Grid, targets: Floats, counts: Floats) -> None:
        self.grid, self.targets, self.counts = grid, targets, counts
        self.terms: list[_Term] = []
        self.active: list[tuple[_Term, Integers, Floats]] = []
        share = float(np.clip(np.average(targets, weights=counts), 1e-9, 1 - 1e-9))
        self.logits: Floats = np.full(len(targets), np.log(share / (1 - share)))
        self.intercept = 0.0
        self.first_loss = log_loss(self.logits, targets, counts)
        self.own = {each.columns[0]: i for i, each in reversed(list(enumerate(grid.features))) if each.role == "value"}

    def best_terms(self) -> tuple[list[_Term], float]:
        """The term or two with the greatest log Bayes factor, and that factor less the cost of the search."""
        grid, features, (residuals, variances) = self.grid, self.grid.features, self._residuals()
        sums, cost = grid.sums(residuals, variances), np.log(len(features)) + 2
        # A running sum of residuals wanders far from 0 if they follow a smooth curve (Anderson and Darling).
        below, above = grid.running(sums)
        wander = (
            (below[0] * above[1] - above[0] * below[1]) ** 2
            / (below[1] * above[1] + 1)
            / (below[1] + above[1] + 1) ** 2
        )
        smooth, by_level = np.add.reduceat(wander * sums[1], grid.starts[:-1]), grid.level_evidence(sums)
        repeats = np.array([not each.is_ordered or REPEATS * each.size <= each.counts.sum() for each in features])

        offers = [([_Term(_curve(features[i], i, 12))], cost) for i in _leading(smooth, 1.5)]
        offers += [([_Term(_levels(features[i], i))], cost) for i in _leading(by_level * repeats, 2.0)]
        broken = [i for i in _leading(smooth, 4.0) if features[i].role == "relation" and len(features[i].columns) < 4]
        for i in broken[:1]:
            # A residual is one difference of curves in its columns. Another may fit better.
            offers.append(([_Term(self._basis(self.own[column], 12)) for column in features[i].columns], cost))
        own = np.array(sorted(self.own.values()))
        ranked = own[np.argsort(-np.maximum(np.sqrt(2 * smooth), by_level)[own], kind="stable")]
        for pair in grid.best_pairs(residuals, variances, ranked, 2):
            offers.append(([self._product(*sorted(pair))], 2 * cost - 2))
        known = {term.key for term in self.terms}
        offers = [([term for term in terms if term.key not in known], price) for terms, price in offers]
        found = [(terms, self._evidence(terms, residuals, variances) - price) for terms, price in offers if terms]

        rule, gain = grid.best_rule(residuals, variances, sums)
        if gain > 0:
            term = _Term(
                *(
                    _Factor(c.feature, np.zeros((1, len(c.holds)), np.int32), c.holds[None].astype(np.float32), 1)
                    for c in rule
                )
            )
            found.append(([term], self._evidence([term], residuals, variances) - sum(each.cost for each in rule)))
        return max(found, key=lambda each: each[1], default=([], 0.0))

    def add(self, terms: list[_Term]) -> None:
        self.terms += terms
        for term in terms:
            index, weight = term.design(self.grid.codes)
            if term.size > _MOST_JOINT_LEVELS and len(index) == 1:
                term.coefficients = _shrunken_effects(
                    index[0], term.size, self.targets, expit(self.logits), self.counts
                )
                self.logits = self.logits + term.values(index, weight)
            else:
                self.active.append((term, index, weight))
        while len(self.active) > len(terms) and (
            sum(len(index) for _, index, _ in self.active) ** 2 * len(self.targets) > _PRODUCTS
            or sum(term.size for term, _, _ in self.active) > _COEFFICIENTS
        ):
            self.active.pop(0)
        self._refit()

    def _residuals(self) -> tuple[Floats, Floats]:
        chances = expit(self.logits)
        return self.counts * (self.targets - chances), self.counts * chances * (1 - chances)

    def _basis(self, feature: int, knots: int, most_levels: int = _MOST_JOINT_LEVELS) -> _Factor:
        binned = self.grid.features[feature]
        return (
            _levels(binned, feature, most_levels)
            if not binned.is_ordered or binned.size <= 4
            else _curve(binned, feature, knots)
        )

    def _product(self, *pair: int) -> _Term:
        if any(self.grid.ordered[i] and self.grid.sizes[i] > 4 for i in pair):
            return _Term(*(self._basis(i, 6, 36) for i in pair))
        return _Term(*(self._basis(i, 6, 1000) for i in pair))

    def _evidence(self, terms: list[_Term], residuals: Floats, variances: Floats) -> float:
        """By Laplace's approximation, at the best variance for their coefficients, which they keep."""
        designs = [term.design(self.grid.codes) for term in terms]
        if len(terms) == len(designs[0][0]) == 1:
            (index,), (weight,) = designs[0]
            pulls, curvatures = (np.bincount(index, each * weight) for each in (residuals, variances))
            curvatures *= 1 - curvatures / variances.sum()
        else:
            gradient, hessian = _normal_equations(terms, designs, residuals, variances)
            # The intercept is free.
            hessian = hessian[1:, 1:] - np.outer(hessian[0, 1:], hessian[0, 1:]) / hessian[0, 0]
            root = np.linalg.cholesky(block_diag(*(term.prior for term in terms)))
            curvatures, directions = np.linalg.eigh(root.T @ hessian @ root)
            pulls = gradient[1:] @ root @ directions
        scaled = _VARIANCES[:, None] * np.maximum(curvatures, 0)
        evidence = (_VARIANCES[:, None] * pulls**2 / (1 + scaled) - np.log1p(scaled)).sum(axis=1) / 2
        for term in terms:
            term.variance = _VARIANCES[evidence.argmax()]
        return float(evidence.max())

    def _refit(self) -> None:
        """Newton's method on the coefficients, and MacKay's update of each term's variance."""
        terms, designs = [term for term, _, _ in self.active], [(index, weight) for _, index, weight in self.active]
        places = offsets(np.array([1, *(term.size for term in terms)]))[1:]
        blocks = [slice(*ends) for ends in pairwise(places)]
        precisions = [np.linalg.inv(term.prior) for term in terms]
        coefficients = np.concatenate([[0.0], *(term.coefficients for term in terms)])
        loss = log_loss(self.logits, self.targets, self.counts)
        for _ in range(10):
            gradient, hessian = _normal_equations(terms, designs, *self._residuals())
            penalty = block_diag(1e-6, *(each / term.variance for each, term in zip(precisions, terms, strict=True)))
            factor, descent = cho_factor(hessian + penalty, check_finite=False), gradient - penalty @ coefficients
            step = cho_solve(factor, descent, check_finite=False)
            moves = np.full(len(self.logits), step[0])
            for block, design in zip(blocks, designs, strict=True):
                _add_values(*design, step[block], moves)
            before = loss + coefficients @ penalty @ coefficients / 2
            for size in 0.5 ** np.arange(12):
                trial, loss = (
                    coefficients + size * step,
                    log_loss(self.logits + size * moves, self.targets, self.counts),
                )
                if (after := loss + trial @ penalty @ trial / 2) <= before:
                    break
            coefficients, self.logits = trial, self.logits + size * moves
            self.intercept += size * step[0]
            learnt = np.diag(cho_solve(factor, hessian, check_finite=False))
            for term, block, precision in zip(terms, blocks, precisions, strict=True):
                term.coefficients = own = coefficients[block]
                term.variance = float(np.clip(own @ precision @ own / max(learnt[block].sum(), 1e-3), 1e-6, 100))
            if before - after < max(0.5, 0.002 * (self.first_loss - loss)):
                break


def _leading(evidence: Floats, least: float) -> list[int]:
    return [i for i in np.argsort(-evidence, kind="stable")[:2].tolist() if evidence[i] > least]


def _levels(binned: Binned, feature: int, most: int = 2**16) -> _Factor:
    index = binned.coarse(most) if binned.size > most else np.arange(binned.size)
    return _Factor(feature, index[None].astype(np.int32), np.ones((1, len(index)), np.float32), int(index[-1]) + 1)


def _curve(binned: Binned, feature: int, count: int) -> _Factor:
    """Straight lines between knots at even steps of the normal score, and one more coefficient for missing values."""
    scores, centres = binned.scores[:-1], binned.lows / 2 + binned.highs / 2
    wanted = np.linspace(max(scores[0], -2.8), min(scores[-1], 2.8), count)
    knots = np.unique(
        [np.abs(scores[:, None] - wanted).argmin(axis=0), np.full(count, scores[1:].searchsorted(wanted[-1]))]
    )
    knots = knots if len(knots) > 1 else np.array([0, len(scores) - 1])
    unit = np.abs(centres[knots] - centres[knots[0]]).max() or 1.0
    places = np.interp(
        (centres.clip(*centres[knots[[0, -1]]]) - centres[knots[0]]) / unit,
        (centres[knots] - centres[knots[0]]) / unit,
        np.arange(len(knots)),
    )
    first = np.minimum(places.astype(np.int32), len(knots) - 2)
    index = np.column_stack([[first, first + 1], [len(knots)] * 2]).astype(np.int32)
    weight = np.column_stack([[first + 1 - places, places - first], [1, 0]]).astype(np.float32)
    # Curves are likely to be straight in the score or in the value itself, and otherwise smooth.
    at, raw = scores[knots], (centres[knots] - centres[knots[0]]) / unit
    raw = (raw - np.interp(0, at, raw)) * np.ptp(at) / 1.5
    prior = np.outer(at, at) + np.outer(raw, raw) + np.exp(-((at[:, None] - at) ** 2) / 2) + 0.01 * np.eye(len(at))
    return _Factor(feature, index, weight, len(knots) + 1, block_diag(prior / 3, 1.0))


def _shrunken_effects(levels: Integers, count: int, targets: Floats, chances: Floats, counts: Floats) -> Floats:
    """Each level's shift in log odds, under the spread of shifts that best explains them all (Kiefer and Wolfowitz).

    That spread may be a bell, a few outliers, or a lump of levels that only one sample has.
    """
    sizes, ones = np.bincount(levels, counts, count), np.bincount(levels, counts * targets, count)
    seen = sizes > 0
    expected = (np.bincount(levels, counts * chances, count)[seen] / sizes[seen]).clip(1e-6, 1 - 1e-6)
    logits = np.log(expected / (1 - expected))[:, None] + _EFFECTS
    likelihood = softmax(ones[seen, None] * log_expit(logits) + (sizes - ones)[seen, None] * log_expit(-logits), axis=1)
    prior = np.full(len(_EFFECTS), 1 / len(_EFFECTS))
    for _ in range(50):
        prior = (prior * (1 / (likelihood @ prior) @ likelihood) + 0.01) / (len(logits) + 0.01 * len(prior))
    posterior = likelihood * prior
    effects = np.zeros(count)
    effects[seen] = np.log((posterior * expit(logits)).sum(axis=1) / (posterior * expit(-logits)).sum(axis=1))
    effects[seen] -= np.log(expected / (1 - expected))
    # A level with no training rows is most like those with one.
    single = np.bincount(levels, minlength=count) == 1
    effects[~seen] = effects[single].mean() if single.any() else 0.0
    return effects


def _normal_equations(
    terms: Sequence[_Term], designs: Sequence[tuple[Integers, Floats]], residuals: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """The gradient and the Hessian of the log likelihood, with an intercept first."""
    places = offsets(np.array([1, *(term.size for term in terms)]))[1:]
    gradient, hessian = np.zeros(places[-1]), np.zeros((places[-1], places[-1]))
    slots = [
        (place, *slot) for place, design in zip(places, designs, strict=False) for slot in zip(*design, strict=True)
    ]
    gradient[0], hessian[0, 0] = residuals.sum(), variances.sum() / 2
    for count, (place, index, weight) in enumerate(slots):
        weighted = weight * variances
        _add_totals(index, weight, residuals, gradient[place:])
        _add_totals(index, weight, variances, hessian[0, place:])
        for other_place, other_index, other_weight in slots[:count]:
            _add_products(other_index, other_weight, index, weighted, other_place, place, hessian)
        _add_products(index, weight, index, weighted / 2, place, place, hessian)
    return gradient, hessian + hessian.T


@kernel
def _add_totals(index: Integers, weight: Floats, values: Floats, totals: Floats) -> None:
    for row in range(len(index)):
        totals[np.uintp(index[row])] += weight[row] * values[row]


@kernel
def _add_products(
    first: Integers, weight: Floats, second: Integers, values: Floats, top: int, left: int, totals: Floats
) -> None:
    for row in range(len(first)):
        totals[np.uintp(top + first[row]), np.uintp(left + second[row])] += weight[row] * values[row]


@kernel
def _add_values(index: Integers, weight: Floats, coefficients: Floats, values: Floats) -> None:
    for slot in range(len(index)):
        for row in range(len(values)):
            values[row] += coefficients[np.uintp(index[slot, row])] * weight[slot, row]
