"""Learners that are logistic regressions: on all of some features, or on a few of their products."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fdiv._core.arrays import Floats
from fdiv.inference.cross_fitting import Labels
from fdiv.ratio import logistic
from fdiv.ratio.features.maps import with_intercept
from fdiv.ratio.learners.base import Linear, Scorer

# A model that needs more products than this is not sparse, and the quadratic learner fits it better.
_MOST_PRODUCTS = 24
# At each step, so many products with the largest gradients get the exact score test.
_SHORTLIST = 32
# Products of standardised columns have coefficients of about 1 at most.
_RIDGE = 1.0


def ridge_path(features: Floats, targets: Floats, ridges: Sequence[float]) -> Scorer:
    """A score under each penalty, from the strongest down."""
    design = with_intercept(features)
    labels = Labels.of(targets)
    path: list[Floats] = []
    for ridge in ridges:
        path.append(logistic.fit(design, labels, ridge, start=path[-1] if path else None))
    coefficients = np.column_stack(path)
    return Linear(coefficients[1:], coefficients[0])


@dataclass(frozen=True, eq=False)
class _Products:
    """Of pairs of columns, where column 0 is the constant."""

    firsts: Sequence[int]
    seconds: Sequence[int]
    coefficients: Floats

    def __call__(self, points: Floats) -> Floats:
        padded = with_intercept(points)
        return (padded[:, self.firsts] * padded[:, self.seconds]) @ self.coefficients[:, None]


def sparse_quadratic(points: Floats, targets: Floats) -> Scorer:
    """Forward selection among columns, squares and products, by Rao's score test."""
    padded = with_intercept(points)
    labels = Labels.of(targets)
    candidates = padded.shape[1] * (padded.shape[1] + 1) / 2
    # The risk inflation criterion (Foster and George, 1994), with Akaike's price for the coefficient.
    threshold = 2 * np.log(candidates) + 2
    firsts, seconds = [0], [0]
    design = padded[:, :1]
    coefficients = np.array([logistic.log_odds(labels)])
    while design.shape[1] <= _MOST_PRODUCTS:
        first, second, score = _best_product(padded, design, targets, expit(design @ coefficients))
        if score < threshold:
            break
        firsts.append(first)
        seconds.append(second)
        design = padded[:, firsts] * padded[:, seconds]
        coefficients = logistic.fit(design, labels, _RIDGE, start=np.r_[coefficients, 0])
    return _Products(firsts, seconds, coefficients)


def _best_product(padded: Floats, design: Floats, targets: Floats, chances: Floats) -> tuple[int, int, float]:
    variances = chances * (1 - chances)
    gradients = (padded.T * (targets - chances)) @ padded
    squares = padded**2
    squares *= np.sqrt(variances)[:, None]
    rough = np.triu(gradients**2 / (squares.T @ squares + _RIDGE))
    firsts, seconds = np.unravel_index(np.argsort(-rough, axis=None, kind="stable")[:_SHORTLIST], rough.shape)

    # The exact test allows for what the terms already in the model explain.
    products = padded[:, firsts] * padded[:, seconds]
    weighted = design.T * variances
    overlap = weighted @ products
    explained = (overlap * np.linalg.solve(weighted @ design + 1e-6 * np.eye(design.shape[1]), overlap)).sum(axis=0)
    scores = gradients[firsts, seconds] ** 2 / (variances @ products**2 - explained + _RIDGE)
    best = scores.argmax()
    return int(firsts[best]), int(seconds[best]), float(scores[best])
