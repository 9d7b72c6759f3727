"""Divergences from histograms, against the laws that they were drawn from."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

import fdiv


def zipf(exponent, size=1000):
    weights = np.arange(1.0, size + 1) ** -exponent
    return weights / weights.sum()


def codes(result):
    return [each.code for each in result.warnings]


def test_large_counts_give_the_plain_value_and_the_delta_method_error():
    x, y = np.array([5, 3, 2]) * 10**6, np.array([2, 3, 5]) * 10**6
    p, q = x / 1e7, y / 1e7
    error = math.sqrt((p @ np.log(p / q) ** 2 - entropy(p, q) ** 2 + q @ (p / q) ** 2 - 1) / 1e7)
    result = fdiv.from_counts(x, y)
    assert result.value == pytest.approx(entropy(p, q), abs=error)
    assert result.standard_error == pytest.approx(error, rel=0.3)
    assert not result.warnings


@pytest.mark.parametrize("exponent", [1.0, 1.2])
def test_removes_most_of_the_bias_of_sparse_counts(exponent):
    p, q, rng = zipf(1), zipf(exponent), np.random.default_rng(0)
    x, y, truth = rng.multinomial(5000, p), rng.multinomial(5000, q), jensenshannon(p, q) ** 2
    result = fdiv.from_counts(x, y, "js")
    low, high = result.confidence_interval(0.99)
    assert abs(result.value - truth) < (jensenshannon(x, y) ** 2 - truth) / 4
    assert low <= truth <= high


def test_a_clear_difference_in_small_counts_excludes_zero():
    low, high = fdiv.from_counts([70, 30], [40, 60]).confidence_interval()
    assert 0 < low < entropy([70, 30], [40, 60]) < high
    assert fdiv.from_counts([52, 48], [45, 55]).confidence_interval()[0] == 0


def test_mappings_series_and_vectors_agree_in_any_order():
    expected = fdiv.from_counts([30, 5, 0, 2], [10, 20, 4, 0], "js")
    x, y = {"d": 2, "a": 30, math.nan: 5}, Counter({"c": 4, float("nan"): 20, "a": 10})
    assert fdiv.from_counts(x, y, "js") == expected
    assert fdiv.from_counts(pd.Series(x).to_frame(), pd.Series(y), "js") == expected


@pytest.mark.parametrize("divergence", [*fdiv.divergences.names(), fdiv.divergences.renyi(0.5)])
@pytest.mark.parametrize(("x", "y"), [([9, 0], [0, 9]), ([1], [1]), ([10**12, 1, 0], [3, 10**9, 1])])
def test_is_never_negative_or_nan(divergence, x, y):
    result = fdiv.from_counts(x, y, divergence)
    assert 0 <= result.confidence_interval()[0] <= result.value <= result.confidence_interval()[1]


def test_a_category_that_one_side_lacks_leaves_kl_open_above():
    x, y = [500, 400, 100], [550, 450, 0]
    assert codes(fdiv.from_counts(x, y)) == ["unseen-categories"]
    assert fdiv.from_counts(x, y).confidence_interval()[1] == math.inf
    assert not fdiv.from_counts(y, x).warnings
    assert not fdiv.from_counts(x, y, "js").warnings


def test_says_when_most_categories_are_too_rare():
    x, y = np.random.default_rng(0).multinomial(200, zipf(0.5), 2)
    assert codes(fdiv.from_counts(x, y, "js")) == ["rare-categories"]


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ([0.2, 0.8], [0.5, 0.5], "fdiv.exact"),
        ([1, -1], [1, 1], "negative"),
        ([1, 2], [1, 2, 3], "shape"),
        ([0, 0], [1, 1], "at least one"),
        ({"a": 1}, [1], "two mappings"),
        ({1: 5, 2: 5}, {"1": 5, "2": 5}, "different types"),
    ],
)
def test_refusals(x, y, cause):
    with pytest.raises(fdiv.InputError, match=cause):
        fdiv.from_counts(x, y)


def test_counts_in_the_billions_are_not_rare():
    assert not fdiv.from_counts([6 * 10**9, 4 * 10**9], [5 * 10**9, 5 * 10**9]).warnings


class TestAgainstAKnownLaw:
    def test_large_counts_have_only_their_own_noise(self):
        p, q = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])
        error = math.sqrt((p @ np.log(p / q) ** 2 - entropy(p, q) ** 2) / 1e7)
        result = fdiv.from_counts(p * 1e7, probabilities=q)
        assert result.value == pytest.approx(entropy(p, q), abs=error)
        assert result.standard_error == pytest.approx(error, rel=0.3)
        assert result.details["draws"] == [10**7]

    @pytest.mark.parametrize("exponent", [1.0, 1.2])
    def test_removes_most_of_the_bias_of_sparse_counts(self, exponent, r):
        p, q = zipf(1), zipf(exponent)
        x = r.multinomial(3000, p)
        error = fdiv.from_counts(x, probabilities=q).value - entropy(p, q)
        assert abs(error) < (entropy(x, q) - entropy(p, q)) / 5

    def test_categories_are_matched_by_name(self):
        named = fdiv.from_counts({"b": 30, "a": 70}, probabilities={"a": 0.4, "c": 0.1, "b": 0.5})
        assert named == fdiv.from_counts([70, 30, 0], probabilities=[0.4, 0.5, 0.1])

    def test_a_draw_that_the_law_all_but_forbids_counts_in_full(self):
        x, q = [500, 499, 1], [0.5, 0.5, 1e-200]
        assert fdiv.from_counts(x, probabilities=q).value == pytest.approx(entropy(x, q), rel=0.25)
        forbidden = fdiv.from_counts(x, probabilities=[0.5, 0.5, 0])
        assert (forbidden.value, codes(forbidden)) == (math.inf, ["infinite"])
        assert fdiv.from_counts(x, probabilities=[0.5, 0.5, 0], divergence="js").value < 0.001

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({}, "either counts as y"),
            ({"y": "js", "probabilities": [0.5, 0.5]}, "by keyword"),
            ({"probabilities": [50, 50]}, "sum to 100"),
            ({"probabilities": [1.5, -0.5]}, "negative"),
            ({"y": [0.5, 0.5]}, "probabilities="),
        ],
    )
    def test_refusals(self, arguments, message):
        with pytest.raises(fdiv.InputError, match=message):
            fdiv.from_counts([3, 4], **arguments)
