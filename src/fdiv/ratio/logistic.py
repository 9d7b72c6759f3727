"""Small logistic regressions by Newton's method.

A comparison needs hundreds, with offsets, fractional labels, warm starts and coefficients that may not be negative,
which scikit-learn's does not take together.
"""

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from fdiv._core.arrays import Floats
from fdiv.inference.cross_fitting import Labels

# The search ends when a step would gain under a twentieth of a nat, far below the noise of any fit.
_CONVERGED = 0.05
_MOST_STEPS, _MOST_HALVINGS = 30, 20
# Keeps the Hessian invertible where the classes are separated.
_JITTER = 1e-9


def log_loss(logits: Floats, targets: Floats, weights: Floats | float = 1.0) -> float:
    # log(1 + eˡ) − tl, in a form that cannot overflow. It works in place, since fits spend much of their time here.
    losses = np.copysign(logits, -1.0)
    np.exp(losses, out=losses)
    losses += 1
    np.log(losses, out=losses)
    losses += logits * ((logits > 0) - targets)
    losses *= weights
    return float(losses.sum())


def log_odds(labels: Labels) -> float:
    """Of a target of 1."""
    return float(np.log(labels.weights @ labels.targets / (labels.weights @ (1 - labels.targets))))


def fit(
    design: Floats, labels: Labels, ridge: float | Floats, *, start: Floats | None = None, non_negative: bool = False
) -> Floats:
    """The coefficients of a design whose first column is the intercept, which is neither penalised nor constrained."""
    targets, weights, offsets = labels
    penalty = np.r_[_JITTER, np.broadcast_to(ridge, design.shape[1] - 1)]

    def evaluated(coefficients: Floats) -> tuple[Floats, float]:
        logits = offsets + design @ coefficients
        return logits, log_loss(logits, targets, weights) + float(penalty @ coefficients**2) / 2

    coefficients = np.zeros(design.shape[1]) if start is None else start
    logits, loss = evaluated(coefficients)
    for _ in range(_MOST_STEPS):
        chances = expit(logits)
        weighted = design * np.sqrt(weights * chances * (1 - chances) + _JITTER)[:, None]
        hessian = weighted.T @ weighted + np.diag(penalty)
        descent = design.T @ (weights * (targets - chances)) - penalty * coefficients
        if non_negative:
            step = _non_negative_minimum(hessian, descent + hessian @ coefficients) - coefficients
        else:
            step = np.linalg.solve(hessian, descent)
        if descent @ step < _CONVERGED:
            return coefficients + step
        for halvings in range(_MOST_HALVINGS):
            trial = coefficients + step / 2**halvings
            logits, trial_loss = evaluated(trial)
            if trial_loss < loss:
                break
        coefficients, loss = trial, trial_loss
    return coefficients


def _non_negative_minimum(hessian: Floats, linear: Floats) -> Floats:
    """Of x·Hx/2 − linear·x, with the first coordinate free. Eliminating it leaves non-negative least squares."""
    on_first = hessian[0, 1:] / hessian[0, 0]
    factor = np.linalg.cholesky(hessian[1:, 1:] - np.outer(on_first, hessian[0, 1:]))
    rest = nnls(factor.T, np.linalg.solve(factor, linear[1:] - on_first * linear[0]), maxiter=1000)[0]
    return np.r_[linear[0] / hessian[0, 0] - on_first @ rest, rest]
