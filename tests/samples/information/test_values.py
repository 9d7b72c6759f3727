"""Mutual information against closed forms."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_selection import SelectKBest

import fdiv
from benchmarks.information_tasks import (
    code_and_number,
    noises,
    noisy_code,
    of_correlation,
    of_noisy_code,
    of_wave,
    wave,
)


def codes(found):
    return [notice.code for notice in found.warnings]


def test_gaussians_whatever_their_maps(r):
    draws = [noises(r, 600, 0.8) for _ in range(8)]
    every = [fdiv.mutual_information(np.exp(a), b**3) for a, b in draws]
    assert np.mean([each.value for each in every]) == pytest.approx(of_correlation(0.8), abs=0.03)
    assert np.median([each.standard_error for each in every]) == pytest.approx(0.8 / 600**0.5, rel=0.2)
    (a, b), found = draws[0], every[0]
    assert found.value == fdiv.mutual_information(a, b).value
    assert found.details["pvalue"] == 0.001
    assert not found.warnings


def test_several_columns_a_side(r):
    a, b = noises(r, 800, 0.6)
    found = fdiv.mutual_information(np.c_[a, r.normal(size=800)], np.c_[r.normal(size=800), b])
    assert found.value == pytest.approx(of_correlation(np.corrcoef(a, b)[0, 1]), abs=0.05)
    assert found.method == "classifier"


def test_a_wave_has_no_correlation(r):
    found = [fdiv.mutual_information(**wave(r, 2000, turns=4, noise=0.3), columnwise=True) for _ in range(5)]
    assert np.mean(found) == pytest.approx(of_wave(0.3), abs=0.05)


def test_a_wave_too_fine_for_the_features_is_still_rejected(r):
    found = fdiv.mutual_information(**wave(r, 1000, turns=20, noise=0.1))
    assert found.details["pvalue"] == 0.001
    assert found.value < of_wave(0.1)
    assert "too low" in found.warnings[0]


def test_a_function_has_no_upper_end(r):
    a = r.normal(size=300)
    assert fdiv.mutual_information(a, 2 * a).confidence_interval()[1] == np.inf


def test_independent_columns_share_nothing(r):
    assert fdiv.mutual_information(*r.normal(size=(2, 300, 2))).confidence_interval()[0] == 0


@pytest.mark.parametrize("constant", [1.0, "word"])
def test_a_constant_tells_nothing(constant, r):
    found = fdiv.mutual_information([constant] * 100, r.normal(size=100))
    assert (found.value, found.confidence_interval(), found.details["pvalue"]) == (0, (0, 0), 1)


def test_categories_with_gaps_and_an_identifier(r):
    a = r.choice(["x", "y", None], 2700)
    b = np.where(r.random(2700) < 0.7, a, r.choice(["x", "y", None], 2700))
    found = fdiv.mutual_information(pd.DataFrame({"c": a, "id": [f"u{i}" for i in range(2700)]}), pd.Series(b))
    assert found.value == pytest.approx(fdiv.exact([0.8, 0.1, 0.1], [1 / 3] * 3), abs=0.05)
    assert codes(found) == ["identifier"]


@pytest.mark.parametrize("divergence", ["kl", "js"])
def test_a_code_and_its_label(divergence, r):
    code = r.permutation(np.arange(1000) % 50)
    truth = fdiv.exact(np.eye(50).ravel() / 50, np.full(2500, 1 / 2500), divergence)
    found = fdiv.mutual_information(code, [f"kind {each}" for each in code], divergence)
    assert 0.97 * truth < found.value <= truth + 1e-12


def test_codes_with_many_levels(r):
    noisy = fdiv.mutual_information(**noisy_code(r, 3000, levels=200))
    assert noisy.value == pytest.approx(of_noisy_code(200), rel=0.07)
    with_a_number = fdiv.mutual_information(**code_and_number(r, 3000, levels=100, rho=0.8))
    assert with_a_number.value == pytest.approx(of_correlation(0.8), rel=0.15)
    assert fdiv.mutual_information(*r.integers(200, size=(2, 1000))).value < 0.02


def test_a_rare_class_that_lies_apart_gives_its_entropy(r):
    is_rare = r.random(1000) < 0.02
    found = fdiv.mutual_information(r.normal(size=1000) + 10 * is_rare, is_rare)
    assert found.value == pytest.approx(stats.entropy(np.bincount(is_rare)), rel=0.05)
    assert found.confidence_interval()[1] < 0.2
    assert not found.warnings


@settings(max_examples=15)
@given(st.lists(st.integers(0, 3), min_size=20, max_size=60), st.floats(0, 1))
def test_it_is_never_above_the_entropy(levels, noise):
    numbers = levels + noise * np.random.default_rng(0).normal(size=len(levels))
    found = fdiv.mutual_information([f"level {each}" for each in levels], numbers, time=False, n_jobs=1)
    assert 0 <= found.value <= stats.entropy(np.bincount(levels)) + 1e-12


def test_by_the_column(r):
    a, b = noises(r, 1000, 0.8)
    table = pd.DataFrame({"flat": 1, "near": a, "noise": r.normal(size=1000), "sign": np.where(b > 0, "up", "down")})
    table["rank"] = stats.rankdata(a).astype(int)
    table["id"] = [f"row {each}" for each in range(1000)]
    found = fdiv.mutual_information(table, b, columnwise=True)
    assert found == pytest.approx([0, of_correlation(0.8), 0, np.log(2), of_correlation(0.8), 0], abs=0.05)
    assert fdiv.mutual_information(table.iloc[:, ::-1], b, columnwise=True, n_jobs=3).tolist() == found[::-1].tolist()


def test_every_column_keeps_its_place(r):
    a, b = noises(r, 300, 0.8)
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300), "empty": np.nan, "near": a, "same": b})
    with pytest.warns(fdiv.FdivWarning) as caught:
        found = fdiv.mutual_information(table, b, columnwise=True)
    assert found[:3] == pytest.approx([0, 0, of_correlation(0.8)], abs=0.1)
    assert [each.message.code for each in caught] == ["empty-column", "little-overlap"]
    assert "same" in str(caught[1].message)


def test_columns_of_noise_raise_no_warning_against_a_class():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 30))
    target = table[:, 0] + table[:, 1] ** 2 + rng.normal(size=2000) > 1
    assert fdiv.mutual_information(table[:, 2:6], target, columnwise=True).max() < 0.02


def test_it_is_a_score_function(r):
    table = r.normal(size=(400, 6))
    selector = SelectKBest(partial(fdiv.mutual_information, columnwise=True), k=2)
    assert selector.fit(table, table[:, 1] ** 2 + table[:, 4] > 1).get_support(indices=True).tolist() == [1, 4]


@pytest.mark.parametrize(("rows", "message"), [((30, 31), "paired"), ((9, 9), "at least 20")])
def test_it_refuses(rows, message, r):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.mutual_information(*(r.normal(size=each) for each in rows))
