"""Inputs that break other divergence software."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fdiv

every_method = pytest.mark.parametrize("method", ["classifier", "nn-risk", "nn-bound", "knn"])


def draw_pair():
    r = np.random.default_rng(0)
    return r.normal(size=(300, 3)), r.normal(0.5, size=(300, 3))


@pytest.fixture
def pair():
    return draw_pair()


@cache
def raw_of_pair(method, scale="auto"):
    """No fixture changes a value, so the tests may share it."""
    return fdiv.estimate(*draw_pair(), method=method, scale=scale).raw


def told(result):
    return " ".join(result.warnings)


@every_method
@pytest.mark.usefixtures("rough_error")
def test_ties(method, r):
    assert fdiv.estimate(*r.integers(0, 3, (2, 300, 1)), method=method).value < 0.03


def test_discrete_data_earn_no_warning_and_ignore_row_and_column_order(r):
    x, y = r.integers(0, 4, (2, 300, 3))
    result = fdiv.estimate(x, y, method="nn-risk")
    shuffled = fdiv.estimate(r.permutation(x)[:, ::-1], r.permutation(y)[:, ::-1], method="nn-risk")
    assert shuffled.raw == pytest.approx(result.raw, abs=1e-12)
    assert not result.warnings


@pytest.mark.parametrize("method", ["classifier", "nn-risk", "knn"])
@pytest.mark.usefixtures("rough_error")
def test_rounded_values(method, r):
    x, y = r.normal(size=20_000).round(1), r.normal(1, size=20_000).round(1)
    assert fdiv.estimate(x, y, method=method).value == pytest.approx(0.4996, abs=0.04)


@every_method
@pytest.mark.usefixtures("rough_error")
def test_repeated_rows(method, r):
    result = fdiv.estimate(np.repeat(r.normal(size=(150, 2)), 2, axis=0), r.normal(size=(300, 2)), method=method)
    assert np.isfinite(result.value)
    assert "150 of the 300 rows of x repeat" in told(result)


@every_method
@pytest.mark.usefixtures("rough_error")
def test_shared_rows(method, pair):
    result = fdiv.estimate(pair[0], pair[0], method=method)
    assert result.value == 0
    assert "the same rows" in told(result)


@pytest.mark.usefixtures("rough_error")
def test_partly_shared_rows(pair):
    assert "50 rows are in both" in told(fdiv.estimate(pair[0][:175], pair[0][125:], method="nn-risk"))


@every_method
@pytest.mark.parametrize("scale", ["auto", None])
@pytest.mark.usefixtures("rough_error")
def test_constant_columns(method, scale, pair):
    padded = [np.hstack([np.zeros((300, 9)), sample]) for sample in pair]
    expected = raw_of_pair(method, scale)
    assert fdiv.estimate(*padded, method=method, scale=scale).raw == pytest.approx(expected, rel=1e-10)


@every_method
@pytest.mark.usefixtures("rough_error")
def test_all_constant(method):
    ones = np.ones((2000, 2))
    assert fdiv.estimate(ones, ones[:900], method=method).value == 0
    apart = fdiv.estimate(ones, 2 * ones, method=method)
    assert apart.value == pytest.approx(np.log(999), rel=1e-3 if method.startswith("nn") else 0.25)
    assert "do not overlap" in told(apart)


@every_method
@pytest.mark.parametrize("unit", [1e6, -1e-200, 1e200])
@pytest.mark.usefixtures("rough_error")
def test_units(method, unit, pair):
    rescaled = [sample * [1, unit, 1] for sample in pair]
    assert fdiv.estimate(*rescaled, method=method).raw == pytest.approx(raw_of_pair(method))


@pytest.mark.usefixtures("rough_error")
def test_one_wild_value_does_not_flatten_its_column(r):
    x, y = r.normal(size=(1000, 2)), r.normal([1.5, 0], size=(1000, 2))
    clean = fdiv.estimate(x, y, "js", method="nn-risk").value
    x[0, 0] = 1e12
    assert fdiv.estimate(x, y, "js", method="nn-risk").value == pytest.approx(clean, rel=0.03)


@every_method
@pytest.mark.parametrize(("offset", "dtype"), [(1e4, np.float32), (1e8, np.float64)])
@pytest.mark.usefixtures("rough_error")
def test_offset(method, offset, dtype, pair):
    stored = [(sample + offset).astype(dtype) for sample in pair]
    expected = fdiv.estimate(*(s.astype(float) - offset for s in stored), method=method, scale=None).raw
    assert fdiv.estimate(*stored, method=method, scale=None).raw == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("method", ["classifier", "nn-risk", "nn-bound"])
def test_unequal_sizes(method, r):
    small, large = r.normal(size=(100, 50)), r.normal(size=(2000, 50))
    for x, y in [(small, large), (large, small)]:
        found = fdiv.compare(x, y, method=method)
        assert found.estimate("js").value < 0.06
        assert found.estimate("kl").confidence_interval()[0] == 0


@every_method
@pytest.mark.usefixtures("rough_error")
def test_few_distinct_rows(method, r):
    assert fdiv.estimate(*r.integers(0, 2, (2, 40_000)), method=method).value < 1e-3


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.usefixtures("rough_error")
def test_column_order(frame, pair):
    x, y = (dict(zip("abc", sample.T.copy(), strict=True)) for sample in pair)
    backwards = frame(dict(reversed(y.items())))
    assert fdiv.estimate(frame(x), backwards, method="nn-risk").raw == raw_of_pair("nn-risk")
    with pytest.warns(fdiv.FdivWarning, match="'b' is only in x"):
        fdiv.estimate(frame(x), frame({name: y[name] for name in "ac"}))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[0, 1], [2, np.nan], [1, 1]], r"y has a missing value \(NaN\) in column 1"),
        ([[0, 1], [None, 2], [1, 1]], r"y has a missing value \(NaN\) in column 0"),
        (np.ma.masked_equal([[0, 1], [2, 9], [1, 1]], 9), r"y has a missing value \(NaN\) in column 1"),
        (pd.DataFrame({"a": [0, 1], "b": pd.array([1, None])}), "y has a missing value.* in column 'b'"),
        ([[0, 1], [np.inf, 2]], "y has an infinite value in column 0"),
        (np.empty((0, 2)), "y has no rows"),
        ([], "y has no rows"),
        ([[0, 1]], "y has only one row"),
        (np.ones((5, 3)), "x has 2 columns but y has 3"),
        ([[0, 1], [2]], "y has rows of different lengths"),
        (np.ones((4, 2, 2)), r"y must be a table.*\(4, 2, 2\)"),
        (np.ones((4, 2), complex), "y: column 0 does not hold real numbers"),
        ("file.csv", "y must be a table"),
    ],
)
def test_missing_and_empty(y, message, r):
    with pytest.raises(ValueError, match=message):
        fdiv.estimate(r.normal(size=(10, 2)), y)


@pytest.mark.usefixtures("rough_error")
def test_omitting_counts_what_it_drops(pair):
    x, y = pair
    holed = np.vstack([x, np.full((7, 3), [0, np.nan, 0])])
    result = fdiv.estimate(holed, y, method="nn-risk", nan_policy="omit")
    assert result.raw == fdiv.estimate(x, y, method="nn-risk").raw
    assert "Dropped 7 of the 307 rows of x" in told(result)


def test_three_rows_give_an_unbounded_interval():
    result = fdiv.estimate([0, 1, 5], [2, 3, 4], method="nn-risk")
    assert result.confidence_interval() == (0, np.inf)
    assert "too few rows to measure the noise" in told(result)


@every_method
@pytest.mark.usefixtures("rough_error")
def test_inputs_are_left_unchanged(method, pair):
    for sample in pair:
        sample.flags.writeable = False
    assert fdiv.estimate(*pair, method=method).value > 0
