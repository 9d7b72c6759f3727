from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

import fdiv
from benchmarks.calibration_tasks import ROWS


def sorted_pvalues(rows, n_resamples):
    """Of each of the 35 ways to split seven rows into three and four."""
    splits = [np.isin(range(7), chosen) for chosen in combinations(range(7), 3)]
    return np.sort([fdiv.two_sample_test(rows[s], rows[~s], n_resamples=n_resamples).pvalue for s in splits])


@pytest.mark.parametrize("kind", ["tied", "wide"])
def test_p_values_are_uniform_or_larger_over_every_split(kind, r):
    """The rates over hundreds of larger draws are in benchmarks/calibration.py."""
    pvalues = sorted_pvalues(ROWS[kind](r, 7), 999)
    assert (pvalues > np.arange(1, 36) / 35 - 0.05).all()
    assert pvalues[0] < 0.25


def test_p_values_against_enumeration_of_every_split(r):
    np.testing.assert_allclose(sorted_pvalues(ROWS["continuous"](r, 7), 9999), np.arange(1, 36) / 35, atol=0.05)


@pytest.mark.parametrize("change", ["shift", "spread", "dependence", "shape"])
def test_finds_each_kind_of_difference(change, r):
    x, y = r.normal(size=(2, 200, 8))
    y[:, 0] = {
        "shift": y[:, 0] + 0.6,
        "spread": 1.7 * y[:, 0],
        "dependence": 0.8 * y[:, 0] + 0.6 * y[:, 5],
        "shape": np.sign(y[:, 0]) * 0.95 + 0.3 * r.normal(size=200),
    }[change]
    assert fdiv.two_sample_test(x, y).pvalue <= 0.01


def test_identical_rows_give_a_p_value_of_1():
    assert fdiv.two_sample_test(np.ones(20), np.ones(30)).pvalue == 1


@pytest.mark.parametrize("column", ["mean radius", "worst texture", "concavity error"])
def test_a_shuffled_column_of_breast_cancer_is_found(column, r):
    data = load_breast_cancer()
    table = pd.DataFrame(r.permutation(data.data), columns=data.feature_names)
    x, y = table[:284], table[284:].assign(**{column: r.permutation(table[column][284:])})
    found = fdiv.compare(x, y)
    assert found.test().pvalue <= 0.01
    assert column in list(found.explain().columns)[:3]


def test_shares_add_up_and_follow_each_columns_part(r):
    parts = []
    # One draw's KL has a standard deviation of 0.035.
    for _ in range(3):
        x, y = r.normal(size=(1500, 5)), r.normal([0.8, 0.4, 0, 0, 0], size=(1500, 5))
        found = fdiv.compare(x, y)
        result = found.explain("kl")
        parts.append([result.columns[i] for i in range(5)])
    assert sum(result.columns.values()) == pytest.approx(result.total) == found.estimate("kl").value
    assert np.mean(parts, axis=0) == pytest.approx([0.32, 0.08, 0, 0, 0], abs=0.05)


def test_a_dependence_with_no_correlation_goes_to_both_columns(r):
    x, y = r.normal(size=(2, 600, 10))
    y[:, 7] = r.choice([-1, 1], 600) * np.abs(y[:, 2] + 0.2 * y[:, 7]) / np.sqrt(1.04)
    result = fdiv.explain(x, y)
    assert min(result.columns[2], result.columns[7]) > 0.3 * result.total > 0


def test_a_wide_table(r):
    x, y = r.normal(size=(2, 300, 120))
    y[:, 99] += 1.2
    assert next(iter(fdiv.explain(x, y).columns)) == 99


def test_rows_are_scored_in_place(r):
    x, y = r.normal(size=600), r.normal(1, size=500)
    x[4] = np.nan
    result = fdiv.explain(x, y, nan_policy="omit")
    assert np.flatnonzero(np.isnan(result.log_ratio_x)).tolist() == [4]
    assert np.abs(result.log_ratio_y - (0.5 - y)).mean() < 0.25
    assert x[result.typical_x].max() < -1.5 < 2.5 < y[result.typical_y].min()
