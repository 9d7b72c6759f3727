"""Mutual information of rows that are not independent, and the level of its test."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fdiv
from benchmarks.information_tasks import in_groups, noises, of_correlation, series


def test_independent_rows_give_uniform_pvalues(r):
    pvalues = [fdiv.mutual_information(*r.normal(size=(2, 60)), n_jobs=1).details["pvalue"] for _ in range(30)]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_two_unrelated_series_share_nothing(r):
    drawn = series(r, 1000, 0.0)
    assert fdiv.mutual_information(**drawn, time=False).details["pvalue"] == 0.001
    found = fdiv.mutual_information(**drawn)
    assert found.confidence_interval()[0] == 0
    assert found.details["pvalue"] > 0.05
    assert "time=False" in found.details["reading"]


@pytest.mark.parametrize("kind", ["gaps", "trend"])
def test_a_series_with_gaps_or_a_trend_is_one_too(kind, r):
    a, b = series(r, 600, 0.0).values()
    b = np.where(r.random(600) < 0.15, np.nan, b) if kind == "gaps" else np.arange(600) / 150 + r.normal(size=600)
    assert "blocks" in fdiv.mutual_information(a, b).details["reading"]


def test_related_series_in_any_order_with_their_dates(r):
    days = pd.DataFrame(series(r, 1000, 0.7, memory=0.8) | {"day": pd.date_range("2020-01-01", periods=1000)})
    days = days.sample(frac=1, random_state=0)
    found = fdiv.mutual_information(days[["day", "a"]], days.b)
    low, high = found.confidence_interval()
    assert 0.1 < low < of_correlation(0.7) < high
    assert found.details["pvalue"] < 0.01
    assert "blocks of time" in found.details["reading"]


def test_sorted_rows_are_no_series(r):
    a, b = noises(r, 500, 0.9)
    found = fdiv.mutual_information(np.sort(a), b[np.argsort(a)])
    assert found.value == pytest.approx(fdiv.mutual_information(a, b).value, abs=0.01)
    assert "reading" not in found.details


def test_groups_are_worked_out_or_declared(r):
    drawn = in_groups(r, 750, 0.0)
    table, b = drawn["a"], drawn["b"]
    assert fdiv.mutual_information(table.x, b).details["pvalue"] == 0.001
    for found in (fdiv.mutual_information(table, b), fdiv.mutual_information(table.x, b, groups=table.user_id)):
        assert found.confidence_interval()[0] == 0
        assert found.details["pvalue"] > 0.05
        assert "30 groups" in found.details["reading"]


def test_copied_rows_count_once(r):
    a, b = np.tile(r.normal(size=(2, 300)), 2)
    found = fdiv.mutual_information(a, b)
    assert found.value < 0.03
    assert [notice.code for notice in found.warnings] == ["repeated-rows"]
    assert fdiv.mutual_information(a, b, groups=False).value > 1


def test_rounded_values_are_no_copies(r):
    found = fdiv.mutual_information(*np.round(noises(r, 2000, 0.6), 2))
    assert found.value == pytest.approx(of_correlation(0.6), abs=0.04)
    assert not found.warnings


def test_three_groups_are_too_few(r):
    with pytest.raises(fdiv.InputError, match="pass them as given"):
        fdiv.mutual_information(*r.normal(size=(2, 90)), groups=np.arange(90) % 3)
