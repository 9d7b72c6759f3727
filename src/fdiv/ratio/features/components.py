"""Principal and independent components.

They are those of scikit-learn's `PCA` and `fastica`, whose import takes as long as all the fits of a small comparison.
"""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats

# The search for independent components has settled once each one's cosine with its last place is this near 1.
_SETTLED = 1e-4


class Principal(NamedTuple):
    variances: Floats  # the largest first
    directions: Floats  # one a column, with its largest entry positive


def principal_components(points: Floats) -> Principal:
    """All of them: as many as there are rows or columns, whichever is fewer."""
    centred = points - points.mean(axis=0)
    if centred.shape[1] > len(centred):
        directions, lengths, _ = np.linalg.svd(centred.T, full_matrices=False)
        squares = lengths**2
    else:
        squares, directions = (each[..., ::-1] for each in np.linalg.eigh(centred.T @ centred))
    largest = directions[np.abs(directions).argmax(axis=0), np.arange(len(squares))]
    return Principal(squares.clip(min=0) / max(1, len(points) - 1), directions * np.sign(largest))


def independent_components(white: Floats, most_steps: int) -> Floats:
    """The rotation of whitened points that FastICA finds (Hyvärinen, 1999), with one component a row."""
    width = white.shape[1]
    rotation = _nearest_rotation(np.random.RandomState(0).normal(size=(width, width)))
    for _ in range(most_steps):
        contrasts = np.tanh(rotation @ white.T)
        slopes = 1 - np.vecdot(contrasts, contrasts) / len(white)
        last, rotation = rotation, _nearest_rotation(contrasts @ white / len(white) - slopes[:, None] * rotation)
        if np.abs(np.vecdot(rotation, last)).min() > 1 - _SETTLED:
            break
    return rotation


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return left @ right
