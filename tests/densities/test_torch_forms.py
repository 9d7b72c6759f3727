"""PyTorch's distributions, against SciPy's by quadrature or summation."""

import math

import numpy as np
import pytest
from scipy import stats

import fdiv

torch = pytest.importorskip("torch")
D, T = torch.distributions, torch.tensor
COVARIANCE = [[2.0, 0.5], [0.5, 1.0]]
PAIRS = {
    "normal": (D.Normal(1000.0, 1.0), D.Normal(1000.5, 1.25), stats.norm(0, 1), stats.norm(0.5, 1.25)),
    "gamma": (D.Gamma(3.0, 2.0), D.Gamma(2.5, 1.0), stats.gamma(3, scale=0.5), stats.gamma(2.5)),
    "beta": (D.Beta(2.0, 3.0), D.Beta(2.5, 2.0), stats.beta(2, 3), stats.beta(2.5, 2)),
    "exponential": (D.Exponential(1.0), D.Exponential(4.0), stats.expon(), stats.expon(scale=0.25)),
    "poisson": (D.Poisson(3.0), D.Poisson(4.0), stats.poisson(3), stats.poisson(4)),
    "bernoulli": (D.Bernoulli(0.25), D.Bernoulli(logits=0.0), stats.bernoulli(0.25), stats.bernoulli(0.5)),
    "binomial": (D.Binomial(5, T(0.25)), D.Binomial(5, T(0.5)), stats.binom(5, 0.25), stats.binom(5, 0.5)),
    "gaussians": (
        D.Independent(D.Normal(T([0.0, 1.0]), 1.0), 1),
        D.MultivariateNormal(torch.zeros(2), T(COVARIANCE)),
        stats.multivariate_normal([0, 1]),
        stats.multivariate_normal([0, 0], COVARIANCE),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize(
    "divergence", ["kl", "reverse-kl", "jeffreys", "squared-hellinger", "chi2", fdiv.divergences.renyi(0.3)]
)
def test_equal_scipy(name, divergence):
    p, q, *twins = PAIRS[name]
    value = fdiv.exact(p, q, divergence)
    assert value.dtype == torch.float32
    assert float(value) == pytest.approx(fdiv.exact(*twins, divergence), rel=1e-5)


def test_batches_broadcast_and_have_gradients():
    means = T([[0.0], [1.0], [2.0]], requires_grad=True)
    value = fdiv.exact(D.Normal(means, 1.0), D.Normal(T([0.0, 1.0]), 1.0))
    value.sum().backward()
    assert torch.allclose(value, (means - T([0.0, 1.0])) ** 2 / 2)
    assert torch.allclose(means.grad, 2 * means - 1)


def test_close_distributions_keep_their_digits():
    scale = T(1.0001)
    expected = fdiv.exact(stats.norm(0, float(scale)), stats.norm())
    assert float(fdiv.exact(D.Normal(0.0, scale), D.Normal(0.0, 1.0))) == pytest.approx(expected, rel=1e-5)


def test_finite_outcomes_take_any_divergence():
    p, q = [0.2, 0.8, 0.0], [0.5, 0.25, 0.25]
    assert float(fdiv.exact(D.Categorical(T(p)), D.Categorical(logits=T(q).log()), "js")) == pytest.approx(
        fdiv.exact(p, q, "js")
    )


@pytest.mark.parametrize(
    "family",
    [
        D.Categorical,
        D.OneHotCategorical,
        lambda p: D.Independent(D.Bernoulli(p), 1),
        lambda p: D.Multinomial(5, p),
        lambda p: D.Binomial(5, p[1]),
    ],
)
def test_a_probability_of_zero_stays_zero(family):
    p, q = family(T([0.5, 0.5])), family(T([1.0, 0.0]))
    assert fdiv.exact(p, q) == fdiv.monte_carlo(p, q, rng=0, n=100).value == math.inf
    assert fdiv.monte_carlo(q, p, rng=0).value == pytest.approx(float(fdiv.exact(q, p)), rel=0.05)


def test_draws_that_no_density_can_compare():
    half = T([0.5, 0.5])
    assert fdiv.monte_carlo(D.Multinomial(5, half), D.Multinomial(10, half), rng=0, n=100).value == math.inf
    result = fdiv.monte_carlo(D.Dirichlet(T([5, 5, 0.02])), D.Dirichlet(T([5, 5, 0.04])), rng=0)
    assert "underflow" in [each.code for each in result.warnings]


def test_a_cpu_model_touches_no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for name in ("get_rng_state", "manual_seed_all"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: pytest.fail("touched"))
    state, runs = torch.get_rng_state(), [fdiv.monte_carlo(*PAIRS["gamma"][:2], rng=0, n=100) for _ in range(2)]
    assert runs[0] == runs[1]
    assert np.array_equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("p", "divergence", "cause"),
    [
        (D.Normal(0.0, 1.0), "js", "monte_carlo"),
        (D.StudentT(3.0), "kl", "monte_carlo"),
        (stats.norm(), "kl", "one library"),
        (D.Normal(torch.zeros(3), 1.0), "kl", "broadcast"),
        (D.Dirichlet(torch.ones(2)), "kl", "events"),
    ],
)
def test_refusals(p, divergence, cause):
    with pytest.raises(fdiv.InputError, match=cause):
        fdiv.exact(p, D.Normal(torch.zeros(2), 1.0), divergence)
