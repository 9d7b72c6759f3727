"""The frontier, and copying."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import fdiv


def modes(r, count):
    return 12.0 * r.integers(count, size=(600, 1)) + r.normal(size=(600, 2))


def people(r, rows=400):
    return pd.DataFrame(
        {"age": r.normal(40, 9, rows), "pay": r.lognormal(10, 0.5, rows), "bmi": r.normal(25, 3, rows)}
    ).assign(city=r.choice(list("abc"), rows))


def test_missed_modes_lower_recall_and_invented_ones_precision(r):
    x, y = modes(r, 5), modes(r, 3)
    missed, invented = fdiv.compare(x, y).frontier(), fdiv.compare(y, x).frontier()
    assert (missed.recall, invented.precision) == pytest.approx((0.6, 0.6), abs=0.05)
    assert min(missed.precision, invented.recall) > 0.95


def test_the_frontier_of_categories_is_the_exact_one():
    p, q = np.array([500, 300, 200, 0]), np.array([100, 300, 400, 200])
    found = fdiv.compare(*(np.repeat(list("abcd"), counts) for counts in (p, q))).frontier()
    slopes = np.geomspace(1 / 20, 20, 101)
    np.testing.assert_allclose(found.precisions, np.minimum(slopes[:, None] * p, q).sum(axis=1) / 1000, atol=0.02)
    np.testing.assert_allclose(found.recalls * slopes, found.precisions)


@pytest.mark.parametrize("held_out", [100, 400])
@pytest.mark.usefixtures("default_threads")
def test_noisy_copies_are_found_in_any_units(held_out, r):
    train, made, holdout = people(r), people(r), people(r, held_out)
    made[:60] = train[:60].assign(age=lambda t: t.age + r.normal(0, 0.1, 60))
    found = fdiv.copying(train, made, holdout)
    assert found.pvalue < 0.01
    assert found.share == pytest.approx(0.15, abs=0.04)
    assert np.mean(found.rows == found.sources) > 0.8
    assert fdiv.copying(*(each.assign(pay=each.pay / 1e6) for each in (train, made, holdout))).share == found.share


def test_copying_holds_its_level_over_every_split_even_if_the_generator_has_collapsed(r):
    real = r.normal(size=(44, 3))
    made = np.repeat(real[:8], 20, axis=0) + r.normal(0, 0.01, (160, 3))
    pvalues = []
    for chosen in combinations(range(8), 4):
        is_train = np.isin(range(44), [*chosen, *range(8, 26)])
        pvalues.append(fdiv.copying(real[is_train], made, real[~is_train]).pvalue)
    assert np.mean(np.less_equal(pvalues, 0.1)) <= 0.1


def test_a_holdout_that_was_trained_on_earns_a_notice(r):
    train = people(r)
    assert [notice.code for notice in fdiv.copying(train, train, train[:200]).warnings] == ["shared-rows"]
