"""Finds the columns, and the products of columns, that tell the samples apart."""

import numpy as np
from scipy.special import chdtri, expit

from fdiv._core.arrays import Floats, Integers
from fdiv.ratio import logistic

# Among more columns than this, only the correlations of all pairs are screened, and the rest for the leading ones.
_MOST_PAIRED = 200
_MOST_TERMS = 24
# The chance of picking a column that does not differ.
_FALSE_PICK = 0.02


def evidence(ranks: Floats, targets: Floats) -> Floats:
    """How clearly each column's ranks differ, alone or times another's. Chance seldom gives more than 1."""
    rows = ranks[:8000]
    centred = targets[:8000] - targets[:8000].mean()
    centred /= np.linalg.norm(centred) or 1.0
    first = rows - 0.5
    basis = np.stack([first, np.abs(first)], axis=2)
    basis -= basis.mean(axis=0)
    basis /= basis.std(axis=0) + 1e-9
    strengths = (np.tensordot(centred, basis, 1) ** 2).sum(axis=1) / chdtri(2, _FALSE_PICK / rows.shape[1])

    paired = np.argsort(-strengths, kind="stable")[: _MOST_PAIRED // 2]
    paired = (
        np.union1d(paired, _in_changed_pairs(basis[:, :, 0], centred))
        if rows.shape[1] > _MOST_PAIRED
        else np.arange(rows.shape[1])
    )
    flat = basis[:, paired].reshape(len(rows), -1)
    variances = (flat**2).T @ flat**2 / len(rows) + 1e-9
    pairs = (((flat.T * centred) @ flat) ** 2 / variances).reshape(len(paired), 2, len(paired), 2).sum(axis=(1, 3))
    np.fill_diagonal(pairs, 0)
    strengths[paired] = np.maximum(
        strengths[paired], pairs.max(axis=1) / chdtri(4, 2 * _FALSE_PICK / rows.shape[1] ** 2)
    )
    return strengths


def _in_changed_pairs(standard: Floats, labels: Floats) -> Integers:
    single, largest = standard.astype(np.float32), np.zeros(standard.shape[1])
    for left in range(0, len(largest), 1024):
        changes = np.abs((single[:, left : left + 1024].T * labels.astype(np.float32)) @ single[:, left:])
        np.fill_diagonal(changes, 0)
        largest[left:] = np.maximum(largest[left:], changes.max(axis=0))
        largest[left : left + 1024] = np.maximum(largest[left : left + 1024], changes.max(axis=1))
    return np.argsort(-largest, kind="stable")[: _MOST_PAIRED // 2]


def sparse_quadratic(points: Floats, labels: Floats) -> logistic.Scorer:
    """Logistic regression on columns, squares and products, each added only while it clearly helps."""
    rows, firsts, seconds = logistic.with_intercept(points), [0], [0]
    threshold = 2 * np.log(rows.shape[1] * (rows.shape[1] + 1) / 2) + 2
    used, coefficients = rows[:, :1], np.array([np.log(labels.mean() / (1 - labels.mean()))])
    while used.shape[1] <= _MOST_TERMS:
        chances = expit(used @ coefficients)
        weights = chances * (1 - chances)
        gradients = (rows.T * (labels - chances)) @ rows
        rough = np.triu(gradients**2 / ((rows.T**2 * weights) @ rows**2 + 1))
        i, j = np.unravel_index(np.argsort(-rough, axis=None, kind="stable")[:32], rough.shape)
        # The score test allows for what the terms already in the model explain.
        candidates = rows[:, i] * rows[:, j]
        overlap = (used.T * weights) @ candidates
        explained = (overlap * np.linalg.solve((used.T * weights) @ used + 1e-6 * np.eye(used.shape[1]), overlap)).sum(
            0
        )
        gains = gradients[i, j] ** 2 / (weights @ candidates**2 - explained + 1)
        if gains.max() < threshold:
            break
        best = gains.argmax()
        firsts, seconds = [*firsts, i[best]], [*seconds, j[best]]
        used = rows[:, firsts] * rows[:, seconds]
        coefficients = logistic.fit(used, labels, 1.0, np.r_[coefficients, 0])
    return lambda new: [((padded := logistic.with_intercept(new))[:, firsts] * padded[:, seconds]) @ coefficients]
