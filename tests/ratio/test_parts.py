"""The bins, the compiled sums and the small regressions, against plain twins."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.linear_model import LogisticRegression

from fdiv.ratio import logistic
from fdiv.ratio.bins import bin_column
from fdiv.ratio.grid import Grid
from fdiv.ratio.views import Rows
from fdiv.tables.meaning.field import Field


@given(arrays(float, st.integers(2, 700), elements=st.floats(-1e300, 1e300, allow_subnormal=False) | st.just(np.nan)))
def test_bins_keep_the_order_and_count_every_row(values):
    binned = bin_column(Field("u"), 0, values)[0]
    codes, present = Rows(values[:, None])[binned], ~np.isnan(values)
    assert (codes[~present] == binned.size - 1).all()
    assert (np.diff(codes[present][np.argsort(values[present])].astype(int)) >= 0).all()
    assert not present.any() or np.array_equal(np.bincount(codes, minlength=binned.size), binned.counts)


def test_sums_over_bins(r):
    values = r.normal(size=(500, 3)).round(1)
    features = [bin_column(Field(i), i, column)[0] for i, column in enumerate(values.T)]
    codes, residuals = np.array([Rows(values)[each] for each in features]), r.normal(size=500)
    plain = [np.bincount(own, residuals, each.size) for own, each in zip(codes, features, strict=True)]
    np.testing.assert_allclose(Grid(features, codes).sums(residuals, residuals**2)[0], np.concatenate(plain))


def test_newtons_method_against_scikit_learn(r):
    features = r.normal(size=(300, 4))
    targets = (features @ [1, -1, 0.5, 0] + r.logistic(size=300) > 0).astype(float)
    design, reference = logistic.with_intercept(features), LogisticRegression(C=0.5, tol=1e-10).fit(features, targets)
    np.testing.assert_allclose(
        logistic.fit(design, targets, 2.0), np.r_[reference.intercept_, reference.coef_[0]], atol=2e-3
    )
    bounded = logistic.fit(design[:, :3], targets, 2.0, non_negative=True)
    np.testing.assert_allclose(bounded, [*logistic.fit(design[:, :2], targets, 2.0), 0], atol=2e-3)
