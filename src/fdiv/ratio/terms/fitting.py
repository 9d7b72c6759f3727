"""The coefficients of a growing set of terms, under priors whose variances the data choose (MacKay, 1992)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, log_expit, logit, softmax

from fdiv._core.arrays import Floats, Integers
from fdiv.inference.cross_fitting import Labels
from fdiv.profiles.binning.grid import Residuals
from fdiv.ratio.logistic import log_loss
from fdiv.ratio.terms.sums import add_values, gradient_of, hessian_of, joined, starts_of
from fdiv.ratio.terms.term import Basis, Term, block_diagonal

# A term with more values is fitted once, a value at a time.
MOST_JOINT_LEVELS = 256
# One step of Newton's method refits the latest terms that fit in so many products and coefficients, about 0.1 s.
_PRODUCTS, _COEFFICIENTS = 100_000_000, 400
# Steps end when one gains under half a nat, or under this share of what all the terms have.
_MOST_STEPS, _MOST_HALVINGS, _CONVERGED, _CONVERGED_SHARE = 10, 12, 0.5, 0.002
# The Hessian is kept until some row's log odds have moved this far. No curvature has then changed by more than e to
# this power, and under a factor of 2 Newton's steps still converge.
_STALE = 0.5
# The prior variances that are tried, in squared log odds: from a shift that a million rows can just show, to certainty.
_VARIANCES = np.geomspace(1e-5, 1e2, 29)
# The shifts in log odds that a category may have, finest near 0 and reaching ±8.
_SHIFTS = np.sinh(np.linspace(-2.8, 2.8, 31))
# Their distribution takes so many steps of EM, and each keeps this part of a category so that none dies out.
_EM_STEPS, _PRIOR_LEVELS = 50, 0.01


class TermFit:
    def __init__(self, codes: Integers, labels: Labels) -> None:
        self._codes = codes
        self._labels = labels
        self.terms: list[Term] = []
        self.intercept = 0.0
        self._refitted: list[tuple[Term, Basis]] = []
        share = np.clip(np.average(labels.targets, weights=labels.weights), 1e-9, 1 - 1e-9)
        self._logits: Floats = labels.offsets + logit(share)
        self._first_loss = self._loss(self._logits)

    def residuals(self) -> Residuals:
        targets, weights, _ = self._labels
        chances = expit(self._logits)
        return Residuals(weights * (targets - chances), weights * chances * (1 - chances))

    def log_evidence(self, terms: Sequence[Term], residuals: Residuals) -> float:
        """For adding these, by Laplace's approximation, at their coefficients' best variance, which they keep."""
        gradient, curvatures = self._diagonalised(terms, residuals)
        scaled = _VARIANCES[:, None] * np.maximum(curvatures, 0)
        evidence = (_VARIANCES[:, None] * gradient**2 / (1 + scaled) - np.log1p(scaled)).sum(axis=1) / 2
        for term in terms:
            term.variance = _VARIANCES[evidence.argmax()]
        return float(evidence.max())

    def add(self, terms: Sequence[Term]) -> None:
        self.terms += terms
        for term in terms:
            basis = term.basis(self._codes)
            if term.size > MOST_JOINT_LEVELS and len(basis.coefficients) == 1:
                term.coefficients = _shrunken_shifts(
                    basis.coefficients[0], term.size, self._labels, expit(self._logits)
                )
                self._logits = self._logits + term.values(basis)
            else:
                self._refitted.append((term, basis))
        while len(self._refitted) > len(terms) and self._is_too_large():
            del self._refitted[0]
        self._refit()

    def _loss(self, logits: Floats) -> float:
        return log_loss(logits, self._labels.targets, self._labels.weights)

    def _is_too_large(self) -> bool:
        slots = sum(len(basis.coefficients) for _, basis in self._refitted)
        return slots**2 * len(self._logits) > _PRODUCTS or sum(term.size for term, _ in self._refitted) > _COEFFICIENTS

    def _diagonalised(self, terms: Sequence[Term], residuals: Residuals) -> tuple[Floats, Floats]:
        """The gradient and the curvatures, along directions that are independent in both the prior and the data."""
        bases = [term.basis(self._codes) for term in terms]
        if len(terms) == len(bases[0].coefficients) == 1:
            # Each row has one coefficient, so the Hessian is diagonal already.
            (levels,), (weights,) = bases[0]
            gradient, curvatures = (np.bincount(levels, each * weights).astype(float) for each in residuals)
            return gradient, curvatures * (1 - curvatures / residuals.variances.sum())
        design = joined(terms, bases, len(self._logits))
        size = starts_of(terms)[-1]
        gradient = gradient_of(design, size, residuals)
        hessian = hessian_of(design, size, residuals)
        # The intercept is free.
        hessian = hessian[1:, 1:] - np.outer(hessian[0, 1:], hessian[0, 1:]) / hessian[0, 0]
        root = np.linalg.cholesky(block_diagonal(*(term.prior for term in terms)))
        curvatures, directions = np.linalg.eigh(root.T @ hessian @ root)
        return gradient[1:] @ root @ directions, curvatures

    def _refit(self) -> None:
        """Newton's method on the coefficients, in turn with MacKay's update of each term's variance."""
        terms = [term for term, _ in self._refitted]
        design = joined(terms, [basis for _, basis in self._refitted], len(self._logits))
        blocks = [slice(*ends) for ends in pairwise(starts_of(terms))]
        precisions = [np.linalg.inv(term.prior) for term in terms]
        coefficients = np.concatenate([[0.0], *(term.coefficients for term in terms)])
        loss = self._loss(self._logits)
        moved = np.inf
        for _ in range(_MOST_STEPS):
            residuals = self.residuals()
            gradient = gradient_of(design, len(coefficients), residuals)
            if moved > _STALE:
                hessian = hessian_of(design, len(coefficients), residuals)
                moved = 0.0
            of_terms = (each / term.variance for each, term in zip(precisions, terms, strict=True))
            penalty = block_diagonal(1e-6 * np.eye(1), *of_terms)
            factor = cho_factor(hessian + penalty, check_finite=False)
            step = cho_solve(factor, gradient - penalty @ coefficients, check_finite=False)
            moves = np.zeros(len(self._logits))
            add_values(design.coefficients, design.weights, step, moves)

            before = loss + coefficients @ penalty @ coefficients / 2
            for length in 0.5 ** np.arange(_MOST_HALVINGS):
                trial = coefficients + length * step
                loss = self._loss(self._logits + length * moves)
                after = loss + trial @ penalty @ trial / 2
                if after <= before:
                    break
            coefficients = trial
            self._logits = self._logits + length * moves
            moved += length * np.abs(moves).max()
            self.intercept += length * step[0]

            well_determined = np.diag(cho_solve(factor, hessian, check_finite=False))
            for term, block, precision in zip(terms, blocks, precisions, strict=True):
                term.coefficients = coefficients[block]
                variance = term.coefficients @ precision @ term.coefficients / max(well_determined[block].sum(), 1e-3)
                term.variance = float(np.clip(variance, _VARIANCES[0] / 10, _VARIANCES[-1]))
            if before - after < max(_CONVERGED, _CONVERGED_SHARE * (self._first_loss - loss)):
                break


