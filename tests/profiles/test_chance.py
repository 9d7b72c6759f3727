from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fdiv
from fdiv.profiles.chance.independent import IndependentRows, fisher_pvalue


def of_table(counts):
    return IndependentRows().of_table(counts[:, None])


def test_a_table_of_counts_against_scipy():
    table = np.array([[300, 200, 500], [340, 150, 510]])
    found = of_table(table)
    assert found.pvalue == pytest.approx(stats.chi2_contingency(table, lambda_="log-likelihood").pvalue)
    assert found.js == pytest.approx(fdiv.exact(*table / 1000, "js") - 2 / 4000, rel=0.01)


def test_the_value_of_a_sparse_table_is_small_over_every_split():
    cells = np.repeat(np.arange(5), [4, 3, 2, 2, 1])
    splits = (np.isin(range(12), chosen) for chosen in combinations(range(12), 6))
    found = [of_table(np.array([np.bincount(cells[side], None, 5) for side in (s, ~s)])) for s in splits]
    assert np.mean([each.pvalue <= 0.05 for each in found]) <= 0.05
    assert np.median([each.js for each in found]) < 0.05


@given(st.integers(0, 30), st.integers(0, 30), st.integers(31, 90), st.integers(31, 90))
def test_the_p_value_of_a_split_is_never_below_fishers(a, b, n, m):
    exact = min(stats.hypergeom.cdf(a, n + m, n, a + b), stats.hypergeom.sf(a - 1, n + m, n, a + b))
    assert fisher_pvalue(np.array([a, b]), np.array([n, m])) >= min(exact, 0.2) * (1 - 1e-9)


@given(st.integers(1, 400), st.integers(1, 400), st.floats(0, 1), st.floats(0, 1))
def test_a_split_has_the_pvalue_of_fishers_exact_test(n, m, p, q):
    inside, sizes = np.array([int(p * n), int(q * m)]), np.array([n, m])
    side = "less" if inside[0] / n <= inside[1] / m else "greater"
    expected = stats.fisher_exact([inside, sizes - inside], side).pvalue
    assert fisher_pvalue(inside, sizes) == pytest.approx(min(1, 2 * expected), rel=1e-6)
