"""Conditional mutual information."""

import numpy as np
import pandas as pd
import pytest

import fdiv
from benchmarks.information_tasks import changing_sign, curved, noises, of_correlation, warped


@pytest.mark.parametrize(("draw", "width"), [(warped, 3), (curved, 2)])
def test_what_is_left_beside_a_common_cause(draw, width, r):
    found = fdiv.mutual_information(**draw(r, 800, 0.7, width))
    assert found.value == pytest.approx(of_correlation(0.7), abs=0.07)
    assert found.details["pvalue"] == 0.001


def test_a_curved_common_cause_leaves_nothing(r):
    drawn = curved(r, 500, 0.0, 1)
    assert fdiv.mutual_information(drawn["a"], drawn["b"]).value > 0.2
    found = fdiv.mutual_information(**drawn)
    assert found.value < 0.02
    assert found.details["pvalue"] > 0.05


def test_a_dependence_whose_sign_follows_a_given_column(r):
    assert fdiv.mutual_information(**changing_sign(r, 300, 0.7)).details["pvalue"] == 0.001


def test_parity_shows_only_with_the_third_bit_named(r):
    bits = pd.DataFrame(r.random((200, 2)) < 0.5, columns=["first", "second"])
    parity = bits["first"] ^ bits["second"]
    assert fdiv.mutual_information(bits["first"], parity).value < 0.02
    assert fdiv.mutual_information(bits, parity, given="second").value == pytest.approx(np.log(2), abs=0.03)
    assert fdiv.mutual_information(bits, parity, given=["second"], columnwise=True) == pytest.approx(
        [0.69, 0], abs=0.03
    )


@pytest.mark.parametrize("functions", [lambda z: (z[0] ** 3, np.exp(z[0])), lambda z: (z[0] + z[1], z[0] - 3 * z[1])])
def test_functions_of_the_given_columns_share_nothing_more(functions, r):
    z = r.normal(size=(2, 200))
    found = fdiv.mutual_information(*functions(z), given=z.T)
    assert (found.value, found.details["pvalue"]) == (0, 1)


def test_many_rows_are_sampled_in_pairs(r, monkeypatch):
    monkeypatch.setattr("fdiv.samples.information.reading._MOST_ROWS_GIVEN", 300)
    monkeypatch.setattr("fdiv.samples.information.reading._FEWEST_ROWS_GIVEN", 300)
    cause = r.normal(size=900)
    found = fdiv.mutual_information(*(cause + noises(r, 900, 0.8)), given=cause)
    assert found.value == pytest.approx(of_correlation(0.8), abs=0.12)
    assert [notice.code for notice in found.warnings] == ["subsample"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("zz", "a column 'zz'"),
        (["z", "zz"], "a column 'zz'"),
        (range(49), "paired"),
        ([f"u{i}" for i in range(50)], "alike"),
    ],
)
def test_it_refuses(given, message, r):
    table = pd.DataFrame(r.normal(size=(50, 2)), columns=["x", "z"])
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.mutual_information(table, r.normal(size=50), given=given)
