"""Small logistic regressions by Newton's method. A stack needs hundreds, so each must take a millisecond or so."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from fdiv._core.arrays import Floats

# A fitted model: features to one or more scores for each row.
Scorer = Callable[[Floats], list[Floats]]


def log_loss(logits: Floats, targets: Floats, counts: Floats | float = 1.0) -> float:
    """`counts` is how much each row counts."""
    return float((counts * (np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - targets * logits)).sum())


def with_intercept(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), features])


def fit(
    design: Floats,
    targets: Floats,
    ridge: float | Floats,
    start: Floats | None = None,
    non_negative: bool = False,
    counts: Floats | float = 1.0,
    offsets: Floats | float = 0.0,
) -> Floats:
    """The coefficients of a design whose first column is the intercept, which is neither penalised nor constrained."""
    penalty = np.r_[1e-9, np.broadcast_to(ridge, design.shape[1] - 1)]
    coefficients = np.zeros(design.shape[1]) if start is None else start
    logits = offsets + design @ coefficients
    loss = log_loss(logits, targets, counts) + penalty @ coefficients**2 / 2
    for _ in range(30):
        chances = expit(logits)
        weighted = design * np.sqrt(counts * chances * (1 - chances) + 1e-9)[:, None]
        hessian = weighted.T @ weighted + np.diag(penalty)
        descent = design.T @ (counts * (targets - chances)) - penalty * coefficients
        if non_negative:
            step = _non_negative_minimum(hessian, descent + hessian @ coefficients) - coefficients
        else:
            step = np.linalg.solve(hessian, descent)
        if descent @ step < 0.05:
            return coefficients + step
        for _ in range(20):
            trial = coefficients + step
            logits = offsets + design @ trial
            if (trial_loss := log_loss(logits, targets, counts) + penalty @ trial**2 / 2) < loss:
                break
            step = step / 2
        coefficients, loss = trial, trial_loss
    return coefficients


def ridge_path(features: Floats, targets: Floats, ridges: tuple[float, ...]) -> Scorer:
    """A logit under each penalty, from the strongest down."""
    design = with_intercept(features)
    path = [fit(design, targets, ridges[0])]
    for ridge in ridges[1:]:
        path.append(fit(design, targets, ridge, path[-1]))
    return lambda rows: [each[0] + rows @ each[1:] for each in path]


def _non_negative_minimum(hessian: Floats, linear: Floats) -> Floats:
    """Of x·Hx/2 − linear·x, with the first coordinate free."""
    lean = hessian[0, 1:] / hessian[0, 0]
    factor = np.linalg.cholesky(hessian[1:, 1:] - np.outer(lean, hessian[0, 1:]))
    rest = nnls(factor.T, np.linalg.solve(factor, linear[1:] - lean * linear[0]), maxiter=1000)[0]
    return np.r_[linear[0] / hessian[0, 0] - lean @ rest, rest]
