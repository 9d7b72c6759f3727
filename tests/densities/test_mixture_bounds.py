"""Bounds between Gaussian mixtures, against a sum over a fine grid."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

import fdiv


def random_mixture(rng, count, width=2, spread=1.0):
    factors = rng.normal(size=(count, width, width)) / 2
    return (
        rng.dirichlet(np.ones(count)),
        spread * rng.normal(size=(count, width)),
        factors @ factors.mT + 0.3 * np.eye(width),
    )


def on_a_grid(p, q):
    line = np.arange(-25, 25, 0.15)
    points = np.stack(np.meshgrid(*[line] * p[1].shape[1]), axis=-1).reshape(-1, p[1].shape[1])
    log_p, log_q = (
        logsumexp(
            [np.log(w) + stats.multivariate_normal(m, c).logpdf(points) for w, m, c in zip(*each, strict=True)], axis=0
        )
        for each in (p, q)
    )
    return np.exp(log_p) @ (log_p - log_q) * 0.15 ** points.shape[1]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 4), st.integers(1, 2), st.sampled_from([0.1, 1.0, 4.0]))
def test_hold_the_truth(seed, count_p, count_q, width, spread):
    rng = np.random.default_rng(seed)
    p, q = random_mixture(rng, count_p, width, spread), random_mixture(rng, count_q, width, spread)
    (lower, upper), truth = fdiv.mixture_bounds(p, q), on_a_grid(p, q)
    assert 0 <= lower <= truth * (1 + 1e-7)
    assert truth * (1 - 1e-7) <= upper
    if width == 1 or count_p == count_q == 1:
        assert upper - lower < 1e-5 * truth + 1e-8


def test_a_mixture_against_itself_in_another_order_is_zero():
    p = random_mixture(np.random.default_rng(0), 5, 4)
    assert fdiv.mixture_bounds(p, [each[::-1] for each in p]) == pytest.approx((0, 0), abs=1e-9)


def test_meet_when_the_components_lie_apart():
    weights, means, covariances = random_mixture(np.random.default_rng(0), 4, 10, 30)
    bounds = fdiv.mixture_bounds((weights, means, covariances), ([0.25] * 4, means, covariances))
    assert bounds == pytest.approx([stats.entropy(weights, [0.25] * 4)] * 2)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_fitted_mixtures_agree_with_sampling(kind):
    x, y = np.random.default_rng(0).exponential(size=(2, 300, 3))
    p, q = (
        GaussianMixture(3, covariance_type=kind, random_state=0).fit(x),
        GaussianMixture(2, covariance_type="diag", random_state=0).fit(2 * y),
    )
    (lower, upper), value = fdiv.mixture_bounds(p, q), fdiv.monte_carlo(p, q, rng=0).value
    assert value / 3 < lower < value < upper < 2 * value


def test_every_form_of_one_mixture_gives_the_same():
    torch = pytest.importorskip("torch")
    d, q = torch.distributions, stats.multivariate_normal([0, 1])
    weights, means, scales = np.array([0.25, 0.75]), np.array([[0.0, 1], [2, 0]]), np.array([[1.0, 2], [0.5, 1]])
    parts = d.Independent(d.Normal(torch.tensor(means), torch.tensor(scales)), 1)
    expected = fdiv.mixture_bounds((weights, means, [np.diag(each**2) for each in scales]), q)
    assert fdiv.mixture_bounds((weights, means, np.eye(2)), q) == pytest.approx(
        fdiv.mixture_bounds((weights, means, [1, 1]), q)
    )
    assert fdiv.mixture_bounds((weights, means, scales**2), q) == pytest.approx(expected)
    assert fdiv.mixture_bounds(d.MixtureSameFamily(d.Categorical(torch.tensor(weights)), parts), q) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("p", "cause"),
    [
        (([0.5, 0.6], [0, 1], [1, 1]), "sum to 1"),
        (([1], [0], [0]), "positive definite"),
        (([1], [[0, 0]], [1]), "2 dimensions"),
        (([1], [np.nan], [1]), "NaN"),
        (([0.5, 0.5], np.eye(2), [[2, 1], [1, 2]]), "one matrix for all"),
        (stats.laplace(), "monte_carlo"),
        (GaussianMixture(), "not been fitted"),
    ],
)
def test_refusals(p, cause):
    with pytest.raises(fdiv.InputError, match=cause):
        fdiv.mixture_bounds(p, stats.norm())
