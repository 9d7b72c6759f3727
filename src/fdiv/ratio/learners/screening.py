"""Finds the columns that tell the samples apart, as in sure independence screening (Fan and Lv, 2008)."""

import numpy as np
from scipy.special import chdtri

from fdiv._core.arrays import Floats, Integers, standardised

# So many rows show any column that a flexible learner could use.
_MOST_ROWS = 8000
# Among more columns than this, only the correlations of all pairs are screened, and the rest for the leading ones.
# It is then done in float32, which takes half the time.
_MOST_PAIRED = 200
# The chance of picking a column that does not differ.
_FALSE_PICK = 0.02
# Correlations are worked out for so many columns at a time, which bounds their memory.
_BLOCK = 1024


def column_evidence(ranks: Floats, targets: Floats) -> Floats:
    """How clearly each column's ranks differ, alone or times another's. Chance seldom gives more than 1."""
    rows, width = ranks[:_MOST_ROWS].shape
    precision = np.float32 if width > _MOST_PAIRED else np.float64
    centred = np.subtract(ranks[:rows], 0.5, dtype=precision)
    labels = (targets[:rows] - targets[:rows].mean()).astype(precision)
    labels /= np.linalg.norm(labels) or 1.0
    # Each column's level and spread.
    basis = [standardised(centred), standardised(np.abs(centred))]
    evidence = np.sum([(labels @ each) ** 2 for each in basis], axis=0) / chdtri(2, _FALSE_PICK / width)

    paired = np.arange(width)
    if width > _MOST_PAIRED:
        leading = np.argsort(-evidence, kind="stable")[: _MOST_PAIRED // 2]
        paired = np.union1d(leading, _in_changed_correlations(basis[0], labels))
    flat = np.stack([each[:, paired] for each in basis], axis=2).reshape(rows, -1)
    magnitudes = flat**2
    variances = magnitudes.T @ magnitudes / rows + 1e-9
    squares = ((flat.T * labels) @ flat) ** 2 / variances
    of_pairs = squares.reshape(len(paired), 2, len(paired), 2).sum(axis=(1, 3))
    np.fill_diagonal(of_pairs, 0)
    evidence[paired] = np.maximum(evidence[paired], of_pairs.max(axis=1) / chdtri(4, 2 * _FALSE_PICK / width**2))
    return evidence


def _in_changed_correlations(columns: Floats, labels: Floats) -> Integers:
    # The product of a matrix with itself takes half the time of another.
    of_x, of_y = (columns[own] * np.sqrt(np.abs(labels[own, None])) for own in (labels > 0, labels < 0))
    largest = np.zeros(columns.shape[1])
    for left in range(0, len(largest), _BLOCK):
        block = slice(left, left + _BLOCK)
        changes = np.abs(of_x[:, block].T @ of_x[:, left:] - of_y[:, block].T @ of_y[:, left:])
        np.fill_diagonal(changes, 0)
        largest[left:] = np.maximum(largest[left:], changes.max(axis=0))
        largest[block] = np.maximum(largest[block], changes.max(axis=1))
    return np.argsort(-largest, kind="stable")[: _MOST_PAIRED // 2]
