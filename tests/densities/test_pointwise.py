from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from fdiv import exact, pointwise
from tests import oracle
from tests.oracle import CATALOGUE, P, Q

OLDER = (0.3, 0.3, 0.4)


@pytest.mark.parametrize("width", [16, 32, 64])
@settings(max_examples=25)
@given(data=st.data())
def test_no_term_is_negative_or_nan(width, data):
    def floats(low, high):
        return data.draw(arrays(float, 12, elements=st.floats(low, high))).astype(f"float{width}")

    log_p, near, log_r = floats(-30_000, -2), floats(-(2**-6), 2**-6), floats(-3000, -2)
    log_q = np.stack([floats(-60_000, 50), np.full_like(log_p, -np.inf), log_p + near, log_p + 64 * near, log_p])
    log_p, log_r = np.tile(log_p, (5, 1)), np.tile(log_r, (5, 1))
    for key, source in product(CATALOGUE, ("p", log_r)):
        assert (pointwise(log_p, log_q, CATALOGUE[key], sampled_from=source) >= 0).all(), key


@pytest.mark.parametrize("key", CATALOGUE)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-5), (np.float32, 2e-5), (np.float64, 1e-12)])
def test_terms_against_mpmath(key, dtype, tolerance):
    d = np.outer([-1, 1], np.geomspace(1e-7, 12, 60)).ravel().astype(dtype)
    expected = [float(oracle.term(key, 1, oracle.mp.exp(float(each)))) for each in d]
    np.testing.assert_allclose(pointwise(np.zeros_like(d), d, CATALOGUE[key]), expected, rtol=tolerance)


def finite_differences(function, point):
    return np.array([(function(point + step) - function(point - step)) / 2e-5 for step in 1e-5 * np.eye(len(point))])


@pytest.mark.parametrize("key", list(CATALOGUE)[:11])
@pytest.mark.parametrize("source", ["p", "q", "older"])
def test_the_expected_gradient_is_the_exact_one_in_both_models(key, source, framework):
    chances = framework.array({"p": P, "q": Q, "older": OLDER}[source])
    proposal = framework.array(np.log(OLDER)) if source == "older" else source

    def expected_loss(z):
        log_p, log_q = framework.log_softmax(z[:3]), framework.log_softmax(z[3:])
        return (chances * pointwise(log_p, log_q, CATALOGUE[key], sampled_from=proposal)).sum()

    point = np.log([*P, *Q])
    truth = finite_differences(lambda z: oracle.divergence(key, softmax(z[:3]), softmax(z[3:])), point)
    assert float(expected_loss(framework.array(point))) == pytest.approx(exact(P, Q, CATALOGUE[key]))
    np.testing.assert_allclose(framework.gradient(expected_loss, point), truth, rtol=1e-6)
    if key == "kl":
        np.testing.assert_allclose(truth[:3], (0.590829, -0.301467, -0.289363), atol=1e-6)


def test_reparameterised_draws(framework):
    nodes, weights = (framework.array(each) for each in np.polynomial.hermite_e.hermegauss(60))

    def expected_loss(theta):
        x = theta[0] + np.e ** theta[1] * nodes
        log_p = -(((x - theta[0]) / np.e ** theta[1]) ** 2) / 2 - theta[1]
        return (weights * pointwise(log_p, -(x**2) / 2, reparameterized=True)).sum() / weights.sum()

    np.testing.assert_allclose(framework.gradient(expected_loss, [0.5, 0.2]), [0.5, np.exp(0.4) - 1], rtol=1e-8)


@pytest.mark.parametrize("padding", [200, np.nan, np.inf, -np.inf])
def test_padding(padding, framework):
    def loss(z):
        return pointwise(z[:2], z[2:], mask=framework.array([1, 0], "int32")).sum()

    point = [0, padding, 0.1, padding]
    assert float(loss(framework.array(point))) == pytest.approx(0.00517092, abs=1e-8)
    np.testing.assert_allclose(framework.gradient(loss, point), [-0.1, 0, np.expm1(0.1), 0])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_widened_and_clamped_only_on_request(dtype, framework):
    log_p, log_q = framework.array([-12], dtype), framework.array([0], dtype)
    assert float(pointwise(log_p, log_q)[0]) == pytest.approx(162741.79)
    assert float(pointwise(log_p, log_q, max_log_ratio=2)[0]) == pytest.approx(np.exp(2) - 3)


def test_gradients_at_large_ratios_and_under_a_clamp(framework):
    log_p, log_q = [-5.9, -21, -101], framework.array([-1] * 3)
    assert framework.gradient(lambda z: pointwise(z, log_q).sum(), log_p) == pytest.approx([-4.9, -20, -100])
    clamped = framework.gradient(lambda z: pointwise(z, log_q, max_log_ratio=5).sum(), log_p)
    assert clamped == pytest.approx([-4.9, 0, 0])


def test_a_zero_under_q_has_a_finite_gradient_where_the_divergence_is_bounded(framework):
    log_q = framework.array([-np.inf])
    assert framework.gradient(lambda z: pointwise(z, log_q, "js").sum(), [-1.0]) == pytest.approx([np.log(2) / 2])


def test_names_the_cause(framework):
    with pytest.raises(ValueError, match="seem to be probabilities"):
        pointwise(framework.array(P), framework.array(Q))
    with pytest.raises(ValueError, match="shifted by a token"):
        pointwise(framework.array(np.log(P)), framework.array(np.log(Q[:2])))
