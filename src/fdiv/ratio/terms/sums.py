"""Sums over the terms' sparse design matrices, compiled."""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.compiler import kernel
from fdiv.profiles.binning.grid import Residuals
from fdiv.ratio.terms.term import Basis, Term


def starts_of(terms: Sequence[Term]) -> Integers:
    """Where each term's coefficients begin, after the intercept, and where the last end."""
    return 1 + offsets(np.array([term.size for term in terms]))


def normal_equations(terms: Sequence[Term], bases: Sequence[Basis], residuals: Residuals) -> tuple[Floats, Floats]:
    """The gradient and the Hessian of the log likelihood, with an intercept first."""
    starts = starts_of(terms)
    gradient = np.zeros(starts[-1])
    # Half of the Hessian, to which its transpose is added.
    half = np.zeros((starts[-1], starts[-1]))
    gradient[0] = residuals.values.sum()
    half[0, 0] = residuals.variances.sum() / 2
    slots = [(start, *slot) for start, basis in zip(starts, bases, strict=False) for slot in zip(*basis, strict=True)]
    for count, (start, coefficients, weights) in enumerate(slots):
        weighted = weights * residuals.variances
        _add_totals(coefficients, weights, residuals.values, gradient[start:])
        _add_totals(coefficients, weights, residuals.variances, half[0, start:])
        for other_start, other_coefficients, other_weights in slots[:count]:
            _add_products(other_coefficients, other_weights, coefficients, weighted, other_start, start, half)
        _add_products(coefficients, weights, coefficients, weighted / 2, start, start, half)
    return gradient, half + half.T


@kernel
def add_values(places: Integers, weights: Floats, coefficients: Floats, values: Floats) -> None:
    for slot in range(len(places)):
        for row in range(len(values)):
            values[row] += coefficients[np.uintp(places[slot, row])] * weights[slot, row]


@kernel
def _add_totals(places: Integers, weights: Floats, values: Floats, totals: Floats) -> None:
    for row in range(len(places)):
        totals[np.uintp(places[row])] += weights[row] * values[row]


@kernel
def _add_products(
    first: Integers, weights: Floats, second: Integers, values: Floats, top: int, left: int, totals: Floats
) -> None:
    for row in range(len(first)):
        totals[np.uintp(top + first[row]), np.uintp(left + second[row])] += weights[row] * values[row]
