"""Regressions of any number on the given columns: least squares on a basis, and boosted trees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from fdiv._core.arrays import Floats
from fdiv._runtime.threads import single_threaded_openmp
from fdiv.inference.cross_fitting import Labels, Model, Split, cross_fit
from fdiv.ratio.learners.trees import BINS, LEARNING_RATE, LEAVES
from fdiv.samples.conditional.mix.basis import Basis, indicators
from fdiv.tables.rows import Rows, as_typed

# It only keeps functions that repeat others from making the equations singular.
_SLIGHT_RIDGE = 1e-5
# These affect only speed. A sparse product is the quicker while under this share of the cells hold a number. Otherwise
# the Gram matrix is added up from so many rows at a time, which are dense meanwhile.
_SPARSE, _CHUNK = 0.1, 2**12
# Trees only mend what the basis misses, so a few will do, with so many rows in a leaf, fitted to at most so many.
_TREES, _LEAF_ROWS, _MOST_TREE_ROWS = 40, 40, 50_000
# Fewer rows than this make no tree that could mend anything.
_FEWEST_TREE_ROWS = 5 * _LEAF_ROWS


class Regression:
    """Weighted ridge regression, factorised once for any number of targets. A row of weight 0 is only predicted.

    The strata may be thousands, but their block of the Gram matrix is diagonal, so they are eliminated first.
    """

    def __init__(self, basis: Basis, weights: Floats, ridge: float = _SLIGHT_RIDGE) -> None:
        self._functions = basis.functions
        self._strata = indicators(basis.strata)
        self._weights = weights
        self._totals = (self._strata.T @ weights + ridge)[:, None]
        self._by_stratum = (self._strata.T @ (sparse.diags_array(weights) @ basis.functions)).tocsr()
        gram = _gram(basis.functions, weights) - _gram(self._by_stratum, 1 / self._totals[:, 0])
        self._factor = cho_factor(gram + ridge * np.eye(len(gram)), check_finite=False)

    @property
    def leverages(self) -> Floats:
        """Each row's part in the level of its stratum, by which its residual is too small."""
        return self._weights / (self._strata @ self._totals)[:, 0]

    def fitted(self, targets: Floats) -> Floats:
        """Both are rows by targets."""
        mean = self._weights @ targets / self._weights.sum()
        weighted = self._weights[:, None] * (targets - mean)
        of_strata = self._strata.T @ weighted / self._totals
        moments = self._functions.T @ weighted - self._by_stratum.T @ of_strata
        slopes = cho_solve(self._factor, moments, check_finite=False)
        levels = of_strata - self._by_stratum @ slopes / self._totals
        return mean + self._functions @ slopes + self._strata @ levels


def _gram(functions: sparse.csr_array, weights: Floats) -> Floats:
    rows, width = functions.shape
    if functions.nnz < _SPARSE * rows * width:
        return (functions.T @ (sparse.diags_array(weights) @ functions)).toarray()
    gram = np.zeros((width, width))
    used = np.flatnonzero(weights)
    for top in range(0, len(used), _CHUNK):
        chunk = used[top : top + _CHUNK]
        scaled = functions[chunk].toarray() * np.sqrt(weights[chunk, None])
        gram += scaled.T @ scaled
    return gram


def least_squares(design: Floats, targets: Floats, weights: Floats) -> Floats:
    """The fitted values, for a few functions of about unit size. One that is 0 but for rounding gets no say."""
    weighted = design.T * weights / weights.sum()
    return design @ np.linalg.solve(weighted @ design + 1e-7 * np.eye(design.shape[1]), weighted @ targets)


def by_trees(points: Floats, targets: Floats, splits: Sequence[Split], threads: int) -> Floats:
    """Held-out predictions, as one column."""
    if min(len(split.train) for split in splits) < _FEWEST_TREE_ROWS:
        return np.zeros((len(points), 1))
    thinned = [Split(train[:: 1 + len(train) // _MOST_TREE_ROWS], held_out) for train, held_out in splits]
    (found,) = cross_fit([_Trees()], Rows(points), Labels.of(targets), thinned, threads=threads, stage="Fitting trees")
    return found.scores


@dataclass(frozen=True)
class _Trees:
    def fit(self, rows: Rows, labels: Labels) -> Model:
        from sklearn.ensemble import HistGradientBoostingRegressor

        trees = HistGradientBoostingRegressor(
            max_iter=_TREES,
            min_samples_leaf=_LEAF_ROWS,
            learning_rate=LEARNING_RATE,
            max_leaf_nodes=LEAVES,
            max_bins=BINS,
            early_stopping=False,
            random_state=0,
        )
        with single_threaded_openmp():
            trees.fit(rows[as_typed], labels.targets)

        def model(new: Rows) -> Floats:
            with single_threaded_openmp():
                return trees.predict(new[as_typed])[:, None]

        return model