def _shrunken_shifts(levels: Integers, count: int, labels: Labels, chances: Floats) -> Floats:
    """Each level's shift in log odds, under the distribution of shifts that best explains them all.

    That distribution (Kiefer and Wolfowitz, 1956) may be a bell, a few outliers, or a lump of one sample's levels.
    """
    sizes = np.bincount(levels, labels.weights, count)
    is_seen = sizes > 0
    ones = np.bincount(levels, labels.weights * labels.targets, count)[is_seen]
    zeros = sizes[is_seen] - ones
    expected = np.bincount(levels, labels.weights * chances, count)[is_seen] / sizes[is_seen]
    baseline = logit(expected.clip(1e-6, 1 - 1e-6))
    logits = baseline[:, None] + _SHIFTS
    likelihood = softmax(ones[:, None] * log_expit(logits) + zeros[:, None] * log_expit(-logits), axis=1)

    prior = np.full(len(_SHIFTS), 1 / len(_SHIFTS))
    for _ in range(_EM_STEPS):
        levels_at = prior * (1 / (likelihood @ prior) @ likelihood) + _PRIOR_LEVELS
        prior = levels_at / levels_at.sum()
    posterior = likelihood * prior
    shifts = np.zeros(count)
    shifts[is_seen] = (
        np.log((posterior * expit(logits)).sum(axis=1) / (posterior * expit(-logits)).sum(axis=1)) - baseline
    )
    # A level with no training rows is most like those with one.
    is_single = np.bincount(levels, minlength=count) == 1
    shifts[~is_seen] = shifts[is_single].mean() if is_single.any() else 0.0
    return shifts
