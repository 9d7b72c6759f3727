"""Sums over the terms' sparse design matrices, compiled."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv._runtime.compiler import kernel
from fdiv.profiles.binning.grid import Residuals
from fdiv.ratio.terms.term import Basis, Term


def starts_of(terms: Sequence[Term]) -> Integers:
    """Where each term's coefficients begin, after the intercept, and where the last end."""
    return 1 + offsets(np.array([term.size for term in terms]))


def joined(terms: Sequence[Term], bases: Sequence[Basis], rows: int) -> Basis:
    """One design matrix, whose coefficients are the intercept and then those of each term."""
    slots = 1 + offsets(np.array([len(basis.weights) for basis in bases]))
    design = Basis(np.zeros((slots[-1], rows), np.int32), np.empty((slots[-1], rows), np.float32))
    design.weights[0] = 1
    for basis, start, (top, bottom) in zip(bases, starts_of(terms).tolist(), pairwise(slots), strict=False):
        np.add(basis.coefficients, start, out=design.coefficients[top:bottom])
        design.weights[top:bottom] = basis.weights
    return design


def gradient_of(design: Basis, size: int, residuals: Residuals) -> Floats:
    """Of the log likelihood, in so many coefficients."""
    gradient = np.zeros(size)
    _add_totals(design.coefficients, design.weights, residuals.values, gradient)
    return gradient


def hessian_of(design: Basis, size: int, residuals: Residuals) -> Floats:
    """Of the log loss, in so many coefficients."""
    half = np.zeros((size, size))
    _add_products(design.coefficients, design.weights, residuals.variances, half)
    return half + half.T


@kernel
def add_values(places: Integers, weights: Floats, coefficients: Floats, values: Floats) -> None:
    for slot in range(len(places)):
        for row in range(len(values)):
            values[row] += coefficients[np.uintp(places[slot, row])] * weights[slot, row]


@kernel
def _add_totals(places: Integers, weights: Floats, values: Floats, totals: Floats) -> None:
    for row in range(len(values)):
        for slot in range(len(places)):
            totals[np.uintp(places[slot, row])] += weights[slot, row] * values[row]


@kernel
def _add_products(places: Integers, weights: Floats, variances: Floats, half: Floats) -> None:
    """Each pair of slots once, and each slot with itself by half."""
    own_places = np.empty(len(places), np.uintp)
    own_weights = np.empty(len(places))
    for row in range(len(variances)):
        for slot in range(len(places)):
            place = own_places[slot] = np.uintp(places[slot, row])
            weight = own_weights[slot] = weights[slot, row]
            curvature = weight * variances[row]
            line = half[place]
            line[place] += curvature * weight / 2
            for earlier in range(slot):
                line[own_places[earlier]] += curvature * own_weights[earlier]
