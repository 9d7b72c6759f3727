import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.special import expit

import fdiv
from fdiv.samples.conditional.mix.basis import Basis, curve
from fdiv.samples.conditional.mix.regression import Regression
from fdiv.samples.conditional.mix.search import is_clustered
from fdiv.tables.design.design import Design


def dealt(r, rows, log_odds):
    to_x = r.random(len(rows)) < expit(log_odds)
    return rows[to_x], rows[~to_x]


def words(codes):
    return [f"shop {code}" for code in codes]


@given(st.integers(0, 99), st.integers(1, 30), st.sampled_from([0.05, 1]), st.sampled_from([0.01, 3]))
def test_the_regression_equals_a_dense_ridge(seed, levels, density, ridge):
    r = np.random.default_rng(seed)
    strata, weights, targets = r.integers(levels, size=60), r.integers(3, size=60) * 0.7, r.normal(size=(60, 2))
    functions = r.normal(size=(60, 8)) * (r.random((60, 8)) < density)
    found = Regression(Basis(strata, sparse.csr_array(functions), functions, False), weights, ridge).fitted(targets)

    dense = np.hstack([functions, np.eye(levels)[strata]])
    mean = np.average(targets, axis=0, weights=weights)
    weighted = dense.T * weights
    slopes = np.linalg.solve(weighted @ dense + ridge * np.eye(dense.shape[1]), weighted @ (targets - mean))
    np.testing.assert_allclose(found, mean + dense @ slopes, atol=1e-8)


@given(st.lists(st.integers(-50, 50) | st.just(np.nan), min_size=1, max_size=40), st.integers(2, 9))
def test_a_curve_holds_every_line_and_a_level_for_missing(values, knots):
    values = np.array(values, float)
    functions = curve(values, knots).toarray()
    line = np.nan_to_num(3 * values - 1, nan=1000)
    np.testing.assert_allclose(functions @ np.linalg.lstsq(functions, line)[0], line, atol=1e-8)


def test_rows_of_one_group_are_no_cluster(r):
    cells = np.arange(600) // 6
    residuals = r.normal(size=100)[cells] + r.normal(size=600)
    assert is_clustered(residuals, cells, Design((300, 300)))
    assert not is_clustered(r.permutation(residuals), cells, Design((300, 300)))
    assert not is_clustered(residuals, cells, Design((300, 300), row_units=cells))


def test_in_strata_the_test_is_that_of_cochran_mantel_and_haenszel(r, compare):
    shop = r.integers(4, size=3000)
    is_x = r.random(3000) < expit(shop - 1.5)
    paid = r.random(3000) < 0.3 + 0.1 * shop + 0.06 * is_x
    rows = pd.DataFrame({"shop": words(shop), "paid": paid}).sort_index(key=lambda i: ~is_x[i], kind="stable")
    found = compare(rows[: is_x.sum()], rows[is_x.sum() :], given="shop")
    t = found._answers.fits.mix.test(rows[["paid"]].to_numpy(float), found.design).t[0]

    laws = [stats.hypergeom(own.sum(), paid[own].sum(), is_x[own].sum()) for own in shop == np.arange(4)[:, None]]
    excess = np.sum(paid & is_x) - sum(law.mean() for law in laws)
    assert t == pytest.approx(excess / sum(law.var() for law in laws) ** 0.5, rel=0.03)


@pytest.mark.parametrize("written", [words, list, np.datetime64("2024-01-01").__add__])
def test_a_code_with_many_values_raises_no_alarm(written, r, compare):
    shop = r.integers(250, size=1500)
    level = r.normal(size=250)[shop]
    rows = pd.DataFrame({"shop": written(shop), "paid": level + r.normal(size=1500)})
    found = compare(*dealt(r, rows, level), given="shop")
    assert found.test().pvalue > 0.05
    assert abs(found.changes()["paid"].effect.value) < 0.2


@pytest.mark.parametrize("shape", [(16, 16), (90, 1)])
def test_nor_do_two_codes_that_act_together_or_add_up(shape, r, compare):
    first, second = r.integers(shape[0], size=(2, 1500))
    table = r.normal(size=shape)
    level = (table if shape[1] > 1 else table + r.normal(size=shape[0]))[first, second]
    rows = pd.DataFrame({"from": words(first), "to": words(second), "paid": level + r.normal(size=1500)})
    assert compare(*dealt(r, rows, level), given=["from", "to"]).test().pvalue > 0.05


def test_nor_does_a_product_among_many_columns(r, compare):
    z = r.normal(size=(1500, 10))
    level = z[:, 0] * z[:, 1]
    rows = np.column_stack([z, level + r.normal(size=1500)])
    assert compare(*dealt(r, rows, level), given=range(10)).test().pvalue > 0.05


def test_for_matched_pairs_the_answers_are_those_of_the_paired_t_test(r, compare):
    level = r.normal(size=400)
    x, y = (pd.DataFrame({"shop": words(range(400)), "paid": r.normal(level + rise)}) for rise in (0, 0.2))
    found = compare(x, y, given="shop")
    oracle = stats.ttest_rel(y.paid, x.paid)
    assert found.changes()["paid"].effect.confidence_interval() == pytest.approx(oracle.confidence_interval(), abs=0.01)
    t = found._answers.fits.mix.test(np.append(x.paid, y.paid)[:, None], found.design).t[0]
    assert -t == pytest.approx(oracle.statistic, rel=0.05)


def test_the_value_allows_for_the_rows_that_many_strata_use_up(r, compare):
    x, y = (pd.DataFrame({"shop": words(r.integers(1500, size=2000)), "paid": r.normal(s, 1, 2000)}) for s in (0, 0.8))
    truth = fdiv.exact(stats.norm(), stats.norm(0.8), "js")
    assert compare(x, y, given="shop").estimate().value == pytest.approx(truth, rel=0.2)


def test_no_gate_passes_if_each_mix_has_one_row(r):
    x, y = (pd.DataFrame({"shop": words(r.integers(9999, size=300)), "paid": r.normal(s, 1, 300)}) for s in (0, 3))
    report = fdiv.report.compare_samples([x, y], given="shop", fail_above=0.3)
    assert report.fields["failed"]
    assert any("too rare to be in both samples" in notice for notice in report.fields["warnings"])
