"""Held-out predictions of several numbers at once from the given columns, by a blend of regressions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from fdiv._core.arrays import Floats, Integers
from fdiv.inference.cross_fitting import Labels, Model, cross_fit, splits_of
from fdiv.neighbors import squared_distances
from fdiv.ratio.features.maps import gaussian_kernel, monomials
from fdiv.ratio.features.space import NARROW, FeatureSpace
from fdiv.samples.conditional.mix.basis import Basis
from fdiv.samples.conditional.mix.regression import Regression
from fdiv.samples.information.sides import Side
from fdiv.tables.points.encoding import MOST_INDICATORS
from fdiv.tables.rows import Rows, as_typed

# Penalties in rows: next to none, a light one and a heavy one. The blend chooses among them.
_NONE, _LIGHT, _HEAVY = 1e-5, 0.1, 5.0
# A kernel has at most so many landmarks, with so many rows for each.
_LANDMARKS, _ROWS_A_LANDMARK = 128, 8
# Its squared width is this share of the points' total variance while its metric is learnt, and then each of these.
_FIRST_WIDTH, _WIDTHS = 0.5, (0.5, 0.08)
# The metric is refined so many times, on at most so many rows, under this penalty.
_REFINEMENTS, _METRIC_ROWS, _METRIC_RIDGE = 3, 2000, 0.3
# So many cells of the targets are fitted at a time, which keeps all the folds' scores of them within 250 MB.
_MOST_CELLS = 600_000


class Prediction(NamedTuple):
    """Rows by targets."""

    held_out: Floats
    pooled: Floats  # by all the folds' models, so that it depends on the given columns alone


class Predictor:
    """Called with rows by targets. Each target gets its own blend."""

    def __init__(self, given: Side, folds: Integers, rng: np.random.Generator, threads: int) -> None:
        curves = Basis.of(given.halves(), [place in given.discrete for place in range(len(given.fields))])
        space = FeatureSpace(given.fields, given.values, MOST_INDICATORS)
        self.points = curves.points
        # Effects may be straight on a given column's own scale, or on that of its normal scores.
        scales = (space.plain, space.normal)
        lines = replace(curves, functions=sparse.csr_array(np.hstack([space[each] for each in scales])))
        no_strata = np.zeros(len(given), int)
        # Where the strata alone tell all rows apart, smooth shapes are of use only without them.
        smooth = replace(lines, strata=no_strata if curves.is_complete else curves.strata)
        self._learners = [
            _OnBasis(replace(lines, strata=no_strata), (_NONE,)),
            _OnBasis(lines, (_NONE, _HEAVY)),
            _OnBasis(curves, (_LIGHT, _HEAVY)),
            _OnKernel(smooth, (_LIGHT,)),
        ]
        for scale in scales:
            products = monomials(space[space.at_most(scale, NARROW)])[:, 1:]
            self._learners.append(_OnBasis(smooth.with_functions(products), (_LIGHT,)))
        # In random order, so that the first rows can be landmarks.
        self._splits = [split._replace(train=rng.permutation(split.train)) for split in splits_of(folds)]
        self._threads = threads

    def __call__(self, targets: Floats) -> Prediction:
        parts = np.array_split(targets, -(-targets.size // _MOST_CELLS), axis=1)
        return Prediction(*map(np.hstack, zip(*map(self._predicted, parts), strict=True)))

    def _predicted(self, targets: Floats) -> Prediction:
        count, width = targets.shape
        means = targets.mean(axis=0)
        positions: np.ndarray = np.arange(count)
        fits = cross_fit(
            self._learners,
            Rows(positions),
            Labels.of(targets - means),
            self._splits,
            wants_optimism=[True] * len(self._learners),
            threads=self._threads,
            stage="Fitting the given columns",
        )
        scores = np.hstack([fit.scores for fit in fits]).reshape(count, -1, width)
        optimism = np.hstack([fit.optimism for fit in fits]).reshape(count, -1, width)
        weights = np.column_stack([_blend(scores[..., i], targets[:, i] - means[i]) for i in range(width)])
        held_out = means + (scores * weights).sum(axis=1)
        return Prediction(held_out, held_out + (optimism * weights).sum(axis=1) * (1 - 1 / len(self._splits)))


def _blend(scores: Floats, targets: Floats) -> Floats:
    """Non-negative weights (Breiman, 1996)."""
    factor = np.asarray(np.linalg.qr(np.column_stack([scores, targets]), mode="r"))
    return nnls(factor[:, :-1], factor[:, -1], maxiter=1000)[0]


@dataclass(frozen=True, eq=False)
class _OnBasis:
    """Under each of the ridges, side by side. Its rows are positions in the basis."""

    basis: Basis
    ridges: tuple[float, ...]

    def fit(self, rows: Rows, labels: Labels) -> Model:
        train = rows[as_typed]
        weights = np.bincount(train, minlength=len(self.basis.strata)).astype(float)
        targets = np.zeros((len(weights), labels.targets.shape[1]))
        targets[train] = labels.targets
        bases = self._bases(train, labels.targets)
        fits = (Regression(basis, weights, ridge) for basis in bases for ridge in self.ridges)
        scores = np.hstack([fit.fitted(targets) for fit in fits])
        return lambda new: scores[new[as_typed]]

    def _bases(self, train: Integers, targets: Floats) -> Iterator[Basis]:
        yield self.basis


class _OnKernel(_OnBasis):
    """Adds Gaussian kernels along the directions in which the targets vary, which makes many columns as good as few."""

    def _bases(self, train: Integers, targets: Floats) -> Iterator[Basis]:
        count = min(_LANDMARKS, max(1, len(train) // _ROWS_A_LANDMARK))
        points = self.basis.points
        points = points @ _metric(points[train[:_METRIC_ROWS]], targets[:_METRIC_ROWS], count)
        squares = squared_distances(points, points[train[:count]])
        for width in _WIDTHS:
            yield self.basis.with_functions(gaussian_kernel(squares, width))


def _metric(points: Floats, targets: Floats, landmarks: int) -> Floats:
    """A map to a total variance of 1, from the mean outer product of a fit's gradients (Xia et al., 2002)."""
    width = points.shape[1]
    metric = np.eye(width) / np.sqrt(width)
    for _ in range(_REFINEMENTS if width > 1 else 0):
        mapped = points @ metric
        kernel = gaussian_kernel(squared_distances(mapped, mapped[:landmarks]), _FIRST_WIDTH)
        centred = kernel - kernel.mean(axis=0)
        slopes = np.linalg.solve(centred.T @ centred + _METRIC_RIDGE * np.eye(landmarks), centred.T @ targets)
        outer = np.zeros((width, width))
        for own in slopes.T:
            gradients = (kernel @ (own[:, None] * mapped[:landmarks]) - (kernel @ own)[:, None] * mapped) @ metric.T
            outer += gradients.T @ gradients
        variances, directions = np.linalg.eigh(outer)
        refined = directions * np.sqrt(variances.clip(min=0))
        if not (total := (points @ refined).var(axis=0).sum()):
            break
        metric = refined / np.sqrt(total)
    return metric
