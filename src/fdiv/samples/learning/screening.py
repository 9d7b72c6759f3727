"""Finds the columns, and the products of columns, that tell the samples apart."""

import numpy as np
from scipy.special import chdtri, expit

from fdiv._arrays import Floats, Integers
from fdiv.samples.learning import logistic
from fdiv.samples.learning.views import Views

# Pairs are screened among at most this many columns.
_MOST_PAIRED = 200
_MOST_TERMS = 24
# The chance of picking a column that does not differ.
_FALSE_PICK = 0.02


def telling_columns(views: Views, targets: Floats, rows: Integers, most: int) -> Integers:
    """The columns that differ beyond chance, clearest first."""
    strengths = evidence(views, targets, rows)
    order = np.argsort(-strengths, kind="stable")[:most]
    return order[strengths[order] > 1]


def evidence(views: Views, targets: Floats, rows: Integers) -> Floats:
    """How clearly each column's ranks differ, alone or times another's. Chance seldom gives more than 1."""
    rows = rows[:8000]
    centred = targets[rows] - targets[rows].mean()
    centred /= np.linalg.norm(centred) or 1.0
    first = views.ranks[rows] - 0.5
    basis = np.stack([first, np.abs(first)], axis=2)
    basis -= basis.mean(axis=0)
    basis /= basis.std(axis=0) + 1e-9
    strengths = (np.tensordot(centred, basis, 1) ** 2).sum(axis=1) / chdtri(2, _FALSE_PICK / views.width)

    paired = np.argsort(-strengths, kind="stable")[:_MOST_PAIRED]
    flat = basis[:, paired].reshape(len(rows), -1)
    variances = (flat**2).T @ flat**2 / len(rows) + 1e-9
    pairs = (((flat.T * centred) @ flat) ** 2 / variances).reshape(len(paired), 2, len(paired), 2).sum(axis=(1, 3))
    np.fill_diagonal(pairs, 0)
    strengths[paired] = np.maximum(strengths[paired], pairs.max(axis=1) / chdtri(4, 2 * _FALSE_PICK / len(paired) ** 2))
    return strengths


def sparse_quadratic(points: Floats, targets: Floats, train: Integers) -> list[Floats]:
    """Logistic regression on columns, squares and products, each added only while it clearly helps."""
    padded = logistic.with_intercept(points)
    rows, labels = padded[train], targets[train]
    threshold = 2 * np.log(padded.shape[1] * (padded.shape[1] + 1) / 2) + 2
    design, coefficients = padded[:, :1], np.array([np.log(labels.mean() / (1 - labels.mean()))])
    while design.shape[1] <= _MOST_TERMS:
        used = design[train]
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
        design = np.column_stack([design, padded[:, i[best]] * padded[:, j[best]]])
        coefficients = logistic.fit(design[train], labels, 1.0, np.r_[coefficients, 0])
    return [design @ coefficients]
