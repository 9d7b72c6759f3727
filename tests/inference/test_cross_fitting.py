from dataclasses import dataclass

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from fdiv.inference.cross_fitting import Labels, Split, cross_fit, splits_of
from fdiv.tables.design.design import Design
from fdiv.tables.rows import Rows, as_typed


@dataclass
class LeastSquares:
    def fit(self, rows, labels):
        fitted = LinearRegression().fit(rows[as_typed], labels.targets, labels.weights)
        return lambda new: fitted.predict(new[as_typed])[:, None]


@dataclass
class Memory:
    """Scores 1 for a row whose first value it has seen."""

    def fit(self, rows, labels):
        return lambda new: np.isin(new[as_typed][:, :1], rows[as_typed][:, 0]) * 1.0


def test_against_scikit_learn(r):
    values, targets, weights, folds = r.normal(size=(60, 3)), r.normal(size=60), r.random(60), r.integers(4, size=60)
    expected = cross_val_predict(
        LinearRegression(), values, targets, cv=PredefinedSplit(folds), params={"sample_weight": weights}
    )
    for threads in (1, 3):
        (found,) = cross_fit(
            [LeastSquares()], Rows(values), Labels.of(targets, weights), splits_of(folds), threads=threads
        )
        np.testing.assert_allclose(found.scores[:, 0], expected)


def test_optimism_is_what_seeing_a_row_adds(r):
    rows, labels, splits = Rows(r.normal(size=(20, 1))), Labels.of(np.zeros(20)), splits_of(np.arange(20) % 4)
    asked, unasked = cross_fit([Memory(), Memory()], rows, labels, splits, wants_optimism=[True, False])
    assert (asked.scores == 0).all()
    assert (asked.optimism == 1).all()
    assert (unasked.optimism == 0).all()


def test_only_held_out_rows_are_scored(r):
    values = r.normal(size=(30, 1))
    split = Split(train=np.arange(20), held_out=np.array([27, 22]))
    (found,) = cross_fit([LeastSquares()], Rows(values), Labels.of(3 * values[:, 0]), [split])
    np.testing.assert_allclose(found.scores, 3 * values[[22, 27]])


@given(
    st.lists(st.integers(0, 15), min_size=2),
    st.lists(st.integers(10, 30), min_size=2),
    st.sampled_from(["row_units", "copies"]),
    st.integers(0, 100),
)
def test_folds_never_split_a_unit(in_x, in_y, kind, seed):
    units = np.unique(in_x + in_y, return_inverse=True)[1]
    folds = Design((len(in_x), len(in_y)), **{kind: units}).folds(np.random.default_rng(seed))
    assert len(set(zip(units, folds, strict=True))) == len(set(units))
    (found,) = cross_fit([Memory()], Rows(units[:, None] * 1.0), Labels.of(np.zeros(len(units))), splits_of(folds))
    assert not found.scores.any()


@given(st.integers(5, 60), st.integers(5, 60))
def test_folds_hold_equal_parts_of_each_sample(n, m):
    folds = Design((n, m)).folds(np.random.default_rng(0))
    assert all(np.ptp(np.bincount(own, minlength=5)) <= 1 for own in np.split(folds, [n]))


def test_fits_that_were_begun_are_finished(r):
    rows, labels, splits = Rows(r.normal(size=(20, 2))), Labels.of(r.normal(size=20)), splits_of(np.arange(20) % 4)
    (begun,) = cross_fit([LeastSquares()], rows, labels, splits[:2])
    (finished,) = cross_fit([LeastSquares()], rows, labels, splits, begun=[begun])
    (at_once,) = cross_fit([LeastSquares()], rows, labels, splits)
    assert finished.models[:2] == begun.models
    np.testing.assert_array_equal(finished.scores, at_once.scores)
