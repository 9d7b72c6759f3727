"""Values that the samples show to be too low. The rates over many runs are in benchmarks/published.py."""

import math

import numpy as np
import pytest
from scipy import stats

import fdiv
from fdiv.methods.normal_model import normal_value
from fdiv.report.comparison.summary import Summary

KL = fdiv.divergences.get("kl")
BEYOND = {
    "a moved mode": lambda r: (r.normal(size=500) + 10 * (r.random(500) < 0.15), r.normal(size=500)),
    "heavy tails": lambda r: (r.standard_cauchy(500), r.normal(size=500)),
    "a wider box": lambda r: (r.uniform(0, 1.2, 500), r.uniform(0, 1, 500)),
    "a new category": lambda r: (r.choice(list("abc"), 500, p=[0.45, 0.45, 0.1]), r.choice(list("ab"), 500)),
}


@pytest.mark.parametrize("kind", BEYOND)
def test_rows_beyond_reach_leave_kl_no_upper_end(kind, r):
    comparison = fdiv.compare(*BEYOND[kind](r))
    assert comparison.estimate("kl").confidence_interval()[1] == math.inf
    assert "lower bound" in comparison.estimate("kl").warnings[0]
    assert "model_based" not in comparison.estimate("kl").details
    assert not comparison.estimate("reverse-kl").warnings
    assert comparison.estimate("js").confidence_interval()[1] < 0.2


def test_a_plain_shift_stays_quiet_and_narrow(r):
    found = fdiv.estimate(r.normal(0, 1, (1000, 3)), r.normal(0.8, 1, (1000, 3)))
    low, high = found.confidence_interval()
    assert not found.warnings
    assert low < 0.96 < high < low + 0.4


def test_separated_gaussians_get_a_model_based_value(r):
    found = fdiv.estimate(r.normal(-1, 0.08, 500), r.normal(2, 0.15, 500))
    assert found.value < 10
    assert found.details["model_based"]["value"] == pytest.approx(200.27, rel=0.15)
    assert "model-based" in found.warnings[0]


def test_the_model_based_value_is_unbiased_in_many_columns(r):
    pairs = (fdiv.compare(r.normal(0.3, 1, (150, 20)), r.normal(0, 1.2, (120, 20)))._answers.pair for _ in range(100))
    values = [value for pair in pairs if (value := normal_value(pair, KL)) is not None]
    assert len(values) > 90
    assert np.mean(values) == pytest.approx(20 * fdiv.exact(stats.norm(0.3), stats.norm(0, 1.2)), abs=0.1)


def test_no_model_is_offered_for_other_shapes(r):
    assert normal_value(fdiv.compare(r.laplace(9, size=(500, 3)), r.laplace(size=(500, 3)))._answers.pair, KL) is None


def test_detail_that_is_partly_learnt_widens_the_interval(r):
    points = r.random((3000, 2))
    checkered = points[r.random(3000) < np.where((8 * points // 1).sum(axis=1) % 2, 0.9, 0.1)][:1000]
    found = fdiv.estimate(checkered, r.random((1000, 2)))
    assert [notice.code for notice in found.warnings] == ["still-rising"]
    assert 0.15 < found.value < fdiv.exact([0.9, 0.1], [0.5, 0.5]) < found.confidence_interval()[1]


def test_magnitudes_that_go_together_are_learnt(r):
    x, y = r.normal(size=(2, 600, 8))
    x[:, 1] = (0.9 * x[:, 0] + 0.19**0.5 * x[:, 1]) * r.choice([-1, 1], 600)
    assert fdiv.estimate(x, y).value > 0.3


def test_the_test_sees_a_shift_between_near_copies(r):
    x, y = r.normal(size=(2, 200, 3)) + np.array([[[0, 0, 0]], [[0, 0.6, 0]]])
    mixing = [[1, 1, 0], [0, 1e-4, 0], [0, 0, 1]]
    assert fdiv.two_sample_test(x @ mixing, y @ mixing, n_resamples=199).pvalue <= 0.01


@pytest.mark.parametrize(
    ("pvalue", "value", "low", "said"),
    [(0.3, 0.3, 0.2, "unclear"), (0.3, 0.01, 0.0, "No difference"), (0.01, 0.0, 0.0, "too subtly")],
)
def test_the_headline_never_contradicts_the_number(pvalue, value, low, said):
    fields = {
        "compared": "xy",
        "inputs": "xy",
        "changes": {},
        "segments": [],
        "columns": {},
        "design": {"given": []},
        "pairs_by_key": None,
    }
    assert said in Summary(fields | {"pvalue": pvalue, "value": value, "interval": [low, 1]}, KL, {}, []).finding()
