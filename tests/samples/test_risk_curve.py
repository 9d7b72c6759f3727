from fractions import Fraction
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, stats

import fdiv
from tests import twin


def assert_equals_enumeration(x, y):
    curve, expected = fdiv.risk_curve(x, y, scale=None), twin.enumerated_risks(x, y)
    np.testing.assert_allclose(curve.priors, np.array(list(expected), float), rtol=1e-14)
    np.testing.assert_allclose(curve.risk, list(expected.values()), atol=1e-13)


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
class TestAgainstEnumeration:
    @pytest.mark.parametrize("kind", twin.AWKWARD_KINDS)
    @pytest.mark.parametrize("sizes", [(2, 2), (7, 5), (3, 8)])
    def test_awkward_samples(self, kind, sizes):
        assert_equals_enumeration(*twin.awkward_sets(kind, sizes))

    tied = arrays(float, st.tuples(st.integers(2, 6), st.just(2)), elements=st.integers(0, 2))

    @given(tied, tied)
    def test_any_ties(self, x, y):
        assert_equals_enumeration(x, y)


def test_large_samples_against_exact_binomials():
    x, y = twin.awkward_sets("normal", (700, 300))
    (own, _), (_, other) = twin.run_histograms(x, y), twin.run_histograms(y, x)
    curve, n, m = fdiv.risk_curve(x, y, scale=None), len(x), len(y)
    thinning_x = curve.priors <= n / (n + m)
    for prior, risk in zip(curve.priors[thinning_x][::9], curve.risk[thinning_x][::9], strict=True):
        k = round(prior * m / (1 - prior))
        of_x = sum(own[a] * Fraction(comb(n - 1 - a, k - 1), comb(n - 1, k - 1)) for a in range(n)) / n
        of_y = 1 - sum(other[b] * Fraction(comb(n - b, k), comb(n, k)) for b in range(n + 1)) / m
        assert risk == pytest.approx(prior * of_x + (1 - prior) * of_y, rel=1e-11)


def test_tends_to_twice_the_square_loss_bayes_risk(r):
    curve = fdiv.risk_curve(r.normal(size=8000), r.normal(1, size=8000))

    def asymptotic(prior):
        def error(z):
            p, q = prior * stats.norm.pdf(z), (1 - prior) * stats.norm.pdf(z, 1)
            return 2 * p * q / (p + q)

        return integrate.quad(error, -10, 10)[0]

    np.testing.assert_allclose(curve.risk[::40], [asymptotic(prior) for prior in curve.priors[::40]], atol=0.012)


def test_the_baseline_is_the_risk_of_identical_rows():
    with pytest.warns(fdiv.FdivWarning, match="the same rows"):
        curve = fdiv.risk_curve(np.ones(200), np.ones(200))
    np.testing.assert_allclose(curve.risk, curve.baseline, rtol=1e-11)


@pytest.mark.parametrize("name", ["kl", "reverse-kl", "jeffreys", "js", "squared-hellinger", "triangular"])
def test_integrates_to_the_estimate(name, r):
    x, y = r.normal(size=(200, 2)), r.normal(0.8, size=(150, 2))
    assert fdiv.risk_curve(x, y).divergence(name) == pytest.approx(fdiv.estimate(x, y, name, method="nn-risk").value)


def test_the_integral_agrees_with_the_trapezoid_rule(r):
    curve = fdiv.risk_curve(r.normal(size=(600, 2)), r.normal(0.8, size=(600, 2)), priors=(0.1, 0.8))
    priors = np.linspace(0.1, 0.8, 20_001)
    information = np.interp(priors, curve.priors, (curve.baseline - curve.risk) / 2)
    expected = np.trapezoid(information / (priors**2 * (1 - priors)), priors)
    assert curve.divergence("kl") == pytest.approx(expected, rel=1e-4)
